apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata:
  name: internal-locations
spec:
  cases:
    - name: a mirror counts among the paths
      request: {url: 'http://shop.example/old/x'}
      expect: {status: 302, backend: null, redirect: 'http://shop.example:80/_ngf-internal-rule1-route0'}
    - name: the root prefix is replaced in the internal name
      request: {url: 'http://shop.example/x?y=1'}
      expect: {status: 302, backend: null, redirect: 'http://shop.example:80/root/_ngf-internal-rule3-route0?y=1'}
    - name: a mirror does not change the answer
      request: {url: 'http://shop.example/m/x'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /m/x}
    - name: an internal location cannot be asked for
      request: {url: 'http://shop.example/_ngf-internal-rule1-route0'}
      expect: {status: 404, backend: null}
    - name: a mirror cannot be asked for
      request: {url: 'http://shop.example/_ngf-internal-mirror-hit-shop/web-0'}
      expect: {status: 404, backend: null}
    - name: a wide regex takes the internal locations
      request: {url: 'http://catch.example/api'}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: /_ngf-internal-rule0-route0}
    - name: a wide regex with a condition loops
      request: {url: 'http://loop.example/x'}
      expect: {status: 500, backend: null}
    - name: a wide regex whose condition fails
      request: {url: 'http://loop.example/x', method: POST}
      expect: {status: 404, backend: null}
    - name: two listeners give a host its rules twice
      request: {url: 'http://x.twice.example/a/%20'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /b/%2520}
    - name: so no slash is added
      request: {url: 'http://x.twice.example/dir'}
      expect: {status: 404, backend: null}
    - name: two hostnames give a host its rules twice
      request: {url: 'http://one.example:8080/a/%20'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /b/%2520}
    - name: a repeated match goes through the matcher
      request: {url: 'http://same.example/a'}
      expect: {status: 404, backend: null}
    - name: a listener that is named twice costs the route
      request: {url: 'http://both.example/'}
      expect: {status: 404, backend: null}
