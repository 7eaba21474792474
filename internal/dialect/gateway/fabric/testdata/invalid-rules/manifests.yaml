apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec: {ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: h2c, namespace: shop}
spec: {ports: [{port: 80, appProtocol: kubernetes.io/h2c}]}
---
apiVersion: v1
kind: Service
metadata: {name: ws, namespace: shop}
spec: {ports: [{port: 80, appProtocol: kubernetes.io/ws}]}
---
apiVersion: v1
kind: Service
metadata: {name: wss, namespace: shop}
spec: {ports: [{port: 80, appProtocol: kubernetes.io/wss}]}
---
apiVersion: v1
kind: Service
metadata: {name: out, namespace: shop}
spec: {type: ExternalName, externalName: out.example, ports: [{port: 80}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: nginx}
spec:
  controllerName: gateway.nginx.org/nginx-gateway-controller
  parametersRef: {group: gateway.nginx.org, kind: NginxProxy, name: class, namespace: shop}
---
apiVersion: gateway.nginx.org/v1alpha2
kind: NginxProxy
metadata: {name: class, namespace: shop}
spec:
  ipFamily: dual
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
    - matches: [{path: {value: '/trace'}, method: TRACE}]
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/under'}, headers: [{name: X_A, value: '1'}]}]
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {type: RegularExpression, value: '^/caret'}}]
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {type: RegularExpression, value: '/po++s'}}]
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/host'}}]
      filters:
        - {type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: Host, value: x}]}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/server'}}]
      filters:
        - {type: ResponseHeaderModifier, responseHeaderModifier: {remove: [Server]}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/dollar'}}]
      filters:
        - {type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: X-A, value: a$b}]}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/capture'}}]
      filters:
        - {type: URLRewrite, urlRewrite: {path: {type: ReplaceFullPath, replaceFullPath: '/$1'}}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/h2c'}}]
      backendRefs: [{name: h2c, port: 80}]
    - matches: [{path: {value: '/ws'}}]
      backendRefs: [{name: ws, port: 80}]
    - matches: [{path: {value: '/wss'}}]
      backendRefs: [{name: wss, port: 80}]
    - matches: [{path: {value: '/out'}}]
      backendRefs: [{name: out, port: 80}]
    - matches: [{path: {value: '/filters'}}]
      backendRefs: [{name: web, port: 80, filters: [{type: RequestHeaderModifier, requestHeaderModifier: {remove: [X-A]}}]}]
    - matches: [{path: {value: '/kind'}}]
      backendRefs: [{group: x.example, kind: Bucket, name: web}]
    - matches: [{path: {value: '/gone/'}}]
      filters:
        - {type: ResponseHeaderModifier, responseHeaderModifier: {set: [{name: X-A, value: b}]}}
      backendRefs: [{name: gone, port: 80}]
    - matches: [{path: {value: '/off'}}]
      filters:
        - {type: ExtensionRef, extensionRef: {group: gateway.nginx.org, kind: SnippetsFilter, name: any}}
      backendRefs: [{name: web, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: more, namespace: shop}
spec:
  parentRefs: [{name: edge}]
  hostnames: [shop.example]
  rules:
    - matches: [{path: {value: '/failed/'}}]
      filters:
        - {type: ExtensionRef, extensionRef: {group: gateway.nginx.org, kind: Other, name: any}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/heavy'}}]
      backendRefs: [{name: gone, port: 80, weight: 999999}, {name: web, port: 80}]
    - matches: [{path: {value: '/zero'}}]
      backendRefs: [{name: gone, port: 80, weight: 0}, {name: web, port: 80}]
    - matches: [{path: {value: '/a%20b'}}]
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/late'}}]
      backendRefs: [{name: web, port: 80}]
      timeouts: {request: 1s}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: all-bad, namespace: shop}
spec:
  parentRefs: [{name: edge}]
  hostnames: [bad.example]
  rules:
    - matches: [{path: {value: '/'}}]
      filters:
        - {type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: Connection, value: x}]}}
      backendRefs: [{name: web, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: unresolved, namespace: shop}
spec:
  parentRefs: [{name: edge}]
  hostnames: [unresolved.example]
  rules:
    - matches: [{path: {value: '/'}}]
      filters:
        - {type: ExtensionRef, extensionRef: {group: gateway.nginx.org, kind: SnippetsFilter, name: gone}}
      backendRefs: [{name: web, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: rest, namespace: shop}
spec:
  parentRefs: [{name: edge}]
  rules:
    - matches: [{path: {value: '/'}}]
      backendRefs: [{name: web, port: 80}]
