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
apiVersion: k8s.nginx.org/v1
kind: Policy
metadata: {name: office, namespace: shop}
spec: {accessControl: {allow: [203.0.113.0/24]}}
---
apiVersion: k8s.nginx.org/v1
kind: Policy
metadata: {name: blocked, namespace: shop}
spec: {accessControl: {deny: [198.51.100.0/24]}}
---
apiVersion: k8s.nginx.org/v1
kind: Policy
metadata: {name: slow, namespace: shop}
spec: {rateLimit: {rate: 10r/s, key: '${binary_remote_addr}', zoneSize: 1m}}
---
apiVersion: k8s.nginx.org/v1
kind: Policy
metadata: {name: cors, namespace: shop}
spec:
  cors:
    allowOrigin: ['https://app.example', 'https://*.team.example']
    allowMethods: [GET, POST]
    allowHeaders: [X-A, X-B]
    exposeHeaders: [X-C]
---
apiVersion: k8s.nginx.org/v1
kind: Policy
metadata: {name: sso, namespace: shop}
spec: {externalAuth: {authURI: /check, authServiceName: auth, authSigninURI: '/oauth2/start?rd=$request_uri'}}
---
apiVersion: k8s.nginx.org/v1
kind: Policy
metadata: {name: ask, namespace: shop}
spec: {externalAuth: {authURI: /ask, authServiceName: auth}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: office, namespace: shop, annotations: {nginx.org/policies: 'office, shop/blocked'}}
spec:
  ingressClassName: nginx
  rules:
  - host: office.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: slow, namespace: shop, annotations: {nginx.org/policies: slow}}
spec:
  ingressClassName: nginx
  tls:
  - {hosts: [slow.example], secretName: tls}
  rules:
  - host: slow.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: cors, namespace: shop, annotations: {nginx.org/policies: cors, nginx.org/add-header: 'X-A:1'}}
spec:
  ingressClassName: nginx
  rules:
  - host: cors.example
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: /gone, pathType: Prefix, backend: {service: {name: gone, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: skip, namespace: shop, annotations: {nginx.org/policies: cors, nginx.org/rewrite-target: /b}}
spec:
  ingressClassName: nginx
  rules:
  - host: skip.example
    http: {paths: [{path: /a, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: sso, namespace: shop, annotations: {nginx.org/policies: sso}}
spec:
  ingressClassName: nginx
  rules:
  - host: sso.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shared
  namespace: shop
  creationTimestamp: '2025-01-01T00:00:00Z'
  annotations:
    nginx.org/mergeable-ingress-type: master
    nginx.org/policies: blocked
    nginx.org/proxy-set-headers: 'X-A: master,X-B: master'
    nginx.org/add-header: X-Master:1
    nginx.org/client-max-body-size: 2m
    nginx.org/path-regex: case_sensitive
    nginx.org/redirect-to-https: 'true'
spec:
  ingressClassName: nginx
  rules:
  - {host: shared.example}
  defaultBackend: {service: {name: api, port: {number: 80}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: one
  namespace: shop
  creationTimestamp: '2025-01-02T00:00:00Z'
  annotations:
    nginx.org/mergeable-ingress-type: minion
    nginx.org/proxy-set-headers: 'x-a: minion'
    nginx.org/add-header: X-Minion:1
    nginx.org/hsts: 'true'
spec:
  ingressClassName: nginx
  rules:
  - host: shared.example
    http: {paths: [{path: /one, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: two
  namespace: shop
  creationTimestamp: '2025-01-03T00:00:00Z'
  annotations: {nginx.org/mergeable-ingress-type: minion, nginx.org/policies: office, nginx.org/client-max-body-size: 1k}
spec:
  ingressClassName: nginx
  rules:
  - host: shared.example
    http:
      paths:
      - {path: /two, pathType: Prefix, backend: {service: {name: api, port: {number: 80}}}}
      - {path: /one, pathType: Exact, backend: {service: {name: api, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: three
  namespace: shop
  creationTimestamp: '2025-01-04T00:00:00Z'
  annotations: {nginx.org/mergeable-ingress-type: minion, nginx.org/rewrite-target: /w/$1}
spec:
  ingressClassName: nginx
  rules:
  - host: shared.example
    http:
      paths:
      - {path: /three, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: /three, pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
      - {path: /v/(.*), pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: four
  namespace: shop
  creationTimestamp: '2025-01-05T00:00:00Z'
  annotations:
    nginx.org/mergeable-ingress-type: minion
    nginx.org/policies: ask
    nginx.org/add-header: X-Minion:4
    nginx.org/add-header-inherit: merge
spec:
  ingressClassName: nginx
  rules:
  - host: shared.example
    http: {paths: [{path: /four, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: five
  namespace: shop
  creationTimestamp: '2025-01-06T00:00:00Z'
  annotations: {nginx.org/mergeable-ingress-type: minion, nginx.org/policies: nothing}
spec:
  ingressClassName: nginx
  rules:
  - host: shared.example
    http: {paths: [{path: /five, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: six
  namespace: shop
  creationTimestamp: '2025-01-07T00:00:00Z'
  annotations: {nginx.org/mergeable-ingress-type: minion, nginx.org/add-header-inherit: 'off'}
spec:
  ingressClassName: nginx
  rules:
  - host: shared.example
    http: {paths: [{path: /six, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
