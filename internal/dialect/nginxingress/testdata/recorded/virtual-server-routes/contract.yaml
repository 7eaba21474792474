# Error pages, rewrites behind matches, splits and the order of regexes.
apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata: {name: virtual-server-routes}
spec:
  cases:
  - name: 'an error page: a redirect'
    request: {url: 'http://pages.example/', given: {backendStatus: 503}}
    expect: {status: 301, backend: null, redirect: 'http://sorry.example/'}
  - name: 'an error page: a body'
    request: {url: 'http://pages.example/', given: {backendStatus: 404}}
    expect:
      status: 200
      backend: null
      body: |
        {"was": 404}
      responseHeaders: {Content-Type: application/json, X-Was: '404'}
  - name: 'an error page: a body with the same status'
    request: {url: 'http://pages.example/', given: {backendStatus: 500}}
    expect: {status: 500, backend: null, body: broken}
  - name: 'an error page: no page'
    request: {url: 'http://pages.example/', given: {backendStatus: 403}}
    expect: {status: 403, backend: 'shop/web:80', upstreamURI: /}
  - name: an error page for a missing Service
    request: {url: 'http://pages.example/gone'}
    expect: {status: 200, backend: null, body: it was 502}
  - name: variables in a body
    request: {url: 'http://pages.example/text/a?a=1', headers: {X-B: '2'}}
    expect: {status: 201, backend: null, body: GET 1 2, responseHeaders: {Content-Type: text/plain, X-A: a \"b\"}}
  - name: the extension beats the type
    request: {url: 'http://pages.example/text/a.css'}
    expect: {status: 201, backend: null, body: 'GET  ', responseHeaders: {Content-Type: text/css, X-A: a \"b\"}}
  - name: a slash is added for a return
    request: {url: 'http://pages.example/text'}
    expect: {status: 301, backend: null, redirect: 'http://pages.example/text/'}
  - {name: a return of 204, request: {url: 'http://pages.example/none'}, expect: {status: 204, backend: null}}
  - name: an exact path rewritten
    request: {url: 'http://pages.example/exact?a=1'}
    expect: {status: 200, backend: 'shop/api:80', upstreamURI: '/other?a=1'}
  - name: headers of a proxy
    request:
      url: http://pages.example/fixed/a.png
      given: {backendStatus: 500, backendHeaders: {X-A: '1', X-Accel-Expires: '5'}}
      headers: {X-Own: '1', Upgrade: websocket, Connection: Upgrade}
    expect:
      status: 500
      backend: shop/api:80
      upstreamURI: /other/a.png
      upstreamHeaders:
        Connection: upgrade
        Upgrade: websocket
        X-Own: null
        X-Forwarded-For: 192.0.2.1
        X-Forwarded-Host: pages.example
        X-Forwarded-Port: '80'
        X-Forwarded-Proto: http
        X-Real-Ip: hidden
        Host: pages.example
      responseHeaders: {X-A: null, X-Accel-Expires: '5', X-B: pages.example}
  - name: an open regex is not rewritten
    request: {url: 'http://pages.example/a.png'}
    expect: {status: 200, backend: 'shop/api:80', upstreamURI: /a.png}
  - name: a rewrite minds case
    request: {url: 'http://pages.example/case/A'}
    expect: {status: 200, backend: 'shop/api:80', upstreamURI: /case/A}
  - name: a rewrite that matches
    request: {url: 'http://pages.example/Case/A'}
    expect: {status: 200, backend: 'shop/api:80', upstreamURI: /case/A}
  - name: a WebSocket
    request: {url: 'http://pages.example/', headers: {Upgrade: websocket, Connection: Upgrade}}
    expect: {status: 200, backend: 'shop/web:80', upstreamURI: /, upstreamHeaders: {Connection: upgrade, Upgrade: websocket}}
  - name: a regex with matches comes first
    request: {url: 'http://match.example/re/1'}
    expect: {status: 200, backend: null, body: none, responseHeaders: {Content-Type: text/plain}}
  - name: a regex as a value
    request: {url: 'http://match.example/re/12?x=1', headers: {X-V: v2}}
    expect:
      status: 200
      backend: shop/api:80
      upstreamURI: /n/12?x=1
      upstreamHeaders:
        X-V: v2
        X-Real-Ip: 192.0.2.1
        X-Forwarded-For: 192.0.2.1
        X-Forwarded-Host: match.example
        X-Forwarded-Port: '80'
        Host: match.example
  - name: a keyword as a value, and a rewrite of the raw path
    request: {url: 'http://match.example/app/a%20b%2Fc?x=1', headers: {Cookie: c=default}}
    expect:
      status: 200
      backend: shop/api:80
      upstreamURI: /v2/a%2520b%252Fc?x=1
      upstreamHeaders:
        Cookie: c=default
        X-Real-Ip: 192.0.2.1
        X-Forwarded-For: 192.0.2.1
        X-Forwarded-Host: match.example
        X-Forwarded-Port: '80'
        Host: match.example
  - name: a split in a match
    request: {url: 'http://match.example/app/?a=1'}
    expect: {status: 301, backend: null, redirect: 'https://b.example'}
  - name: the raw target goes on
    request: {url: 'http://match.example/app/a%2Fb//c', headers: {X-Forwarded-Proto: https}}
    expect:
      status: 200
      backend: shop/web:80
      upstreamURI: /app/a%2Fb//c
      upstreamHeaders:
        X-Forwarded-Proto: https
        Connection: close
        X-Real-Ip: 192.0.2.1
        X-Forwarded-For: 192.0.2.1
        X-Forwarded-Host: match.example
        X-Forwarded-Port: '80'
        Host: match.example
  - {name: no slash is added, request: {url: 'http://match.example/app'}, expect: {status: 404, backend: null}}
  - name: matches keep nginx's body limit
    request: {url: 'http://match.example/app/', method: POST, bodySize: 1048577}
    expect: {status: 413, backend: null}
  - name: a plain route has that of its upstream
    request: {url: 'http://match.example/rest', method: POST, bodySize: 1048577}
    expect:
      status: 200
      backend: shop/web:80
      upstreamURI: /rest
      upstreamHeaders:
        X-Real-Ip: 192.0.2.1
        X-Forwarded-For: 192.0.2.1
        X-Forwarded-Host: match.example
        X-Forwarded-Port: '80'
        Host: match.example
  - name: an exact path cannot be rewritten in a split
    request: {url: 'http://match.example/one'}
    expect: {status: 500, backend: null}
  - name: a redirect by the header
    request: {url: 'http://match.example/re', headers: {X-Forwarded-Proto: http}}
    expect: {status: 307, backend: null, redirect: 'https://match.example/re'}
  - {name: tls without a Secret, request: {url: 'https://match.example/re'}, expect: {status: 444, backend: null}}
  - name: an internal path
    request: {url: 'http://match.example/internal_location_matches_1_default'}
    expect: {status: 404, backend: null}
  - name: a regex takes the internal path
    request: {url: 'http://catch.example/a'}
    expect: {status: 200, backend: 'shop/web:80', upstreamURI: /internal_location_matches_0_default}
  - name: a Service of another namespace, and a snippet that is left out
    request: {url: 'http://cross.example/'}
    expect: {status: 200, backend: 'shop/api:80', upstreamURI: /}
  - name: inherited error pages
    request: {url: 'http://parent.example/a/1', given: {backendStatus: 404}}
    expect: {status: 404, backend: null, body: parent}
  - name: an empty list of them
    request: {url: 'http://parent.example/a/2', given: {backendStatus: 404}}
    expect: {status: 404, backend: 'team/web:80', upstreamURI: /a/2}
  - name: a selector
    request: {url: 'http://parent.example/s/1'}
    expect: {status: 200, backend: 'shop/api:80', upstreamURI: /s/1}
  - name: a selected route outside the prefix
    request: {url: 'http://parent.example/t'}
    expect: {status: 404, backend: null}
  - name: a delegated regex
    request: {url: 'http://parent.example/Y'}
    expect: {status: 200, backend: 'shop/api:80', upstreamURI: /Y}
  - name: a second one
    request: {url: 'http://parent.example/x'}
    expect: {status: 200, backend: 'shop/web:80', upstreamURI: /x}
  - name: a delegated exact path
    request: {url: 'http://parent.example/e'}
    expect: {status: 200, backend: 'shop/api:80', upstreamURI: /e}
  - name: a route that repeats a path is dropped whole
    request: {url: 'http://parent.example/c/d/e'}
    expect: {status: 200, backend: 'shop/api:80', upstreamURI: /c/d/e}
