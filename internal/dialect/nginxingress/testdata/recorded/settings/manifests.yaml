apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: nginx}
spec: {controller: nginx.org/ingress-controller}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: nginx-ingress, namespace: edge}
spec:
  selector: {matchLabels: {app: edge}}
  template:
    metadata: {labels: {app: edge}}
    spec:
      containers:
      - name: controller
        image: registry.example/nginx/nginx-ingress:5.5.4
        args: [-enable-snippets, -health-status, -default-server-tls-secret=shop/tls, -wildcard-tls-secret=shop/tls, -global-configuration=edge/listeners, -nginx-configmaps=edge/nginx-config]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: nginx-config, namespace: edge}
data:
  server-tokens: 'false'
  client-max-body-size: 2m
  set-real-ip-from: 192.0.2.0/24, 10.0.0.0/8
  real-ip-header: X-Forwarded-For
  real-ip-recursive: 'True'
  hsts: 'true'
  http-redirect-code: '308'
  add-header: X-All:1
  proxy-hide-headers: X-Powered-By
  keepalive: '16'
  default-server-return: 302 https://home.example
  http2: 'true'
  location-snippets: proxy_set_header X-From config;
  server-snippets: location = /robots.txt { return 200 "none"; }
  http-snippets: map $http_x_tier $tier { default free; gold paid; }
  ssl-redirect: maybe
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
apiVersion: k8s.nginx.org/v1
kind: GlobalConfiguration
metadata: {name: listeners, namespace: edge}
spec:
  listeners:
  - {name: plain, port: 8083, protocol: HTTP}
  - {name: secure, port: 8443, protocol: HTTP, ssl: true}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: plain, namespace: shop}
spec:
  ingressClassName: nginx
  tls:
  - {hosts: [plain.example], secretName: tls}
  rules:
  - host: plain.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: wildcard, namespace: shop}
spec:
  ingressClassName: nginx
  tls:
  - {hosts: [wildcard.example]}
  rules:
  - host: wildcard.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: own
  namespace: shop
  annotations:
    nginx.org/location-snippets: |
      proxy_set_header X-Tier $tier;
      add_header X-Of $resource_name/$service always;
    nginx.org/server-snippets: if ($http_user_agent ~ bot) { return 403; }
spec:
  ingressClassName: nginx
  rules:
  - host: own.example
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: /gone, pathType: Prefix, backend: {service: {name: gone, port: {number: 80}}}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: vs, namespace: shop}
spec:
  host: vs.example
  upstreams:
  - {name: web, service: web, port: 80}
  tls: {}
  http-snippets: map $arg_v $version { default 1; new 2; }
  routes:
  - {path: /, action: {pass: web}}
  - {path: /own, location-snippets: add_header X-Version $version;, action: {pass: web}}
  - {path: /text, location-snippets: return 410;, action: {return: {body: text}}}
  - {path: /away, location-snippets: add_header X-Away 1;, action: {redirect: {url: 'https://away.example'}}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: listen, namespace: shop}
spec:
  host: listen.example
  upstreams:
  - {name: web, service: web, port: 80}
  listener: {http: plain, https: secure}
  tls: {secret: tls, redirect: {enable: true}}
  routes:
  - {path: /, action: {pass: web}}
