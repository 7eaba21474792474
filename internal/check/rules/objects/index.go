package objects

import (
	"slices"

	"github.com/ngxproof/ngxproof/internal/kube"
)

// A bearer has labels for a selector to pick: the pods of a workload, or a Service.
type bearer struct {
	owner  *kube.Object
	labels *kube.Node
	// pod is nil for a Service.
	pod *kube.Pod
}

func bearerOf(pod *kube.Pod) bearer {
	return bearer{owner: pod.Owner, labels: pod.Template.Get("metadata", "labels"), pod: pod}
}

// An index finds bearers by their labels.
type index struct {
	all         []bearer
	byLabel     map[[2]string][]bearer
	byNamespace map[string][]bearer
}

func newIndex(all []bearer) *index {
	x := &index{all: all, byLabel: map[[2]string][]bearer{}, byNamespace: map[string][]bearer{}}
	for _, b := range all {
		x.byNamespace[b.owner.Namespace()] = append(x.byNamespace[b.owner.Namespace()], b)
		for _, label := range b.labels.Fields() {
			key := [2]string{label.Key, label.Value}
			x.byLabel[key] = append(x.byLabel[key], b)
		}
	}
	return x
}

// indexPods leaves out the pods of tests, and those that a listed workload has made.
func indexPods(set *kube.Set) *index {
	var all []bearer
	for _, pod := range set.Pods() {
		if !isTest(pod.Owner) && !isMade(set, pod.Owner) {
			all = append(all, bearerOf(pod))
		}
	}
	return newIndex(all)
}

func isMade(set *kube.Set, o *kube.Object) bool {
	return slices.ContainsFunc(o.Get("metadata", "ownerReferences").Items(), func(ref *kube.Node) bool {
		owner := set.Find(ref.Get("kind").String(), o.Namespace(), ref.Get("name").String())
		return owner != nil && kube.PodOf(owner) != nil
	})
}

func indexServices(set *kube.Set) *index {
	var all []bearer
	for _, service := range ofKind(set, "", "Service") {
		all = append(all, bearer{owner: service, labels: service.Get("metadata", "labels")})
	}
	return newIndex(all)
}

// in gives the bearers that may be in a namespace. The empty one is any.
func (x *index) in(namespace string) []bearer {
	switch {
	case namespace == "":
		return x.all
	case len(x.byNamespace[""]) == 0:
		return x.byNamespace[namespace]
	}
	return slices.Concat(x.byNamespace[namespace], x.byNamespace[""])
}

// selected gives the bearers that a selector picks. It tries only those with the selector's rarest label.
func (x *index) selected(selector kube.Selector, namespace string) (found []bearer) {
	candidates := x.in(namespace)
	for _, term := range selector {
		if term.Operator == "In" && len(term.Values) == 1 {
			if some := x.byLabel[[2]string{term.Key, term.Values[0]}]; len(some) < len(candidates) {
				candidates = some
			}
		}
	}
	for _, b := range candidates {
		if kube.MayShare(namespace, b.owner.Namespace()) && selector.Matches(b.labels) {
			found = append(found, b)
		}
	}
	return found
}

// runtimeLabels are those that controllers add to the pods of a template.
var runtimeLabels = []string{
	"pod-template-hash", "controller-revision-hash", "statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index",
	"rollouts-pod-template-hash", "job-name", "batch.kubernetes.io/job-name", "deploymentconfig", "deployment",
}

// decidable gives the terms of a selector that a template can meet.
func decidable(selector kube.Selector) kube.Selector {
	return slices.DeleteFunc(selector, func(t kube.Term) bool { return slices.Contains(runtimeLabels, t.Key) })
}

// selectorOf gives what a Service asks of its pods, and reports whether it has pods of its own.
func selectorOf(service *kube.Object) (kube.Selector, bool) {
	written := service.Get("spec", "selector")
	selector := decidable(kube.SelectorOfLabels(written))
	malformed := slices.ContainsFunc(written.Fields(), func(n *kube.Node) bool { return len(n.Children) > 0 })
	return selector, len(selector) > 0 && !malformed && service.Get("spec", "type").String() != "ExternalName" && !unsettled(written)
}

// isHeadless reports whether a Service only names its pods, so that clients choose the port themselves.
func isHeadless(service *kube.Object) bool {
	return service.Get("spec", "clusterIP").String() == "None"
}

// podsOf gives the pods behind a Service.
func (s *scene) podsOf(service *kube.Object) []bearer {
	if selector, ok := selectorOf(service); ok {
		return s.selected(selector, service.Namespace())
	}
	return nil
}
