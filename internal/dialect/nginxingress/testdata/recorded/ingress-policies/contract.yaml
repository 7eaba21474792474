# Policies on Ingresses, masters and minions, and what minions inherit.
apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata: {name: ingress-policies}
spec:
  cases:
  - {name: outside the allow list, request: {url: 'http://office.example/'}, expect: {status: 403, backend: null}}
  - name: inside it
    request: {url: 'http://office.example/', clientIP: 203.0.113.1}
    expect: {status: 200, backend: 'shop/web:80', upstreamURI: /}
  - name: a rateLimit is not for an Ingress, and fails before the redirect
    request: {url: 'http://slow.example/'}
    expect: {status: 500, backend: null}
  - name: an allowed origin
    request: {url: 'http://cors.example/', headers: {Origin: 'https://app.example'}}
    expect:
      status: 200
      backend: shop/web:80
      upstreamURI: /
      upstreamHeaders: {Origin: 'https://app.example'}
      responseHeaders:
        Vary: Origin
        Access-Control-Allow-Origin: https://app.example
        Access-Control-Allow-Methods: GET, POST
        Access-Control-Allow-Headers: X-A, X-B
        Access-Control-Allow-Credentials: 'false'
        Access-Control-Expose-Headers: X-C
        Access-Control-Max-Age: '86400'
  - name: an origin under a wildcard
    request: {url: 'http://cors.example/', headers: {Origin: 'https://a.team.example'}}
    expect:
      status: 200
      backend: shop/web:80
      upstreamURI: /
      upstreamHeaders: {Origin: 'https://a.team.example'}
      responseHeaders:
        Vary: Origin
        Access-Control-Allow-Origin: https://a.team.example
        Access-Control-Allow-Methods: GET, POST
        Access-Control-Allow-Headers: X-A, X-B
        Access-Control-Allow-Credentials: 'false'
        Access-Control-Expose-Headers: X-C
        Access-Control-Max-Age: '86400'
  - name: another origin
    request: {url: 'http://cors.example/', headers: {Origin: 'https://a.b.team.example'}}
    expect:
      status: 200
      backend: shop/web:80
      upstreamURI: /
      upstreamHeaders: {Origin: 'https://a.b.team.example'}
      responseHeaders:
        Vary: Origin
        Access-Control-Allow-Methods: GET, POST
        Access-Control-Allow-Headers: X-A, X-B
        Access-Control-Allow-Credentials: 'false'
        Access-Control-Expose-Headers: X-C
        Access-Control-Max-Age: '86400'
  - name: a preflight
    request: {url: 'http://cors.example/', method: OPTIONS, headers: {Origin: 'https://app.example'}}
    expect:
      status: 204
      backend: null
      responseHeaders:
        Vary: Origin
        Access-Control-Allow-Origin: https://app.example
        Access-Control-Allow-Methods: GET, POST
        Access-Control-Allow-Headers: X-A, X-B
        Access-Control-Allow-Credentials: 'false'
        Access-Control-Expose-Headers: X-C
        Access-Control-Max-Age: '86400'
        Content-Type: text/plain
  - name: a preflight for a missing Service
    request: {url: 'http://cors.example/gone', method: OPTIONS}
    expect:
      status: 204
      backend: null
      responseHeaders:
        Vary: Origin
        Access-Control-Allow-Methods: GET, POST
        Access-Control-Allow-Headers: X-A, X-B
        Access-Control-Allow-Credentials: 'false'
        Access-Control-Expose-Headers: X-C
        Access-Control-Max-Age: '86400'
        Content-Type: text/plain
  - name: a rewrite skips the preflight
    request: {url: 'http://skip.example/a', method: OPTIONS}
    expect:
      status: 200
      backend: shop/web:80
      upstreamURI: /b
      responseHeaders:
        Vary: Origin
        Access-Control-Allow-Methods: GET, POST
        Access-Control-Allow-Headers: X-A, X-B
        Access-Control-Allow-Credentials: 'false'
        Access-Control-Expose-Headers: X-C
        Access-Control-Max-Age: '86400'
  - name: external auth agrees
    request: {url: 'http://sso.example/a'}
    expect: {status: 200, backend: 'shop/web:80', upstreamURI: /a}
  - name: external auth asks to sign in
    request: {url: 'http://sso.example/a?b=1', given: {authStatus: 401, backendStatus: 401}}
    expect: {status: 401, backend: null}
  - name: external auth forbids
    request: {url: 'http://sso.example/a', given: {authStatus: 403}}
    expect: {status: 403, backend: null}
  - name: the sign-in path
    request: {url: 'http://sso.example/oauth2/x'}
    expect:
      status: 200
      backend: shop/auth:80
      upstreamURI: /oauth2/x
      upstreamHeaders: {X-Auth-Request-Redirect: /oauth2/x, X-Scheme: http}
  - name: the internal path
    request: {url: 'http://sso.example/_external_auth/check'}
    expect: {status: 404, backend: null}
  - name: a minion over its master
    request: {url: 'http://shared.example/one', method: POST, bodySize: 1048577}
    expect:
      status: 200
      backend: shop/web:80
      upstreamURI: /one
      upstreamHeaders:
        X-A: minion
        X-B: master
        Host: shared.example
        X-Real-Ip: 192.0.2.1
        X-Forwarded-For: 192.0.2.1
        X-Forwarded-Host: shared.example
        X-Forwarded-Port: '80'
        X-Forwarded-Proto: https
      responseHeaders: {X-Minion: '1'}
  - name: the master's deny list
    request: {url: 'http://shared.example/one', clientIP: 198.51.100.5}
    expect: {status: 403, backend: null}
  - {name: a minion's allow list, request: {url: 'http://shared.example/two'}, expect: {status: 403, backend: null}}
  - name: a minion's own body size
    request: {url: 'http://shared.example/two', clientIP: 203.0.113.1, method: POST, bodySize: 2000}
    expect: {status: 413, backend: null}
  - name: the master's headers
    request: {url: 'http://shared.example/two', clientIP: 203.0.113.1}
    expect:
      status: 200
      backend: shop/api:80
      upstreamURI: /two
      upstreamHeaders:
        X-A: master
        X-B: master
        Host: shared.example
        X-Real-Ip: 203.0.113.1
        X-Forwarded-For: 203.0.113.1
        X-Forwarded-Host: shared.example
        X-Forwarded-Port: '80'
        X-Forwarded-Proto: https
      responseHeaders: {X-Master: '1'}
  - {name: a path twice in one minion, request: {url: 'http://shared.example/three'}, expect: {status: 404, backend: null}}
  - name: the master's path-regex is not inherited
    request: {url: 'http://shared.example/v/a'}
    expect: {status: 404, backend: null}
  - name: merged headers
    request: {url: 'http://shared.example/four'}
    expect:
      status: 200
      backend: shop/web:80
      upstreamURI: /four
      upstreamHeaders:
        X-A: master
        X-B: master
        Host: shared.example
        X-Real-Ip: 192.0.2.1
        X-Forwarded-For: 192.0.2.1
        X-Forwarded-Host: shared.example
        X-Forwarded-Port: '80'
        X-Forwarded-Proto: https
      responseHeaders: {X-Minion: '4', X-Master: '1'}
  - name: a minion's external auth
    request: {url: 'http://shared.example/four', given: {authStatus: 401}}
    expect: {status: 401, backend: null}
  - {name: a minion's missing Policy, request: {url: 'http://shared.example/five'}, expect: {status: 500, backend: null}}
  - name: headers that are not inherited
    request: {url: 'http://shared.example/six'}
    expect:
      status: 200
      backend: shop/web:80
      upstreamURI: /six
      upstreamHeaders:
        X-A: master
        X-B: master
        Host: shared.example
        X-Real-Ip: 192.0.2.1
        X-Forwarded-For: 192.0.2.1
        X-Forwarded-Host: shared.example
        X-Forwarded-Port: '80'
        X-Forwarded-Proto: https
  - name: the master's default backend is dropped
    request: {url: 'http://shared.example/other'}
    expect: {status: 404, backend: null}
