package changes

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/delta"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/kube/diff"
	"github.com/ngxproof/ngxproof/internal/source"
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

func ownersOf(objects *kube.Set) map[claim][]*kube.Object {
	owners := map[claim][]*kube.Object{}
	for _, o := range objects.All() {
		for _, c := range claimsOf(o) {
			owners[c.claim] = append(owners[c.claim], o)
		}
	}
	return owners
}

// hostsOf names the hosts of a route for a message.
func hostsOf(objects ...*kube.Object) string {
	return cmp.Or(delta.List(delta.Hosts(objects...)), "its hosts")
}

// backends gives the fields in which a route names Services of its own namespace.
func backends(o *kube.Object) []*kube.Node {
	var names []*kube.Node
	if delta.IsRoute(o) {
		o.Get("spec").Walk(func(n *kube.Node) {
			names = append(names, n.Get("serviceName"))
			if service := n.Get("service"); service != nil {
				names = append(names, cmp.Or(service.Get("name"), service))
			}
			for _, ref := range n.Get("backendRefs").Items() {
				if cmp.Or(ref.Get("kind").String(), "Service") == "Service" && cmp.Or(ref.Get("namespace").String(), o.Namespace()) == o.Namespace() {
					names = append(names, ref.Get("name"))
				}
			}
		})
	}
	return slices.DeleteFunc(names, func(n *kube.Node) bool { return !n.Is(kube.String) })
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
		olds := sync.OnceValue(func() map[claim][]*kube.Object { return ownersOf(p.before.Objects) })
		news := sync.OnceValue(func() map[claim][]*kube.Object { return ownersOf(p.Objects) })
		for c := range p.written() {
			if !delta.IsRoute(c.After) {
				continue
			}
			for _, taken := range claimsOf(c.After) {
				if owners := olds()[taken.claim]; owners != nil && !slices.Contains(owners, c.Before) {
					p.Report(taken.at, "%s now takes %s, which was %s's", c.After.ID(), taken, owners[0].ID()).In(c.After)
				}
			}
			var lost []string
			for _, had := range claimsOf(old(c)) {
				if news()[had.claim] == nil {
					lost = append(lost, had.String())
				}
			}
			if lost != nil {
				fields := slices.Concat(having(c, "host", "hostnames", "path"), c.Under("spec"), c.Fields)
				p.Report(fields[0].At, "%s no longer takes %s, and no other route of the target does", c.After.ID(), delta.List(slices.Compact(lost))).In(c.After)
			}
			p.flagMatchType(c)
		}
	}),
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
