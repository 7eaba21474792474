package project

import (
	"slices"
	"sync"

	"github.com/ngxproof/ngxproof/internal/dialect/controllers"
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/target"
)

// Follow says that the project is what a change makes of an earlier one, whose objects are therefore
// older than those that the change adds. It must be called before the Edge of any cluster is.
func (p *Project) Follow(earlier *Project) { p.earlier = earlier.Known }

// connect forms the clusters of all targets, and keeps those that have a chosen one.
func (p *Project) connect(recipes map[*target.Target]*recipe, all []*target.Target) {
	for _, c := range formClusters(all) {
		settings := recipes[c.Targets[0]].Settings
		opts := controllers.Options{Choices: settings.Controllers, NginxVersion: settings.NginxVersion}
		c.Edge = sync.OnceValue(func() *edge.Edge { return controllers.Build(p.siteOf(c), opts) })
		if slices.ContainsFunc(c.Targets, func(t *target.Target) bool { return recipes[t].chosen && slices.Contains(t.Clusters, c) }) {
			p.Clusters = append(p.Clusters, c)
		}
	}
}

// siteOf gathers the objects of a cluster. Of an object that is applied twice, the last counts.
func (p *Project) siteOf(c *target.Cluster) *edge.Site {
	site := &edge.Site{Earlier: p.earlier}
	var objects []*kube.Object
	index := map[[2]string]int{}
	for _, t := range c.Targets {
		for _, o := range t.Objects.All() {
			key := [2]string{o.Group(), o.ID()}
			if i, twice := index[key]; twice {
				objects[i] = o
			} else {
				index[key], objects = len(objects), append(objects, o)
			}
		}
		if t.Failed != nil {
			site.Unseen = append(site.Unseen, edge.Release{Name: t.Name, Unknown: *t.Failed})
		} else if len(t.Gaps) > 0 {
			site.Unseen = append(site.Unseen, edge.Release{Name: t.Name, Unknown: t.Gaps[0]})
		}
	}
	site.Objects = kube.NewSet(objects)
	site.Unseen = append(site.Unseen, controllers.Releases(site.Objects)...)
	return site
}
