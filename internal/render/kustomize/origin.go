package kustomize

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// maxScanned is the number of fields up to which a search beats building an index.
const maxScanned = 16

// itemKeys are the fields that tell the items of a list apart, the most telling first.
var itemKeys = []string{"mountPath", "devicePath", "containerPort", "port", "name", "ip", "topologyKey"}

// An edit is one step of a build, as far as origins go.
type edit struct {
	// at is the place of a change that nothing else explains. Without it, such a field stays where it was.
	at source.Pos
	// source, if set, gives the node that a changed one has its value from, or nil.
	source func(changed *kube.Node) *kube.Node
}

// place gives a new tree its origins. before is the same node before the step, and patch the node of the
// step's own document that was merged into it. Either may be nil.
func (e edit) place(n, before, patch *kube.Node, parent source.Pos) {
	if patch != nil && !isScalar(n) && n.Key != "metadata" && alike(n, patch) && !alike(n, before) {
		before = nil // The patch has replaced all of it.
	}
	kept := before != nil && before.Value == n.Value && (before.Type == n.Type || isScalar(n) && isScalar(before))
	if !kept && patch == nil && e.source != nil {
		patch = e.source(n)
	}
	switch {
	case patch != nil && (!kept || isScalar(n) && !identifies(n.Key)):
		takeOrigin(n, patch)
	case kept, before != nil && e.at == source.Pos{}:
		takeOrigin(n, before)
	case before != nil && strings.Contains(n.Value, "\n") && strings.Count(n.Value, "\n") == strings.Count(before.Value, "\n"):
		takeOrigin(n, before) // A word of a file has been replaced.
	default:
		n.Pos = cmp.Or(e.at, parent)
	}
	befores, patches := pair(n, before, true), pair(n, patch, false)
	for i, child := range n.Children {
		e.place(child, befores(i), patches(i), n.Pos)
	}
}

func takeOrigin(n, from *kube.Node) {
	n.Pos, n.Start, n.Lines, n.Volatile = from.Pos, from.Start, from.Lines, from.Volatile
}

func isScalar(n *kube.Node) bool { return n.Type != kube.Map && n.Type != kube.List }

// identifies reports whether a patch repeats a field only to say what it is about.
func identifies(key string) bool {
	return key == "apiVersion" || key == "kind" || key == "namespace" || slices.Contains(itemKeys, key)
}

// alike is kube.Equal without regard to the types of scalars, which a mirror does not know.
func alike(a, b *kube.Node) bool {
	if a == nil || b == nil || a.Value != b.Value || len(a.Children) != len(b.Children) {
		return false
	}
	if !a.Is(kube.Map) {
		return slices.EqualFunc(a.Children, b.Children, alike)
	}
	others := pair(a, b, false)
	for i, child := range a.Children {
		if !alike(child, others(i)) {
			return false
		}
	}
	return true
}

// pair gives, for the index of a child of n, the child of another version of n that it corresponds to.
// If loosely, items that have no partner are taken to have been renamed, where their numbers agree.
func pair(n, other *kube.Node, loosely bool) func(int) *kube.Node {
	switch {
	case len(n.Children) == 0 || !other.Is(n.Type):
		return func(int) *kube.Node { return nil }
	case n.Type == kube.List:
		partners := pairItems(n.Children, other.Children, loosely)
		return func(i int) *kube.Node { return partners[i] }
	case len(other.Children) <= maxScanned:
		return func(i int) *kube.Node { return other.Field(n.Children[i].Key) }
	}
	byKey := make(map[string]*kube.Node, len(other.Children))
	for _, f := range other.Children {
		byKey[f.Key] = f
	}
	return func(i int) *kube.Node { return byKey[n.Children[i].Key] }
}

func pairItems(items, others []*kube.Node, loosely bool) []*kube.Node {
	if slices.EqualFunc(items, others, func(a, b *kube.Node) bool { return itemKey(a) == itemKey(b) }) {
		return others
	}
	waiting := map[[2]string][]*kube.Node{}
	for _, other := range others {
		waiting[itemKey(other)] = append(waiting[itemKey(other)], other)
	}
	partners, taken := make([]*kube.Node, len(items)), map[*kube.Node]bool{}
	for i, item := range items {
		if queue := waiting[itemKey(item)]; len(queue) > 0 {
			partners[i], taken[queue[0]], waiting[itemKey(item)] = queue[0], true, queue[1:]
		}
	}
	if loosely && len(items) == len(others) {
		rest := slices.DeleteFunc(slices.Clone(others), func(n *kube.Node) bool { return taken[n] })
		for i := range partners {
			if partners[i] == nil && len(rest) > 0 {
				partners[i], rest = rest[0], rest[1:]
			}
		}
	}
	return partners
}

// itemKey is the same for the items that have no name, which therefore pair in order.
func itemKey(item *kube.Node) [2]string {
	for _, key := range itemKeys {
		if f := item.Get(key); f != nil {
			return [2]string{key, f.Value}
		}
	}
	return [2]string{"", item.Value}
}

// addedLabel gives the entry of a kustomization that a label or annotation comes from.
func (b *build) addedLabel(n *kube.Node) *kube.Node {
	if label := b.labels[n.Key]; label != nil && label.Value == n.Value {
		return label
	}
	return nil
}

// clone copies a tree, so that it can be changed.
func clone(n *kube.Node) *kube.Node {
	c := *n
	c.Children = make([]*kube.Node, len(n.Children))
	for i, child := range n.Children {
		c.Children[i] = clone(child)
	}
	return &c
}
