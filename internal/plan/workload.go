package plan

import (
	"cmp"
	"slices"

	"github.com/ngxproof/ngxproof/internal/delta"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/kube/diff"
)

// siftWorkload takes what a backend does with a request to be outside the verdict, but not whether it gets it.
func (s *sifter) siftWorkload(c *diff.Change, pod *kube.Pod) finding.Unknown {
	switch partner := s.partners[pod.Owner]; {
	case len(c.Fields) > 0:
	case partner == nil || partner.Pod != nil && (partner.Pod.Owner.Kind() == "Pod") != (pod.Owner.Kind() == "Pod"):
		if s.isModelledController(c, pod) {
			break
		}
		return unknownOf(c, nil, s.arrival(pod))
	case partner.Pod != nil && c.Action == diff.Create: // It was renamed, and is judged as if it was edited.
		c = cmp.Or(diff.Between(partner.Pod.Owner, pod.Owner), c)
	}
	for i, f := range c.Fields {
		if why := s.podField(c, pod, f); why != "" {
			return unknownOf(c, c.Fields[i:], why)
		}
	}
	return finding.Unknown{}
}

// arrival says why it matters to requests that a workload comes or goes.
func (s *sifter) arrival(pod *kube.Pod) string {
	switch {
	case delta.IsHook(pod.Owner):
		return ""
	case s.runsUnmodelled(pod):
		return "the proxy that it runs is not modelled"
	}
	for _, service := range s.services(pod) {
		stays := func(side int) bool { return s.known[side].Find("Service", service.Namespace(), service.Name()) != nil }
		if stays(before) && stays(after) {
			return service.ID() + " sends requests to its pods"
		}
	}
	return ""
}

func (s *sifter) runsUnmodelled(pod *kube.Pod) bool {
	return delta.IsController(pod) || slices.ContainsFunc(pod.Containers(), func(c *kube.Node) bool { return delta.IsProxy(c) && !s.instances[c] })
}

// podField says why it matters to requests that a field of a workload changes.
func (s *sifter) podField(c *diff.Change, pod *kube.Pod, f diff.Field) string {
	old := kube.PodOf(c.Before)
	inner, inPod := f.Path.InPod(pod.Owner.Kind())
	serves := func() bool { return s.hasInstance(pod) || s.runsUnmodelled(pod) || len(s.services(pod)) > 0 }
	switch {
	case old == nil || delta.IsHook(pod.Owner):
	case f.Path.In("spec.replicas") && (f.Before.String() == "0" || f.After.String() == "0") && serves():
		return "with no replica nothing answers"
	case pod.Owner.Kind() == "Rollout" && f.Path.In("spec.strategy"):
		return "how a Rollout splits traffic is not modelled"
	case !inPod || s.onlyFlags([2]*kube.Pod{old, pod}, inner):
	case inner.In("metadata") && steers(inner.Last()):
		return "what a mesh or a network does to requests is not modelled"
	case inner.In("metadata.labels"):
		applies := func(sel selector) bool { return sel.field != "namespaceSelector" }
		if by := s.flipped(inner.Last(), old.Template.Get("metadata", "labels"), pod.Template.Get("metadata", "labels"), applies); by != nil {
			return by.ID() + " picks pods by that label"
		}
	case inner.In("spec.containers.ports", "spec.initContainers.ports"):
		if s.movesPort(pod, old, inner) {
			return "requests reach the pods through that port"
		}
	case inner.In("spec.hostNetwork", "spec.hostAliases", "spec.dnsPolicy", "spec.dnsConfig") && serves():
		return "the network of a pod is not modelled"
	case inner.In("spec.containers.lifecycle") && s.hasInstance(pod) && (inner.In("spec.containers.lifecycle.postStart") || cmp.Or(f.After.Get("postStart"), f.Before.Get("postStart")) != nil):
		return "what a postStart hook does is not modelled"
	case s.configuresProxy(pod, inner) || s.configuresProxy(old, inner):
		return "the proxy that it runs is not modelled"
	}
	return ""
}

// movesPort reports whether a changed port of a container is one of the host, or one that a Service names.
func (s *sifter) movesPort(pod, old *kube.Pod, inner diff.Path) bool {
	number := func(p *kube.Pod, field, value string) string {
		for _, c := range p.Containers() {
			if port := c.Get("ports").Find(field, value); port != nil {
				return port.Get("containerPort").String() + "/" + cmp.Or(port.Get("protocol").String(), "TCP")
			}
		}
		return ""
	}
	var entries [][2]string
	for _, service := range s.services(pod) {
		for _, port := range service.Get("spec", "ports").Items() {
			entries = append(entries, [2]string{"name", port.Get("targetPort").String()})
		}
	}
	for _, c := range slices.Concat(pod.Containers(), old.Containers()) {
		for _, port := range c.Get("ports").Items() {
			entries = append(entries, [2]string{"hostPort", port.Get("hostPort").String()})
		}
	}
	return inner.Last() == "hostIP" || slices.ContainsFunc(entries, func(e [2]string) bool { return number(pod, e[0], e[1]) != number(old, e[0], e[1]) })
}

// configuresProxy reports whether a field of a pod is one that a proxy without an instance starts from.
func (s *sifter) configuresProxy(pod *kube.Pod, inner diff.Path) bool {
	if !s.runsUnmodelled(pod) {
		return false
	}
	if inner.In("spec.volumes") {
		return true
	}
	if !inner.In("spec.containers", "spec.initContainers") {
		return false
	}
	// The steps are spec, containers, the container's name, and its field.
	return len(inner) <= 3 || slices.Contains([]string{"image", "command", "args", "env", "envFrom", "volumeMounts", "workingDir"}, inner[3].Name)
}
