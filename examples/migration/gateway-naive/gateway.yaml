apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: edge
  namespace: shop
spec:
  gatewayClassName: nginx
  listeners:
    - name: http
      port: 80
      protocol: HTTP
      hostname: shop.example
    - name: https
      port: 443
      protocol: HTTPS
      hostname: shop.example
      tls:
        certificateRefs: [{name: shop-tls}]
