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
  tls:
    frontend:
      default: {}
      perPort:
        - {port: 446, tls: {validation: {caCertificateRefs: [{group: "", kind: ConfigMap, name: ca}]}}}
        - {port: 447, tls: {validation: {mode: AllowInsecureFallback, caCertificateRefs: [{group: "", kind: ConfigMap, name: ca}]}}}
  listeners:
    - {name: any, port: 80, protocol: HTTP}
    - {name: own, port: 80, protocol: HTTP, hostname: own.example}
    - {name: wild, port: 443, hostname: "*.example", protocol: HTTPS, tls: {certificateRefs: [{name: tls}]}}
    - {name: narrow, port: 443, hostname: "*.a.example", protocol: HTTPS, tls: {certificateRefs: [{name: tls}]}}
    - {name: idle, port: 443, hostname: idle.example, protocol: HTTPS, tls: {certificateRefs: [{name: tls}]}}
    - {name: bare, port: 8443, protocol: HTTPS, tls: {certificateRefs: [{name: tls}]}}
    - {name: named, port: 8443, hostname: named.example, protocol: HTTPS, tls: {certificateRefs: [{name: tls}]}}
    - {name: kinds, port: 81, protocol: HTTP, allowedRoutes: {kinds: [{kind: HTTPRoute}, {kind: TCPRoute}]}}
    - {name: metrics, port: 9113, protocol: HTTP}
    - {name: option, port: 444, protocol: HTTPS, tls: {certificateRefs: [{name: tls}], options: {x.example/y: z}}}
    - {name: opaque, port: 445, protocol: HTTPS, tls: {certificateRefs: [{name: opaque}]}}
    - {name: mutual, port: 446, protocol: HTTPS, tls: {certificateRefs: [{name: tls}]}}
    - {name: optional, port: 447, protocol: HTTPS, tls: {certificateRefs: [{name: tls}]}}
---
apiVersion: v1
kind: Secret
metadata: {name: opaque, namespace: shop}
stringData: {tls.crt: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: ca, namespace: shop}
data: {ca.crt: stand-in}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: web, namespace: shop}
spec:
  parentRefs: [{name: edge, sectionName: wild}, {name: edge, sectionName: named}, {name: edge, sectionName: kinds}, {name: edge, sectionName: metrics}, {name: edge, sectionName: option}, {name: edge, sectionName: opaque}, {name: edge, sectionName: mutual}, {name: edge, sectionName: optional}]
  rules:
    - matches: [{path: {value: '/'}}]
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/go'}}]
      filters:
        - {type: RequestRedirect, requestRedirect: {hostname: x.example}}
    - matches: [{path: {value: '/port'}}]
      filters:
        - {type: RequestRedirect, requestRedirect: {scheme: https, port: 8443, statusCode: 308}}
    - matches: [{path: {value: '/known'}}]
      filters:
        - {type: RequestRedirect, requestRedirect: {scheme: http, port: 80}}
    - matches: [{path: {value: '/dir/'}}]
      backendRefs: [{name: web, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: isolated, namespace: shop}
spec:
  parentRefs: [{name: edge, sectionName: any}]
  hostnames: [own.example, other.example]
  rules:
    - matches: [{path: {value: '/'}}]
      backendRefs: [{name: hit, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: narrow, namespace: shop}
spec:
  parentRefs: [{name: edge, sectionName: narrow}]
  hostnames: [x.a.example]
  rules:
    - matches: [{path: {value: '/'}}]
      backendRefs: [{name: hit, port: 80}]
