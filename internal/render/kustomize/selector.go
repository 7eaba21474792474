package kustomize

import (
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// A criterion is one field of a selector.
type criterion struct {
	key string
	in  func(*types.Selector) *string
	// of gives what an object has in that place.
	of func(*resource.Resource) string
}

// criteria come in the order in which they are suspected.
var criteria = []criterion{
	{"namespace", func(s *types.Selector) *string { return &s.Namespace }, (*resource.Resource).GetNamespace},
	{"version", func(s *types.Selector) *string { return &s.Version }, func(r *resource.Resource) string { return r.GetGvk().Version }},
	{"group", func(s *types.Selector) *string { return &s.Group }, func(r *resource.Resource) string { return r.GetGvk().Group }},
	{"labelSelector", func(s *types.Selector) *string { return &s.LabelSelector }, nil},
	{"annotationSelector", func(s *types.Selector) *string { return &s.AnnotationSelector }, nil},
	{"name", func(s *types.Selector) *string { return &s.Name }, (*resource.Resource).GetName},
	{"kind", func(s *types.Selector) *string { return &s.Kind }, (*resource.Resource).GetKind},
}

// A miss says why a selector matches nothing.
type miss struct {
	// key is the field to blame, if one is.
	key string
	at  source.Pos
	fix string
	// isNear says that there is an object that the selector is plainly meant for.
	isNear bool
}

// explainMiss finds the one field without which a selector would match.
func explainMiss(m resmap.ResMap, selector types.Selector, written *kube.Node) miss {
	best := miss{at: field(written, "name").Pos, fix: "name an object of the resources, or remove it"}
	for _, c := range criteria {
		wider := selector
		value := *c.in(&wider)
		*c.in(&wider) = ""
		matches, _ := m.Select(wider) // A selector that does not compile has failed before.
		if value == "" || len(matches) == 0 {
			continue
		}
		found := miss{key: c.key, at: field(written, c.key).Pos, fix: "check it against the objects as they are before this kustomization's own namespace, names and labels apply"}
		if c.of != nil {
			var values []string
			for _, res := range matches {
				values = append(values, c.of(res))
			}
			found.fix, found.isNear = compare(c.key, value, sortedSet(values), selector.Name != "")
		}
		if found.isNear {
			return found
		} else if best.key == "" && (c.key != "kind" || selector.Name != "") {
			best = found
		}
	}
	return best
}

// compare words the fix for a field whose value none of the objects has that match in all else.
func compare(key, value string, values []string, isNamed bool) (fix string, isNear bool) {
	if near := nearest(value, values); near != "" {
		return fmt.Sprintf("did you mean %q?", near), true
	}
	if i := slices.IndexFunc(values, func(v string) bool { return strs.IsAffixed(value, v) || strs.IsAffixed(v, value) }); key == "name" && i >= 0 {
		return fmt.Sprintf("did you mean %q? A patch runs before its kustomization's own namePrefix and nameSuffix", values[i]), len(values) == 1
	}
	switch {
	case key == "namespace" && values[0] == "":
		return "remove the namespace: the object has none until the patches have been applied", isNamed
	case key == "name" || key == "kind":
		return fmt.Sprintf("the %s of the objects that match in all else is %s", key, list(values)), false
	}
	return fmt.Sprintf("the object's %s is %s here", key, list(values)), isNamed
}

// spell gives a selector as a person would read it.
func spell(selector types.Selector) string {
	var parts []string
	for _, c := range slices.Backward(criteria) {
		if value := *c.in(&selector); value != "" {
			parts = append(parts, fmt.Sprintf("%s %q", c.key, value))
		}
	}
	return strings.Join(parts, ", ")
}

// reportUnmatched reports a patch that Kustomize passes over. One that names no object, above all in a
// component, may be meant for whatever objects there are.
func (l *layer) reportUnmatched(m resmap.ResMap, target types.Selector, named *kube.Node) {
	miss, severity := explainMiss(m, target, field(named, "target")), finding.Warning
	switch {
	case miss.isNear && !l.isComponent():
		severity = finding.Error
	case l.isComponent() && !miss.isNear && (target.Name == "" || miss.key == ""):
		return
	case target.Name == "" && miss.key == "":
		severity = finding.Info
	}
	l.remark(RuleUnmatchedPatch, severity, miss.at,
		fmt.Sprintf("the patch's target (%s) matches no object, and Kustomize skips the patch without a word", spell(target)), miss.fix)
}

// noSuchObject explains a strategic merge whose own kind and name are those of no object.
func noSuchObject(m resmap.ResMap, id resid.ResId, patch *kube.Node) error {
	miss := explainMiss(m, types.Selector{ResId: id}, patch)
	at := patch.Nearest("metadata", "name")
	if others, _ := m.Select(types.Selector{ResId: id}); len(others) > 0 {
		miss.fix = fmt.Sprintf("add the object's namespace, %q", others[0].GetNamespace())
	} else if path, ok := map[string][]string{
		"namespace": {"metadata", "namespace"}, "group": {"apiVersion"}, "version": {"apiVersion"}, "kind": {"kind"},
	}[miss.key]; ok {
		at = patch.Nearest(path...)
	}
	return refuse(at, miss.fix, "the patch is for %s, and no resource is that (%s)", describe(patch), spell(types.Selector{ResId: id}))
}

// namesOf gives the names that an object has had.
func namesOf(res *resource.Resource) (names []string) {
	for _, id := range append(res.PrevIds(), res.CurId()) {
		names = append(names, id.Name)
	}
	return names
}
