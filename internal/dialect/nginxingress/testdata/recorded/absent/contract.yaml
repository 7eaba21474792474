# A source with no Policy and no VirtualServerRoute at all, and a path that the controller loses.
apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata: {name: absent}
spec:
  cases:
  - name: a route's Policy
    request: {url: 'http://shop.example/guarded'}
    expect: {status: 500, backend: null}
  - name: an Ingress's Policy
    request: {url: 'http://guarded.example/'}
    expect: {status: 500, backend: null}
  - name: a named VirtualServerRoute
    request: {url: 'http://shop.example/named'}
    expect: {status: 200, backend: 'shop/web:80'}
  - name: a selected one
    request: {url: 'http://shop.example/selected'}
    expect: {status: 200, backend: 'shop/web:80'}
  - name: a path with an escape takes no request that is spelt so
    request: {url: 'http://escaped.example/a%20b'}
    expect: {status: 404, backend: null}
  - name: nor one that decodes to it
    request: {url: 'http://escaped.example/a%2520b'}
    expect: {status: 404, backend: null}
