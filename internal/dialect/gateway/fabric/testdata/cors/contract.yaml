apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata:
  name: cors
spec:
  cases:
    - name: a preflight
      request: {url: 'http://shop.example/list', method: OPTIONS, headers: {Origin: 'https://a.example', Access-Control-Request-Method: PUT}}
      expect: {status: 200, backend: null, responseHeaders: {Access-Control-Allow-Credentials: 'true', Access-Control-Allow-Headers: 'X-A, X-B', Access-Control-Allow-Methods: 'GET, PUT', Access-Control-Allow-Origin: 'https://a.example', Access-Control-Expose-Headers: X-C, Access-Control-Max-Age: '60', Content-Type: application/octet-stream}}
    - name: a preflight of another origin
      request: {url: 'http://shop.example/list/a.json', method: OPTIONS, headers: {Origin: 'https://c.example'}}
      expect: {status: 200, backend: null, responseHeaders: {Access-Control-Allow-Credentials: null, Access-Control-Allow-Headers: 'X-A, X-B', Access-Control-Allow-Methods: 'GET, PUT', Access-Control-Allow-Origin: null, Access-Control-Expose-Headers: X-C, Access-Control-Max-Age: '60', Content-Type: application/json}}
    - name: a wildcard origin
      request: {url: 'http://shop.example/list', headers: {Origin: 'https://x.y.b.example'}}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /list, responseHeaders: {Access-Control-Allow-Credentials: 'true', Access-Control-Allow-Headers: 'X-A, X-B', Access-Control-Allow-Methods: 'GET, PUT', Access-Control-Allow-Origin: 'https://x.y.b.example', Access-Control-Expose-Headers: X-C, Access-Control-Max-Age: '60'}}
    - name: no origin
      request: {url: 'http://shop.example/list'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /list, responseHeaders: {Access-Control-Allow-Credentials: null, Access-Control-Allow-Headers: 'X-A, X-B', Access-Control-Allow-Methods: 'GET, PUT', Access-Control-Allow-Origin: null, Access-Control-Expose-Headers: X-C, Access-Control-Max-Age: '60'}}
    - name: the backend's header stays
      request: {url: 'http://shop.example/list', headers: {Origin: 'https://a.example'}, given: {backendStatus: 500, backendHeaders: {Access-Control-Allow-Origin: '*'}}}
      expect: {status: 500, backend: 'shop/web:80', upstreamURI: /list, responseHeaders: {Access-Control-Allow-Credentials: 'true', Access-Control-Allow-Headers: 'X-A, X-B', Access-Control-Allow-Methods: 'GET, PUT', Access-Control-Allow-Origin: '*, https://a.example', Access-Control-Expose-Headers: X-C, Access-Control-Max-Age: '60'}}
    - name: wildcards echo the request
      request: {url: 'http://shop.example/any', method: OPTIONS, headers: {Origin: 'http://x', Access-Control-Request-Method: PUT, Access-Control-Request-Headers: 'x-a, x-b'}}
      expect: {status: 200, backend: null, responseHeaders: {Access-Control-Allow-Credentials: null, Access-Control-Allow-Headers: 'x-a, x-b', Access-Control-Allow-Methods: PUT, Access-Control-Allow-Origin: 'http://x', Access-Control-Expose-Headers: '*', Access-Control-Max-Age: '5', Content-Type: application/octet-stream}}
    - name: wildcards with nothing to echo
      request: {url: 'http://shop.example/any'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /any, responseHeaders: {Access-Control-Allow-Credentials: null, Access-Control-Allow-Headers: null, Access-Control-Allow-Methods: null, Access-Control-Allow-Origin: null, Access-Control-Expose-Headers: '*', Access-Control-Max-Age: '5'}}
    - name: a preflight does not meet a method
      request: {url: 'http://shop.example/get', method: OPTIONS, headers: {Origin: 'http://x'}}
      expect: {status: 404, backend: null, responseHeaders: {Access-Control-Allow-Credentials: null, Access-Control-Allow-Headers: null, Access-Control-Allow-Methods: null, Access-Control-Allow-Origin: null, Access-Control-Expose-Headers: null, Access-Control-Max-Age: null}}
    - name: a redirect has the headers
      request: {url: 'http://shop.example/go', headers: {Origin: 'http://x'}}
      expect: {status: 302, backend: null, redirect: 'https://shop.example/go', responseHeaders: {Access-Control-Allow-Credentials: null, Access-Control-Allow-Headers: null, Access-Control-Allow-Methods: null, Access-Control-Allow-Origin: 'http://x', Access-Control-Expose-Headers: null, Access-Control-Max-Age: '5'}}
