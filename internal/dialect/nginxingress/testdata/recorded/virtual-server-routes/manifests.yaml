apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: nginx}
spec: {controller: nginx.org/ingress-controller}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec: {ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: api, namespace: shop}
spec: {ports: [{name: http, port: 80}]}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: pages, namespace: shop}
spec:
  host: pages.example
  upstreams:
  - {name: web, service: web, port: 80}
  - {name: api, service: api, port: 80}
  - {name: gone, service: gone, port: 80}
  routes:
  - path: /
    action: {pass: web}
    errorPages:
    - {codes: [502, 503], redirect: {url: '${scheme}://sorry.example/'}}
    - codes: [404]
      return:
        code: 200
        type: application/json
        body: '{\"was\": ${upstream_status}}\n'
        headers:
        - {name: X-Was, value: '${upstream_status}'}
    - {codes: [500], return: {body: broken}}
  - path: /gone
    action: {pass: gone}
    errorPages:
    - {codes: [502], return: {code: 200, body: 'it was ${upstream_status}'}}
  - path: /text/
    action: {return: {code: 201, body: '${request_method} ${arg_a} ${http_x_b}', headers: [{name: X-A, value: a \"b\"}]}}
  - {path: /none, action: {return: {code: 204, body: x}}}
  - {path: /closed, action: {return: {code: 444, body: x}}}
  - {path: = /exact, action: {proxy: {upstream: api, rewritePath: /other}}}
  - path: ^~ /fixed
    action:
      proxy:
        upstream: api
        rewritePath: /other
        requestHeaders: {pass: false, set: [{name: x-real-ip, value: hidden}, {name: X-Empty}]}
        responseHeaders:
          hide: [X-A]
          pass: [X-Accel-Expires]
          add:
          - {name: X-B, value: '${host}', always: true}
          - {name: X-C, value: c}
  - {path: ~* \.png$, action: {proxy: {upstream: api, rewritePath: /image}}}
  - {path: ~* ^/Case/(.*), action: {proxy: {upstream: api, rewritePath: /case/$1}}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: match, namespace: shop}
spec:
  host: match.example
  upstreams:
  - {name: web, service: web, port: 80, client-max-body-size: 2m}
  - {name: api, service: api, port: 80, keepalive: 4}
  tls: {redirect: {enable: true, basedOn: x-forwarded-proto, code: 307}}
  routes:
  - {path: ~ ^/re, action: {pass: web}}
  - path: ~ ^/re/(\d+)
    matches:
    - {conditions: [{header: X-V, value: '~^v[12]$'}], action: {proxy: {upstream: api, rewritePath: /n/$1}}}
    action: {return: {body: none}}
  - path: /app/
    matches:
    - {conditions: [{cookie: c, value: default}], action: {proxy: {upstream: api, rewritePath: /v2/}}}
    - conditions:
      - {argument: a, value: '!'}
      - {variable: $request_method, value: GET}
      splits:
      - {weight: 0, action: {pass: web}}
      - {weight: 100, action: {redirect: {url: 'https://b.example'}}}
    action: {pass: web}
  - path: = /one
    splits:
    - {weight: 100, action: {proxy: {upstream: api, rewritePath: /two}}}
    - {weight: 0, action: {pass: web}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: catch, namespace: shop}
spec:
  host: catch.example
  upstreams:
  - {name: web, service: web, port: 80}
  - {name: api, service: api, port: 80}
  routes:
  - {path: = /a, matches: [{conditions: [{header: X-A, value: '1'}], action: {pass: api}}], action: {pass: api}}
  - {path: ~ ^/.*, action: {pass: web}}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: team}
spec: {ports: [{name: http, port: 80}]}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: cross, namespace: team}
spec:
  host: cross.example
  upstreams:
  - {name: web, service: shop/api, port: 80}
  server-snippets: return 403;
  routes:
  - {path: /, action: {pass: web}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: parent, namespace: shop}
spec:
  host: parent.example
  routes:
  - {path: /a, route: team/a, errorPages: [{codes: [404], return: {body: parent}}]}
  - {path: /s, routeSelector: {matchLabels: {of: parent}}}
  - {path: ~ ^/x, route: regex}
  - {path: ~* ^/y, route: regex}
  - {path: = /e, route: exact}
  - {path: /c, route: clash}
  - {path: /c/d, route: late}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServerRoute
metadata: {name: a, namespace: team}
spec:
  host: parent.example
  upstreams:
  - {name: web, service: web, port: 80}
  subroutes:
  - {path: /a/1, action: {pass: web}}
  - {path: /a/2, action: {pass: web}, errorPages: []}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServerRoute
metadata: {name: chosen, namespace: shop, labels: {of: parent}}
spec:
  host: parent.example
  upstreams:
  - {name: api, service: api, port: 80}
  subroutes:
  - {path: /s/1, action: {pass: api}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServerRoute
metadata: {name: outside, namespace: shop, labels: {of: parent}}
spec:
  host: parent.example
  upstreams:
  - {name: api, service: api, port: 80}
  subroutes:
  - {path: /t, action: {pass: api}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServerRoute
metadata: {name: regex, namespace: shop}
spec:
  host: parent.example
  upstreams:
  - {name: web, service: web, port: 80}
  - {name: api, service: api, port: 80}
  subroutes:
  - {path: ~*^/y, action: {pass: api}}
  - {path: ~ ^/x, action: {pass: web}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServerRoute
metadata: {name: exact, namespace: shop}
spec:
  host: parent.example
  upstreams:
  - {name: api, service: api, port: 80}
  subroutes:
  - {path: =/e, action: {pass: api}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServerRoute
metadata: {name: clash, namespace: shop}
spec:
  host: parent.example
  upstreams:
  - {name: api, service: api, port: 80}
  subroutes:
  - {path: /c/d, action: {pass: api}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServerRoute
metadata: {name: late, namespace: shop}
spec:
  host: parent.example
  upstreams:
  - {name: web, service: web, port: 80}
  subroutes:
  - {path: /c/d, action: {pass: web}}
  - {path: /c/d/e, action: {pass: web}}
