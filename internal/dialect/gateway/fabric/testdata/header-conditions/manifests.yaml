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
    - matches: [{path: {value: '/anchored'}, headers: [{name: X-V, type: RegularExpression, value: '^v[0-9]+$'}]}]
      backendRefs: [{name: hit, port: 80}]
    - matches: [{path: {value: '/dot'}, headers: [{name: X-V, type: RegularExpression, value: 'a.b'}]}]
      backendRefs: [{name: hit, port: 80}]
    - matches: [{path: {value: '/not'}, headers: [{name: X-V, type: RegularExpression, value: '^(?!beta)'}]}]
      backendRefs: [{name: hit, port: 80}]
    - matches: [{path: {value: '/case'}, headers: [{name: X-V, type: RegularExpression, value: '(?i)^beta$'}]}]
      backendRefs: [{name: hit, port: 80}]
    - matches: [{path: {value: '/bad'}, headers: [{name: X-V, type: RegularExpression, value: '(a'}]}]
      backendRefs: [{name: hit, port: 80}]
    - matches: [{path: {value: '/bad'}}]
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/comma'}, headers: [{name: X-V, value: 'a,b'}]}]
      backendRefs: [{name: hit, port: 80}]
    - matches: [{path: {value: '/word'}, headers: [{name: Cookie, type: RegularExpression, value: '\bcanary=(1|true)\b'}]}]
      backendRefs: [{name: hit, port: 80}]
    - matches: [{path: {value: '/count'}, headers: [{name: X-V, type: RegularExpression, value: '^\d{2,3}$'}]}]
      backendRefs: [{name: hit, port: 80}]
    - matches: [{path: {value: '/empty'}, headers: [{name: X-V, type: RegularExpression, value: '^$'}]}]
      backendRefs: [{name: hit, port: 80}]
    - matches: [{path: {value: '/both'}, method: POST, headers: [{name: X-A, value: '1'}, {name: x-a, value: '2'}, {name: X-B, value: 'a:b $c'}], queryParams: [{name: q, value: '1'}]}]
      backendRefs: [{name: hit, port: 80}]
    - matches: [{path: {value: '/twice'}, headers: [{name: X-A, value: '1'}, {name: X-B, value: '1'}]}]
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/twice'}, headers: [{name: X-A, value: '1'}, {name: x-a, value: '2'}, {name: X-a, value: '3'}]}]
      backendRefs: [{name: hit, port: 80}]
    - matches: [{path: {value: '/host'}, headers: [{name: Host, value: 'shop.example:80'}]}]
      backendRefs: [{name: hit, port: 80}]
