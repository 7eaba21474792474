// Package nginxingress predicts the config of the F5 NGINX Ingress Controller on open-source nginx.
//
// The config has the servers and locations that the controller would write, in its order, so that a
// snippet meets the same directives and what nginx would refuse is refused here too. The servers that the
// controller keeps on unix sockets are folded into the locations that use them. What needs njs or NGINX
// Plus is marked unknown, and TransportServers count only as rivals for a host.
package nginxingress

import (
	"cmp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/nginxingress/admit"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// group is that of the controller's custom resources.
const group = "k8s.nginx.org"

// Newest gives the release whose answers were recorded.
func Newest() *semver.Version { return semver.New(5, 5, 4, "", "") }

// shipped gives the nginx in the controller's image.
func shipped(c *edge.Controller) catalog.Version {
	// Each row is a release, and the minor and patch number of its nginx.
	for _, r := range [][5]uint64{
		{5, 5, 3, 31, 3}, {5, 5, 1, 31, 2}, {5, 4, 3, 31, 1}, {5, 4, 2, 29, 8}, {5, 4, 1, 29, 7}, {5, 4, 0, 29, 6}, {5, 3, 3, 29, 5},
		{5, 3, 1, 29, 4}, {5, 3, 0, 29, 3}, {5, 1, 1, 29, 1}, {4, 0, 1, 27, 4}, {4, 0, 0, 27, 3}, {3, 7, 1, 27, 2}, {3, 6, 2, 27, 1},
		{3, 5, 2, 27, 0}, {3, 4, 3, 25, 4}, {3, 3, 2, 25, 3}, {3, 2, 1, 25, 2}, {3, 2, 0, 25, 1}, {3, 1, 1, 23, 4}, {3, 0, 0, 23, 3},
		{2, 4, 1, 23, 2}, {2, 3, 1, 23, 1}, {2, 3, 0, 23, 0}, {2, 1, 1, 21, 6}, {2, 1, 0, 21, 5},
	} {
		if c.Since(r[0], r[1], r[2]) {
			return catalog.V(1, int(r[3]), int(r[4]))
		}
	}
	return catalog.V(1, 21, 3)
}

// A translator writes the config of one controller.
type translator struct {
	admit.Gate
	nginx catalog.Version
	// config holds the ConfigMap over the defaults.
	config    admit.Options
	policies  map[*kube.Object]*kube.Node // The spec of each, or nil if it is rejected.
	listeners map[string]*kube.Node
	hosts     map[string]*host
	byName    map[string]*resource // The VirtualServerRoutes.
	claims    map[*kube.Node]*edge.Route

	// http is what the http block has before its servers, and declared names the variables and zones in it.
	http     block
	declared map[string]bool
	shared   map[sharedKey]block
	// fixes say how to mend a line for which nginx will refuse the config.
	fixes map[source.Pos]string
	// rolledBack says, by ID, why nginx refuses the objects whose hosts go on with an earlier config.
	rolledBack map[string]finding.Finding
	// allPolicies stands for what the Policies hold.
	allPolicies *kube.Node
	// httpSnippets are those of the ConfigMap and of all VirtualServers.
	httpSnippets block
	// labelled says that a snippet reads the variables that name a request's object and Service.
	labelled bool
	// respelt is nil unless add_header_inherit is used. It then leads from a block to its copy without it.
	respelt map[*syntax.Directive]*syntax.Directive
}

// A resource is an Ingress, a VirtualServer, a VirtualServerRoute or a TransportServer.
type resource struct {
	*kube.Object
	spec     *kube.Node
	own      admit.Options
	accepted bool
	// explained says that it is served, or that a finding tells why not.
	explained bool
}

// Translate predicts what a controller does with the Ingresses, VirtualServers and VirtualServerRoutes that it takes.
func Translate(site *edge.Site, c *edge.Controller, routes []*kube.Object, nginx catalog.Version) *edge.Proxy {
	t := newTranslator(site, c, nginx)
	p := t.translate(routes)
	if !p.Broken() || !t.Enabled("enable-config-safety") {
		return p
	}
	// With that flag the controller tests the file of each host, and keeps the last that nginx took.
	t = newTranslator(site, c, nginx)
	for _, f := range p.Faults {
		if f.Rule == edge.BrokenConfig.ID {
			t.rolledBack[f.Object] = f
		}
	}
	return t.translate(routes)
}

func newTranslator(site *edge.Site, c *edge.Controller, nginx catalog.Version) *translator {
	return &translator{
		Gate: admit.Gate{Draft: edge.NewDraft(site, c)}, nginx: cmp.Or(nginx, shipped(c)),
		policies: map[*kube.Object]*kube.Node{}, hosts: map[string]*host{}, byName: map[string]*resource{}, claims: map[*kube.Node]*edge.Route{},
		declared: map[string]bool{}, shared: map[sharedKey]block{}, fixes: map[source.Pos]string{}, rolledBack: map[string]finding.Finding{},
	}
}

func (t *translator) translate(routes []*kube.Object) *edge.Proxy {
	t.readController()
	t.readPolicies()
	routes = slices.Clone(routes)
	slices.SortStableFunc(routes, func(a, b *kube.Object) int {
		return cmp.Or(strings.Compare(a.Kind(), b.Kind()), strings.Compare(edge.Key(a), edge.Key(b)))
	})
	for i, o := range routes {
		// Of two objects with one name, the one that is applied last stays.
		if t.Cover(o); i+1 == len(routes) || admit.Title(routes[i+1]) != admit.Title(o) {
			t.read(o)
		}
	}
	t.readPassthrough()
	served := t.awardHosts()
	t.begin(served)
	var servers block
	for _, h := range served {
		servers.join(t.server(h)...)
	}
	t.reportStrays()
	return t.finish(append(t.http, servers...))
}

func (t *translator) finish(http block) *edge.Proxy {
	if t.respelt != nil {
		http = t.spellInheritance("http", http, nil, "on")
	}
	p := t.Finish(t.Controller.Name, t.nginx, http)
	for _, r := range p.Routes {
		for i, l := range r.Locations {
			r.Locations[i] = cmp.Or(t.respelt[l], l)
		}
	}
	for i, f := range p.Faults {
		if fix := t.fixes[f.WholeLine()]; f.Rule == edge.BrokenConfig.ID && fix != "" {
			p.Faults[i].Fix = fix
		}
	}
	return p
}
