package standard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// invalid stands for the upstream of a backend that is not there, or may not be used.
const invalid = "invalid"

// otherBackends are the kinds that implementations take beside Service, whose objects a source often lacks.
var otherBackends = []string{"ServiceImport", "InferencePool", "Backend", "TraefikService", "Hostname"}

// A destination is what a backendRef leads to.
type destination struct {
	*gateway.BackendRef
	// label is empty unless it is a port of a Service.
	label, upstream string
	tls             bool
	// marks are the settings and doubts that it brings.
	marks directives
}

func (w *writer) resolve(b *gateway.BackendRef) destination {
	to, at := destination{BackendRef: b, upstream: invalid}, b.Node.Nearest("name")
	own := func(what string) *syntax.Directive {
		return edge.Unknown(at, fmt.Sprintf("a backend that is %s is up to the implementation", what), b.Node, w.referent(b.Ref))
	}
	switch {
	case b.Permit == gateway.Refused:
	case edge.Unfilled(b.Name + b.Namespace + b.Port):
		to.marks = directives{edge.Unknown(at, "the backend has a placeholder that is not filled in", b.Node)}
	case !b.Is("Service"):
		if slices.Contains(otherBackends, b.Kind) || len(w.Site.Unseen) > 0 || w.Site.Find(b.Kind, b.Namespace, b.Name) != nil {
			to.marks = directives{own("of the kind " + b.Kind)}
		}
	default:
		backend, ok := w.Backend(at, b.Namespace, b.Name, b.Port)
		if !ok {
			break
		}
		to.label, to.upstream = backend.Label(), w.Upstream(backend)
		to.marks, to.tls = w.backendPolicies(backend)
		if backend.Service != nil && backend.Service.Get("spec", "type").String() == "ExternalName" {
			to.marks = append(to.marks, own("a Service of the type ExternalName"))
		}
		if b.Permit == gateway.Unsure {
			to.marks = append(to.marks, unsure(b.Ref))
		}
	}
	return to
}

// forward gives the directives that send a match's requests to the backends of its rule.
func (s *server) forward(m *gateway.Match) directives {
	var all []destination
	for _, b := range m.Rule.Backends {
		if b.Weight > 0 {
			all = append(all, s.resolve(b))
		}
	}
	if len(all) == 0 {
		lines := s.pass(m, destination{BackendRef: &gateway.BackendRef{}, upstream: invalid})
		if field := m.Rule.Node.Get("backendRefs"); len(m.Rule.Backends) > 0 {
			lines = append(lines, edge.Unknown(field.Pos, "the answer of a rule whose backends all have the weight 0 is up to the implementation"))
		}
		return lines
	}
	if !slices.ContainsFunc(all[1:], func(d destination) bool { return d.upstream != all[0].upstream || d.differs(all[0]) }) {
		return s.pass(m, all[0])
	}
	return s.split(m, all)
}

func (d destination) differs(other destination) bool { return d.manner() != other.manner() }

// manner stands for all that is done with a backend's requests but the choice of it.
func (d destination) manner() string {
	return edge.Digest(d.Node.Get("filters"), opaque(d.marks...))
}

// pass gives the directives that send requests to one upstream, which may be a variable.
func (s *server) pass(m *gateway.Match, to destination) directives {
	module, scheme, failure := "proxy", "http", "500"
	if m.Rule.Route.GRPC {
		module, scheme, failure = "grpc", "grpc", "503" // A client takes this for UNAVAILABLE.
	}
	if to.tls {
		scheme += "s"
	}
	at := cmp.Or(to.Node.Nearest("name"), m.Rule.Pos)
	filters := slices.Concat(m.Rule.Filters, to.Filters)
	lines := slices.Concat(to.marks, s.filters(m, filters, module))
	if to.upstream == invalid {
		return append(lines, edge.Line(at, "return", failure))
	}
	rewrite := cmp.Or(gateway.FirstFilter(to.Filters, gateway.Rewrite), gateway.FirstFilter(m.Rule.Filters, gateway.Rewrite))
	target := s.editedTarget(m, rewrite)
	if target != "" { // A variable of its own leaves the target its own line.
		lines, target = append(lines, edge.Line(rewrite.Path.Node.Pos, "set", "$edited_target", target[1:])), "/$edited_target"
	}
	return append(lines, edge.Line(at, module+"_pass", scheme+"://"+to.upstream+target))
}

// split shares requests out by weight. Backends that are treated alike share one pass, and each other has a
// named location.
func (s *server) split(m *gateway.Match, all []destination) (lines directives) {
	at, total := m.Rule.Node.Nearest("backendRefs"), 0
	for _, d := range all {
		total += d.Weight
	}
	uniform := !slices.ContainsFunc(all, func(d destination) bool { return d.upstream == invalid || d.differs(all[0]) })
	var shares, ways directives
	for i, d := range all {
		// The hundredths that rounding leaves go to the last.
		share, value := fmt.Sprintf("%.2f%%", float64(int(10000*float64(d.Weight)/float64(total)))/100), d.upstream
		if i == len(all)-1 {
			share = "*"
		}
		if !uniform {
			body := s.pass(m, d)
			if d.Filters != nil || d.marks != nil { // The shares then show any change in what it does.
				value += "_" + fingerprint(body...)
			}
			ways = append(ways, location(d.Node.Pos, append(s.tuning(m.Rule), body...), value))
		}
		if !strings.HasPrefix(share, "0.00") {
			shares = append(shares, edge.Line(d.Node.Nearest("weight"), share, value))
		}
	}
	choice := s.lookup(at, "split_clients", "$request_id", shares...)
	if uniform {
		all[0].upstream = choice
		return s.pass(m, all[0])
	}
	for _, way := range ways {
		value, name := way.Args[0], "@backend_"+fingerprint(way)
		if !slices.ContainsFunc(s.named, func(d *syntax.Directive) bool { return d.Args[0] == name }) {
			s.named = append(s.named, location(way.Pos, way.Block, name))
		}
		lines = append(lines, edge.If(way.Pos, []string{choice, "=", value}, jump(way.Pos, name)...))
		for _, line := range way.Block { // A doubt about one backend is a doubt about the split.
			if line.Remark == syntax.UnknownRemark {
				lines = append(lines, line)
			}
		}
	}
	return append(lines, edge.Line(at, "return", "500"))
}
