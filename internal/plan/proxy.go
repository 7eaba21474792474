package plan

import (
	"cmp"
	"slices"

	"github.com/ngxproof/ngxproof/internal/delta"
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/nginx/diff"
	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// newPair makes a pair of two predicted configs, cut down to the servers that need a look.
func (c *clusterPair) newPair(h delta.Handover, replay []traffic.Request) *pair {
	was, is := h.Proxies[before], h.Proxies[after]
	p := &pair{cluster: c, handover: h, workload: cmp.Or(is, was).Name}
	p.target = c.ownerOf(cmp.Or(is, was))
	for side, proxy := range h.Proxies {
		if proxy != nil {
			p.instances[side] = proxy.Instance
		}
	}
	if p.doubtBroken(); p.broken || was == nil || is == nil {
		return p
	}
	if was.Name == is.Name && !p.unrelated() {
		var differ bool
		p.instances, differ = delta.Reduce(p.instances, crossedHosts(replay))
		p.same = !differ
	} else {
		bothSides(func(side int) { p.instances[side] = delta.Narrow(p.instances[side], h.Hosts.HasName) })
	}
	if !p.unrelated() {
		p.doubtController(was.Controller, is.Controller)
		p.doubtOrphans(was, is)
		p.doubtRefusals(is)
	}
	if p.same {
		p.doubtAssumptions()
	}
	return p
}

// crossedHosts holds the hosts that some request asks for after a handshake with another.
func crossedHosts(requests []traffic.Request) func(host string) bool {
	hosts := map[string]bool{}
	for _, req := range requests {
		if wire, err := req.Wire(); err == nil && wire.TLS && wire.SNI != diff.HostOf(req) {
			hosts[wire.SNI], hosts[diff.HostOf(req)] = true, true
		}
	}
	return func(host string) bool { return hosts[host] }
}

// unrelated reports whether the sides of a pair of proxies are not of one product.
func (p *pair) unrelated() bool {
	was, is := p.handover.Proxies[before], p.handover.Proxies[after]
	return was == nil || is == nil || was.Controller.Product != is.Controller.Product
}

// privateLocations start the names of those that the three NGINX controllers make for their own use.
var privateLocations = []string{"/_external-auth-", "/_external_auth", "/_mirror-", "/_ngf-internal", "/_validate_apikey_", "/internal_location_"}

func (p *pair) diffOptions(opts Options) diff.Options {
	o := diff.Options{OnlyRouting: opts.OnlyRouting}
	if p.cluster != nil {
		o.Hosts, o.Unrelated, o.Attribute = p.handover.Hosts, p.unrelated(), p.cluster.edits.attribute
		o.Untrusted, o.Private = new(edge.Draft).SecretFile("", "placeholder", nil), privateLocations
	}
	if standard := p.unspecified(); standard != nil {
		var open []func(field string) bool
		for _, proxy := range standard {
			open = append(open, proxy.Unspecified())
		}
		o.Open = func(f eval.Field) bool {
			return slices.ContainsFunc(open, func(has func(string) bool) bool { return has(f.String()) })
		}
	}
	return o
}

// unspecified gives the proxies of which only the specification is known, if the implementation changes.
func (p *pair) unspecified() (standard []*edge.Proxy) {
	was, is := p.handover.Proxies[before], p.handover.Proxies[after]
	if was == nil || is == nil || was.Controller.Name == is.Controller.Name && was.Controller.Basis == is.Controller.Basis {
		return nil
	}
	for _, proxy := range []*edge.Proxy{is, was} {
		if proxy.Controller.Product == edge.GatewayAPI {
			standard = append(standard, proxy)
		}
	}
	return standard
}

// ownerOf gives the target to name for a proxy as a whole: the first with an edit, or else the first of its cluster.
func (c *clusterPair) ownerOf(p *edge.Proxy) string {
	if i := slices.IndexFunc(c.edits.all, func(e *edit) bool { return p.Modelled[e.After] || p.Modelled[e.Before] }); i >= 0 {
		return c.edits.all[i].target
	}
	return cmp.Or(c.clusters[after], c.clusters[before]).Targets[0].Name
}

// targetOf gives the target that owns the first of some causes to have an owner.
func (p *pair) targetOf(host string, causes ...diff.Cause) string {
	if p.cluster == nil {
		return p.target
	}
	for _, cause := range causes {
		if e := p.cluster.edits.holding(slices.Index(sideNames[:], cause.Side), cause.Pos, host); e != nil {
			return e.target
		}
	}
	for _, cause := range causes {
		side := slices.Index(sideNames[:], cause.Side)
		if name := p.routeOwner(side, cause.Pos); name != "" {
			return name
		}
	}
	return p.target
}

// routeOwner gives the target of the route whose file has a line, or "".
func (p *pair) routeOwner(side int, at source.Pos) string {
	proxy, cluster := p.handover.Proxies[side], p.cluster.clusters[side]
	if proxy == nil || cluster == nil {
		return ""
	}
	if i := slices.IndexFunc(proxy.Routes, func(r *edge.Route) bool { return r.Pos.File == at.File }); i >= 0 {
		if t := cluster.Owner(proxy.Routes[i].Object); t != nil {
			return t.Name
		}
	}
	return ""
}
