apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata:
  name: snippets
spec:
  cases:
    - name: a policy's snippet is in every location
      request: {url: 'http://shop.example/large?k=1'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: '/large?k=1', responseHeaders: {Www-Authenticate: null, X-Policy: 1 /large}}
    - name: also where no rule matches
      request: {url: 'http://shop.example/matched?k=1'}
      expect: {status: 404, backend: null, responseHeaders: {Www-Authenticate: null, X-Policy: 1 /matched}}
    - name: but not at the root
      request: {url: 'http://shop.example/'}
      expect: {status: 404, backend: null, responseHeaders: {Www-Authenticate: null, X-Policy: null}}
    - name: a larger body
      request: {url: 'http://shop.example/large', method: POST, bodySize: 1048577}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /large}
    - name: a larger body does not pass the matcher
      request: {url: 'http://shop.example/matched', method: POST, bodySize: 1048577}
      expect: {status: 413, backend: null}
    - name: a snippet sees the internal location
      request: {url: 'http://shop.example/uri?k=a+b'}
      expect: {status: 200, backend: null, responseHeaders: {Content-Type: application/octet-stream, Www-Authenticate: null, X-Policy: a%20b /uri}}
    - name: no password
      request: {url: 'http://shop.example/basic'}
      expect: {status: 401, backend: null, responseHeaders: {Www-Authenticate: Basic realm="Staff", X-Policy: /basic}}
    - name: the password
      request: {url: 'http://shop.example/basic', headers: {Authorization: Basic dXNlcjpwYXNz}}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /basic}
    - name: a Secret without the key
      request: {url: 'http://shop.example/keyless'}
      expect: {status: 500, backend: null}
    - name: JWT without NGINX Plus
      request: {url: 'http://shop.example/jwt'}
      expect: {status: 500, backend: null}
    - name: the password comes before an invalid backend
      request: {url: 'http://shop.example/gone'}
      expect: {status: 401, backend: null}
    - name: a redirect comes before the password
      request: {url: 'http://shop.example/go'}
      expect: {status: 302, backend: null, redirect: 'https://shop.example/go'}
    - name: access comes before the matcher's 404
      request: {url: 'http://closed.example/get', method: POST}
      expect: {status: 403, backend: null}
    - name: the matcher's 404 for a client that is let in
      request: {url: 'http://closed.example/get', method: POST, clientIP: 203.0.113.9}
      expect: {status: 404, backend: null}
    - name: a match for a client that is let in
      request: {url: 'http://closed.example/get/a%20b?x=1', clientIP: 203.0.113.9}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: '/get/a%20b?x=1'}
    - name: a location opens what the server closes
      request: {url: 'http://closed.example/open'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /open}
    - name: but not behind the matcher
      request: {url: 'http://closed.example/matched'}
      expect: {status: 403, backend: null}
    - name: access comes before an invalid backend
      request: {url: 'http://closed.example/gone'}
      expect: {status: 403, backend: null}
    - name: and before the search for a file
      request: {url: 'http://closed.example/nowhere'}
      expect: {status: 403, backend: null}
    - name: the server's rewrites run again
      request: {url: 'http://again.example/get'}
      expect: {status: 418, backend: null}
