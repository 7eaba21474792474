package changes

import "strings"

// edited gives the example that an edit makes of another.
func edited(example, from, to string) string { return strings.Replace(example, from, to, 1) }

// The states before a change that several rules start from.
const (
	aDeployment = `-- deployment.yaml --
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web, tier: front}
    spec:
      containers:
        - name: web
          image: registry.example/web:1.0.0
          envFrom: [{configMapRef: {name: web}}]
          readinessProbe: {httpGet: {path: /ready, port: 8080}}
`
	aConfigMap = `-- configmap.yaml --
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  API_HOST: api
`
	aService = `-- service.yaml --
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: ClusterIP
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080}]
`
	anIngress = `-- ingress.yaml --
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: 8m
spec:
  ingressClassName: nginx
  tls: [{hosts: [shop.example], secretName: shop-tls}]
  rules:
    - host: shop.example
      http:
        paths:
          - path: /api
            pathType: Prefix
            backend: {service: {name: web, port: {number: 80}}}
`
	aWebhook = `-- webhook.yaml --
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: routes}
webhooks:
  - name: routes.policy.example
    failurePolicy: Fail
    namespaceSelector: {matchLabels: {stage: prod}}
    clientConfig: {service: {name: policy, namespace: policy}}
    admissionReviewVersions: [v1]
    sideEffects: None
`
	aServer = `server {
    listen 443 ssl;
    server_name shop.example;
    ssl_certificate /etc/tls/shop.crt;
    ssl_certificate_key /etc/tls/shop.key;
    ssl_protocols TLSv1.2 TLSv1.3;
    set_real_ip_from 10.0.1.0/24;
}`
)
