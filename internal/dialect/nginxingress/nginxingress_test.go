package nginxingress

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/edge/edgetest"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/diff"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// The expectations in this file are model-labelled, from the controller's source.

// object gives a manifest of one line, so that the line of a finding tells which object it is about.
func object(apiVersion, kind, metadata, rest string) string {
	return fmt.Sprintf("--- {apiVersion: %s, kind: %s, metadata: {namespace: shop, name: %s}, %s}\n", apiVersion, kind, metadata, rest)
}

// anIngress has paths of the form "PATH" or "PATH TYPE" on shop.example.
func anIngress(metadata, annotations string, paths ...string) string {
	for i, p := range paths {
		text, kind, _ := strings.Cut(p+" Prefix", " ")
		paths[i] = fmt.Sprintf("{path: '%s', pathType: %s, backend: {service: {name: web, port: {number: 80}}}}", text, strings.Fields(kind)[0])
	}
	return object("networking.k8s.io/v1", "Ingress", metadata+", annotations: {"+annotations+"}",
		"spec: {ingressClassName: nginx, rules: [{host: shop.example, http: {paths: ["+strings.Join(paths, ", ")+"]}}]}")
}

const upstreams = "host: shop.example, upstreams: [{name: web, service: web, port: 80}, {name: api, service: api, port: 80}], "

func custom(kind, metadata, spec string) string {
	return object("k8s.nginx.org/v1", kind, metadata, "spec: {"+spec+"}")
}

func aServer(spec string) string  { return custom("VirtualServer", "shop", upstreams+spec) }
func settings(data string) string { return object("v1", "ConfigMap", "config", "data: {"+data+"}") }
func guarded(policy string) string {
	return custom("Policy", "p", policy) + aServer("policies: [{name: p}], "+toWeb)
}

func started(release, args string) string {
	return object("apps/v1", "Deployment", "edge", "spec: {template: {spec: {containers: [{image: 'nginx-ingress:"+release+"', args: ["+args+"]}]}}}")
}

func predict(t testing.TB, manifests string) *edge.Proxy {
	const ports = "spec: {ports: [{name: http, port: 80}]}"
	return translate(edgetest.Site(t, manifests+object("v1", "Service", "web", ports)+object("v1", "Service", "api", ports)))
}

const (
	toWeb  = "routes: [{path: /, action: {pass: web}}]"
	older  = ", creationTimestamp: '2025-01-01T00:00:00Z'"
	master = "nginx.org/mergeable-ingress-type: master"
	minion = "nginx.org/mergeable-ingress-type: minion"
)

func TestEachCauseIsOneFinding(t *testing.T) {
	snippets := started("5.5.4", "-enable-snippets")
	for _, test := range []struct{ name, manifests, want, mention string }{
		{"a plain Ingress has none", anIngress("a", "nginx.org/proxy-read-timeout: 2m", "/"), "", ""},
		{"a near miss is an error", anIngress("a", "nginx.org/proxy-read-timout: 2m", "/"), "1 error unknown-annotation", "proxy-read-timeout"},
		{"the name under ingress-nginx is a near miss", anIngress("a", "nginx.org/proxy-body-size: 8m", "/"), "1 error unknown-annotation", "client-max-body-size"},
		{"beside the right one it is harmless", anIngress("a", "nginx.org/proxy-body-size: 8m, nginx.org/client-max-body-size: 8m", "/"), "1 warning unknown-annotation", ""},
		{"a release does not know a later annotation", anIngress("a", "nginx.org/app-root: /a", "/") + started("4.0.1", ""), "1 warning unknown-annotation", "5.4"},
		{"a bad unit drops the Ingress", anIngress("a", "nginx.org/client-max-body-size: 10MB", "/"), "1 error invalid-annotation", `"10MB"`},
		{"a value that is filled in later is not invalid", anIngress("a", "nginx.org/client-max-body-size: '${SIZE}'", "/"), "", ""},
		{"NGINX Plus takes its own annotations", anIngress("a", "nginx.com/slow-start: 10s", "/") + started("5.5.4", "-nginx-plus"), "", ""},
		{"a burst needs a rate", anIngress("a", "nginx.org/limit-req-burst: '5'", "/"), "1 warning ineffective-annotation", "limit-req-rate"},
		{"a misspelt key", settings("client-max-body-sise: 8m"), "1 error unknown-controller-setting", "client-max-body-size"},
		{"a key that is no boolean", settings("http2: 'on'"), "1 error invalid-controller-setting", `"on"`},
		{"a value for NGINX Plus", settings("lb-method: least_time header"), "1 warning invalid-controller-setting", "Plus"},
		{"a variable of njs exists", guarded("rateLimit: {rate: 1r/s, key: '${apikey_auth_token}', zoneSize: 1m}"), "", ""},
		{"an unchecked key breaks the config", settings("client-max-body-size: 10MB") + anIngress("a", "", "/", "/b"), "1 error broken-controller-config", "10MB"},
		{"the younger loses a host", anIngress("a", "", "/a") + anIngress("b"+older, "", "/b"), "1 error route-conflict", "Ingress shop/b, which is older"},
		{"a rejected Ingress does not compete", anIngress("a", "", "/a") + anIngress("b"+older, "", "/var"), "2 error rejected-route", "/var"},
		{"a challenge of cert-manager does not compete", aServer(toWeb) + anIngress("a, labels: {acme.cert-manager.io/http01-solver: 'true'}", "", "/c") + started("5.5.4", "-enable-cert-manager"), "", ""},
		{"a minion beside a plain Ingress", anIngress("a", "", "/") + anIngress("b", minion, "/b"), "2 error unattached-route", "no master"},
		{"a lone minion may have a master elsewhere", anIngress("b", minion, "/b"), "1 warning unattached-route", "shop.example"},
		{"the minions of a rejected master are not blamed", anIngress("a", master, "/") + anIngress("b", minion, "/b"), "1 error rejected-route", "master has paths"},
		{"a regex without path-regex", anIngress("a", "", "/api/.*"), "1 error misread-route-path", "/api/.*"},
		{"an escape in a path", anIngress("a", "", "/caf%C3%A9"), "1 error misread-route-path", "/café"},
		{"an escape in a route", aServer("routes: [{path: /a%20b, action: {pass: web}}]"), "1 error misread-route-path", "/a b"},
		{"a group that the path lacks", anIngress("a", "nginx.org/path-regex: case_sensitive, nginx.org/rewrite-target: /$2", "/api/(.*)"), "1 error rewrite-target-capture", "$2"},
		{"a group that a route lacks", aServer("routes: [{path: '~ ^/a', action: {proxy: {upstream: web, rewritePath: /$1}}}]"), "1 error rewrite-target-capture", "$1"},
		{"an Exact path cannot be rewritten", anIngress("a", "nginx.org/rewrite-target: /b", "/a Exact"), "1 error broken-controller-config", "Exact"},
		{"braces need quotes", anIngress("a", "", "/a{2}"), "1 error broken-controller-config", "path-regex"},
		{"a snippet repeats a directive", snippets + anIngress("a", "nginx.org/location-snippets: proxy_read_timeout 5s;", "/"), "2 error broken-controller-config", "duplicate"},
		{"config safety keeps that to its host", started("5.5.4", "-enable-snippets, -enable-config-safety") + anIngress("a", "nginx.org/location-snippets: proxy_read_timeout 5s;", "/"), "2 error rejected-route", "shop.example"},
		{"snippets are off", aServer("server-snippets: return 403;, " + toWeb), "1 error refused-snippet", "enable-snippets"},
		{"an upstream that is not defined", aServer("routes: [{path: /, action: {pass: www}}]"), "1 error rejected-route", `"www"`},
		{"a misspelt field", aServer("routes: [{path: /, action: {proxy: {upstream: web, rewritepath: /a}}}]"), "1 error rejected-route", "rewritePath"},
		{"a field of another type", aServer("routes: {path: /}"), "1 error rejected-route", "not a list"},
		{"a misspelt route is one cause", aServer("routes: [{path: /a, route: ordres}]") + custom("VirtualServerRoute", "orders", upstreams+"subroutes: [{path: /a, action: {pass: web}}]"), "1 error unresolved-route-reference", "write orders"},
		{"a route that nothing delegates to", aServer(toWeb) + custom("VirtualServerRoute", "a", upstreams+"subroutes: [{path: /a, action: {pass: web}}]"), "2 error unattached-route", "VirtualServer shop/shop"},
		{"a route of another host", aServer("routes: [{path: /a, route: a}]") + custom("VirtualServerRoute", "a", "host: other.example"), "2 error unattached-route", "other.example"},
		{"a Policy in another namespace", custom("Policy", "p", "accessControl: {deny: [10.0.0.1]}") + aServer("policies: [{name: p, namespace: team}], "+toWeb), "2 error unresolved-route-reference", "Policy shop/p"},
		{"the only Policy may be deployed from elsewhere", aServer("policies: [{name: p}], " + toWeb), "1 warning unresolved-route-reference", "shop/p"},
		{"but not where the source has the class", aServer("policies: [{name: p}], "+toWeb) + "--- {apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: nginx}}\n",
			"1 error unresolved-route-reference", "shop/p"},
		{"an invalid Policy is blamed alone", guarded("accessControl: {allow: [10.0.0.0/33]}"), "1 error rejected-route", "10.0.0.0/33"},
		{"a listener that does not exist", aServer("listener: {http: plain}, " + toWeb), "1 error unresolved-route-reference", `"plain"`},
		{"a listener on the status port", custom("GlobalConfiguration", "g", "listeners: [{name: a, port: 8080, protocol: HTTP}]") + started("5.5.4", "-global-configuration=shop/g"), "1 error rejected-route", "8080"},
	} {
		t.Run(test.name, func(t *testing.T) {
			var got []string
			faults := predict(t, test.manifests).Faults
			for _, f := range faults {
				got = append(got, fmt.Sprint(f.Line, " ", f.Severity, " ", f.Rule))
			}
			if strings.Join(got, "; ") != test.want || len(faults) > 0 && !strings.Contains(faults[0].Message+faults[0].Fix, test.mention) {
				t.Errorf("got %v, want %s that mentions %s", faults, test.want, test.mention)
			}
		})
	}
}

func TestAFaultThatAnUnseenFlagWouldCureIsAWarning(t *testing.T) {
	site := edgetest.Site(t, anIngress("a", "nginx.org/server-snippets: return 403;", "/"))
	c := &edge.Controller{Version: Newest(), Unseen: []finding.Unknown{{Reason: "its flags"}}}
	if faults := Translate(site, c, site.Objects.All(), shipped(c)).Faults; len(faults) != 1 || faults[0].Severity != finding.Warning {
		t.Errorf("got %v", faults)
	}
}

func TestAPolicyThatAChangeDeletesIsGone(t *testing.T) {
	site := edgetest.Site(t, aServer("policies: [{name: p}], "+toWeb))
	site.Earlier = edgetest.Site(t, guarded("accessControl: {deny: [10.0.0.1]}")).Objects
	edgetest.Holds(t, translate(site), "- {request: {url: 'http://shop.example/'}, expect: {status: 500}}")
}

func TestWhatNoRecordingShows(t *testing.T) {
	for _, test := range []struct{ name, manifests, request, expect string }{
		{"times are spelt as the controller does", anIngress("a", "nginx.org/proxy-read-timeout: 1m 30", "/"), "", "settings: {proxy_read_timeout: 90s}"},
		{"balancing is a setting", anIngress("a", "nginx.org/lb-method: ip_hash", "/"), "", "settings: {load_balancing: ip_hash}"},
		{"affinity is a setting", anIngress("a", "nginx.org/sticky-cookie-services: serviceName=web id path=/", "/"), "", "settings: {session_affinity: cookie id path=/}"},
		{"an annotated limit refuses with 429", anIngress("a", "nginx.org/limit-req-rate: 1r/s", "/"), "given: {failure: 429}", "status: 429"},
		{"a Policy's limit refuses with 503", guarded("rateLimit: {rate: 1r/s, key: '${uri}', zoneSize: 1m}"), "given: {failure: 429}", "status: 503"},
		{"a cache is a setting", guarded("cache: {cacheZoneName: a, cacheZoneSize: 1m, cacheMinUses: 2}"), "", "status: 200, settings: {proxy_cache_min_uses: '2'}"},
		{"an API key is required", guarded("apiKey: {clientSecret: keys, suppliedIn: {query: [key]}}"), "", "status: 401"},
		{"the heaviest split answers", aServer("routes: [{path: /, splits: [{weight: 10, action: {pass: web}}, {weight: 90, action: {pass: api}}]}]"), "", "backend: 'shop/api:80'"},
		{"gRPC errors become statuses", settings("http2: 'true'") + custom("VirtualServer", "a", "host: shop.example, tls: {secret: a}, upstreams: [{name: web, service: gone, port: 80, type: grpc}], "+toWeb),
			"", "status: 204, responseHeaders: {grpc-status: '14'}"},
		{"buffers are adjusted on request", anIngress("a", "nginx.org/proxy-buffer-size: 64k", "/") + started("5.5.4", "-enable-directive-autoadjust"), "", "status: 200"},
		{"an older nginx closes the connection", anIngress("a", "", "/") + started("3.7.2", ""), "", "upstreamHeaders: {Connection: close}"},
		{"twins need no order", anIngress("a", "", "/") + anIngress("b", "", "/"), "", "status: 200"},
		{"only the path of two minions is in doubt", anIngress("a", master) + anIngress("b", minion, "/", "/b") + anIngress("c", minion, "/b"), "", "status: 200"},
	} {
		t.Run(test.name, func(t *testing.T) {
			edgetest.Holds(t, predict(t, test.manifests), fmt.Sprintf("- {request: {url: 'http://shop.example/', %s}, expect: {%s}}", test.request, test.expect))
		})
	}
}

func TestAClientCertificateIsRequired(t *testing.T) {
	p := predict(t, custom("Policy", "p", "ingressMTLS: {clientCertSecret: ca}")+aServer("tls: {secret: a}, policies: [{name: p}], "+toWeb))
	edgetest.HoldsOnNginx(t, p, `- {request: {url: "https://shop.example/"}, expect: {status: 400}}`)
	edgetest.Holds(t, p, `- {request: {url: "https://shop.example/", given: {clientCertificate: valid}}, expect: {status: 200}}`)
}

func TestLongNamesFitTheHashesOfNginx(t *testing.T) {
	long := strings.Repeat("long-", 12) + "name"
	p := predict(t, custom("VirtualServer", long, upstreams+"routes: [{path: /, matches: [{conditions: [{argument: a, value: "+long+long+"}], action: {pass: api}}], action: {pass: web}}]"))
	edgetest.HoldsOnNginx(t, p, "- {request: {url: 'http://shop.example/?a="+long+long+"'}, expect: {backend: 'shop/api:80'}}")
}

func TestWhatCannotBeToldIsUnknown(t *testing.T) {
	for reason, manifests := range map[string]string{
		"the older of Ingress":     anIngress("a", "", "/a") + anIngress("b", "", "/b"),
		"the older of two minions": anIngress("a", master) + anIngress("b", minion, "/") + anIngress("c", minion+", nginx.org/max-conns: '1'", "/"),
		"a template of its own":    settings("ingress-template: x") + anIngress("a", "", "/"),
		"is filled in":             anIngress("a", master) + anIngress("b", minion+", nginx.org/max-conns: '${N}'", "/"),
		"the Policy shop/p":        aServer("policies: [{name: p}], " + toWeb),
		"VirtualServerRoute":       aServer("routes: [{path: /, route: a}]"),
		"an API key":               guarded("apiKey: {clientSecret: keys, suppliedIn: {query: [key]}}"),
		"jwt needs NGINX Plus":     guarded("jwt: {realm: a, secret: b}") + started("5.5.4", "-nginx-plus"),
		"jwt_claim_sub":            aServer("routes: [{path: /, action: {proxy: {upstream: web, requestHeaders: {set: [{name: X-A, value: '${jwt_claim_sub}'}]}}}}]") + started("5.5.4", "-nginx-plus"),
		"TransportServer":          custom("TransportServer", "a", "host: shop.example, listener: {name: tls-passthrough}") + started("5.5.4", "-enable-tls-passthrough"),
	} {
		result := edgetest.Run(t, predict(t, manifests), "- {request: {url: 'http://shop.example/?key=1'}}", nil)[0]
		if !slices.ContainsFunc(result.Unknown, func(u finding.Unknown) bool { return strings.Contains(u.Reason, reason) }) {
			t.Errorf("want an unknown for %q, got %v", reason, result.Unknown)
		}
	}
}

func TestAnEditChangesTheRequestsThatItShould(t *testing.T) {
	const split = "routes: [{path: /, splits: [{weight: 90, action: {pass: web}}, {weight: 10, action: {proxy: {upstream: api, rewritePath: %s}}}]}]"
	const match = "routes: [{path: /, matches: [{conditions: [{header: X-A, value: %s}], action: {pass: api}}], action: {pass: web}}]"
	for _, test := range []struct {
		name, before, after string
		same                bool
	}{
		{"a new name", anIngress("a", "", "/"), anIngress("b", "", "/"), true},
		{"a default made explicit", anIngress("a", "", "/a"), anIngress("a", "nginx.org/proxy-read-timeout: 1m", "/a"), true},
		{"the case of a match", aServer(fmt.Sprintf(match, "a")), aServer(fmt.Sprintf(match, "A")), true},
		{"the value of a match", aServer(fmt.Sprintf(match, "a")), aServer(fmt.Sprintf(match, "b")), false},
		{"the lighter split", aServer(fmt.Sprintf(split, "/a")), aServer(fmt.Sprintf(split, "/b")), false},
		{"a body", aServer("routes: [{path: /, action: {return: {body: a}}}]"), aServer("routes: [{path: /, action: {return: {body: b}}}]"), false},
	} {
		result, err := diff.Compare(t.Context(), predict(t, test.before).Model(), predict(t, test.after).Model(), diff.Options{})
		if err != nil || (len(result.Changes)+len(result.Unknown) == 0) != test.same {
			t.Errorf("%s: got %+v, %v", test.name, result, err)
		}
	}
}

func FuzzTranslate(f *testing.F) {
	files, _ := filepath.Glob("testdata/recorded/*/manifests.yaml") // The pattern is valid.
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data, uint16(len(data)))
	}
	f.Fuzz(func(t *testing.T, data []byte, cut uint16) {
		objects, _ := kube.Parse(source.FileText("manifests.yaml", data))
		var nodes []*kube.Node
		for _, o := range objects {
			o.Get("spec").Walk(func(n *kube.Node) { nodes = append(nodes, n) })
		}
		if len(nodes) > 0 { // Mutating bytes seldom gives a field of another type.
			n := nodes[int(cut/8)%len(nodes)]
			n.Type, n.Value, n.Children = kube.Type(cut%8)%(kube.Map+1), "", nil
		}
		site := &edge.Site{Objects: kube.NewSet(objects)}
		a, b := translate(site), translate(site)
		if !bytes.Equal(syntax.Format(a.Config.Directives), syntax.Format(b.Config.Directives)) || fmt.Sprint(a.Faults) != fmt.Sprint(b.Faults) {
			t.Error("two runs differ")
		}
	})
}

func BenchmarkTranslate(b *testing.B) {
	var manifests strings.Builder
	for i := range 10_000 {
		manifests.WriteString(strings.Replace(anIngress(fmt.Sprint("a", i), "nginx.org/proxy-read-timeout: 2m", "/", "/api"), "shop.example", fmt.Sprintf("h%d.example", i), 1))
	}
	site := edgetest.Site(b, manifests.String())
	for b.Loop() {
		translate(site)
	}
}
