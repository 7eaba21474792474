package objects

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect/workload"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
)

var policyShutsPort = &rule.Rule{
	ID:       "policy-shuts-port",
	Severity: finding.Error,
	Doc: `The NetworkPolicies of a pod do not open the port that its Service sends to.

A policy sees the port of the pod, not that of the Service. A port that no Ingress, route
or load balancer leads to may be shut on purpose, and is an error only if a rule opens
the wrong one. Open the containerPort, by number or by name.`,
	Bad:    webDeployment + webService + webPolicy + "  ingress:\n    - ports: [{port: 80}]\n",
	Good:   webDeployment + webService + webPolicy + "  ingress:\n    - ports: [{port: 8080}]\n",
	Target: inScene(checkInbound),
}

// A way leads from a port of a Service to a pod.
type way struct {
	service *kube.Object
	port    *kube.Node
	to      bearer
	at      podPort
	// entrance is the Ingress, route or Service that brings requests from outside, or nil.
	entrance *kube.Object
}

func checkInbound(s *scene) {
	f := s.firewall(inbound)
	if f == nil {
		return
	}
	routed := map[*kube.Node]*kube.Object{}
	for _, b := range s.routes() {
		if service := s.Objects.Find("Service", b.namespace, b.name.Value); service != nil {
			routed[portOf(service, b.port)] = b.by
		}
	}
	// One finding for each port of a pod, however many Services lead there.
	reported := map[string]bool{}
	for _, service := range ofKind(s.Objects, "", "Service") {
		for _, b := range s.podsOf(service) {
			for _, port := range service.Get("spec", "ports").Items() {
				w := way{service: service, port: port, to: b, at: reach(b.pod, port), entrance: routed[port]}
				if kind := service.Get("spec", "type").String(); kind == "LoadBalancer" || kind == "NodePort" {
					w.entrance = service
				}
				id := fmt.Sprint(b.owner.ID(), w.at)
				if w.at.number != 0 && f.policies[b.owner] != nil && !isBatch(b.owner) && !b.pod.Spec.Get("hostNetwork").True() && !reported[id] {
					reported[id] = f.checkWay(w)
				}
			}
		}
	}
}

// checkWay reports whether it found a fault.
func (f *firewall) checkWay(w way) bool {
	if open := f.opening(w.to.owner, w.at); len(open) > 0 {
		return f.checkEntrance(w, open)
	}
	permits, policy := f.permits(w.to.owner), f.policies[w.to.owner][0]
	at, severity, what := policy.Nearest("spec", "ingress"), finding.Error, "opens no port"
	shutOff := !slices.ContainsFunc(w.service.Get("spec", "ports").Items(), func(port *kube.Node) bool {
		return len(f.opening(w.to.owner, reach(w.to.pod, port))) > 0
	})
	if len(permits) > 0 {
		policy, at, what = permits[0].policy, permits[0].Nearest("ports"), "opens only "+listOpened(permits)
	}
	p, entry, confused := f.wrongEntry(w)
	if entry != nil {
		policy, at = p.policy, entry.Nearest("port")
	}
	switch {
	case confused && (shutOff || w.entrance != nil || !declares(w.to.pod, entry)):
		what = fmt.Sprintf("opens %s, which is the port of the Service", entry.Get("port"))
	case entry != nil && shutOff, w.entrance != nil && (shutOff || w.entrance != w.service):
	case shutOff && !f.incomplete(), w.entrance != nil:
		severity = finding.Warning
	default:
		return false
	}
	f.Report(at, "%s %s, and %s sends to port %d/%s of the pods of %s: those connections are dropped",
		title(policy), what, title(w.service), w.at.number, w.at.protocol, title(w.to.owner)).
		In(policy).As(severity).Fix("open port %d/%s", w.at.number, w.at.protocol)
	return true
}

// wrongEntry gives the port of a rule that was probably meant for a way: the Service's own, which is
// confused with the pod's, or else one that none of the policy's pods has.
func (f *firewall) wrongEntry(w way) (p permit, entry *kube.Node, confused bool) {
	for _, candidate := range f.permits(w.to.owner) {
		for _, e := range candidate.Get("ports").Items() {
			if port := e.Get("port"); port != nil && portOf(w.service, port) == w.port && protocolOf(e) == w.at.protocol {
				return candidate, e, true
			}
			if entry == nil && !slices.ContainsFunc(first(f.limitedBy(candidate.policy)), func(b bearer) bool { return declares(b.pod, e) }) {
				p, entry = candidate, e
			}
		}
	}
	return p, entry, false
}

// declares reports whether a pod declares a port that an entry of a rule covers.
func declares(pod *kube.Pod, entry *kube.Node) bool {
	return slices.ContainsFunc(declaredPorts(workload.Running(pod)...), func(port *kube.Node) bool {
		number, _ := port.Get("containerPort").Int()
		return podPort{number: number, name: port.Get("name").String(), protocol: protocolOf(port)}.within(entry)
	})
}

// checkEntrance reports a port that is open only to its own namespace, although requests come from outside.
func (f *firewall) checkEntrance(w way, open []permit) bool {
	for _, p := range open {
		peers := p.Get("from").Items()
		if w.entrance == nil || len(peers) == 0 || slices.ContainsFunc(peers, func(peer *kube.Node) bool { return f.mayBeEntrance(p.policy, peer) }) {
			return false
		}
	}
	f.Report(open[0].Get("from").Children[0].Pos, "%s opens port %d only to pods of its own namespace, since a podSelector needs a namespaceSelector to look further: the requests of %s are dropped",
		title(open[0].policy), w.at.number, title(w.entrance)).
		In(open[0].policy).As(finding.Warning).Fix("admit the ingress controller with a namespaceSelector, or the clients with an ipBlock")
	return true
}

// mayBeEntrance is true for a peer outside the namespace, and for a controller that runs inside it.
func (f *firewall) mayBeEntrance(policy *kube.Object, peer *kube.Node) bool {
	selector := kube.SelectorOf(peer.Get("podSelector"))
	return peer.Get("namespaceSelector") != nil || peer.Get("ipBlock") != nil || strings.Contains(policy.Namespace(), "ingress") ||
		slices.ContainsFunc(first(f.selected(selector, policy.Namespace())), func(b bearer) bool {
			return strings.Contains(b.owner.Name(), "ingress") || strings.Contains(b.owner.Name(), "gateway")
		})
}
