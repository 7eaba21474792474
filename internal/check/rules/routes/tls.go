package routes

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/workload"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/kube/schema"
	"github.com/ngxproof/ngxproof/internal/strs"
)

var issuedIngress = nginxClass + annotated(shopIngress, "cert-manager.io/cluster-issuer: public")

var tlsHostMismatch = &rule.Rule{
	ID:       "tls-host-mismatch",
	Severity: finding.Error,
	Doc: `An Ingress has a tls section, and the host of one of its rules is not in it.

HTTPS for that host gets the controller's default certificate, or no handshake. That is an error if tls lists a
host that no rule has in its place, and the certificate cannot cover both: cert-manager issues it for the listed
hosts, or the controller is F5's, which compares the names. A wildcard covers one label.

Spell the host alike in both places.`,
	Bad:  issuedIngress + "  tls: [{hosts: [shpo.example], secretName: shop-tls}]\n",
	Good: issuedIngress + "  tls: [{hosts: [shop.example], secretName: shop-tls}]\n",
	Proxy: func(pass *rule.Pass, proxy *edge.Proxy) {
		var ingresses []*kube.Object
		secured, seen := map[string]bool{}, map[*kube.Object]bool{}
		for _, r := range proxy.Routes {
			if o := r.Object; o.Kind() == "Ingress" && !seen[o] && o.Get("metadata", "annotations", communityPrefix+"/canary").String() != "true" {
				seen[o], ingresses = true, append(ingresses, o)
				for _, host := range tlsHosts(o) {
					secured[strings.ToLower(host.Value)] = true
				}
			}
		}
		for _, o := range ingresses {
			checkTLSHosts(pass, proxy.Controller, o, secured)
		}
	},
}

// tlsHosts gives those of an Ingress.
func tlsHosts(o *kube.Object) (hosts []*kube.Node) {
	for _, section := range o.Get("spec", "tls").Items() {
		hosts = append(hosts, section.Get("hosts").Items()...)
	}
	return hosts
}

// checkTLSHosts takes the hosts for which any Ingress of the controller has TLS.
func checkTLSHosts(pass *rule.Pass, c *edge.Controller, o *kube.Object, secured map[string]bool) {
	spare, isF5 := tlsHosts(o), c.Product == edge.NginxIngress
	if spare == nil || slices.ContainsFunc(spare, func(n *kube.Node) bool { return schema.IsPlaceholder(n.Value) }) ||
		slices.ContainsFunc(o.Get("spec", "tls").Items(), func(section *kube.Node) bool { return section.Get("hosts") == nil }) {
		return
	}
	var bare []*kube.Node
	for _, r := range o.Get("spec", "rules").Items() {
		host := r.Get("host")
		name := strings.ToLower(host.String())
		spare = slices.DeleteFunc(spare, func(n *kube.Node) bool {
			return strings.EqualFold(n.Value, name) || !isF5 && n.Value == edge.WildcardOf(name)
		})
		if name != "" && !schema.IsPlaceholder(name) && !secured[name] && (isF5 || !secured[edge.WildcardOf(name)] && !isRequested(pass, o, name)) &&
			!slices.ContainsFunc(bare, func(n *kube.Node) bool { return n.Value == host.Value }) {
			bare = append(bare, host)
		}
	}
	harm := "HTTPS for it gets the controller's default certificate, unless a listed one covers it"
	isIssued := workload.IsMarked(o.Node, "issuer", "tls-acme")
	if isF5 {
		harm = "HTTPS for it is refused"
	} else if isIssued {
		harm = "the certificate is issued without it, so HTTPS for it gets the controller's default one"
	}
	for _, host := range bare {
		i := slices.IndexFunc(spare, func(n *kube.Node) bool { return strs.Nearest(host.Value, []string{n.Value}) != "" })
		if i < 0 && (len(bare) > 1 || len(spare) != 1) {
			pass.Report(host.Pos, "%s serves %q, which its tls section does not list: %s", o.ID(), host.Value, harm).In(o).
				Fix("add %q to the hosts of tls", host.Value).As(finding.Warning)
			continue
		}
		listed, at := spare[max(i, 0)], host.Pos
		if at.File == o.Nearest("kind").File || at.File == listed.Pos.File { // Otherwise a patch has changed only the rule.
			at = listed.Pos
		}
		r := pass.Report(at, "the tls section of %s lists %q, which no rule has, and not the rule's host %q: %s", o.ID(), listed.Value, host.Value, harm).In(o).
			Fix("spell the host alike in tls and in the rule")
		if !isF5 && (!isIssued || c.Flags["default-ssl-certificate"] != nil) {
			r.As(finding.Warning)
		}
	}
}

// isRequested reports whether a Certificate for one of an Ingress's Secrets has a host. ingress-nginx then finds it there.
func isRequested(pass *rule.Pass, o *kube.Object, host string) bool {
	return slices.ContainsFunc(pass.Known.OfKind("Certificate"), func(c *kube.Object) bool {
		return o.Get("spec", "tls").Find("secretName", c.Get("spec", "secretName").String()) != nil &&
			slices.ContainsFunc(c.Get("spec", "dnsNames").Items(), func(n *kube.Node) bool { return n.Value == host || n.Value == edge.WildcardOf(host) })
	})
}
