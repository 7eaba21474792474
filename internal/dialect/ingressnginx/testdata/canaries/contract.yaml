# Canaries, and what they do to the Services that they name.
# Recorded on ingress-nginx v1.15.1, running its template and Lua on nginx 1.22.1.
apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata: {name: canaries}
spec:
  cases:
    - name: a pattern
      request: {url: 'http://a.example/', headers: {X-Ring: beta}}
      expect: {status: 200, backend: 'shop/a2:80', upstreamHeaders: {X-Ring: beta}, upstreamURI: /}
    - name: never means nothing beside a pattern
      request: {url: 'http://a.example/', headers: {X-Ring: never, Cookie: a=b; my-ring=always}}
      expect: {status: 200, backend: 'shop/a2:80', upstreamHeaders: {Cookie: a=b; my-ring=always, X-Ring: never}, upstreamURI: /}
    - name: case counts
      request: {url: 'http://a.example/', headers: {X-Ring: Beta, Cookie: my-ring=Always}}
      expect: {status: 200, backend: 'shop/a:80', upstreamHeaders: {Cookie: my-ring=Always, X-Ring: Beta}, upstreamURI: /}
    - name: 'the whole weight, with the primary''s rewrite'
      request: {url: 'http://b.example/b/x%2Fy'}
      expect: {status: 200, backend: 'shop/b2:80', upstreamHeaders: {X-Forwarded-Prefix: /p/}, upstreamURI: /x/y}
    - name: never
      request: {url: 'http://b.example/b/x', headers: {X-Ring: never}}
      expect: {status: 200, backend: 'shop/b:80', upstreamHeaders: {X-Forwarded-Prefix: /p/, X-Ring: never}, upstreamURI: /x}
    - name: the raw target
      request: {url: 'http://a.example/x//%41', headers: {X-Ring: beta}}
      expect: {status: 200, backend: 'shop/a2:80', upstreamHeaders: {X-Ring: beta}, upstreamURI: /x//%41}
    - name: one path without a primary undoes the canary
      request: {url: 'http://c.example/'}
      expect: {status: 200, backend: 'shop/c:80', upstreamURI: /}
    - name: an orphan deletes the Service of another
      request: {url: 'http://d.example/'}
      expect: {status: 200, backend: 'shop/d:80', upstreamURI: /}
    - name: and its own path
      request: {url: 'http://a.example/none'}
      expect: {status: 200, backend: 'shop/d:80', upstreamURI: /none}
    - name: a default backend
      request: {url: 'http://z.example/', headers: {X-Ring: 'on'}}
      expect: {status: 200, backend: 'shop/e2:80', upstreamHeaders: {X-Ring: 'on'}, upstreamURI: /}
    - name: its primary
      request: {url: 'http://z.example/'}
      expect: {status: 200, backend: 'shop/e:80', upstreamURI: /}
    - name: a canary with no endpoints
      request: {url: 'http://g.example/'}
      expect: {status: 200, backend: 'shop/g:80', upstreamURI: /}
    - name: a canary's Service serves no other Ingress
      request: {url: 'http://h.example/'}
      expect: {status: 404, backend: null}
