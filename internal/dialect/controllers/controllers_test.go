package controllers

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/edge/edgetest"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// object writes a manifest on one line. The metadata is what follows the name.
func object(apiVersion, kind, metadata, rest string) string {
	return fmt.Sprintf("--- \n{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}\n", apiVersion, kind, metadata, rest)
}

func ingress(name, class, annotations string) string {
	return object("networking.k8s.io/v1", "Ingress", name+", namespace: shop, annotations: {"+annotations+"}", fmt.Sprintf(
		"spec: {ingressClassName: %q, rules: [{host: %s.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}", class, name))
}

func virtualServer(name, class string) string {
	return object("k8s.nginx.org/v1", "VirtualServer", name+", namespace: shop", fmt.Sprintf("spec: {ingressClassName: %q, host: %s.example}", class, name))
}

func class(metadata, controller string) string {
	return object("networking.k8s.io/v1", "IngressClass", metadata, "spec: {controller: "+controller+"}")
}

func deployment(name, image, args string) string {
	return object("apps/v1", "Deployment", name+", namespace: edge",
		fmt.Sprintf("spec: {template: {spec: {containers: [{name: c, image: %q, args: [%s]}]}}}", "registry.example/"+image, args))
}

func helmRelease(name, chart, version, rest string) string {
	return object("helm.toolkit.fluxcd.io/v2", "HelmRelease", name+", namespace: edge", fmt.Sprintf("spec: {chart: {spec: {chart: %s, version: %q}}, %s}", chart, version, rest))
}

func gatewayOf(name, class string) string {
	return object("gateway.networking.k8s.io/v1", "Gateway", name+", namespace: shop", "spec: {gatewayClassName: "+class+", listeners: [{name: http, port: 80, protocol: HTTP}]}")
}

func gatewayClass(name, controller string) string {
	return object("gateway.networking.k8s.io/v1", "GatewayClass", name, "spec: {controllerName: "+controller+"}")
}

const (
	community, f5, ngf  = "k8s.io/ingress-nginx", "nginx.org/ingress-controller", "gateway.nginx.org/nginx-gateway-controller"
	communityImage      = "ingress-nginx/controller:v1.12.1"
	f5Image             = "nginx/nginx-ingress:5.0.0-alpine"
	ngfImage            = "nginx/nginx-gateway-fabric:2.6.7"
	byDefault           = `, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}`
	oldClass            = "kubernetes.io/ingress.class: "
	forCommunity, forF5 = "nginx.ingress.kubernetes.io/proxy-body-size: 8m", "nginx.org/client-max-body-size: 8m"
	forALB              = "alb.ingress.kubernetes.io/scheme: internal"
)

func build(t *testing.T, manifests, choice string) *edge.Edge {
	t.Helper()
	site := edgetest.Site(t, manifests)
	site.Unseen = Releases(site.Objects)
	var opts Options
	for name := range strings.FieldsSeq(choice) {
		c, err := ParseChoice(name)
		if err != nil {
			t.Fatal(err)
		}
		opts.Choices = append(opts.Choices, c)
	}
	return Build(site, opts)
}

// shares tells who has each route: a controller, "foreign", or the severity of its being unclaimed.
func shares(e *edge.Edge) string {
	var all []string
	for _, o := range slices.DeleteFunc(slices.Clone(e.Site.Objects.All()), func(o *kube.Object) bool { return !edge.IsRoute(o) }) {
		var fates []string
		for _, p := range e.Proxies {
			if p.Modelled[o] {
				fates = append(fates, p.Controller.Name)
			}
		}
		if slices.ContainsFunc(e.Foreign, func(f edge.Foreign) bool { return f.Object == o }) {
			fates = append(fates, "foreign")
		}
		for _, f := range e.Findings {
			if f.Object == o.ID() && f.Rule == edge.Unclaimed.ID {
				fates = append(fates, string(f.Severity))
			}
		}
		all = append(all, o.Name()+"="+strings.Join(fates, "+"))
	}
	return strings.Join(all, " ")
}

var selections = []struct{ name, manifests, choice, want string }{
	{name: "ingress-nginx takes every class that names it, and only its own annotation",
		manifests: class("internal", community) + class("nginx", community) + ingress("a", "internal", "") + ingress("b", "", oldClass+"nginx") + ingress("c", "", oldClass+"internal"),
		want:      "a=ingress-nginx/nginx b=ingress-nginx/nginx c=warning"},
	{name: "an annotation that the flag does not match is an error where the flag is seen",
		manifests: deployment("c", communityImage, "") + class("public", community) + ingress("a", "", oldClass+"public") + ingress("b", "public", ""),
		want:      "a=error b=ingress-nginx/public"},
	{name: "ingress-nginx goes by the field and F5 by the annotation",
		manifests: class("nginx", community) + class("f5", f5) + ingress("a", "nginx", oldClass+"f5") + ingress("b", "f5", oldClass+"other"),
		want:      "a=ingress-nginx/nginx+nginx-ingress/f5 b=error"},
	{name: "the default class is not given beside the annotation",
		manifests: class("nginx"+byDefault, community) + ingress("a", "", "") + ingress("b", "", oldClass+"traefik"),
		want:      "a=ingress-nginx/nginx b=foreign"},
	{name: "of two defaults of one age the first by name counts",
		manifests: class("nginx"+byDefault, community) + class("f5"+byDefault, f5) + ingress("a", "", ""), want: "a=nginx-ingress/f5"},
	{name: "no class and no default is an error", manifests: class("nginx", community) + ingress("a", "", ""), want: "a=error"},
	{name: "another controller may take what names no class",
		manifests: class("nginx", community) + helmRelease("traefik", "traefik", "1.0.0", "") + ingress("a", "", "") + ingress("b", "", forALB), want: "a=warning b=foreign"},
	{name: "a flag takes what names no class",
		manifests: deployment("c", communityImage, "--watch-ingress-without-class") + ingress("a", "", ""), want: "a=ingress-nginx/nginx"},
	{name: "releases before 1.0 took what names no class",
		manifests: deployment("c", "nginx-ingress-controller:0.26.1", "") + ingress("a", "", ""), want: "a=ingress-nginx/nginx"},
	{name: "a class is taken by its name under a flag",
		manifests: deployment("c", communityImage, "--ingress-class, public, --ingress-class-by-name=true") + class("public", "other.example/x") + ingress("a", "public", ""),
		want:      "a=ingress-nginx/public"},
	{name: "a slip is an error and another class may be installed elsewhere",
		manifests: class("nginx", community) + ingress("a", "ngnix", "") + ingress("b", "ingress-nginx", "") + ingress("c", "public", "") + ingress("d", "nginx2", ""),
		want:      "a=error b=error c=warning d=warning"},
	{name: "an absent class is an error where the source installs the controller and hides nothing",
		manifests: helmRelease("x", "ingress-nginx", "4.12.1", "") + ingress("a", "public", ""), want: "a=error"},
	{name: "an unseen release may install an absent class",
		manifests: helmRelease("x", "ingress-nginx", "4.12.1", "") + helmRelease("z", "platform", "1.0.0", "") + ingress("a", "public", ""), want: "a=warning"},
	{name: "unseen values may name any class",
		manifests: helmRelease("x", "ingress-nginx", "4.12.1", "valuesFrom: [{kind: Secret, name: v}]") + ingress("a", "public", forCommunity), want: "a=ingress-nginx/public"},
	{name: "two releases are two controllers",
		manifests: helmRelease("x", "ingress-nginx", "4.12.1", "values: {controller: {ingressClassResource: {name: internal, default: true, controllerValue: k8s.io/internal}}}") +
			helmRelease("z", "ingress-nginx", "4.12.1", "values: {controller: {ingressClassResource: {name: external, controllerValue: k8s.io/external}}}") +
			ingress("a", "", "") + ingress("b", "external", ""),
		want: "a=ingress-nginx/internal b=ingress-nginx/external"},
	{name: "two controllers of one class both serve, under two names",
		manifests: deployment("x", communityImage, "") + deployment("z", communityImage, "") + ingress("a", "nginx", ""),
		want:      "a=ingress-nginx/nginx/Deployment/edge/x+ingress-nginx/nginx/Deployment/edge/z"},
	{name: "a namespace that is not watched",
		manifests: deployment("c", communityImage, `"--watch-namespace=$(POD_NAMESPACE)"`) + ingress("a", "nginx", ""), want: "a=error"},
	{name: "F5 watches a list of namespaces",
		manifests: deployment("c", f5Image, `"-watch-namespace=blog,shop"`) + ingress("a", "nginx", ""), want: "a=nginx-ingress/nginx"},
	{name: "a namespace without the label",
		manifests: deployment("c", communityImage, "--watch-namespace-selector=open=yes") + object("v1", "Namespace", "shop", "") + ingress("a", "nginx", ""), want: "a=error"},
	{name: "a namespace that is not in the source may have the label",
		manifests: deployment("c", communityImage, "--watch-namespace-selector=open=yes") + ingress("a", "nginx", ""), want: "a=ingress-nginx/nginx"},
	{name: "a VirtualServer needs no class",
		manifests: class("f5", f5) + class("nginx", community) + virtualServer("a", "") + virtualServer("b", "nginx"), want: "a=nginx-ingress/f5 b=error"},
	{name: "a VirtualServer implies F5 beside ingress-nginx",
		manifests: class("nginx", community) + virtualServer("a", "") + ingress("b", "nginx", ""), want: "a=nginx-ingress/nginx b=ingress-nginx/nginx"},
	{name: "custom resources can be turned off", manifests: deployment("c", f5Image, "-enable-custom-resources=false") + virtualServer("a", ""), want: "a=error"},
	{name: "the class of another controller is no fault, whatever the annotations",
		manifests: class("alb", "ingress.k8s.aws/alb") + ingress("a", "alb", "") + ingress("b", "alb", forCommunity), want: "a=foreign b=foreign"},
	{name: "annotations tell the controller of a whole class",
		manifests: ingress("a", "public", forF5) + ingress("b", "public", "") + ingress("c", "private", "") + ingress("d", "nginx", ""),
		want:      "a=nginx-ingress/public b=nginx-ingress/public c=foreign d=ingress-nginx/nginx"},
	{name: "with nothing in sight it is ingress-nginx", manifests: ingress("a", "", ""), want: "a=ingress-nginx/nginx"},
	{name: "with another controller in sight it is not", manifests: ingress("a", "", "") + ingress("b", "traefik", ""), want: "a=foreign b=foreign"},
	{name: "a choice counts for more than annotations",
		manifests: ingress("a", "public", forCommunity) + ingress("b", "alb", ""), choice: "nginx-ingress", want: "a=nginx-ingress/public b=foreign"},
	{name: "a class counts for more than a choice",
		manifests: class("nginx", community) + ingress("a", "nginx", "") + ingress("b", "public", ""), choice: "ingress-nginx", want: "a=ingress-nginx/nginx b=warning"},
	{name: "a class that is filled in later is no fault",
		manifests: class("nginx", community) + ingress("a", "${CLASS}", "") + ingress("b", "${CLASS:=nginx}", ""), want: "a=foreign b=ingress-nginx/nginx"},
	{name: "a GatewayClass tells the controller",
		manifests: gatewayClass("x", ngf) + gatewayClass("nginx-not", "other.example/x") + gatewayOf("a", "x") + gatewayOf("b", "nginx-not"),
		want:      "a=gateway-fabric/x b=gateway-api/nginx-not"},
	{name: "without one its name does", manifests: gatewayOf("a", "nginx") + gatewayOf("b", "public"), want: "a=gateway-fabric/nginx b=gateway-api/public"},
	{name: "a choice stands in for a GatewayClass",
		manifests: gatewayOf("a", "public") + gatewayOf("b", "istio"), choice: "gateway-fabric", want: "a=gateway-fabric/public b=gateway-api/istio"},
	{name: "NGINX Gateway Fabric takes one class",
		manifests: deployment("c", ngfImage, "controller, --gatewayclass=x") + gatewayClass("x", ngf) + gatewayClass("z", ngf) + gatewayOf("a", "x") + gatewayOf("b", "z"),
		want:      "a=gateway-fabric/x b=error"},
	{name: "a slip in a Gateway's class", manifests: gatewayClass("nginx", ngf) + gatewayOf("a", "ngnix"), want: "a=error"},
	{name: "a Gateway in a namespace that is not watched",
		manifests: deployment("c", ngfImage, "controller, --watch-namespaces=blog") + gatewayOf("a", "nginx"), want: "a=error"},
	{name: "a route in a namespace that is not watched",
		manifests: deployment("c", ngfImage, "controller, --watch-namespaces=shop") + gatewayOf("a", "nginx") +
			object("gateway.networking.k8s.io/v1", "HTTPRoute", "b, namespace: blog", "spec: {parentRefs: [{name: a, namespace: shop}]}"),
		want: "a=gateway-fabric/nginx b=error"},
	{name: "a chart makes the class and Gateways",
		manifests: helmRelease("x", "nginx-gateway-fabric", "2.6.7", "values: {gateways: [{name: b, spec: {listeners: []}}]}") + gatewayOf("a", "nginx"),
		want:      "a=gateway-fabric/nginx b=gateway-fabric/nginx"},
}

func TestWhoTakesARoute(t *testing.T) {
	for _, tt := range selections {
		t.Run(tt.name, func(t *testing.T) {
			if got := shares(build(t, tt.manifests, tt.choice)); got != tt.want {
				t.Errorf("got  %s\nwant %s", got, tt.want)
			}
		})
	}
}

func TestFaultsOfClasses(t *testing.T) {
	for _, tt := range []struct{ name, manifests, want string }{
		{"a class names another controller than the one that runs",
			deployment("c", communityImage, "") + class("nginx", "k8s.io/nginx-ingress") + ingress("a", "nginx", ""), "error unclaimed-route IngressClass/nginx"},
		{"a class is left from the controller before",
			deployment("c", f5Image, "") + class("nginx", community) + ingress("a", "nginx", ""), "error unclaimed-route IngressClass/nginx"},
		{"a second class has no controller in the source",
			deployment("c", communityImage, "") + class("nginx", community) + class("two", community+"-2") + ingress("a", "two", ""), "warning unclaimed-route IngressClass/two"},
		{"two classes are the default", class("nginx"+byDefault, community) + class("f5"+byDefault, f5), "warning route-conflict IngressClass/f5"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var got []string
			for _, f := range build(t, tt.manifests, "").Findings {
				got = append(got, fmt.Sprintf("%s %s %s", f.Severity, f.Rule, f.Object))
			}
			if strings.Join(got, "; ") != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestADeletedClassIsNotAssumedBack(t *testing.T) {
	site := edgetest.Site(t, ingress("a", "nginx", forCommunity))
	site.Earlier = edgetest.Site(t, class("nginx", community)).Objects
	if got := shares(Build(site, Options{})); got != "a=warning" {
		t.Errorf("got %s", got)
	}
}

func TestAHostWithAPlaceholderIsServedUnderItsStandIn(t *testing.T) {
	site := edgetest.Site(t, strings.Replace(ingress("a", "nginx", ""), "a.example", `"a.${SECRET_DOMAIN}"`, 1))
	p := Build(site, Options{}).Proxies[0]
	if !p.Modelled[site.Objects.All()[0]] || len(p.Faults) > 0 {
		t.Errorf("the Ingress of the source is not covered, or has the faults %v", p.Faults)
	}
	edgetest.Holds(t, p, `- {request: {url: "http://`+StandIn("a.${SECRET_DOMAIN}")+`/"}, expect: {backend: "shop/web:80"}}`)
}

func TestEverySpellingOfAPlaceholderHasOneStandIn(t *testing.T) {
	for _, host := range []string{"a.${MY_DOMAIN}", "a.$MY_DOMAIN", "a.$(MY_DOMAIN)", "a.${my_domain}", "a.${MY_DOMAIN/./-}"} {
		if got := StandIn(host); got != "a.my-domain" {
			t.Errorf("%s gives %s", host, got)
		}
	}
}

func TestOnlyHostsAndDefaultsAreFilledInOtherValues(t *testing.T) {
	for value, want := range map[string]string{
		"https://auth.${DOMAIN}/x":      "https://auth.domain/x",
		"https://${AUTH_HOST}/x":        "https://auth-host/x",
		"https://${host}${request_uri}": "https://${host}${request_uri}",
		"${LAN_CIDR}":                   "${LAN_CIDR}",
		"${SIZE:=8m}":                   "8m",
		"$${SIZE:=8m}":                  "$${SIZE:=8m}",
	} {
		if got := fill(value, false); got != want {
			t.Errorf("%s gives %s, want %s", value, got, want)
		}
	}
}

func TestNoFieldOfAnotherTypeMakesBuildPanic(t *testing.T) {
	const sample = 6 // The seeds are much alike, and each takes a hundred builds.
	for some := range slices.Chunk(seeds(), sample) {
		site := edgetest.Site(t, some[0])
		for _, o := range site.Objects.All() {
			o.Walk(func(n *kube.Node) {
				was := *n
				for _, other := range []kube.Type{kube.Null, kube.List} {
					*n = kube.Node{Key: was.Key, Type: other, Pos: was.Pos}
					if e := Build(&edge.Site{Objects: kube.NewSet(site.Objects.All())}, Options{}); slices.ContainsFunc(e.Findings, func(f finding.Finding) bool { return f.Line == 0 }) {
						t.Errorf("without %q a finding has no line: %v", was.Key, e.Findings)
					}
				}
				*n = was
			})
		}
	}
}

func seeds() (all []string) {
	for _, tt := range selections {
		all = append(all, tt.manifests)
	}
	for _, tt := range installs {
		all = append(all, tt.manifests)
	}
	return all
}

func FuzzBuild(f *testing.F) {
	for _, manifests := range seeds() {
		f.Add(manifests)
	}
	f.Fuzz(func(t *testing.T, manifests string) {
		objects, _ := kube.Parse(source.FileText("manifests.yaml", []byte(manifests)))
		run := func() string {
			return shares(Build(&edge.Site{Objects: kube.NewSet(objects), Unseen: Releases(kube.NewSet(objects))}, Options{}))
		}
		if first, second := run(), run(); first != second {
			t.Errorf("two runs differ:\n%s\n%s", first, second)
		}
	})
}
