apiVersion: v1
kind: ConfigMap
metadata:
  name: shop
data:
  default.conf: |
    server {
        listen 8080 default_server;
        server_name shop.example;

        location /api/ {
            proxy_pass http://{{ .Values.api }}/;
        }
        {{- if .Values.images }}
        location /img {
            alias /srv/img/;
        }
        {{- end }}
    }
