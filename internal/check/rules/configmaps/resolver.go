package configmaps

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

const (
	clusterDNS = "kube-dns.kube-system.svc.cluster.local"
	// dockerDNS is the resolver that Docker puts into each container of a network.
	dockerDNS = "127.0.0.11"
)

func resolving(resolver, host string) string {
	return configMap("server { listen 8080; resolver "+resolver+"; location / { set $api "+host+"; proxy_pass http://$api:9000; } }") + pod("")
}

var shortResolverName = &rule.Rule{
	ID:       "short-resolver-name",
	Severity: finding.Error,
	Doc: `In Kubernetes, resolver is given a short Service name, so each request gets 502.

nginx looks up a host itself if the pass has a variable, or an upstream's server has "resolve". It then
uses no search domains, and the cluster's DNS knows only full names. Docker's resolver does know short ones.

Write the full name: service.namespace.svc.cluster.local.`,
	Bad:  resolving(clusterDNS, "api"),
	Good: resolving(clusterDNS, "api.shop.svc.cluster.local"),
	Nginx: func(p *rule.Pass, in *dialect.Instance) {
		if in.Service != nil {
			return
		}
		for _, b := range backendsOf(in) {
			// A resolver in the pod, such as dnsmasq, is there to add the search domains.
			if !b.late || b.resolver == nil || slices.ContainsFunc(addressesOf(b.resolver), isLoopback) ||
				p.Objects == nil && !slices.ContainsFunc(addressesOf(b.resolver), isClusterName) {
				continue
			}
			if full := fullName(p, in, b.host); full != "" {
				// An upstream of that name may be in a part of the config that is not shown.
				unseen := !strings.Contains(b.host, ".") && (in.Config.Fragment || len(in.Gaps()) > 0) && len(p.Known.Named("Service", b.host)) == 0
				p.Report(b.pos, "%q is looked up by resolver (%s), which uses no search domains, so it is not found and requests get 502", spelt(b.host), b.resolver.Pos).
					Fix("write %s", spelt(full)).As(errorIf(!unseen))
			}
		}
	},
}

// isClusterName tells a config for Kubernetes, where no manifest does.
func isClusterName(host string) bool { return strings.HasSuffix(host, ".cluster.local") }

func spelt(host string) string { return strings.ReplaceAll(host, open, "…") }

func namespaceOf(in *dialect.Instance) string {
	if in.Pod == nil {
		return ""
	}
	return in.Pod.Owner.Namespace()
}

// fullName gives the full name of a host that only the search domains of a pod complete, or "".
func fullName(p *rule.Pass, in *dialect.Instance, host string) string {
	const zone = ".svc.cluster.local"
	labels := strings.Split(host, ".")
	switch _, err := netip.ParseAddr(host); {
	case err == nil, host == "localhost":
	case labels[len(labels)-1] == "svc":
		return strings.TrimSuffix(host, ".svc") + zone
	case len(labels) == 1 && !strings.Contains(host, open):
		return host + "." + cmp.Or(namespaceOf(in), "NAMESPACE") + zone
	case len(labels) == 2 && isNamespace(p, in, labels[0], labels[1]):
		return host + zone
	}
	return ""
}

// isNamespace reports whether the second label of a host is a namespace, and not a top-level domain.
func isNamespace(p *rule.Pass, in *dialect.Instance, service, label string) bool {
	if slices.ContainsFunc(p.Known.Named("Service", service), func(o *kube.Object) bool { return o.Namespace() == label }) {
		return true
	}
	// Of the names that namespaces usually have, these are domains too.
	isDomain := len(label) <= len("com") || slices.Contains([]string{"shop", "store", "blog", "cloud", "media", "site", "tools", "internal", "example"}, label)
	return !isDomain && (label == namespaceOf(in) || label == "default" || len(p.Known.Named("Namespace", label)) > 0 || strings.Contains(label, "-"))
}

// addressesOf gives the hosts of a resolver directive.
func addressesOf(resolver *syntax.Directive) []string {
	var hosts []string
	for _, written := range resolver.Args {
		if address, err := arg.ParseAddress(written, false); err == nil && !strings.Contains(written, "=") {
			hosts = append(hosts, strings.Trim(address.Host, "[]"))
		}
	}
	return hosts
}

func isLoopback(host string) bool {
	a, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return host == "localhost" || err == nil && a.IsLoopback()
}

// publicResolvers are the open services that configs name, none of which knows a cluster or a Compose project.
var publicResolvers = []string{"8.8.8.8", "8.8.4.4", "1.1.1.1", "1.0.0.1", "9.9.9.9", "149.112.112.112", "208.67.222.222", "208.67.220.220"}

var wrongResolver = &rule.Rule{
	ID:       "wrong-resolver",
	Severity: finding.Error,
	Doc: `resolver names a DNS server that cannot know the backend, so requests get 502.

127.0.0.11 exists only in Docker, the cluster's DNS only in Kubernetes, and a public resolver knows the
services of neither. nginx asks the servers of a resolver directive in turn, so one wrong one is enough.

Name the DNS server of the place where the config runs.`,
	Bad:  resolving(dockerDNS, "api.shop.svc.cluster.local"),
	Good: resolving(clusterDNS, "api.shop.svc.cluster.local"),
	Nginx: func(p *rule.Pass, in *dialect.Instance) {
		if in.Pod == nil && in.Service == nil {
			return
		}
		reported := map[*syntax.Directive]bool{}
		for _, b := range backendsOf(in) {
			if _, err := netip.ParseAddr(b.host); !b.late || b.resolver == nil || reported[b.resolver] || err == nil || b.host == open {
				continue
			}
			if server, why := unfitResolver(in, b); server != "" {
				reported[b.resolver] = true
				right := dockerDNS
				if in.Pod != nil {
					right = clusterDNS
				}
				p.Report(b.resolver.Pos, "resolver %s %s, so %q (%s) is not found and requests get 502", server, why, spelt(b.host), b.pos).Fix("write \"resolver %s;\"", right)
			}
		}
	},
}

func unfitResolver(in *dialect.Instance, b backend) (server, why string) {
	inside := in.Pod != nil && isClusterName(b.host) || in.Service != nil && peerNamed(in.Service, b.host) != nil
	for _, server := range addressesOf(b.resolver) {
		switch {
		case in.Pod != nil && server == dockerDNS:
			return server, "is Docker's, and does not exist in a pod"
		case in.Service != nil && isClusterName(server):
			return server, "is that of Kubernetes, and does not exist in Docker"
		case inside && slices.Contains(publicResolvers, server):
			return server, "is a public one"
		}
	}
	return "", ""
}
