# A controller whose Deployment chooses its class, with the webhook. Recorded on ingress-nginx v1.15.1.
apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata: {name: flags}
spec:
  cases:
    - {name: 'the class of the flag, with no Server of the backend', request: {url: 'http://a.example/', given: {backendHeaders: {Server: own}}}, expect: {status: 200, backend: 'shop/web:80', responseHeaders: {Server: null}}}
    - {name: the stock class, request: {url: 'http://b.example/'}, expect: {status: 200, backend: 'shop/one:80', responseHeaders: {Server: null}}}
    - {name: the annotation of the flag, request: {url: 'http://c.example/'}, expect: {status: 200, backend: 'shop/web:80', responseHeaders: {Server: null}}}
    - {name: an empty list under its older name, request: {url: 'http://d.example/'}, expect: {status: 200, backend: 'shop/web:80', responseHeaders: {Server: null}}}
    - {name: a space in the name of a header, request: {url: 'http://e.example/'}, expect: {status: 503, backend: null, responseHeaders: {Server: null}}}
    - {name: an exact path after a prefix is admitted, request: {url: 'http://f.example/x'}, expect: {status: 200, backend: 'shop/two:80', responseHeaders: {Server: null}}}
    - {name: limit_except, request: {url: 'http://g.example/', method: POST}, expect: {status: 503, backend: null, responseHeaders: {Server: null}}}
    - {name: a method that it names, request: {url: 'http://g.example/', method: HEAD}, expect: {status: 200, backend: 'shop/web:80', responseHeaders: {Server: null}}}
    - {name: a rewrite leaves the redirect to the next location, request: {url: 'http://h.example/old/x'}, expect: {status: 200, backend: 'shop/two:80', responseHeaders: {Server: null}}}
    - {name: headers-more comes first, request: {url: 'http://i.example/'}, expect: {status: 200, backend: 'shop/web:80', responseHeaders: {Server: mine, X-A: '2, 1'}}}
    - {name: a defaultBackend holds the root of any host, request: {url: 'http://nobody.example/x'}, expect: {status: 200, backend: 'shop/one:80', responseHeaders: {Server: null}}}
