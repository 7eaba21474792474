package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// The limits that the CRDs put on a route.
const maxRules, maxHostnames = 16, 16

// PathBytes are those that the CRD takes in an exact path or a prefix.
const PathBytes = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-/._~!$&'()*+,;=:@%"

// admit reports the faults of a route by itself, and whether the API server takes it.
func (r *resolver) admit(route *Route) bool {
	o, admitted := route.Object, true
	refuse := func(at source.Pos, format string, args ...any) {
		admitted = false
		r.report(edge.Rejected, o, at, "the API server refuses the %s %s: %s", o.Kind(), edge.Key(o), fmt.Sprintf(format, args...))
	}
	if len(route.Rules) > maxRules {
		refuse(route.Rules[maxRules].Pos, "it has %d rules, and may have %d", len(route.Rules), maxRules)
	}
	if len(route.Hostnames) > maxHostnames {
		refuse(o.Nearest("spec", "hostnames"), "it has %d hostnames, and may have %d", len(route.Hostnames), maxHostnames)
	}
	for m := range route.Matches {
		if why := pathFault(m); why != "" {
			refuse(m.Pos, "the %s path %q %s", m.PathType, m.Path, why)
		} else {
			r.reportPattern(m)
		}
	}
	for _, rule := range route.Rules {
		if len(rule.Backends) > 0 && !slices.ContainsFunc(rule.Backends, func(b *BackendRef) bool { return b.Weight > 0 }) {
			r.report(edge.Rejected, o, rule.Backends[0].Node.Nearest("weight"), "every backend of this rule of the %s %s has the weight 0, so its requests fail",
				o.Kind(), edge.Key(o)).Severity = finding.Warning
		}
		for i, f := range rule.Filters {
			if why := filterFault(rule, f, rule.Filters[:i]); why != "" {
				refuse(f.Node.Nearest("type"), "the %s filter %s", f.Type, why)
			}
		}
	}
	if len(o.Get("spec", "parentRefs").Items()) == 0 && o.Get("spec", "useDefaultGateways") == nil {
		r.report(edge.Unattached, o, o.Nearest("spec", "parentRefs"), "the %s %s has no parentRefs, so no Gateway serves it", o.Kind(), edge.Key(o)).Severity = finding.Warning
	}
	return admitted
}

func pathFault(m *Match) string {
	switch {
	case m.Rule.Route.GRPC || m.PathType != Exact && m.PathType != Prefix || edge.Unfilled(m.Path):
		return ""
	case !strings.HasPrefix(m.Path, "/"):
		return "does not start with a slash"
	case strs.ContainsAny(m.Path+"/", "/./", "/../", "%2f", "%2F") || strings.Contains(m.Path, "//"):
		return "has an empty segment, a segment of dots or an escaped slash"
	case strings.Trim(m.Path, PathBytes) != "":
		return fmt.Sprintf("has the character %q; only the type RegularExpression takes a pattern", []rune(strings.Trim(m.Path, PathBytes))[0])
	}
	return ""
}

func filterFault(rule *Rule, f *Filter, earlier []*Filter) string {
	switch field := filterFields[f.Type]; {
	case field == "":
		return ""
	case f.Spec == nil:
		return "has no " + field
	case f.Type != Mirror && f.Type != Extension && FirstFilter(earlier, f.Type) != nil:
		return "may be in a rule only once"
	case f.Type == Redirect && len(rule.Backends) > 0:
		return "may not be in a rule that has backendRefs"
	case f.Type == Redirect && FirstFilter(rule.Filters, Rewrite) != nil:
		return "may not be in a rule that has a URLRewrite"
	case f.Path == nil && f.Spec.Get("path") != nil:
		return fmt.Sprintf("has a path of the type %q without the field of that name", f.Spec.Get("path", "type").String())
	case f.Path != nil && f.Path.Prefix && (len(rule.Matches) != 1 || rule.Matches[0].PathType != Prefix):
		return "has ReplacePrefixMatch, so its rule must have exactly one match, of the type PathPrefix"
	}
	return ""
}

// reportPattern reports a path that is written as a glob or a regex, and matched as text.
func (r *resolver) reportPattern(m *Match) {
	if m.Rule.Route.GRPC || m.PathType == Regex || edge.Unfilled(m.Path) || !strs.ContainsAny(m.Path, ".*", ".+") && !strs.HasAnySuffix(m.Path, "*", "$") {
		return
	}
	o := m.Rule.Route.Object
	f := r.report(edge.MisreadPath, o, m.Pos, "the %s path %q of the %s %s is matched as text, so it takes only requests that have those very characters",
		m.PathType, m.Path, o.Kind(), edge.Key(o))
	plain := strings.TrimRight(m.Path[:strings.IndexAny(m.Path+"*", "(*+$")], "./")
	f.Fix = fmt.Sprintf("write the PathPrefix %q, or use the type RegularExpression", cmp.Or(plain, "/"))
}
