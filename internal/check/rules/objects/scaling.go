package objects

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect/workload"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// withReplicas gives the example's Deployment a number of replicas.
func withReplicas(n string) string {
	return edit(webDeployment, "\nspec:\n", "\nspec:\n  replicas: "+n+"\n")
}

var replicasWithAutoscaler = &rule.Rule{
	ID:       "replicas-with-autoscaler",
	Severity: finding.Warning,
	Doc: `A workload sets replicas although an autoscaler scales it, or two autoscalers scale it.

Each apply or sync resets the count, and under load that stops most of the pods. Remove
replicas, and leave the count to one autoscaler's minReplicas.`,
	Bad:  withReplicas("2") + webAutoscaler,
	Good: webDeployment + webAutoscaler,
	Target: inScene(func(s *scene) {
		scalers := map[*kube.Object]*kube.Object{}
		for scaler, scaled := range s.scaled {
			if other := scalers[scaled]; other != nil && other.ID() != scaler.ID() {
				s.Report(scaler.Nearest("spec", "scaleTargetRef", "name"), "%s and %s both scale %s, and each undoes the other",
					title(other), title(scaler), title(scaled)).In(scaler).Fix("keep one, with the metrics of both")
			} else if replicas := scaled.Get("spec", "replicas"); replicas != nil && scaled.Get("metadata", "uid") == nil { // The server fills both in.
				s.Report(replicas.Pos, "%s sets replicas: %s, and %s scales it: each apply resets the count", title(scaled), replicas.Value, title(scaler)).
					In(scaled).Fix("remove replicas")
			}
			scalers[scaled] = scaler
		}
	}),
}

// scalersOf gives the HorizontalPodAutoscalers, and KEDA's ScaledObjects, less the autoscalers that those make.
func scalersOf(set *kube.Set) []*kube.Object {
	return slices.DeleteFunc(slices.Concat(set.OfKind("HorizontalPodAutoscaler"), set.OfKind("ScaledObject")), func(o *kube.Object) bool {
		return o.Get("metadata", "ownerReferences") != nil
	})
}

func scaledKind(scaler *kube.Object) string {
	return cmp.Or(scaler.Get("spec", "scaleTargetRef", "kind").String(), "Deployment")
}

// scaled yields each autoscaler of the target with its workload, where that is known.
func (s *scene) scaled(yield func(scaler, scaled *kube.Object) bool) {
	for _, scaler := range scalersOf(s.Objects) {
		scaled := s.find(scaledKind(scaler), scaler.Namespace(), scaler.Get("spec", "scaleTargetRef", "name").String())
		if scaled != nil && s.together(scaler, scaled) && !yield(scaler, scaled) {
			return
		}
	}
}

var autoscalerWithoutRequests = &rule.Rule{
	ID:       "autoscaler-without-requests",
	Severity: finding.Error,
	Doc: `An autoscaler measures utilization of a resource that a container does not request, so it never scales.

Utilization is a share of the requests of all the pod's containers, sidecars too. It is
a warning if the pod sets no resources at all, since a LimitRange may. Add the request.`,
	Bad:  webDeployment + "          resources: {requests: {memory: 64Mi}}\n" + webAutoscaler,
	Good: webDeployment + "          resources: {requests: {memory: 64Mi, cpu: 50m}}\n" + webAutoscaler,
	Target: inScene(func(s *scene) {
		for scaler, scaled := range s.scaled {
			if pod := kube.PodOf(scaled); pod != nil && scaler.Kind() == "HorizontalPodAutoscaler" && len(s.Known.OfKind("LimitRange")) == 0 {
				for _, measured := range utilizations(scaler.Get("spec")) {
					s.checkRequests(scaler, pod, measured)
				}
			}
		}
	}),
}

// A utilization is a resource that an autoscaler measures, in one container or in all.
type utilization struct{ resource, container string }

func utilizations(spec *kube.Node) (all []utilization) {
	if len(spec.Get("metrics").Items()) == 0 {
		return []utilization{{resource: "cpu"}}
	}
	for _, metric := range spec.Get("metrics").Items() {
		if from := cmp.Or(metric.Get("resource"), metric.Get("containerResource")); from.Get("target", "averageUtilization") != nil {
			all = append(all, utilization{from.Get("name").String(), from.Get("container").String()})
		}
	}
	return all
}

func (s *scene) checkRequests(scaler *kube.Object, pod *kube.Pod, u utilization) {
	requests := func(n *kube.Node) bool { // A limit is also the request, if there is no other.
		resources := n.Get("resources")
		return cmp.Or(resources.Get("requests", u.resource), resources.Get("limits", u.resource)) != nil || unsettled(resources)
	}
	containers := workload.Running(pod)
	for _, container := range containers {
		if name := container.Get("name").String(); !requests(container) && !requests(pod.Spec) && cmp.Or(u.container, name) == name {
			r := s.Report(container.Nearest("resources", "requests"), "%s scales by %s utilization, and the container %q requests no %s: it cannot compute that, and does not scale by it",
				title(scaler), u.resource, name, u.resource).In(pod.Owner).Fix("set resources.requests.%s", u.resource)
			if !slices.ContainsFunc(containers, func(c *kube.Node) bool { return says(c.Get("resources")) }) {
				r.As(finding.Warning)
			}
		}
	}
}

var budgetBlocksDrain = &rule.Rule{
	ID:       "budget-blocks-drain",
	Severity: finding.Warning,
	Doc: `A PodDisruptionBudget allows no eviction, so a drain of the node hangs.

That holds up every upgrade of the cluster. Two budgets for one pod do the same. Use one
budget with maxUnavailable: 1, or run more replicas than minAvailable.`,
	Bad:    withReplicas("2") + edit(webBudget, "maxUnavailable: 1", "minAvailable: 2"),
	Good:   withReplicas("2") + webBudget,
	Target: inScene(checkBudgets),
}

func checkBudgets(s *scene) {
	budgets := ofKind(s.Objects, "policy", "PodDisruptionBudget")
	if len(budgets) == 0 {
		return
	}
	fewest, covered := s.fewestReplicas(), map[*kube.Object]*kube.Object{}
	for _, budget := range budgets {
		selector := budget.Get("spec", "selector")
		if selector == nil {
			continue
		}
		total, known := 0, true
		for _, b := range s.pods().selected(kube.SelectorOf(selector), budget.Namespace()) {
			if isBatch(b.owner) {
				continue
			}
			if other := covered[b.owner]; other != nil && other.ID() != budget.ID() {
				s.Report(selector.Pos, "%s and %s both cover the pods of %s, and the server evicts no pod that has two budgets",
					title(other), title(budget), title(b.owner)).In(budget).Fix("keep one of the two")
			}
			n, ok := fewest(b.owner).Int()
			covered[b.owner], total, known = budget, total+int(n), known && ok
		}
		if known && total > 0 {
			s.checkBudget(budget, total)
		}
	}
}

// fewestReplicas gives a function for the least number of pods that a workload runs. That is nil for a DaemonSet.
func (s *scene) fewestReplicas() func(*kube.Object) *kube.Node {
	one, floors := &kube.Node{Type: kube.Int, Value: "1"}, map[*kube.Object]*kube.Node{}
	for scaler, scaled := range s.scaled {
		floors[scaled] = cmp.Or(scaler.Get("spec", "minReplicas"), scaler.Get("spec", "minReplicaCount"), one)
	}
	return func(o *kube.Object) *kube.Node {
		if o.Kind() == "DaemonSet" {
			return nil
		}
		return cmp.Or(floors[o], o.Get("spec", "replicas"), one)
	}
}

func (s *scene) checkBudget(budget *kube.Object, pods int) {
	bound := cmp.Or(budget.Get("spec", "maxUnavailable"), budget.Get("spec", "minAvailable"))
	amount := intstr.Parse(bound.String())
	n, err := intstr.GetScaledValueFromIntOrPercent(&amount, pods, true)
	if err != nil || bound.Key == "maxUnavailable" && n > 0 || bound.Key == "minAvailable" && n < pods {
		return
	}
	running := "1 replica"
	if pods > 1 {
		running = fmt.Sprintf("%d replicas", pods)
	}
	s.Report(bound.Pos, "%s has %s: %s for %s, so it allows no eviction, and a drain of the node hangs", title(budget), bound.Key, bound.Value, running).
		In(budget).Fix("use maxUnavailable: 1, or run more replicas")
}

var sharedSingleNodeVolume = &rule.Rule{
	ID:       "shared-single-node-volume",
	Severity: finding.Warning,
	Doc: `Several replicas of a Deployment mount a claim that only one node can attach.

Those that land on another node never start. Use ReadWriteMany, or a StatefulSet with a
claim for each pod.`,
	Bad:  withReplicas("2") + cacheClaim,
	Good: withReplicas("2") + edit(cacheClaim, "ReadWriteOnce", "ReadWriteMany"),
	Target: inScene(func(s *scene) {
		fewest := s.fewestReplicas()
		for _, b := range s.pods().all {
			replicas, _ := fewest(b.owner).Int()
			if replicas < 2 || b.pod.Spec.Get("affinity", "podAffinity") != nil || b.pod.Spec.Get("nodeSelector", "kubernetes.io/hostname") != nil {
				continue
			}
			for _, volume := range b.pod.Spec.Get("volumes").Items() {
				name := volume.Get("persistentVolumeClaim", "claimName")
				if claim := s.Objects.Find("PersistentVolumeClaim", b.owner.Namespace(), name.String()); claim != nil && name != nil {
					if modes := claim.Get("spec", "accessModes").Items(); len(modes) == 1 && strings.HasPrefix(modes[0].Value, "ReadWriteOnce") {
						s.Report(name.Pos, "the %d replicas of %s share the claim %q, which is %s: those on a second node never start",
							replicas, title(b.owner), name.Value, modes[0].Value).In(b.owner).Fix("use ReadWriteMany, or a claim for each pod")
					}
				}
			}
		}
	}),
}

const cacheClaim = `      volumes: [{name: cache, persistentVolumeClaim: {claimName: cache}}]
-- claim.yaml --
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: cache}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
`
