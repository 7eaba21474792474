package kustomize

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/filters/replacement"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
	"sigs.k8s.io/kustomize/kyaml/utils"
	"sigs.k8s.io/yaml"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// replaceAll replays an entry of replacements, which is one or names a file of them.
func (l *layer) replaceAll(m resmap.ResMap, r types.ReplacementField, named *kube.Node) {
	if r.Path == "" {
		l.replace(m, r.Replacement, named)
		return
	}
	l.try(named.Pos, func() error {
		documents, err := l.documents(r.Path, named.Pos)
		for _, written := range objectsIn(documents[:min(len(documents), 1)]) {
			var r types.Replacement
			if err := yaml.Unmarshal(asYAML(written.Plain()), &r); err != nil {
				return malformed(written, err)
			}
			l.replace(m, r, written)
		}
		return err
	})
}

// replace replays a replacement, one target at a time.
func (l *layer) replace(m resmap.ResMap, r types.Replacement, named *kube.Node) {
	from := l.replacementSource(m, r, named)
	if len(r.Targets) == 0 {
		l.note(named.Pos, refuse(named.Pos, "", "the replacement has no targets"))
	}
	for i, target := range r.Targets {
		written, one := entry(named, i, "targets"), r
		one.Targets = r.Targets[i : i+1]
		blamed := cmp.Or(written.Get("fieldPaths"), written)
		if from == nil {
			blamed = field(named, "source")
		}
		if target != nil && target.Select != nil {
			l.reviewSelect(m, *target.Select, field(written, "select"))
		}
		l.try(blamed.Pos, func() error { return m.ApplyFilter(replacement.Filter{Replacements: []types.Replacement{one}}) })
		e := edit{at: blamed.Pos, source: func(n *kube.Node) *kube.Node {
			if alike(n, from) {
				return from
			}
			return nil
		}}
		for _, c := range l.changes(m) {
			e.place(c.tree, c.before, nil, c.before.Pos)
			if from != nil && from.Volatile {
				c.tree.Walk(func(n *kube.Node) { n.Volatile = n.Volatile || n.Pos == e.at && isScalar(n) })
			}
		}
	}
}

// replacementSource gives the field that a replacement copies, or nil.
func (l *layer) replacementSource(m resmap.ResMap, r types.Replacement, named *kube.Node) *kube.Node {
	if r.Source == nil {
		return named.Get("sourceValue")
	}
	matches := m.GetMatchingResourcesByAnyId(func(id resid.ResId) bool { return id.IsSelectedBy(r.Source.ResId) })
	if len(matches) != 1 {
		return nil
	}
	n := l.records[matches[0]].tree
	for _, part := range utils.SmarterPathSplitter(cmp.Or(r.Source.FieldPath, types.DefaultReplacementFieldPath), ".") {
		key, value, isMatch := strings.Cut(strings.Trim(part, "[]"), "=")
		switch i := childIndex(n, key); {
		case isMatch && n.Is(kube.List):
			n = n.Find(key, value)
		case i >= 0:
			n = n.Children[i]
		default:
			n = nil
		}
		if n == nil {
			break
		}
	}
	return n
}

// reviewSelect warns of a replacement's target that selects nothing. Unlike a patch's, it can use any
// name that an object has had.
func (l *layer) reviewSelect(m resmap.ResMap, selector types.Selector, written *kube.Node) {
	ids, err := types.NewSelectorRegex(&selector)
	if err != nil || !l.seesAll() || l.isComponent() && selector.Name == "" {
		return
	}
	matches := m.GetMatchingResourcesByAnyId(func(id resid.ResId) bool {
		return ids.MatchGvk(id.Gvk) && ids.MatchName(id.Name) && ids.MatchNamespace(id.Namespace)
	})
	if slices.ContainsFunc(matches, func(res *resource.Resource) bool {
		byLabel, _ := res.MatchesLabelSelector(selector.LabelSelector) // The replacement itself fails on a bad one.
		byAnnotation, _ := res.MatchesAnnotationSelector(selector.AnnotationSelector)
		return byLabel && byAnnotation
	}) {
		return
	}
	miss := explainMiss(m, selector, written)
	if miss.isNear || !l.isComponent() {
		l.remark(RuleUnmatchedReplacement, finding.Warning, miss.at,
			fmt.Sprintf("the replacement's target (%s) matches no object, so the value is not copied", spell(selector)), miss.fix)
	}
}
