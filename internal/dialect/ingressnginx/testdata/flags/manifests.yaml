{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: nginx}, spec: {controller: k8s.io/ingress-nginx}}
---
{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: internal}, spec: {controller: k8s.io/internal}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: ingress-nginx-controller, namespace: ingress-nginx}, data: {allow-snippet-annotations: 'true', annotations-risk-level: Critical, allow-backend-server-header: 'true'}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: ingress-nginx-controller, namespace: ingress-nginx}, spec: {selector: {matchLabels: {app: c}}, template: {metadata: {labels: {app: c}}, spec: {containers: [{name: controller, image: 'registry.example/ingress-nginx/controller:v1.15.1', args: [/nginx-ingress-controller, --controller-class=k8s.io/internal, --ingress-class=inside, --configmap=ingress-nginx/ingress-nginx-controller]}]}}}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: ingress-nginx-admission}, webhooks: [{name: validate.nginx.ingress.kubernetes.io, admissionReviewVersions: [v1], sideEffects: None, failurePolicy: Fail, rules: [{apiGroups: [networking.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [ingresses]}], clientConfig: {service: {name: ingress-nginx-controller-admission, namespace: ingress-nginx, path: /networking/v1/ingresses}}}]}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: i1, namespace: shop, creationTimestamp: '2025-01-01T00:00:00Z'}, spec: {ingressClassName: internal, rules: [{host: a.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: i2, namespace: shop, creationTimestamp: '2025-01-01T00:00:00Z'}, spec: {ingressClassName: nginx, rules: [{host: b.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: i3, namespace: shop, creationTimestamp: '2025-01-01T00:00:00Z', annotations: {kubernetes.io/ingress.class: inside}}, spec: {rules: [{host: c.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: i4, namespace: shop, creationTimestamp: '2025-01-01T00:00:00Z', annotations: {nginx.ingress.kubernetes.io/whitelist-source-range: ''}}, spec: {ingressClassName: internal, rules: [{host: d.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: i5, namespace: shop, creationTimestamp: '2025-01-01T00:00:00Z', annotations: {nginx.ingress.kubernetes.io/auth-url: 'http://auth.example:4180/', nginx.ingress.kubernetes.io/auth-response-headers: X User}}, spec: {ingressClassName: internal, rules: [{host: e.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: i6, namespace: shop, creationTimestamp: '2025-01-01T00:00:00Z'}, spec: {ingressClassName: internal, rules: [{host: f.example, http: {paths: [{path: /x, pathType: Prefix, backend: {service: {name: one, port: {number: 80}}}}]}}]}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: i7, namespace: shop, creationTimestamp: '2025-01-02T00:00:00Z'}, spec: {ingressClassName: internal, rules: [{host: f.example, http: {paths: [{path: /x, pathType: Exact, backend: {service: {name: two, port: {number: 80}}}}]}}]}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: i8, namespace: shop, creationTimestamp: '2025-01-01T00:00:00Z', annotations: {nginx.ingress.kubernetes.io/configuration-snippet: 'limit_except GET { deny all; }'}}, spec: {ingressClassName: internal, rules: [{host: g.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: i9, namespace: shop, creationTimestamp: '2025-01-01T00:00:00Z', annotations: {nginx.ingress.kubernetes.io/configuration-snippet: rewrite ^/old/(.*) /new/$1;}}, spec: {ingressClassName: internal, rules: [{host: h.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}], tls: [{hosts: [h.example], secretName: tls9}]}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: i10, namespace: shop, creationTimestamp: '2025-01-02T00:00:00Z', annotations: {nginx.ingress.kubernetes.io/ssl-redirect: 'false'}}, spec: {ingressClassName: internal, rules: [{host: h.example, http: {paths: [{path: /new, pathType: Prefix, backend: {service: {name: two, port: {number: 80}}}}]}}]}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: i11, namespace: shop, creationTimestamp: '2025-01-01T00:00:00Z', annotations: {nginx.ingress.kubernetes.io/configuration-snippet: 'add_header X-A 1; more_set_headers "X-A: 2" "Server: mine";'}}, spec: {ingressClassName: internal, rules: [{host: i.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: i12, namespace: shop, creationTimestamp: '2025-01-03T00:00:00Z'}, spec: {ingressClassName: internal, defaultBackend: {service: {name: one, port: {number: 80}}}}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: i13, namespace: shop, creationTimestamp: '2025-01-04T00:00:00Z'}, spec: {ingressClassName: internal, rules: [{http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: two, port: {number: 80}}}}, {path: /x, pathType: Prefix, backend: {service: {name: two, port: {number: 80}}}}]}}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: one, namespace: shop}, spec: {selector: {app: one}, ports: [{name: http, port: 80, targetPort: 8080}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: two, namespace: shop}, spec: {selector: {app: two}, ports: [{name: http, port: 80, targetPort: 8080}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}, spec: {selector: {app: web}, ports: [{name: http, port: 80, targetPort: 8080}]}}
