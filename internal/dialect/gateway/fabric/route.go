package fabric

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// A route is what the controller makes of an HTTPRoute or a GRPCRoute.
type route struct {
	// attached says that it counts as a route of its listeners, and served that it has their servers.
	attached, served bool
	// matches are those of the rules that are not dropped, and of their mirrors.
	matches []*match
	// doubts are marks for its servers.
	doubts block
}

// A rule is one that is not dropped.
type rule struct {
	*gateway.Rule
	// failed says that a filter is not valid or not there, so that every request gets 500.
	failed   bool
	doubts   block
	snippets []*snippets
	auth     block
	// mirrors are the rules that the controller adds for its mirrors. In those, mirrored is the filter.
	mirrors  []*match
	mirrored *gateway.Filter
	pass     *pass
}

// A match is one of a rule, under the path that the controller gives it.
type match struct {
	*gateway.Match
	pathKey
	rule *rule
	// test holds for the requests that meet its conditions. With throws, or a doubt, it holds for those that
	// reach a condition that makes the matcher fail, or that is not modelled.
	test   string
	throws bool
	doubt  *syntax.Directive
}

// readRoute validates a route. A fault in a match drops its rule, and one in a filter makes it answer 500; but
// a route that has such a fault and no sound rule is not served at all.
func (t *translator) readRoute(from *gateway.Route) *route {
	o := from.Object
	unserved := product + " does not serve " + name(o)
	if f := t.routeFault(from); f != nil {
		t.refuse(edge.Rejected, o, f, unserved)
		return &route{}
	}
	r := &route{attached: true}
	var rules []*rule
	effects := map[*fault]string{}
	var faults []*fault
	for _, spec := range from.Rules {
		if mark := unfilled(spec.Node.Get("matches")); mark != nil {
			r.served, r.doubts = true, append(r.doubts, edge.Unknown(mark.Pos, mark.Word(0), spec.Node))
			continue
		}
		rule, filterFault := t.readRule(spec)
		f := t.matchesFault(spec)
		if f == nil {
			rules, r.served = append(rules, rule), r.served || !rule.failed
		} else {
			faults, effects[f] = append(faults, f), fmt.Sprintf("%s drops this rule of %s", product, name(o))
		}
		if filterFault != nil {
			faults, effects[filterFault] = append(faults, filterFault), fails(spec)
		}
	}
	r.served = r.served || faults == nil
	for _, f := range faults {
		if !r.served {
			effects[f] = unserved
		}
		t.refuse(edge.Rejected, o, f, effects[f])
	}
	if r.served {
		for _, rule := range rules {
			r.matches = append(r.matches, t.matchesOf(rule)...)
		}
	}
	return r
}

// fails says that a rule answers 500.
func fails(r *gateway.Rule) string {
	return fmt.Sprintf("the requests for %q of %s get 500", r.Matches[0].Path, name(r.Route.Object))
}

func (t *translator) routeFault(r *gateway.Route) *fault {
	if disabled := t.param("disableHTTP2"); r.GRPC && disabled.True() {
		return faultAt(r.Object.Nearest("spec", "parentRefs"), "the NginxProxy of the Gateway %s/%s has disableHTTP2", t.gw.Namespace, t.gw.Name).
			fixedBy("%s: remove disableHTTP2", disabled.Pos)
	}
	if f := t.repeatedParent(r.Object); f != nil {
		return f
	}
	for _, host := range r.Object.Get("spec", "hostnames").Items() {
		if !gateway.IsHostname(host.Value) {
			return faultAt(host.Pos, "%q is no hostname", host.Value)
		}
	}
	return nil
}

// repeatedParent finds a listener name that the parentRefs of a route give twice. One with neither a sectionName
// nor a port gives those of all the Gateway's listeners, the ListenerSets' too.
func (t *translator) repeatedParent(route *kube.Object) *fault {
	named := map[string]*gateway.Listener{}
	for _, ref := range route.Get("spec", "parentRefs").Items() {
		section := ref.Get("sectionName").String()
		parent := target{cmp.Or(ref.Get("kind").String(), "Gateway"), cmp.Or(ref.Get("namespace").String(), edge.Namespace(route)), ref.Get("name").String()}
		if parent != t.gatewayTarget() || section == "" && ref.Get("port") != nil {
			continue
		}
		for _, l := range t.gw.Listeners {
			switch earlier := named[l.Name]; {
			case l.Node == nil || section != "" && (section != l.Name || l.Owner != t.gw.Object):
			case earlier == nil:
				named[l.Name] = l
			case earlier == l:
				return faultAt(ref.Pos, "two of its parentRefs name the listener %q of %s", l.Name, name(l.Owner))
			default:
				return faultAt(ref.Pos, "this parentRef has no sectionName, and both %s and %s have a listener %q", name(earlier.Owner), name(l.Owner), l.Name).
					fixedBy("add a sectionName, or rename the listener at %s", l.Pos)
			}
		}
	}
	return nil
}

// readRule validates the filters of a rule, and finds those that it refers to.
func (t *translator) readRule(spec *gateway.Rule) (r *rule, invalid *fault) {
	r = &rule{Rule: spec}
	for _, field := range fieldsOf(spec.Node, []string{"filters", "backendRefs"}) {
		if mark := unfilled(field); mark != nil {
			r.doubts = append(r.doubts, edge.Unknown(mark.Pos, mark.Word(0), spec.Node))
			r.Rule = &gateway.Rule{Node: spec.Node, Pos: spec.Pos, Route: spec.Route, Index: spec.Index, Matches: spec.Matches}
			return r, nil
		}
	}
	for i, f := range spec.Filters {
		if fault := t.filterFault(spec, i); fault != nil {
			r.failed, invalid = true, cmp.Or(invalid, fault)
		} else if f.Type == gateway.Extension && !t.extend(r, f.Extension) {
			r.failed = true
		}
	}
	if r.failed {
		r.snippets = nil
	}
	t.reportIgnored(r)
	return r, invalid
}

// reportIgnored reports the fields of a rule that the controller passes over.
func (t *translator) reportIgnored(r *rule) {
	for _, field := range fieldsOf(r.Node, []string{"timeouts", "retry", "sessionPersistence"}) {
		f := faultAt(field.Pos, "%s ignores the field %s", product, field.Key)
		switch field.Key {
		case "timeouts":
			f.fix = "set the timeouts in a ProxySettingsPolicy"
		case "sessionPersistence":
			if t.flag("nginx-plus") {
				continue
			}
			f.why, f.fix = f.why+" without NGINX Plus", "give the Service an UpstreamSettingsPolicy with ip_hash or a hash"
		}
		t.refuse(edge.Rejected, r.Route.Object, f, "it has no effect in "+name(r.Route.Object)).Severity = finding.Warning
	}
}

// matchesOf gives the matches of a rule that is served, and those of its mirrors.
func (t *translator) matchesOf(r *rule) (matches []*match) {
	for _, s := range r.snippets {
		t.include(s)
	}
	for i, key := range pathsOf(r.Rule) {
		m := &match{Match: r.Matches[i], pathKey: key, rule: r}
		t.readConditions(m)
		t.reportMisread(m)
		matches = append(matches, m)
	}
	if !r.failed {
		r.pass = t.readBackends(r)
		t.readMirrors(r)
	}
	return append(matches, r.mirrors...)
}

// pathsOf gives the path of each match of a rule. In a GRPCRoute, one that names a method makes all of them
// Exact, and lends its path to those after it that name none.
func pathsOf(r *gateway.Rule) (keys []pathKey) {
	lent := pathKey{gateway.Prefix, "/"}
	if slices.ContainsFunc(r.Matches, func(m *gateway.Match) bool { return m.PathType == gateway.Exact }) {
		lent.kind = gateway.Exact
	}
	for _, m := range r.Matches {
		if !r.Route.GRPC || m.PathType == gateway.Exact {
			lent = pathKey{m.PathType, m.Path}
		}
		keys = append(keys, lent)
	}
	return keys
}

// readMirrors gives a rule one of its own for each backend that it mirrors to, which has its other filters.
func (t *translator) readMirrors(r *rule) {
	others := slices.DeleteFunc(slices.Clone(r.Filters), func(f *gateway.Filter) bool { return f.Type == gateway.Mirror })
	for _, f := range r.Filters {
		if f.Type != gateway.Mirror {
			continue
		}
		service := f.Backend.Name
		if f.Backend.Node.Get("namespace") != nil {
			service = f.Backend.Namespace + "/" + service
		}
		key := pathKey{gateway.Exact, fmt.Sprintf("%s-mirror-%s-%s-%d", internalPrefix, service, edge.Key(r.Route.Object), r.Index)}
		r.mirrors = slices.DeleteFunc(r.mirrors, func(m *match) bool {
			if m.pathKey == key && m.rule.mirrored.Percent > f.Percent {
				f = &gateway.Filter{Node: f.Node, Spec: f.Spec, Backend: f.Backend, Percent: m.rule.mirrored.Percent}
			}
			return m.pathKey == key
		})
		spec := &gateway.Rule{Pos: f.Node.Pos, Route: r.Route, Index: r.Index, Matches: r.Matches, Filters: others, Backends: []*gateway.BackendRef{f.Backend}}
		// The controller does not look for an AuthenticationFilter on behalf of a mirror.
		mirror := &rule{Rule: spec, failed: r.auth != nil, snippets: r.snippets, mirrored: f}
		mirror.pass = t.readBackends(mirror)
		r.mirrors = append(r.mirrors, &match{Match: &gateway.Match{Pos: spec.Pos}, pathKey: key, rule: mirror})
	}
}
