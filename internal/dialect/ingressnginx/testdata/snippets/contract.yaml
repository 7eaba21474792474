# headers-more, the controller's variables and the order of its Lua, in snippets.
# Recorded on ingress-nginx v1.15.1, running its template and Lua on nginx 1.22.1.
apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata: {name: snippets}
spec:
  cases:
    - name: headers are replaced and cleared
      request: {url: 'http://a.example/more', headers: {X-Tenant: mine, X-Debug: '1'}, given: {backendHeaders: {X-Secret: s, X-Powered-By: php, X-Frame-Options: ALLOW, X-If: backend, Strict-Transport-Security: max-age=1, X-Failed: 'no'}}}
      expect: {status: 200, backend: 'shop/web:80', upstreamHeaders: {X-Tenant: acme, X-Debug: null}, upstreamURI: /more, responseHeaders: {X-Frame-Options: SAMEORIGIN, X-If: backend, Strict-Transport-Security: max-age=1, X-Failed: 'no', X-Edge: edge-shop, X-Server: a, X-Who: 'more web:80 /more shop-web-80', X-Plain: plain, X-Secret: null, X-Powered-By: null}}
    - name: 'a status list, over TLS'
      request: {url: 'https://a.example/more/x', given: {backendStatus: 404, backendHeaders: {X-Secret: s, X-Powered-By: php, X-Frame-Options: ALLOW, X-If: backend, Strict-Transport-Security: max-age=1, X-Failed: 'no'}}}
      expect: {status: 404, backend: 'shop/web:80', upstreamHeaders: {X-Tenant: acme}, upstreamURI: /more/x, responseHeaders: {X-Frame-Options: SAMEORIGIN, X-If: backend, Strict-Transport-Security: max-age=31536000; includeSubDomains, X-Failed: 'yes', X-Edge: edge-shop, X-Server: a, X-Who: 'more web:80 /more shop-web-80', X-Secret: null, X-Powered-By: null}}
    - name: an if sets a header
      request: {url: 'http://a.example/more?a=1', given: {backendHeaders: {X-Secret: s, X-Powered-By: php, X-Frame-Options: ALLOW, X-If: backend, Strict-Transport-Security: max-age=1, X-Failed: 'no'}}}
      expect: {status: 200, backend: 'shop/web:80', upstreamHeaders: {X-Tenant: acme}, upstreamURI: '/more?a=1', responseHeaders: {X-Frame-Options: SAMEORIGIN, X-If: a, Strict-Transport-Security: max-age=1, X-Failed: 'no', X-Edge: edge-shop, X-Server: a, X-Who: 'more web:80 /more shop-web-80', X-Plain: plain, X-Secret: null, X-Powered-By: null}}
    - name: only the last if counts
      request: {url: 'http://a.example/more?a=1&b=1'}
      expect: {status: 200, backend: 'shop/web:80', upstreamHeaders: {X-Tenant: acme}, upstreamURI: '/more?a=1&b=1', responseHeaders: {X-Edge: edge-shop, X-Frame-Options: SAMEORIGIN, X-Server: a, X-Who: 'more web:80 /more shop-web-80', X-B: b}}
    - name: a server snippet reaches other paths
      request: {url: 'http://a.example/other', given: {backendHeaders: {X-Secret: s, X-Powered-By: php, X-Frame-Options: ALLOW, X-If: backend, Strict-Transport-Security: max-age=1, X-Failed: 'no'}}}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /other, responseHeaders: {X-Secret: s, X-Frame-Options: DENY, X-If: backend, Strict-Transport-Security: max-age=1, X-Failed: 'no', X-Edge: edge-shop, X-Server: a, X-Inherited: 'yes', X-Powered-By: null}}
    - name: a location of the snippet has no HSTS
      request: {url: 'https://a.example/robots.txt'}
      expect: {status: 200, backend: null, body: none, responseHeaders: {Content-Type: text/plain, X-Edge: edge-, X-Frame-Options: DENY, X-Server: a, X-Inherited: 'yes', Strict-Transport-Security: null}}
    - name: a content type
      request: {url: 'http://a.example/json'}
      expect: {status: 200, backend: null, body: '{}', responseHeaders: {Content-Type: application/json, X-Edge: edge-, X-Frame-Options: DENY, X-Server: a, X-Inherited: 'yes'}}
    - name: a snippet names an upstream
      request: {url: 'http://a.example/direct'}
      expect: {status: 200, backend: 'shop/web:80', upstreamHeaders: {Connection: close}, upstreamURI: /direct, responseHeaders: {X-Edge: edge-, X-Frame-Options: DENY, X-Server: a, X-Inherited: 'yes'}}
    - name: a return of the server
      request: {url: 'http://a.example/other?stop=1'}
      expect: {status: 410, backend: null, responseHeaders: {X-Edge: edge-, X-Frame-Options: DENY, X-Server: a}}
    - name: the redirect follows a break
      request: {url: 'http://b.example/old/a'}
      expect: {status: 308, backend: null, redirect: 'https://b.example/old/a', responseHeaders: {X-Edge: edge-shop, X-Frame-Options: DENY}}
    - name: a break over TLS
      request: {url: 'https://b.example/old/a'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /new/a, responseHeaders: {X-Edge: edge-shop, X-Frame-Options: DENY, Strict-Transport-Security: max-age=31536000; includeSubDomains}}
    - name: a break in an if
      request: {url: 'http://b.example/moved?x=1'}
      expect: {status: 308, backend: null, redirect: 'https://b.example/moved?x=1', responseHeaders: {X-Edge: edge-shop, X-Frame-Options: DENY}}
    - name: a redirect of the snippet comes first
      request: {url: 'http://b.example/moved'}
      expect: {status: 301, backend: null, redirect: 'http://b.example/there', responseHeaders: {X-Edge: edge-shop, X-Frame-Options: DENY}}
    - name: a return comes first
      request: {url: 'http://b.example/?deny=1'}
      expect: {status: 403, backend: null, responseHeaders: {X-Edge: edge-shop, X-Frame-Options: DENY}}
    - name: a break skips a return
      request: {url: 'http://b.example/old/a?deny=1'}
      expect: {status: 308, backend: null, redirect: 'https://b.example/old/a?deny=1', responseHeaders: {X-Edge: edge-shop, X-Frame-Options: DENY}}
    - name: no break
      request: {url: 'http://b.example/a/'}
      expect: {status: 308, backend: null, redirect: 'https://b.example/a', responseHeaders: {X-Edge: edge-shop, X-Frame-Options: DENY}}
    - name: no endpoints after a break
      request: {url: 'http://b.example/gone/a'}
      expect: {status: 503, backend: null, responseHeaders: {X-Edge: edge-shop, X-Frame-Options: DENY}}
    - name: CORS beside a snippet
      request: {url: 'https://c.example/', headers: {Origin: 'https://app.example'}}
      expect: {status: 200, backend: 'shop/web:80', upstreamHeaders: {X-Seen: https c.example 443, Origin: 'https://app.example'}, upstreamURI: /, responseHeaders: {X-Edge: edge-shop, X-Frame-Options: DENY, Access-Control-Allow-Origin: 'https://app.example', Access-Control-Allow-Credentials: 'true', Access-Control-Allow-Methods: 'GET, PUT, POST, DELETE, PATCH, OPTIONS', Access-Control-Allow-Headers: 'DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization', Access-Control-Max-Age: '1728000', Strict-Transport-Security: max-age=31536000; includeSubDomains}}
    - name: a later if takes CORS away
      request: {url: 'http://c.example/?late=1', headers: {Origin: 'https://app.example'}, given: {backendHeaders: {Access-Control-Allow-Origin: own}}}
      expect: {status: 200, backend: 'shop/web:80', upstreamHeaders: {X-Seen: http c.example 80, Origin: 'https://app.example'}, upstreamURI: '/?late=1', responseHeaders: {Access-Control-Allow-Origin: own, X-Edge: edge-shop, X-Frame-Options: DENY}}
    - name: an unclaimed path has the snippet
      request: {url: 'http://d.example/x'}
      expect: {status: 404, backend: null, responseHeaders: {X-Edge: edge-shop, X-Frame-Options: DENY, X-Root: 'yes'}}
    - name: and the list
      request: {url: 'http://d.example/x', clientIP: 203.0.113.9}
      expect: {status: 403, backend: null, responseHeaders: {X-Edge: edge-shop, X-Frame-Options: DENY, X-Root: 'yes'}}
    - name: an unknown host
      request: {url: 'http://z.example/'}
      expect: {status: 404, backend: null, responseHeaders: {X-Edge: edge-, X-Frame-Options: DENY}}
