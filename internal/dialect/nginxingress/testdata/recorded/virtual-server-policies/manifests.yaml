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
apiVersion: v1
kind: Service
metadata: {name: auth, namespace: shop}
spec: {ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Secret
metadata: {name: users, namespace: shop}
type: nginx.org/htpasswd
stringData: {htpasswd: 'ann:{SHA}X8fji//gDKRq3YkUVGSi6vdZ1cI='}
---
apiVersion: v1
kind: Secret
metadata: {name: opaque, namespace: shop}
type: Opaque
stringData: {auth: 'ann:{SHA}X8fji//gDKRq3YkUVGSi6vdZ1cI='}
---
apiVersion: k8s.nginx.org/v1
kind: Policy
metadata: {name: login, namespace: shop}
spec: {basicAuth: {secret: users, realm: The shop}}
---
apiVersion: k8s.nginx.org/v1
kind: Policy
metadata: {name: opaque, namespace: shop}
spec: {basicAuth: {secret: opaque}}
---
apiVersion: k8s.nginx.org/v1
kind: Policy
metadata: {name: any, namespace: shop}
spec: {cors: {allowOrigin: ['*'], maxAge: 0}}
---
apiVersion: k8s.nginx.org/v1
kind: Policy
metadata: {name: one, namespace: shop}
spec: {cors: {allowOrigin: ['https://app.example'], allowCredentials: true}}
---
apiVersion: k8s.nginx.org/v1
kind: Policy
metadata: {name: head, namespace: shop}
spec: {cors: {allowOrigin: ['*'], allowMethods: [GET, HEAD]}}
---
apiVersion: k8s.nginx.org/v1
kind: Policy
metadata: {name: slow, namespace: shop}
spec: {rateLimit: {rate: 100r/s, key: '${binary_remote_addr}', zoneSize: 1m, burst: 50, noDelay: true}}
---
apiVersion: k8s.nginx.org/v1
kind: Policy
metadata: {name: small, namespace: shop}
spec: {rateLimit: {rate: 100r/s, key: '${uri}', zoneSize: 16k}}
---
apiVersion: k8s.nginx.org/v1
kind: Policy
metadata: {name: jwt, namespace: shop}
spec: {jwt: {realm: a, secret: b}}
---
apiVersion: k8s.nginx.org/v1
kind: Policy
metadata: {name: mtls, namespace: shop}
spec: {ingressMTLS: {clientCertSecret: ca}}
---
apiVersion: k8s.nginx.org/v1
kind: Policy
metadata: {name: egress, namespace: shop}
spec: {egressMTLS: {tlsSecret: tls, serverName: true, sslName: api.example, protocols: TLSv1.2 TLSv1.3}}
---
apiVersion: k8s.nginx.org/v1
kind: Policy
metadata: {name: other, namespace: shop}
spec: {ingressClassName: other, accessControl: {deny: [10.0.0.0/8]}}
---
apiVersion: k8s.nginx.org/v1
kind: Policy
metadata: {name: sso, namespace: shop}
spec: {externalAuth: {authURI: /check, authServiceName: shop/auth, authServicePorts: [80], authSigninURI: /oauth2/start}}
---
apiVersion: k8s.nginx.org/v1
kind: Policy
metadata: {name: ask, namespace: shop}
spec: {externalAuth: {authURI: /ask, authServiceName: auth}}
---
apiVersion: k8s.nginx.org/v1
kind: Policy
metadata: {name: lost, namespace: shop}
spec: {externalAuth: {authURI: /lost, authServiceName: gone}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: shop, namespace: shop}
spec:
  host: shop.example
  upstreams:
  - {name: web, service: web, port: 80}
  policies:
  - {name: any}
  tls: {secret: tls}
  routes:
  - {path: /, action: {pass: web}}
  - {path: /text, action: {return: {body: text}}}
  - {path: /secret, policies: [{name: login}], action: {redirect: {url: 'https://a.example'}}}
  - {path: ~ ^/re, action: {proxy: {upstream: web, rewritePath: /x}}}
  - {path: /login, policies: [{name: login}], action: {pass: web}}
  - {path: /opaque, policies: [{name: opaque}], action: {pass: web}}
  - {path: /one, policies: [{name: one}], action: {pass: web}}
  - {path: /head, policies: [{name: head}], action: {pass: web}}
  - {path: /slow, policies: [{name: slow}], action: {pass: web}}
  - {path: /small, policies: [{name: small}], action: {pass: web}}
  - {path: /jwt, policies: [{name: jwt}], action: {pass: web}}
  - {path: /mtls, policies: [{name: mtls}], action: {pass: web}}
  - {path: /other, policies: [{name: other}], action: {pass: web}}
  - {path: /ask, policies: [{name: ask}], action: {pass: web}}
  - {path: /lost, policies: [{name: lost}], action: {pass: web}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: sso, namespace: shop}
spec:
  host: sso.example
  upstreams:
  - {name: web, service: web, port: 80}
  policies:
  - {name: sso}
  routes:
  - {path: /, action: {pass: web}}
  - {path: /text, action: {return: {body: text}}}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: team}
spec: {ports: [{name: http, port: 80}]}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: far, namespace: team}
spec:
  host: far.example
  upstreams:
  - {name: web, service: web, port: 80}
  routes:
  - {path: /, policies: [{name: ask, namespace: shop}], action: {pass: web}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: egress, namespace: shop}
spec:
  host: egress.example
  upstreams:
  - {name: api, service: api, port: 80, tls: {enable: true}}
  policies:
  - {name: egress}
  routes:
  - {path: /, action: {pass: api}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: plain, namespace: shop}
spec:
  host: plain.example
  upstreams:
  - {name: web, service: web, port: 80}
  policies:
  - {name: mtls}
  routes:
  - {path: /, action: {pass: web}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: merge, namespace: shop}
spec:
  host: merge.example
  upstreams:
  - {name: web, service: web, port: 80}
  add-header-inherit: merge
  routes:
  - path: /
    policies:
    - {name: one}
    action: {proxy: {upstream: web, responseHeaders: {add: [{name: X-A, value: a}]}}}
