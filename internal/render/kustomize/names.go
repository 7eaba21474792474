package kustomize

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// nameReview looks for the names that Kustomize has changed in an object, but not where it is referred to.
type nameReview struct {
	*build
	objects *kube.Set
	// generated and services hold the objects that have been renamed, by each name that they have had.
	generated, services map[string][]output
	// mentioned holds the words of all fields, but an object's own name.
	mentioned map[string]bool
	reported  map[*kube.Object]bool
}

func (b *build) reviewNames(outputs []output) {
	r := nameReview{
		build: b, generated: map[string][]output{}, services: map[string][]output{}, mentioned: map[string]bool{}, reported: map[*kube.Object]bool{},
	}
	var objects []*kube.Object
	for _, out := range outputs {
		objects = append(objects, out.Object)
		r.index(out)
	}
	if r.objects = kube.NewSet(objects); len(r.generated)+len(r.services) == 0 {
		return
	}
	for _, out := range outputs {
		if out.Kind() != "CustomResourceDefinition" && !out.IsSecret() {
			r.reviewObject(out)
		}
	}
	for _, out := range outputs {
		isHashed := out.generator != nil && out.res.NeedHashSuffix()
		// One with labels may be found by those, as dashboards are.
		if isHashed && !r.mentioned[out.Name()] && !r.reported[out.Object] && !b.partial && len(r.objects.Pods()) > 0 && !hasOwnLabels(out) {
			b.remark(RuleUnusedGenerator, finding.Warning, field(out.generator, "name").Pos,
				fmt.Sprintf("nothing refers to the generated %s, so its content reaches no pod", describe(out.tree)),
				"refer to it, or give it the name and namespace of the one that the pods use, with behavior: merge")
		}
	}
}

func hasOwnLabels(out output) bool {
	return slices.ContainsFunc(out.Get("metadata", "labels").Fields(), func(label *kube.Node) bool {
		return !strings.HasPrefix(label.Key, "app") && !strings.HasPrefix(label.Key, "env")
	})
}

func (r *nameReview) index(out output) {
	var names []string
	for _, id := range out.formerIDs() {
		moved := id.Namespace != out.Namespace() && id.Namespace != "" && id.Namespace != "default"
		if id.Name != out.Name() || out.Kind() == "Service" && moved {
			names = append(names, id.Name)
		}
	}
	for _, name := range sortedSet(names) {
		if out.generator != nil {
			r.generated[name] = append(r.generated[name], out)
		} else if out.Kind() == "Service" {
			r.services[name] = append(r.services[name], out)
		}
	}
}

func (r *nameReview) reviewObject(out output) {
	references := map[*kube.Node]bool{out.Get("metadata", "name"): true}
	if pod := kube.PodOf(out.Object); pod != nil {
		for _, ref := range pod.References() {
			references[ref.Name], r.mentioned[ref.Name.Value] = true, true
			if generated, ok := r.stale(ref.Kind, ref.Name.Value, out); ok {
				r.reportPod(out, ref, generated)
			}
		}
	}
	var walk func(n, parent *kube.Node, context string)
	walk = func(n, parent *kube.Node, context string) {
		if n.Is(kube.String) && !references[n] {
			r.reviewField(out, n, parent, context)
			r.reviewHosts(out, n)
		}
		if n.Key != "" {
			context = n.Key
		}
		for _, child := range n.Children {
			walk(child, n, context)
		}
	}
	walk(out.Node, nil, "")
}

// stale gives the generated object that a name once meant, if no object has that name now.
func (r *nameReview) stale(kind, name string, from output) (found output, ok bool) {
	for _, generated := range r.generated[name] {
		if generated.Kind() == kind && (!ok || generated.Namespace() == from.Namespace()) {
			found, ok = generated, true
		}
	}
	return found, ok && r.objects.Find(kind, from.Namespace(), name) == nil
}

// reportPod reports a pod's reference that Kustomize has left as it was.
func (r *nameReview) reportPod(out output, ref kube.Reference, generated output) {
	at, severity := ref.Name.Pos, finding.Error
	why, fix := "Kustomize does not know this field of a "+out.Kind(), fixNameReference
	if generated.Namespace() != out.Namespace() {
		why = fmt.Sprintf("the generator is in %s and the %s in %s", namespaceOf(generated), out.Kind(), namespaceOf(out))
		at, fix = field(generated.generator, "name").Pos, "put both in one namespace, as with the kustomization's own namespace field"
		if generated.Namespace() != "" && out.Namespace() != "" && r.isReferredTo(generated) {
			return // It serves its own namespace, and this is a namesake that is deployed some other way.
		}
	}
	if ref.Optional || r.partial {
		severity = finding.Warning
	}
	r.reported[generated.Object] = true
	r.remark(RuleStaleName, severity, at,
		fmt.Sprintf("%s asks for the %s %q at %s, which is generated as %q: the name is not rewritten, because %s, so the pods do not find it",
			describe(out.Node), ref.Kind, ref.Name.Value, ref.Name.Pos, withoutHash(generated), why), fix)
}

const fixNameReference = "list the field under nameReference in a file of configurations, or set disableNameSuffixHash on the generator"

func (r *nameReview) isReferredTo(generated output) bool {
	return slices.ContainsFunc(r.objects.Pods(), func(pod *kube.Pod) bool {
		return slices.ContainsFunc(pod.References(), func(ref kube.Reference) bool { return ref.Name.Value == generated.Name() })
	})
}

// withoutHash gives a generated name in a form that does not change with the content, nor tell of it.
func withoutHash(generated output) string {
	if name := generated.res.GetName(); name != generated.Name() {
		return name + "-<hash>"
	}
	return generated.Name()
}

func namespaceOf(out output) string {
	if out.Namespace() == "" {
		return "no namespace"
	}
	return fmt.Sprintf("the namespace %q", out.Namespace())
}

// reviewField looks for a generated name in a field whose own name says what it refers to. context is the key above it.
func (r *nameReview) reviewField(out output, n, parent *kube.Node, context string) {
	if strings.Contains(n.Value, "\n") {
		for _, word := range words(n.Value) {
			r.mentioned[word] = true
		}
		return
	}
	hint, isText := n.Key, context == "annotations"
	switch flag, _, _ := strings.Cut(n.Value, "="); {
	case strings.HasSuffix(strings.ToLower(n.Key), "key"), context == "labels" || context == "matchLabels" || context == "selector":
		return
	case n.Key == "" && strings.HasPrefix(n.Value, "-"):
		hint, isText = flag, true
	case n.Key == "value":
		hint, isText = parent.Get("name").String(), true
	case n.Key == "name" || n.Key == "":
		hint = context + parent.Get("kind").String()
		// A workload's own references have been looked at; the rest of its names are those of containers and volumes.
		isText = kube.PodOf(out.Object) != nil
	}
	isPath := strings.HasPrefix(n.Value, "/") || strings.Contains(n.Value, "=/")
	for _, word := range words(n.Value) {
		if r.mentioned[word] = true; r.generated[word] == nil || isPath || !isText && !strings.HasSuffix("/"+n.Value, "/"+word) {
			continue
		}
		if generated, ok := r.stale(kindIn(hint), word, out); ok && kube.MayShare(generated.Namespace(), out.Namespace()) {
			severity := finding.Error
			if isText || r.partial || out.Kind() == "ConfigMap" || createsSecret(out, hint) || parent.Get("namespace") != nil {
				severity = finding.Warning
			}
			r.reported[generated.Object] = true
			r.remark(RuleStaleName, severity, n.Pos,
				fmt.Sprintf("%s names the %s %q, which is generated as %q: Kustomize does not rewrite the name here, so it refers to nothing",
					describe(out.Node), generated.Kind(), word, withoutHash(generated)), fixNameReference)
		}
	}
}

// createsSecret reports whether a field names a Secret for a controller to make, rather than one to read.
func createsSecret(out output, key string) bool {
	return out.Kind() == "Certificate" && key == "secretName"
}

// kindIn gives the kind that the name of a field, a flag or a variable speaks of.
func kindIn(hint string) string {
	hint = strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(hint))
	switch {
	case strings.Contains(hint, "configmap"):
		return "ConfigMap"
	case strings.Contains(hint, "secret"), strings.Contains(hint, "credential"):
		return "Secret"
	}
	return ""
}

// words splits a text into what could be names of objects.
func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("-._", r)
	})
}
