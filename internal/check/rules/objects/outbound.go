package objects

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// proxyPod is an nginx that passes to the Service "web".
const proxyPod = `-- proxy.yaml --
apiVersion: v1
kind: Pod
metadata: {name: proxy, labels: {app: proxy}}
spec:
  containers:
    - name: nginx
      image: nginx:1.28.0
      volumeMounts: [{name: conf, mountPath: /etc/nginx/conf.d}]
  volumes: [{name: conf, configMap: {name: proxy}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: proxy}
data:
  default.conf: |
    server { location / { proxy_pass http://web; } }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: proxy}
spec:
  podSelector:
    matchLabels: {app: proxy}
  policyTypes: [Egress]
  egress:
`

var policyShutsDNS = &rule.Rule{
	ID:       "policy-shuts-dns",
	Severity: finding.Error,
	Doc: `The NetworkPolicies of a pod limit its egress, and none lets it reach DNS.

It is an error if the pod's nginx names a backend: it cannot start, or answers 502.
Allow port 53 over UDP and TCP to the namespace kube-system.`,
	Bad:    proxyPod + "    - ports: [{port: 8080}]\n",
	Good:   proxyPod + "    - ports: [{port: 8080}, {port: 53, protocol: UDP}, {port: 53}]\n",
	Target: inScene(checkDNS),
}

func checkDNS(s *scene) {
	f := s.firewall(outbound)
	if f == nil {
		return
	}
	nginx := instancesOf(s.Pass)
	for _, b := range s.pods().all {
		if f.policies[b.owner] == nil || b.pod.Spec.Get("hostNetwork").True() || f.reachesDNS(b.owner) {
			continue
		}
		permits, policy := f.permits(b.owner), f.policies[b.owner][0]
		at := cmp.Or(policy.Get("spec", "egress"), policy.Get("spec", "policyTypes")).At()
		if len(permits) > 0 {
			policy, at = permits[0].policy, permits[0].policy.Nearest("spec", "egress")
		}
		for _, p := range permits { // A rule that was meant for DNS has the wrong protocol, or the wrong peer.
			if entry := p.Get("ports").Find("port", "53"); entry != nil {
				if policy, at = p.policy, entry.Nearest("protocol"); slices.ContainsFunc(p.Get("ports").Items(), dnsPorts[0].within) {
					at = p.Get("to").Children[0].Pos
				}
			}
		}
		const fix = "allow port 53 over UDP and TCP to the namespace kube-system"
		if names := upstreamsOf(nginx[b.owner], b.pod); len(names) > 0 {
			f.Report(at, "%s lets the pods of %s reach no DNS server on port 53/UDP, so nginx cannot resolve %q at %s", title(policy), title(b.owner), names[0].host, names[0].at).
				In(policy).Fix(fix)
		} else if len(permits) > 0 { // A pod that may reach nothing needs no names.
			f.Report(at, "%s lets the pods of %s reach no DNS server on port 53/UDP, so they cannot resolve the name of what they may reach", title(policy), title(b.owner)).
				In(policy).As(finding.Warning).Fix(fix)
		}
	}
}

// dnsPorts are where the cluster's DNS pods listen: those of most, of OpenShift and of Gardener.
var dnsPorts = []podPort{{number: 53, name: "dns", protocol: "UDP"}, {number: 5353, protocol: "UDP"}, {number: 8053, protocol: "UDP"}}

// reachesDNS takes a peer in another namespace for the DNS server if it selects no pods, or any that are named for DNS.
func (f *firewall) reachesDNS(owner *kube.Object) bool {
	for _, port := range dnsPorts {
		for _, p := range f.opening(owner, port) {
			peers := p.Get("to").Items()
			if len(peers) == 0 || slices.ContainsFunc(peers, func(peer *kube.Node) bool { return f.mayBeDNS(p.policy, peer) }) {
				return true
			}
		}
	}
	return false
}

func (f *firewall) mayBeDNS(policy *kube.Object, peer *kube.Node) bool {
	pods, namespaces := kube.SelectorOf(peer.Get("podSelector")), kube.SelectorOf(peer.Get("namespaceSelector"))
	switch {
	case peer.Get("ipBlock") != nil || unsettled(peer) || strings.Contains(namespaces.String(), "dns"):
		return true
	case peer.Get("namespaceSelector") == nil && policy.Namespace() != "kube-system":
		return false
	}
	return len(f.unmetBy(namespaces, "kube-system")) == 0 && (len(pods) == 0 || strings.Contains(pods.String(), "dns"))
}

var policyShutsBackend = &rule.Rule{
	ID:       "policy-shuts-backend",
	Severity: finding.Error,
	Doc: `NetworkPolicies drop the connections from nginx to a Service that it passes requests to.

They time out, and nginx answers 504. Both ends must allow them: the egress of nginx's
pod and the ingress of the backend's, each by the pod's port and not the Service's.
Add the rule that the message names.`,
	Bad:    webDeployment + webService + proxyPod + "    - ports: [{port: 80}, {port: 53, protocol: UDP}]\n",
	Good:   webDeployment + webService + proxyPod + "    - ports: [{port: 8080}, {port: 53, protocol: UDP}]\n",
	Target: inScene(checkBackends),
}

func checkBackends(s *scene) {
	out, in := s.firewall(outbound), s.firewall(inbound)
	if out == nil && in == nil {
		return
	}
	nginx := instancesOf(s.Pass)
	for _, from := range s.pods().all {
		if from.pod.Spec.Get("hostNetwork").True() {
			continue
		}
		for _, u := range upstreamsOf(nginx[from.owner], from.pod) {
			if w, ok := s.wayOf(u, from.owner); ok {
				if out != nil && out.policies[from.owner] != nil {
					out.checkPassage(u, w, from, w.to)
				}
				// A port that is open to nobody is the subject of policy-shuts-port.
				if in != nil && len(in.opening(w.to.owner, w.at)) > 0 {
					in.checkPassage(u, w, w.to, from)
				}
			}
		}
	}
}

// wayOf follows the address of a backend through its Service, if that leads to one workload.
func (s *scene) wayOf(u upstream, from *kube.Object) (way, bool) {
	name, rest, _ := strings.Cut(u.host, ".")
	namespace, domain, _ := strings.Cut(rest, ".")
	service := s.find("Service", cmp.Or(namespace, from.Namespace()), name)
	if service == nil || domain != "" && domain != "svc" && !strings.HasPrefix(domain, "svc.") || !s.together(from, service) && namespace == "" {
		return way{}, false
	}
	port, pods := service.Get("spec", "ports").Find("port", strconv.Itoa(u.port)), s.podsOf(service)
	if port == nil || len(pods) != 1 || pods[0].owner == from || isHeadless(service) {
		return way{}, false
	}
	w := way{service: service, port: port, to: pods[0], at: reach(pods[0].pod, port)}
	return w, w.at.number != 0 && (namespace == "" || domain != "" || service.Namespace() == namespace)
}

// checkPassage checks the policies of one end of a connection.
func (f *firewall) checkPassage(u upstream, w way, own, peer bearer) {
	admitted := func(p permit) bool { return f.admits(p, peer.labels, peer.owner.Namespace()) }
	open := f.opening(own.owner, w.at)
	if slices.ContainsFunc(open, admitted) {
		return
	}
	policy := f.policies[own.owner][0]
	at := policy.Nearest("spec", f.rules)
	for _, p := range f.permits(own.owner) { // Blame the rule that comes nearest.
		if entry := p.Get("ports").Find("port", strconv.Itoa(u.port)); admitted(p) && entry != nil {
			policy, at = p.policy, entry.Nearest("port")
			break
		} else if slices.Contains(open, p) {
			policy, at = p.policy, f.unmetPeer(p, peer)
		} else if admitted(p) && len(open) == 0 && p.Get("ports").Find("port", "53") == nil {
			policy, at = p.policy, p.Get("ports").Children[0].Nearest("port")
		}
	}
	f.Report(at, "%s has no %s rule %s the pods of %s (%s) on port %d, so nginx's connections to %q at %s time out",
		title(policy), f.rules, f.peers, title(peer.owner), kube.SelectorOfLabels(peer.labels), w.at.number, u.host, u.at).
		In(policy).Fix("allow port %d %s those pods", w.at.number, f.peers)
}

// unmetPeer gives the line of a rule that keeps a pod out.
func (f *firewall) unmetPeer(p permit, b bearer) source.Pos {
	peer := p.Get(f.peers).Children[0]
	if unmet := kube.SelectorOf(peer.Get("podSelector")).Unmet(b.labels); len(unmet) > 0 {
		return unmet[0].Node.Pos
	}
	if unmet := f.unmetBy(kube.SelectorOf(peer.Get("namespaceSelector")), b.owner.Namespace()); len(unmet) > 0 {
		return unmet[0].Node.Pos
	}
	return peer.Pos
}
