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
metadata: {name: secure, namespace: shop}
spec: {ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: bare, namespace: shop}
spec: {ports: [{port: 8080}]}
---
apiVersion: v1
kind: Service
metadata: {name: outside, namespace: shop}
spec: {type: ExternalName, externalName: api.example}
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
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: headers
  namespace: shop
  annotations:
    nginx.org/proxy-set-headers: 'X-Team: shop, X-Copy,X-Url: a:b'
    nginx.org/add-header: 'X-A:1, X-B: two words :always'
    nginx.org/proxy-hide-headers: X-Powered-By, X-Internal
    nginx.org/proxy-pass-headers: X-Accel-Buffering
    nginx.org/websocket-services: api
    nginx.org/server-tokens: 'False'
spec:
  ingressClassName: nginx
  rules:
  - host: headers.example
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: /ws, pathType: Prefix, backend: {service: {name: api, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: hsts
  namespace: shop
  annotations:
    nginx.org/hsts: 'true'
    nginx.org/hsts-max-age: '60'
    nginx.org/hsts-include-subdomains: 'true'
    nginx.org/ssl-redirect: 'false'
spec:
  ingressClassName: nginx
  tls:
  - {hosts: [hsts.example], secretName: tls}
  rules:
  - host: hsts.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: behind, namespace: shop, annotations: {nginx.org/hsts: 'true', nginx.org/hsts-behind-proxy: 'true'}}
spec:
  ingressClassName: nginx
  rules:
  - host: behind.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: ports, namespace: shop, annotations: {nginx.org/listen-ports: '8000,8001', nginx.org/listen-ports-ssl: '8443'}}
spec:
  ingressClassName: nginx
  tls:
  - {hosts: [ports.example], secretName: tls}
  rules:
  - host: ports.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: old
  namespace: shop
  annotations: {ingress.kubernetes.io/ssl-redirect: 'false', nginx.org/client-max-body-size: 2M}
spec:
  ingressClassName: nginx
  tls:
  - {hosts: [old.example], secretName: tls}
  rules:
  - host: old.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: login
  namespace: shop
  annotations: {nginx.org/basic-auth-secret: users, nginx.org/basic-auth-realm: The shop}
spec:
  ingressClassName: nginx
  rules:
  - host: login.example
    http:
      paths:
      - {path: /in, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: /gone, pathType: Prefix, backend: {service: {name: gone, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: locked, namespace: shop, annotations: {nginx.org/basic-auth-secret: opaque}}
spec:
  ingressClassName: nginx
  rules:
  - host: locked.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: backends, namespace: shop, annotations: {nginx.org/ssl-services: secure}}
spec:
  ingressClassName: nginx
  rules:
  - host: backends.example
    http:
      paths:
      - {path: /bare, pathType: Prefix, backend: {service: {name: bare, port: {number: 80}}}}
      - {path: /port, pathType: Prefix, backend: {service: {name: web, port: {number: 81}}}}
      - {path: /outside, pathType: Prefix, backend: {service: {name: outside, port: {number: 80}}}}
      - {path: /gone/, pathType: Prefix, backend: {service: {name: gone, port: {number: 80}}}}
      - {path: /tls, pathType: Prefix, backend: {service: {name: secure, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: moved
  namespace: shop
  annotations: {nginx.org/proxy-redirect-from: 'http://inner.example/', nginx.org/proxy-redirect-to: /outer/}
spec:
  ingressClassName: nginx
  rules:
  - host: moved.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: nosecret, namespace: shop}
spec:
  ingressClassName: nginx
  tls:
  - {hosts: [nosecret.example]}
  rules:
  - host: nosecret.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: wild, namespace: shop}
spec:
  ingressClassName: nginx
  tls:
  - {hosts: ['*.wild.example'], secretName: tls}
  rules:
  - host: '*.wild.example'
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: under, namespace: shop}
spec:
  ingressClassName: nginx
  tls:
  - {hosts: ['*.under.example'], secretName: tls}
  rules:
  - host: a.under.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: exact, namespace: shop, annotations: {nginx.org/path-regex: case_sensitive}}
spec:
  ingressClassName: nginx
  rules:
  - host: exact.example
    http:
      paths:
      - {path: /a, pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
      - {path: /b, pathType: Prefix, backend: {service: {name: api, port: {number: 80}}}}
  defaultBackend: {service: {name: api, port: {number: 80}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: target, namespace: shop, annotations: {nginx.org/rewrite-target: '/new?a=1'}}
spec:
  ingressClassName: nginx
  rules:
  - host: target.example
    http:
      paths:
      - {path: /old, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: /gone, pathType: Prefix, backend: {service: {name: gone, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: both
  namespace: shop
  annotations: {nginx.org/rewrite-target: /new, nginx.org/rewrites: serviceName=web rewrite=/kept}
spec:
  ingressClassName: nginx
  rules:
  - host: both.example
    http: {paths: [{path: /old, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: limit
  namespace: shop
  annotations: {nginx.org/limit-req-rate: fast, nginx.org/keepalive: '8', nginx.org/proxy-read-timeout: 1m 30}
spec:
  ingressClassName: nginx
  rules:
  - host: limit.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
