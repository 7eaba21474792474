package secrets

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// tlsSites gives those of an object, if it is a route or has listeners.
func tlsSites(pass *rule.Pass, o *kube.Object) (all []tlsSite) {
	switch spec := o.Get("spec"); {
	case o.Kind() == "Ingress":
		for _, section := range spec.Get("tls").Items() {
			site := siteOf(o, ingressHosts(o, section), secretRef{o.Namespace(), section.Get("secretName").String()})
			for _, c := range pass.Clusters {
				site.hasFallback = site.hasFallback || slices.ContainsFunc(c.ProxiesOf(o), func(p *edge.Proxy) bool { return p.Controller.Flags["default-ssl-certificate"] != nil })
			}
			all = append(all, site)
		}
	case o.Kind() == "VirtualServer" && spec.Get("tls", "secret") != nil:
		all = append(all, siteOf(o, []*kube.Node{spec.Get("host")}, secretRef{o.Namespace(), spec.Get("tls", "secret").Value}))
	case o.Group() == gateway.Group:
		var routed routedSites
		for _, c := range pass.Clusters {
			site := c.Edge().Site
			routed = kube.Derived(site.Objects, func(*kube.Set) routedSites { return resolveSites(site) })
			all = append(all, routed.byRoute[o]...)
		}
		for _, listener := range spec.Get("listeners").Items() {
			if !routed.narrowed[listener] {
				all = append(all, siteOf(o, []*kube.Node{listener.Get("hostname")}, secretsOfListener(o, listener)...))
			}
		}
	}
	return all
}

func siteOf(o *kube.Object, hosts []*kube.Node, secrets ...secretRef) tlsSite {
	site := tlsSite{user: o.ID(), object: o, secrets: secrets, managed: isIssuedFor(o)}
	for _, n := range hosts {
		if n != nil {
			site.hosts = append(site.hosts, host{strings.ToLower(n.Value), n.Pos})
		}
	}
	return site
}

// ingressHosts gives the hosts of a tls section, with those of the rules in place of a wildcard that has some.
func ingressHosts(o *kube.Object, section *kube.Node) (hosts []*kube.Node) {
	for _, listed := range section.Get("hosts").Items() {
		before := len(hosts)
		for _, r := range o.Get("spec", "rules").Items() {
			if _, parent, _ := strings.Cut(r.Get("host").String(), "."); listed.Value == "*."+parent && len(o.Get("spec", "tls").Items()) == 1 {
				hosts = append(hosts, r.Get("host"))
			}
		}
		if len(hosts) == before {
			hosts = append(hosts, listed)
		}
	}
	return hosts
}

func secretsOfListener(owner *kube.Object, listener *kube.Node) (secrets []secretRef) {
	for _, ref := range listener.Get("tls", "certificateRefs").Items() {
		secrets = append(secrets, secretRef{cmp.Or(ref.Get("namespace").String(), owner.Namespace()), ref.Get("name").String()})
	}
	return secrets
}

// routedSites are the hosts that routes give to listeners with a wildcard or with no hostname.
type routedSites struct {
	byRoute map[*kube.Object][]tlsSite
	// narrowed holds the listeners that have such a host. Their certificates need cover no more.
	narrowed map[*kube.Node]bool
}

func resolveSites(site *edge.Site) routedSites {
	sites := routedSites{map[*kube.Object][]tlsSite{}, map[*kube.Node]bool{}}
	for _, g := range gateway.Resolve(site).Gateways {
		for _, l := range g.Listeners {
			if l.Owner == nil || l.Protocol != gateway.HTTPS || !l.Valid {
				continue
			}
			for _, r := range l.Routes {
				hosts := slices.DeleteFunc(slices.Clone(r.Object.Get("spec", "hostnames").Items()), func(n *kube.Node) bool {
					return n.Value == l.Hostname || !slices.Contains(r.Accepted, n.Value) || slices.ContainsFunc(g.Listeners, func(other *gateway.Listener) bool {
						return other.Port == l.Port && gateway.Covers(other.Hostname, n.Value) && gateway.CompareHostnames(other.Hostname, l.Hostname) < 0
					})
				})
				if len(hosts) > 0 {
					s := siteOf(l.Owner, hosts, secretsOfListener(l.Owner, l.Node)...)
					s.user, s.object = "the listener "+strconv.Quote(l.Name)+" of "+l.Owner.ID(), r.Object
					sites.byRoute[r.Object], sites.narrowed[l.Node] = append(sites.byRoute[r.Object], s), true
				}
			}
		}
	}
	return sites
}
