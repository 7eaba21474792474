package routes

import "strings"

// edit gives the example that some replacements, in pairs, make of another.
func edit(example string, pairs ...string) string {
	return strings.NewReplacer(pairs...).Replace(example)
}

// annotated gives an Ingress with some annotations, whose keys get the prefix of ingress-nginx if they have none.
func annotated(ingress string, annotations ...string) string {
	lines := []string{"  annotations:"}
	for _, line := range annotations {
		if key, _, _ := strings.Cut(line, ":"); !strings.Contains(key, "/") {
			line = "nginx.ingress.kubernetes.io/" + line
		}
		lines = append(lines, line)
	}
	return strings.Replace(ingress, "spec:\n", strings.Join(lines, "\n    ")+"\nspec:\n", 1)
}

// another gives a second Ingress like shopIngress.
func another(name string, pairs ...string) string {
	return edit(shopIngress, append(pairs, "shop.yaml", name+".yaml", "name: shop\n", "name: "+name+"\n", "name: web", "name: "+name)...)
}

// The manifests from which the examples are made.
const (
	nginxClass = `-- class.yaml --
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: nginx}
spec: {controller: k8s.io/ingress-nginx}
`
	shopIngress = `-- shop.yaml --
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
spec:
  ingressClassName: nginx
  rules:
    - host: shop.example
      http:
        paths:
          - path: /api
            pathType: Prefix
            backend: {service: {name: web, port: {number: 80}}}
`
	controllerConfig = `-- config.yaml --
apiVersion: v1
kind: ConfigMap
metadata: {name: ingress-nginx-controller, namespace: ingress-nginx}
data:
`
	snippetsAllowed = controllerConfig + `  allow-snippet-annotations: "true"
  annotations-risk-level: Critical
`
	shopGateway = `-- gateway.yaml --
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: public, namespace: shop}
spec:
  gatewayClassName: public
  listeners:
    - {name: http, port: 80, protocol: HTTP, hostname: shop.example}
`
	shopRoute = `-- route.yaml --
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: shop, namespace: shop}
spec:
  parentRefs: [{name: public, sectionName: http}]
  rules:
    - backendRefs: [{name: web, port: 80}]
`
	shopServer = `-- server.yaml --
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: shop}
spec:
  host: shop.example
  upstreams: [{name: web, service: web, port: 80}]
  routes: [{path: /, action: {pass: web}}]
`
)
