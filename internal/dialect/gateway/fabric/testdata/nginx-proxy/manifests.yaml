apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec: {ports: [{port: 80}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: nginx}
spec:
  controllerName: gateway.nginx.org/nginx-gateway-controller
  parametersRef: {group: gateway.nginx.org, kind: NginxProxy, name: class, namespace: shop}
---
apiVersion: gateway.nginx.org/v1alpha2
kind: NginxProxy
metadata: {name: class, namespace: shop}
spec:
  rewriteClientIP: {mode: XForwardedFor, trustedAddresses: [{type: CIDR, value: 10.0.0.0/8}]}
  disableHTTP2: true
---
apiVersion: gateway.nginx.org/v1alpha2
kind: NginxProxy
metadata: {name: own, namespace: shop}
spec:
  rewriteClientIP: {setIPRecursively: true}
  disableSNIHostValidation: true
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: shop}
spec:
  gatewayClassName: nginx
  infrastructure: {parametersRef: {group: gateway.nginx.org, kind: NginxProxy, name: own}}
  listeners:
    - {name: http, port: 80, protocol: HTTP}
    - {name: a, port: 443, hostname: shop.example, protocol: HTTPS, tls: {certificateRefs: [{name: tls}]}}
    - {name: b, port: 443, hostname: b.example, protocol: HTTPS, tls: {certificateRefs: [{name: tls}]}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: web, namespace: shop}
spec:
  parentRefs: [{name: edge}]
  hostnames: [shop.example]
  rules:
    - matches: [{path: {value: '/'}}]
      backendRefs: [{name: web, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: GRPCRoute
metadata: {name: rpc, namespace: shop}
spec:
  parentRefs: [{name: edge}]
  hostnames: [b.example]
  rules:
    - backendRefs: [{name: web, port: 80}]
