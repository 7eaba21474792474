apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata:
  name: shop
spec:
  cases:
    - name: the front page
      request: {url: "https://shop.example/"}
      expect: {status: 200, backend: "shop/web:80"}
    - name: the API loses its prefix
      request: {url: "https://shop.example/api/orders?page=2"}
      expect: {backend: "shop/api:80", upstreamURI: "/orders?page=2"}
    - name: an old client writes the API's prefix in capitals
      request: {url: "https://shop.example/API/orders"}
      expect: {backend: "shop/api:80", upstreamURI: /orders}
    - name: the cart serves its own script
      request: {url: "https://shop.example/cart.js"}
      expect: {backend: "shop/cart:80"}
    - name: the page about the documentation is the front end's
      request: {url: "https://shop.example/docs"}
      expect: {status: 200, backend: "shop/web:80"}
    - name: a form that is posted over HTTP stays a POST
      request: {url: "http://shop.example/cart/items", method: POST}
      expect: {status: 308, redirect: "https://shop.example/cart/items"}
    - name: a photo of 20 MiB is taken
      request: {url: "https://shop.example/upload/photo", method: POST, bodySize: 20971520}
      expect: {status: 200, backend: "shop/uploads:80"}
    - name: other routes refuse a large body
      request: {url: "https://shop.example/cart/items", method: POST, bodySize: 2097152}
      expect: {status: 413}
