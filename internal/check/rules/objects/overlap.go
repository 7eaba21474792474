package objects

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
)

var overlappingSelector = &rule.Rule{
	ID:       "overlapping-selector",
	Severity: finding.Error,
	Doc: `A Service also selects the pods of another workload, which then get a share of its requests.

It is an error if those pods keep running and lack the port. A canary, or a second
version of the same workload, is not reported. Add a label that tells the two apart.`,
	Bad:    webDeployment + workerDeployment + edit(webService, "targetPort: http", "targetPort: 8080"),
	Good:   webDeployment + edit(workerDeployment, "app: web", "app: worker") + edit(webService, "targetPort: http", "targetPort: 8080"),
	Target: inScene(checkOverlaps),
}

var workerDeployment = edit(webDeployment, "deployment.yaml", "worker.yaml", "name: web", "name: worker", "example/web", "example/worker",
	"          ports: [{name: http, containerPort: 8080}]\n", "")

func checkOverlaps(s *scene) {
	for _, service := range ofKind(s.Objects, "", "Service") {
		selector, ok := selectorOf(service)
		if !ok || isHeadless(service) || len(selector) < len(service.Get("spec", "selector").Fields()) {
			continue
		}
		// A pod that lacks a named port is left out of that port's endpoints.
		pods := slices.DeleteFunc(s.pods().selected(selector, service.Namespace()), func(b bearer) bool {
			return !slices.ContainsFunc(service.Get("spec", "ports").Items(), func(port *kube.Node) bool { return reach(b.pod, port).number != 0 })
		})
		if len(pods) < 2 {
			continue
		}
		own := slices.MaxFunc(pods, func(a, b bearer) int { return claim(a, service) - claim(b, service) })
		if i := slices.IndexFunc(pods, func(b bearer) bool { return b.owner.ID() != own.owner.ID() && !isVersionOf(b, own, service) }); i >= 0 {
			s.reportOverlap(service, selector, own, pods[i])
		}
	}
}

// claim ranks the workloads behind a Service by how likely each is the one that it is for.
func claim(b bearer, service *kube.Object) (rank int) {
	if servesAll(b.pod, service) {
		rank += 2
	}
	if stem(b.owner.Name()) == stem(service.Name()) {
		rank++
	}
	return rank
}

// isVersionOf reports whether two workloads are meant to share a Service, as a canary and its stable are.
func isVersionOf(b, own bearer, service *kube.Object) bool {
	if servesAll(own.pod, service) && !servesAll(b.pod, service) {
		return false
	}
	if unnumbered(b.owner.Name()) == unnumbered(own.owner.Name()) {
		return true
	}
	for _, word := range []string{"canary", "stable", "blue", "green", "spot", "arm64", "-v1", "-v2"} {
		if strings.Contains(b.owner.Name(), word) || strings.Contains(own.owner.Name(), word) {
			return true
		}
	}
	return slices.ContainsFunc([]string{"track", "version", "release", "color", "slot", "zone", "shard"}, func(key string) bool {
		return b.labels.Get(key).String() != own.labels.Get(key).String()
	})
}

func (s *scene) reportOverlap(service *kube.Object, selector kube.Selector, own, other bearer) {
	harm, severity := "which get a share of its requests", finding.Warning
	if servesAll(own.pod, service) && !servesAll(other.pod, service) {
		if harm = "which lack its port, so a share of its requests is refused"; !isBatch(other.owner) {
			severity = finding.Error
		}
	}
	at := selector[0].Node.Pos
	s.Report(s.blame(at, other.labels.Nearest(selector[0].Key)), "the selector %s of %s matches the pods of %s and also those of %s, %s",
		selector, title(service), title(own.owner), title(other.owner), harm).
		In(service).As(severity).Fix("select a label that only the pods of %q have", own.owner.Name())
}

func isBatch(o *kube.Object) bool {
	return o.Kind() == "Job" || o.Kind() == "CronJob" || o.Kind() == "Pod"
}
