package kustomize

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/pkg/util"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// isInline tells the text of a patch or a plugin from the path of its file.
func isInline(written string) bool {
	return strings.Contains(written, "\n") || strings.HasPrefix(written, "{")
}

// inlinePatches gives the documents that an entry or a plugin holds as text.
func (l *layer) inlinePatches(named *kube.Node) (documents []*kube.Node, _ error) {
	for _, n := range slices.Concat([]*kube.Node{named}, named.Fields(), named.Get("paths").Items()) {
		isText := slices.Contains([]string{"patch", "patches", "jsonop"}, strings.ToLower(n.Key)) || n.Key == "" && isInline(n.Value)
		if isText && n.Is(kube.String) {
			more, err := l.parse(n.Text())
			if err != nil {
				return nil, err
			}
			documents = append(documents, more...)
		}
	}
	return documents, nil
}

// patch replays a patch of any kind, which has been set up. Its text is in named, or in files.
func (l *layer) patch(m resmap.ResMap, t resmap.Transformer, target *types.Selector, named *kube.Node, files ...string) {
	documents, _ := l.inlinePatches(named) // Setting it up has read them.
	for _, file := range files {
		documents = append(documents, l.parsed[file]...)
	}
	var operations []*kube.Node
	if len(documents) > 0 && documents[0].Is(kube.List) {
		operations = documents[0].Children
	}
	var targets []*resource.Resource
	merges, size := map[*resource.Resource]*kube.Node{}, m.Size()
	ok := l.try(named.Pos, func() (err error) {
		if targets, err = l.targets(m, target, objectsIn(documents), operations != nil, merges); err != nil {
			return err
		}
		return l.patchOnly(targets, t, operations)
	})
	changed := false
	for _, c := range l.changes(m, targets...) {
		if operations != nil {
			edit{}.place(c.tree, l.foresee(c.before, operations), nil, c.before.Pos)
		} else {
			edit{}.place(c.tree, c.before, merges[c.res], c.before.Pos)
			l.reviewMerge(c, merges[c.res])
		}
		changed = changed || !alike(c.tree, c.before)
	}
	switch {
	case !ok || !l.seesAll() || changed || m.Size() != size:
	case target != nil && len(targets) == 0:
		l.reportUnmatched(m, *target, named)
	case !l.isComponent() && !slices.ContainsFunc(operations, func(op *kube.Node) bool { return op.Get("op").String() == "test" }):
		l.remark(RuleIdlePatch, finding.Info, named.Pos, idleMessage(targets), "remove the patch, or check the values that it sets")
	}
}

// patchOnly applies a patch to its targets alone. Given all objects, Kustomize would compare each with every other.
func (l *layer) patchOnly(targets []*resource.Resource, t resmap.Transformer, operations []*kube.Node) error {
	some := resmap.New()
	for _, res := range targets {
		_ = some.Append(res) // Two documents may be for one object.
	}
	err := t.Transform(some)
	if err == nil {
		return nil
	}
	if at, ok := blameOperation(operations, err); ok {
		return refuse(at, "check the path against the object; a / in a key is written ~1", "the patch does not apply: %s", l.tidy(err))
	}
	return err
}

func idleMessage(targets []*resource.Resource) string {
	if len(targets) == 0 {
		return "the patch is empty, so it changes nothing"
	}
	return fmt.Sprintf("the patch changes nothing in %s %q", targets[0].GetKind(), targets[0].GetName())
}

// targets gives the objects that a patch is for, and notes the strategic merge of each in merges.
func (l *layer) targets(
	m resmap.ResMap, target *types.Selector, documents []*kube.Node, isJSON bool, merges map[*resource.Resource]*kube.Node,
) (targets []*resource.Resource, err error) {
	if target != nil {
		targets, err = m.Select(*target)
		for _, res := range targets {
			if !isJSON && len(documents) > 0 {
				merges[res] = documents[0]
			}
		}
		return targets, err
	}
	for _, document := range documents {
		if isJSON {
			break // The transformer refuses it.
		}
		o := kube.Object{Node: document}
		group, version := resid.ParseGroupVersion(o.APIVersion())
		id := resid.NewResIdWithNamespace(resid.NewGvk(group, version, o.Kind()), o.Name(), o.Namespace())
		matches := m.GetMatchingResourcesByAnyId(id.Equals)
		if len(matches) == 0 {
			return nil, noSuchObject(m, id, document)
		}
		targets, merges[matches[0]] = append(targets, matches[0]), overlay(merges[matches[0]], document)
	}
	return targets, nil
}

// overlay gives one document that holds the fields of two patches of one object. The later wins.
func overlay(first, second *kube.Node) *kube.Node {
	if first == nil || first.Type != second.Type || isScalar(second) {
		return second
	}
	both, partners, taken := *second, pair(second, first, false), map[*kube.Node]bool{}
	both.Children = nil
	for i, child := range second.Children {
		both.Children, taken[partners(i)] = append(both.Children, overlay(partners(i), child)), true
	}
	both.Children = append(both.Children, slices.DeleteFunc(slices.Clone(first.Children), func(n *kube.Node) bool { return taken[n] })...)
	return &both
}

// An addition is a container that a strategic merge has added.
type addition struct {
	// written is the item of the patch, and others are the containers that were there before.
	written *kube.Node
	others  []*kube.Node
}

// reviewMerge looks at what a strategic merge has done to the lists of an object.
func (l *layer) reviewMerge(c change, patch *kube.Node) {
	if !l.isLocal() {
		return
	}
	var walk func(n, before, patch *kube.Node)
	walk = func(n, before, patch *kube.Node) {
		if patch == nil {
			return
		}
		if before != nil && n.Is(kube.List) && alike(n, patch) {
			l.reviewReplaced(c.before, before, patch)
		}
		befores, patches := pair(n, before, false), pair(n, patch, false)
		for i, child := range n.Children {
			if (n.Key == "containers" || n.Key == "initContainers") && befores(i) == nil && patches(i) != nil {
				c.added = append(c.added, addition{patches(i), before.Items()})
			}
			walk(child, befores(i), patches(i))
		}
	}
	walk(c.tree, c.before, patch)
}

// reviewReplaced warns of an item that is written as if it were merged, in a list that Kustomize replaces.
func (l *layer) reviewReplaced(object, before, patch *kube.Node) {
	olds := pair(patch, before, true)
	for i, item := range patch.Children {
		var lost []string
		for _, f := range olds(i).Fields() {
			if item.Field(f.Key) == nil && (f.Key == "image" || !isScalar(f)) {
				lost = append(lost, f.Key)
			}
		}
		// An item that brings a structure of its own is more likely meant as a whole.
		isSparse := !slices.ContainsFunc(item.Fields(), func(f *kube.Node) bool { return !isScalar(f) })
		if len(lost) > 0 && (isSparse || slices.Contains(lost, "image")) {
			l.remark(RuleDroppedFields, finding.Warning, item.Pos,
				fmt.Sprintf("Kustomize does not merge the list %q of %s but replaces it, so this item loses %s", patch.Key, describe(object), list(lost)),
				"repeat the whole list, or change the one field with a JSON patch")
		}
	}
}

// reviewContainers reports the containers that patches have added when they meant to change one.
func (b *build) reviewContainers(outputs []output) {
	for _, out := range outputs {
		pod := kube.PodOf(out.Object)
		if pod == nil {
			continue
		}
		for _, added := range out.added {
			name := added.written.Get("name")
			i := slices.IndexFunc(pod.Containers(), func(c *kube.Node) bool { return c.Get("name").String() == name.String() })
			if i >= 0 && name != nil {
				b.reviewContainer(out, pod.Containers()[i], added)
			}
		}
	}
}

func (b *build) reviewContainer(out output, container *kube.Node, added addition) {
	name, image := added.written.Get("name"), container.Get("image").String()
	var names []string
	twin := ""
	for _, other := range added.others {
		names = append(names, other.Get("name").String())
		if imageName(other.Get("image").String()) == imageName(image) {
			twin = other.Get("name").String()
		}
	}
	isBare := container.Get("command") == nil && container.Get("args") == nil && container.Get("volumeMounts") == nil
	switch {
	case image == "" && !b.partial:
		b.remark(RuleAddedContainer, finding.Error, name.Pos,
			fmt.Sprintf("%s has no container %q (it has %s), so the patch adds one with no image, and the API server refuses it", describe(out.tree), name.Value, cmp.Or(list(names), "none")),
			suggest(name.Value, names, "name the container as the base does"))
	case twin != "" && isBare:
		b.remark(RuleAddedContainer, finding.Warning, name.Pos,
			fmt.Sprintf("%s has no container %q, so the patch adds a second one with the image of %q, and leaves that one as it is", describe(out.tree), name.Value, twin),
			fmt.Sprintf("did you mean %q?", twin))
	}
}

func imageName(image string) string {
	name, _, _ := util.SplitImageName(image)
	return lastElement(name)
}
