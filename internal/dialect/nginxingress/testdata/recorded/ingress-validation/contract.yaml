# What makes the controller drop an Ingress, and what does not.
apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata: {name: ingress-validation}
spec:
  cases:
  - {name: the path /variants, request: {url: 'http://var.example/'}, expect: {status: 404, backend: null}}
  - {name: the path /c++, request: {url: 'http://plus.example/'}, expect: {status: 404, backend: null}}
  - {name: 'the path /(?P<x>a)', request: {url: 'http://group.example/'}, expect: {status: 404, backend: null}}
  - name: the path /(?<x>a)
    request: {url: 'http://named.example/'}
    expect: {status: 200, backend: 'shop/web:80', upstreamURI: /}
  - {name: the path /a(, request: {url: 'http://open.example/'}, expect: {status: 404, backend: null}}
  - name: the path /*
    request: {url: 'http://star.example/'}
    expect: {status: 200, backend: 'shop/web:80', upstreamURI: /}
  - name: the path /a/etc/
    request: {url: 'http://etc.example/'}
    expect: {status: 200, backend: 'shop/web:80', upstreamURI: /}
  - {name: 'hsts-max-age: 1', request: {url: 'http://age.example/'}, expect: {status: 404, backend: null}}
  - {name: 'websocket-services: web, api', request: {url: 'http://list.example/'}, expect: {status: 404, backend: null}}
  - {name: 'nginx.com/health-checks: true', request: {url: 'http://licence.example/'}, expect: {status: 404, backend: null}}
  - {name: 'location-snippets:', request: {url: 'http://snippet.example/'}, expect: {status: 404, backend: null}}
  - {name: 'proxy-read-timeout: 1.5s', request: {url: 'http://unit.example/'}, expect: {status: 404, backend: null}}
  - name: 'proxy-busy-buffers-size:'
    request: {url: 'http://empty.example/'}
    expect: {status: 200, backend: 'shop/web:80', upstreamURI: /}
  - {name: 'add-header: X-A:https://a.example', request: {url: 'http://url.example/'}, expect: {status: 404, backend: null}}
  - {name: 'app-root: /a/', request: {url: 'http://slash.example/'}, expect: {status: 404, backend: null}}
  - name: 'rewrites: serviceName=web rewrite=/;'
    request: {url: 'http://tail.example/'}
    expect: {status: 404, backend: null}
  - {name: 'lb-method: ewma', request: {url: 'http://method.example/'}, expect: {status: 404, backend: null}}
  - {name: 'server-tokens: off', request: {url: 'http://tokens.example/'}, expect: {status: 404, backend: null}}
  - {name: 'proxy-redirect-from: /a', request: {url: 'http://redirect.example/'}, expect: {status: 404, backend: null}}
  - name: 'proxy-body-size: x'
    request: {url: 'http://misspelt.example/'}
    expect: {status: 200, backend: 'shop/web:80', upstreamURI: /}
  - {name: 'proxy-set-headers: X-A: $host', request: {url: 'http://dollar.example/'}, expect: {status: 404, backend: null}}
  - {name: one host in two rules, request: {url: 'http://twice.example/'}, expect: {status: 404, backend: null}}
  - {name: a rule without a host, request: {url: 'http://hostless.example/'}, expect: {status: 404, backend: null}}
