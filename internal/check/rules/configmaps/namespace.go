package configmaps

import (
	"cmp"
	"slices"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect/workload"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/target"
)

var wrongNamespace = &rule.Rule{
	ID:       "wrong-namespace",
	Severity: finding.Error,
	Doc: `A pod's ConfigMap or Secret is in another namespace, so the pod never starts.

A pod sees only those of its own namespace. If just one of the two names a namespace, they meet only
when the command that applies them names it too, which is a warning.

Give both the same namespace.`,
	Bad:  edited(configMap(site), "{name: web}", "{name: web, namespace: shop}") + edited(pod(""), "{name: web,", "{name: web, namespace: edge,"),
	Good: edited(configMap(site), "{name: web}", "{name: web, namespace: edge}") + edited(pod(""), "{name: web,", "{name: web, namespace: edge,"),
	Target: func(p *rule.Pass) {
		refs := newReferences(p)
		for pod, ref := range refs.unresolved() {
			if stray := refs.stray(pod, ref); stray != nil {
				refs.reportStray(pod, ref, stray)
			}
		}
		for pod, ref := range refs.all() {
			if s := refs.find(pod, ref); s != nil && s.Object.Namespace() != pod.Owner.Namespace() && refs.isOwn(s.Object) && p.Kind != target.Helm {
				reportHalfNamed(p, pod, s)
			}
		}
	},
}

// stray gives the object that a reference names in a namespace that its pod cannot see, or nil.
func (r *references) stray(pod *kube.Pod, ref kube.Reference) *kube.Object {
	isStray := func(o *kube.Object) bool {
		return !kube.MayShare(o.Namespace(), pod.Owner.Namespace()) && !isReplicated(o)
	}
	if own := r.Objects.Named(ref.Kind, ref.Name.Value); slices.ContainsFunc(own, isStray) {
		return own[slices.IndexFunc(own, isStray)]
	}
	if s := r.search(ref, func(s *workload.Store) bool { return s.Name == ref.Name.Value && isStray(s.Object) }); s != nil {
		return s.Object
	}
	if known := r.Known.Named(ref.Kind, ref.Name.Value); len(known) == 1 && ref.Kind == "ConfigMap" && isStray(known[0]) {
		return known[0]
	}
	return nil
}

// isReplicated reports whether a controller copies an object, or the Secret that it makes, to other namespaces.
func isReplicated(o *kube.Object) bool {
	template := &kube.Node{Type: kube.Map, Children: []*kube.Node{{Key: "metadata", Type: kube.Map, Children: o.Get("spec", "secretTemplate").Fields()}}}
	marks := []string{"replicat", "reflect", "kubed", "sync"}
	return workload.IsMarked(o.Node, marks...) || workload.IsMarked(template, marks...)
}

// reportStray reports at the namespace of the object, unless pods use it where it is.
func (r *references) reportStray(pod *kube.Pod, ref kube.Reference, stray *kube.Object) {
	isUnused := slices.ContainsFunc(r.unused(ref.Kind), func(s *workload.Store) bool { return s.Object == stray })
	at := ref.Name.Pos
	if isUnused {
		at = cmp.Or(stray.Get("metadata", "namespace"), stray.Get("metadata", "name")).At()
	}
	// The namespace of a release is the installer's choice, and may be the one that the other names.
	chosen := r.Kind == target.Helm && (stray.Namespace() == "default" || pod.Owner.Namespace() == "default")
	sure := len(r.Gaps) == 0 && !chosen && r.isOwn(stray) && (isUnused || ref.Kind == "ConfigMap")
	r.Report(at, "%s needs the %s %q in the namespace %q, but it is in %q: its pods will wait for it and never start",
		pod.Owner.ID(), ref.Kind, ref.Name.Value, pod.Owner.Namespace(), stray.Namespace()).
		Fix("make the %s in the namespace %q", ref.Kind, pod.Owner.Namespace()).In(pod.Owner).As(errorIf(sure))
}

func reportHalfNamed(p *rule.Pass, pod *kube.Pod, s *workload.Store) {
	named, unnamed := pod.Owner, s.Object
	if named.Namespace() == "" {
		named, unnamed = unnamed, named
	}
	if named.Namespace() != "default" {
		p.Report(unnamed.Nearest("metadata", "name"), "%s names no namespace, but %s is in %q: applied without -n %s, the pods do not find the %s %q",
			unnamed.ID(), named.ID(), named.Namespace(), named.Namespace(), s.Kind, s.Name).
			Fix("add namespace: %s", named.Namespace()).In(unnamed).As(finding.Warning)
	}
}
