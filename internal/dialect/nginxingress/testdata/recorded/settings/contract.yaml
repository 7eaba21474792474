# The ConfigMap and the flags, with snippets on.
apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata: {name: settings}
spec:
  cases:
  - name: the default answer
    request: {url: 'http://other.example/'}
    expect: {status: 302, backend: null, redirect: 'https://home.example', responseHeaders: {Server: nginx, X-All: '1'}}
  - name: the default certificate
    request: {url: 'https://other.example/'}
    expect: {status: 302, backend: null, redirect: 'https://home.example', responseHeaders: {Server: nginx, X-All: '1'}}
  - name: the health path
    request: {url: 'http://other.example/nginx-health'}
    expect:
      status: 200
      backend: null
      body: |
        healthy
      responseHeaders: {Server: nginx, Content-Type: text/plain, X-All: '1'}
  - name: the code of the redirect
    request: {url: 'http://plain.example/'}
    expect: {status: 308, backend: null, redirect: 'https://plain.example:443/', responseHeaders: {Server: nginx}}
  - name: settings on an Ingress
    request:
      url: https://plain.example/
      method: POST
      bodySize: 1048577
      given: {backendHeaders: {X-Powered-By: php}}
      headers: {X-Forwarded-For: '203.0.113.9, 10.1.1.1'}
    expect:
      status: 200
      backend: shop/web:80
      upstreamURI: /
      upstreamHeaders:
        X-Forwarded-For: 203.0.113.9, 10.1.1.1, 203.0.113.9
        X-From: config
        Host: plain.example
        X-Real-Ip: 203.0.113.9
        X-Forwarded-Host: plain.example
        X-Forwarded-Port: '443'
        X-Forwarded-Proto: https
      responseHeaders: {X-Powered-By: null, Server: nginx, Strict-Transport-Security: max-age=2592000; preload}
  - name: the ConfigMap's server snippet
    request: {url: 'https://plain.example/robots.txt'}
    expect:
      status: 200
      backend: null
      body: none
      responseHeaders: {Server: nginx, Content-Type: text/plain, Strict-Transport-Security: max-age=2592000; preload}
  - name: the wildcard certificate
    request: {url: 'https://wildcard.example/'}
    expect:
      status: 200
      backend: shop/web:80
      upstreamURI: /
      upstreamHeaders: {X-From: config}
      responseHeaders: {Server: nginx, Strict-Transport-Security: max-age=2592000; preload}
  - name: an Ingress's snippets replace the ConfigMap's
    request: {url: 'http://own.example/robots.txt', headers: {X-Tier: gold}}
    expect:
      status: 200
      backend: shop/web:80
      upstreamURI: /robots.txt
      upstreamHeaders: {X-Tier: paid}
      responseHeaders: {Server: nginx, X-Of: own/web}
  - name: its server snippet
    request: {url: 'http://own.example/', headers: {User-Agent: a bot}}
    expect: {status: 403, backend: null, responseHeaders: {Server: nginx}}
  - name: its snippet on a missing Service
    request: {url: 'http://own.example/gone'}
    expect: {status: 502, backend: null, responseHeaders: {Server: nginx, X-Of: own/gone}}
  - name: settings on a VirtualServer
    request: {url: 'https://vs.example/', method: POST, bodySize: 1048577, given: {backendHeaders: {X-Powered-By: php}}}
    expect:
      status: 200
      backend: shop/web:80
      upstreamURI: /
      upstreamHeaders: {X-From: config}
      responseHeaders: {X-Powered-By: php, Server: nginx, X-All: '1'}
  - name: a VirtualServer does not redirect
    request: {url: 'http://vs.example/own?v=new'}
    expect: {status: 200, backend: 'shop/web:80', upstreamURI: '/own?v=new', responseHeaders: {Server: nginx, X-Version: '2'}}
  - name: a return has no snippet
    request: {url: 'http://vs.example/text'}
    expect: {status: 200, backend: null, body: text, responseHeaders: {Server: nginx, Content-Type: text/plain, X-All: '1'}}
  - name: a redirect has one
    request: {url: 'http://vs.example/away'}
    expect: {status: 301, backend: null, redirect: 'https://away.example', responseHeaders: {Server: nginx, X-Away: '1'}}
  - name: a return keeps the body limit of nginx
    request: {url: 'http://vs.example/text', method: POST, bodySize: 1048577}
    expect: {status: 413, backend: null, responseHeaders: {Server: nginx}}
  - name: a listener for HTTP
    request: {url: 'http://listen.example:8083/'}
    expect: {status: 301, backend: null, redirect: 'https://listen.example/', responseHeaders: {Server: nginx, X-All: '1'}}
  - name: a listener for HTTPS
    request: {url: 'https://listen.example:8443/'}
    expect:
      status: 200
      backend: shop/web:80
      upstreamURI: /
      upstreamHeaders:
        X-From: config
        X-Real-Ip: 192.0.2.1
        X-Forwarded-For: 192.0.2.1
        X-Forwarded-Host: listen.example
        X-Forwarded-Port: '8443'
        X-Forwarded-Proto: https
        Host: listen.example
      responseHeaders: {Server: nginx, X-All: '1'}
  - name: the usual port is given up
    request: {url: 'http://listen.example/'}
    expect: {status: 302, backend: null, redirect: 'https://home.example', responseHeaders: {Server: nginx, X-All: '1'}}
