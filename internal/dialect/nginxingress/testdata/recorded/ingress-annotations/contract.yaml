# Annotations that change headers, limits, ports and backends.
apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata: {name: ingress-annotations}
spec:
  cases:
  - name: set and added headers
    request:
      url: http://headers.example/
      given: {backendHeaders: {X-Powered-By: php, X-Internal: '1', X-Accel-Buffering: 'no'}}
      headers: {X-Copy: c, X-Forwarded-For: 203.0.113.9, Upgrade: websocket, Connection: Upgrade}
    expect:
      status: 200
      backend: shop/web:80
      upstreamURI: /
      upstreamHeaders:
        Connection: null
        Upgrade: null
        X-Copy: c
        X-Forwarded-For: 203.0.113.9, 192.0.2.1
        X-Team: shop
        X-Url: a:b
        Host: headers.example
        X-Real-Ip: 192.0.2.1
        X-Forwarded-Host: headers.example
        X-Forwarded-Port: '80'
        X-Forwarded-Proto: http
      responseHeaders: {X-Accel-Buffering: 'no', X-Internal: null, X-Powered-By: null, Server: nginx, X-A: '1', X-B: two words}
  - name: added headers on an error
    request: {url: 'http://headers.example/', given: {backendStatus: 500}}
    expect:
      status: 500
      backend: shop/web:80
      upstreamURI: /
      upstreamHeaders: {X-Team: shop, X-Url: 'a:b'}
      responseHeaders: {Server: nginx, X-B: two words}
  - name: a WebSocket
    request: {url: 'http://headers.example/ws', headers: {Upgrade: websocket, Connection: Upgrade}}
    expect:
      status: 200
      backend: shop/api:80
      upstreamURI: /ws
      upstreamHeaders: {Connection: upgrade, Upgrade: websocket, X-Team: shop, X-Url: 'a:b'}
      responseHeaders: {Server: nginx, X-A: '1', X-B: two words}
  - name: no upgrade on a WebSocket path
    request: {url: 'http://headers.example/ws'}
    expect:
      status: 200
      backend: shop/api:80
      upstreamURI: /ws
      upstreamHeaders: {X-Team: shop, X-Url: 'a:b'}
      responseHeaders: {Server: nginx, X-A: '1', X-B: two words}
  - name: HSTS over TLS
    request: {url: 'https://hsts.example/', given: {backendHeaders: {Strict-Transport-Security: max-age=1}}}
    expect:
      status: 200
      backend: shop/web:80
      upstreamURI: /
      responseHeaders: {Strict-Transport-Security: max-age=60; includeSubDomains; preload}
  - name: no HSTS without TLS
    request: {url: 'http://hsts.example/'}
    expect: {status: 200, backend: 'shop/web:80', upstreamURI: /}
  - name: HSTS behind a proxy
    request: {url: 'http://behind.example/', headers: {X-Forwarded-Proto: https}}
    expect:
      status: 200
      backend: shop/web:80
      upstreamURI: /
      upstreamHeaders:
        X-Forwarded-Proto: http
        Host: behind.example
        X-Real-Ip: 192.0.2.1
        X-Forwarded-For: 192.0.2.1
        X-Forwarded-Host: behind.example
        X-Forwarded-Port: '80'
      responseHeaders: {Strict-Transport-Security: max-age=2592000; preload}
  - name: a redirect to another TLS port
    request: {url: 'http://ports.example:8001/a?b'}
    expect: {status: 301, backend: null, redirect: 'https://ports.example:8443/a?b'}
  - name: another TLS port
    request: {url: 'https://ports.example:8443/'}
    expect:
      status: 200
      backend: shop/web:80
      upstreamURI: /
      upstreamHeaders:
        Host: ports.example
        X-Real-Ip: 192.0.2.1
        X-Forwarded-For: 192.0.2.1
        X-Forwarded-Host: ports.example
        X-Forwarded-Port: '8443'
        X-Forwarded-Proto: https
  - {name: the usual port is given up, request: {url: 'http://ports.example/'}, expect: {status: 404, backend: null}}
  - name: the first server of a port is its default
    request: {url: 'http://other.example:8000/'}
    expect: {status: 301, backend: null, redirect: 'https://other.example:8443/'}
  - name: the old name of ssl-redirect, and a body size
    request: {url: 'http://old.example/', method: POST, bodySize: 1048577}
    expect: {status: 200, backend: 'shop/web:80', upstreamURI: /}
  - name: no password
    request: {url: 'http://login.example/in'}
    expect: {status: 401, backend: null, responseHeaders: {Www-Authenticate: Basic realm="The shop"}}
  - name: the right password
    request: {url: 'http://login.example/in', headers: {Authorization: Basic YW5uOm9wZW4=}}
    expect: {status: 200, backend: 'shop/web:80', upstreamURI: /in, upstreamHeaders: {Authorization: Basic YW5uOm9wZW4=}}
  - name: a wrong password
    request: {url: 'http://login.example/in', headers: {Authorization: Basic YW5uOnNodXQ=}}
    expect: {status: 401, backend: null, responseHeaders: {Www-Authenticate: Basic realm="The shop"}}
  - name: a password is asked for a missing Service
    request: {url: 'http://login.example/gone'}
    expect: {status: 401, backend: null, responseHeaders: {Www-Authenticate: Basic realm="The shop"}}
  - name: a missing Service behind a password
    request: {url: 'http://login.example/gone', headers: {Authorization: Basic YW5uOm9wZW4=}}
    expect: {status: 502, backend: null}
  - name: a password is asked where no path matches
    request: {url: 'http://login.example/x'}
    expect: {status: 401, backend: null, responseHeaders: {Www-Authenticate: Basic realm="The shop"}}
  - name: a Secret of the wrong type, and no password
    request: {url: 'http://locked.example/'}
    expect: {status: 401, backend: null, responseHeaders: {Www-Authenticate: Basic realm=""}}
  - name: a Secret of the wrong type, and a password
    request: {url: 'http://locked.example/', headers: {Authorization: Basic YW5uOm9wZW4=}}
    expect: {status: 403, backend: null}
  - name: any number fits a port without a name
    request: {url: 'http://backends.example/bare'}
    expect: {status: 200, backend: 'shop/bare:8080', upstreamURI: /bare}
  - name: a port that the Service lacks
    request: {url: 'http://backends.example/port'}
    expect: {status: 502, backend: null}
  - {name: an ExternalName, request: {url: 'http://backends.example/outside'}, expect: {status: 502, backend: null}}
  - name: a slash is added for a missing Service
    request: {url: 'http://backends.example/gone'}
    expect: {status: 301, backend: null, redirect: 'http://backends.example/gone/'}
  - name: a backend with TLS
    request: {url: 'http://backends.example/tls'}
    expect: {status: 200, backend: 'shop/secure:80', upstreamURI: /tls}
  - name: no path, and a method that reads no file
    request: {url: 'http://backends.example/x', method: PUT}
    expect: {status: 405, backend: null}
  - name: no path, and POST
    request: {url: 'http://backends.example/x', method: POST}
    expect: {status: 404, backend: null}
  - {name: no path at the root, request: {url: 'http://backends.example/'}, expect: {status: 404, backend: null}}
  - name: a backend's redirect is rewritten
    request: {url: 'http://moved.example/', given: {backendStatus: 302, backendHeaders: {Location: 'http://inner.example/a'}}}
    expect: {status: 302, backend: 'shop/web:80', upstreamURI: /, redirect: 'http://moved.example/outer/a'}
  - {name: TLS without a Secret, request: {url: 'https://nosecret.example/'}, expect: {status: 444, backend: null}}
  - name: it redirects all the same
    request: {url: 'http://nosecret.example/'}
    expect: {status: 301, backend: null, redirect: 'https://nosecret.example:443/'}
  - name: a wildcard covers two labels
    request: {url: 'https://a.b.wild.example/'}
    expect: {status: 200, backend: 'shop/web:80', upstreamURI: /}
  - name: a wildcard does not cover its domain
    request: {url: 'http://wild.example/'}
    expect: {status: 404, backend: null}
  - name: a wildcard in tls does not cover a rule
    request: {url: 'https://a.under.example/'}
    expect: {status: 444, backend: null}
  - name: an Exact path with path-regex
    request: {url: 'http://exact.example/a'}
    expect: {status: 200, backend: 'shop/api:80', upstreamURI: /a}
  - name: a target with a query
    request: {url: 'http://target.example/old/x?b=2'}
    expect: {status: 200, backend: 'shop/web:80', upstreamURI: '/new?a=1&b=2'}
  - name: a target for a missing Service
    request: {url: 'http://target.example/gone'}
    expect: {status: 502, backend: null}
  - name: rewrites beats rewrite-target
    request: {url: 'http://both.example/old/x'}
    expect: {status: 200, backend: 'shop/web:80', upstreamURI: /kept/x}
  - name: a wrong rate is ignored
    request: {url: 'http://limit.example/'}
    expect: {status: 200, backend: 'shop/web:80', upstreamURI: /}
