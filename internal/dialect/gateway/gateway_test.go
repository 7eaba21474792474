package gateway

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/edge/edgetest"
)

// object gives one on a line of its own. Its id is "namespace/name".
func object(kind, id, spec string) string {
	namespace, name, _ := strings.Cut(id, "/")
	version := Group + "/v1"
	if kind == "Service" || kind == "Secret" {
		version = "v1"
	}
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: %q, name: %s}, spec: {%s}}", version, kind, namespace, name, spec)
}

func gatewayWith(listeners string) string {
	return object("Gateway", "edge/public", "gatewayClassName: x, listeners: ["+listeners+"]")
}

func routeTo(id, ref, more string) string {
	return object("HTTPRoute", id, "parentRefs: [{"+ref+"}], "+more)
}

func TestResolve(t *testing.T) {
	const (
		web    = "{name: web, port: 80, protocol: HTTP"
		public = "name: public, namespace: edge"
		far    = "rules: [{backendRefs: [{name: pay, namespace: bank, port: 80}]}]"
	)
	open := gatewayWith(web + ", allowedRoutes: {namespaces: {from: All}}}")
	selective := gatewayWith(web + ", allowedRoutes: {namespaces: {from: Selector, selector: {matchLabels: {open: 'yes'}}}}}")
	pay := object("Service", "bank/pay", "")
	grant := func(id, from, to string) string {
		return object("ReferenceGrant", id, "from: [{group: "+Group+", "+from+"}], to: [{group: '', "+to+"}]")
	}
	withRule := func(rule string) []string { return []string{open, routeTo("shop/r", public, "rules: ["+rule+"]")} }
	for _, tc := range []struct {
		name    string
		objects []string
		unseen  bool
		// served lists "port host route" for each attachment to a valid listener, and fault is the severity, the
		// rule and a part of the message of the only finding.
		served, fault string
		// blames is the name of the object that it is reported in, where that matters.
		blames string
	}{
		{name: "hostnames are intersected", served: "80 a.shop.example,*.shop.example r", fault: `warning unattached-route "shop.example" of`, objects: []string{
			gatewayWith(web + ", hostname: '*.shop.example'}"), routeTo("edge/r", "name: public", "hostnames: [a.shop.example, shop.example, '*.example']"),
		}},
		{name: "no hostname in common", fault: `error unattached-route "*.shop.example" of its listener "web" does not match "shop.example"`, objects: []string{
			gatewayWith(web + ", hostname: '*.shop.example'}"), routeTo("edge/r", "name: public", "hostnames: [shop.example]"),
		}},
		{name: "no such section", objects: []string{open, routeTo("shop/r", public+", sectionName: https", "")}, fault: `error unattached-route no listener "https", only "web"`},
		{name: "no such port", objects: []string{open, routeTo("shop/r", public+", port: 81", "")}, fault: "error unattached-route on port 80, not 81"},
		{name: "a listener takes its own namespace", objects: []string{gatewayWith(web + "}"), routeTo("shop/r", public, "")}, fault: `error unattached-route only the namespace "edge"`},
		{name: "a kind is left out", fault: "error unattached-route leave out the kind HTTPRoute", objects: []string{
			gatewayWith(web + ", allowedRoutes: {kinds: [{kind: GRPCRoute}]}}"), routeTo("edge/r", public, ""),
		}},
		{name: "a namespace lacks the label", fault: `error unattached-route "open=yes"`, objects: []string{
			selective, routeTo("shop/r", public, ""), "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}",
		}},
		{name: "unseen labels are assumed to fit", objects: []string{selective, routeTo("shop/r", public, "")}, served: "80  r"},
		{name: "an absent Gateway is assumed", objects: []string{routeTo("shop/r", public, "")}, served: "80  r; 443  r"},
		{name: "a section tells the port of an assumed one", objects: []string{routeTo("shop/r", public+", sectionName: websecure", "")}, served: "443  r"},
		{name: "the namespace of a Gateway is left out", objects: []string{open, routeTo("shop/r", "name: public", "")}, fault: "error unattached-route there is edge/public"},
		{name: "a Gateway is misspelt", objects: []string{open, routeTo("edge/r", "name: pubic", "")}, fault: "error unattached-route there is edge/public"},
		{name: "a sibling is no typo", objects: []string{open, routeTo("edge/r", "name: public2", "")}, served: "80  r; 443  r"},
		{name: "a release may make the other", objects: []string{open, routeTo("shop/r", "name: public", "")}, unseen: true, served: "80  r; 443  r", fault: "warning unattached-route edge/public"},
		{name: "a mesh's route is left alone", objects: []string{open, routeTo("shop/r", "group: '', kind: Service, name: cart", far), pay}},
		{name: "a grant allows a backend", served: "80  r", objects: []string{
			open, routeTo("shop/r", public, far), pay, grant("bank/g", "kind: HTTPRoute, namespace: shop", "kind: Service"),
		}},
		{name: "there is no grant", objects: []string{open, routeTo("shop/r", public, far), pay}, served: "80  r", fault: "error missing-reference-grant answered with 500"},
		{name: "a grant may be beside an unseen Service", objects: []string{open, routeTo("shop/r", public, far)}, served: "80  r", fault: "warning missing-reference-grant bank"},
		{name: "a grant trusts the Gateway's namespace", served: "80  r", fault: `error missing-reference-grant bank/g has from.namespace "edge"`, objects: []string{
			open, routeTo("shop/r", public, far), pay, grant("bank/g", "kind: HTTPRoute, namespace: edge", "kind: Service, name: pay"),
		}},
		{name: "a grant names another Service", served: "80  r", fault: `error missing-reference-grant bank/g has to.name "payments"`, blames: "g", objects: []string{
			open, routeTo("shop/r", public, far), pay, grant("bank/g", "kind: HTTPRoute, namespace: shop", "kind: Service, name: payments"),
		}},
		{name: "a grant that serves another is not blamed", served: "80  r", fault: `error missing-reference-grant bank/g has to.name "loans"`, blames: "r", objects: []string{
			open, routeTo("shop/r", public, far), pay, object("Service", "bank/loans", ""), grant("bank/g", "kind: HTTPRoute, namespace: shop", "kind: Service, name: loans"),
		}},
		{name: "a grant is beside the route", served: "80  r", fault: `error missing-reference-grant shop/g has metadata.namespace "shop"`, objects: []string{
			open, routeTo("shop/r", public, far), pay, grant("shop/g", "kind: HTTPRoute, namespace: shop", "kind: Service"),
		}},
		{name: "a certificate needs a grant", fault: "error missing-reference-grant the certificate is not used", objects: []string{
			gatewayWith("{name: s, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: c, namespace: keys}]}}"), routeTo("edge/r", public, ""), object("Secret", "keys/c", ""),
		}},
		{name: "two protocols on a port", fault: "error route-conflict neither is served", objects: []string{
			gatewayWith(web + "}, {name: raw, port: 80, protocol: TCP}"), routeTo("edge/r", public, ""),
		}},
		{name: "a ListenerSet must be allowed", fault: "error unattached-route allowedListeners", objects: []string{
			open, object("ListenerSet", "edge/more", "parentRef: {name: public}, listeners: ["+web+"}]"),
		}},
		{name: "a ListenerSet loses to its Gateway", served: "8080  r", fault: "error route-conflict so it is not served", objects: []string{
			object("Gateway", "edge/public", "allowedListeners: {namespaces: {from: All}}, listeners: ["+web+"}]"),
			object("ListenerSet", "shop/more", "parentRef: {"+public+"}, listeners: ["+web+"}, {name: alt, port: 8080, protocol: HTTP}]"),
			routeTo("shop/r", "kind: ListenerSet, name: more", ""),
		}},
		{name: "two routes have one match", served: "80  a; 80  b", fault: "error route-conflict or one/a if they are created together", objects: []string{
			open, routeTo("two/b", public, "rules: [{backendRefs: [{name: s, port: 80}]}]"), routeTo("one/a", public, "rules: [{backendRefs: [{name: s, port: 80}]}]"),
		}},
		{name: "twins do no harm", objects: []string{open, routeTo("one/a", public, ""), routeTo("one/b", public, "")}, served: "80  a; 80  b", fault: "warning route-conflict both match"},
		{name: "a rule repeats a match", objects: withRule("{}, {backendRefs: [{name: s, port: 80}]}"), served: "80  r", fault: "error route-conflict two rules"},
		{name: "no backend has weight", objects: withRule("{backendRefs: [{name: s, port: 80, weight: 0}]}"), served: "80  r", fault: "warning rejected-route weight 0"},
		{name: "a prefix is no pattern", objects: withRule("{matches: [{path: {value: '/v[12]'}}]}"), fault: "error rejected-route the character '['"},
		{name: "a redirect has no backend", fault: "error rejected-route has backendRefs", objects: withRule(
			"{filters: [{type: RequestRedirect, requestRedirect: {}}], backendRefs: [{name: s, port: 80}]}")},
		{name: "only a prefix is replaced", fault: "error rejected-route exactly one match", objects: withRule(
			"{matches: [{path: {type: Exact}}], filters: [{type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: /}}}]}")},
		{name: "a star is no wildcard", objects: withRule("{matches: [{path: {value: /api/*}}]}"), served: "80  r", fault: `error misread-route-path "/api/*"`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			site := edgetest.Site(t, strings.Join(tc.objects, "\n---\n"))
			if tc.unseen {
				site.Unseen = []edge.Release{{Name: "remote"}}
			}
			graph := Resolve(site)
			if got := served(graph); got != tc.served {
				t.Errorf("served %q, want %q", got, tc.served)
			}
			if len(graph.Findings) != min(len(tc.fault), 1) {
				t.Fatalf("found %v, want %q", graph.Findings, tc.fault)
			}
			for _, f := range graph.Findings {
				if part, ok := strings.CutPrefix(tc.fault, fmt.Sprint(f.Severity, " ", f.Rule, " ")); !ok || !strings.Contains(f.Message, part) || f.Line == 0 || !strings.HasSuffix(f.Object, tc.blames) {
					t.Errorf("found %v, want %q", f, tc.fault)
				}
			}
		})
	}
}

func served(graph *Graph) string {
	var all []string
	for _, g := range graph.Gateways {
		for _, l := range slices.DeleteFunc(slices.Clone(g.Listeners), func(l *Listener) bool { return !l.Valid }) {
			for _, a := range l.Routes {
				all = append(all, fmt.Sprint(l.Port, " ", strings.Join(a.Accepted, ","), " ", a.Object.Name()))
			}
		}
	}
	return strings.Join(all, "; ")
}
