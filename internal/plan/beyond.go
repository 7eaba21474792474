package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/delta"
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/kube/diff"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// doubtController reports the changes to a controller that reach past its predicted config.
func (p *pair) doubtController(from, to *edge.Controller) {
	if !from.Version.Equal(to.Version) {
		p.doubt(to.Pos, "%s goes from %s to %s, and only some of what differs between releases is modelled", to.Product, from.Version, to.Version)
	}
	same := maps.EqualFunc(from.Config, to.Config, kube.Equal) && maps.EqualFunc(from.Flags, to.Flags, kube.Equal)
	if unseen := p.cluster.edges[after].Site.Unseen; from.Name == to.Name && !same && len(unseen) > 0 {
		p.doubt(unseen[0].Pos, "the settings of %s change, and %s may have routes that the source does not show", to.Name, unseen[0].Name)
	}
}

// doubtOrphans reports the deletion of a controller or a class whose routes stay. They are predicted as if
// one out of sight took its place, and there may be none.
func (p *pair) doubtOrphans(was, is *edge.Proxy) {
	edits := p.cluster.edits
	heir := edits.holding(after, is.Controller.Pos, "")
	replaced := heir != nil && heir.Before == nil && kube.PodOf(heir.After) != nil
	for _, e := range edits.all {
		if e.After != nil || was.Name != is.Name || len(is.Routes) == 0 {
			continue
		}
		names := func(r *edge.Route) bool { return r.Object.Get("spec", "ingressClassName").String() == e.Before.Name() }
		switch kind := e.Before.Kind(); {
		case kind == "IngressClass" && slices.ContainsFunc(is.Routes, names), kind == "GatewayClass" && was.Modelled[e.Before],
			!replaced && kube.PodOf(e.Before) != nil && edits.holding(before, was.Controller.Pos, "") == e:
			p.doubt(e.At(), "%s is deleted, and the source does not show what serves the routes of %s without it", e.Before.ID(), is.Name)
		}
	}
}

// doubtRefusals reports the edits of a route whose snippet is refused only if unseen settings have their defaults.
// Whoever edits it probably sees it served.
func (p *pair) doubtRefusals(is *edge.Proxy) {
	for _, f := range is.Faults {
		if f.Rule != edge.RefusedSnippet.ID || f.Severity == finding.Error {
			continue
		}
		if e := p.cluster.edits.holding(after, f.Pos, ""); e != nil && e.Object().ID() == f.Object {
			p.doubt(f.Pos, "%s is edited, and the source does not show whether %s allows its snippet", f.Object, is.Name)
		}
	}
}

// doubtAssumptions reports an edit that leaves the config as it was by changing what is taken for granted.
func (p *pair) doubtAssumptions() {
	for side, proxy := range slices.Backward(p.handover.Proxies[:]) {
		for _, a := range proxy.Assumptions {
			now, edited := p.cluster.edits.edited[lineOf(side, a.Pos)]
			if e := p.cluster.edits.holding(side, a.Pos, ""); !edited || e == nil || len(e.Fields) == 0 {
				continue
			}
			same := func(other finding.Unknown) bool { return other.Reason == a.Reason }
			if !slices.ContainsFunc(p.handover.Proxies[1-side].Assumptions, same) {
				p.doubt(cmp.Or(now, a.Pos), "the edit changes nothing only if %s", a.Reason)
			}
		}
	}
}

// doubtAddress reports the hosts that go to another proxy of the same product, such as from an internal one
// to a public one. Equal configs do not make those the same.
func (p *pair) doubtAddress() {
	was, is := p.handover.Proxies[before], p.handover.Proxies[after]
	if p.unrelated() || was.Name == is.Name {
		return
	}
	at, hosts := is.Controller.Pos, cmp.Or(delta.List(p.handover.Moved), "every host")
	if i := slices.IndexFunc(is.Routes, func(r *edge.Route) bool { return slices.Contains(p.handover.Moved, r.Host) }); i >= 0 {
		o := is.Routes[i].Object
		at = cmp.Or(o.Get("spec", "ingressClassName"), o.Get("spec", "parentRefs"), o.Node).Pos
	}
	p.doubt(at, "%s has another address than %s, and the source does not show who can reach %s there", is.Name, was.Name, hosts)
}

// doubtUnspecified says once what is not compared of such a proxy.
func (p *pair) doubtUnspecified() {
	if standard := p.unspecified(); standard != nil {
		p.doubt(standard[0].Controller.Pos, "the Gateway API leaves forwarding headers, timeouts, buffers and TLS settings to the implementation, so those of %s are not compared", standard[0].Name)
	}
}

// reachesPast reports whether a field of a modelled object acts outside its proxy's config: on DNS, on the load
// balancer of a Gateway, which some implementations make from its annotations, on a mesh, or on other protocols.
func reachesPast(c *diff.Change, path diff.Path) bool {
	lists := func(list, field string, values ...string) bool {
		return slices.ContainsFunc(slices.Concat(c.Before.Get("spec", list).Items(), c.After.Get("spec", list).Items()), func(item *kube.Node) bool {
			return slices.Contains(values, item.Get(field).String())
		})
	}
	switch kind, key := c.After.Kind(), path.Last(); {
	case path.In("metadata.annotations"):
		return strings.HasPrefix(key, "external-dns.") ||
			kind == "Gateway" && !strs.HasAnyPrefix(key, idleAnnotations...) && !strings.Contains(key, "cert-manager.io/")
	case kind == "Gateway":
		return path.In("spec.addresses", "spec.infrastructure") || path.In("spec.listeners") && lists("listeners", "protocol", "UDP")
	}
	return path.In("spec.externalDNS") ||
		path.In("spec") && (lists("parentRefs", "kind", "Service") || lists("from", "kind", "TCPRoute", "TLSRoute", "UDPRoute"))
}
