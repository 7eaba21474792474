package changes

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/delta"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/kube/diff"
	"github.com/ngxproof/ngxproof/internal/strs"
)

const aControllerConfig = `-- configmap.yaml --
apiVersion: v1
kind: ConfigMap
metadata: {name: ingress-nginx-controller}
data:
  use-gzip: "false"
`

var controllerConfigChanged = &rule.Rule{
	ID:       "controller-config-changed",
	Severity: finding.Warning,
	Doc: `The global ConfigMap of an ingress controller changes.

The controller reloads at once, and the change applies to every route of every team.

Have the platform's owners review it, and try it in one cluster first.`,
	Good: aControllerConfig,
	Bad:  edited(aControllerConfig, "false", "true"),
	Change: on(func(p change) {
		controllers := sync.OnceValue(func() []*kube.Pod { return delta.Controllers(p.Objects) })
		for c := range p.updated("ConfigMap") {
			if fields := c.Under("data"); fields != nil && delta.IsControllerConfig(c.After, controllers()) {
				p.flag(c, fields, "that applies to every route of the controller")
			}
		}
	}),
}

// isPublic reports whether a Service is a load balancer that no annotation makes internal.
func isPublic(o *kube.Object) bool {
	return o.Get("spec", "type").String() == "LoadBalancer" && !slices.ContainsFunc(o.Get("metadata", "annotations").Fields(), func(n *kube.Node) bool {
		return strings.EqualFold(n.Value, "internal") || strs.ContainsAny(n.Key, "internal", "private") && n.Value != "false"
	})
}

var publicServiceAdded = &rule.Rule{
	ID:       "public-service-added",
	Severity: finding.Warning,
	Doc: `A Service becomes a public load balancer.

It is then reached past the ingress, and so without its TLS, authentication and limits.

Use a route, or your cloud's annotation for an internal load balancer.`,
	Good: aService,
	Bad:  edited(aService, "ClusterIP", "LoadBalancer"),
	Change: on(func(p change) {
		for c := range p.written("Service") {
			if !isPublic(c.After) || isPublic(old(c)) {
				continue
			}
			at := c.After.Nearest("spec", "type")
			if c.Before != nil && c.Under("spec.type") == nil {
				at = c.After.Nearest("metadata", "annotations")
			}
			p.Report(at, "%s becomes a LoadBalancer with a public address, open to %s", c.After.ID(), delta.List(rangesOf(c.After.Get("spec", "loadBalancerSourceRanges")))).In(c.After)
		}
	}),
}

var serviceExposureChanged = &rule.Rule{
	ID:       "service-exposure-changed",
	Severity: finding.Warning,
	Doc: `The type, a port, the workload or the externalTrafficPolicy of a Service changes.

The cloud may make its load balancer anew, with another address. Local keeps the client's address and drops
traffic at nodes with no pod; Cluster hides the address from allow lists. A port that is only added to a
Service inside the cluster is not reported.

Plan it with whoever owns DNS, the firewall and the clients.`,
	Good: aService,
	Bad:  edited(aService, "port: 80,", "port: 81,"),
	Change: on(func(p change) {
		for c := range p.updated("Service") {
			outer := strs.ContainsAny(c.After.Get("spec", "type").String(), "LoadBalancer", "NodePort")
			ports := slices.DeleteFunc(c.Under("spec.ports"), func(f diff.Field) bool { return f.Before == nil && (!outer || f.Path.Last() == "name") })
			if fields := c.Under("spec.type"); fields != nil && (!isPublic(c.After) || isPublic(c.Before)) {
				p.flag(c, fields, "clients reach it at another address, or not at all")
			}
			if len(ports) > 0 {
				p.flag(c, ports, "clients that use its ports are affected at once")
			}
			if fields := c.Under("spec.selector"); fields != nil && p.switchesPods(c) {
				p.flag(c, fields, "its requests go to the pods of another workload")
			}
			if fields := c.Under("spec.externalTrafficPolicy"); fields != nil {
				p.flag(c, fields, "that decides which nodes take traffic, and whether the pods see the client's address")
			}
		}
	}),
}

// switchesPods reports whether a Service's new selector takes another of the running workloads.
func (p change) switchesPods(c *diff.Change) bool {
	running := p.before.Objects.Pods()
	was, is := selected(c.Before, c.Before.Get("spec", "selector"), running), selected(c.After, c.After.Get("spec", "selector"), running)
	return was != nil && is != nil && was.Owner != is.Owner
}

var probeChanged = &rule.Rule{
	ID:       "probe-changed",
	Severity: finding.Warning,
	Doc: `A readiness, liveness or startup probe changes.

One that fails stops the rollout or restarts pods under load. One that passes too early sends requests to a
pod that cannot serve them. A new probe, or other timings, are a note.

Watch the first new pod until it is ready.`,
	Good: aDeployment,
	Bad:  edited(aDeployment, "/ready", "/healthz"),
	Change: on(func(p change) {
		for c := range p.updated() {
			if fields := having(c, "readinessProbe", "livenessProbe", "startupProbe"); len(fields) > 0 && kube.PodOf(c.After) != nil {
				const consequence = "that decides when a pod gets requests and when it is restarted"
				if i := slices.IndexFunc(fields, altersTest); i >= 0 {
					p.flag(c, fields[i:], consequence)
				} else {
					p.flag(c, fields, consequence).As(finding.Info)
				}
			}
		}
	}),
}

// altersTest reports whether a changed field of a probe removes it, or changes what it asks.
func altersTest(f diff.Field) bool {
	key := f.Path.Last()
	return !strs.ContainsAny(key, "Seconds", "Threshold") && (f.Before != nil || !strings.HasSuffix(key, "Probe"))
}

var imageChanged = &rule.Rule{
	ID:       "image-changed",
	Severity: finding.Warning,
	Doc: `The image or the command of a container changes.

An ingress controller serves every route, and its releases change defaults. So do those of nginx.
For any other container this is a note.

Read the release's notes. Pin a controller's image by its digest.`,
	Good: edited(aDeployment, "web:1.0.0", "ingress-nginx/controller:v1.12.0"),
	Bad:  edited(aDeployment, "web:1.0.0", "ingress-nginx/controller:v1.13.0"),
	Change: on(func(p change) {
		for c := range p.updated() {
			pod := kube.PodOf(c.After)
			if pod == nil || delta.IsHook(c.After) {
				continue
			}
			for _, f := range having(c, "image", "command", "args") {
				inner, _ := f.Path.InPod(c.After.Kind())
				switch {
				case len(inner) != 4: // A probe has a command too.
				case slices.ContainsFunc(p.Instances, func(in *dialect.Instance) bool {
					return in.PodContainer != nil && in.PodContainer.Get(f.Path.Last()) == f.After && f.After != nil
				}):
					p.flag(c, []diff.Field{f}, "its pods run another nginx, or run it in another way")
				case !delta.IsController(pod):
					p.flag(c, []diff.Field{f}, "its pods run something else").As(finding.Info)
				case f.Path.Last() == "image" && !strings.Contains(f.After.String(), "@"):
					p.flag(c, []diff.Field{f}, "the controller serves every route, and no digest pins the new image")
				default:
					p.flag(c, []diff.Field{f}, "the controller serves every route")
				}
			}
		}
	}),
}

const aDefinition = `-- crd.yaml --
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: sites.web.example}
spec:
  group: web.example
  scope: Namespaced
  names: {kind: Site, plural: sites}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
`

var crdChanged = &rule.Rule{
	ID:       "crd-changed",
	Severity: finding.Warning,
	Doc: `A CustomResourceDefinition changes.

That applies to the whole cluster. Stored objects can lose fields or become unreadable, and going back does
not restore them.

Release it on its own, before the controller that needs it.`,
	Good: aDefinition,
	Bad:  edited(aDefinition, "name: v1,", "name: v2,"),
	Change: on(func(p change) {
		for c := range p.updated("CustomResourceDefinition") {
			fields := slices.DeleteFunc(c.Under("spec"), func(f diff.Field) bool { return f.Path.Last() == "description" })
			if len(fields) > 0 {
				p.Report(fields[0].At, "in %s, %s changes: that applies to every stored %s", c.After.ID(), fields[0].Path, c.After.Get("spec", "names", "kind").String()).In(c.After)
			}
		}
	}),
}

// maxReviewed is how many changed fields a reviewer reads with care.
const maxReviewed = 200

var largeChange = &rule.Rule{
	ID:       "large-change",
	Severity: finding.Info,
	Doc: `The objects of a target differ in more than 200 fields, which is more than a review takes in.

An object that comes or goes counts with all its fields. Labels do not count.

Split the change, or ask for a second reviewer.`,
	Good: aDeployment,
	Bad:  aDeployment + "          args: [" + strings.Repeat("-v, ", maxReviewed) + "-v]\n",
	Change: on(func(p change) {
		var largest *diff.Change
		total, most := 0, 0
		for _, c := range p.delta.Objects {
			size := sizeOf(c)
			if total += size; size > most {
				largest, most = c, size
			}
		}
		if total > maxReviewed && p.before.Objects != nil && p.Objects != nil {
			p.Report(largest.At(), "%d fields change, and %d of them in %s: that is more than a review takes in", total, most, largest.Object().ID()).In(largest.Object())
		}
	}),
}

func sizeOf(c *diff.Change) (size int) {
	count := func(n *kube.Node) {
		if len(n.Children) == 0 {
			size++
		}
	}
	if len(c.Fields) == 0 {
		c.Object().Walk(count)
	}
	for _, f := range c.Fields {
		if f.Path.Next("labels") == "" {
			cmp.Or(f.After, f.Before).Walk(count)
		}
	}
	return size
}
