package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
)

// reportRivals reports each match that an earlier rule has too, for the same host on the same listener.
func (r *resolver) reportRivals() {
	reported := map[*Match]bool{}
	for _, g := range r.Gateways {
		for _, l := range g.Listeners {
			owners := map[[2]string]*Match{}
			for _, a := range l.Routes {
				for _, host := range a.Accepted {
					for m := range a.Matches {
						key := [2]string{host, m.String()}
						if first := owners[key]; first == nil {
							owners[key] = m
						} else if !reported[m] && l.Valid && (first.Rule.Route != a.Route || !SameAction(first.Rule, m.Rule)) {
							reported[m] = true
							r.reportRival(l, host, first, m)
						}
					}
				}
			}
		}
	}
}

func (r *resolver) reportRival(l *Listener, host string, winner, loser *Match) {
	a, b := winner.Rule.Route.Object, loser.Rule.Route.Object
	if a == b {
		r.report(edge.Conflict, b, loser.Pos, "two rules of the %s %s match %s: the first (%s) gets all its requests", b.Kind(), edge.Key(b), loser, winner.Pos)
		return
	}
	who := fmt.Sprintf("%s is the older and gets all its requests", edge.Key(a))
	if !r.site.Dated(a, b) {
		who = fmt.Sprintf("whichever is created first gets all its requests, or %s if they are created together", edge.Key(a))
	} else if r.site.CompareAge(a, b) == 0 {
		who = fmt.Sprintf("%s comes first by name and gets all its requests", edge.Key(a))
	}
	f := r.report(edge.Conflict, b, loser.Pos, "the %s %s and the %s %s (%s) both match %s on %s: %s",
		b.Kind(), edge.Key(b), a.Kind(), edge.Key(a), winner.Pos, loser, cmp.Or(host, "any host"), who)
	f.Rival = a.ID()
	// No harm is done if the two do the same, and none is proved if the listener is only assumed.
	if SameAction(winner.Rule, loser.Rule) || l.Owner == nil && (host == "" || edge.Digest(a.Get("spec", "parentRefs")) != edge.Digest(b.Get("spec", "parentRefs"))) {
		f.Severity = finding.Warning
	}
}

// SameAction reports whether two rules are written to do the same with a request.
func SameAction(a, b *Rule) bool { return a.action() == b.action() }

func (r *Rule) action() string {
	var parts []string
	for _, field := range r.Node.Fields() {
		if field.Key != "matches" && field.Key != "name" && field.Key != "backendRefs" {
			parts = append(parts, edge.Digest(field))
		}
	}
	for _, b := range r.Backends {
		parts = append(parts, fmt.Sprint(b.Group, "/", b.Kind, "/", b.Namespace, "/", b.Name, ":", b.Port, " ", b.Weight, " ", b.Permit, edge.Digest(b.Node.Get("filters"))))
	}
	if FirstFilter(r.Filters, Extension) != nil || FirstFilter(r.Filters, Mirror) != nil { // They name objects of the route's namespace.
		parts = append(parts, edge.Namespace(r.Route.Object))
	}
	slices.Sort(parts)
	return strings.Join(parts, "\n")
}

// Matches yields those of all the rules of a route.
func (r *Route) Matches(yield func(*Match) bool) {
	for _, rule := range r.Rules {
		for _, m := range rule.Matches {
			if !yield(m) {
				return
			}
		}
	}
}

// String describes a match. Two that are written to take the same requests have the same text.
func (m *Match) String() string {
	var conditions []string
	describe := func(what, name string, c Condition) {
		conditions = append(conditions, fmt.Sprintf(", %s %s %s %q", what, name, map[bool]string{false: "=", true: "~"}[c.Regex], c.Value))
	}
	for _, c := range m.Headers {
		describe("header", strings.ToLower(c.Name), c)
	}
	for _, c := range m.Query {
		describe("query", c.Name, c)
	}
	slices.Sort(conditions)
	return strings.TrimSpace(fmt.Sprintf("%s %s %q", m.Method, m.PathType, m.Path)) + strings.Join(conditions, "")
}
