apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata:
  name: rewritten-queries
spec:
  cases:
    - name: a bare name gains an equals sign
      request: {url: 'http://shop.example/a/x?flag'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: '/b/x?flag='}
    - name: a bare name among others
      request: {url: 'http://shop.example/a/x?a=1&flag&b=2'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: '/b/x?a=1&flag=&b=2'}
    - name: punctuation is escaped
      request: {url: 'http://shop.example/a/x?u=http://h/p,q;r@s'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: '/b/x?u=http%3A%2F%2Fh%2Fp%2Cq%3Br%40s'}
    - name: brackets are escaped
      request: {url: 'http://shop.example/a/x?l[]=$&m=?'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: '/b/x?l%5B%5D=%24&m=%3F'}
    - name: escapes that stay
      request: {url: 'http://shop.example/a/x?u=%2F%20%C3%A9%E2%82%AC&v=a-b_c.d~e!*''()'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: '/b/x?u=%2F%20%C3%A9%E2%82%AC&v=a-b_c.d~e!*''()'}
    - name: a repeated name side by side
      request: {url: 'http://shop.example/a/x?a=1&a=2&b=3'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: '/b/x?a=1&a=2&b=3'}
    - name: an empty query
      request: {url: 'http://shop.example/a/x?'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /b/x}
    - name: the prefix alone
      request: {url: 'http://shop.example/a?x=1'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: '/b?x=1'}
    - name: dots are not resolved
      request: {url: 'http://shop.example/a/y/../x//z'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /b/y/../x//z}
    - name: an escaped prefix is not replaced
      request: {url: 'http://shop.example/%61/x?y=1'}
      expect: {status: 404, backend: null}
    - name: a full path with a query of its own
      request: {url: 'http://shop.example/full?q=a+b'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: '/x?k=v&q=a%20b'}
    - name: a redirect has the new query
      request: {url: 'http://shop.example/go/x?q=a+b&flag'}
      expect: {status: 302, backend: null, redirect: 'http://shop.example:80/there?q=a%20b&flag='}
    - name: a prefix with a slash
      request: {url: 'http://shop.example/s/x%2Fy'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /t/x%252Fy}
    - name: a hostname alone keeps the target
      request: {url: 'http://shop.example/host/a%20b?q=a+b'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: '/host/a%20b?q=a+b'}
    - name: outside the matcher the query stays
      request: {url: 'http://shop.example/ext?q=a+b&flag'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: '/x?k=v&q=a+b&flag'}
    - name: an empty prefix
      request: {url: 'http://shop.example/empty/x'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /x}
    - name: an empty prefix, alone
      request: {url: 'http://shop.example/empty?x=1'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: '/?x=1'}
    - name: an empty full path
      request: {url: 'http://shop.example/none/x'}
      expect: {status: 404, backend: null}
    - name: a prefix is read as a regex
      request: {url: 'http://shop.example/c++/x'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /cpp++/x}
    - name: a dollar in a prefix
      request: {url: 'http://shop.example/$d/x'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /e/x}
    - name: a full path for a regex
      request: {url: 'http://shop.example/re/12/x?y=1'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: '/n?y=1'}
