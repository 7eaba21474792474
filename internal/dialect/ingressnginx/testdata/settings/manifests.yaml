{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: nginx}, spec: {controller: k8s.io/ingress-nginx}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ingress-nginx-controller
  namespace: ingress-nginx
data:
  use-forwarded-headers: 'true'
  compute-full-forwarded-for: 'true'
  http-redirect-code: '301'
  hsts-max-age: '60'
  hsts-preload: 'true'
  hsts-include-subdomains: 'false'
  proxy-set-headers: shop/sent
  proxy-add-original-uri-header: 'true'
  block-user-agents: ~*bot,curl
  block-cidrs: 203.0.113.7
  no-tls-redirect-locations: /open
  proxy-body-size: 10k
  enable-underscores-in-headers: 'true'
  generate-request-id: 'false'
  denylist-source-range: 198.51.100.77
  global-allowed-response-headers: X-Custom
  use-port-in-redirects: 'false'
  ssl-redirect: 'yes'
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: sent
  namespace: shop
data:
  X-Start: t=$scheme
  X-Forwarded-Proto: https
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: custom
  namespace: shop
data:
  X-Custom: a $b
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: other
  namespace: shop
data:
  X-Other: a
---
{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}, spec: {ports: [{name: http, port: 80}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
  namespace: shop
  creationTimestamp: '2025-01-01T00:01:00Z'
  annotations:
    nginx.ingress.kubernetes.io/from-to-www-redirect: 'true'
    nginx.ingress.kubernetes.io/server-alias: alias.example,covered.example
spec: {ingressClassName: nginx, tls: [{hosts: [a.example, covered.example], secretName: web-tls}], rules: [{host: a.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}, {path: /open, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: port
  namespace: shop
  creationTimestamp: '2025-01-01T00:02:00Z'
  annotations:
    nginx.ingress.kubernetes.io/use-port-in-redirects: 'true'
    nginx.ingress.kubernetes.io/proxy-body-size: 8b
    nginx.ingress.kubernetes.io/custom-headers: shop/custom
    nginx.ingress.kubernetes.io/relative-redirects: 'true'
spec: {ingressClassName: nginx, rules: [{host: a.example, http: {paths: [{path: /port, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: denied
  namespace: shop
  creationTimestamp: '2025-01-01T00:03:00Z'
  annotations:
    nginx.ingress.kubernetes.io/custom-headers: shop/other
spec: {ingressClassName: nginx, rules: [{host: a.example, http: {paths: [{path: /denied, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: prefix
  namespace: shop
  creationTimestamp: '2025-01-01T00:04:00Z'
  annotations:
    nginx.ingress.kubernetes.io/rewrite-target: /$2
    nginx.ingress.kubernetes.io/x-forwarded-prefix: /$1
    nginx.ingress.kubernetes.io/connection-proxy-header: keep-alive
    nginx.ingress.kubernetes.io/proxy-redirect-from: http://inner/
    nginx.ingress.kubernetes.io/proxy-redirect-to: /outer/
    nginx.ingress.kubernetes.io/proxy-cookie-path: / /a
spec: {ingressClassName: nginx, rules: [{host: p.example, http: {paths: [{path: /(a|b)/(.*), pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: away
  namespace: shop
  creationTimestamp: '2025-01-01T00:05:00Z'
  annotations:
    nginx.ingress.kubernetes.io/rewrite-target: https://new.example/$1
spec: {ingressClassName: nginx, tls: [{hosts: [r.example], secretName: away-tls}], rules: [{host: r.example, http: {paths: [{path: /(.*), pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: slash
  namespace: shop
  creationTimestamp: '2025-01-01T00:06:00Z'
  annotations:
    nginx.ingress.kubernetes.io/relative-redirects: 'true'
    nginx.ingress.kubernetes.io/app-root: /dir/
spec: {ingressClassName: nginx, rules: [{host: s.example, http: {paths: [{path: /dir/, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
