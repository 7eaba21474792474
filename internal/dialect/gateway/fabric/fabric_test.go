package fabric

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/edge/edgetest"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// The expectations of this file are model-labelled: they are read from the controller's source.

// Each object takes one line, and the first of a test is on line 1.
var (
	base = []string{
		object("gateway.networking.k8s.io/v1", "GatewayClass", "nginx", `controllerName: gateway.nginx.org/nginx-gateway-controller`),
		object("gateway.networking.k8s.io/v1", "Gateway", "edge", `gatewayClassName: nginx, infrastructure: {parametersRef: {group: gateway.nginx.org, kind: NginxProxy, name: own}}, `+
			`listeners: [{name: http, port: 80, protocol: HTTP}, {name: https, port: 443, protocol: HTTPS, hostname: "*.example", tls: {certificateRefs: [{name: tls}]}}]`),
		service("web", ""), service("other", ""),
	}
	plain = httpRoute("web", toWeb)
)

const (
	toWeb   = `backendRefs: [{name: web, port: 80}]`
	toOther = `backendRefs: [{name: other, port: 80}]`
	ofRoute = `{group: gateway.networking.k8s.io, kind: HTTPRoute, name: web}`
	ofEdge  = `{group: gateway.networking.k8s.io, kind: Gateway, name: edge}`
	ofWeb   = `{group: "", kind: Service, name: web}`
)

func object(version, kind, name, spec string) string {
	return fmt.Sprintf("--- {apiVersion: %s, kind: %s, metadata: {name: %s, namespace: shop}, spec: {%s}}", version, kind, name, spec)
}

func service(name, more string) string {
	return object("v1", "Service", name, more+"ports: [{port: 80}]")
}
func own(kind, name, spec string) string { return object(group+"/v1alpha1", kind, name, spec) }

func httpRoute(name string, rules ...string) string {
	return object("gateway.networking.k8s.io/v1", "HTTPRoute", name, "parentRefs: [{name: edge}], hostnames: [shop.example], rules: [{"+strings.Join(rules, "}, {")+"}]")
}

func backendTLS(name, target, validation string) string {
	return object("gateway.networking.k8s.io/v1", "BackendTLSPolicy", name, "targetRefs: ["+target+"], validation: {hostname: web.example, "+validation+"}")
}

func filtered(kind, name string) string {
	return httpRoute("web", toWeb+", filters: [{type: ExtensionRef, extensionRef: {group: gateway.nginx.org, kind: "+kind+", name: "+name+"}}]")
}

// A setup is some objects beside the base, for a controller of a release with some flags.
type setup struct {
	objects       []string
	release, flag string
	unseen        bool
}

func of(objects ...string) setup { return setup{objects: objects} }

func (s setup) with(flag string) setup  { s.flag = flag; return s }
func (s setup) at(release string) setup { s.release = release; return s }

func (s setup) predict(t testing.TB) *edge.Proxy {
	site := edgetest.Site(t, strings.Join(slices.Concat(s.objects, base), "\n"))
	c := &edge.Controller{Version: Newest(), Flags: map[string]*kube.Node{s.flag: {Value: "true"}}}
	if s.release != "" {
		c.Version = semver.MustParse(s.release)
	}
	if s.unseen {
		c.Unseen = []finding.Unknown{{Reason: "the flags"}}
	}
	return Translate(site, c, gateway.Resolve(site).Gateways[0], catalog.Version{})
}

func TestOutcomes(t *testing.T) {
	regexes := of(httpRoute("web", toWeb+`, matches: [{path: {value: /a}}]`, toOther+`, matches: [{path: {type: RegularExpression, value: /a/b}}]`))
	for _, c := range []struct {
		name            string
		setup           setup
		request, expect string
	}{
		{"a route's timeout replaces the Gateway's, and the others are inherited",
			of(plain, own("ProxySettingsPolicy", "a", "targetRefs: ["+ofEdge+"], timeout: {read: 5s, send: 6s}"), own("ProxySettingsPolicy", "b", "targetRefs: ["+ofRoute+"], timeout: {read: 7s}, buffering: {disable: true}")),
			"/", `settings: {proxy_read_timeout: 7s, proxy_send_timeout: 6s, proxy_buffering: "off"}`},
		{"a rate limit holds behind the matcher",
			of(httpRoute("web", toWeb+", matches: [{method: GET}]"), own("RateLimitPolicy", "a", "targetRefs: ["+ofRoute+"], rateLimit: {local: {rules: [{rate: 5r/s, key: $uri, burst: 2}]}}")),
			"/", `settings: {limit_req: zone=shop_rl_a_rule0 burst=2}`},
		{"upstreams are balanced and kept alive by default", of(plain), "/", `settings: {load_balancing: random two least_conn, upstream_keepalive: "16"}`},
		{"a hash has its key", of(plain, own("UpstreamSettingsPolicy", "a", "targetRefs: ["+ofWeb+"], loadBalancingMethod: hash consistent, hashMethodKey: $uri")),
			"/", `settings: {load_balancing: hash $uri consistent}`},
		{"a BackendTLSPolicy names the host to verify", of(plain, backendTLS("a", ofWeb, "wellKnownCACertificates: System")),
			"/", `backend: "shop/web:80", settings: {proxy_ssl_name: web.example, proxy_ssl_verify: "on"}`},
		{"one whose CA is not there makes the backend invalid", of(plain, backendTLS("a", ofWeb, `caCertificateRefs: [{group: "", kind: ConfigMap, name: ca}]`)), "/", `status: 500`},
		{"an ExternalName is the Host", of(httpRoute("web", "backendRefs: [{name: out, port: 80}]"), service("out", "type: ExternalName, externalName: out.example, "),
			own("NginxProxy", "own", "dnsResolver: {addresses: [{type: IPAddress, value: 192.0.2.53}]}")), "/", `backend: "shop/out:80", upstreamHeaders: {Host: out.example}`},
		{"the heavier backend is the answer", of(httpRoute("web", "backendRefs: [{name: web, port: 80}, {name: other, port: 80, weight: 2}]")), "/", `backend: "shop/other:80"`},
		{"an IPv6 Gateway takes no IPv4", of(plain, own("NginxProxy", "own", "ipFamily: ipv6")), "/", `status: 444`},
		{"the older flag allows a SnippetsFilter", of(filtered("SnippetsFilter", "a"), own("SnippetsFilter", "a", `snippets: [{context: http.server.location, value: "return 418;"}]`)).with("snippets-filters"), "/", `status: 418`},
		{"a snippet can pass to a backend of weight 0", of(strings.Replace(filtered("SnippetsFilter", "a"), "80}", "80}, {name: other, port: 80, weight: 0}", 1),
			own("SnippetsFilter", "a", `snippets: [{context: http.server, value: "location /a { proxy_pass http://shop_other_80; }"}]`)).with("snippets"), "/a", `backend: "shop/other:80"`},
		{"a mirror of a small share shows", of(httpRoute("web", toWeb+", filters: [{type: RequestMirror, requestMirror: {backendRef: {name: other, port: 80}, percent: 20}}]")),
			"/a", `settings: {mirrors: "20% to shop/other:80", "mirror 1: upstreamURI": /a}`},
		{"a rewrite does not get past a missing backend", of(httpRoute("web", "backendRefs: [{name: gone, port: 80}], filters: [{type: URLRewrite, urlRewrite: {path: {type: ReplaceFullPath, replaceFullPath: /x}}}]")), "/", `status: 500`},
		{"a regex beats a prefix", regexes, "/a/b", `backend: "shop/other:80"`},
		{"before 2.5 a prefix beats a regex", regexes.at("2.4.2"), "/a/b", `backend: "shop/web:80"`},
		{"before 2.5 a regex is not anchored", regexes.at("2.4.2"), "/x/a/b", `backend: "shop/other:80"`},
		{"before 2.2 a regex drops its rule", regexes.at("2.1.4"), "/x/a/b", `status: 404`},
		{"before 2.4 connections are not kept", of(plain).at("2.3.0"), "/", `upstreamHeaders: {Connection: close}`},
		{"before 1.5 there is no X-Real-IP", of(plain).at("1.4.0"), "/", `upstreamHeaders: {X-Real-IP: null, X-Forwarded-For: 192.0.2.1}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			edgetest.Holds(t, c.setup.predict(t), fmt.Sprintf(`- {request: {url: "http://shop.example%s"}, expect: {%s}}`, c.request, c.expect))
		})
	}
}

func TestOnlyTheRequestsConcernedAreUnknown(t *testing.T) {
	header := func(name, more string) string { return ", matches: [{headers: [{name: " + name + ", " + more + "}]}]" }
	at := func(path string) string { return ", matches: [{path: {value: " + path + "}}]" }
	two := httpRoute("web", toWeb+at("/a"))
	rest := httpRoute("rest", toOther+at("/b"))
	for _, c := range []struct {
		name           string
		setup          setup
		unknown, known string
	}{
		{"two routes of no known age both match", of(httpRoute("a", toWeb+header("A", "value: x")), httpRoute("b", toOther+header("B", "value: x"))), `/", headers: {A: x, B: x}`, `/", headers: {B: x}`},
		{"a regex with a back-reference is tried", of(httpRoute("a", toWeb+header("A", `type: RegularExpression, value: '(.)\1'`))), `/", headers: {A: x}`, `/"`},
		{"a repeated name is moved in the query", of(httpRoute("a", toWeb+", matches: [{method: GET}], filters: [{type: URLRewrite, urlRewrite: {path: {type: ReplaceFullPath, replaceFullPath: /x}}}]")), `/?a=1&b=2&a=3"`, `/?a=1&b=2&c=3"`},
		{"a policy of another kind", of(two, rest, own("WAFPolicy", "a", "targetRefs: ["+ofRoute+"]")), `/a"`, `/b"`},
		{"two policies of no known age conflict", of(two, rest, own("ClientSettingsPolicy", "a", "targetRef: "+ofRoute+", body: {maxSize: 1k}"), own("ClientSettingsPolicy", "b", "targetRef: "+ofRoute+", body: {maxSize: 2k}")), `/a"`, `/b"`},
		{"a placeholder in a backend", of(httpRoute("web", `backendRefs: [{name: "${APP}", port: 80}]`+at("/a")), rest), `/a"`, `/b"`},
		{"an InferencePool", of(httpRoute("web", `backendRefs: [{group: inference.networking.k8s.io, kind: InferencePool, name: p}]`+at("/a")), rest), `/a"`, `/b"`},
		{"a JWT on NGINX Plus", of(filtered("AuthenticationFilter", "a"), own("AuthenticationFilter", "a", "type: JWT"), rest).with("nginx-plus"), `/a"`, `/b"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			results := edgetest.Run(t, c.setup.predict(t), fmt.Sprintf("- {request: {url: \"http://shop.example%s}}\n- {request: {url: \"http://shop.example%s}}", c.unknown, c.known), nil)
			if results[0].Unknown == nil || results[1].Unknown != nil {
				t.Errorf("unknown are %v and %v, want only the first", results[0].Unknown, results[1].Unknown)
			}
		})
	}
}

func TestFaults(t *testing.T) {
	path := func(match string) string { return httpRoute("web", toWeb+", matches: [{path: {"+match+"}}]") }
	snippet := func(context, value string) string {
		return own("SnippetsFilter", "office", `snippets: [{context: `+context+`, value: "`+value+`"}]`)
	}
	body := func(name, target, size string) string {
		return own("ClientSettingsPolicy", name, "targetRef: "+target+", body: {maxSize: "+size+"}")
	}
	uses := filtered("SnippetsFilter", "office")
	for _, c := range []struct {
		name  string
		setup setup
		// want is the line, the severity and the rule of the one finding, and says is in its message or its fix.
		want, says string
	}{
		{"a sound route", of(plain, body("a", ofRoute, "1k")), "", ""},
		{"a regex with a count", of(path(`type: RegularExpression, value: "/v[0-9]{2}"`)), "1 error rejected-route", `"/v[0-9]{2}"`},
		{"a regex with a caret", of(path(`type: RegularExpression, value: ^/a`)), "1 error rejected-route", `write "/a"`},
		{"a glob in a prefix", of(path(`value: /a/*`)), "1 error misread-route-path", "plain text"},
		{"a regex that takes the internal locations", of(httpRoute("web", toWeb+", matches: [{path: {type: RegularExpression, value: /.*}}]"), httpRoute("get", toWeb+", matches: [{method: GET}]")), "1 error misread-route-path", "/_ngf-internal-rule1-route0"},
		{"a prefix redirect behind the matcher", of(httpRoute("web", "matches: [{method: GET}], filters: [{type: RequestRedirect, requestRedirect: {path: {type: ReplacePrefixMatch, replacePrefixMatch: /new}}}]")), "1 error misread-route-path", `"/new"`},
		{"timeouts", of(httpRoute("web", toWeb+", timeouts: {request: 1s}")), "1 warning rejected-route", "ProxySettingsPolicy"},
		{"a split in a route with a dot", of(httpRoute("a.b", "backendRefs: [{name: web, port: 80}, {name: other, port: 80}]")), "1 error broken-controller-config", `"a.b"`},
		{"a misspelt filter", of(filtered("SnippetsFilter", "ofice"), snippet("http", "gzip on;")).with("snippets"), "1 error unresolved-route-reference", "write name: office"},
		{"snippets with no flag", of(uses, snippet("http", "gzip on;")), "1 error refused-snippet", "--snippets"},
		{"snippets where the flags are not seen", setup{objects: []string{uses, snippet("http", "gzip on;")}, unseen: true}, "1 warning refused-snippet", "--snippets"},
		{"a snippet that repeats a line of the image", of(uses, snippet("http", "sendfile off;")).with("snippets"), "2 error broken-controller-config", "sendfile"},
		{"a snippet that repeats a default", of(uses, snippet("http.server.location", "proxy_http_version 1.1;")).with("snippets"), "2 error broken-controller-config", "proxy_http_version"},
		{"a snippet that repeats a policy", of(uses, body("a", ofRoute, "1k"), snippet("http.server.location", "client_max_body_size 2k;")).with("snippets"), "3 error broken-controller-config", "client_max_body_size"},
		{"a snippet that passes to an upstream which no rule brings", of(uses, snippet("http.server", "location /a { proxy_pass http://shop_other_80/; }")).with("snippets"), "2 error broken-controller-config", "shop/other:80"},
		{"a size in another unit", of(plain, body("a", ofRoute, "10Mi")), "2 error rejected-route", `"10Mi"`},
		{"two policies on one field", of(plain, body("a", ofEdge, "1k"), body("b", ofEdge, "2k")), "3 error route-conflict", "ClientSettingsPolicy shop/a"},
		{"two policies that agree", of(plain, body("a", ofEdge, "1k"), body("b", ofEdge, "1k")), "3 warning route-conflict", "body.maxSize"},
		{"a policy of a route that shares a path", of(plain, httpRoute("get", toOther+", matches: [{method: GET}]"), body("a", ofRoute, "1k")), "3 error route-conflict", "HTTPRoute shop/get"},
		{"a policy with a misspelt target", of(httpRoute("website", toWeb), body("a", strings.Replace(ofRoute, "web", "websit", 1), "1k")), "2 error unresolved-route-reference", "write name: website"},
		{"a policy that the release lacks", of(plain, own("RateLimitPolicy", "a", "targetRefs: ["+ofRoute+"]")).at("2.3.0"), "2 error rejected-route", "from 2.4"},
		{"busy buffers that are too small", of(plain, own("ProxySettingsPolicy", "a", "targetRefs: ["+ofRoute+"], buffering: {bufferSize: 8k, busyBuffersSize: 8k}")), "2 error rejected-route", "busyBuffersSize"},
		{"backends that differ in TLS", of(httpRoute("web", "backendRefs: [{name: web, port: 80}, {name: other, port: 80}]"), backendTLS("a", ofWeb, "wellKnownCACertificates: System")), "1 error rejected-route", `"other"`},
		{"an NginxProxy that trusts nobody", of(own("NginxProxy", "own", "rewriteClientIP: {mode: XForwardedFor}"), plain), "1 error rejected-route", "trustedAddresses"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var got, text []string
			for _, f := range c.setup.predict(t).Faults {
				got, text = append(got, fmt.Sprint(f.Line, " ", f.Severity, " ", f.Rule)), append(text, f.Message, f.Fix)
			}
			if strings.Join(got, "; ") != c.want || !strings.Contains(strings.Join(text, "\n"), c.says) {
				t.Errorf("got %q %q, want %q with %q", got, text, c.want, c.says)
			}
		})
	}
}

func TestARewriteBehindAMatchLeavesItsRouteDecided(t *testing.T) {
	p := of(httpRoute("web", toWeb+", matches: [{method: GET}], filters: [{type: URLRewrite, urlRewrite: {path: {type: ReplaceFullPath, replaceFullPath: /x}}}]")).predict(t)
	if i := slices.IndexFunc(slices.Collect(syntax.Walk(p.Routes[0].Locations)), edge.LeavesUndecided); i >= 0 {
		t.Errorf("directive %d is a mark:\n%s", i, syntax.Format(p.Routes[0].Locations))
	}
}

func TestAnotherPathLeavesTheLocationsOfAMatchAsTheyAre(t *testing.T) {
	matched := httpRoute("web", toWeb+", matches: [{path: {value: /a}, method: GET}]")
	location := func(s setup) string { return string(syntax.Format(s.predict(t).Routes[0].Locations)) }
	longer := httpRoute("z", toOther+", matches: [{path: {value: /longer}}]")
	p := of(matched, longer).predict(t)
	i := slices.IndexFunc(p.Routes, func(r *edge.Route) bool { return r.Path == "/a" })
	if before, after := location(of(matched)), string(syntax.Format(p.Routes[i].Locations)); before != after || before == "" {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}

func FuzzTranslateIsDeterministic(f *testing.F) {
	files, _ := filepath.Glob("testdata/*/manifests.yaml")
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data, uint16(0))
	}
	f.Fuzz(func(t *testing.T, data []byte, spoilt uint16) {
		objects, _ := kube.Parse(source.FileText("manifests.yaml", data))
		// One field becomes text, which is what bytes that change at random seldom manage.
		for _, o := range objects {
			o.Walk(func(n *kube.Node) {
				if spoilt--; spoilt == 0 {
					n.Type, n.Value, n.Children = kube.String, "$x (", nil
				}
			})
		}
		site := &edge.Site{Objects: kube.NewSet(objects)}
		if gateway.Resolve(site).Gateways == nil {
			return
		}
		show := func(p *edge.Proxy) string {
			return fmt.Sprint(string(syntax.Format(p.HTTP())), p.Faults, p.Assumptions)
		}
		if first, second := show(predict(site)), show(predict(site)); first != second {
			t.Errorf("first:\n%s\nsecond:\n%s", first, second)
		}
	})
}

func BenchmarkTranslate(b *testing.B) {
	const routes = 10_000
	objects := slices.Clone(base)
	for i := range routes {
		route := httpRoute(fmt.Sprint("r", i), toWeb, toOther+", matches: [{headers: [{name: X-Canary, value: 'on'}]}]")
		objects = append(objects, strings.Replace(route, "shop.example", fmt.Sprint("h", i, ".example"), 1))
	}
	site := edgetest.Site(b, strings.Join(objects, "\n"))
	gw := gateway.Resolve(site).Gateways[0]
	for b.Loop() {
		Translate(site, &edge.Controller{Version: Newest()}, gw, catalog.Version{})
	}
}
