package configmaps

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect/workload"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/render/kustomize"
	"github.com/ngxproof/ngxproof/internal/strs"
	"github.com/ngxproof/ngxproof/internal/target"
)

var missingConfigMap = &rule.Rule{
	ID:       "missing-configmap",
	Severity: finding.Error,
	Doc: `A pod names a ConfigMap or a Secret that nothing makes, so it never starts.

It is an error if the repository has what was meant under another name: a misspelling, another prefix,
or the hash that a Kustomize generator adds; or in a file that no kustomization lists.
Otherwise another tool may make it: that is a warning for a ConfigMap, and nothing for a Secret.
Warnings are also a slip in an optional reference or in a Secret of a route or a Gateway, and a hook that comes too late.

Use the name of the object, or mark the reference optional.`,
	Bad:  configMap(site) + edited(pod(""), "configMap: {name: web}", "configMap: {name: web-config}"),
	Good: configMap(site) + pod(""),
	Target: func(p *rule.Pass) {
		refs := newReferences(p)
		refs.checkRoutes()
		for pod, ref := range refs.unresolved() {
			if refs.stray(pod, ref) == nil {
				refs.reportMissing(pod, ref)
			}
		}
		for pod, ref := range refs.all() {
			refs.checkLate(pod, ref)
			refs.checkOptional(pod, ref)
			if s := refs.find(pod, ref); s != nil && !ref.Optional && !refs.isOwn(s.Object) && refs.isOfVariant(pod, s) && refs.hashed(ref) == nil {
				p.Report(ref.Name.Pos, "%s needs the %s %q, which only another variant of it makes (%s): unless it is made by hand, the pods never start", pod.Owner.ID(), ref.Kind, s.Name, s.Object.Pos).
					Fix("make it here too, or do not refer to it").In(pod.Owner).As(finding.Warning)
			}
		}
	},
}

// checkOptional reports an optional reference that misses an unused store by a slip.
func (r *references) checkOptional(pod *kube.Pod, ref kube.Reference) {
	if !ref.Optional || r.find(pod, ref) != nil {
		return
	}
	if meant := r.search(ref, func(s *workload.Store) bool { return s.Name != ref.Name.Value && isSlip(s.Name, ref.Name.Value) }); meant != nil {
		r.Report(ref.Name.Pos, "%s names the optional %s %q, which does not exist, while nothing uses %q: its pods start without it", pod.Owner.ID(), ref.Kind, ref.Name.Value, meant.Name).
			Fix("use one name in both places").In(pod.Owner).As(finding.Warning)
	}
}

// checkLate reports a store that Helm makes only after the workload that needs it.
func (r *references) checkLate(pod *kube.Pod, ref kube.Reference) {
	hookOf := func(o *kube.Object) *kube.Node { return o.Get("metadata", "annotations", "helm.sh/hook") }
	s := r.find(pod, ref)
	if s == nil || ref.Optional || r.Kind != target.Helm || hookOf(pod.Owner) != nil {
		return
	}
	if hook := hookOf(s.Object); hook != nil && !strings.Contains(hook.Value, "pre-install") {
		r.Report(hook.Pos, "the %s %q is a %s hook, so it is not there when the pods of %s start: helm install --wait never ends", s.Kind, s.Name, hook.Value, pod.Owner.ID()).
			Fix("remove the hook, or make it pre-install,pre-upgrade").In(s.Object).As(finding.Warning)
	}
}

// hashed gives the store that a generator made for a name, or nil.
func (r *references) hashed(ref kube.Reference) *workload.Store {
	return r.search(ref, func(s *workload.Store) bool {
		plain, ok := withoutHash(s.Name)
		return ok && strings.Contains("-"+plain+"-", "-"+ref.Name.Value+"-")
	})
}

// withoutHash cuts off the suffix of a Kustomize generator: ten digits of a hash, respelt to spell no words.
func withoutHash(name string) (string, bool) {
	i := len(name) - len("-0123456789")
	if i <= 0 || name[i] != '-' || strings.Trim(name[i+1:], "2456789bcdfghkmt") != "" {
		return name, false
	}
	return name[:i], true
}

func (r *references) reportMissing(pod *kube.Pod, ref kube.Reference) {
	name := ref.Name.Value
	report := func(severity finding.Severity, but string) *rule.Report {
		return r.Report(ref.Name.Pos, "%s needs the %s %q, %s: its pods will wait for it and never start", pod.Owner.ID(), ref.Kind, name, but).
			In(pod.Owner).As(severity)
	}
	sure := len(r.Gaps) == 0
	if s := r.hashed(ref); s != nil {
		if r.rendererSays(kustomize.RuleStaleName, ref.Name.Pos.String()) { // It knows why, and the line to edit.
			return
		}
		report(errorIf(sure), fmt.Sprintf("but the generated one is %q and this reference was not rewritten", s.Name)).
			Fix("give the generator the namespace of the workload, and build both in one kustomization")
		return
	}
	inReach := func(s *workload.Store) bool { return kube.MayShare(s.Object.Namespace(), pod.Owner.Namespace()) }
	meant := r.search(ref, func(s *workload.Store) bool {
		plain, _ := withoutHash(s.Name)
		return inReach(s) && isSlip(plain, name)
	})
	if meant == nil {
		meant = r.search(ref, func(s *workload.Store) bool { return inReach(s) && fits(s, pod, ref) })
	}
	switch {
	case r.rendererSays(kustomize.RuleUnlisted, fmt.Sprintf("%s %q", ref.Kind, name)):
		report(errorIf(sure && ref.Kind == "ConfigMap"), "which is in a file that the kustomization does not list").Fix("add that file to resources")
	case meant != nil:
		report(errorIf(sure && ref.Kind == "ConfigMap"), fmt.Sprintf("which does not exist, while nothing uses %q at %s", meant.Name, meant.Object.Nearest("metadata", "name"))).
			Fix("use one name in both places")
	case ref.Kind == "ConfigMap" && !r.Piped:
		report(finding.Warning, "which nothing that the repository deploys makes").Fix("add it, unless another tool makes it")
	}
}

// isOfVariant reports whether a store of another target comes from the same chart with other values, or
// from a neighbouring overlay of the same workload. Those are deployed instead of this target, not with it.
func (r *references) isOfVariant(pod *kube.Pod, s *workload.Store) bool {
	home := path.Dir(s.Object.Pos.File)
	if s.Kind != "ConfigMap" {
		return false
	} else if r.Kind == target.Helm {
		return strings.HasPrefix(home+"/", path.Join(r.Dir, "templates")+"/")
	}
	return r.Kind == target.Kustomize && path.Base(path.Dir(home)) == "overlays" && path.Dir(home) == path.Dir(r.Dir) &&
		len(r.Known.Named(pod.Owner.Kind(), pod.Owner.Name())) > 1
}

// rendererSays reports whether Kustomize's renderer has a finding of a rule that holds a text.
func (r *references) rendererSays(id, text string) bool {
	return slices.ContainsFunc(r.Findings, func(f finding.Finding) bool { return f.Rule == id && strings.Contains(f.Message, text) })
}

// fits reports whether a store has what a pod wants of a reference: all the keys that it picks, or
// nginx's config where it mounts that. Without either, one name must be the other with an affix.
func fits(s *workload.Store, pod *kube.Pod, ref kube.Reference) bool {
	var keys []string
	for _, key := range ref.Keys {
		keys = append(keys, key.Value)
	}
	forNginx := false
	for _, m := range mountsOf(pod, ref.Volume) {
		forNginx = forNginx || strs.Mentions(workload.MountPath(m), "nginx", "openresty") && !strs.Mentions(workload.MountPath(m), "html", "www", "ssl", "cert", "tls")
		if subPath := m.Get("subPath").String(); subPath != "" && len(ref.Keys) == 0 {
			keys = append(keys, subPath)
		}
	}
	hasAll := !slices.ContainsFunc(keys, func(key string) bool {
		_, ok := s.Files[key]
		return !ok
	})
	affixed := strings.HasSuffix(s.Name, "-"+ref.Name.Value) || strings.HasSuffix(ref.Name.Value, "-"+s.Name)
	return hasAll && (affixed || s.Kind == "ConfigMap" && (len(keys) > 0 || forNginx && len(s.Scopes()) > 0))
}

// mountsOf gives the mounts of a volume, which may be nil, in all containers.
func mountsOf(pod *kube.Pod, volume *kube.Node) []*kube.Node {
	var mounts []*kube.Node
	for _, c := range pod.Containers() {
		for _, m := range c.Get("volumeMounts").Items() {
			if volume != nil && m.Get("name").String() == volume.Get("name").String() {
				mounts = append(mounts, m)
			}
		}
	}
	return mounts
}
