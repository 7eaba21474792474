# One regex among a host's Ingresses makes every path of the host a regex, in any case and open at the end.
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
        - path: {type: RegularExpression, value: "/(?i)cart"}
      backendRefs: [{name: cart, port: 80}]
    - matches:
        - path: {type: RegularExpression, value: "/(?i)docs/"}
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
        - path: {type: RegularExpression, value: "/(?i)api(/|$)"}
      filters:
        - type: ExtensionRef
          extensionRef: {group: gateway.nginx.org, kind: SnippetsFilter, name: strip-api}
        # The snippet rewrites first. Without a URLRewrite, the backend would get the path as it was sent.
        - type: URLRewrite
          urlRewrite: {path: {type: ReplaceFullPath, replaceFullPath: /}}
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
        - path: {type: RegularExpression, value: "/(?i)upload"}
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
        - type: ExtensionRef
          extensionRef: {group: gateway.nginx.org, kind: SnippetsFilter, name: redirect-as-before}
        - type: RequestRedirect
          requestRedirect: {scheme: https, statusCode: 308}
---
# The size of a body is checked before the redirect, so uploads need their limit on this listener too.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: uploads-to-https
  namespace: shop
spec:
  parentRefs: [{name: edge, sectionName: http}]
  hostnames: [shop.example]
  rules:
    - matches:
        - path: {type: RegularExpression, value: "/(?i)upload"}
      filters:
        - type: ExtensionRef
          extensionRef: {group: gateway.nginx.org, kind: SnippetsFilter, name: redirect-as-before}
        - type: RequestRedirect
          requestRedirect: {scheme: https, statusCode: 308}
