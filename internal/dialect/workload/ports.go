package workload

import (
	"cmp"
	"slices"

	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// published gives the ports of the target's Services that lead to a container. The containers of a pod
// share their ports, so that is each one which no other container declares for itself.
func (k kubelet) published(c *kube.Node) []dialect.Port {
	var ports []dialect.Port
	for _, service := range k.services() {
		for _, port := range service.Get("spec", "ports").Items() {
			protocol := cmp.Or(port.Get("protocol").String(), "TCP")
			number, owner := ResolvePort(k.pod, c, cmp.Or(port.Get("targetPort"), port.Get("port")), protocol)
			inner, ok := number.Int()
			if outer, _ := port.Get("port").Int(); ok && (owner == nil || owner == c) && protocol != "SCTP" {
				ports = append(ports, dialect.Port{
					Outer: int(outer), Inner: int(inner), By: service.ID(), Pos: number.Pos,
					Label: cmp.Or(port.Get("appProtocol"), port.Get("name")).String(), UDP: protocol == "UDP",
				})
			}
		}
	}
	return ports
}

// ResolvePort gives the field with the number of a port that is given by number or by name, and the
// container that declares it. Either may be nil. Of several containers it takes first.
func ResolvePort(pod *kube.Pod, first, port *kube.Node, protocol string) (number, owner *kube.Node) {
	for _, c := range append([]*kube.Node{first}, Running(pod)...) {
		for _, declared := range c.Get("ports").Items() {
			switch {
			case cmp.Or(declared.Get("protocol").String(), "TCP") != protocol:
			case port.Is(kube.String) && declared.Get("name").String() == port.Value:
				return declared.Get("containerPort"), c
			case port.Is(kube.Int) && declared.Get("containerPort").String() == port.Value:
				return port, c
			}
		}
	}
	if port.Is(kube.Int) {
		return port, nil
	}
	return nil, nil
}

// services gives the Services that select the pod.
func (k kubelet) services() []*kube.Object {
	if k.selecting == nil {
		k.indexServices()
	}
	labels := k.pod.Labels()
	var services []*kube.Object
	for _, label := range k.pod.Template.Get("metadata", "labels").Fields() {
		for _, s := range k.selecting[[2]string{label.Key, label.Value}] {
			differs := slices.ContainsFunc(s.Get("spec", "selector").Fields(), func(want *kube.Node) bool {
				value, ok := labels[want.Key]
				return !ok || value != want.Value
			})
			if !differs && kube.MayShare(s.Namespace(), k.pod.Owner.Namespace()) {
				services = append(services, s)
			}
		}
	}
	return services
}

// indexServices files each Service under the rarest label of its selector.
func (c *Cluster) indexServices() {
	services := slices.DeleteFunc(slices.Clone(c.objects.OfKind("Service")), func(s *kube.Object) bool {
		return s.Group() != "" || s.Get("spec", "type").String() == "ExternalName" || len(s.Get("spec", "selector").Fields()) == 0
	})
	pair := func(label *kube.Node) [2]string { return [2]string{label.Key, label.Value} }
	uses := map[[2]string]int{}
	for _, s := range services {
		for _, label := range s.Get("spec", "selector").Fields() {
			uses[pair(label)]++
		}
	}
	c.selecting = map[[2]string][]*kube.Object{}
	for _, s := range services {
		rarest := pair(slices.MinFunc(s.Get("spec", "selector").Fields(), func(a, b *kube.Node) int { return uses[pair(a)] - uses[pair(b)] }))
		c.selecting[rarest] = append(c.selecting[rarest], s)
	}
}
