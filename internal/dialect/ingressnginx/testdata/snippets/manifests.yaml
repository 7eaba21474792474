{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: nginx}, spec: {controller: k8s.io/ingress-nginx}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ingress-nginx-controller
  namespace: ingress-nginx
data:
  allow-snippet-annotations: 'true'
  annotations-risk-level: Critical
  add-headers: shop/replies
  hide-headers: X-Powered-By
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: replies
  namespace: shop
data:
  X-Edge: edge-$namespace
  X-Frame-Options: DENY
---
{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}, spec: {ports: [{name: http, port: 80}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: more
  namespace: shop
  creationTimestamp: '2025-01-01T00:01:00Z'
  annotations:
    nginx.ingress.kubernetes.io/configuration-snippet: |
      more_set_headers "X-Frame-Options: SAMEORIGIN" "X-Who: $ingress_name $service_name:$service_port $location_path $proxy_upstream_name";
      more_clear_headers X-Secret Server;
      more_set_headers -s "404 500" "X-Failed: yes";
      more_set_input_headers "X-Tenant: acme";
      more_clear_input_headers X-Debug;
      add_header X-Plain plain;
      if ($arg_a) {
        more_set_headers "X-If: a";
      }
      if ($arg_b) {
        add_header X-B b;
      }
spec: {ingressClassName: nginx, rules: [{host: a.example, http: {paths: [{path: /more, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: server
  namespace: shop
  creationTimestamp: '2025-01-01T00:02:00Z'
  annotations:
    nginx.ingress.kubernetes.io/server-snippet: |
      more_set_headers "X-Server: a";
      add_header X-Inherited yes;
      location = /robots.txt {
        return 200 "none";
      }
      location = /json {
        more_set_headers "Content-Type: application/json";
        return 200 "{}";
      }
      location /direct {
        set $proxy_upstream_name "shop-web-80";
        proxy_set_header Host $host;
        proxy_pass http://upstream_balancer;
      }
      if ($arg_stop) {
        return 410;
      }
spec: {ingressClassName: nginx, rules: [{host: a.example, http: {paths: [{path: /other, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: breaks
  namespace: shop
  creationTimestamp: '2025-01-01T00:03:00Z'
  annotations:
    nginx.ingress.kubernetes.io/configuration-snippet: |
      rewrite ^/old/(.*)$ /new/$1 break;
      if ($arg_x) {
        rewrite ^ /x break;
      }
      rewrite ^/moved$ /there permanent;
      if ($arg_deny) {
        return 403;
      }
spec: {ingressClassName: nginx, tls: [{hosts: [b.example], secretName: breaks-tls}], rules: [{host: b.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: gone
  namespace: shop
  creationTimestamp: '2025-01-01T00:04:00Z'
  annotations:
    nginx.ingress.kubernetes.io/configuration-snippet: |
      rewrite ^/gone/(.*)$ /$1 break;
    nginx.ingress.kubernetes.io/ssl-redirect: 'false'
spec: {ingressClassName: nginx, rules: [{host: b.example, http: {paths: [{path: /gone, pathType: Prefix, backend: {service: {name: gone, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: cors
  namespace: shop
  creationTimestamp: '2025-01-01T00:05:00Z'
  annotations:
    nginx.ingress.kubernetes.io/enable-cors: 'true'
    nginx.ingress.kubernetes.io/cors-allow-origin: https://app.example
    nginx.ingress.kubernetes.io/configuration-snippet: |
      if ($arg_late) {
        set $late 1;
      }
      proxy_set_header X-Seen "$pass_access_scheme $best_http_host $pass_port";
spec: {ingressClassName: nginx, rules: [{host: c.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: root
  namespace: shop
  creationTimestamp: '2025-01-01T00:06:00Z'
  annotations:
    nginx.ingress.kubernetes.io/configuration-snippet: |
      more_set_headers "X-Root: yes";
    nginx.ingress.kubernetes.io/whitelist-source-range: 192.0.2.0/24
spec: {ingressClassName: nginx, rules: [{host: d.example, http: {paths: [{path: /api, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
