# Certificates, aliases, protocols and roots that nobody claims.
# Recorded on ingress-nginx v1.15.1, running its template and Lua on nginx 1.22.1.
apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata: {name: hosts}
spec:
  cases:
    - name: a wildcard certificate redirects a host under it
      request: {url: 'http://p.w.example/a'}
      expect: {status: 308, backend: null, redirect: 'https://p.w.example/a', responseHeaders: {X-Path: /}}
    - name: but not two labels under it
      request: {url: 'http://x.y.w.example/a'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /a, responseHeaders: {X-Path: /}}
    - name: www has no certificate
      request: {url: 'http://www.p.w.example/'}
      expect: {status: 308, backend: null, redirect: 'http://p.w.example:80'}
    - name: a redirect takes the unclaimed root
      request: {url: 'http://a.w.example/zzz'}
      expect: {status: 308, backend: null, redirect: 'https://new.example/a?b=c', responseHeaders: {X-Path: /}}
    - name: an alias beats a wildcard host
      request: {url: 'http://b.w.example/a'}
      expect: {status: 308, backend: null, redirect: 'https://new.example/a?b=c', responseHeaders: {X-Path: /a}}
    - name: a regex alias
      request: {url: 'http://r1.example/a'}
      expect: {status: 308, backend: null, redirect: 'https://new.example/a?b=c', responseHeaders: {X-Path: /a}}
    - name: a rule without a host is forced
      request: {url: 'http://z.example/any/'}
      expect: {status: 308, backend: null, redirect: 'https://z.example/any/', responseHeaders: {X-Path: /any}}
    - name: its exact root
      request: {url: 'http://z.example/'}
      expect: {status: 308, backend: null, redirect: 'https://z.example/', responseHeaders: {X-Path: /}}
    - name: the catch-all has no list and no redirect
      request: {url: 'http://z.example/b'}
      expect: {status: 404, backend: null}
    - name: 'HTTPS to the backend, and variables in Host'
      request: {url: 'http://s.example/a'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /a, responseHeaders: {X-Path: /}}
    - name: a target equal to the path does not rewrite
      request: {url: 'http://t.example/same/x'}
      expect: {status: 200, backend: 'shop/web:80', upstreamHeaders: {X-Forwarded-Prefix: /p}, upstreamURI: /same, responseHeaders: {X-Path: /same}}
    - name: the other path does
      request: {url: 'http://t.example/OTHER/x'}
      expect: {status: 200, backend: 'shop/web:80', upstreamHeaders: {X-Forwarded-Prefix: /p}, upstreamURI: /same, responseHeaders: {X-Path: /other/}}
    - name: a relative temporal redirect is dropped
      request: {url: 'http://u.example/t'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /t, responseHeaders: {X-Path: /t}}
    - name: 308 is not temporal
      request: {url: 'http://u.example/c'}
      expect: {status: 302, backend: null, redirect: 'http://a.example', responseHeaders: {X-Path: /c}}
    - name: a relative permanent redirect
      request: {url: 'http://u.example:80/p'}
      expect: {status: 301, backend: null, redirect: 'http://u.example/relative', responseHeaders: {X-Path: /p}}
    - name: a default backend is rewritten too
      request: {url: 'http://q.example/zzz?a'}
      expect: {status: 200, backend: 'shop/fallback:80', upstreamURI: '/b?a', responseHeaders: {X-Path: /}}
    - name: the list of the ConfigMap
      request: {url: 'http://s.example/', clientIP: 203.0.113.9}
      expect: {status: 403, backend: null, responseHeaders: {X-Path: /}}
    - name: not on the catch-all
      request: {url: 'http://z.example/b', clientIP: 203.0.113.9}
      expect: {status: 404, backend: null}
    - name: an annotation replaces it
      request: {url: 'http://v.example/', clientIP: 203.0.113.20}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /, responseHeaders: {X-Path: /}}
    - name: the deny list comes first
      request: {url: 'http://v.example/', clientIP: 203.0.113.7}
      expect: {status: 403, backend: null, responseHeaders: {X-Path: /}}
    - name: the start of an origin is not anchored
      request: {url: 'https://o.example/api', headers: {Origin: 'xHTTPS://b.example:8443'}}
      expect: {status: 200, backend: 'shop/web:80', upstreamHeaders: {Origin: 'xHTTPS://b.example:8443'}, upstreamURI: /api, responseHeaders: {Access-Control-Allow-Origin: 'xHTTPS://b.example:8443', Access-Control-Allow-Credentials: 'true', Access-Control-Allow-Methods: 'GET, PUT, POST, DELETE, PATCH, OPTIONS', Access-Control-Allow-Headers: 'DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization', Access-Control-Expose-Headers: '*, X-A', Access-Control-Max-Age: '1728000', Strict-Transport-Security: max-age=31536000; includeSubDomains, X-Path: /api}}
    - name: an origin without a scheme is skipped
      request: {url: 'https://o.example/api', headers: {Origin: 'https://app.example'}}
      expect: {status: 200, backend: 'shop/web:80', upstreamHeaders: {Origin: 'https://app.example'}, upstreamURI: /api, responseHeaders: {Strict-Transport-Security: max-age=31536000; includeSubDomains, X-Path: /api, Access-Control-Allow-Origin: null}}
    - name: the redirect has CORS headers
      request: {url: 'http://o.example/api', headers: {Origin: 'null'}}
      expect: {status: 308, backend: null, redirect: 'https://o.example/api', responseHeaders: {Access-Control-Allow-Origin: 'null', Access-Control-Allow-Credentials: 'true', Access-Control-Allow-Methods: 'GET, PUT, POST, DELETE, PATCH, OPTIONS', Access-Control-Allow-Headers: 'DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization', Access-Control-Expose-Headers: '*, X-A', Access-Control-Max-Age: '1728000', X-Path: /api}}
    - name: so has the 404
      request: {url: 'https://o.example/none', headers: {Origin: 'null'}}
      expect: {status: 404, backend: null, responseHeaders: {Access-Control-Allow-Origin: 'null', Access-Control-Allow-Credentials: 'true', Access-Control-Allow-Methods: 'GET, PUT, POST, DELETE, PATCH, OPTIONS', Access-Control-Allow-Headers: 'DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization', Access-Control-Expose-Headers: '*, X-A', Access-Control-Max-Age: '1728000', Strict-Transport-Security: max-age=31536000; includeSubDomains, X-Path: /}}
    - name: a redirect leaves out the port
      request: {url: 'https://u.example/t/../p/..//c/../../p', headers: {Host: 'u.example:8443'}}
      expect: {status: 400, backend: null, responseHeaders: {Strict-Transport-Security: null}}
