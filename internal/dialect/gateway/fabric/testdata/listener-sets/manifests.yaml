apiVersion: v1
kind: Service
metadata: {name: a, namespace: shop}
spec:
  selector: {app: x}
  ports:
  - {name: http, port: 80}
  - {name: alt, port: 81}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: shop}
spec:
  gatewayClassName: nginx
  listeners:
  - {name: http, port: 80, protocol: HTTP, hostname: shop.example}
  allowedListeners:
    namespaces: {from: Same}
---
apiVersion: gateway.networking.k8s.io/v1
kind: ListenerSet
metadata: {name: team, namespace: shop}
spec:
  parentRef: {name: edge}
  listeners:
  - {name: http, port: 80, protocol: HTTP, hostname: team.example}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: whole, namespace: shop}
spec:
  parentRefs:
  - {name: edge}
  rules:
  - matches:
    - path: {value: /whole}
    backendRefs:
    - {name: a, port: 80}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: section, namespace: shop}
spec:
  parentRefs:
  - {name: edge, sectionName: http}
  rules:
  - matches:
    - path: {value: /section}
    backendRefs:
    - {name: a, port: 80}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: port, namespace: shop}
spec:
  parentRefs:
  - {name: edge, port: 80}
  rules:
  - matches:
    - path: {value: /port}
    backendRefs:
    - {name: a, port: 80}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: set, namespace: shop}
spec:
  parentRefs:
  - {kind: ListenerSet, name: team}
  rules:
  - matches:
    - path: {value: /set}
    backendRefs:
    - {name: a, port: 80}
