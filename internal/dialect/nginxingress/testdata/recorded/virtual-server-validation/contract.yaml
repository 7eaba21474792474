# What makes the controller drop a VirtualServer, and what does not.
apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata: {name: virtual-server-validation}
spec:
  cases:
  - {name: weights that add up to 90, request: {url: 'http://weights.example/'}, expect: {status: 404, backend: null}}
  - {name: a path twice, request: {url: 'http://twice.example/'}, expect: {status: 404, backend: null}}
  - {name: a variable without braces, request: {url: 'http://bare.example/'}, expect: {status: 404, backend: null}}
  - {name: a redirect without a scheme, request: {url: 'http://relative.example/'}, expect: {status: 404, backend: null}}
  - {name: a return without a body, request: {url: 'http://body.example/'}, expect: {status: 404, backend: null}}
  - {name: a return of 301, request: {url: 'http://moved.example/'}, expect: {status: 404, backend: null}}
  - {name: a quote in a body, request: {url: 'http://quote.example/'}, expect: {status: 404, backend: null}}
  - {name: the variable uri in a header, request: {url: 'http://uri.example/'}, expect: {status: 404, backend: null}}
  - {name: a dash in a cookie, request: {url: 'http://cookie.example/'}, expect: {status: 404, backend: null}}
  - {name: matches without an action, request: {url: 'http://default.example/'}, expect: {status: 404, backend: null}}
  - {name: a path without a slash, request: {url: 'http://slash.example/'}, expect: {status: 404, backend: null}}
  - name: a path that an Ingress may not have
    request: {url: 'http://var.example/'}
    expect: {status: 200, backend: 'shop/web:80', upstreamURI: /}
  - name: a code of 0 and no splits
    request: {url: 'http://zero.example/'}
    expect: {status: 200, backend: 'shop/web:80', upstreamURI: /}
  - {name: a rewritePath without a slash, request: {url: 'http://rewrite.example/'}, expect: {status: 404, backend: null}}
  - {name: a health check, request: {url: 'http://health.example/'}, expect: {status: 404, backend: null}}
  - name: ntlm that is off
    request: {url: 'http://ntlm.example/'}
    expect: {status: 200, backend: 'shop/web:80', upstreamURI: /}
  - {name: cert-manager without its flag, request: {url: 'http://issuer.example/'}, expect: {status: 404, backend: null}}
  - {name: externalDNS without its flag, request: {url: 'http://dns.example/'}, expect: {status: 404, backend: null}}
  - {name: a Policy twice, request: {url: 'http://again.example/'}, expect: {status: 404, backend: null}}
