package standard

import (
	"fmt"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/edge/edgetest"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
)

func TestMain(m *testing.M) { edgetest.Main(m) }

const plainListener = `{name: http, port: 80, protocol: HTTP}`

// manifests gives a Gateway with some listeners, the Services a, b and c, and more objects.
func manifests(listeners string, objects ...string) string {
	all := []string{object("Gateway", "gw", "gatewayClassName: other, listeners: ["+listeners+"]")}
	for _, name := range []string{"a", "b", "c"} {
		all = append(all, "{apiVersion: v1, kind: Service, metadata: {name: "+name+", namespace: ns}, spec: {ports: [{name: web, port: 80}]}}")
	}
	text := strings.Join(append(all, objects...), "\n---\n")
	for _, name := range []string{"a", "b", "c"} {
		text = strings.ReplaceAll(text, "TO_"+name, "backendRefs: [{name: "+name+", port: 80}]")
	}
	return strings.ReplaceAll(text, "\t", " ")
}

func object(kind, name, spec string) string {
	version := gateway.Group + "/v1"
	if strings.HasSuffix(kind, "TrafficPolicy") || kind == "SecurityPolicy" {
		version = "gateway.envoyproxy.io/v1alpha1"
	}
	return "{apiVersion: " + version + ", kind: " + kind + ", metadata: {name: " + name + ", namespace: ns}, spec: {" + spec + "}}"
}

func route(name, hosts, rules string) string {
	return object("HTTPRoute", name, "parentRefs: [{name: gw}], hostnames: ["+hosts+"], rules: ["+rules+"]")
}

const onRoute = "targetRefs: [{group: gateway.networking.k8s.io, kind: HTTPRoute, name: r}], "

func translate(site *edge.Site) (proxies []*edge.Proxy) {
	c := &edge.Controller{Product: edge.GatewayAPI, Version: semver.New(1, 5, 1, "", "")}
	for _, gw := range gateway.Resolve(site).Gateways {
		proxies = append(proxies, Translate(site, c, gw, catalog.Version{}))
	}
	return proxies
}

// scenes hold what the specification says. A line of cases is a request and its expected outcome, or "?" and a
// word of the reason why it is unknown.
var scenes = []struct{ name, manifests, cases string }{
	{"paths match by segment, and no slash is added", manifests(plainListener, route("r", "h.example", `
		{matches: [{path: {value: /api/}}], TO_a}, {matches: [{path: {type: Exact, value: /api/x/}}, {path: {type: Exact, value: /dir/}}], TO_b},
		{matches: [{path: {value: /sp%20ace}}], TO_c}`)), `
		url: "http://h.example/api" => backend: "ns/a:80", upstreamURI: /api
		url: "http://h.example/api/x" => backend: "ns/a:80"
		url: "http://h.example/api/x/" => backend: "ns/b:80"
		url: "http://h.example/api/a%3Ab?q=//" => upstreamURI: "/api/a%3Ab?q=//"
		url: "http://h.example/sp%20ace/x" => backend: "ns/c:80"
		url: "http://h.example/apix" => status: 404
		url: "http://h.example/API" => status: 404
		url: "http://h.example/dir" => status: 404
		url: "http://h.example/other", method: DELETE => status: 404
		url: "http://other.example/api" => status: 404
		url: "http://h.example/api", method: POST, bodySize: 2097152, headers: {Host: "h.example:80"} => status: 200, upstreamHeaders: {Host: "h.example:80"}
		url: "http://h.example//api" => ? normalised
		url: "http://h.example/x/../api" => ? normalised
		url: "http://h.example/api%2Fx" => ? normalised`},
	{"a failed match falls through to shorter paths and wider hosts", manifests(plainListener,
		route("r", "h.example", `{matches: [{path: {value: /api/v2}, headers: [{name: X-V, value: Two}]}], TO_a}, {matches: [{path: {value: /api}, method: POST}], TO_b}`),
		route("wide", `"*.example"`, `{matches: [{path: {value: /api/v2/deep}}], TO_c}`)), `
		url: "http://h.example/api/v2/x%3A?y", headers: {X-V: Two} => backend: "ns/a:80", upstreamURI: "/api/v2/x%3A?y"
		url: "http://h.example/api/v2", method: POST, bodySize: 10, headers: {X-V: two} => backend: "ns/b:80", upstreamMethod: null
		url: "http://h.example/api/v2/deep", method: POST => backend: "ns/b:80"
		url: "http://h.example/api/v2/deep" => backend: "ns/c:80"
		url: "http://x.y.example/api/v2/deep" => backend: "ns/c:80"
		url: "http://h.example/api/v2" => status: 404`},
	{"a method comes before headers, and those before the query", manifests(plainListener, route("r", "", `
		{matches: [{queryParams: [{name: q, value: v}]}], TO_a}, {matches: [{headers: [{name: x_h, value: "1"}]}], TO_b}, {matches: [{method: PUT}], TO_c}`)), `
		url: "http://h/?z=1&q=v" => backend: "ns/a:80"
		url: "http://h/?q=v", headers: {x_h: "1"} => backend: "ns/b:80"
		url: "http://h/?q=v", method: PUT, headers: {x_h: "1"} => backend: "ns/c:80"
		url: "http://h/?Q=v" => status: 404
		url: "http://h/?q=a%20b" => status: 404
		url: "http://h/?q=%76" => ? escaped
		url: "http://h/?q=v&q=w" => ? repeated`},
	{"a regex decides only what all engines agree on", manifests(plainListener, route("r", "", `
		{matches: [{path: {type: RegularExpression, value: "/v[0-9]+/.*"}}], TO_a}, {matches: [{path: {value: /v1}}, {path: {type: Exact, value: /v2/x}}], TO_b},
		{matches: [{path: {type: RegularExpression, value: '.*\.png'}}], TO_c}, {matches: [{path: {type: RegularExpression, value: "/look(?=a)."}}], TO_c},
		{matches: [{path: {type: RegularExpression, value: "^/h/[a-z]+$"}}], TO_b},
		{matches: [{path: {value: /h}, headers: [{type: RegularExpression, name: X-V, value: "a+"}]}], TO_a}`)), `
		url: "http://h/v2/y" => backend: "ns/a:80"
		url: "http://h/v2/x" => backend: "ns/b:80"
		url: "http://h/v1" => backend: "ns/b:80"
		url: "http://h/a.png" => backend: "ns/c:80"
		url: "http://h/none" => status: 404
		url: "http://h/h/x" => backend: "ns/b:80"
		url: "http://h/h/x", headers: {X-V: a} => ? comes first
		url: "http://h/h", headers: {X-V: aa} => backend: "ns/a:80"
		url: "http://h/h", headers: {X-V: b} => status: 404
		url: "http://h/h", headers: {X-V: ab} => ? a part
		url: "http://h/x/v2/y" => ? a part
		url: "http://h/looka" => ? syntax
		url: "http://h/v1/y" => ? comes first
		url: "http://h/v2/a.png" => ? comes first`},
	{"only requests that undated routes dispute are unknown", manifests(plainListener,
		route("one", "", `{matches: [{headers: [{name: A, value: "1"}]}, {path: {value: /both}}], TO_a}, {matches: [{path: {value: /same}}], TO_c}`),
		route("two", "", `{matches: [{headers: [{name: B, value: "1"}]}, {path: {value: /both/}}], TO_b}, {matches: [{path: {value: /same}}], TO_c}`)), `
		url: "http://h/", headers: {A: "1"} => backend: "ns/a:80"
		url: "http://h/", headers: {B: "1"} => backend: "ns/b:80"
		url: "http://h/same" => backend: "ns/c:80"
		url: "http://h/", headers: {A: "1", B: "1"} => ? older
		url: "http://h/both" => ? older`},
	{"a host reaches one listener", manifests(plainListener+`, {name: own, port: 80, protocol: HTTP, hostname: own.example},
		{name: s1, port: 443, protocol: HTTPS, hostname: "*.example", tls: {certificateRefs: [{name: one}]}},
		{name: s2, port: 443, protocol: HTTPS, hostname: own.example, tls: {certificateRefs: [{name: two}]}}`,
		object("HTTPRoute", "r", "parentRefs: [{name: gw, sectionName: http}, {name: gw, sectionName: s1}], hostnames: [own.example, x.example], rules: [{TO_a}]")), `
		url: "http://x.example/" => backend: "ns/a:80"
		url: "http://own.example/" => status: 404
		url: "https://x.example/" => backend: "ns/a:80"
		url: "https://y.example/", headers: {Host: x.example} => backend: "ns/a:80"
		url: "https://own.example/" => status: 404
		url: "https://x.example/", headers: {Host: other.test} => status: 404
		url: "https://other.test/" => status: 444
		url: "https://own.example/", headers: {Host: x.example} => ? 421`},
	{"a redirect leaves out the usual port", manifests(plainListener+", {name: alt, port: 8080, protocol: HTTP}", route("r", "", `
		{matches: [{path: {value: /host}}], filters: [{type: RequestRedirect, requestRedirect: {hostname: new.example}}]},
		{matches: [{path: {value: /tls}}], filters: [{type: RequestRedirect, requestRedirect: {scheme: https, statusCode: 308}}]},
		{matches: [{path: {value: /full}}], filters: [{type: RequestRedirect, requestRedirect: {port: 81, path: {type: ReplaceFullPath, replaceFullPath: /$new}}}]},
		{matches: [{path: {value: /cut}}], filters: [{type: RequestRedirect, requestRedirect: {path: {type: ReplacePrefixMatch, replacePrefixMatch: /}}}]}`)), `
		url: "http://h/host/x?y" => status: 302, redirect: "http://new.example/host/x?y"
		url: "http://h:8080/host" => redirect: "http://new.example:8080/host"
		url: "http://h:8080/tls" => status: 308, redirect: "https://h/tls"
		url: "http://h/full/x?y" => redirect: "http://h:81/$new?y"
		url: "http://h/cut?y" => redirect: "http://h/?y"
		url: "http://h/cut/a%20b" => redirect: "http://h/a%20b"`},
	{"a rewrite replaces whole segments", manifests(plainListener, route("r", "", `
		{matches: [{path: {value: /foo/}}], filters: [{type: URLRewrite, urlRewrite: {hostname: in.example, path: {type: ReplacePrefixMatch, replacePrefixMatch: /xyz/}}}], TO_a},
		{matches: [{path: {value: /cut}, method: GET}], filters: [{type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: ""}}}], TO_a},
		{matches: [{path: {value: /full}}], filters: [{type: URLRewrite, urlRewrite: {path: {type: ReplaceFullPath, replaceFullPath: /one}}}], TO_a}`)), `
		url: "http://h/foo" => upstreamURI: /xyz, upstreamHeaders: {Host: in.example}
		url: "http://h/foo/" => upstreamURI: /xyz/
		url: "http://h/foo/a%20b?q=%2F" => upstreamURI: "/xyz/a%20b?q=%2F"
		url: "http://h/cut" => upstreamURI: /
		url: "http://h/cut/a%20b?q" => upstreamURI: "/a%20b?q"
		url: "http://h/full/x?q" => upstreamURI: "/one?q"
		url: "http://h/foo/a%3Ab" => upstreamURI: "/xyz/a%3Ab"`},
	{"headers are set, added and removed", manifests(plainListener, route("r", "", `{TO_a, filters: [
		{type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: X-Set, value: $host}], add: [{name: X-Add, value: new}], remove: [x-drop]}},
		{type: ResponseHeaderModifier, responseHeaderModifier: {set: [{name: X-Set, value: s}], add: [{name: X-Add, value: new}], remove: [x-drop]}}]}`)), `
		url: "http://h/", headers: {X-Set: old, X-Add: old, X-Drop: old} => upstreamHeaders: {X-Set: $host, X-Add: "old,new", X-Drop: null, Host: h}
		url: "http://h/" => upstreamHeaders: {X-Add: new}
		url: "http://h/", given: {backendStatus: 404, backendHeaders: {X-Set: old, X-Add: old, X-Drop: old}} => responseHeaders: {X-Set: s, X-Add: "old, new", X-Drop: null}`},
	{"an invalid backend answers 500", manifests(plainListener, route("r", "", `
		{matches: [{path: {value: /gone}}], backendRefs: [{name: gone, port: 80}]}, {matches: [{path: {value: /none}}]},
		{matches: [{path: {value: /zero}}], backendRefs: [{name: a, port: 80, weight: 0}, {name: b, port: 80}]},
		{matches: [{path: {value: /idle}}], backendRefs: [{name: a, port: 80, weight: 0}]},
		{matches: [{path: {value: /far}}], backendRefs: [{name: a, namespace: far, port: 80}]},
		{matches: [{path: {value: /import}}], backendRefs: [{group: multicluster.x-k8s.io, kind: ServiceImport, name: a, port: 80}]}`),
		"{apiVersion: v1, kind: Service, metadata: {name: a, namespace: far}, spec: {ports: [{port: 80}]}}"), `
		url: "http://h/gone" => status: 500
		url: "http://h/none" => status: 500
		url: "http://h/far" => status: 500
		url: "http://h/zero" => backend: "ns/b:80"
		url: "http://h/idle" => ? weight 0
		url: "http://h/import" => ? ServiceImport`},
	{"a split gives the heaviest, with its own filters", manifests(plainListener, route("r", "", `
		{backendRefs: [{name: a, port: 80, weight: 1}, {name: b, port: 80, weight: 999999}]},
		{matches: [{path: {value: /own}, method: GET}], backendRefs: [{name: gone, port: 80},
		  {name: c, port: 80, weight: 999999, filters: [{type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: X, value: c}]}}]}]}`)), `
		url: "http://h/" => backend: "ns/b:80"
		url: "http://h/own" => backend: "ns/c:80", upstreamHeaders: {X: c}`},
	{"CORS answers the origins that it allows", manifests(plainListener, route("r", "", `
		{TO_a, filters: [{type: CORS, cors: {allowOrigins: ["https://*.example"], allowCredentials: true}}]}`)), `
		url: "http://h/", headers: {Origin: "https://a.b.example"} => responseHeaders: {Access-Control-Allow-Origin: "https://a.b.example", Access-Control-Allow-Credentials: "true"}
		url: "http://h/", headers: {Origin: "https://example"} => status: 200, responseHeaders: {Access-Control-Allow-Origin: null}
		url: "http://h/", method: OPTIONS, headers: {Origin: "https://a.example"} => ? preflight`},
	{"a call goes by service, then by method", manifests(plainListener, object("GRPCRoute", "r", `parentRefs: [{name: gw}], rules: [
		{matches: [{method: {method: Get}}], TO_a}, {matches: [{method: {service: shop.Cart}}], TO_b}, {matches: [{method: {service: shop.Cart, method: Add}}], TO_c},
		{matches: [{method: {service: Gone}}]}]`)), `
		url: "http://h/shop.Cart/Add", method: POST => backend: "ns/c:80"
		url: "http://h/shop.Cart/Get", method: POST => backend: "ns/b:80"
		url: "http://h/shop.Pay/Get", method: POST => backend: "ns/a:80"
		url: "http://h/shop.Pay/Add", method: POST => status: 404
		url: "http://h/Gone/Add", method: POST => status: 503`},
	{"a policy or an extension hides only its own requests", manifests(plainListener,
		route("r", "r.example", `{TO_a}`), object("SecurityPolicy", "p", onRoute+"jwt: {}"),
		route("other", "o.example", `{TO_b}, {matches: [{path: {value: /x}}], TO_b, filters: [{type: ExtensionRef, extensionRef: {group: g, kind: Middleware, name: m}}]}`),
		object("BackendTrafficPolicy", "t", "targetRef: {kind: Gateway, name: gw}, timeout: {http: {requestTimeout: 5s}}, requestBuffer: {limit: 1Ki}")), `
		url: "http://o.example/", method: POST, bodySize: 1024 => backend: "ns/b:80"
		url: "http://o.example/", method: POST, bodySize: 1025 => status: 413
		url: "http://o.example/x" => ? Middleware
		url: "http://r.example/" => ? SecurityPolicy`},
	{"a Gateway that is not in the source is assumed", object("HTTPRoute", "r", "parentRefs: [{name: gw, sectionName: https}], rules: [{backendRefs: [{name: a, port: 80}]}]"), `
		url: "https://h/" => status: 200`},
}

func TestScenes(t *testing.T) {
	for _, scene := range scenes {
		t.Run(scene.name, func(t *testing.T) {
			t.Parallel()
			p := translate(edgetest.Site(t, scene.manifests))[0]
			var decided []string
			for line := range strings.Lines(strings.TrimSpace(scene.cases)) {
				request, outcome, _ := strings.Cut(strings.TrimSpace(line), " => ")
				if word, open := strings.CutPrefix(outcome, "? "); !open {
					decided = append(decided, "- {request: {"+request+"}, expect: {"+outcome+"}}")
				} else if r := edgetest.Run(t, p, "- {request: {"+request+"}, expect: {status: 200}}", nil)[0]; !strings.Contains(fmt.Sprint(r.Unknown), word) {
					t.Errorf("%s is unknown for %q, want for %q", request, r.Unknown, word)
				}
			}
			edgetest.Holds(t, p, strings.Join(decided, "\n"))
			edgetest.HoldsOnNginx(t, p, strings.Join(decided, "\n"))
		})
	}
}

// TestEditsShow holds that an object which is covered cannot change without the config.
func TestEditsShow(t *testing.T) {
	const lighter = `{backendRefs: [{name: a, port: 80, weight: 9}, {name: b, port: 80, filters: [{type: URLRewrite, urlRewrite: {hostname: VALUE}}]}]}`
	plain := route("r", "", "{TO_a}")
	for name, objects := range map[string][]string{
		"a policy that is not known": {plain, object("SecurityPolicy", "p", onRoute+"jwt: VALUE")},
		"a policy that tunes":        {plain, object("BackendTrafficPolicy", "p", onRoute+"retry: VALUE")},
		"a policy with a selector":   {plain, object("ClientTrafficPolicy", "p", "targetSelectors: [{kind: Gateway}], tls: {clientValidation: VALUE}")},
		"a policy of a Service":      {plain, object("BackendTLSPolicy", "p", "targetRefs: [{kind: Service, name: a, sectionName: web}], validation: VALUE")},
		"an extension":               {route("r", "", "{filters: [{type: ExtensionRef, extensionRef: {kind: Step, name: s}}]}"), object("Step", "s", "x: VALUE")},
		"a timeout":                  {route("r", "", "{TO_a, timeouts: {request: VALUE}}")},
		"a lighter backend":          {route("r", "", lighter)},
		"the loser of a dispute":     {plain, route("z", "", "{TO_a, timeouts: {request: VALUE}}")},
	} {
		config := func(value string) string {
			text := strings.ReplaceAll(manifests(plainListener, objects...), "VALUE", value)
			return fingerprint(translate(edgetest.Site(t, text))[0].Config.Directives...)
		}
		if config("one") == config("two") {
			t.Errorf("an edit of %s leaves the config as it is", name)
		}
	}
}

func TestOwnHeadersAreUnspecified(t *testing.T) {
	open := translate(edgetest.Site(t, manifests(plainListener, route("r", "",
		`{TO_a, filters: [{type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: x-forwarded-proto, value: https}]}}]}`))))[0].Unspecified()
	for field, want := range map[string]bool{
		"upstreamHeaders.X-Forwarded-For": true, "responseHeaders.Server": true, "settings.proxy_read_timeout": true,
		"upstreamHeaders.X-Forwarded-Proto": false, "upstreamHeaders.Host": false, "settings.limit_req": false, "settings.timeouts.request": false, "status": false,
	} {
		if open(field) != want {
			t.Errorf("%s is unspecified: %t, want %t", field, !want, want)
		}
	}
}
