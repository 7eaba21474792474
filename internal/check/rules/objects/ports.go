package objects

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/dialect/workload"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
)

var missingContainerPort = &rule.Rule{
	ID:       "missing-container-port",
	Severity: finding.Error,
	Doc: `A Service or a probe names a port that the container does not have.

The Service then has no endpoints for it, and the probe never passes. A number that no
container declares is a warning, since a program may listen on more than it declares.
Use the name or the number of one of the container's ports.`,
	Bad:  webDeployment + edit(webService, "targetPort: http", "targetPort: web"),
	Good: webDeployment + webService,
	Target: inScene(func(s *scene) {
		nginx := instancesOf(s.Pass)
		for _, service := range ofKind(s.Objects, "", "Service") {
			if pods := s.podsOf(service); len(pods) > 0 {
				for _, port := range service.Get("spec", "ports").Items() {
					s.checkTargetPort(service, port, pods, len(nginx[pods[0].owner]) > 0)
				}
			}
		}
		for _, b := range s.pods().all {
			for _, container := range b.pod.Containers() {
				// The probes of a working nginx are followed to its answer, by another rule.
				if !slices.ContainsFunc(nginx[b.owner], func(in *dialect.Instance) bool { return in.PodContainer == container && !in.Broken() }) {
					s.checkProbePorts(b.owner, container)
				}
			}
		}
	}),
}

func instancesOf(p *rule.Pass) map[*kube.Object][]*dialect.Instance {
	all := map[*kube.Object][]*dialect.Instance{}
	for _, in := range p.Instances {
		if in.Pod != nil {
			all[in.Pod.Owner] = append(all[in.Pod.Owner], in)
		}
	}
	return all
}

// checkTargetPort leaves a number to the rules about nginx's listen, if the pod runs nginx.
func (s *scene) checkTargetPort(service *kube.Object, port *kube.Node, pods []bearer, runsNginx bool) {
	wanted, pod := targetOf(port), pods[0].pod
	declared := declaredPorts(workload.Running(pod)...)
	if wanted == nil || unsettled(wanted) || unsettled(declared...) || slices.ContainsFunc(pods, func(b bearer) bool { return reach(b.pod, port).declared }) {
		return
	}
	switch {
	case isPortName(wanted):
		at := wanted.Pos
		if len(declared) == 1 {
			at = s.blame(at, declared[0].Nearest("name"))
		}
		r := s.Report(at, "the targetPort %q of %s is no %s port of %s, which has %s: connections to port %s are refused",
			wanted.Value, title(service), protocolOf(port), title(pod.Owner), listPorts(declared), port.Get("port")).
			In(service).Fix("name one of the container's ports")
		if !s.together(service, pod.Owner) || getsSidecar(pod) || isHeadless(service) {
			r.As(finding.Warning)
		}
	case wanted.Is(kube.Int) && len(declared) > 0 && !runsNginx && !isHeadless(service):
		s.Report(wanted.Pos, "%s sends to port %s/%s, and %s declares only %s", title(service), wanted.Value, protocolOf(port), title(pod.Owner), listPorts(declared)).
			In(service).As(finding.Warning).Fix("set targetPort to the port on which the container listens")
	}
}

// getsSidecar reports whether a pod asks a webhook for a container, which may bring ports.
func getsSidecar(pod *kube.Pod) bool {
	metadata := pod.Template.Get("metadata")
	return slices.ContainsFunc(slices.Concat(metadata.Get("annotations").Fields(), metadata.Get("labels").Fields()), func(n *kube.Node) bool {
		return strings.Contains(n.Key, "inject") && n.Value != "false" && n.Value != "disabled"
	})
}

// checkProbePorts looks only in the probe's own container, as the kubelet does.
func (s *scene) checkProbePorts(owner *kube.Object, container *kube.Node) {
	for _, probe := range []string{"startupProbe", "readinessProbe", "livenessProbe"} {
		port := cmp.Or(container.Get(probe, "httpGet", "port"), container.Get(probe, "tcpSocket", "port"))
		if ports := container.Get("ports"); isPortName(port) && ports.Find("name", port.Value) == nil && !unsettled(port, ports) {
			s.Report(port.Pos, "the %s of the container %q names the port %q, and the container has %s: the probe cannot run",
				probe, container.Get("name"), port.Value, listPorts(ports.Items())).In(owner).Fix("name one of the container's own ports")
		}
	}
}

var duplicatePort = &rule.Rule{
	ID:       "duplicate-port",
	Severity: finding.Error,
	Doc: `Two Services ask for one node port, or two containers of a pod declare one port.

The server refuses the second Service. The containers of a pod share their ports, so the
second to start cannot bind; that is a warning, as a port can be declared and not used.
Give each its own.`,
	Bad:  nodePortService + edit(nodePortService, "service.yaml", "admin.yaml", "web", "admin"),
	Good: nodePortService + edit(nodePortService, "service.yaml", "admin.yaml", "web", "admin", "30080", "30081"),
	Target: inScene(func(s *scene) {
		s.checkNodePorts()
		nginx := instancesOf(s.Pass) // What nginx binds is known, and the subject of port-conflict.
		for _, b := range s.pods().all {
			if nginx[b.owner] == nil {
				s.checkSharedPorts(b.pod)
			}
		}
	}),
}

var nodePortService = edit(webService, "spec:\n", "spec:\n  type: NodePort\n", "targetPort: http", "nodePort: 30080")

func (s *scene) checkNodePorts() {
	holders := map[int64]*kube.Object{}
	for _, service := range ofKind(s.Objects, "", "Service") {
		for _, port := range service.Get("spec", "ports").Items() {
			number, _ := port.Get("nodePort").Int()
			if holder := holders[number]; holder != nil && holder.ID() != service.ID() {
				s.Report(port.Nearest("nodePort"), "%s asks for the nodePort %d, as %s does at %s: the second to be applied is refused",
					title(service), number, title(holder), holder.Pos).In(service).Fix("choose another, or leave it to the cluster")
			} else if number != 0 {
				holders[number] = service
			}
		}
	}
}

func (s *scene) checkSharedPorts(pod *kube.Pod) {
	holders := map[string]*kube.Node{}
	for _, container := range workload.Running(pod) {
		for _, port := range container.Get("ports").Items() {
			id := port.Get("containerPort").String() + "/" + protocolOf(port)
			if holder := holders[id]; holder != nil && holder != container {
				s.Report(port.Nearest("containerPort"), "the containers %q and %q both declare port %s, and only one of a pod can bind it",
					holder.Get("name"), container.Get("name"), id).In(pod.Owner).As(finding.Warning).Fix("give each its own port")
			}
			holders[id] = container
		}
	}
}

// A podPort is where a port of a Service arrives in a pod.
type podPort struct {
	// number is 0 if the pod lacks the port that the Service names.
	number         int64
	name, protocol string
	declared       bool
}

// reach follows a port of a Service into a pod.
func reach(pod *kube.Pod, port *kube.Node) podPort {
	at := podPort{protocol: protocolOf(port)}
	number, container := workload.ResolvePort(pod, nil, targetOf(port), at.protocol)
	at.number, _ = number.Int()
	at.declared, at.name = container != nil, container.Get("ports").Find("containerPort", number.String()).Get("name").String()
	return at
}

// servesAll reports whether a pod declares every port that a Service sends to.
func servesAll(pod *kube.Pod, service *kube.Object) bool {
	return !slices.ContainsFunc(service.Get("spec", "ports").Items(), func(port *kube.Node) bool { return !reach(pod, port).declared })
}

func targetOf(port *kube.Node) *kube.Node {
	if wanted := port.Get("targetPort"); says(wanted) {
		return wanted
	}
	return port.Get("port")
}

// isPortName is false for a number in quotes, which the server refuses.
func isPortName(n *kube.Node) bool {
	return n.Is(kube.String) && strings.Trim(n.Value, "0123456789") != ""
}

func protocolOf(port *kube.Node) string { return cmp.Or(port.Get("protocol").String(), "TCP") }

func declaredPorts(containers ...*kube.Node) (all []*kube.Node) {
	for _, container := range containers {
		all = append(all, container.Get("ports").Items()...)
	}
	return all
}

// listPorts spells the ports of a container or a Service, as in "http (8080), 53/UDP".
func listPorts(ports []*kube.Node) string {
	var all []string
	for _, port := range ports {
		text := strings.TrimSuffix(cmp.Or(port.Get("containerPort"), port.Get("port")).String()+"/"+protocolOf(port), "/TCP")
		if name := port.Get("name").String(); name != "" {
			text = fmt.Sprintf("%s (%s)", name, text)
		}
		all = append(all, text)
	}
	return cmp.Or(strings.Join(all, ", "), "none")
}
