// Package fabric predicts the nginx that NGINX Gateway Fabric runs for one Gateway.
//
// It follows the controller where that departs from the specification, and spells what the controller's njs
// matcher does in plain directives. It reports the faults that are this controller's own; those that hold for
// every implementation are the graph's. What only NGINX Plus does, and routes of other protocols, are unknown.
package fabric

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

const (
	// product is the controller's name in messages.
	product = "NGINX Gateway Fabric"
	// group is the API group of its own kinds.
	group = "gateway.nginx.org"
)

// A block is the body of an http, a server or a location.
type block = []*syntax.Directive

// A translator writes the config of one Gateway.
type translator struct {
	*edge.Draft
	gw    *gateway.Gateway
	nginx catalog.Version
	// params are the specs of the NginxProxies in force, the Gateway's first.
	params []*kube.Node
	routes map[*gateway.Route]*route
	// policies holds those that are in force, by what they target, from the oldest.
	policies map[target][]*policy
	snippets map[*kube.Object]*snippets
	claims   map[claim]*edge.Route
	// upstreams holds the names of those that the rules and the snippets bring.
	upstreams map[string]bool
	// included are the snippets that are in force.
	included []*snippets
	// http gathers the declarations and the settings of the http block. httpSnippets says that a user's
	// directives among them act on requests.
	http         block
	httpSnippets bool
	seen         map[string]bool
	// lines and types are the directives that blocks share.
	lines map[[3]string]*syntax.Directive
	types *syntax.Directive
}

// Translate predicts the proxy of a Gateway. A zero nginx version stands for the one that c's release ships.
func Translate(site *edge.Site, c *edge.Controller, gw *gateway.Gateway, nginx catalog.Version) *edge.Proxy {
	t := &translator{
		Draft: gw.Draft(site, c), gw: gw, nginx: cmp.Or(nginx, shippedNginx(c)),
		routes: map[*gateway.Route]*route{}, snippets: map[*kube.Object]*snippets{}, claims: map[claim]*edge.Route{},
		upstreams: map[string]bool{}, seen: map[string]bool{}, lines: map[[3]string]*syntax.Directive{},
	}
	t.assumeRelease()
	t.readParams()
	t.writeDefaults()
	t.readPolicies()
	for _, l := range gw.Listeners {
		for _, a := range l.Routes {
			if t.routes[a.Route] == nil {
				t.routes[a.Route] = t.readRoute(a.Route)
			}
		}
	}
	t.applyPolicies()
	servers := t.servers()
	t.claimUnserved()
	t.reportLostUpstreams()
	return t.Finish(gw.ID(), t.nginx, slices.Concat(t.http, servers))
}

// writeDefaults writes what the http block always has. Snippets may use its variables.
func (t *translator) writeDefaults() {
	at := t.gw.Pos
	t.http = append(t.http,
		t.line("default_type", "application/octet-stream"),
		lookup(at, "$http_host", "$gw_api_compliant_host", "", "$host", "default", "$http_host"),
		lookup(at, "$http_upgrade", "$connection_upgrade", "", "close", "default", "upgrade"),
		lookup(at, "$http_upgrade", "$connection_keepalive", "", "", "default", "upgrade"),
		lookup(at, "$request_uri", "$request_uri_path", "~^(?<path>[^?]*)", "$path"))
	t.writeParams()
	t.writeClientCertificate()
}

// line gives a default of at most two arguments, which all blocks share.
func (t *translator) line(name string, args ...string) *syntax.Directive {
	key := [3]string{name}
	copy(key[1:], args)
	if t.lines[key] == nil {
		t.lines[key] = edge.Line(t.gw.Pos, name, args...)
	}
	return t.lines[key]
}

// once reports whether it is given a key for the first time.
func (t *translator) once(key string) bool {
	first := !t.seen[key]
	t.seen[key] = true
	return first
}

// declare adds directives to the http block, unless it has those of that name.
func (t *translator) declare(name string, directives ...*syntax.Directive) {
	if t.once(name) {
		t.http = append(t.http, directives...)
	}
}

// derive declares a map, and gives its variable. That is named after what it holds, so equal maps are one.
func (t *translator) derive(at source.Pos, stem, subject string, entries ...string) string {
	name := variable(stem, append(entries, subject)...)
	t.declare(name, lookup(at, subject, name, entries...))
	return name
}

// variable gives a name that is the same for the same identity.
func variable(stem string, identity ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(identity, "\x00")))
	return fmt.Sprintf("$%s_%x", stem, sum[:6])
}

// lookup makes a map from keys and results in turn.
func lookup(at source.Pos, subject, name string, entries ...string) *syntax.Directive {
	m := edge.Block(at, []string{"map", subject, name})
	for entry := range slices.Chunk(entries, 2) {
		m.Block = append(m.Block, edge.Line(at, entry[0], entry[1]))
	}
	return m
}

// unescape gives what nginx reads where the controller has pasted a text into its config.
func unescape(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	return strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\'`, `'`, `\t`, "\t", `\r`, "\r", `\n`, "\n").Replace(text)
}

// A fault is something that the controller does not take.
type fault struct {
	at       source.Pos
	why, fix string
}

func faultAt(at source.Pos, format string, args ...any) *fault {
	return &fault{at: at, why: fmt.Sprintf(format, args...)}
}

func (f *fault) fixedBy(format string, args ...any) *fault {
	f.fix = fmt.Sprintf(format, args...)
	return f
}

// refuse reports a fault of an object, with what follows from it.
func (t *translator) refuse(rule edge.Rule, in *kube.Object, f *fault, effect string) *finding.Finding {
	reported := t.Report(rule, in, f.at, "%s, so %s", f.why, effect)
	reported.Fix = f.fix
	return reported
}

// name gives "the HTTPRoute shop/web".
func name(o *kube.Object) string { return "the " + o.Kind() + " " + edge.Key(o) }

// unfilled gives a mark for the first value below a field that still has a placeholder, or nil.
func unfilled(n *kube.Node) *syntax.Directive {
	if field := edge.FirstUnfilled(n); field != nil {
		return edge.Unknown(field.Pos, "a placeholder is not filled in", n)
	}
	return nil
}

// mayHide reports whether an object that is absent may be there all the same. A source that has the
// GatewayClass, and no release that is unseen, is taken to be whole.
func (t *translator) mayHide(kind, namespace string) bool {
	return t.Site.MayHide(kind, namespace) && (t.gw.Class == nil || len(t.Site.Unseen) > 0)
}

// flag reports whether the controller is given one of some flags.
func (t *translator) flag(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		value := t.Controller.Flags[name]
		return value != nil && value.Value != "false"
	})
}

// compareAge orders objects as the controller breaks ties.
func (t *translator) compareAge(a, b *kube.Object) int {
	if a == b {
		return 0
	}
	return cmp.Or(t.Site.CompareAge(a, b), cmp.Compare(edge.Namespace(a), edge.Namespace(b)), cmp.Compare(a.Name(), b.Name()))
}
