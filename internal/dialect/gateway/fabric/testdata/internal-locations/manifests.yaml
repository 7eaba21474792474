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
    - {name: any, port: 80, protocol: HTTP}
    - {name: wild, port: 80, protocol: HTTP, hostname: "*.twice.example"}
    - {name: one, port: 8080, protocol: HTTP, hostname: one.example}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: web, namespace: shop}
spec:
  parentRefs: [{name: edge}]
  hostnames: [shop.example]
  rules:
    - matches: [{path: {value: '/m'}}]
      filters:
        - {type: RequestMirror, requestMirror: {backendRef: {name: hit, port: 80}}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/old'}, method: GET}]
      filters:
        - {type: RequestRedirect, requestRedirect: {path: {type: ReplacePrefixMatch, replacePrefixMatch: '/new'}}}
    - matches: [{path: {value: '/'}, method: GET}]
      filters:
        - {type: RequestRedirect, requestRedirect: {path: {type: ReplacePrefixMatch, replacePrefixMatch: '/root'}}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: catch, namespace: shop}
spec:
  parentRefs: [{name: edge}]
  hostnames: [catch.example]
  rules:
    - matches: [{path: {type: RegularExpression, value: '/.*'}}]
      backendRefs: [{name: hit, port: 80}]
    - matches: [{path: {value: '/api'}, method: GET}]
      backendRefs: [{name: web, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: loop, namespace: shop}
spec:
  parentRefs: [{name: edge}]
  hostnames: [loop.example]
  rules:
    - matches: [{path: {type: RegularExpression, value: '/.*'}, method: GET}]
      backendRefs: [{name: web, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: twice, namespace: shop}
spec:
  parentRefs: [{name: edge}]
  hostnames: [x.twice.example]
  rules:
    - matches: [{path: {value: '/a'}}]
      filters:
        - {type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: '/b'}}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/dir/'}}]
      backendRefs: [{name: web, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: names, namespace: shop}
spec:
  parentRefs: [{name: edge, sectionName: one}]
  hostnames: [one.example, "*.example"]
  rules:
    - matches: [{path: {value: '/a'}}]
      filters:
        - {type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: '/b'}}}
      backendRefs: [{name: web, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: same, namespace: shop}
spec:
  parentRefs: [{name: edge}]
  hostnames: [same.example]
  rules:
    - matches: [{path: {value: /a/}}, {path: {value: /a/}}]
      backendRefs: [{name: web, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: both, namespace: shop}
spec:
  parentRefs: [{name: edge}, {name: edge, namespace: shop, sectionName: any}]
  hostnames: [both.example]
  rules:
    - matches: [{path: {value: '/'}}]
      backendRefs: [{name: web, port: 80}]
