package standard

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// unreserved are the characters whose escapes are needless.
const unreserved = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~"

// action gives the body of a location that does what a match's rule says.
func (s *server) action(m *gateway.Match) directives {
	if gateway.FirstFilter(m.Rule.Filters, gateway.Redirect) != nil {
		return append(s.tuning(m.Rule), s.filters(m, m.Rule.Filters, "proxy")...)
	}
	return append(s.tuning(m.Rule), s.forward(m)...)
}

// tuning gives the settings and marks of a rule's policies, and of its fields beside filters and backends.
func (s *server) tuning(rule *gateway.Rule) directives {
	lines := s.rulePolicies(rule)
	for _, field := range rule.Node.Fields() {
		switch field.Key {
		case "name", "matches", "filters", "backendRefs":
		case "timeouts":
			for _, timeout := range field.Fields() {
				lines = append(lines, edge.Setting(timeout.Pos, "timeouts."+timeout.Key, timeout.Value))
			}
		case "retry", "sessionPersistence":
			lines = append(lines, edge.Setting(field.Pos, field.Key, spell(field)))
		default:
			lines = append(lines, edge.Unknown(field.Pos, fmt.Sprintf("the field %q of a rule is not modelled", field.Key), field))
		}
	}
	return lines
}

// filters gives the directives of some filters, for the module that passes the request on.
func (s *server) filters(m *gateway.Match, filters []*gateway.Filter, module string) directives {
	lines := slices.Concat(s.requestHeaders(m.Rule.Pos, module, filters), s.responseHeaders(module, filters))
	var mirrors []string
	var last directives // A redirect ends the script.
	for _, f := range filters {
		if field := edge.FirstUnfilled(f.Spec); field != nil {
			lines = append(lines, edge.Unknown(field.Pos, fmt.Sprintf("%q is not filled in", field.Value), f.Node))
		}
		if edit := f.Path; edit != nil && isOpen(m, edit) {
			lines = append(lines, edge.Unknown(edit.Node.Pos, fmt.Sprintf("%q is no plain path, so what is made of it is up to the implementation", edit.Value), edit.Node))
		}
		switch f.Type {
		case gateway.RequestHeaders, gateway.ResponseHeaders, gateway.Rewrite:
		case gateway.Redirect:
			last = s.redirect(m, f)
		case gateway.CORS:
			lines = append(lines, s.cors(module, f)...)
		case gateway.Mirror:
			if to := s.resolve(f.Backend); to.label != "" || to.marks != nil {
				mirrors = append(mirrors, fmt.Sprintf("%g%% to %s", f.Percent, cmp.Or(to.label, spell(f.Backend.Node))))
				lines = append(lines, edge.Setting(f.Node.Pos, "mirrors", strings.Join(mirrors, ", ")))
			}
		default:
			lines = append(lines, s.extension(f))
		}
	}
	return append(lines, last...)
}

// extension marks a filter that is the implementation's own.
func (w *writer) extension(f *gateway.Filter) *syntax.Directive {
	if f.Type != gateway.Extension {
		return edge.Unknown(f.Node.Pos, fmt.Sprintf("the filter %q is not modelled", f.Type), f.Node)
	}
	ref := f.Extension
	return edge.Unknown(f.Node.Pos, fmt.Sprintf("what the filter %s %q does is up to the implementation", ref.Kind, ref.Name), f.Node, w.referent(ref))
}

// referent gives the spec of a custom resource that a mark is about, or nil.
func (w *writer) referent(ref gateway.Ref) *kube.Node {
	o := w.Site.Find(ref.Kind, ref.Namespace, ref.Name)
	if o == nil || o.Group() == "" || o.Get("spec") == nil {
		return nil
	}
	w.Cover(o)
	return o.Get("spec")
}

func (s *server) redirect(m *gateway.Match, f *gateway.Filter) directives {
	at := f.Spec.At()
	scheme, port := cmp.Or(f.Scheme, strings.ToLower(s.listener.Protocol)), f.Port
	usual := map[string]int{"http": 80, "https": 443}[scheme]
	if usual == 0 || !slices.Contains([]int{301, 302, 303, 307, 308}, f.Status) {
		return directives{edge.Unknown(at, "the specification has no such scheme or status of a redirect", f.Node), edge.Line(at, "return", "500")}
	}
	if port == 0 && f.Scheme == "" {
		port = s.listener.Port
	}
	to := scheme + "://" + cmp.Or(s.Literal(f.Hostname), "$host")
	if port != 0 && port != usual {
		to += ":" + strconv.Itoa(port)
	}
	return directives{edge.Line(at, "return", strconv.Itoa(f.Status), to+cmp.Or(s.editedTarget(m, f), "$request_uri"))}
}

// editedTarget gives the path and query that a redirect or a rewrite makes, or nothing if it keeps them. What
// follows a prefix stays as it was sent, escapes included.
func (w *writer) editedTarget(m *gateway.Match, f *gateway.Filter) string {
	if f == nil || f.Path == nil || isOpen(m, f.Path) {
		return ""
	}
	if !f.Path.Prefix {
		return w.Literal(f.Path.Value) + "$is_args$args"
	}
	at, prefix, start := f.Path.Node.Pos, strings.TrimSuffix(m.Path, "/"), strings.TrimSuffix(f.Path.Value, "/")
	regex := regexp.QuoteMeta(prefix)
	if strings.Trim(prefix, unreserved+"/") != "" { // It has more than one spelling.
		regex = strings.Repeat("/[^/?]*", strings.Count(prefix, "/"))
	}
	if start == "" {
		start, regex = "/", regex+"/?"
	}
	return w.Literal(start) + w.lookup(at, "map", "$request_uri", edge.Line(at, "~^"+regex+"(.*)", "$1"))
}

// isOpen reports whether the specification does not say what an edit makes of a path.
func isOpen(m *gateway.Match, edit *gateway.PathEdit) bool {
	isPath := strings.HasPrefix(edit.Value, "/") || edit.Prefix && edit.Value == ""
	return !isPath || strings.Trim(edit.Value, gateway.PathBytes) != "" || edit.Prefix && m.PathType != gateway.Prefix
}
