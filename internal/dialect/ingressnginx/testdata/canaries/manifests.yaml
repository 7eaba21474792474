{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: nginx}, spec: {controller: k8s.io/ingress-nginx}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ingress-nginx-controller
  namespace: ingress-nginx
data: {}
---
{apiVersion: v1, kind: Service, metadata: {name: a, namespace: shop}, spec: {ports: [{name: http, port: 80}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: a
  namespace: shop
  creationTimestamp: '2025-01-01T00:01:00Z'
spec: {ingressClassName: nginx, rules: [{host: a.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: a, port: {number: 80}}}}]}}]}
---
{apiVersion: v1, kind: Service, metadata: {name: a2, namespace: shop}, spec: {ports: [{name: http, port: 80}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: a-canary
  namespace: shop
  creationTimestamp: '2025-01-01T00:02:00Z'
  annotations:
    nginx.ingress.kubernetes.io/canary: 'true'
    nginx.ingress.kubernetes.io/canary-by-header: X-Ring
    nginx.ingress.kubernetes.io/canary-by-header-pattern: ^b.*a$
    nginx.ingress.kubernetes.io/canary-by-cookie: my-ring
spec: {ingressClassName: nginx, rules: [{host: a.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: a2, port: {number: 80}}}}]}}]}
---
{apiVersion: v1, kind: Service, metadata: {name: b, namespace: shop}, spec: {ports: [{name: http, port: 80}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: b
  namespace: shop
  creationTimestamp: '2025-01-01T00:03:00Z'
  annotations:
    nginx.ingress.kubernetes.io/rewrite-target: /$2
    nginx.ingress.kubernetes.io/x-forwarded-prefix: /p$1
spec: {ingressClassName: nginx, rules: [{host: b.example, http: {paths: [{path: /b(/|$)(.*), pathType: ImplementationSpecific, backend: {service: {name: b, port: {number: 80}}}}]}}]}
---
{apiVersion: v1, kind: Service, metadata: {name: b2, namespace: shop}, spec: {ports: [{name: http, port: 80}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: b-canary
  namespace: shop
  creationTimestamp: '2025-01-01T00:04:00Z'
  annotations:
    nginx.ingress.kubernetes.io/canary: 'true'
    nginx.ingress.kubernetes.io/canary-weight: '1000'
    nginx.ingress.kubernetes.io/canary-weight-total: '1000'
    nginx.ingress.kubernetes.io/canary-by-header: X-Ring
spec: {ingressClassName: nginx, rules: [{host: b.example, http: {paths: [{path: /b(/|$)(.*), pathType: ImplementationSpecific, backend: {service: {name: b2, port: {number: 80}}}}]}}]}
---
{apiVersion: v1, kind: Service, metadata: {name: c, namespace: shop}, spec: {ports: [{name: http, port: 80}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: c
  namespace: shop
  creationTimestamp: '2025-01-01T00:05:00Z'
spec: {ingressClassName: nginx, rules: [{host: c.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: c, port: {number: 80}}}}]}}]}
---
{apiVersion: v1, kind: Service, metadata: {name: c2, namespace: shop}, spec: {ports: [{name: http, port: 80}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: c-canary
  namespace: shop
  creationTimestamp: '2025-01-01T00:06:00Z'
  annotations:
    nginx.ingress.kubernetes.io/canary: 'true'
    nginx.ingress.kubernetes.io/canary-weight: '100'
spec: {ingressClassName: nginx, rules: [{host: c.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: c2, port: {number: 80}}}}, {path: /extra, pathType: Prefix, backend: {service: {name: c2, port: {number: 80}}}}]}}]}
---
{apiVersion: v1, kind: Service, metadata: {name: d, namespace: shop}, spec: {ports: [{name: http, port: 80}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: d
  namespace: shop
  creationTimestamp: '2025-01-01T00:07:00Z'
spec: {ingressClassName: nginx, rules: [{host: d.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: d, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: d-canary
  namespace: shop
  creationTimestamp: '2025-01-01T00:08:00Z'
  annotations:
    nginx.ingress.kubernetes.io/canary: 'true'
    nginx.ingress.kubernetes.io/canary-weight: '100'
spec: {ingressClassName: nginx, rules: [{host: a.example, http: {paths: [{path: /none, pathType: Prefix, backend: {service: {name: d, port: {number: 80}}}}]}}]}
---
{apiVersion: v1, kind: Service, metadata: {name: e, namespace: shop}, spec: {ports: [{name: http, port: 80}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: e
  namespace: shop
  creationTimestamp: '2025-01-01T00:09:00Z'
spec: {ingressClassName: nginx, defaultBackend: {service: {name: e, port: {number: 80}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: e2, namespace: shop}, spec: {ports: [{name: http, port: 80}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: e-canary
  namespace: shop
  creationTimestamp: '2025-01-01T00:10:00Z'
  annotations:
    nginx.ingress.kubernetes.io/canary: 'true'
    nginx.ingress.kubernetes.io/canary-by-header: X-Ring
    nginx.ingress.kubernetes.io/canary-by-header-value: 'on'
spec: {ingressClassName: nginx, defaultBackend: {service: {name: e2, port: {number: 80}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: g, namespace: shop}, spec: {ports: [{name: http, port: 80}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: g
  namespace: shop
  creationTimestamp: '2025-01-01T00:11:00Z'
spec: {ingressClassName: nginx, rules: [{host: g.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: g, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: g-canary
  namespace: shop
  creationTimestamp: '2025-01-01T00:12:00Z'
  annotations:
    nginx.ingress.kubernetes.io/canary: 'true'
    nginx.ingress.kubernetes.io/canary-weight: '100'
spec: {ingressClassName: nginx, rules: [{host: g.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: gone, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: h
  namespace: shop
  creationTimestamp: '2025-01-01T00:13:00Z'
spec: {ingressClassName: nginx, rules: [{host: h.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: a2, port: {number: 80}}}}]}}]}
