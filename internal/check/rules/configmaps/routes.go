package configmaps

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/workload"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A routeSecret is a Secret that a route or a Gateway names.
type routeSecret struct {
	namespace, name, harm string
	at                    source.Pos
	// isTLS says that it holds the certificate of some hosts.
	isTLS bool
	hosts []*kube.Node
}

func routeSecrets(o *kube.Object) (all []routeSecret) {
	add := func(s routeSecret, name *kube.Node) {
		if s.name = name.String(); s.name != "" {
			if namespace, bare, qualified := strings.Cut(s.name, "/"); qualified {
				s.namespace, s.name = namespace, bare
			}
			s.namespace, s.at = cmp.Or(s.namespace, o.Namespace()), name.Pos
			all = append(all, s)
		}
	}
	switch spec := o.Get("spec"); o.Kind() {
	case "Ingress":
		for _, tls := range spec.Get("tls").Items() {
			add(routeSecret{harm: "its hosts get the controller's default certificate", isTLS: true, hosts: tls.Get("hosts").Items()}, tls.Get("secretName"))
		}
		for _, key := range []string{"nginx.ingress.kubernetes.io/auth-secret", "nginx.ingress.kubernetes.io/auth-tls-secret", "nginx.org/basic-auth-secret"} {
			add(routeSecret{harm: "every request is refused"}, o.Get("metadata", "annotations", key))
		}
	case "VirtualServer":
		add(routeSecret{harm: "HTTPS is refused", isTLS: true, hosts: []*kube.Node{spec.Get("host")}}, spec.Get("tls", "secret"))
	case "Gateway", "ListenerSet":
		for _, listener := range spec.Get("listeners").Items() {
			for _, ref := range listener.Get("tls", "certificateRefs").Items() {
				add(routeSecret{namespace: ref.Get("namespace").String(), harm: "its listener is not served", isTLS: true, hosts: []*kube.Node{listener.Get("hostname")}}, ref.Get("name"))
			}
		}
	}
	return all
}

// checkRoutes reports each Secret of a route that is missing while the target makes the one that was meant.
func (r *references) checkRoutes() {
	for _, o := range r.Objects.All() {
		for _, s := range routeSecrets(o) {
			isIssued := s.isTLS && (workload.IsMarked(o.Node, "issuer", "tls-acme") || o.Get("spec", "tls", "cert-manager") != nil)
			if isIssued || r.cluster.Find("Secret", s.namespace, s.name) != nil {
				continue
			}
			switch meant := r.search(kube.Reference{Kind: "Secret"}, s.mayMean); {
			case meant == nil:
			case meant.Name == s.name:
				r.Report(meant.Object.Nearest("metadata", "namespace"), "%s needs the Secret %q in the namespace %q, but it is in %q: %s", o.ID(), s.name, s.namespace, meant.Object.Namespace(), s.harm).
					Fix("make the Secret in the namespace %q", s.namespace).In(o).As(finding.Warning)
			default:
				r.Report(s.at, "%s needs the Secret %q, which does not exist, while nothing uses %q of %s: %s", o.ID(), s.name, meant.Name, meant.Object.ID(), s.harm).
					Fix("use one name in both places").In(o).As(finding.Warning)
			}
		}
	}
}

func (s routeSecret) mayMean(store *workload.Store) bool {
	_, isTLS := store.Files["tls.crt"]
	covers := slices.ContainsFunc(store.Object.Get("spec", "dnsNames").Items(), func(n *kube.Node) bool {
		return slices.ContainsFunc(s.hosts, func(host *kube.Node) bool { return host.String() == n.Value })
	})
	plain, _ := withoutHash(store.Name)
	return (isTLS || !s.isTLS) && !isReplicated(store.Object) && (covers || store.Name == s.name || plain == s.name || isSlip(store.Name, s.name))
}
