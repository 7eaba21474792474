// Package standard predicts what any implementation of the Gateway API does, from the specification alone.
//
// What the specification leaves to the implementation is marked unknown, on just the requests that it
// concerns. The headers and timeouts that every proxy has of its own are not predicted: see
// [edge.Proxy.Unspecified].
package standard

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

type directives = []*syntax.Directive

// A writer writes the config of one Gateway.
type writer struct {
	*edge.Draft
	gw       *gateway.Gateway
	policies policyIndex
	// lookups are the maps and splits, and declared has their variables.
	lookups  directives
	declared map[string]bool
	claims   map[claim]*edge.Route
	patterns map[*gateway.Match]pattern
	// underscores says that a route reads a header that nginx would drop.
	underscores bool
}

// A claim is one match of a route on one of the hosts that a listener accepts for it.
type claim struct {
	host  string
	match *gateway.Match
}

// Translate predicts the proxy of a Gateway.
func Translate(site *edge.Site, c *edge.Controller, gw *gateway.Gateway, nginx catalog.Version) *edge.Proxy {
	w := &writer{
		Draft: gw.Draft(site, c), gw: gw, policies: kube.Derived(site.Objects, indexPolicies),
		declared: map[string]bool{}, claims: map[claim]*edge.Route{}, patterns: map[*gateway.Match]pattern{},
	}
	var servers directives
	for _, p := range portsOf(gw) {
		servers = append(servers, w.servers(p)...)
	}
	w.claimUnserved()
	return w.Finish(gw.ID(), nginx, slices.Concat(w.neutral(), w.installation(), w.lookups, servers))
}

// neutral turns off what nginx does to a request unasked.
func (w *writer) neutral() directives {
	at := w.gw.Pos
	lines := directives{
		edge.Line(at, "client_max_body_size", "0"), edge.Line(at, "server_tokens", "off"), edge.Line(at, "recursive_error_pages", "on"),
		edge.Line(at, "proxy_http_version", "1.1"), edge.Line(at, "proxy_redirect", "off"),
	}
	for _, module := range []string{"proxy", "grpc"} {
		lines = append(lines, edge.Line(at, module+"_ignore_headers", "X-Accel-Redirect"))
	}
	if w.underscores {
		lines = append(lines, edge.Line(at, "underscores_in_headers", "on"))
	}
	return lines
}

// installation gives the settings of the Gateway as a whole. All that is unspecified may change with its implementation.
func (w *writer) installation() (lines directives) {
	spec, implementation := w.spec(), w.spec().Get("gatewayClassName")
	if class := w.gw.Class; class != nil && class.Get("spec") != nil {
		implementation = class.Get("spec")
		w.Cover(class)
	}
	if implementation != nil {
		parts := []string{cmp.Or(implementation.Get("controllerName").String(), implementation.Value)}
		for _, ref := range []*kube.Node{implementation.Get("parametersRef"), spec.Get("infrastructure", "parametersRef")} {
			if ref != nil {
				parts = append(parts, spell(ref))
			}
		}
		lines = append(lines, edge.Setting(implementation.Pos, edge.Implementation, strings.Join(parts, " ")))
	}
	for _, field := range []*kube.Node{spec.Get("addresses"), spec.Get("tls", "backend")} {
		if field != nil {
			lines = append(lines, edge.Setting(field.Pos, "Gateway "+field.Key, spell(field)))
		}
	}
	return lines
}

// spec gives that of the Gateway, or nil if it is assumed.
func (w *writer) spec() *kube.Node {
	if w.gw.Object == nil {
		return nil
	}
	return w.gw.Object.Get("spec")
}

func (w *writer) claim(host string, m *gateway.Match) *edge.Route {
	key := claim{host, m}
	if w.claims[key] == nil {
		w.claims[key] = w.Claim(m.Rule.Route.Object, host, m.Path, m.Pos)
	}
	return w.claims[key]
}

// claimUnserved notes the routes that no valid listener has.
func (w *writer) claimUnserved() {
	served := map[*gateway.Route]bool{}
	for c := range w.claims {
		served[c.match.Rule.Route] = true
	}
	for _, route := range w.gw.Routes {
		if served[route] {
			continue
		}
		hosts := route.Hostnames
		if len(hosts) == 0 {
			hosts = []string{""}
		}
		for _, host := range hosts {
			for m := range route.Matches {
				w.claim(host, m)
			}
		}
	}
}

// lookup declares a map or a split, and gives its variable. That is named after the content, so equal ones are one.
func (w *writer) lookup(at source.Pos, kind, key string, entries ...*syntax.Directive) string {
	subject := strings.TrimPrefix(key, "$")
	if strings.Contains(subject, "$") || strings.HasPrefix(subject, "gw_") {
		subject = "match"
	}
	variable := "$gw_" + subject + "_" + fingerprint(edge.Block(at, []string{kind, key}, entries...))
	if !w.declared[variable] {
		w.declared[variable] = true
		w.lookups = append(w.lookups, edge.Block(at, []string{kind, key, variable}, entries...))
	}
	return variable
}

// fingerprint stands for what some directives say, wherever they come from.
func fingerprint(lines ...*syntax.Directive) string {
	h := sha256.New()
	writeAll(h, lines)
	return fmt.Sprintf("%x", h.Sum(nil)[:8])
}

func writeAll(to io.Writer, lines directives) {
	for _, d := range lines {
		fmt.Fprintf(to, "%q%q{", d.Name, d.Args)
		writeAll(to, d.Block)
		fmt.Fprint(to, "}")
	}
}

// detour is the status by which a request goes on to a named location, with its target and body as they came.
const detour = "418"

func jump(at source.Pos, location string) directives {
	return directives{edge.Line(at, "error_page", detour, "=", location), edge.Line(at, "return", detour)}
}

func location(at source.Pos, body directives, words ...string) *syntax.Directive {
	return edge.Block(at, append([]string{"location"}, words...), body...)
}
