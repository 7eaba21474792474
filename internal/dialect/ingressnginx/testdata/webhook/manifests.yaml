{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: nginx}, spec: {controller: k8s.io/ingress-nginx}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ingress-nginx-controller
  namespace: ingress-nginx
data:
  annotation-value-word-blocklist: evil, lua
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: ingress-nginx-admission}, webhooks: [{name: validate.nginx.ingress.kubernetes.io, admissionReviewVersions: [v1], sideEffects: None, failurePolicy: Fail, rules: [{apiGroups: [networking.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [ingresses]}], clientConfig: {service: {name: ingress-nginx-controller-admission, namespace: ingress-nginx, path: /networking/v1/ingresses}}}]}
---
{apiVersion: v1, kind: Service, metadata: {name: a, namespace: shop}, spec: {ports: [{name: http, port: 80}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: first
  namespace: shop
  creationTimestamp: '2025-01-01T00:01:00Z'
spec: {ingressClassName: nginx, rules: [{host: a.example, http: {paths: [{path: /a, pathType: Prefix, backend: {service: {name: a, port: {number: 80}}}}, {path: /b, pathType: Exact, backend: {service: {name: a, port: {number: 80}}}}]}}]}
---
{apiVersion: v1, kind: Service, metadata: {name: b, namespace: shop}, spec: {ports: [{name: http, port: 80}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: slash
  namespace: shop
  creationTimestamp: '2025-01-01T00:02:00Z'
spec: {ingressClassName: nginx, rules: [{host: a.example, http: {paths: [{path: /x, pathType: Prefix, backend: {service: {name: b, port: {number: 80}}}}, {path: /a/, pathType: Prefix, backend: {service: {name: b, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: type
  namespace: shop
  creationTimestamp: '2025-01-01T00:03:00Z'
spec: {ingressClassName: nginx, rules: [{host: a.example, http: {paths: [{path: /y, pathType: Prefix, backend: {service: {name: b, port: {number: 80}}}}, {path: /b, pathType: Prefix, backend: {service: {name: b, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: flagged
  namespace: shop
  creationTimestamp: '2025-01-01T00:04:00Z'
  annotations:
    nginx.ingress.kubernetes.io/canary: 'false'
spec: {ingressClassName: nginx, rules: [{host: a.example, http: {paths: [{path: /z, pathType: Prefix, backend: {service: {name: b, port: {number: 80}}}}, {path: /a, pathType: Prefix, backend: {service: {name: b, port: {number: 80}}}}]}}]}
---
{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}, spec: {ports: [{name: http, port: 80}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: word
  namespace: shop
  creationTimestamp: '2025-01-01T00:05:00Z'
  annotations:
    nginx.ingress.kubernetes.io/upstream-vhost: lua.example
spec: {ingressClassName: nginx, rules: [{host: w.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: inspected
  namespace: shop
  creationTimestamp: '2025-01-01T00:06:00Z'
spec: {ingressClassName: nginx, rules: [{host: i.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}, {path: /etc/passwd, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: dot
  namespace: shop
  creationTimestamp: '2025-01-01T00:07:00Z'
spec: {ingressClassName: nginx, rules: [{host: d.example, http: {paths: [{path: /.well-known/a, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: size
  namespace: shop
  creationTimestamp: '2025-01-01T00:08:00Z'
  annotations:
    nginx.ingress.kubernetes.io/client-body-buffer-size: 1Mi
spec: {ingressClassName: nginx, rules: [{host: s.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: risky
  namespace: shop
  creationTimestamp: '2025-01-01T00:09:00Z'
  annotations:
    nginx.ingress.kubernetes.io/auth-snippet: proxy_set_header A b;
spec: {ingressClassName: nginx, rules: [{host: r.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: denied
  namespace: shop
  creationTimestamp: '2025-01-01T00:10:00Z'
  annotations:
    nginx.ingress.kubernetes.io/denylist-source-range: ''
spec: {ingressClassName: nginx, rules: [{host: n.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
