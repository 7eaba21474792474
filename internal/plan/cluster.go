package plan

import (
	"slices"

	"github.com/ngxproof/ngxproof/internal/delta"
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/ingressnginx"
	"github.com/ngxproof/ngxproof/internal/dialect/nginxingress"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/kube/diff"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/target"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// A clusterPair is one cluster before and after the change.
type clusterPair struct {
	name string
	// clusters has a nil, and edges an empty one, on a side that has no route.
	clusters [2]*target.Cluster
	edges    [2]*edge.Edge
	// edits are the changes to its objects, in whichever target.
	edits *edits
	// compared is false if a target does not render on one side, so that its routes would seem to come or go.
	compared bool
	pairs    []*pair
}

// pairClusters pairs clusters by name, then a lone one with a lone one, then by the routes' targets that they share.
func pairClusters(olds, news []*target.Cluster) (pairs []*clusterPair) {
	olds = slices.Clone(olds)
	for _, c := range news {
		pairs = append(pairs, &clusterPair{name: c.Name, clusters: [2]*target.Cluster{nil, c}})
	}
	take := func(match func(old, c *target.Cluster) bool) {
		for _, p := range pairs {
			if i := slices.IndexFunc(olds, func(old *target.Cluster) bool { return p.clusters[before] == nil && match(old, p.clusters[after]) }); i >= 0 {
				p.clusters[before] = olds[i]
				olds = slices.Delete(olds, i, i+1)
			}
		}
	}
	lone := len(olds) == 1 && len(news) == 1
	take(func(old, c *target.Cluster) bool { return lone || old.Name == c.Name })
	take(shareRoutes)
	for _, old := range olds {
		pairs = append(pairs, &clusterPair{name: old.Name, clusters: [2]*target.Cluster{old, nil}})
	}
	return pairs
}

func shareRoutes(a, b *target.Cluster) bool {
	names := map[string]bool{}
	for _, t := range a.Targets {
		names[t.Name] = slices.ContainsFunc(t.Objects.All(), edge.IsRoute)
	}
	return slices.ContainsFunc(b.Targets, func(t *target.Target) bool { return names[t.Name] })
}

// prepare predicts what the controllers do on each side, and pairs their proxies.
func (c *clusterPair) prepare(targets map[*target.Target]*targetPair, replay []traffic.Request) {
	bothSides(func(side int) {
		if c.edges[side] = (&edge.Edge{Site: &edge.Site{}}); c.clusters[side] != nil {
			c.edges[side] = c.clusters[side].Edge()
		}
	})
	members, unchosen := c.members(targets)
	c.edits = newEdits(members)
	touched := slices.ContainsFunc(members, func(t *targetPair) bool { return !t.unchosen && len(t.delta.Objects) > 0 })
	c.compared = !slices.ContainsFunc(members, (*targetPair).failsOnOneSide)
	if !c.compared || unchosen && !touched {
		return
	}
	for _, h := range delta.Handovers(c.edges[before].Proxies, c.edges[after].Proxies) {
		for side, p := range h.Proxies {
			if p == nil && h.Hosts == nil {
				h.Proxies[side] = c.idle(h.Proxies[1-side], 1-side)
			}
		}
		c.pairs = append(c.pairs, c.newPair(h, replay))
	}
}

// members gives the targets of either side, and reports whether the command line leaves some out.
func (c *clusterPair) members(chosen map[*target.Target]*targetPair) (members []*targetPair, unchosen bool) {
	var others [2][]*target.Target
	seen := map[*targetPair]bool{}
	for _, side := range []int{after, before} {
		if c.clusters[side] == nil {
			continue
		}
		for _, t := range c.clusters[side].Targets {
			if p := chosen[t]; p == nil {
				others[side] = append(others[side], t)
			} else if !seen[p] {
				seen[p], members = true, append(members, p)
			}
		}
	}
	for _, t := range pairUp(others[before], others[after]) {
		t.unchosen, t.delta = true, &delta.Delta{Objects: diff.Objects(t.targets[before].Objects, t.targets[after].Objects)}
		members, unchosen = append(members, t), true
	}
	return members, unchosen
}

// idle gives what an ingress controller does while it has no route. It gives nil for a Gateway, and for a
// controller that comes or goes with the change.
func (c *clusterPair) idle(p *edge.Proxy, side int) *edge.Proxy {
	if e := c.edits.holding(side, p.Controller.Pos, ""); e != nil && e.sides()[1-side] == nil && !edge.IsRoute(e.Object()) {
		return nil
	}
	switch site := c.edges[side].Site; p.Controller.Product {
	case edge.IngressNginx:
		return ingressnginx.Translate(site, p.Controller, nil, p.Version)
	case edge.NginxIngress:
		return nginxingress.Translate(site, p.Controller, nil, p.Version)
	default:
		return nil
	}
}

// covered gives the objects of a side that do nothing to requests but what its proxies' configs say.
func (c *clusterPair) covered(side int) map[*kube.Object]bool {
	e, all := c.edges[side], map[*kube.Object]bool{}
	refused := map[string]bool{}
	for _, f := range e.Findings {
		refused[f.Object] = true
	}
	for _, o := range e.Site.Objects.All() {
		if len(refused) > 0 && edge.IsRoute(o) && refused[o.ID()] {
			all[o] = c.compared
		}
	}
	for _, p := range e.Proxies {
		for o := range p.Modelled {
			all[o] = c.compared
		}
	}
	for _, f := range e.Foreign {
		all[f.Object] = false
	}
	return all
}

// A Controller is an ingress controller or a Gateway on one side, as it was modelled.
type Controller struct {
	Side    string       `json:"side"`
	Cluster string       `json:"cluster"`
	Name    string       `json:"name"`
	Product edge.Product `json:"product"`
	Version string       `json:"version"`
	// Basis says what the product and the version were taken from.
	Basis string `json:"basis"`
	source.Pos
	Assumptions []finding.Unknown `json:"assumptions"`
}

// A Move is the hosts that go from one proxy to another. The plan takes their DNS to follow.
type Move struct {
	Cluster string   `json:"cluster"`
	From    string   `json:"from"`
	To      string   `json:"to"`
	Hosts   []string `json:"hosts"`
}

// An Unseen is a release whose objects the source does not show, and whose routes are therefore not compared.
type Unseen struct {
	Side string `json:"side"`
	edge.Release
}

// describe adds to a report what the comparison of the cluster rests on.
func (c *clusterPair) describe(r *Report) {
	for side, e := range c.edges {
		for _, p := range e.Proxies {
			r.Controllers = append(r.Controllers, Controller{
				Side: sideNames[side], Cluster: c.name, Name: p.Name, Product: p.Controller.Product, Version: p.Controller.Version.String(),
				Basis: p.Controller.Basis, Pos: p.Controller.Pos, Assumptions: append([]finding.Unknown{}, p.Assumptions...),
			})
		}
		for _, release := range e.Site.Unseen {
			if u := (Unseen{sideNames[side], release}); !slices.Contains(r.Unseen, u) {
				r.Unseen = append(r.Unseen, u)
			}
		}
	}
	for _, p := range c.pairs {
		if h := p.handover; len(h.Moved) > 0 {
			r.Moves = append(r.Moves, Move{c.name, h.Proxies[before].Name, h.Proxies[after].Name, h.Moved})
		}
	}
}
