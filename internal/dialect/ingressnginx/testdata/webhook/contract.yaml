# What the admission webhook refuses, and what it lets through.
# Recorded on ingress-nginx v1.15.1, running its template and Lua on nginx 1.22.1.
apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata: {name: webhook}
spec:
  cases:
    - name: a prefix with a slash overlaps
      request: {url: 'http://a.example/x'}
      expect: {status: 404, backend: null}
    - name: another type overlaps
      request: {url: 'http://a.example/y'}
      expect: {status: 404, backend: null}
    - name: any canary annotation gets in
      request: {url: 'http://a.example/z'}
      expect: {status: 200, backend: 'shop/b:80', upstreamURI: /z}
    - name: and loses the path
      request: {url: 'http://a.example/a'}
      expect: {status: 200, backend: 'shop/a:80', upstreamURI: /a}
    - name: a blocked word
      request: {url: 'http://w.example/'}
      expect: {status: 404, backend: null}
    - name: a suspicious path
      request: {url: 'http://i.example/'}
      expect: {status: 404, backend: null}
    - name: a dot is allowed
      request: {url: 'http://d.example/.well-known/a'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /.well-known/a}
    - name: a bad size
      request: {url: 'http://s.example/'}
      expect: {status: 404, backend: null}
    - name: a risky annotation
      request: {url: 'http://r.example/'}
      expect: {status: 404, backend: null}
    - name: an empty list
      request: {url: 'http://n.example/'}
      expect: {status: 503, backend: null}
