// Package controllers finds the ingress controllers and gateways of a cluster, gives each the objects that
// it takes, and has its dialect predict its config.
//
// What the source shows counts first: a workload or a release, then a class. The user's choice comes next, and
// the look of the routes last. Each controller says which of these it rests on. No chart is rendered here:
// the values of a controller's own chart are read for what they are known to do.
package controllers

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/ingressnginx"
	"github.com/ngxproof/ngxproof/internal/dialect/nginxingress"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
)

// Options are what the user says of the controllers.
type Options struct {
	// Choices stand in where the source names no controller, or no version of one.
	Choices []Choice
	// NginxVersion takes the place of the release that each controller ships, unless it is zero.
	NginxVersion catalog.Version
}

// A Choice is a product as the command line names it. Its version is nil for the newest known.
type Choice struct {
	Product edge.Product
	Version *semver.Version
}

// ParseChoice reads PRODUCT or PRODUCT@VERSION.
func ParseChoice(text string) (c Choice, err error) {
	product, version, pinned := strings.Cut(text, "@")
	c.Product = edge.Product(product)
	if _, known := products[c.Product]; !known {
		return c, fmt.Errorf("%q is no controller: use ingress-nginx, nginx-ingress, gateway-fabric or gateway-api", product)
	}
	if pinned {
		c.Version, err = semver.NewVersion(version)
	}
	return c, err
}

// A survey is the work on one site.
type survey struct {
	Options
	// Edge has the site with its placeholders filled, and with what the charts of its controllers make.
	*edge.Edge
	installations []*installation
	// originals leads from an object whose placeholders were filled to the one that the source has.
	originals map[*kube.Object]*kube.Object
	// makers leads from the ID of an object that a chart makes to its release.
	makers map[string]*kube.Object
	// defaultClass is the IngressClass that the API server gives to an Ingress that names none.
	defaultClass *kube.Object
	// orphans are the IngressClasses that have been reported for missing the controller that they are meant for.
	orphans []*kube.Object
	// seesForeign reports whether anything is of another ingress controller.
	seesForeign func() bool
}

// Build predicts what the controllers of a site do.
func Build(site *edge.Site, opts Options) *edge.Edge {
	s := newSurvey(site, opts)
	s.shareIngresses()
	for _, in := range s.ingressControllers() {
		if s.trust(in, in.routes); in.Product == edge.IngressNginx {
			in.noteOldRelease()
			s.add(in, ingressnginx.Translate(s.Site, in.Controller, in.routes, s.NginxVersion))
		} else {
			s.add(in, nginxingress.Translate(s.Site, in.Controller, in.routes, s.NginxVersion))
		}
	}
	s.serveGateways()
	slices.SortStableFunc(s.Proxies, func(a, b *edge.Proxy) int { return cmp.Compare(a.Name, b.Name) })
	s.Findings = s.revise(s.Findings)
	return s.Edge
}

// newSurvey finds the controllers that the source installs.
func newSurvey(site *edge.Site, opts Options) *survey {
	objects, originals := fillObjects(site.Objects.All())
	widened := *site
	if len(originals) > 0 {
		widened.Objects = kube.NewSet(objects)
	}
	s := &survey{Options: opts, Edge: &edge.Edge{Site: &widened}, originals: originals, makers: map[string]*kube.Object{}}
	s.seesForeign = sync.OnceValue(func() bool { return showsForeign(s.Site) })
	s.installations = workloads(s.Site)
	var made []*kube.Object
	for _, r := range releases(s.Site.Objects) {
		c, known := chartOf(r)
		if !known {
			continue
		}
		in, more := c.installed(s.Site, r)
		s.installations = append(s.installations, in)
		for _, o := range more {
			if s.Site.Objects.Find(o.Kind(), o.Namespace(), o.Name()) == nil {
				made, s.makers[o.ID()] = append(made, o), r.owner
			}
		}
	}
	if len(made) > 0 {
		widened.Objects = kube.NewSet(append(objects, made...))
	}
	for _, in := range s.installations {
		in.settleVersion(s.Choices)
	}
	return s
}

// install adds a controller that the source does not run.
func (s *survey) install(in *installation) *installation {
	in.settleVersion(s.Choices)
	s.installations = append(s.installations, in)
	return in
}

// christen names a controller after its class, and also after what installs it if that is not enough.
func (s *survey) christen(in *installation) {
	in.setFlag(products[in.Product].classFlag, in.class(), cmp.Or(in.Flags[products[in.Product].classFlag].At(), in.Pos))
	in.Name = string(in.Product) + "/" + in.title()
	twin := func(other *installation) bool {
		return other != in && other.Product == in.Product && other.title() == in.title()
	}
	if in.owner != nil && slices.ContainsFunc(s.installations, twin) {
		in.Name += "/" + in.owner.ID()
	}
}

// add takes in a proxy, and relates it to the objects as the source has them.
func (s *survey) add(in *installation, p *edge.Proxy) {
	delete(p.Modelled, in.owner) // Its values do more than the config says.
	for _, class := range in.classes {
		if in.Product == edge.GatewayFabric || cmp.Or(class.Get("spec", "parameters"), class.Get("spec", "parametersRef")) == nil {
			p.Modelled[class] = true
		}
	}
	for o, original := range s.originals {
		if p.Modelled[o] {
			p.Modelled[original] = true
		}
	}
	p.Faults = s.revise(p.Faults)
	s.Proxies = append(s.Proxies, p)
}

// revise charges the faults of what a chart makes to its release. It also lowers a conflict over a host that is
// all placeholder, since each object may get another value for that.
func (s *survey) revise(faults []finding.Finding) []finding.Finding {
	open := map[string]bool{}
	for _, o := range s.originals {
		open[o.ID()] = hasOpenHost(o.Node, false)
	}
	for i, f := range faults {
		if release := s.makers[f.Object]; release != nil {
			faults[i].Object = release.ID()
		}
		if f.Rule == edge.Conflict.ID && f.Severity == finding.Error && open[f.Object] {
			faults[i].Severity = finding.Warning
		}
	}
	return finding.Sort(faults)
}

// chosen gives those of some products that the user names.
func (s *survey) chosen(among ...edge.Product) []edge.Product {
	return slices.DeleteFunc(among, func(p edge.Product) bool {
		return !slices.ContainsFunc(s.Choices, func(c Choice) bool { return c.Product == p })
	})
}
