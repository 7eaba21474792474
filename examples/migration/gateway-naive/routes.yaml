apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: shop
  namespace: shop
spec:
  parentRefs: [{name: edge, sectionName: https}]
  hostnames: [shop.example]
  rules:
    - matches:
        - path: {type: PathPrefix, value: /}
      backendRefs: [{name: web, port: 80}]
    - matches:
        - path: {type: PathPrefix, value: /cart}
      backendRefs: [{name: cart, port: 80}]
    - matches:
        - path: {type: PathPrefix, value: /docs/}
      backendRefs: [{name: docs, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: api
  namespace: shop
spec:
  parentRefs: [{name: edge, sectionName: https}]
  hostnames: [shop.example]
  rules:
    - matches:
        - path: {type: PathPrefix, value: /api}
      filters:
        - type: URLRewrite
          urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: /}}
      backendRefs: [{name: api, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: uploads
  namespace: shop
spec:
  parentRefs: [{name: edge, sectionName: https}]
  hostnames: [shop.example]
  rules:
    - matches:
        - path: {type: PathPrefix, value: /upload}
      backendRefs: [{name: uploads, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: to-https
  namespace: shop
spec:
  parentRefs: [{name: edge, sectionName: http}]
  hostnames: [shop.example]
  rules:
    - matches:
        - path: {type: PathPrefix, value: /}
      filters:
        - type: RequestRedirect
          requestRedirect: {scheme: https}
