{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: nginx}, spec: {controller: k8s.io/ingress-nginx}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ingress-nginx-controller
  namespace: ingress-nginx
data:
  whitelist-source-range: 192.0.2.0/24
  server-tokens: 'false'
  location-snippet: add_header X-Path $location_path always;
---
{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}, spec: {ports: [{name: http, port: 80}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: wild
  namespace: shop
  creationTimestamp: '2025-01-01T00:01:00Z'
spec: {ingressClassName: nginx, tls: [{hosts: ['*.w.example'], secretName: wild-tls}], rules: [{host: '*.w.example', http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: under
  namespace: shop
  creationTimestamp: '2025-01-01T00:02:00Z'
  annotations:
    nginx.ingress.kubernetes.io/server-alias: b.w.example, c.example, ~^r\d\.example$
    nginx.ingress.kubernetes.io/permanent-redirect: https://new.example/a?b=c
    nginx.ingress.kubernetes.io/permanent-redirect-code: '308'
spec: {ingressClassName: nginx, rules: [{host: a.w.example, http: {paths: [{path: /a, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: deep
  namespace: shop
  creationTimestamp: '2025-01-01T00:03:00Z'
spec: {ingressClassName: nginx, rules: [{host: x.y.w.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: plain
  namespace: shop
  creationTimestamp: '2025-01-01T00:04:00Z'
  annotations:
    nginx.ingress.kubernetes.io/from-to-www-redirect: 'true'
spec: {ingressClassName: nginx, rules: [{host: p.w.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: hostless
  namespace: shop
  creationTimestamp: '2025-01-01T00:05:00Z'
  annotations:
    nginx.ingress.kubernetes.io/force-ssl-redirect: 'true'
    nginx.ingress.kubernetes.io/preserve-trailing-slash: 'true'
spec: {ingressClassName: nginx, rules: [{http: {paths: [{path: /any, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}, {path: /, pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: secure
  namespace: shop
  creationTimestamp: '2025-01-01T00:06:00Z'
  annotations:
    nginx.ingress.kubernetes.io/backend-protocol: https
    nginx.ingress.kubernetes.io/upstream-vhost: $service_name.$namespace.svc
    nginx.ingress.kubernetes.io/mirror-target: http://mirror.example:4181$request_uri
    nginx.ingress.kubernetes.io/limit-rps: '100'
    nginx.ingress.kubernetes.io/affinity: none
spec: {ingressClassName: nginx, rules: [{host: s.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: same
  namespace: shop
  creationTimestamp: '2025-01-01T00:07:00Z'
  annotations:
    nginx.ingress.kubernetes.io/rewrite-target: /same
    nginx.ingress.kubernetes.io/x-forwarded-prefix: /p
spec: {ingressClassName: nginx, rules: [{host: t.example, http: {paths: [{path: /same, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}, {path: /other/, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: temp
  namespace: shop
  creationTimestamp: '2025-01-01T00:08:00Z'
  annotations:
    nginx.ingress.kubernetes.io/temporal-redirect: /relative
spec: {ingressClassName: nginx, rules: [{host: u.example, http: {paths: [{path: /t, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: code
  namespace: shop
  creationTimestamp: '2025-01-01T00:09:00Z'
  annotations:
    nginx.ingress.kubernetes.io/temporal-redirect: http://a.example
    nginx.ingress.kubernetes.io/temporal-redirect-code: '308'
spec: {ingressClassName: nginx, rules: [{host: u.example, http: {paths: [{path: /c, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: perm
  namespace: shop
  creationTimestamp: '2025-01-01T00:10:00Z'
  annotations:
    nginx.ingress.kubernetes.io/permanent-redirect: /relative
spec: {ingressClassName: nginx, rules: [{host: u.example, http: {paths: [{path: /p, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: origins
  namespace: shop
  creationTimestamp: '2025-01-01T00:11:00Z'
  annotations:
    nginx.ingress.kubernetes.io/enable-cors: 'true'
    nginx.ingress.kubernetes.io/cors-allow-origin: app.example, https://b.example:8443, null
    nginx.ingress.kubernetes.io/cors-expose-headers: '*, X-A'
    nginx.ingress.kubernetes.io/cors-allow-headers: '*'
spec: {ingressClassName: nginx, tls: [{hosts: [o.example], secretName: origins-tls}], rules: [{host: o.example, http: {paths: [{path: /api, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: own
  namespace: shop
  creationTimestamp: '2025-01-01T00:12:00Z'
  annotations:
    nginx.ingress.kubernetes.io/allowlist-source-range: 203.0.113.9/24, 2001:db8::1
    nginx.ingress.kubernetes.io/whitelist-source-range: bad
    nginx.ingress.kubernetes.io/denylist-source-range: 203.0.113.7
spec: {ingressClassName: nginx, rules: [{host: v.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
{apiVersion: v1, kind: Service, metadata: {name: fallback, namespace: shop}, spec: {ports: [{name: http, port: 80}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: root
  namespace: shop
  creationTimestamp: '2025-01-01T00:13:00Z'
  annotations:
    nginx.ingress.kubernetes.io/rewrite-target: /b
spec: {ingressClassName: nginx, defaultBackend: {service: {name: fallback, port: {number: 80}}}, rules: [{host: q.example, http: {paths: [{path: /a, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
