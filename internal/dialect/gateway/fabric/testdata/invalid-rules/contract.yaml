apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata:
  name: invalid-rules
spec:
  cases:
    - name: a method that is not supported drops the rule
      request: {url: 'http://shop.example/trace'}
      expect: {status: 404, backend: null}
    - name: an underscore in a header's name drops the rule
      request: {url: 'http://shop.example/under', headers: {X_A: '1'}}
      expect: {status: 404, backend: null}
    - name: a regex that starts with a caret drops the rule
      request: {url: 'http://shop.example/caret'}
      expect: {status: 404, backend: null}
    - name: a possessive quantifier drops the rule
      request: {url: 'http://shop.example/poos'}
      expect: {status: 404, backend: null}
    - name: a modifier of Host
      request: {url: 'http://shop.example/host'}
      expect: {status: 500, backend: null}
    - name: a modifier of Server
      request: {url: 'http://shop.example/server'}
      expect: {status: 500, backend: null}
    - name: a dollar in a value
      request: {url: 'http://shop.example/dollar'}
      expect: {status: 500, backend: null}
    - name: a dollar in a path
      request: {url: 'http://shop.example/capture'}
      expect: {status: 500, backend: null}
    - name: h2c for an HTTPRoute
      request: {url: 'http://shop.example/h2c'}
      expect: {status: 500, backend: null}
    - name: WebSocket
      request: {url: 'http://shop.example/ws'}
      expect: {status: 200, backend: 'shop/ws:80', upstreamURI: /ws}
    - name: secure WebSocket with no policy
      request: {url: 'http://shop.example/wss'}
      expect: {status: 500, backend: null}
    - name: an ExternalName with no resolver
      request: {url: 'http://shop.example/out'}
      expect: {status: 500, backend: null}
    - name: a filter on a backend
      request: {url: 'http://shop.example/filters'}
      expect: {status: 500, backend: null}
    - name: a backend of another kind
      request: {url: 'http://shop.example/kind'}
      expect: {status: 500, backend: null}
    - name: an invalid backend has the response headers
      request: {url: 'http://shop.example/gone/x'}
      expect: {status: 500, backend: null, responseHeaders: {X-A: b}}
    - name: an invalid backend adds the slash
      request: {url: 'http://shop.example/gone'}
      expect: {status: 301, backend: null, redirect: 'http://shop.example/gone/'}
    - name: an invalid filter does not
      request: {url: 'http://shop.example/failed'}
      expect: {status: 404, backend: null}
    - name: a filter of another kind
      request: {url: 'http://shop.example/failed/'}
      expect: {status: 500, backend: null}
    - name: a SnippetsFilter with no flag
      request: {url: 'http://shop.example/off'}
      expect: {status: 500, backend: null}
    - name: the invalid share of a split
      request: {url: 'http://shop.example/heavy'}
      expect: {status: 500, backend: null}
    - name: an invalid backend of no weight
      request: {url: 'http://shop.example/zero'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /zero}
    - name: a path with an escape
      request: {url: 'http://shop.example/a%20b'}
      expect: {status: 404, backend: null}
    - name: the same, escaped again
      request: {url: 'http://shop.example/a%2520b'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /a%2520b}
    - name: timeouts are passed over
      request: {url: 'http://shop.example/late'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /late}
    - name: POST where no location is
      request: {url: 'http://shop.example/nowhere', method: POST}
      expect: {status: 404, backend: null}
    - name: PUT where no location is
      request: {url: 'http://shop.example/nowhere/', method: PUT}
      expect: {status: 405, backend: null}
    - name: PUT at the root
      request: {url: 'http://shop.example/', method: PUT}
      expect: {status: 404, backend: null}
    - name: a route with no sound rule has no server
      request: {url: 'http://bad.example/'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /}
    - name: a filter that is missing leaves the server
      request: {url: 'http://unresolved.example/'}
      expect: {status: 500, backend: null}
