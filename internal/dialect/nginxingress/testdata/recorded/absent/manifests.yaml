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
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: shop, namespace: shop}
spec:
  host: shop.example
  upstreams: [{name: web, service: web, port: 80}]
  routes:
  - {path: /, action: {pass: web}}
  - {path: /guarded, policies: [{name: gone}], action: {pass: web}}
  - {path: /named, route: gone}
  - {path: /selected, routeSelector: {matchLabels: {app: gone}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: guarded, namespace: shop, annotations: {nginx.org/policies: gone}}
spec:
  ingressClassName: nginx
  rules:
  - {host: guarded.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: escaped, namespace: shop}
spec:
  ingressClassName: nginx
  rules:
  - {host: escaped.example, http: {paths: [{path: /a%20b, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}
