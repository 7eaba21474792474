apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec: {ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: hit, namespace: shop}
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
apiVersion: gateway.networking.k8s.io/v1
kind: GRPCRoute
metadata: {name: rpc, namespace: shop}
spec:
  parentRefs: [{name: edge}]
  hostnames: [shop.example]
  rules:
    - matches: [{method: {service: a.S, method: One}}]
      filters:
        - {type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: X-A, value: b}]}}
        - {type: ResponseHeaderModifier, responseHeaderModifier: {set: [{name: X-B, value: set}], remove: [X-C]}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{method: {service: a.S, method: Two}, headers: [{name: X-V, value: '2'}]}]
      backendRefs: [{name: hit, port: 80}]
    - matches: [{method: {service: b.S}}]
      backendRefs: [{name: web, port: 80}]
    - matches: [{method: {service: a.S, method: Gone}}]
      backendRefs: [{name: gone, port: 80}]
    - matches: [{method: {service: a.S, method: Mixed}, headers: [{name: X-V, value: '1'}]}, {headers: [{name: X-V, value: '2'}]}]
      backendRefs: [{name: hit, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: GRPCRoute
metadata: {name: all, namespace: shop}
spec:
  parentRefs: [{name: edge}]
  hostnames: [all.example]
  rules:
    - backendRefs: [{name: web, port: 80}]
    - matches: [{headers: [{name: X-V, value: '2'}]}]
      backendRefs: [{name: hit, port: 80}]
