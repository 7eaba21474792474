apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata:
  name: listeners
spec:
  cases:
    - name: a listener keeps its hostname from another's routes
      request: {url: 'http://own.example/'}
      expect: {status: 404, backend: null}
    - name: the other hostname of that route
      request: {url: 'http://other.example/'}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: /}
    - name: a wildcard listener
      request: {url: 'https://b.example/'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /}
    - name: a host of a narrower listener with no server
      request: {url: 'https://y.a.example/'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /}
    - name: the same with the SNI of the wider
      request: {url: 'https://b.example/', headers: {Host: y.a.example}}
      expect: {status: 421, backend: null}
    - name: a host of the narrower with the SNI of the wider
      request: {url: 'https://b.example/', headers: {Host: x.a.example}}
      expect: {status: 421, backend: null}
    - name: a listener with no routes
      request: {url: 'https://idle.example/x'}
      expect: {status: 404, backend: null}
    - name: its host with another SNI
      request: {url: 'https://b.example/', headers: {Host: idle.example}}
      expect: {status: 421, backend: null}
    - name: a host with no server
      request: {url: 'https://b.example/', method: DELETE, headers: {Host: other.test}}
      expect: {status: 405, backend: null}
    - name: a listener with no hostname and no routes
      request: {url: 'https://other.test:8443/'}
      expect: {status: 404, backend: null}
    - name: its SNI for a named listener
      request: {url: 'https://other.test:8443/', headers: {Host: named.example}}
      expect: {status: 421, backend: null}
    - name: the other way round
      request: {url: 'https://named.example:8443/', headers: {Host: other.test}}
      expect: {status: 421, backend: null}
    - name: a redirect has the listener's port
      request: {url: 'https://named.example:8443/go'}
      expect: {status: 302, backend: null, redirect: 'https://x.example:8443/go'}
    - name: a redirect with a scheme and a port
      request: {url: 'https://b.example/port?x=1'}
      expect: {status: 308, backend: null, redirect: 'https://b.example:8443/port?x=1'}
    - name: a redirect with a scheme and its port
      request: {url: 'https://named.example:8443/known'}
      expect: {status: 302, backend: null, redirect: 'http://named.example/known'}
    - name: the added slash has the port
      request: {url: 'https://named.example:8443/dir'}
      expect: {status: 301, backend: null, redirect: 'https://named.example:8443/dir/'}
    - name: plain HTTP on a TLS port
      request: {url: 'http://b.example:443/'}
      expect: {status: 400, backend: null}
    - name: a kind that is not supported
      request: {url: 'http://b.example:81/'}
      expect: {status: 444, backend: null}
    - name: the port of the metrics
      request: {url: 'http://b.example:9113/'}
      expect: {status: 444, backend: null}
    - name: an option that is not known
      request: {url: 'https://b.example:444/'}
      expect: {status: 444, backend: null}
    - name: a Secret of another type
      request: {url: 'https://b.example:445/'}
      expect: {status: 444, backend: null}
    - name: no client certificate where one is needed
      request: {url: 'https://b.example:446/'}
      expect: {status: 444, backend: null}
    - name: no client certificate where one is asked for
      request: {url: 'https://b.example:447/'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /}
