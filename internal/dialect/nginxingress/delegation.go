package nginxingress

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/nginxingress/admit"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// A route is one that a VirtualServer or one of its VirtualServerRoutes serves.
type route struct {
	of   *resource
	node *kube.Node
	// parents are the routes of the VirtualServer that delegate to its VirtualServerRoute.
	parents []*kube.Node
	guards  *guards
}

// inherited gives a field of a route, or else that of the last parent which has it, with the object that it is from.
func (v *virtualServer) inherited(r *route, key string) (*kube.Node, *resource) {
	filled := func(n *kube.Node) bool { return n.String() != "" || len(n.Items()) > 0 }
	if own := r.node.Get(key); filled(own) || own != nil && key == "errorPages" {
		return own, r.of
	}
	for _, parent := range slices.Backward(r.parents) {
		if filled(parent.Get(key)) {
			return parent.Get(key), v.owner
		}
	}
	return nil, r.of
}

func delegates(route *kube.Node) bool {
	return cmp.Or(route.Get("route"), route.Get("routeSelector")) != nil
}

// A delegation is a VirtualServerRoute with the routes that lead to it.
type delegation struct {
	to      *resource
	parents []*kube.Node
	// regexes are those of its parents that are regexes and name it. It must serve exactly these.
	regexes []*kube.Node
	// by is the parent for which it is taken.
	by *kube.Node
}

// routes gives all that a VirtualServer serves, in the order in which the controller writes them.
func (v *virtualServer) routes() (all []*route) {
	var taken, byRegex []*delegation
	known := map[*resource]*delegation{}
	for _, node := range v.owner.spec.Get("routes").Items() {
		if !delegates(node) {
			all = append(all, &route{of: v.owner, node: node})
		}
		for _, to := range v.candidates(node) {
			d := cmp.Or(known[to], &delegation{to: to})
			known[to], to.explained = d, true
			switch {
			case node.Get("route") != nil && admit.NormalPath(node)[0] == '~':
				if d.regexes = append(d.regexes, node); len(d.regexes) == 1 {
					byRegex = append(byRegex, d)
				}
			case d.by == nil && v.fits(to, []*kube.Node{node}):
				d.by, taken = node, append(taken, d)
			case d.by == nil && node.Get("route") == nil:
				continue
			}
			d.parents = append(d.parents, node)
		}
	}
	for _, d := range byRegex {
		if d.by == nil && v.fits(d.to, d.regexes) {
			d.by, taken = d.regexes[0], append(taken, d)
		}
	}
	for _, d := range v.withoutClashes(taken) {
		for _, node := range pathsOf(d.to.spec) {
			all = append(all, &route{of: d.to, node: node, parents: d.parents})
		}
	}
	return all
}

// candidates gives the accepted VirtualServerRoutes that a route names or selects.
func (v *virtualServer) candidates(node *kube.Node) (found []*resource) {
	namespace, reference := edge.Namespace(v.owner.Object), cmp.Or(node.Get("route"), node.Get("routeSelector"))
	switch {
	case reference == nil:
		return nil
	case reference.Key == "route":
		var name string
		namespace, name = qualify(reference.Value, namespace)
		if r := v.byName[namespace+"/"+name]; r != nil {
			found = append(found, r)
		} else if v.Site.Find("VirtualServerRoute", namespace, name) != nil || !v.hides(node, reference, namespace) {
			v.danglingRoute = true
			v.Report(edge.Unresolved, v.owner.Object, reference.Pos, "the controller has no VirtualServerRoute %s/%s, so the path %q is not served", namespace, name, node.Get("path").Value).
				Fix = suggestion(v.Site.Objects.OfKind("VirtualServerRoute"), namespace, name)
		}
	default:
		selector := kube.SelectorOfLabels(reference.Get("matchLabels")) // The controller does not read matchExpressions.
		for _, r := range v.dependants {
			if r.Kind() == "VirtualServerRoute" && selector.Matches(r.Get("metadata", "labels")) {
				found = append(found, r)
			}
		}
		if len(found) == 0 && !v.hides(node, reference, "") {
			v.Report(edge.Unresolved, v.owner.Object, reference.Pos, "no VirtualServerRoute of the host %q has the labels %s, so the path %q is not served", v.name, selector, node.Get("path").Value).
				Severity = finding.Warning
		}
	}
	return slices.DeleteFunc(found, func(r *resource) bool { return !r.accepted })
}

// hides marks a delegated path as unknown if the source may not show what serves it.
func (v *virtualServer) hides(node, reference *kube.Node, namespace string) bool {
	if !v.mayHide("VirtualServerRoute", namespace) {
		return false
	}
	at := node.Nearest("path")
	v.mayLack(v.owner, reference, strings.TrimSpace("the VirtualServerRoute "+reference.Value), "the path "+quoted(node.Get("path").Value)+" is not served")
	v.appendix.join(edge.Block(at, append([]string{"location"}, quotedMatch(node)...),
		edge.Unknown(reference.Pos, "the VirtualServerRoute of this path is not in the source", v.content(v.host)...), edge.Line(at, "return", "404")))
	v.Claim(v.owner.Object, v.name, node.Get("path").Value, at).Locations = slices.Clone(v.appendix[len(v.appendix)-1:])
	return true
}

// fits reports whether a VirtualServerRoute keeps to the host and the paths that are delegated to it.
func (v *virtualServer) fits(r *resource, parents []*kube.Node) bool {
	ignored := func(at *kube.Node, format string, args ...any) bool {
		v.Report(edge.Unattached, r.Object, at.Pos, "%s, so %s ignores all of %s", fmt.Sprintf(format, args...), admit.Title(v.owner.Object), admit.Title(r.Object))
		return false
	}
	if host := r.spec.Get("host"); host.String() != v.name {
		return ignored(cmp.Or(host, r.spec), "the host is %q and not %q", host.String(), v.name)
	}
	subroutes, delegated := pathsOf(r.spec), admit.NormalPath(parents[0])
	whole := delegated[0] == '~' || delegated[0] == '='
	among := func(routes []*kube.Node, n *kube.Node) bool {
		return slices.ContainsFunc(routes, func(other *kube.Node) bool { return admit.NormalPath(other) == admit.NormalPath(n) })
	}
	for _, n := range subroutes {
		if path := n.Get("path"); whole && !among(parents, n) {
			return ignored(path, "the path %q is not the delegated %q", path.Value, parents[0].Get("path").Value)
		} else if !whole && !strings.HasPrefix(admit.NormalPath(n), delegated) {
			return ignored(path, "the path %q does not start with the delegated %q", path.Value, parents[0].Get("path").Value)
		}
	}
	for _, n := range parents {
		if whole && !among(subroutes, n) {
			return ignored(cmp.Or(r.spec.Get("subroutes"), r.spec), "no subroute has the delegated path %q", n.Get("path").Value)
		}
	}
	return true
}

// withoutClashes leaves out each VirtualServerRoute that has a path of an earlier one.
func (v *virtualServer) withoutClashes(taken []*delegation) []*delegation {
	first := map[string]*delegation{}
	return slices.DeleteFunc(taken, func(d *delegation) (clashes bool) {
		for _, n := range pathsOf(d.to.spec) {
			path := admit.NormalPath(n)
			winner := cmp.Or(first[path], d)
			if first[path] = winner; winner == d {
				continue
			}
			clashes = true
			v.Report(edge.Conflict, d.to.Object, n.Nearest("path"), "the path %q of the host %q is also in %s, so all of %s is ignored",
				n.Get("path").Value, v.name, admit.Title(winner.to.Object), admit.Title(d.to.Object)).Rival = winner.to.ID()
			if winner.by == d.by {
				v.body.join(edge.Unknown(n.Nearest("path"), "a selector finds two VirtualServerRoutes with one path, and the controller drops either", v.content(v.host)...))
			}
		}
		return clashes
	})
}
