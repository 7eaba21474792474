# Keys of the ConfigMap that requests show.
# Recorded on ingress-nginx v1.15.1, running its template and Lua on nginx 1.22.1.
apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata: {name: settings}
spec:
  cases:
    - name: the chain is kept
      request: {url: 'https://a.example/x', headers: {X-Forwarded-For: 203.0.113.9, X_Under: '1', Upgrade: websocket}}
      expect: {status: 200, backend: 'shop/web:80', upstreamHeaders: {Host: a.example, Upgrade: websocket, Connection: upgrade, X-Real-Ip: 203.0.113.9, X-Forwarded-For: '203.0.113.9, 192.0.2.1', X-Forwarded-Host: a.example, X-Forwarded-Port: '443', X-Forwarded-Proto: 'https, https', X-Forwarded-Scheme: https, X-Original-Uri: /x, X-Scheme: https, X-Original-Forwarded-For: 203.0.113.9, X-Start: t=https, X_under: '1'}, upstreamURI: /x, responseHeaders: {Strict-Transport-Security: max-age=60; preload}}
    - name: the code
      request: {url: 'http://a.example/x/', headers: {X-Forwarded-Host: 'One.example:81, two.example'}}
      expect: {status: 301, backend: null, redirect: 'https://One.example/x'}
    - name: a path without the redirect
      request: {url: 'http://a.example/open/x'}
      expect: {status: 200, backend: 'shop/web:80', upstreamHeaders: {Host: a.example, X-Real-Ip: 192.0.2.1, X-Forwarded-For: 192.0.2.1, X-Forwarded-Host: a.example, X-Forwarded-Port: '80', X-Forwarded-Proto: 'http, https', X-Forwarded-Scheme: http, X-Original-Uri: /open/x, X-Scheme: http, X-Start: t=http}, upstreamURI: /open/x}
    - name: the port
      request: {url: 'http://a.example/port'}
      expect: {status: 301, backend: null, redirect: 'https://a.example:443/port', responseHeaders: {X-Custom: a $b}}
    - name: custom headers and a size that is left out
      request: {url: 'https://a.example/port', method: POST, bodySize: 20000}
      expect: {status: 200, backend: 'shop/web:80', upstreamHeaders: {Host: a.example, X-Real-Ip: 192.0.2.1, X-Forwarded-For: 192.0.2.1, X-Forwarded-Host: a.example, X-Forwarded-Port: '443', X-Forwarded-Proto: 'https, https', X-Forwarded-Scheme: https, X-Original-Uri: /port, X-Scheme: https, X-Start: t=https}, upstreamURI: /port, responseHeaders: {X-Custom: a $b, Strict-Transport-Security: max-age=60; preload}}
    - name: the size
      request: {url: 'https://a.example/', method: POST, bodySize: 20000}
      expect: {status: 413, backend: null, responseHeaders: {Strict-Transport-Security: max-age=60; preload}}
    - name: a header that is not allowed
      request: {url: 'https://a.example/denied', method: POST, bodySize: 20000}
      expect: {status: 503, backend: null, responseHeaders: {Strict-Transport-Security: max-age=60; preload}}
    - name: a blocked agent
      request: {url: 'https://a.example/', headers: {User-Agent: a Bot}}
      expect: {status: 403, backend: null, responseHeaders: {Strict-Transport-Security: null}}
    - name: a list of its own replaces block-cidrs
      request: {url: 'https://a.example/', clientIP: 203.0.113.7}
      expect: {status: 200, backend: 'shop/web:80', upstreamHeaders: {Host: a.example, X-Real-Ip: 203.0.113.7, X-Forwarded-For: 203.0.113.7, X-Forwarded-Host: a.example, X-Forwarded-Port: '443', X-Forwarded-Proto: 'https, https', X-Forwarded-Scheme: https, X-Original-Uri: /, X-Scheme: https, X-Start: t=https}, upstreamURI: /, responseHeaders: {Strict-Transport-Security: max-age=60; preload}}
    - name: block-cidrs on an unknown host
      request: {url: 'http://z.example/', clientIP: 203.0.113.7}
      expect: {status: 403, backend: null}
    - name: the deny list
      request: {url: 'https://a.example/', clientIP: 198.51.100.77}
      expect: {status: 403, backend: null, responseHeaders: {Strict-Transport-Security: max-age=60; preload}}
    - name: www
      request: {url: 'http://www.a.example/x/?a=/', headers: {X-Forwarded-Proto: https, X-Forwarded-Port: '8443'}}
      expect: {status: 301, backend: null, redirect: 'https://a.example:8443/x/?a='}
    - name: an alias that the certificate lacks
      request: {url: 'http://alias.example/'}
      expect: {status: 200, backend: 'shop/web:80', upstreamHeaders: {Host: alias.example, X-Real-Ip: 192.0.2.1, X-Forwarded-For: 192.0.2.1, X-Forwarded-Host: alias.example, X-Forwarded-Port: '80', X-Forwarded-Proto: 'http, https', X-Forwarded-Scheme: http, X-Original-Uri: /, X-Scheme: http, X-Start: t=http}, upstreamURI: /}
    - name: one that it has
      request: {url: 'http://covered.example/'}
      expect: {status: 301, backend: null, redirect: 'https://covered.example'}
    - name: a prefix with a capture
      request: {url: 'http://p.example/B/x%20y?q', headers: {X-Forwarded-Host: 'f.example,g.example'}}
      expect: {status: 200, backend: 'shop/web:80', upstreamHeaders: {Host: f.example, Connection: keep-alive, X-Real-Ip: 192.0.2.1, X-Forwarded-For: 192.0.2.1, X-Forwarded-Host: f.example, X-Forwarded-Port: '80', X-Forwarded-Proto: 'http, https', X-Forwarded-Scheme: http, X-Original-Uri: '/B/x%20y?q', X-Scheme: http, X-Original-Forwarded-Host: 'f.example,g.example', X-Start: t=http, X-Forwarded-Prefix: /B}, upstreamURI: '/x%20y?q'}
    - name: a Location is rewritten
      request: {url: 'http://p.example/a/', given: {backendStatus: 302, backendHeaders: {Location: 'http://inner/x'}}}
      expect: {status: 302, backend: 'shop/web:80', upstreamHeaders: {Host: p.example, Connection: keep-alive, X-Real-Ip: 192.0.2.1, X-Forwarded-For: 192.0.2.1, X-Forwarded-Host: p.example, X-Forwarded-Port: '80', X-Forwarded-Proto: 'http, https', X-Forwarded-Scheme: http, X-Original-Uri: /a/, X-Scheme: http, X-Start: t=http, X-Forwarded-Prefix: /a}, upstreamURI: /, redirect: 'http://p.example/outer/x'}
    - name: a rewrite to a URL comes before the redirect
      request: {url: 'http://r.example/a?b=1'}
      expect: {status: 302, backend: null, redirect: 'https://new.example/a?b=1'}
    - name: a relative redirect
      request: {url: 'http://s.example/dir'}
      expect: {status: 301, backend: null, redirect: /dir/}
    - name: app-root has no HSTS
      request: {url: 'https://s.example/'}
      expect: {status: 302, backend: null, redirect: 'https://s.example/dir/', responseHeaders: {Strict-Transport-Security: null}}
    - name: the status page
      request: {url: 'http://z.example/nginx_status'}
      expect: {status: 403, backend: null}
