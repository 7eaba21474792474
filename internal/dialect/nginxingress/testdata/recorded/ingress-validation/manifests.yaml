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
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: var, namespace: shop}
spec:
  ingressClassName: nginx
  rules:
  - host: var.example
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: /variants, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: plus, namespace: shop}
spec:
  ingressClassName: nginx
  rules:
  - host: plus.example
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: /c++, pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: group, namespace: shop}
spec:
  ingressClassName: nginx
  rules:
  - host: group.example
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: '/(?P<x>a)', pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: named, namespace: shop}
spec:
  ingressClassName: nginx
  rules:
  - host: named.example
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: '/(?<x>a)', pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: open, namespace: shop}
spec:
  ingressClassName: nginx
  rules:
  - host: open.example
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: /a(, pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: star, namespace: shop}
spec:
  ingressClassName: nginx
  rules:
  - host: star.example
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: /*, pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: etc, namespace: shop}
spec:
  ingressClassName: nginx
  rules:
  - host: etc.example
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: /a/etc/, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: age, namespace: shop, annotations: {nginx.org/hsts-max-age: '1'}}
spec:
  ingressClassName: nginx
  rules:
  - host: age.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: list, namespace: shop, annotations: {nginx.org/websocket-services: 'web, api'}}
spec:
  ingressClassName: nginx
  rules:
  - host: list.example
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: /a, pathType: Prefix, backend: {service: {name: api, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: licence, namespace: shop, annotations: {nginx.com/health-checks: 'true'}}
spec:
  ingressClassName: nginx
  rules:
  - host: licence.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: snippet, namespace: shop, annotations: {nginx.org/location-snippets: ''}}
spec:
  ingressClassName: nginx
  rules:
  - host: snippet.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: unit, namespace: shop, annotations: {nginx.org/proxy-read-timeout: 1.5s}}
spec:
  ingressClassName: nginx
  rules:
  - host: unit.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: empty, namespace: shop, annotations: {nginx.org/proxy-busy-buffers-size: ''}}
spec:
  ingressClassName: nginx
  rules:
  - host: empty.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: url, namespace: shop, annotations: {nginx.org/add-header: 'X-A:https://a.example'}}
spec:
  ingressClassName: nginx
  rules:
  - host: url.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: slash, namespace: shop, annotations: {nginx.org/app-root: /a/}}
spec:
  ingressClassName: nginx
  rules:
  - host: slash.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: tail, namespace: shop, annotations: {nginx.org/rewrites: serviceName=web rewrite=/;}}
spec:
  ingressClassName: nginx
  rules:
  - host: tail.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: method, namespace: shop, annotations: {nginx.org/lb-method: ewma}}
spec:
  ingressClassName: nginx
  rules:
  - host: method.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: tokens, namespace: shop, annotations: {nginx.org/server-tokens: 'off'}}
spec:
  ingressClassName: nginx
  rules:
  - host: tokens.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: redirect, namespace: shop, annotations: {nginx.org/proxy-redirect-from: /a}}
spec:
  ingressClassName: nginx
  rules:
  - host: redirect.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: misspelt, namespace: shop, annotations: {nginx.org/proxy-body-size: x}}
spec:
  ingressClassName: nginx
  rules:
  - host: misspelt.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: dollar, namespace: shop, annotations: {nginx.org/proxy-set-headers: 'X-A: $host'}}
spec:
  ingressClassName: nginx
  rules:
  - host: dollar.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: twice, namespace: shop}
spec:
  ingressClassName: nginx
  rules:
  - host: twice.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
  - host: twice.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: hostless, namespace: shop}
spec:
  ingressClassName: nginx
  rules:
  - host: hostless.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
  - {http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}
