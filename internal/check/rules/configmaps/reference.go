package configmaps

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect/workload"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/render/kustomize"
	"github.com/ngxproof/ngxproof/internal/target"
)

var missingConfigMap = &rule.Rule{
	ID:       "missing-configmap",
	Severity: finding.Error,
	Doc: `A pod names a ConfigMap or a Secret that nothing makes, so it never starts.

It is an error if the repository has what was meant under another name: a misspelling, another prefix,
or the hash that a Kustomize generator adds. Otherwise another tool may make it: that is a warning for a
ConfigMap, and nothing for a Secret.

Use the name of the object, or mark the reference optional.`,
	Bad:  configMap(site) + edited(pod(""), "configMap: {name: web}", "configMap: {name: web-config}"),
	Good: configMap(site) + pod(""),
	Target: func(p *rule.Pass) {
		refs := newReferences(p)
		for pod, ref := range refs.unresolved() {
			if refs.stray(pod, ref) == nil {
				refs.reportMissing(pod, ref)
			}
		}
	},
}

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

// provided are the ConfigMaps that the platform puts into every namespace.
var provided = []string{"kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert", "linkerd-identity-trust-roots"}

// maxCompared bounds the pairs of names that are compared to find what a missing one meant.
const maxCompared = 1_000_000

// references follows those of a target's pods.
type references struct {
	*rule.Pass
	cluster *workload.Cluster
	// spare holds, by kind, the target's stores that nothing uses.
	spare    map[string][]*workload.Store
	compared int
}

func newReferences(p *rule.Pass) *references {
	return &references{Pass: p, cluster: workload.NewCluster(p.Objects, p.Known), spare: map[string][]*workload.Store{}}
}

func (r *references) all() iter.Seq2[*kube.Pod, kube.Reference] {
	return func(yield func(*kube.Pod, kube.Reference) bool) {
		for _, pod := range r.Objects.Pods() {
			for _, ref := range pod.References() {
				if ref.Name.Value != "" && !yield(pod, ref) {
					return
				}
			}
		}
	}
}

func (r *references) find(pod *kube.Pod, ref kube.Reference) *workload.Store {
	return r.cluster.Find(ref.Kind, pod.Owner.Namespace(), ref.Name.Value)
}

func (r *references) isOwn(o *kube.Object) bool {
	return slices.Contains(r.Objects.Named(o.Kind(), o.Name()), o)
}

// unresolved yields each name that a pod needs and does not get, once.
func (r *references) unresolved() iter.Seq2[*kube.Pod, kube.Reference] {
	return func(yield func(*kube.Pod, kube.Reference) bool) {
		seen := map[[3]string]bool{}
		for pod, ref := range r.all() {
			key := [3]string{pod.Owner.ID(), ref.Kind, ref.Name.Value}
			if ref.Optional || seen[key] || slices.Contains(provided, ref.Name.Value) {
				continue
			}
			// A base may hold under its plain name what this overlay renames, so its own evidence comes first.
			if s := r.find(pod, ref); s == nil || !r.isOwn(s.Object) && r.hashed(ref) != nil {
				if seen[key] = true; !yield(pod, ref) {
					return
				}
			}
		}
	}
}

// unused gives the target's stores of a kind that no pod gets and no secretName names.
func (r *references) unused(kind string) []*workload.Store {
	if spare, ok := r.spare[kind]; ok {
		return spare
	}
	used, named := map[*workload.Store]bool{}, map[string]bool{}
	for pod, ref := range r.all() {
		used[r.find(pod, ref)] = true
	}
	for _, o := range r.Objects.OfKind("Ingress") {
		for _, tls := range o.Get("spec", "tls").Items() {
			named[tls.Get("secretName").String()] = true
		}
	}
	r.spare[kind] = slices.DeleteFunc(r.cluster.Stores(kind), func(s *workload.Store) bool { return used[s] || kind == "Secret" && named[s.Name] })
	return r.spare[kind]
}

// search gives the first unused store that is what a reference may have meant, or nil.
func (r *references) search(ref kube.Reference, meant func(*workload.Store) bool) *workload.Store {
	spare := r.unused(ref.Kind)
	if r.compared += len(spare); r.compared <= maxCompared {
		if i := slices.IndexFunc(spare, meant); i >= 0 {
			return spare[i]
		}
	}
	return nil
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
		if r.isExplained(ref) {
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
	case meant != nil:
		report(errorIf(sure && ref.Kind == "ConfigMap"), fmt.Sprintf("which does not exist, while nothing uses %q at %s", meant.Name, meant.Object.Nearest("metadata", "name"))).
			Fix("use one name in both places")
	case ref.Kind == "ConfigMap" && !r.Piped:
		report(finding.Warning, "which the repository does not make").Fix("add it, unless another tool makes it")
	}
}

// isExplained reports whether the renderer has said, at the generator, why a reference kept its name.
func (r *references) isExplained(ref kube.Reference) bool {
	return slices.ContainsFunc(r.Findings, func(f finding.Finding) bool {
		return f.Rule == kustomize.RuleStaleName && strings.Contains(f.Message, strconv.Quote(ref.Name.Value))
	})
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
		forNginx = forNginx || containsAny(workload.MountPath(m), "nginx", "openresty") && !containsAny(workload.MountPath(m), "html", "www", "ssl", "cert", "tls")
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

// stray gives the object that a reference names in a namespace that its pod cannot see, or nil.
func (r *references) stray(pod *kube.Pod, ref kube.Reference) *kube.Object {
	isStray := func(o *kube.Object) bool {
		return !kube.MayShare(o.Namespace(), pod.Owner.Namespace()) && !workload.IsMarked(o.Node, "replicat", "reflect", "kubed", "sync")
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
