package objects

import (
	"slices"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
)

const fromEdge = `  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {name: edge}
-- namespace.yaml --
apiVersion: v1
kind: Namespace
metadata: {name: edge}
`

var ineffectivePolicyRule = &rule.Rule{
	ID:       "ineffective-policy-rule",
	Severity: finding.Error,
	Doc: `A rule of a NetworkPolicy is ignored, or its peer misses the pods that it was meant for.

Rules count only if policyTypes lists their direction. A namespace has the label
kubernetes.io/metadata.name, and no label "name" unless it was given one. A podSelector
looks in the policy's own namespace, unless a namespaceSelector is in the same item.
Correct the rule as the message says.`,
	Bad:  webPolicy + fromEdge,
	Good: webPolicy + edit(fromEdge, "matchLabels: {name:", "matchLabels: {kubernetes.io/metadata.name:"),
	Target: inScene(func(s *scene) {
		for _, policy := range policiesIn(s.Objects) {
			for _, d := range []direction{inbound, outbound} {
				rules := policy.Get("spec", d.rules)
				if says(rules) && !d.governs(policy) {
					s.Report(policy.Nearest("spec", "policyTypes"), "%s has %s rules, and its policyTypes lack %s: they are ignored, and limit nothing",
						title(policy), d.rules, d.policyType).In(policy).As(finding.Warning).Fix("add %s to policyTypes", d.policyType)
					continue
				}
				for _, n := range rules.Items() {
					s.checkPeers(policy, n.Get(d.peers).Items())
				}
			}
		}
	}),
}

func (s *scene) checkPeers(policy *kube.Object, peers []*kube.Node) {
	for i, peer := range peers {
		switch pods := decidable(kube.SelectorOf(peer.Get("podSelector"))); {
		case unsettled(peer):
		case peer.Get("namespaceSelector") != nil:
			s.checkNamespacePeer(policy, kube.SelectorOf(peer.Get("namespaceSelector")), len(peers) == 1)
		case len(pods) == 0 || len(s.selected(pods, policy.Namespace())) > 0:
		case i > 0 && peers[i-1].Get("namespaceSelector") != nil && peers[i-1].Get("podSelector") == nil:
			s.Report(peer.Pos, "the podSelector %s of %s is an item of its own, so it looks in the policy's namespace, and the namespaceSelector above admits all of its pods",
				pods, title(policy)).In(policy).As(finding.Warning).Fix(`remove the "- " before podSelector`)
		default:
			s.checkPodPeer(policy, pods)
		}
	}
}

// checkNamespacePeer reports a selector that names a namespace by a label which it lacks. Beside other
// peers, it may be there for other clusters.
func (s *scene) checkNamespacePeer(policy *kube.Object, selector kube.Selector, alone bool) {
	for _, t := range selector {
		if t.Key != "name" || len(t.Values) != 1 || t.Operator != "In" {
			continue
		}
		declared := s.Known.OfKind("Namespace")
		if slices.ContainsFunc(declared, func(o *kube.Object) bool { return t.Matches(o.Get("metadata", "labels")) }) {
			continue
		}
		r := s.Report(t.Node.Pos, "%s selects namespaces by %s, a label that Kubernetes does not set and no target gives: the rule admits nothing", title(policy), t).
			In(policy).Fix("select %s: %s", namespaceName, t.Values[0])
		if !alone || len(s.Known.Named("Namespace", t.Values[0])) == 0 {
			r.As(finding.Warning)
		}
	}
}

// checkPodPeer is given a selector that matches no pod. Clients often come from elsewhere, so that alone is no fault.
func (s *scene) checkPodPeer(policy *kube.Object, selector kube.Selector) {
	if found := s.pods().selected(selector, ""); len(found) > 0 {
		s.Report(selector[0].Node.Pos, "the podSelector %s of %s looks only in the namespace %q, and %s is in %q: the rule admits nothing",
			selector, title(policy), policy.Namespace(), title(found[0].owner), found[0].owner.Namespace()).
			In(policy).As(s.apart(policy.Namespace(), found[0].owner.Namespace())).Fix("add a namespaceSelector to the same item")
		return
	}
	for _, b := range first(s.pods().in(policy.Namespace())) {
		if unmet := selector.Unmet(b.labels); len(unmet) == 1 && isSlip(unmet[0], b.labels) && unmet[0].Values[0] != "true" {
			s.Report(unmet[0].Node.Pos, "the podSelector %s of %s matches no pod, so the rule admits nothing: the pods of %s have %s",
				selector, title(policy), title(b.owner), kube.SelectorOfLabels(b.labels)).In(policy).As(finding.Warning).Fix("select a label that is there, in place of %s", unmet)
			return
		}
	}
}
