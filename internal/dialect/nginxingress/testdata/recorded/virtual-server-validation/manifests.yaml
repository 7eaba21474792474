apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: nginx}
spec: {controller: nginx.org/ingress-controller}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec: {ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: api, namespace: shop}
spec: {ports: [{name: http, port: 80}]}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: weights, namespace: shop}
spec:
  host: weights.example
  upstreams:
  - {name: web, service: web, port: 80}
  routes:
  - {path: /, action: {pass: web}}
  - {path: /x, splits: [{weight: 50, action: {pass: web}}, {weight: 40, action: {pass: web}}]}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: twice, namespace: shop}
spec:
  host: twice.example
  upstreams:
  - {name: web, service: web, port: 80}
  routes:
  - {path: /, action: {pass: web}}
  - {path: =/x, action: {pass: web}}
  - {path: = /x, action: {pass: web}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: bare, namespace: shop}
spec:
  host: bare.example
  upstreams:
  - {name: web, service: web, port: 80}
  routes:
  - {path: /, action: {pass: web}}
  - {path: /x, action: {redirect: {url: 'https://$host'}}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: relative, namespace: shop}
spec:
  host: relative.example
  upstreams:
  - {name: web, service: web, port: 80}
  routes:
  - {path: /, action: {pass: web}}
  - {path: /x, action: {redirect: {url: /y}}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: body, namespace: shop}
spec:
  host: body.example
  upstreams:
  - {name: web, service: web, port: 80}
  routes:
  - {path: /, action: {pass: web}}
  - {path: /x, action: {return: {code: 204}}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: moved, namespace: shop}
spec:
  host: moved.example
  upstreams:
  - {name: web, service: web, port: 80}
  routes:
  - {path: /, action: {pass: web}}
  - {path: /x, action: {return: {code: 301, body: x}}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: quote, namespace: shop}
spec:
  host: quote.example
  upstreams:
  - {name: web, service: web, port: 80}
  routes:
  - {path: /, action: {pass: web}}
  - {path: /x, action: {return: {body: '{"a": 1}'}}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: uri, namespace: shop}
spec:
  host: uri.example
  upstreams:
  - {name: web, service: web, port: 80}
  routes:
  - {path: /, action: {pass: web}}
  - {path: /x, action: {proxy: {upstream: web, requestHeaders: {set: [{name: X-A, value: '${uri}'}]}}}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: cookie, namespace: shop}
spec:
  host: cookie.example
  upstreams:
  - {name: web, service: web, port: 80}
  routes:
  - {path: /, action: {pass: web}}
  - {path: /x, matches: [{conditions: [{cookie: a-b, value: c}], action: {pass: web}}], action: {pass: web}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: default, namespace: shop}
spec:
  host: default.example
  upstreams:
  - {name: web, service: web, port: 80}
  routes:
  - {path: /, action: {pass: web}}
  - {path: /x, matches: [{conditions: [{cookie: a, value: c}], action: {pass: web}}]}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: slash, namespace: shop}
spec:
  host: slash.example
  upstreams:
  - {name: web, service: web, port: 80}
  routes:
  - {path: /, action: {pass: web}}
  - {path: x, action: {pass: web}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: var, namespace: shop}
spec:
  host: var.example
  upstreams:
  - {name: web, service: web, port: 80}
  routes:
  - {path: /, action: {pass: web}}
  - {path: /var, action: {pass: web}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: zero, namespace: shop}
spec:
  host: zero.example
  upstreams:
  - {name: web, service: web, port: 80}
  routes:
  - {path: /, action: {pass: web}}
  - {path: /x, splits: [], action: {return: {code: 0, body: x}}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: rewrite, namespace: shop}
spec:
  host: rewrite.example
  upstreams:
  - {name: web, service: web, port: 80}
  routes:
  - {path: /, action: {pass: web}}
  - {path: /x, action: {proxy: {upstream: web, rewritePath: other}}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: health, namespace: shop}
spec:
  host: health.example
  upstreams:
  - {name: web, service: web, port: 80, healthCheck: {enable: false}}
  routes:
  - {path: /, action: {pass: web}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: ntlm, namespace: shop}
spec:
  host: ntlm.example
  upstreams:
  - {name: web, service: web, port: 80, ntlm: false, sessionCookie: {enable: false, name: a}}
  routes:
  - {path: /, action: {pass: web}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: issuer, namespace: shop}
spec:
  host: issuer.example
  upstreams:
  - {name: web, service: web, port: 80}
  tls: {secret: tls, cert-manager: {issuer: a}}
  routes:
  - {path: /, action: {pass: web}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: dns, namespace: shop}
spec:
  host: dns.example
  upstreams:
  - {name: web, service: web, port: 80}
  externalDNS: {enable: true}
  routes:
  - {path: /, action: {pass: web}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: again, namespace: shop}
spec:
  host: again.example
  upstreams:
  - {name: web, service: web, port: 80}
  policies:
  - {name: a}
  - {name: a, namespace: shop}
  routes:
  - {path: /, action: {pass: web}}
