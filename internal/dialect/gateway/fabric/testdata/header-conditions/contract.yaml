apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata:
  name: header-conditions
spec:
  cases:
    - name: anchors hold at the ends of the value
      request: {url: 'http://shop.example/anchored', headers: {X-V: v12}}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: /anchored}
    - name: anchors hold at commas
      request: {url: 'http://shop.example/anchored', headers: {X-V: 'x,v1,y'}}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: /anchored}
    - name: a space after a comma is kept
      request: {url: 'http://shop.example/anchored', headers: {X-V: 'x, v1'}}
      expect: {status: 404, backend: null}
    - name: a dot matches a character
      request: {url: 'http://shop.example/dot', headers: {X-V: xa-bx}}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: /dot}
    - name: a dot does not match a comma
      request: {url: 'http://shop.example/dot', headers: {X-V: 'a,b'}}
      expect: {status: 404, backend: null}
    - name: a look-ahead refuses
      request: {url: 'http://shop.example/not', headers: {X-V: beta1}}
      expect: {status: 404, backend: null}
    - name: a look-ahead lets another part through
      request: {url: 'http://shop.example/not', headers: {X-V: 'beta,x'}}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: /not}
    - name: no regex matches an absent header
      request: {url: 'http://shop.example/not'}
      expect: {status: 404, backend: null}
    - name: an inline flag
      request: {url: 'http://shop.example/case', headers: {X-V: BETA}}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: /case}
    - name: a regex that does not compile, when it is tried
      request: {url: 'http://shop.example/bad', headers: {X-V: a}}
      expect: {status: 500, backend: null}
    - name: a regex that does not compile, when it is not
      request: {url: 'http://shop.example/bad'}
      expect: {status: 200, backend: 'shop/web:80', upstreamURI: /bad}
    - name: a value with a comma never matches
      request: {url: 'http://shop.example/comma', headers: {X-V: 'a,b'}}
      expect: {status: 404, backend: null}
    - name: a word boundary
      request: {url: 'http://shop.example/word', headers: {Cookie: a=b; canary=true}}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: /word}
    - name: no word boundary
      request: {url: 'http://shop.example/word', headers: {Cookie: nocanary=true}}
      expect: {status: 404, backend: null}
    - name: a count that fits
      request: {url: 'http://shop.example/count', headers: {X-V: '123'}}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: /count}
    - name: a count that does not
      request: {url: 'http://shop.example/count', headers: {X-V: '1234'}}
      expect: {status: 404, backend: null}
    - name: an empty part
      request: {url: 'http://shop.example/empty', headers: {X-V: 'a,,b'}}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: /empty}
    - name: no empty part
      request: {url: 'http://shop.example/empty', headers: {X-V: 'a,b'}}
      expect: {status: 404, backend: null}
    - name: all conditions, the first of a name
      request: {url: 'http://shop.example/both?q=1', method: POST, headers: {X-A: '1', X-B: 'a:b $c'}}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: '/both?q=1'}
    - name: all but the method
      request: {url: 'http://shop.example/both?q=1', headers: {X-A: '1', X-B: 'a:b $c'}}
      expect: {status: 404, backend: null}
    - name: all but the query
      request: {url: 'http://shop.example/both', method: POST, headers: {X-A: '1', X-B: 'a:b $c'}}
      expect: {status: 404, backend: null}
    - name: a repeated name counts for precedence
      request: {url: 'http://shop.example/twice', headers: {X-A: '1', X-B: '1'}}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: /twice}
    - name: Host with its port
      request: {url: 'http://shop.example/host', headers: {Host: 'shop.example:80'}}
      expect: {status: 200, backend: 'shop/hit:80', upstreamURI: /host}
