package target

import (
	"slices"
	"sync"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// A Cluster is the targets that are deployed together, whose routes therefore meet in the same controllers.
type Cluster struct {
	// Name is its environment, or else the name of its first target with a route.
	Name string
	// Declared says that ngxproof.yaml puts its targets together. Otherwise that was concluded from their
	// names and from their having no object in common.
	Declared bool
	// Targets include those that the command line leaves out.
	Targets []*Target
	// Edge predicts what its controllers do, when that is first needed.
	Edge func() *edge.Edge

	indexing sync.Once
	owners   map[string]*Target
	faults   map[*Target][]finding.Finding
}

// Owner gives the target that deploys an object of the cluster, or nil.
func (c *Cluster) Owner(o *kube.Object) *Target {
	c.indexing.Do(c.index)
	return c.owners[o.ID()]
}

// faultsOf gives what the controllers find wrong with the objects of a target.
func (c *Cluster) faultsOf(t *Target) []finding.Finding {
	c.indexing.Do(c.index)
	return c.faults[t]
}

func (c *Cluster) index() {
	c.owners, c.faults = map[string]*Target{}, map[*Target][]finding.Finding{}
	for _, t := range c.Targets {
		for _, o := range t.Objects.All() {
			c.owners[o.ID()] = t
		}
	}
	e := c.Edge()
	for _, f := range e.Findings {
		c.charge(f, nil)
	}
	for _, p := range e.Proxies {
		for _, f := range p.Faults {
			c.charge(f, p)
		}
	}
}

// charge gives a fault to the target that has its object or, failing that, the first route of its proxy.
func (c *Cluster) charge(f finding.Finding, p *edge.Proxy) {
	owner := c.owners[f.Object]
	if owner == nil && p != nil && len(p.Routes) > 0 {
		owner = c.owners[p.Routes[0].Object.ID()]
	}
	c.faults[owner] = append(c.faults[owner], f)
}

// Proxies gives those of the target's clusters that have one of its routes or Gateways.
func (t *Target) Proxies() (proxies []*edge.Proxy) {
	for _, c := range t.Clusters {
		for _, p := range c.Edge().Proxies {
			if slices.ContainsFunc(t.Objects.All(), func(o *kube.Object) bool { return p.Modelled[o] }) {
				proxies = append(proxies, p)
			}
		}
	}
	return proxies
}
