package live

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/contract"
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/target"
)

const gatewayGroup = "gateway.networking.k8s.io"

// supporting lists, by API group, the kinds that are applied beside routes. None makes a pod or acts outside its namespace.
var supporting = map[string][]string{
	gatewayGroup:    {"ReferenceGrant"},
	"k8s.nginx.org": {"Policy"},
	"gateway.nginx.org": {
		"AuthenticationFilter", "ClientSettingsPolicy", "ProxySettingsPolicy", "RateLimitPolicy", "SnippetsFilter", "SnippetsPolicy",
		"UpstreamSettingsPolicy",
	},
}

// A draft is what a run will apply. Making one touches no cluster.
type draft struct {
	*names
	site    *edge.Site
	proxies []*edge.Proxy
	// copies are in the order in which they are applied.
	copies   []*replica
	services []*service
	secrets  []*secret
	// sentinels holds the run's own route for each ingress controller.
	sentinels map[*edge.Proxy]*kube.Object
	// ports holds one entry for each stub. What depends on where they listen waits in wiring.
	ports  []*stubPort
	wiring []func(stubHost string)
	// selected holds the labels by which Gateways choose namespaces, and words all that the copies may name.
	selected, words map[string]bool
	omitted         []Notice
	hazards         []error
}

// A replica is the copy of an object of the source.
type replica struct {
	*kube.Object
	origin *kube.Object
	// refused is set once the API server or a webhook has turned it down.
	refused bool
}

func newDraft(queries []*contract.Query, n *names) (*draft, error) {
	home, tenants := queries[0].Home()
	d := &draft{names: n, site: home.Edge().Site, proxies: home.Edge().Proxies, selected: map[string]bool{}, words: map[string]bool{}}
	routes := chooseRoutes(home.Edge(), tenants)
	for _, p := range d.proxies {
		if p.Broken() && slices.ContainsFunc(routes, func(o *kube.Object) bool { return p.Modelled[o] }) {
			return nil, fmt.Errorf("nginx would refuse the config of %s, so its routes are not applied; 'ngxproof check' says why", p.Name)
		}
	}
	d.copyAll(routes)
	if len(d.hazards) > 0 {
		advice := errors.New("nothing was applied: leave these out with --target, or use a cluster without other routes and --dedicated")
		return nil, errors.Join(append(d.hazards, advice)...)
	}
	d.addServices()
	return d, nil
}

// chooseRoutes gives the routes of some targets, those of others that share a host with them, and their Gateways.
// A route for a controller that is not modelled is left out: it might order a load balancer.
func chooseRoutes(e *edge.Edge, tenants []*target.Target) []*kube.Object {
	own := map[string]bool{}
	for _, t := range tenants {
		for _, o := range t.Objects.All() {
			own[o.ID()] = true
		}
	}
	chosen := map[*kube.Object]bool{}
	for _, p := range e.Proxies {
		hosts := map[string]bool{}
		for _, r := range p.Routes {
			hosts[r.Host] = hosts[r.Host] || own[r.Object.ID()]
		}
		for _, r := range p.Routes {
			if hosts[r.Host] {
				chosen[r.Object], chosen[gatewayOf(e.Site, p)] = true, true
			}
		}
	}
	for _, f := range e.Foreign {
		delete(own, f.Object.ID())
	}
	return slices.DeleteFunc(slices.Clone(e.Site.Objects.All()), func(o *kube.Object) bool { return !edge.IsRoute(o) || !own[o.ID()] && !chosen[o] })
}

// gatewayOf gives the Gateway that a proxy stands for, or nil.
func gatewayOf(site *edge.Site, p *edge.Proxy) *kube.Object {
	for _, o := range site.Objects.OfKind("Gateway") {
		if o.Group() == gatewayGroup && p.Name == "Gateway/"+edge.Key(o) {
			return o
		}
	}
	return nil
}

// copyAll copies routes, and the policies and grants of each namespace that a copy is in or names.
func (d *draft) copyAll(routes []*kube.Object) {
	for _, o := range routes {
		d.copy(o)
	}
	waiting := slices.DeleteFunc(slices.Clone(d.site.Objects.All()), func(o *kube.Object) bool { return !slices.Contains(supporting[o.Group()], o.Kind()) })
	for before := -1; before != len(waiting); {
		before = len(waiting)
		waiting = slices.DeleteFunc(waiting, func(o *kube.Object) bool {
			needed := d.touches(edge.Namespace(o))
			if needed {
				d.copy(o)
			}
			return needed
		})
	}
	// Ages are compared only within a rank.
	slices.SortStableFunc(d.copies, func(a, b *replica) int {
		if by := rank(a.origin) - rank(b.origin); by != 0 {
			return by
		}
		return d.site.CompareAge(a.origin, b.origin)
	})
}

// rank orders objects so that each comes after what it needs.
func rank(o *kube.Object) int {
	switch {
	case !edge.IsRoute(o):
		return 0
	case o.Kind() == "Gateway":
		return 1
	}
	return 2
}

// replicaOf gives nil for an object that is not copied.
func (d *draft) replicaOf(origin *kube.Object) *replica {
	if i := slices.IndexFunc(d.copies, func(c *replica) bool { return c.origin == origin }); i >= 0 {
		return d.copies[i]
	}
	return nil
}

// hazard notes something that would act on the hosts of others. It is harmless on a dedicated controller.
func (d *draft) hazard(o *kube.Object, at source.Pos, what string) {
	if d.domain != "" {
		d.hazards = append(d.hazards, fmt.Errorf("%s: %s has %s, which can act on other hosts of a shared controller", at, o.ID(), what))
	}
}

// split gives the items of a list that commas part.
func split(list string) (items []string) {
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
