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
    - matches: [{path: {value: '/a'}, method: GET}]
      filters:
        - {type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: '/b'}}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/full'}, method: GET}]
      filters:
        - {type: URLRewrite, urlRewrite: {path: {type: ReplaceFullPath, replaceFullPath: '/x?k=v'}}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/go'}, method: GET}]
      filters:
        - {type: RequestRedirect, requestRedirect: {path: {type: ReplaceFullPath, replaceFullPath: '/there'}}}
    - matches: [{path: {value: '/s/'}, method: GET}]
      filters:
        - {type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: '/t'}}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/host'}, method: GET}]
      filters:
        - {type: URLRewrite, urlRewrite: {hostname: other.example}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/ext'}}]
      filters:
        - {type: URLRewrite, urlRewrite: {path: {type: ReplaceFullPath, replaceFullPath: '/x?k=v'}}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/empty'}}]
      filters:
        - {type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: ''}}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/none'}}]
      filters:
        - {type: URLRewrite, urlRewrite: {path: {type: ReplaceFullPath, replaceFullPath: ''}}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/c++'}}]
      filters:
        - {type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: '/cpp'}}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/$d'}}]
      filters:
        - {type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: '/e'}}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {type: RegularExpression, value: '/re/[0-9]+'}}]
      filters:
        - {type: URLRewrite, urlRewrite: {path: {type: ReplaceFullPath, replaceFullPath: '/n'}}}
      backendRefs: [{name: web, port: 80}]
