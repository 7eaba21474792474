# An Ingress without a host, where a flag allows that.
apiVersion: ngxproof.io/v1alpha1
kind: Contract
metadata: {name: default-server}
spec:
  cases:
  - name: it redirects to HTTPS
    request: {url: 'http://other.example/app'}
    expect: {status: 301, backend: null, redirect: 'https://other.example:443/app'}
  - name: where the handshake is refused
    request: {url: 'https://other.example/app'}
    expect: {status: 444, backend: null}
  - name: the health path is not redirected
    request: {url: 'http://other.example/up'}
    expect:
      status: 200
      backend: null
      body: |
        healthy
      responseHeaders: {Content-Type: text/plain}
  - name: a Host that differs from the SNI
    request: {url: 'http://named.example/'}
    expect: {status: 200, backend: 'shop/web:80', upstreamURI: /}
  - name: its path
    request: {url: 'https://secure.example/app', headers: {Host: other.example}}
    expect:
      status: 200
      backend: shop/web:80
      upstreamURI: /app
      upstreamHeaders:
        Host: other.example
        X-Real-Ip: 192.0.2.1
        X-Forwarded-For: 192.0.2.1
        X-Forwarded-Host: other.example
        X-Forwarded-Port: '443'
        X-Forwarded-Proto: https
  - name: the rest
    request: {url: 'https://secure.example/x', headers: {Host: other.example}}
    expect: {status: 404, backend: null}
