package changes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/delta"
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/kube/diff"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/target"
)

// A claim is a host and a path that a route takes.
type claim struct{ host, path string }

func (c claim) String() string { return cmp.Or(c.host, "*") + c.path }

type placedClaim struct {
	claim
	at source.Pos
}

// claimsOf reads an Ingress, a route of the Gateway API or a VirtualServer.
func claimsOf(o *kube.Object) []placedClaim {
	var all []placedClaim
	add := func(hosts []string, path, holder *kube.Node) {
		for _, host := range hosts {
			all = append(all, placedClaim{claim{host, cmp.Or(path.String(), "/")}, cmp.Or(path, holder).At()})
		}
	}
	if !delta.IsRoute(o) {
		return nil
	}
	hosts := delta.Hosts(o)
	if hosts == nil {
		hosts = []string{""}
	}
	for _, r := range slices.Concat(o.Get("spec", "rules").Items(), o.Get("spec", "routes").Items(), o.Get("spec", "subroutes").Items()) {
		for _, entry := range r.Get("http", "paths").Items() {
			add([]string{r.Get("host").String()}, entry.Get("path"), entry)
		}
		for _, match := range r.Get("matches").Items() {
			add(hosts, cmp.Or(match.Get("path", "value"), r.Get("path")), match)
		}
		if o.Kind() != "Ingress" && r.Get("matches") == nil {
			add(hosts, r.Get("path"), r)
		}
	}
	return all
}

// inSight gives the objects of a target, and then those of each of its clusters.
func inSight(t *target.Target) []*kube.Set {
	sets := []*kube.Set{t.Objects}
	for _, c := range t.Clusters {
		sets = append(sets, c.Edge().Site.Objects)
	}
	return sets
}

// A claimIndex has the objects of each claim. One with no path stands for any of its host.
type claimIndex map[claim][]*kube.Object

func indexClaims(objects *kube.Set) claimIndex {
	owners := claimIndex{}
	for _, o := range objects.All() {
		for _, c := range claimsOf(o) {
			owners[c.claim] = append(owners[c.claim], o)
			owners[claim{host: c.host}] = append(owners[claim{host: c.host}], o)
		}
	}
	return owners
}

// ownersOf gives the objects that have a claim: those of a target or, if it has none, of its clusters.
func ownersOf(t *target.Target, c claim) []*kube.Object {
	for _, objects := range inSight(t) {
		if owners := kube.Derived(objects, indexClaims)[c]; owners != nil {
			return owners
		}
	}
	return nil
}

// hostsOf names the hosts of a route for a message.
func hostsOf(objects ...*kube.Object) string {
	return cmp.Or(delta.List(delta.Hosts(objects...)), "its hosts")
}

// routeUses holds the Services and the Secrets that routes and Gateways name, by kind and name.
type routeUses map[[2]string][]use

func indexRouteUses(objects *kube.Set) routeUses {
	all := routeUses{}
	for _, o := range objects.All() {
		add := func(kind string, name, namespace *kube.Node, harm string) {
			if key := [2]string{kind, name.String()}; name.Is(kube.String) {
				all[key] = append(all[key], use{cmp.Or(namespace.String(), o.Namespace()), o.ID(), harm, name.Pos})
			}
		}
		for _, c := range tlsOf(o) {
			add("Secret", c.secret, nil, "its hosts will lose their certificate")
		}
		if !delta.IsRoute(o) {
			continue
		}
		const harm = "its requests will get an error"
		o.Get("spec").Walk(func(n *kube.Node) {
			add("Service", cmp.Or(n.Get("serviceName"), n.Get("service", "name"), n.Get("service")), nil, harm)
			for _, ref := range n.Get("backendRefs").Items() {
				add(cmp.Or(ref.Get("kind").String(), "Service"), ref.Get("name"), ref.Get("namespace"), harm)
			}
		})
	}
	return all
}

func classOf(o *kube.Object) *kube.Node {
	return cmp.Or(o.Get("spec", "ingressClassName"), o.Get("metadata", "annotations", "kubernetes.io/ingress.class"), o.Get("spec", "gatewayClassName"))
}

var ingressClassChanged = &rule.Rule{
	ID:       "ingress-class-changed",
	Severity: finding.Warning,
	Doc: `A route moves to another class or Gateway, or a class itself changes.

The old controller drops the route at once. The new one has its own address, and reads other annotations.

Serve the route from both until DNS has moved, and then remove the old one.`,
	Good: anIngress,
	Bad:  edited(anIngress, "ingressClassName: nginx", "ingressClassName: internal"),
	Change: on(func(p change) {
		const moves = "another controller serves %s, at its own address"
		for c := range p.updated() {
			was, is := classOf(c.Before), classOf(c.After)
			switch kind := c.After.Kind(); {
			case kind == "IngressClass" || kind == "GatewayClass":
				if fields := append(c.Under("spec"), c.Under("metadata.annotations.ingressclass.kubernetes.io/is-default-class")...); fields != nil {
					p.flag(c, fields, "that touches every route of the class")
				}
			case !delta.IsRoute(c.After) && kind != "Gateway":
			case was.String() != is.String():
				p.Report(cmp.Or(is.At(), c.After.Nearest("spec")), "the class of %s changes from %q to %q: "+moves, c.After.ID(), was.String(), is.String(), hostsOf(c.After)).In(c.After)
			case c.Under("spec.parentRefs") != nil:
				p.flag(c, c.Under("spec.parentRefs"), "other listeners serve "+hostsOf(c.After))
			}
		}
	}),
}

var routeOwnershipChanged = &rule.Rule{
	ID:       "route-ownership-changed",
	Severity: finding.Warning,
	Doc: `A route gives up a host or a path, takes one that another has, or matches it in another way.

Those requests then go to another team's backend, to a shorter prefix, or nowhere.

Have the owners of both routes review it.`,
	Good: anIngress,
	Bad:  edited(anIngress, "path: /api", "path: /api/v2"),
	Change: on(func(p change) {
		inConflict := sync.OnceValue(p.inConflict)
		for c := range p.written() {
			if fields := having(c, "hostname", "port", "protocol"); c.After.Kind() == "Gateway" && c.Before != nil && len(fields) > 0 {
				p.flag(c, fields, "the routes of that listener get other requests")
			}
			if !delta.IsRoute(c.After) {
				continue
			}
			for _, taken := range claimsOf(c.After) {
				if owners := ownersOf(p.before, taken.claim); owners != nil && !slices.Contains(owners, c.Before) && !isMigration(owners[0], c.After) &&
					!inConflict()[c.After.ID()] && !inConflict()[owners[0].ID()] {
					p.Report(taken.at, "%s now takes %s, which was %s's", c.After.ID(), taken, owners[0].ID()).In(c.After)
				}
			}
			var lost []string
			for _, had := range claimsOf(old(c)) {
				if ownersOf(p.Target, had.claim) == nil {
					lost = append(lost, had.String())
				}
			}
			if lost != nil {
				fields := slices.Concat(having(c, "host", "hostnames", "path"), c.Under("spec"), c.Fields)
				at := fields[0].At
				if i := slices.IndexFunc(delta.HostFields(c.After), func(n *kube.Node) bool { return !slices.Contains(delta.Hosts(c.Before), n.Value) }); i >= 0 {
					at = delta.HostFields(c.After)[i].Pos
				}
				p.Report(at, "%s no longer takes %s, and no other route does", c.After.ID(), delta.List(slices.Compact(lost))).In(c.After)
			}
			p.flagMatchType(c)
			if fields := conditionsOf(c); len(fields) > 0 && lost == nil {
				p.flag(c, fields, "other requests to "+hostsOf(c.After)+" match")
			}
		}
	}),
}

// isMigration reports whether two routes are one team's, in different APIs. The traffic compares what they do.
func isMigration(from, to *kube.Object) bool {
	return from.Kind() != to.Kind() && kube.MayShare(from.Namespace(), to.Namespace())
}

// inConflict gives the ids of the objects that route-conflict reports.
func (p change) inConflict() map[string]bool {
	ids := map[string]bool{}
	for _, f := range p.AllFindings() {
		ids[f.Object] = ids[f.Object] || f.Rule == edge.Conflict.ID
	}
	return ids
}

// conditionsOf gives the changes to what a route asks of a request beside its host and its path.
func conditionsOf(c *diff.Change) []diff.Field {
	return slices.DeleteFunc(having(c, "headers", "queryParams", "method", "conditions"), func(f diff.Field) bool {
		return !strings.Contains(f.Path.Schema(), "matches") || strings.Contains(f.Path.Schema(), "action")
	})
}

func (p change) flagMatchType(c *diff.Change) {
	for _, f := range c.Fields {
		if f.Path.Last() != "pathType" && !f.Path.In("spec.rules.matches.path.type") {
			continue
		}
		var paths []string
		c.After.Walk(func(n *kube.Node) {
			if f.After != nil && slices.Contains(n.Children, f.After) {
				paths = append(paths, cmp.Or(n.Get("value"), n.Get("path")).String())
			}
		})
		p.flag(c, []diff.Field{f}, fmt.Sprintf("other requests to %s match %s", hostsOf(c.After), cmp.Or(delta.List(paths), "the path")))
	}
}
