apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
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
    - matches: [{path: {value: '/list'}}]
      filters:
        - {type: CORS, cors: {allowOrigins: ['https://a.example', 'https://*.b.example'], allowMethods: [GET, PUT], allowHeaders: [X-A, X-B], exposeHeaders: [X-C], allowCredentials: true, maxAge: 60}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/any'}}]
      filters:
        - {type: CORS, cors: {allowOrigins: ['*'], allowMethods: ['*'], allowHeaders: ['*'], exposeHeaders: ['*']}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/get'}, method: GET}]
      filters:
        - {type: CORS, cors: {allowOrigins: ['*']}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/go'}}]
      filters:
        - {type: CORS, cors: {allowOrigins: ['*']}}
        - {type: RequestRedirect, requestRedirect: {scheme: https}}
