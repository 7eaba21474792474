{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: nginx}, spec: {controller: k8s.io/ingress-nginx}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ingress-nginx-controller
  namespace: ingress-nginx
data:
  global-auth-url: http://auth.example:4180/global
  global-auth-response-headers: X-Global
  custom-http-errors: '502'
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: controller, namespace: ingress-nginx}, spec: {selector: {matchLabels: {app: controller}}, template: {metadata: {labels: {app: controller}}, spec: {containers: [{name: controller, image: 'registry.example/ingress-nginx/controller:v1.15.1', args: [/nginx-ingress-controller, --configmap=ingress-nginx/ingress-nginx-controller, --default-backend-service=shop/errors]}]}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: errors, namespace: shop}, spec: {ports: [{name: http, port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: standby, namespace: shop}, spec: {ports: [{name: http, port: 80}]}}
---
{apiVersion: v1, kind: Secret, metadata: {name: users, namespace: shop}, stringData: {auth: "ann:{PLAIN}sample\n"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: map, namespace: shop}, stringData: {bob: '{PLAIN}sample'}}
---
{apiVersion: v1, kind: Secret, metadata: {name: wrong, namespace: shop}, stringData: {users: x}}
---
{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}, spec: {ports: [{name: http, port: 80}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: sso
  namespace: shop
  creationTimestamp: '2025-01-01T00:01:00Z'
  annotations:
    nginx.ingress.kubernetes.io/auth-url: http://auth.example:4180/check
    nginx.ingress.kubernetes.io/auth-signin: https://sso.example/start
    nginx.ingress.kubernetes.io/auth-response-headers: X-User, X-Mail
    nginx.ingress.kubernetes.io/enable-cors: 'true'
spec: {ingressClassName: nginx, rules: [{host: a.example, http: {paths: [{path: /sso, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: param
  namespace: shop
  creationTimestamp: '2025-01-01T00:02:00Z'
  annotations:
    nginx.ingress.kubernetes.io/auth-url: http://auth.example:4180/check?u=$request_uri
    nginx.ingress.kubernetes.io/auth-signin: https://$host/start?a=1
    nginx.ingress.kubernetes.io/auth-signin-redirect-param: next
    nginx.ingress.kubernetes.io/auth-method: POST
    nginx.ingress.kubernetes.io/auth-always-set-cookie: 'true'
spec: {ingressClassName: nginx, rules: [{host: a.example, http: {paths: [{path: /param, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: global
  namespace: shop
  creationTimestamp: '2025-01-01T00:03:00Z'
spec: {ingressClassName: nginx, rules: [{host: a.example, http: {paths: [{path: /global, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: basic
  namespace: shop
  creationTimestamp: '2025-01-01T00:04:00Z'
  annotations:
    nginx.ingress.kubernetes.io/enable-global-auth: 'false'
    nginx.ingress.kubernetes.io/auth-type: basic
    nginx.ingress.kubernetes.io/auth-secret: users
    nginx.ingress.kubernetes.io/auth-realm: Staff only
spec: {ingressClassName: nginx, rules: [{host: a.example, http: {paths: [{path: /basic, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: map
  namespace: shop
  creationTimestamp: '2025-01-01T00:05:00Z'
  annotations:
    nginx.ingress.kubernetes.io/enable-global-auth: 'false'
    nginx.ingress.kubernetes.io/auth-type: basic
    nginx.ingress.kubernetes.io/auth-secret: shop/map
    nginx.ingress.kubernetes.io/auth-secret-type: auth-map
    nginx.ingress.kubernetes.io/satisfy: any
    nginx.ingress.kubernetes.io/allowlist-source-range: 203.0.113.0/24
spec: {ingressClassName: nginx, rules: [{host: a.example, http: {paths: [{path: /map, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: wrong
  namespace: shop
  creationTimestamp: '2025-01-01T00:06:00Z'
  annotations:
    nginx.ingress.kubernetes.io/auth-type: basic
    nginx.ingress.kubernetes.io/auth-secret: wrong
spec: {ingressClassName: nginx, rules: [{host: a.example, http: {paths: [{path: /wrong, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: void
  namespace: shop
  creationTimestamp: '2025-01-01T00:07:00Z'
  annotations:
    nginx.ingress.kubernetes.io/enable-global-auth: 'false'
    nginx.ingress.kubernetes.io/auth-url: http://auth.example:4180/check
    nginx.ingress.kubernetes.io/auth-request-redirect: $request_uri
spec: {ingressClassName: nginx, rules: [{host: a.example, http: {paths: [{path: /void, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: errors
  namespace: shop
  creationTimestamp: '2025-01-01T00:08:00Z'
  annotations:
    nginx.ingress.kubernetes.io/enable-global-auth: 'false'
    nginx.ingress.kubernetes.io/custom-http-errors: 404,413
    nginx.ingress.kubernetes.io/proxy-body-size: 1k
    nginx.ingress.kubernetes.io/default-backend: standby
spec: {ingressClassName: nginx, rules: [{host: e.example, http: {paths: [{path: /own, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}, {path: /gone, pathType: Prefix, backend: {service: {name: gone, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shared
  namespace: shop
  creationTimestamp: '2025-01-01T00:09:00Z'
  annotations:
    nginx.ingress.kubernetes.io/enable-global-auth: 'false'
    nginx.ingress.kubernetes.io/custom-http-errors: '503'
spec: {ingressClassName: nginx, rules: [{host: e.example, http: {paths: [{path: /shared, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}, {path: /none, pathType: Prefix, backend: {service: {name: gone, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: plain
  namespace: shop
  creationTimestamp: '2025-01-01T00:10:00Z'
  annotations:
    nginx.ingress.kubernetes.io/enable-global-auth: 'false'
spec: {ingressClassName: nginx, rules: [{host: e.example, http: {paths: [{path: /plain, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: mtls
  namespace: shop
  creationTimestamp: '2025-01-01T00:11:00Z'
  annotations:
    nginx.ingress.kubernetes.io/auth-tls-secret: other/ca
spec: {ingressClassName: nginx, tls: [{hosts: [m.example], secretName: mtls-tls}], rules: [{host: m.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
