package secrets

import (
	"slices"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// issuedExample gives an Ingress for which cert-manager makes a certificate.
func issuedExample(name, secret string) string {
	return "-- " + name + `.yaml --
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: ` + name + `
  annotations: {cert-manager.io/cluster-issuer: public}
spec:
  tls: [{hosts: [` + name + `.example], secretName: ` + secret + `}]
  defaultBackend: {service: {name: web, port: {number: 80}}}
`
}

var unissuedCertificate = &rule.Rule{
	ID:       "unissued-certificate",
	Severity: finding.Error,
	Doc: `An Ingress asks cert-manager for a certificate, and will not get it.

cert-manager makes one Certificate for each secretName of a namespace, for the hosts of the Ingress that asks
first. It passes over a tls section with no secretName or no hosts, which is a warning.

Give each Ingress a Secret of its own, or one Certificate with all the hosts.`,
	Bad:  issuedExample("blog", "blog-tls") + issuedExample("shop", "blog-tls"),
	Good: issuedExample("blog", "blog-tls") + issuedExample("shop", "shop-tls"),
	Target: func(pass *rule.Pass) {
		type request struct {
			by    *kube.Object
			hosts []*kube.Node
		}
		first := map[secretRef]request{}
		for _, o := range pass.Objects.OfKind("Ingress") {
			if o.Get("metadata", "annotations", "cert-manager.io/cluster-issuer") == nil && o.Get("metadata", "annotations", "cert-manager.io/issuer") == nil {
				continue
			}
			for _, section := range o.Get("spec", "tls").Items() {
				name, hosts := section.Get("secretName"), section.Get("hosts").Items()
				ref := secretRef{o.Namespace(), name.String()}
				switch other := first[ref]; {
				case ref.name == "" || hosts == nil:
					pass.Report(section.Pos, "%s asks cert-manager for a certificate, but this tls section lacks its secretName or its hosts, so none is issued", o.ID()).
						In(o).Fix("give it both, or remove the annotation").As(finding.Warning)
				case other.by == nil:
					first[ref] = request{o, hosts}
				case other.by.ID() != o.ID() && lacking(hosts, other.hosts) != "" && lacking(other.hosts, hosts) != "" && !isUnfilled(ref.name) &&
					requested(kube.Derived(pass.Known, bySecret)[ref.name], ref) == nil:
					pass.Report(name.Pos, "%s and %s both ask cert-manager for the Secret %q, which gets the hosts of only one: visitors to %q or to %q get a certificate error",
						o.ID(), other.by.ID(), ref.name, lacking(hosts, other.hosts), lacking(other.hosts, hosts)).In(o).Fix("give it a secretName of its own")
				}
			}
		}
	},
}

// lacking gives the first of some hosts that others do not cover, or "".
func lacking(hosts, others []*kube.Node) string {
	var o offer
	for _, n := range others {
		o.names = append(o.names, n.Value)
	}
	if i := slices.IndexFunc(hosts, func(n *kube.Node) bool { return !o.covers(n.Value) }); i >= 0 {
		return hosts[i].Value
	}
	return ""
}
