# External, global and basic authentication, and error pages.
# Recorded on ingress-nginx v1.15.1, running its template and Lua on nginx 1.22.1.
apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata: {name: authentication}
spec:
  cases:
    - name: headers of the answer go to the backend
      request: {url: 'http://a.example/sso', headers: {X-Mail: forged}, given: {authHeaders: {X-User: ann, Set-Cookie: s=1, X-Global: g}}}
      expect: {status: 200, backend: 'shop/web:80', upstreamHeaders: {X-User: ann, X-Mail: null}, upstreamURI: /sso, responseHeaders: {Access-Control-Allow-Origin: '*', Access-Control-Allow-Credentials: 'true', Access-Control-Allow-Methods: 'GET, PUT, POST, DELETE, PATCH, OPTIONS', Access-Control-Allow-Headers: 'DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization', Access-Control-Max-Age: '1728000', Set-Cookie: s=1}}
    - name: 401 leads to the sign-in page
      request: {url: 'https://a.example/sso/a.b?x=1&y=2', given: {authStatus: 401, authHeaders: {X-User: ann, Set-Cookie: s=1, X-Global: g}}}
      expect: {status: 302, backend: null, redirect: 'https://sso.example/start?rd=https://a.example%2Fsso%2Fa.b%3Fx%3D1%26y%3D2', responseHeaders: {Access-Control-Allow-Origin: '*', Access-Control-Allow-Credentials: 'true', Access-Control-Allow-Methods: 'GET, PUT, POST, DELETE, PATCH, OPTIONS', Access-Control-Allow-Headers: 'DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization', Access-Control-Max-Age: '1728000', Set-Cookie: s=1, Strict-Transport-Security: null}}
    - name: 403 passes
      request: {url: 'http://a.example/sso', given: {authStatus: 403, authHeaders: {X-User: ann, Set-Cookie: s=1, X-Global: g}}}
      expect: {status: 403, backend: null, responseHeaders: {Access-Control-Allow-Origin: '*', Access-Control-Allow-Credentials: 'true', Access-Control-Allow-Methods: 'GET, PUT, POST, DELETE, PATCH, OPTIONS', Access-Control-Allow-Headers: 'DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization', Access-Control-Max-Age: '1728000'}}
    - name: 302 is 500
      request: {url: 'http://a.example/sso', given: {authStatus: 302}}
      expect: {status: 500, backend: null, responseHeaders: {Access-Control-Allow-Origin: '*', Access-Control-Allow-Credentials: 'true', Access-Control-Allow-Methods: 'GET, PUT, POST, DELETE, PATCH, OPTIONS', Access-Control-Allow-Headers: 'DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization', Access-Control-Max-Age: '1728000'}}
    - name: a preflight is not authenticated
      request: {url: 'http://a.example/sso', method: OPTIONS, given: {authStatus: 401}}
      expect: {status: 204, backend: null, responseHeaders: {Access-Control-Allow-Origin: '*', Access-Control-Allow-Credentials: 'true', Access-Control-Allow-Methods: 'GET, PUT, POST, DELETE, PATCH, OPTIONS', Access-Control-Allow-Headers: 'DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization', Access-Control-Max-Age: '1728000'}}
    - name: another parameter
      request: {url: 'http://a.example/param/', given: {authStatus: 401}}
      expect: {status: 302, backend: null, redirect: 'https://a.example/start?a=1&next=http://a.example%2Fparam%2F'}
    - name: the cookie on an error
      request: {url: 'http://a.example/param', given: {authStatus: 403, authHeaders: {X-User: ann, Set-Cookie: s=1, X-Global: g}}}
      expect: {status: 403, backend: null, responseHeaders: {Set-Cookie: s=1}}
    - name: the internal location
      request: {url: 'http://a.example/_external-auth-L3Nzbw-Exact'}
      expect: {status: 404, backend: null}
    - name: global
      request: {url: 'http://a.example/global', given: {authHeaders: {X-User: ann, Set-Cookie: s=1, X-Global: g}}}
      expect: {status: 200, backend: 'shop/web:80', upstreamHeaders: {X-Global: g}, upstreamURI: /global, responseHeaders: {Set-Cookie: s=1}}
    - name: global refuses
      request: {url: 'http://a.example/global', given: {authStatus: 401}}
      expect: {status: 401, backend: null}
    - name: not for unknown hosts
      request: {url: 'http://z.example/a', given: {authStatus: 401}}
      expect: {status: 200, backend: 'shop/errors:80', upstreamURI: /a}
    - name: no password
      request: {url: 'https://a.example/basic'}
      expect: {status: 401, backend: null, responseHeaders: {Www-Authenticate: Basic realm="Staff only", Strict-Transport-Security: max-age=31536000; includeSubDomains}}
    - name: a password is not passed on
      request: {url: 'http://a.example/basic', headers: {Authorization: Basic YW5uOnNhbXBsZQ==}}
      expect: {status: 200, backend: 'shop/web:80', upstreamHeaders: {Authorization: null}, upstreamURI: /basic}
    - name: a map of users
      request: {url: 'http://a.example/map', headers: {Authorization: Basic Ym9iOnNhbXBsZQ==}}
      expect: {status: 200, backend: 'shop/web:80', upstreamHeaders: {Authorization: null}, upstreamURI: /map}
    - name: no realm
      request: {url: 'http://a.example/map'}
      expect: {status: 401, backend: null, responseHeaders: {Www-Authenticate: Basic realm=""}}
    - name: or an address
      request: {url: 'http://a.example/map', clientIP: 203.0.113.9}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /map}
    - name: a Secret without the key
      request: {url: 'http://a.example/wrong'}
      expect: {status: 503, backend: null}
    - name: a bad redirect turns authentication off
      request: {url: 'http://a.example/void', given: {authStatus: 401}}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /void}
    - name: no endpoints go to the annotation's backend
      request: {url: 'http://e.example/gone/x?y=1', headers: {Accept: text/html}}
      expect: {status: 200, backend: 'shop/standby:80', upstreamHeaders: {X-Code: '503', X-Format: text/html, X-Namespace: shop, X-Ingress-Name: errors, X-Service-Name: gone, X-Service-Port: '80', Accept: text/html}, upstreamURI: '/gone/x?y=1'}
    - name: an error of nginx
      request: {url: 'http://e.example/own', method: POST, bodySize: 2000}
      expect: {status: 200, backend: 'shop/standby:80', upstreamHeaders: {X-Code: '413', X-Original-Uri: /own, Connection: close}, upstreamURI: /}
    - name: no endpoints are an error page
      request: {url: 'http://e.example/none?y=1'}
      expect: {status: 200, backend: 'shop/errors:80', upstreamHeaders: {X-Code: '503', X-Original-Uri: '/none?y=1', X-Namespace: shop, X-Ingress-Name: shared, X-Service-Name: gone, X-Service-Port: '80', Connection: close}, upstreamURI: '/?y=1'}
    - name: a status that is not listed
      request: {url: 'http://e.example/plain', given: {backendStatus: 404}}
      expect: {status: 404, backend: 'shop/web:80', upstreamURI: /plain}
    - name: the default backend
      request: {url: 'http://e.example/x/y'}
      expect: {status: 200, backend: 'shop/errors:80', upstreamURI: /x/y}
    - name: a CA in another namespace
      request: {url: 'https://m.example/'}
      expect: {status: 403, backend: null, responseHeaders: {Strict-Transport-Security: null}}
