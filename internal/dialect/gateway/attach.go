package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// nameLabel is the label that the API server gives every namespace.
const nameLabel = "kubernetes.io/metadata.name"

// attach puts a route on the listeners that its parentRefs name and that take it.
func (r *resolver) attach(route *Route) {
	admitted, reported := r.admit(route), len(r.Findings)
	var taken []*Listener
	for _, ref := range route.Object.Get("spec", "parentRefs").Items() {
		g, parent := r.parentOf(route.Object, ref)
		if g == nil {
			continue
		}
		if len(g.Routes) == 0 || g.Routes[len(g.Routes)-1] != route {
			g.Routes = append(g.Routes, route)
		}
		var listeners []*Listener
		if parent == nil {
			listeners = g.assumeListeners(ref)
		} else if admitted {
			listeners = r.takers(g, parent, route, ref)
		}
		for _, l := range listeners {
			if admitted && (len(l.Routes) == 0 || l.Routes[len(l.Routes)-1].Route != route) {
				l.Routes = append(l.Routes, Attachment{route, intersect(l.Hostname, route.Hostnames)})
			}
		}
		taken = append(taken, listeners...)
	}
	if len(taken) > 0 && len(r.Findings) == reported {
		r.reportIdleHosts(route.Object, taken)
	}
}

// reportIdleHosts reports the hostnames of a route that none of its listeners takes.
func (r *resolver) reportIdleHosts(o *kube.Object, listeners []*Listener) {
	var offered []string
	for _, l := range listeners {
		offered = append(offered, l.Hostname)
	}
	slices.Sort(offered)
	for _, host := range o.Get("spec", "hostnames").Items() {
		if !slices.ContainsFunc(offered, func(name string) bool { return Covers(name, host.Value) || Covers(host.Value, name) }) {
			r.report(edge.Unattached, o, host.Pos, "the hostname %q of the %s %s is ignored: its listeners take only %s",
				host.Value, o.Kind(), edge.Key(o), quoted(slices.Compact(slices.Clone(offered)))).Severity = finding.Warning
		}
	}
}

// A refusal is why a listener does not take a route.
type refusal struct {
	// stage counts the tests that the route passed. The listener that came closest is the one reported.
	stage    int
	at       source.Pos
	why, fix string
}

// takers gives the listeners of a parent that take a route by one of its parentRefs, and reports it if none does.
func (r *resolver) takers(g *Gateway, parent *kube.Object, route *Route, ref *kube.Node) (listeners []*Listener) {
	section, port := ref.Get("sectionName").String(), number(ref, "port", 0)
	var names []string
	var closest refusal
	for _, l := range g.Listeners {
		if l.Owner != parent {
			continue
		}
		if names = append(names, l.Name); section != "" && l.Name != section {
			continue
		}
		if no := r.refusal(g, l, route, ref, port); no.why == "" {
			listeners = append(listeners, l)
		} else if no.stage > closest.stage {
			closest = no
		}
	}
	if len(listeners) > 0 {
		return listeners
	}
	if closest.why == "" {
		closest = refusal{at: ref.Nearest("sectionName"), why: fmt.Sprintf("it has no listener %q, only %s", section, quoted(names))}
		if near := strs.Nearest(section, names); near != "" {
			closest.fix = "write sectionName: " + near
		}
	}
	o := route.Object
	r.report(edge.Unattached, o, closest.at, "the %s %s does not attach to the %s %s: %s", o.Kind(), edge.Key(o), parent.Kind(), edge.Key(parent), closest.why).Fix = closest.fix
	return nil
}

func (r *resolver) refusal(g *Gateway, l *Listener, route *Route, ref *kube.Node, port int) refusal {
	o, allowed := route.Object, l.Node.Get("allowedRoutes")
	kinds := allowed.Get("kinds").Items()
	switch {
	case port != 0 && port != l.Port:
		return refusal{1, ref.Nearest("port"), fmt.Sprintf("its listener %q is on port %d, not %d", l.Name, l.Port, port), ""}
	case !l.CarriesHTTP():
		return refusal{2, ref.Nearest("sectionName"), fmt.Sprintf("its listener %q has the protocol %q", l.Name, l.Protocol), ""}
	case len(kinds) > 0 && !slices.ContainsFunc(kinds, func(k *kube.Node) bool { return text(k, "group", Group) == Group && k.Get("kind").String() == o.Kind() }):
		return refusal{3, ref.Nearest("name"), fmt.Sprintf("the allowedRoutes of its listener %q leave out the kind %s", l.Name, o.Kind()),
			fmt.Sprintf("%s: add the kind", allowed.Nearest("kinds"))}
	}
	// The schema's rule reports a hostname that is none.
	shared := len(intersect(l.Hostname, route.Hostnames)) > 0 || !l.addressed() || slices.ContainsFunc(route.Hostnames, func(h string) bool { return !IsHostname(h) })
	if why := r.excludes(g, l.Owner, allowed.Get("namespaces"), "Same", o); why != "" {
		no := refusal{4, ref.Nearest("name"), fmt.Sprintf("the allowedRoutes of its listener %q %s", l.Name, why),
			fmt.Sprintf("%s: let allowedRoutes take the namespace %q", l.Node.Nearest("allowedRoutes", "namespaces", "from"), edge.Namespace(o))}
		if shared { // This is the listener that was meant.
			no.stage = 6
		}
		return no
	}
	if !shared {
		return refusal{5, o.Get("spec", "hostnames").Items()[0].Pos, fmt.Sprintf("the hostname %q of its listener %q does not match %s", l.Hostname, l.Name, quoted(route.Hostnames)), ""}
	}
	return refusal{}
}

// excludes says why the namespaces that a parent allows leave out that of a child, or nothing if they do not.
func (r *resolver) excludes(g *Gateway, parent *kube.Object, allowed *kube.Node, byDefault string, child *kube.Object) string {
	name := edge.Namespace(child)
	switch text(allowed, "from", byDefault) {
	case "All":
		return ""
	case "Same":
		if kube.MayShare(parent.Namespace(), child.Namespace()) {
			return ""
		}
		return fmt.Sprintf("take only the namespace %q (from: Same), not %q", parent.Namespace(), name)
	case "Selector":
		if allowed.Get("selector") != nil {
			return r.unselected(g, allowed.Get("selector"), child)
		}
	}
	return "take no namespace"
}

// unselected says why a selector does not pick the namespace of an object. Labels that the source does not
// show are assumed to fit.
func (r *resolver) unselected(g *Gateway, selector *kube.Node, o *kube.Object) string {
	name := edge.Namespace(o)
	labels := &kube.Node{Type: kube.Map, Children: []*kube.Node{{Key: nameLabel, Type: kube.String, Value: name}}}
	namespace := r.site.Objects.Find("Namespace", "", name)
	if namespace != nil {
		labels.Children = append(labels.Children, namespace.Get("metadata", "labels").Fields()...)
	}
	unmet := kube.SelectorOf(selector).Unmet(labels)
	sure := slices.DeleteFunc(slices.Clone(unmet), func(t kube.Term) bool { return o.Namespace() == "" || namespace == nil && t.Key != nameLabel })
	if len(sure) > 0 {
		return fmt.Sprintf("select namespaces with %q, and %q is not one", sure.String(), name)
	} else if len(unmet) > 0 {
		g.assume(selector.Pos, "the namespace %q, whose labels the source does not show, has %s", name, unmet)
	}
	return ""
}

func quoted(names []string) string {
	var all []string
	for _, name := range names {
		all = append(all, fmt.Sprintf("%q", name))
	}
	return cmp.Or(strings.Join(all, ", "), "none")
}
