apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata:
  name: query-conditions
spec:
  cases:
    - name: a plus is a space
      request: {url: 'http://shop.example/space?q=a+b'}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: '/space?q=a+b'}
    - name: an escaped space
      request: {url: 'http://shop.example/space?q=a%20b'}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: '/space?q=a%20b'}
    - name: an escaped plus is no space
      request: {url: 'http://shop.example/space?q=a%2Bb'}
      expect: {status: 404, backend: null}
    - name: an escaped name
      request: {url: 'http://shop.example/space?x=1&%71=%61+b'}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: '/space?x=1&%71=%61+b'}
    - name: a name that only ends alike
      request: {url: 'http://shop.example/space?xq=a+b'}
      expect: {status: 404, backend: null}
    - name: a bare first value counts
      request: {url: 'http://shop.example/space?q&q=a+b'}
      expect: {status: 404, backend: null}
    - name: empty parameters are passed over
      request: {url: 'http://shop.example/space?&&q=a+b&'}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: '/space?&&q=a+b&'}
    - name: separators, escaped
      request: {url: 'http://shop.example/plus?q=a%2bb%26c=d'}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: '/plus?q=a%2bb%26c=d'}
    - name: separators, not escaped
      request: {url: 'http://shop.example/plus?q=a%2Bb&c=d'}
      expect: {status: 404, backend: null}
    - name: a bare percent sign
      request: {url: 'http://shop.example/percent?q=5%'}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: '/percent?q=5%'}
    - name: an escaped percent sign
      request: {url: 'http://shop.example/percent?q=5%25'}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: '/percent?q=5%25'}
    - name: UTF-8
      request: {url: 'http://shop.example/utf?q=%C3%a9'}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: '/utf?q=%C3%a9'}
    - name: a regex sees the decoded value
      request: {url: 'http://shop.example/re?q=a%2F%62%2e1'}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: '/re?q=a%2F%62%2e1'}
    - name: a regex that fails
      request: {url: 'http://shop.example/re?q=ad.1'}
      expect: {status: 404, backend: null}
    - name: an escape is not its digits
      request: {url: 'http://shop.example/open?q=a%20b'}
      expect: {status: 404, backend: null}
    - name: a regex is not anchored
      request: {url: 'http://shop.example/open?q=%25201'}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: '/open?q=%25201'}
    - name: no regex matches an empty value
      request: {url: 'http://shop.example/any?q='}
      expect: {status: 404, backend: null}
    - name: any value
      request: {url: 'http://shop.example/any?q=x'}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: '/any?q=x'}
    - name: a name with a dot and a hyphen
      request: {url: 'http://shop.example/name?a.b-c=1'}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: '/name?a.b-c=1'}
    - name: a dot in a name is no wildcard
      request: {url: 'http://shop.example/name?axb-c=1'}
      expect: {status: 404, backend: null}
    - name: an escape is one character
      request: {url: 'http://shop.example/neg?q=a%2Fb'}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: '/neg?q=a%2Fb'}
    - name: a class that leaves out the space
      request: {url: 'http://shop.example/neg?q=a+b'}
      expect: {status: 404, backend: null}
