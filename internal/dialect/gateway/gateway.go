// Package gateway resolves the objects of the Gateway API into a graph: Gateways, their listeners, and the
// routes that attach to each, with the defaults of the CRDs filled in.
//
// The graph holds what the specification fixes for every implementation, and reports what keeps a route from
// being served by any. What a proxy then does with a request is left to the dialects below this package.
package gateway

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// Group is the API group of the Gateway API.
const Group = "gateway.networking.k8s.io"

// A Graph is all the Gateways of a site. It never changes once resolved.
type Graph struct {
	// Gateways are in order of namespace and name.
	Gateways []*Gateway
	// Findings are the faults that hold whatever the implementation is. Each names its object.
	Findings []finding.Finding
}

// A Gateway is one proxy.
type Gateway struct {
	// Object is nil if routes name the Gateway and the source does not have it. ClassName is then empty.
	Object                     *kube.Object
	Namespace, Name, ClassName string
	// Class is nil if the source does not have it.
	Class *kube.Object
	// Pos is that of its spec, or of the first reference to it.
	Pos source.Pos
	// Listeners are its own as they are written, then those of its ListenerSets from the oldest.
	Listeners []*Listener
	// Routes are all that name it or one of its ListenerSets, attached or not, from the oldest.
	Routes []*Route

	// read are the other objects that the graph has taken all of.
	read        []*kube.Object
	assumptions []finding.Unknown
}

// ID gives "Gateway/namespace/name", which is the name of its proxy.
func (g *Gateway) ID() string { return "Gateway/" + g.Namespace + "/" + g.Name }

// Draft starts the config of a Gateway, with what the graph took for granted. It covers the Gateway, its
// ListenerSets, its routes and the grants, so a dialect must mark whatever it does not model of those.
func (g *Gateway) Draft(site *edge.Site, c *edge.Controller) *edge.Draft {
	d := edge.NewDraft(site, c)
	for _, a := range g.assumptions {
		d.Assume(a.Pos, "%s", a.Reason)
	}
	d.Cover(g.read...)
	d.Cover(ofKind(site, "ReferenceGrant")...)
	for _, r := range g.Routes {
		d.Cover(r.Object)
	}
	return d
}

func (g *Gateway) assume(at source.Pos, format string, args ...any) {
	g.assumptions = append(g.assumptions, finding.Unknown{Reason: fmt.Sprintf(format, args...), Pos: at})
}

// A resolver builds a Graph.
type resolver struct {
	*Graph
	site *edge.Site
	// parents leads from a Gateway or a ListenerSet to the Gateway that has its listeners.
	parents map[*kube.Object]*Gateway
	// assumed holds the Gateways that the source does not have, by "namespace/name".
	assumed map[string]*Gateway
	// routes counts those that have been read.
	routes int
}

// Resolve reads the Gateways of a site, and attaches its routes to them.
func Resolve(site *edge.Site) *Graph {
	r := &resolver{
		Graph: &Graph{}, site: site,
		parents: map[*kube.Object]*Gateway{}, assumed: map[string]*Gateway{},
	}
	for _, o := range ofKind(site, "Gateway") {
		r.addGateway(o)
	}
	for _, o := range r.byAge(ofKind(site, "ListenerSet")) {
		r.addListenerSet(o)
	}
	for _, g := range r.Gateways {
		r.settleListeners(g)
	}
	for _, o := range r.byAge(slices.Concat(ofKind(site, "HTTPRoute"), ofKind(site, "GRPCRoute"))) {
		if !isForMesh(o) {
			r.attach(r.readRoute(o))
		}
	}
	slices.SortStableFunc(r.Gateways, func(a, b *Gateway) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	r.reportRivals()
	r.Findings = finding.Sort(r.Findings)
	return r.Graph
}

func (r *resolver) addGateway(o *kube.Object) {
	g := &Gateway{
		Object: o, Namespace: edge.Namespace(o), Name: o.Name(), ClassName: o.Get("spec", "gatewayClassName").String(),
		Pos: o.Nearest("spec"), read: []*kube.Object{o},
	}
	g.Class = r.site.Objects.Find("GatewayClass", "", g.ClassName)
	r.addListeners(g, o)
	r.Gateways = append(r.Gateways, g)
}

// report notes a fault. The result is for setting its fix or a lower severity, and is good until the next call.
func (r *resolver) report(rule edge.Rule, in *kube.Object, at source.Pos, format string, args ...any) *finding.Finding {
	r.Findings = append(r.Findings, rule.Finding(in, at, format, args...))
	return &r.Findings[len(r.Findings)-1]
}

// byAge sorts objects as the specification breaks ties: the oldest first, then by "namespace/name".
func (r *resolver) byAge(objects []*kube.Object) []*kube.Object {
	slices.SortStableFunc(objects, func(a, b *kube.Object) int {
		return cmp.Or(r.site.CompareAge(a, b), cmp.Compare(edge.Key(a), edge.Key(b)))
	})
	return objects
}

// ofKind gives the objects of a kind of the Gateway API. Of two with one name, it keeps that applied last.
func ofKind(site *edge.Site, kind string) (objects []*kube.Object) {
	index := map[string]int{}
	for _, o := range site.Objects.OfKind(kind) {
		if i, repeated := index[edge.Key(o)]; o.Group() == Group && repeated {
			objects[i] = o
		} else if o.Group() == Group {
			index[edge.Key(o)] = len(objects)
			objects = append(objects, o)
		}
	}
	return objects
}

// text gives a field, or its default if it is absent. An empty string is a value.
func text(n *kube.Node, key, absent string) string {
	if field := n.Get(key); field != nil {
		return field.Value
	}
	return absent
}

// number gives a field, or its default if it is absent or no whole number.
func number(n *kube.Node, key string, absent int) int {
	if i, ok := n.Get(key).Int(); ok {
		return int(i)
	}
	return absent
}
