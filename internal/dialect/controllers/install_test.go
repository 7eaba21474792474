package controllers

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/edge/edgetest"
	"github.com/ngxproof/ngxproof/internal/kube"
)

func configMap(metadata, data string) string {
	return object("v1", "ConfigMap", metadata, "data: {"+data+"}")
}

// describe gives a controller in words, each of which a test can ask for.
func describe(e *edge.Edge, c *edge.Controller) []string {
	words := []string{c.Name, "v" + c.Version.String(), fmt.Sprint("webhook=", c.Webhook), fmt.Sprint("unseen=", len(c.Unseen))}
	for prefix, settings := range map[string]map[string]*kube.Node{"--": c.Flags, "": c.Config} {
		for _, key := range slices.Sorted(maps.Keys(settings)) {
			words = append(words, prefix+key+"="+settings[key].Value)
		}
	}
	for _, o := range e.Site.Objects.All() {
		words = append(words, o.ID())
	}
	return words
}

// installs lists words that describe the first controller, and with "!" the starts of those that do not.
var installs = []struct{ name, manifests, choice, want string }{
	{name: "flags take either form, and lead to the ConfigMap",
		manifests: deployment("c", communityImage+"@sha256:00", `/nginx-ingress-controller, --configmap, "$(POD_NAMESPACE)/mine", -v=2, --enable-ssl-passthrough, "false"`) +
			configMap("mine, namespace: edge", "hsts: 'false'") + configMap("ingress-nginx-controller, namespace: edge", "use-gzip: 'true'"),
		want: "v1.12.1 --configmap=edge/mine --v=2 --enable-ssl-passthrough=true hsts=false !use-gzip unseen=0 webhook=false"},
	{name: "a renamed image is known by its flags",
		manifests: deployment("c", "mirror/edge:latest", "-nginx-configmaps=edge/absent"), choice: "nginx-ingress@4.0.1", want: "nginx-ingress/nginx v4.0.1 unseen=1"},
	{name: "the source's version counts for more than the user's", manifests: deployment("c", f5Image, ""), choice: "nginx-ingress@4.0.1", want: "v5.0.0"},
	{name: "releases before 1.9 allowed snippets, and are not modelled as such",
		manifests: deployment("c", "ingress-nginx/controller:v1.8.1", ""), want: "v1.8.1 allow-snippet-annotations=true unseen=1"},
	{name: "a flag that cannot be resolved is unseen",
		manifests: deployment("c", communityImage, `"--health-check-path=$(PROBE)"`), want: "!--health-check-path unseen=1"},
	{name: "a ConfigMap with no workload is known by its name",
		manifests: class("nginx", community) + configMap("ingress-nginx-controller, namespace: edge", "hsts: 'false'") +
			object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "x", "webhooks: [{name: validate.nginx.ingress.kubernetes.io}]"),
		want: "v1.15.1 hsts=false unseen=0 webhook=true"},
	{name: "routes with snippets are taken to have a controller that allows them",
		manifests: ingress("a", "nginx", "nginx.org/server-snippets: 'gzip on;'"), want: "nginx-ingress/nginx --enable-snippets=true"},
	{name: "so are those with a Secret of another namespace",
		manifests: ingress("a", "nginx", "nginx.ingress.kubernetes.io/auth-tls-secret: edge/ca"), want: "allow-cross-namespace-resources=true !allow-snippet"},
	{name: "that does not hold where the source has the class",
		manifests: class("nginx", f5) + ingress("a", "nginx", "nginx.org/server-snippets: 'gzip on;'"), want: "!--enable-snippets"},
	{name: "an application's nginx-config is not the controller's",
		manifests: class("nginx", f5) + configMap("nginx-config, namespace: shop", "mode: fast"), want: "!mode unseen=1"},
	{name: "the values of ingress-nginx's chart",
		manifests: configMap("x", "") + object("v1", "Service", "web", "") + helmRelease("x", "ingress-nginx", "4.8.3", `values: {defaultBackend: {enabled: true}, controller: {allowSnippetAnnotations: true,
			config: {hsts: false, gone: null}, addHeaders: {A: b}, extraArgs: {default-ssl-certificate: edge/tls, enable-ssl-passthrough: ""}}}`),
		want: `v1.9.4 webhook=true unseen=0 hsts=false !gone allow-snippet-annotations=true --default-ssl-certificate=edge/tls --enable-ssl-passthrough=true
			add-headers=edge/x-ingress-nginx-custom-add-headers ConfigMap/edge/x-ingress-nginx-custom-add-headers IngressClass/nginx
			--default-backend-service=edge/x-ingress-nginx-defaultbackend Service/edge/x-ingress-nginx-defaultbackend`},
	{name: "inline values count for more than those of a ConfigMap, and a Secret is not read",
		manifests: configMap("v, namespace: edge", `values.yaml: "controller: {config: {a: one, b: one}, admissionWebhooks: {enabled: false}}"`) +
			object("v1", "Secret", "v, namespace: edge", `stringData: {values.yaml: "controller: {config: {c: hidden}}"}`) +
			helmRelease("x", "ingress-nginx", "4.11.x", "valuesFrom: [{kind: ConfigMap, name: v}, {kind: Secret, name: v}], values: {controller: {config: {b: two}}}"),
		want: "v1.11.8 a=one b=two !c= webhook=false unseen=1"},
	{name: "a chartRef leads to the chart and its version",
		manifests: object("source.toolkit.fluxcd.io/v1", "OCIRepository", "x, namespace: edge", `spec: {url: "oci://registry.example/charts/nginx-ingress", ref: {tag: 2.4.1}}`) +
			object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "x, namespace: edge",
				"spec: {chartRef: {kind: OCIRepository, name: x}, values: {controller: {enableSnippets: true, ingressClass: {name: f5}, config: {entries: {http2: true}}}}}"),
		want: "nginx-ingress/f5 v5.3.1 --enable-snippets=true http2=true IngressClass/f5"},
	{name: "an Application's parameters count for more than its values",
		manifests: object("argoproj.io/v1alpha1", "Application", "x", `spec: {destination: {namespace: edge}, sources: [{ref: values}, {chart: ingress-nginx, targetRevision: 4.12.3, helm: {
			valueFiles: [$values/x.yaml], values: "controller: {config: {a: one, b: one}}", parameters: [{name: controller.config.b, value: two}, {name: controller.image.tag, value: v1.13.0}]}}]}`),
		want: "v1.13.0 a=one b=two unseen=1"},
	{name: "RKE2 has its own release, which takes what names no class",
		manifests: object("helm.cattle.io/v1", "HelmChartConfig", "rke2-ingress-nginx, namespace: kube-system", `spec: {valuesContent: "controller: {config: {a: one}}"}`),
		want:      "v1.15.1 a=one --watch-ingress-without-class=true"},
	{name: "a HelmChartConfig adds to its HelmChart",
		manifests: object("helm.cattle.io/v1", "HelmChart", "x", `spec: {chart: ingress-nginx, version: 4.10.1, set: {controller.config.a: one}}`) +
			object("helm.cattle.io/v1", "HelmChartConfig", "x", `spec: {valuesContent: "controller: {config: {b: two}}"}`),
		want: "ingress-nginx/nginx v1.10.1 a=one b=two"},
	{name: "the values of NGINX Gateway Fabric's chart",
		manifests: helmRelease("ngf", "nginx-gateway-fabric", "2.5.0", "values: {nginxGateway: {snippets: {enable: true}}}") + gatewayOf("a", "nginx"),
		want:      "v2.5.0 --snippets=true GatewayClass/nginx NginxProxy/edge/ngf-proxy-config unseen=0"},
}

func TestWhatAnInstallationShows(t *testing.T) {
	for _, tt := range installs {
		t.Run(tt.name, func(t *testing.T) {
			e := build(t, tt.manifests, tt.choice)
			if len(e.Proxies) != 1 {
				t.Fatalf("%d proxies", len(e.Proxies))
			}
			got := describe(e, e.Proxies[0].Controller)
			for word := range strings.FieldsSeq(tt.want) {
				start, absent := strings.CutPrefix(word, "!")
				if slices.ContainsFunc(got, func(w string) bool { return w == word || absent && strings.HasPrefix(w, start) }) == absent {
					t.Errorf("%s does not hold of %q", word, got)
				}
			}
		})
	}
}

func TestASettingOfAReleaseKeepsItsLine(t *testing.T) {
	e := build(t, `
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: edge}
spec:
  source:
    chart: ingress-nginx
    helm:
      values: |
        controller:
          config:
            hsts: false
`, "")
	p := e.Proxies[0]
	if at := p.Controller.Config["hsts"].Pos; at.Line != 12 {
		t.Errorf("hsts is at %s", at)
	}
	if owner := p.Controller.ConfigOwner; owner.Kind() != "Application" || p.Modelled[owner] {
		t.Errorf("the owner is %s, and covered: %t", owner.ID(), p.Modelled[owner])
	}
}

func TestTheReleaseInAChart(t *testing.T) {
	for given, want := range map[string]string{
		"ingress-nginx 4.8.0": "1.9.0", "ingress-nginx 4.9.1": "1.9.6", "ingress-nginx v4.13.2": "1.13.2", "ingress-nginx ~4.12.0": "1.12.8",
		"ingress-nginx *": "1.15.1", "ingress-nginx 4.99.0": "<nil>", "ingress-nginx ${V}": "<nil>",
		"nginx-ingress 1.4.1": "3.7.1", "nginx-ingress 2.2.0": "5.1.0", "nginx-ingress 2.2.2": "5.1.1", "nginx-gateway-fabric 2.1.0": "2.1.0",
	} {
		name, version, _ := strings.Cut(given, " ")
		if got := fmt.Sprint(charts[name].release(version)); got != want {
			t.Errorf("%s ships %s, want %s", given, got, want)
		}
	}
}

func TestReleasesAreThoseOfCharts(t *testing.T) {
	site := edgetest.Site(t, helmRelease("a", "shop", "1.0.0", "targetNamespace: shop")+
		object("argoproj.io/v1alpha1", "Application", "b", "spec: {source: {path: apps/b}}")+
		object("argoproj.io/v1alpha1", "ApplicationSet", "c", `spec: {template: {spec: {source: {chart: c}, destination: {namespace: "{{name}}"}}}}`))
	var got []string
	for _, r := range Releases(site.Objects) {
		got = append(got, r.Name+" in "+r.Namespace)
	}
	if want := []string{"HelmRelease/edge/a in shop", "ApplicationSet/c in "}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
