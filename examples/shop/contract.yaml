# Holds for before/. The change in after/ breaks the second case.
apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata:
  name: shop
spec:
  cases:
    - name: plain HTTP is sent to HTTPS
      request:
        url: http://shop.example/cart?step=2
      expect:
        status: 301
        redirect: https://shop.example/cart?step=2

    - name: the API gets its paths without the prefix
      request:
        url: https://shop.example/api/orders.json
      expect:
        backend: api
        upstreamURI: /orders.json

    - name: pages cannot be framed
      request:
        url: https://shop.example/
        given:
          files: [/srv/shop/index.html]
      expect:
        status: 200
        file: /srv/shop/index.html
        responseHeaders:
          X-Frame-Options: DENY

    - name: uploads stop at one megabyte
      request:
        url: https://shop.example/api/photos
        method: POST
        bodySize: 2097152
      expect:
        status: 413
        backend: null

    - name: other hosts get no answer
      request:
        url: http://other.example/
      expect:
        status: 444
