apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata:
  name: header-filters
spec:
  cases:
    - name: the controller's own
      request: {url: 'http://shop.example/'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /, upstreamHeaders: {Connection: null, Host: shop.example, X-A: null, X-B: null, X-Forwarded-For: 192.0.2.1, X-Forwarded-Host: shop.example, X-Forwarded-Port: '80', X-Forwarded-Proto: http, X-Real-Ip: 192.0.2.1}, responseHeaders: {X-A: null, X-B: null}}
    - name: a Connection of the client is not passed
      request: {url: 'http://shop.example/', headers: {Connection: close, X-Forwarded-Proto: https}}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /, upstreamHeaders: {Connection: null, Host: shop.example, X-A: null, X-B: null, X-Forwarded-For: 192.0.2.1, X-Forwarded-Host: shop.example, X-Forwarded-Port: '80', X-Forwarded-Proto: http, X-Real-Ip: 192.0.2.1}, responseHeaders: {X-A: null, X-B: null}}
    - name: no keep-alive
      request: {url: 'http://shop.example/close'}
      expect: {status: 200, backend: 'shop/plain:80', upstreamURI: /close, upstreamHeaders: {Connection: close, Host: shop.example, X-A: null, X-B: null, X-Forwarded-For: 192.0.2.1, X-Forwarded-Host: shop.example, X-Forwarded-Port: '80', X-Forwarded-Proto: http, X-Real-Ip: 192.0.2.1}, responseHeaders: {X-A: null, X-B: null}}
    - name: a modifier replaces one of the same spelling
      request: {url: 'http://shop.example/own', headers: {X-Forwarded-For: 203.0.113.9}}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /own, upstreamHeaders: {Connection: null, Host: shop.example, X-A: null, X-B: null, X-Forwarded-For: '203.0.113.9,10.0.0.9', X-Forwarded-Host: 'lower, shop.example', X-Forwarded-Port: '80', X-Forwarded-Proto: https, X-Real-Ip: null}, responseHeaders: {X-A: null, X-B: null}}
    - name: a variable, an escape, and two edits of one header
      request: {url: 'http://shop.example/values', headers: {X-A: sent}}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /values, upstreamHeaders: {Connection: null, Host: shop.example, X-A: 'sent,more, 192.0.2.1', X-B: a"b, X-Forwarded-For: 192.0.2.1, X-Forwarded-Host: shop.example, X-Forwarded-Port: '80', X-Forwarded-Proto: http, X-Real-Ip: 192.0.2.1}, responseHeaders: {X-A: null, X-B: null}}
    - name: the answer's headers
      request: {url: 'http://shop.example/answer', given: {backendHeaders: {X-A: a, X-B: b, X-C: c}}}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /answer, upstreamHeaders: {Connection: null, Host: shop.example, X-A: null, X-B: null, X-Forwarded-For: 192.0.2.1, X-Forwarded-Host: shop.example, X-Forwarded-Port: '80', X-Forwarded-Proto: http, X-Real-Ip: 192.0.2.1}, responseHeaders: {X-A: set, X-B: 'b, http'}}
    - name: a new Host
      request: {url: 'http://shop.example/host'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /host, upstreamHeaders: {Connection: null, Host: other.example, X-A: null, X-B: null, X-Forwarded-For: 192.0.2.1, X-Forwarded-Host: shop.example, X-Forwarded-Port: '80', X-Forwarded-Proto: http, X-Real-Ip: 192.0.2.1}, responseHeaders: {X-A: null, X-B: null}}
