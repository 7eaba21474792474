package objects

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/kube"
)

// A direction is one half of a NetworkPolicy, by the names that it has there.
type direction struct{ policyType, rules, peers string }

var (
	inbound  = direction{"Ingress", "ingress", "from"}
	outbound = direction{"Egress", "egress", "to"}
)

// namespaceName is the label that the server gives each namespace.
const namespaceName = "kubernetes.io/metadata.name"

func policiesIn(set *kube.Set) []*kube.Object {
	return ofKind(set, "networking.k8s.io", "NetworkPolicy")
}

// governs reports whether a policy limits a direction.
func (d direction) governs(policy *kube.Object) bool {
	types := policy.Get("spec", "policyTypes").Items()
	if len(types) == 0 {
		return d == inbound || len(policy.Get("spec", d.rules).Items()) > 0
	}
	return slices.ContainsFunc(types, func(n *kube.Node) bool { return n.Value == d.policyType })
}

// A firewall holds the policies that limit one direction, for each workload. Policies add up: one
// rule of any of them lets a connection through.
type firewall struct {
	direction
	*scene
	policies map[*kube.Object][]*kube.Object
}

// firewall gives nil if the target limits nothing, or if the network's own kinds of policy may allow more.
func (s *scene) firewall(d direction) *firewall {
	f := &firewall{direction: d, scene: s, policies: map[*kube.Object][]*kube.Object{}}
	for _, policy := range policiesIn(s.Objects) {
		for _, b := range f.limitedBy(policy) {
			f.policies[b.owner] = append(f.policies[b.owner], policy)
		}
	}
	if len(f.policies) == 0 || slices.ContainsFunc(otherPolicyKinds, func(kind string) bool { return len(s.Known.OfKind(kind)) > 0 }) {
		return nil
	}
	// The policies of other targets count for what they allow, and not for the pods that only they limit.
	for _, policy := range policiesIn(kube.NewSet(s.others(s.Known.OfKind("NetworkPolicy")))) {
		for _, b := range f.limitedBy(policy) {
			if f.policies[b.owner] != nil {
				f.policies[b.owner] = append(f.policies[b.owner], policy)
			}
		}
	}
	return f
}

var otherPolicyKinds = []string{"CiliumNetworkPolicy", "CiliumClusterwideNetworkPolicy", "GlobalNetworkPolicy", "AdminNetworkPolicy", "ClusterNetworkPolicy"}

// limitedBy gives the pods of this target that a policy limits.
func (f *firewall) limitedBy(policy *kube.Object) []bearer {
	if !f.governs(policy) {
		return nil
	}
	return f.pods().selected(decidable(kube.SelectorOf(policy.Get("spec", "podSelector"))), policy.Namespace())
}

// A permit is one rule of a policy.
type permit struct {
	*kube.Node
	policy *kube.Object
}

// permits gives the rules that let connections through for a workload.
func (f *firewall) permits(owner *kube.Object) (all []permit) {
	for _, policy := range f.policies[owner] {
		for _, n := range policy.Get("spec", f.rules).Items() {
			all = append(all, permit{n, policy})
		}
	}
	return all
}

// opening gives those of a workload's rules that open a port, to whatever peer.
func (f *firewall) opening(owner *kube.Object, port podPort) []permit {
	return slices.DeleteFunc(f.permits(owner), func(p permit) bool {
		ports := p.Get("ports").Items()
		return len(ports) > 0 && !slices.ContainsFunc(ports, port.within)
	})
}

// within reports whether an entry of a rule's ports may cover the port.
func (p podPort) within(entry *kube.Node) bool {
	port := entry.Get("port")
	low, numeric := port.Int()
	high, _ := entry.Get("endPort").Int()
	switch {
	case unsettled(entry):
		return true
	case protocolOf(entry) != p.protocol:
		return false
	case numeric:
		return low <= p.number && p.number <= max(low, high)
	}
	return !isPortName(port) || port.Value == p.name
}

// admits reports whether a rule may let through a pod with some labels, in a namespace. Whatever is
// not known counts in favour, such as the addresses of pods and the labels of a namespace made by hand.
func (f *firewall) admits(p permit, labels *kube.Node, namespace string) bool {
	peers := p.Get(f.peers).Items()
	return len(peers) == 0 || slices.ContainsFunc(peers, func(peer *kube.Node) bool {
		if peer.Get("ipBlock") != nil || unsettled(peer, labels) {
			return true
		}
		inside := kube.MayShare(p.policy.Namespace(), namespace)
		if selector := peer.Get("namespaceSelector"); selector != nil {
			inside = namespace == "" || len(f.unmetBy(kube.SelectorOf(selector), namespace)) == 0
		}
		return inside && decidable(kube.SelectorOf(peer.Get("podSelector"))).Matches(labels)
	})
}

// unmetBy gives the terms that a namespace is known to fail.
func (s *scene) unmetBy(selector kube.Selector, namespace string) kube.Selector {
	declared := s.Known.Named("Namespace", namespace)
	return slices.DeleteFunc(selector, func(t kube.Term) bool {
		if t.Key == namespaceName {
			return t.Matches(labelsOf(namespaceName, namespace))
		}
		return len(declared) == 0 || slices.ContainsFunc(declared, func(o *kube.Object) bool { return t.Matches(o.Get("metadata", "labels")) })
	})
}

func labelsOf(key, value string) *kube.Node {
	return &kube.Node{Type: kube.Map, Children: []*kube.Node{{Key: key, Type: kube.String, Value: value}}}
}

// listOpened spells the ports that some rules open.
func listOpened(permits []permit) string {
	var entries []*kube.Node
	for _, p := range permits {
		entries = append(entries, p.Get("ports").Items()...)
	}
	return strings.ReplaceAll(listPorts(entries), ", ", " and ")
}
