package changes

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/ruletest"
)

func TestExamples(t *testing.T) { ruletest.Examples(t, Family) }

func file(name, apiVersion, kind, rest string) string {
	return "-- " + name + ".yaml --\napiVersion: " + apiVersion + "\nkind: " + kind + "\nmetadata: {name: " + name + "}\n" + rest + "\n"
}

func TestVariants(t *testing.T) {
	job := file("migrate", "batch/v1", "Job", "spec: {template: {spec: {containers: [{name: a, image: 'a:1'}]}}}")
	hook := edited(job, "migrate}", "migrate, annotations: {helm.sh/hook: pre-upgrade}}")
	expiring := edited(job, "spec: {", "spec: {ttlSecondsAfterFinished: 60, ")
	nginx := file("site", "v1", "ConfigMap", "data:\n  default.conf: |\n    # The site.\n    server {\n      location / { proxy_pass http://web; }\n    }") +
		file("proxy", "v1", "Pod", "spec: {containers: [{name: nginx, image: 'nginx:1.28.0', volumeMounts: [{name: c, mountPath: /etc/nginx/conf.d}]}], volumes: [{name: c, configMap: {name: site}}]}")
	guard := func(text string) string { return edited(nginx, "proxy_pass", text+" proxy_pass") }
	both := aDeployment + strings.NewReplacer("web", "next", "deployment.yaml", "next.yaml").Replace(aDeployment)
	oneKey := edited(aDeployment, "envFrom: [{configMapRef: {name: web}}]", "env: [{name: A, valueFrom: {configMapKeyRef: {name: web, key: OTHER}}}]")
	secret := edited(aDeployment, "configMapRef", "secretRef")
	claim := file("data", "v1", "PersistentVolumeClaim", "spec: {}")
	other := strings.NewReplacer("ingress.yaml", "other.yaml", "name: shop\n", "name: other\n").Replace(anIngress)
	route := file("shop", "gateway.networking.k8s.io/v1", "HTTPRoute",
		"spec: {parentRefs: [{name: public}], hostnames: [shop.example], rules: [{matches: [{path: {type: PathPrefix, value: /api}}], backendRefs: [{name: web, port: 80}]}]}")
	filtered := edited(route, "backendRefs", "filters: [{type: ExtensionRef, extensionRef: {kind: SnippetsFilter, name: office}}], backendRefs")
	policy := file("office", "k8s.nginx.org/v1", "Policy", "spec: {accessControl: {allow: [10.0.0.0/16]}}")
	in := func(folder, example string) string {
		return strings.NewReplacer("-- ", "-- "+folder+"/", " --", " --").Replace(example)
	}
	namespaced := strings.NewReplacer("metadata: {", "metadata: {namespace: shop, ").Replace
	setting := func(text string) string { return edited(aControllerConfig, `use-gzip: "false"`, text) }
	annotated := func(text string) string { return edited(anIngress, "proxy-body-size: 8m", text) }
	balancer := edited(aService, "ClusterIP", "LoadBalancer")
	binding := file("web", "rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "roleRef: {kind: ClusterRole, name: view}\nsubjects: [{kind: Group, name: ops}]")
	for _, tt := range []struct {
		name          string
		rule          *rule.Rule
		before, after string
		// want is the start of "severity file:line", and then words of the message. Empty is no finding.
		want []string
	}{
		{"a Job's image", immutableField, job, edited(job, "a:1", "a:2"), []string{"error migrate.yaml:4", "image", "a:2"}},
		{"a hook is made anew", immutableField, hook, edited(hook, "a:1", "a:2"), nil},
		{"a Job may have expired", immutableField, expiring, edited(expiring, "a:1", "a:2"), []string{"warning"}},
		{"a label of the pods alone", immutableField, aDeployment, edited(aDeployment, "front", "edge"), nil},
		{"the first line that is no comment", staleConfig, nginx, edited(edited(nginx, "The site", "A site"), "web;", "web/;"), []string{"warning site.yaml:8", "ConfigMap/site", "Pod/proxy"}},
		{"comments and layout alone", staleConfig, nginx, edited(nginx, "server {", "server   { # main"), nil},
		{"a key that no pod takes", staleConfig, aConfigMap + oneKey, edited(aConfigMap, "api", "b") + oneKey, nil},
		{"a rollout comes with it", staleConfig, aConfigMap + aDeployment, edited(aConfigMap, ": api", ": b") + edited(aDeployment, "1.0.0", "1.0.1"), nil},
		{"the running pods have the label", serviceLosesPods, aDeployment + aService, aDeployment + edited(aService, "{app: web}", "{app: web, tier: front}"), nil},
		{"nginx proxies to the Service", deletedInUse, nginx + aService, nginx, []string{"error service.yaml:2", "Service/web", "site.yaml:8"}},
		{"a route leads to the Service", deletedInUse, route + aService, route, []string{"error", "HTTPRoute/shop"}},
		{"an optional ConfigMap", deletedInUse, aConfigMap + aDeployment, edited(aDeployment, "Ref: {name: web", "Ref: {optional: true, name: web"), nil},
		{"a Secret that is sealed from now on", deletedInUse, secret + file("web", "v1", "Secret", ""), secret + file("web", "bitnami.com/v1alpha1", "SealedSecret", "spec: {}"), nil},
		{"a claim", dangerousDeletion, aService + claim, aService, []string{"warning data.yaml:2", "data"}},
		{"a claim that is kept", dangerousDeletion, aService + edited(claim, "data}", "data, annotations: {helm.sh/resource-policy: keep}}"), aService, nil},
		{"a route names its hosts", routeDeleted, aService + route, aService, []string{"warning", "shop.example"}},
		{"a route that another takes over", routeDeleted, anIngress, other, nil},
		{"another route takes the path", routeOwnershipChanged, anIngress, other, []string{"warning other.yaml:14", "shop.example/api", "Ingress/shop"}},
		{"a path that both claim is left to route-conflict", routeOwnershipChanged, anIngress, anIngress + other, nil},
		{"a prefix becomes exact", routeOwnershipChanged, route, edited(route, "PathPrefix", "Exact"), []string{"warning", "Exact", "/api"}},
		{"the class moves out of its annotation", ingressClassChanged, edited(edited(anIngress, "  ingressClassName: nginx\n", ""), "nginx.ingress.kubernetes.io/proxy-body-size: 8m", "kubernetes.io/ingress.class: nginx"), anIngress, nil},
		{"another Gateway", ingressClassChanged, route, edited(route, "public", "internal"), []string{"warning", "shop.example"}},
		{"a wildcard in a route", wildcardHostAdded, route, edited(route, "[shop.example]", "['*.example']"), []string{"warning", "*.example"}},
		{"a route's port", backendChanged, route, edited(route, "port: 80", "port: 81"), []string{"warning", "81"}},
		{"a default backend", defaultBackendChanged, anIngress, anIngress + "  defaultBackend: {service: {name: a}}\n", []string{"warning ingress.yaml:17"}},
		{"a renamed server is still the default", defaultBackendChanged, aServer, edited(aServer, "shop.example", "store.example"), nil},
		{"a server loses ssl", tlsRemoved, aServer, edited(aServer, "443 ssl", "80"), []string{"warning site.conf:2", "shop.example"}},
		{"a wildcard covers the host", tlsRemoved, anIngress, edited(anIngress, "[shop.example]", "['*.example']"), nil},
		{"a server's certificate", certificateChanged, aServer, edited(aServer, "shop.crt", "new.crt"), []string{"warning site.conf:4", "new.crt"}},
		{"fewer protocols", tlsWeakened, aServer, edited(aServer, "TLSv1.2 ", ""), nil},
		{"a weak cipher", tlsWeakened, aServer, edited(aServer, "ssl_protocols", "ssl_ciphers HIGH:RC4:!MD5; ssl_protocols"), []string{"warning", "RC4"}},
		{"a controller's protocols", tlsWeakened, aControllerConfig, setting("ssl-protocols: TLSv1.1 TLSv1.2"), []string{"warning configmap.yaml:5", "TLSv1.1"}},
		{"a narrower range", realIPWidened, aServer, edited(aServer, "10.0.1.0/24", "10.0.1.7"), nil},
		{"a controller's range", realIPWidened, setting("proxy-real-ip-cidr: 10.0.0.0/16"), setting("proxy-real-ip-cidr: 10.0.0.0/16,0.0.0.0/0"), []string{"warning", "0.0.0.0/0"}},
		{"a removed range trusts everyone", realIPWidened, setting("proxy-real-ip-cidr: 10.0.0.0/16"), aControllerConfig, []string{"warning", "0.0.0.0/0"}},
		{"a removed snippet", snippetAdded, annotated("server-snippet: return 404;"), anIngress, nil},
		{"removed authentication", protectionRemoved, annotated("auth-url: http://auth/check"), anIngress, []string{"warning", "auth-url", "shop.example"}},
		{"a location loses its allow list", protectionRemoved, guard("allow 10.0.0.0/8; deny all;"), nginx, []string{"warning site.yaml:8", "deny all"}},
		{"a location's allow list grows", protectionRemoved, guard("allow 10.1.0.0/16; deny all;"), guard("allow 10.0.0.0/8; deny all;"), []string{"warning", "10.0.0.0/8"}},
		{"a location's allow list shrinks", protectionRemoved, guard("allow 10.0.0.0/8; deny all;"), guard("allow 10.1.0.0/16; deny all;"), nil},
		{"a location loses its password", protectionRemoved, guard("auth_basic a;"), guard("auth_basic off;"), []string{"warning", "auth_basic"}},
		{"the guard moves to the server", protectionRemoved, guard("deny all;"), edited(nginx, "server {", "server { deny all;"), nil},
		{"no replica is left", serviceLosesPods, aDeployment + aService, edited(aDeployment, "spec:\n", "spec:\n  replicas: 0\n") + aService, []string{"warning deployment.yaml:5", "Service/web"}},
		{"a Service goes and its pods stay", deletedInUse, aDeployment + aService, aDeployment, []string{"warning service.yaml:2"}},
		{"a Service takes another workload", serviceExposureChanged, both + aService, both + edited(aService, "app: web", "app: next"), []string{"warning", "another workload"}},
		{"a StatefulSet with claims", dangerousDeletion, aService + file("db", "apps/v1", "StatefulSet", "spec: {volumeClaimTemplates: [{}]}"), aService, []string{"warning", "claims"}},
		{"a probe's timing", probeChanged, aDeployment, edited(aDeployment, "{httpGet", "{periodSeconds: 3, httpGet"), []string{"info"}},
		{"the image of an nginx", imageChanged, nginx, edited(nginx, "1.28.0", "1.26.0"), []string{"warning", "1.26.0"}},
		{"a Deployment stops rolling", serviceLosesPods, aDeployment + aService, edited(aDeployment, "spec:\n", "spec:\n  strategy: {type: Recreate}\n") + aService, []string{"warning deployment.yaml:5", "Recreate"}},
		{"a renamed claim", dangerousDeletion, claim, edited(claim, "data}", "store}"), []string{"warning data.yaml:3", "store"}},
		{"an allow list under its new name", protectionRemoved, annotated("whitelist-source-range: 10.0.0.0/8"), annotated("allowlist-source-range: 10.0.0.0/8"), nil},
		{"a deny list shrinks", protectionRemoved, annotated("denylist-source-range: 10.0.0.0/8"), annotated("denylist-source-range: 10.1.0.0/16"), []string{"warning", "10.0.0.0/8"}},
		{"a route loses a filter", protectionRemoved, filtered, route, []string{"warning", "SnippetsFilter office"}},
		{"which is reported once", routeActionChanged, filtered, route, nil},
		{"a Policy lets more in", protectionRemoved, policy, edited(policy, "/16", "/8"), []string{"warning office.yaml:4", "10.0.0.0/8"}},
		{"a canary's weight", backendChanged, annotated("canary-weight: '5'"), annotated("canary-weight: '50'"), []string{"warning", "50"}},
		{"a match gains a method", routeOwnershipChanged, route, edited(route, "[{path", "[{method: GET, path"), []string{"warning", "GET"}},
		{"a higher limit", limitChanged, anIngress, edited(anIngress, "8m", "'0'"), []string{"info"}},
		{"a shorter timeout", limitChanged, annotated("proxy-read-timeout: 2m"), annotated("proxy-read-timeout: 90s"), []string{"warning"}},
		{"another target's route leads to the Service", deletedInUse, in("a", namespaced(aService+aConfigMap)) + in("b", namespaced(route)),
			in("a", namespaced(aConfigMap)) + in("b", namespaced(route)), []string{"error a/service.yaml:2", "HTTPRoute/shop/shop"}},
		{"a migration to another API", routeDeleted, edited(anIngress, "/api", "/api/(.*)"), route, nil},
		{"and its paths stay with the team", routeOwnershipChanged, anIngress, route, nil},
		{"a route moves to another target", routeDeleted, in("a", aService+anIngress) + in("b", aConfigMap), in("a", aService) + in("b", aConfigMap+other), nil},
		{"a new allow list", protectionRemoved, anIngress, annotated("whitelist-source-range: 10.0.0.0/8"), nil},
		{"a narrower role", rbacBroadened, edited(aRole, "[get]", "['*']"), aRole, nil},
		{"a role loses its names", rbacBroadened, edited(aRole, "[get]", "[get], resourceNames: [a]"), aRole, []string{"warning", "get configmaps"}},
		{"a new subject", rbacBroadened, binding, edited(binding, "ops}", "ops}, {kind: Group, name: dev}"), []string{"warning", "Group/dev"}},
		{"an internal load balancer", publicServiceAdded, aService, edited(balancer, "{name: web}", "{name: web, annotations: {networking.gke.io/load-balancer-type: Internal}}"), nil},
		{"the traffic policy", serviceExposureChanged, balancer, balancer + "  externalTrafficPolicy: Local\n", []string{"warning service.yaml:8", "Cluster", "Local"}},
		{"another port inside the cluster", serviceExposureChanged, aService, edited(aService, "8080}", "8080}, {port: 9113}"), nil},
		{"an application's image", imageChanged, aDeployment, edited(aDeployment, "1.0.0", "2.0.0"), []string{"info", "web:2.0.0"}},
	} {
		t.Run(tt.rule.ID+"/"+tt.name, func(t *testing.T) {
			t.Parallel()
			got := ruletest.Compare(t, tt.rule, tt.before, tt.after)
			if len(got) != min(len(tt.want), 1) {
				t.Fatalf("got %+v", got)
			}
			for _, f := range got {
				lacks := func(word string) bool { return !strings.Contains(f.Message, word) }
				if !strings.HasPrefix(fmt.Sprintf("%s %s", f.Severity, f.Pos), tt.want[0]) || slices.ContainsFunc(tt.want[1:], lacks) {
					t.Errorf("got %s %s: %s, want %q", f.Severity, f.Pos, f.Message, tt.want)
				}
			}
		})
	}
}
