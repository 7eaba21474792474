# Policies other than accessControl on a VirtualServer.
apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata: {name: virtual-server-policies}
spec:
  cases:
  - name: CORS for any origin
    request: {url: 'http://shop.example/'}
    expect:
      status: 200
      backend: shop/web:80
      upstreamURI: /
      responseHeaders: {Access-Control-Allow-Origin: '*', Access-Control-Allow-Credentials: 'false', Access-Control-Max-Age: '0'}
  - name: its preflight
    request: {url: 'http://shop.example/', method: OPTIONS}
    expect:
      status: 204
      backend: null
      responseHeaders:
        Access-Control-Allow-Origin: '*'
        Access-Control-Allow-Credentials: 'false'
        Access-Control-Max-Age: '0'
        Content-Type: text/plain
  - name: a return has no CORS
    request: {url: 'http://shop.example/text', method: OPTIONS}
    expect: {status: 200, backend: null, body: text, responseHeaders: {Content-Type: text/plain}}
  - name: a rewrite skips the preflight
    request: {url: 'http://shop.example/re', method: OPTIONS}
    expect:
      status: 200
      backend: shop/web:80
      upstreamURI: /x
      responseHeaders: {Access-Control-Allow-Origin: '*', Access-Control-Allow-Credentials: 'false', Access-Control-Max-Age: '0'}
  - name: a route's CORS replaces the server's
    request: {url: 'http://shop.example/one', headers: {Origin: 'https://b.example'}}
    expect:
      status: 200
      backend: shop/web:80
      upstreamURI: /one
      upstreamHeaders: {Origin: 'https://b.example', Connection: close}
      responseHeaders:
        Vary: Origin
        Access-Control-Allow-Origin: https://app.example
        Access-Control-Allow-Credentials: 'true'
        Access-Control-Max-Age: '86400'
  - name: no password
    request: {url: 'http://shop.example/login'}
    expect:
      status: 401
      backend: null
      responseHeaders:
        Www-Authenticate: Basic realm="The shop"
        Access-Control-Allow-Origin: '*'
        Access-Control-Allow-Credentials: 'false'
        Access-Control-Max-Age: '0'
  - name: the right password
    request: {url: 'http://shop.example/login', headers: {Authorization: Basic YW5uOm9wZW4=}}
    expect:
      status: 200
      backend: shop/web:80
      upstreamURI: /login
      upstreamHeaders: {Authorization: Basic YW5uOm9wZW4=, Connection: close}
      responseHeaders: {Access-Control-Allow-Origin: '*', Access-Control-Allow-Credentials: 'false', Access-Control-Max-Age: '0'}
  - name: a password guards a redirect
    request: {url: 'http://shop.example/secret'}
    expect: {status: 401, backend: null, responseHeaders: {Www-Authenticate: Basic realm="The shop"}}
  - name: the redirect behind it
    request: {url: 'http://shop.example/secret', headers: {Authorization: Basic YW5uOm9wZW4=}}
    expect: {status: 301, backend: null, redirect: 'https://a.example'}
  - name: a Secret of the wrong type
    request: {url: 'http://shop.example/opaque'}
    expect:
      status: 500
      backend: null
      responseHeaders: {Access-Control-Allow-Origin: '*', Access-Control-Allow-Credentials: 'false', Access-Control-Max-Age: '0'}
  - name: HEAD beside GET is invalid
    request: {url: 'http://shop.example/head'}
    expect:
      status: 500
      backend: null
      responseHeaders: {Access-Control-Allow-Origin: '*', Access-Control-Allow-Credentials: 'false', Access-Control-Max-Age: '0'}
  - name: a rate limit
    request: {url: 'http://shop.example/slow'}
    expect:
      status: 200
      backend: shop/web:80
      upstreamURI: /slow
      responseHeaders: {Access-Control-Allow-Origin: '*', Access-Control-Allow-Credentials: 'false', Access-Control-Max-Age: '0'}
  - name: a zone that is too small
    request: {url: 'http://shop.example/small'}
    expect:
      status: 500
      backend: null
      responseHeaders: {Access-Control-Allow-Origin: '*', Access-Control-Allow-Credentials: 'false', Access-Control-Max-Age: '0'}
  - name: a JWT needs NGINX Plus
    request: {url: 'http://shop.example/jwt'}
    expect:
      status: 500
      backend: null
      responseHeaders: {Access-Control-Allow-Origin: '*', Access-Control-Allow-Credentials: 'false', Access-Control-Max-Age: '0'}
  - name: ingressMTLS on a route
    request: {url: 'http://shop.example/mtls'}
    expect:
      status: 500
      backend: null
      responseHeaders: {Access-Control-Allow-Origin: '*', Access-Control-Allow-Credentials: 'false', Access-Control-Max-Age: '0'}
  - name: a Policy of another class
    request: {url: 'http://shop.example/other'}
    expect:
      status: 500
      backend: null
      responseHeaders: {Access-Control-Allow-Origin: '*', Access-Control-Allow-Credentials: 'false', Access-Control-Max-Age: '0'}
  - name: external auth agrees
    request: {url: 'http://shop.example/ask'}
    expect:
      status: 200
      backend: shop/web:80
      upstreamURI: /ask
      responseHeaders: {Access-Control-Allow-Origin: '*', Access-Control-Allow-Credentials: 'false', Access-Control-Max-Age: '0'}
  - name: external auth without its Service
    request: {url: 'http://shop.example/lost'}
    expect:
      status: 500
      backend: null
      responseHeaders: {Access-Control-Allow-Origin: '*', Access-Control-Allow-Credentials: 'false', Access-Control-Max-Age: '0'}
  - name: external auth refuses
    request: {url: 'http://shop.example/ask', given: {authStatus: 401, authHeaders: {WWW-Authenticate: Bearer}}}
    expect:
      status: 401
      backend: null
      responseHeaders:
        Www-Authenticate: Bearer
        Access-Control-Allow-Origin: '*'
        Access-Control-Allow-Credentials: 'false'
        Access-Control-Max-Age: '0'
  - name: signing in
    request: {url: 'http://sso.example/a', given: {authStatus: 401, backendStatus: 401}}
    expect:
      status: 401
      backend: shop/auth:80
      upstreamURI: /oauth2/start
      upstreamHeaders: {X-Auth-Request-Redirect: /a, X-Scheme: http}
  - name: a return asks too, and has no sign-in page
    request: {url: 'http://sso.example/text', given: {authStatus: 401}}
    expect: {status: 401, backend: null}
  - name: a return that is allowed
    request: {url: 'http://sso.example/text'}
    expect: {status: 200, backend: null, body: text, responseHeaders: {Content-Type: text/plain}}
  - name: the sign-in path
    request: {url: 'http://sso.example/oauth2/a?b=1'}
    expect:
      status: 200
      backend: shop/auth:80
      upstreamURI: /oauth2/a?b=1
      upstreamHeaders: {X-Auth-Request-Redirect: '/oauth2/a?b=1', X-Scheme: http}
  - name: a Service without a namespace, from another namespace
    request: {url: 'http://far.example/'}
    expect: {status: 500, backend: null}
  - name: TLS to a backend
    request: {url: 'http://egress.example/'}
    expect: {status: 200, backend: 'shop/api:80', upstreamURI: /}
  - {name: ingressMTLS without TLS, request: {url: 'http://plain.example/'}, expect: {status: 500, backend: null}}
  - name: merged headers in a preflight
    request: {url: 'http://merge.example/', method: OPTIONS}
    expect:
      status: 204
      backend: null
      responseHeaders:
        X-A: a, a
        Vary: Origin, Origin
        Access-Control-Allow-Origin: https://app.example, https://app.example
        Access-Control-Allow-Credentials: true, true
        Access-Control-Max-Age: 86400, 86400
        Content-Type: text/plain
