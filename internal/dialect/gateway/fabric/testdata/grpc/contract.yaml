apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata:
  name: grpc
spec:
  cases:
    - name: a method
      request: {url: 'http://shop.example/a.S/One', method: POST, given: {backendHeaders: {X-B: b, X-C: c}}}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /a.S/One, upstreamHeaders: {Authority: shop.example, Host: shop.example, X-A: b, X-Forwarded-For: 192.0.2.1, X-Forwarded-Host: shop.example, X-Forwarded-Port: '80', X-Forwarded-Proto: http, X-Real-Ip: 192.0.2.1}, responseHeaders: {Grpc-Message: null, Grpc-Status: null, X-B: 'b, set', X-C: c}}
    - name: a method and a header
      request: {url: 'http://shop.example/a.S/Two', method: POST, headers: {X-V: '2'}}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: /a.S/Two}
    - name: a header that fails
      request: {url: 'http://shop.example/a.S/Two', method: POST}
      expect: {status: 404, backend: null}
    - name: a service alone drops the rule
      request: {url: 'http://shop.example/b.S/Any', method: POST}
      expect: {status: 404, backend: null}
    - name: a backend that is missing
      request: {url: 'http://shop.example/a.S/Gone', method: POST}
      expect: {status: 500, backend: null}
    - name: a body that is too large
      request: {url: 'http://shop.example/a.S/One', method: POST, bodySize: 1048577}
      expect: {status: 204, backend: null, responseHeaders: {Content-Type: application/grpc, Grpc-Message: resource exhausted, Grpc-Status: '8', X-B: null, X-C: null}}
    - name: a match with no method takes that of the one before
      request: {url: 'http://shop.example/a.S/Mixed', method: POST, headers: {X-V: '2'}}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: /a.S/Mixed}
    - name: and no other
      request: {url: 'http://shop.example/a.S/Other', method: POST, headers: {X-V: '2'}}
      expect: {status: 404, backend: null}
    - name: no match takes all
      request: {url: 'http://all.example/x.S/Y', method: POST}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /x.S/Y}
    - name: a header alone
      request: {url: 'http://all.example/x.S/Y', method: POST, headers: {X-V: '2'}}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: /x.S/Y}
