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
kind: HTTPRoute
metadata: {name: web, namespace: shop}
spec:
  parentRefs: [{name: edge}]
  hostnames: [shop.example]
  rules:
    - matches: [{path: {value: '/space'}, queryParams: [{name: q, value: 'a b'}]}]
      backendRefs: [{name: hit, port: 80}]
    - matches: [{path: {value: '/plus'}, queryParams: [{name: q, value: 'a+b&c=d'}]}]
      backendRefs: [{name: hit, port: 80}]
    - matches: [{path: {value: '/percent'}, queryParams: [{name: q, value: '5%'}]}]
      backendRefs: [{name: hit, port: 80}]
    - matches: [{path: {value: '/utf'}, queryParams: [{name: q, value: 'é'}]}]
      backendRefs: [{name: hit, port: 80}]
    - matches: [{path: {value: '/re'}, queryParams: [{name: q, type: RegularExpression, value: '^[a-c/]+\.\d$'}]}]
      backendRefs: [{name: hit, port: 80}]
    - matches: [{path: {value: '/open'}, queryParams: [{name: q, type: RegularExpression, value: '20'}]}]
      backendRefs: [{name: hit, port: 80}]
    - matches: [{path: {value: '/any'}, queryParams: [{name: q, type: RegularExpression, value: '.*'}]}]
      backendRefs: [{name: hit, port: 80}]
    - matches: [{path: {value: '/name'}, queryParams: [{name: a.b-c, value: '1'}]}]
      backendRefs: [{name: hit, port: 80}]
    - matches: [{path: {value: '/neg'}, queryParams: [{name: q, type: RegularExpression, value: '^[^ ]{3}$'}]}]
      backendRefs: [{name: hit, port: 80}]
