apiVersion: apps/v1
kind: Deployment
metadata: {name: nginx-gateway, namespace: shop}
spec:
  selector: {matchLabels: {app: gateway}}
  template:
    metadata: {labels: {app: gateway}}
    spec:
      containers:
        - {name: controller, image: "registry.example/nginx/nginx-gateway-fabric:2.6.7", args: [controller, --gatewayclass=nginx, --snippets]}
---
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
apiVersion: gateway.nginx.org/v1alpha1
kind: SnippetsPolicy
metadata: {name: all, namespace: shop}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: edge}]
  snippets:
    - {context: main, value: 'worker_priority 0;'}
    - {context: http, value: 'map $arg_k $k { default $arg_k; }'}
    - {context: http.server.location, value: 'add_header X-Policy "$k $request_uri_path" always;'}
---
apiVersion: gateway.nginx.org/v1alpha1
kind: SnippetsFilter
metadata: {name: closed, namespace: shop}
spec:
  snippets:
    - {context: http.server, value: 'allow 203.0.113.9; deny all;'}
---
apiVersion: gateway.nginx.org/v1alpha1
kind: SnippetsFilter
metadata: {name: open, namespace: shop}
spec:
  snippets:
    - {context: http.server.location, value: 'allow all;'}
---
apiVersion: gateway.nginx.org/v1alpha1
kind: SnippetsFilter
metadata: {name: large, namespace: shop}
spec:
  snippets:
    - {context: http.server.location, value: 'client_max_body_size 2m;'}
---
apiVersion: gateway.nginx.org/v1alpha1
kind: SnippetsFilter
metadata: {name: uri, namespace: shop}
spec:
  snippets:
    - {context: http.server.location, value: 'return 200 "$uri?$args";'}
---
apiVersion: gateway.nginx.org/v1alpha1
kind: SnippetsFilter
metadata: {name: again, namespace: shop}
spec:
  snippets:
    - {context: http.server, value: 'if ($uri ~ ^/_ngf) { return 418; }'}
---
apiVersion: v1
kind: Secret
metadata: {name: users, namespace: shop}
stringData: {auth: "user:{PLAIN}pass"}
---
apiVersion: v1
kind: Secret
metadata: {name: keyless, namespace: shop}
stringData: {users: "user:{PLAIN}pass"}
---
apiVersion: gateway.nginx.org/v1alpha1
kind: AuthenticationFilter
metadata: {name: basic, namespace: shop}
spec:
  type: Basic
  basic: {realm: Staff, secretRef: {name: users}}
---
apiVersion: gateway.nginx.org/v1alpha1
kind: AuthenticationFilter
metadata: {name: keyless, namespace: shop}
spec:
  type: Basic
  basic: {realm: Staff, secretRef: {name: keyless}}
---
apiVersion: gateway.nginx.org/v1alpha1
kind: AuthenticationFilter
metadata: {name: jwt, namespace: shop}
spec:
  type: JWT
  jwt: {realm: Staff, source: File, file: {secretRef: {name: users}}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: web, namespace: shop}
spec:
  parentRefs: [{name: edge}]
  hostnames: [shop.example]
  rules:
    - matches: [{path: {value: '/large'}}]
      filters:
        - {type: ExtensionRef, extensionRef: {group: gateway.nginx.org, kind: SnippetsFilter, name: large}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/matched'}, method: POST}]
      filters:
        - {type: ExtensionRef, extensionRef: {group: gateway.nginx.org, kind: SnippetsFilter, name: large}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/uri'}, method: GET}]
      filters:
        - {type: ExtensionRef, extensionRef: {group: gateway.nginx.org, kind: SnippetsFilter, name: uri}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/basic'}}]
      filters:
        - {type: ExtensionRef, extensionRef: {group: gateway.nginx.org, kind: AuthenticationFilter, name: basic}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/keyless'}}]
      filters:
        - {type: ExtensionRef, extensionRef: {group: gateway.nginx.org, kind: AuthenticationFilter, name: keyless}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/jwt'}}]
      filters:
        - {type: ExtensionRef, extensionRef: {group: gateway.nginx.org, kind: AuthenticationFilter, name: jwt}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/gone'}}]
      filters:
        - {type: ExtensionRef, extensionRef: {group: gateway.nginx.org, kind: AuthenticationFilter, name: basic}}
      backendRefs: [{name: gone, port: 80}]
    - matches: [{path: {value: '/go'}}]
      filters:
        - {type: ExtensionRef, extensionRef: {group: gateway.nginx.org, kind: AuthenticationFilter, name: basic}}
        - {type: RequestRedirect, requestRedirect: {scheme: https}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: closed, namespace: shop}
spec:
  parentRefs: [{name: edge}]
  hostnames: [closed.example]
  rules:
    - matches: [{path: {value: '/get'}, method: GET}]
      filters:
        - {type: ExtensionRef, extensionRef: {group: gateway.nginx.org, kind: SnippetsFilter, name: closed}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/open'}}]
      filters:
        - {type: ExtensionRef, extensionRef: {group: gateway.nginx.org, kind: SnippetsFilter, name: open}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/matched'}, method: GET}]
      filters:
        - {type: ExtensionRef, extensionRef: {group: gateway.nginx.org, kind: SnippetsFilter, name: open}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/gone'}}]
      backendRefs: [{name: gone, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: again, namespace: shop}
spec:
  parentRefs: [{name: edge}]
  hostnames: [again.example]
  rules:
    - matches: [{path: {value: '/get'}, method: GET}]
      filters:
        - {type: ExtensionRef, extensionRef: {group: gateway.nginx.org, kind: SnippetsFilter, name: again}}
      backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: '/'}}]
      backendRefs: [{name: web, port: 80}]
