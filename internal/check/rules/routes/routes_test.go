package routes

import (
	"testing"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/ruletest"
)

func TestExamples(t *testing.T) { ruletest.Examples(t, Family) }

// A variant is a repository, and the one finding that a rule has on it as ruletest.Expect takes it.
type variant struct{ name, repository, want string }

func hold(t *testing.T, r *rule.Rule, variants []variant) {
	t.Helper()
	for _, v := range variants {
		t.Run(v.name, func(t *testing.T) { ruletest.Expect(t, ruletest.Run(t, r, v.repository), v.want) })
	}
}

// in moves the files of an example to a folder.
func in(folder, example string) string { return edit(example, "-- ", "-- "+folder+"/", " --", " --") }

var (
	f5Class     = edit(nginxClass, "k8s.io/ingress-nginx", "nginx.org/ingress-controller")
	fabricClass = edit(nginxClass, "networking.k8s.io", "gateway.networking.k8s.io", "IngressClass", "GatewayClass", "name: nginx", "name: public",
		"controller: k8s.io/ingress-nginx", "controllerName: gateway.nginx.org/nginx-gateway-controller")
	traefikClass = edit(nginxClass, "k8s.io/ingress-nginx", "traefik.io/ingress-controller")
)

func TestForeignAnnotation(t *testing.T) {
	const allow, stripped = "allowlist-source-range: 10.0.0.0/8", "rewrite-target: /"
	onRoute := edit(shopRoute, "namespace: shop}", "namespace: shop, annotations: {nginx.ingress.kubernetes.io/rewrite-target: /v2}}")
	hold(t, foreignAnnotation, []variant{
		{"a lost allow list is an error", f5Class + annotated(shopIngress, allow), "error shop.yaml:6 accessControl"},
		{"a lost limit is a warning", f5Class + annotated(shopIngress, "proxy-body-size: 8m"), "warning shop.yaml:6 write nginx.org/client-max-body-size"},
		{"the equivalent stands beside it", f5Class + annotated(shopIngress, stripped, "nginx.org/rewrites: serviceName=web rewrite=/"), "warning shop.yaml:6 remove it"},
		{"the controller is only assumed", annotated(shopIngress, "ingress.kubernetes.io/"+stripped), "warning shop.yaml:6 gave up"},
		{"the old prefix", nginxClass + annotated(shopIngress, "ingress.kubernetes.io/"+stripped), "error shop.yaml:6 write nginx.ingress.kubernetes.io/rewrite-target"},
		{"F5 reads the old ssl-redirect", f5Class + annotated(shopIngress, `ingress.kubernetes.io/ssl-redirect: "false"`), ""},
		{"GCE writes under the old prefix", nginxClass + annotated(shopIngress, "ingress.kubernetes.io/url-map: shop"), ""},
		{"a typo in the prefix", annotated(shopIngress, "nginx.ingress.kubernets.io/"+allow), "error shop.yaml:6 misspelt"},
		{"k8s for kubernetes", annotated(shopIngress, "nginx.ingress.k8s.io/"+allow), "error shop.yaml:6 misspelt"},
		{"a dot for the slash", nginxClass + edit(shopIngress, "name: shop\n", "name: shop\n  annotations: {nginx.ingress.kubernetes.io.app-root: /x}\n"), "error shop.yaml:5 misspelt"},
		{"a label", nginxClass + edit(annotated(shopIngress, "auth-secret: staff"), "annotations", "labels"), "error shop.yaml:6 label"},
		{"Traefik ignores it", traefikClass + annotated(shopIngress, allow), "error shop.yaml:6 traefik.io"},
		{"Traefik has a middleware too", traefikClass + annotated(shopIngress, allow, "traefik.ingress.kubernetes.io/router.middlewares: office"), "warning shop.yaml:6 traefik.io"},
		{"Traefik is told to read it", traefikClass + annotated(shopIngress, allow) + controllerConfig + "  providers: kubernetesIngressNGINX\n", ""},
		{"on an HTTPRoute", shopGateway + onRoute, "error route.yaml:3 URLRewrite"},
	})
}

func TestShadowedRoute(t *testing.T) {
	second := "          - {path: /items/new, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}\n"
	hold(t, shadowedRoute, []variant{
		{"a detour to the same backend", nginxClass + itemsByRegex + second, ""},
		{"another backend", nginxClass + itemsByRegex + edit(second, "web", "editor"), `error shop.yaml:16 "/items/[a-z0-9]+"`},
		{"another host", nginxClass + itemsByRegex + another("editor", "/api", "/items/new", "shop.example", "edit.example"), ""},
		{"another target", in("a", nginxClass+itemsByRegex) + in("b", another("editor", "/api", "/items/new")), "warning b/editor.yaml:11 share a cluster"},
		{"a regex beats all of a prefix but its own path", fabricClass + shopGateway + edit(shopRoute, "- backendRefs", "- matches: [{path: {value: /api}}]\n      backendRefs") +
			"    - {matches: [{path: {type: RegularExpression, value: /.*}}], backendRefs: [{name: site, port: 80}]}\n", "error route.yaml:7 anything below"},
		{"F5 keeps the order", f5Class + annotated(edit(shopIngress, "/api", "/"), "nginx.org/path-regex: case_sensitive") + edit(second, "web", "editor"), `error shop.yaml:16 written before`},
	})
}

func TestConflictsAcrossTargets(t *testing.T) {
	both := in("a", nginxClass+edit(shopIngress, "name: shop\n", "name: shop\n  creationTimestamp: 2025-01-01T00:00:00Z\n")) + in("b", another("promo"))
	hold(t, conflict, []variant{
		{"they are taken to share a cluster", both, "warning b/promo.yaml:11 share a cluster"},
		{"they are declared to", both + "-- ngxproof.yaml --\napiVersion: ngxproof.io/v1alpha1\nkind: Project\nenvironments: {prod: {targets: [{path: a}, {path: b}]}}\n", "error b/promo.yaml:11 shop.example"},
	})
}

func TestRouteRedirectLoop(t *testing.T) {
	gateway := shopGateway + "    - {name: https, port: 443, protocol: HTTPS, hostname: shop.example, tls: {certificateRefs: [{name: shop-tls}]}}\n"
	toHTTPS := edit(shopRoute, "backendRefs: [{name: web, port: 80}]", "filters: [{type: RequestRedirect, requestRedirect: {scheme: https}}]")
	root := edit(shopIngress, "/api", "/")
	hold(t, routeRedirectLoop, []variant{
		{"to HTTPS on the HTTP listener", gateway + toHTTPS, ""},
		{"to HTTPS on both listeners", gateway + edit(toHTTPS, ", sectionName: http", ""), "error route.yaml:5 sectionName"},
		{"the target has a route of its own", nginxClass + annotated(root, "permanent-redirect: https://shop.example/api") + another("api"), ""},
		{"by way of another host", nginxClass + annotated(root, "temporal-redirect: http://www.example/") +
			annotated(another("www", "shop.example", "www.example", "/api", "/"), "temporal-redirect: http://shop.example/"), "error www.yaml:6 leads back"},
		{"a sign-in page behind the sign-in", nginxClass + annotated(root, "auth-signin: https://shop.example/oauth2/start", "auth-url: http://auth.example/check"), "warning shop.yaml:6 auth-signin"},
		{"a load balancer may end TLS", nginxClass + annotated(root, `force-ssl-redirect: "true"`), ""},
	})
}

func TestRouteBackendProtocol(t *testing.T) {
	hold(t, routeBackendProtocol, []variant{
		{"plain HTTP to gRPC", nginxClass + edit(secureService, "name: https", "appProtocol: grpc") + shopIngress, "warning shop.yaml:13 grpc"},
		{"HTTPS to plain HTTP", nginxClass + edit(secureService, "https", "http", "8443", "8080") + annotated(shopIngress, "backend-protocol: HTTPS"), "warning shop.yaml:6 HTTPS"},
		{"two names for one port", nginxClass + edit(secureService, "}]", "}, {name: http, port: 81, targetPort: 8443}]") + shopIngress, ""},
	})
}

func TestTLSHostMismatch(t *testing.T) {
	tls := func(hosts string) string { return "  tls: [{hosts: [" + hosts + "], secretName: shop-tls}]\n" }
	www := edit(shopIngress, "shop.example", "www.shop.example")
	hold(t, tlsHostMismatch, []variant{
		{"a wildcard covers one label", nginxClass + www + tls(`"*.shop.example"`), ""},
		{"and not its domain", nginxClass + shopIngress + tls(`"*.shop.example"`), "warning shop.yaml:14 unless a listed one"},
		{"F5 compares the names", f5Class + shopIngress + tls("shpo.example"), "error shop.yaml:14 refused"},
		{"another Ingress has TLS for it", nginxClass + shopIngress + tls("other.example") + another("docs", "/api", "/docs") + tls("shop.example"), ""},
		{"a second host is not listed", issuedIngress + "    - host: www.shop.example\n" + tls("shop.example"), "warning shop.yaml:16 www.shop.example"},
	})
}
