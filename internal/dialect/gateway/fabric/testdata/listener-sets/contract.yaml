apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata:
  name: listener-sets
spec:
  cases:
    - name: a repeated listener name voids a route of the whole Gateway
      request: {url: 'http://shop.example/whole'}
      expect: {status: 404, backend: null}
    - name: but not one that names the listener
      request: {url: 'http://shop.example/section'}
      expect: {status: 200, backend: 'shop/a:80', upstreamURI: /section}
    - name: nor one that names a port
      request: {url: 'http://shop.example/port'}
      expect: {status: 200, backend: 'shop/a:80', upstreamURI: /port}
    - name: nor one of the ListenerSet
      request: {url: 'http://team.example/set'}
      expect: {status: 200, backend: 'shop/a:80', upstreamURI: /set}
    - name: a route of the Gateway is not on the listeners of the set
      request: {url: 'http://team.example/port'}
      expect: {status: 404, backend: null}
