apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec: {ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: plain, namespace: shop}
spec: {ports: [{port: 80}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: shop}
spec:
  gatewayClassName: nginx
  listeners:
    - {name: http, port: 80, protocol: HTTP}
---
apiVersion: gateway.nginx.org/v1alpha1
kind: UpstreamSettingsPolicy
metadata: {name: close, namespace: shop}
spec: {targetRefs: [{group: "", kind: Service, name: plain}], keepAlive: {connections: 0}}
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
    - matches: [{path: {value: '/close'}}]
      backendRefs: [{name: plain, port: 80}]
    - matches: [{path: {value: '/own'}}]
      filters:
        - {type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: X-Forwarded-Proto, value: https}, {name: x-forwarded-host, value: lower}], remove: [X-Real-IP], add: [{name: X-Forwarded-For, value: 10.0.0.9}]}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/values'}}]
      filters:
        - {type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: X-A, value: $remote_addr}, {name: X-B, value: 'a\"b'}], add: [{name: X-A, value: more}], remove: [X-B]}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/answer'}}]
      filters:
        - {type: ResponseHeaderModifier, responseHeaderModifier: {set: [{name: X-A, value: set}], add: [{name: X-B, value: $scheme}], remove: [X-C]}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/host'}}]
      filters:
        - {type: URLRewrite, urlRewrite: {hostname: other.example}}
      backendRefs: [{name: web, port: 80}]
