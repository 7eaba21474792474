apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata:
  name: policies
spec:
  cases:
    - name: the route's limit is above the Gateway's
      request: {url: 'http://shop.example/own', method: POST, bodySize: 4096}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /own, upstreamHeaders: {Host: shop.example, X-Forwarded-For: 192.0.2.1, X-Forwarded-Host: shop.example, X-Forwarded-Port: '80', X-Forwarded-Proto: http, X-Real-Ip: 192.0.2.1}}
    - name: above the route's
      request: {url: 'http://shop.example/own', method: POST, bodySize: 4097}
      expect: {status: 413, backend: null}
    - name: the route's limit behind the matcher
      request: {url: 'http://shop.example/matched', method: POST, bodySize: 4096}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /matched}
    - name: the Gateway's limit where no location is
      request: {url: 'http://shop.example/nowhere', method: POST, bodySize: 2049}
      expect: {status: 413, backend: null}
    - name: a route that shares a path loses its policy
      request: {url: 'http://shop.example/a', method: POST, bodySize: 2049}
      expect: {status: 413, backend: null}
    - name: a conflict on one field costs the whole policy
      request: {url: 'http://shop.example/c', method: POST, bodySize: 2049}
      expect: {status: 413, backend: null}
    - name: no limit
      request: {url: 'http://shop.example/d', method: POST, bodySize: 2000000}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /d}
