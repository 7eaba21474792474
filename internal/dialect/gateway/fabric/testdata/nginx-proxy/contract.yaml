apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata:
  name: nginx-proxy
spec:
  cases:
    - name: a trusted proxy, recursively
      request: {url: 'http://shop.example/', clientIP: 10.0.0.1, headers: {X-Forwarded-For: '203.0.113.9, 10.0.0.2'}}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /, upstreamHeaders: {Host: shop.example, X-Forwarded-For: '203.0.113.9, 10.0.0.2, 203.0.113.9', X-Forwarded-Host: shop.example, X-Forwarded-Port: '80', X-Forwarded-Proto: http, X-Real-Ip: 203.0.113.9}}
    - name: a client that is not trusted
      request: {url: 'http://shop.example/', headers: {X-Forwarded-For: 203.0.113.9}}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /, upstreamHeaders: {Host: shop.example, X-Forwarded-For: '203.0.113.9, 192.0.2.1', X-Forwarded-Host: shop.example, X-Forwarded-Port: '80', X-Forwarded-Proto: http, X-Real-Ip: 192.0.2.1}}
    - name: SNI and Host may differ
      request: {url: 'https://b.example/', headers: {Host: shop.example}}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /}
    - name: a GRPCRoute with no HTTP/2
      request: {url: 'https://b.example/a.S/B', method: POST}
      expect: {status: 404, backend: null}
