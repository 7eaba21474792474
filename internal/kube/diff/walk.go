package diff

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A Field is one difference in an object. Its values may be secret: only Change.Show is fit for output.
type Field struct {
	Path Path
	// Before and After are nil where the field is absent and has no default.
	Before, After *kube.Node
	// At is the line to look at after the change: the first that differs or, for a field that is gone,
	// that of its parent.
	At source.Pos
	// Immutable says that the API server refuses this difference.
	Immutable bool
}

// A side is a field, which may be absent, with what holds it.
type side struct {
	node, parent *kube.Node
	// around is the place of the nearest field above that exists.
	around source.Pos
}

func (s side) at() source.Pos { return cmp.Or(s.node.At(), s.around) }

func (s side) child(n *kube.Node) side { return side{n, s.node, s.at()} }

// A walker compares the two forms of one object.
type walker struct {
	kind    string
	builtIn bool
	fields  []Field
}

func (w *walker) compare(path Path, was, is side) {
	if w.builtIn && (was.node == nil) != (is.node == nil) {
		was.node, is.node = cmp.Or(was.node, w.defaultOf(path, was.parent, is.node)), cmp.Or(is.node, w.defaultOf(path, is.parent, was.node))
	}
	a, b := was.node, is.node
	switch {
	case a == nil && b == nil:
	case cmp.Or(a, b).Is(kube.Map) && (a.Is(kube.Map) && b.Is(kube.Map) || (a == nil || b == nil) && w.isOpen(path)):
		w.compareMaps(path, was, is)
	case a.Is(kube.List) && b.Is(kube.List):
		w.compareLists(path, was, is)
	case a == nil || b == nil || !w.sameScalar(path, a, b):
		w.add(path, was, is)
	}
}

func (w *walker) add(path Path, was, is side) {
	f := Field{Path: path, Before: was.node, After: is.node, At: is.at()}
	if f.IsText() && f.Before != nil && f.After != nil {
		f.At = cmp.Or(f.After.Text().Locate(firstDifference(f.Before.Value, f.After.Value), 0), f.At)
	}
	if olds := f.Before.Items(); olds != nil {
		isNew := func(n *kube.Node) bool {
			return !slices.ContainsFunc(olds, func(old *kube.Node) bool { return kube.Equal(old, n) })
		}
		f.At = cmp.Or(itemAt(f.After.Items(), slices.IndexFunc(f.After.Items(), isNew)).At(), f.At)
	}
	w.fields = append(w.fields, f)
}

func (w *walker) compareMaps(path Path, was, is side) {
	olds := make(map[string]*kube.Node, len(was.node.Fields()))
	for _, field := range was.node.Fields() {
		olds[field.Key] = field
	}
	for _, field := range is.node.Fields() {
		w.compare(path.with(Step{Name: field.Key}), was.child(present(olds[field.Key])), is.child(present(field)))
		delete(olds, field.Key)
	}
	for _, field := range was.node.Fields() {
		if olds[field.Key] != nil {
			w.compare(path.with(Step{Name: field.Key}), was.child(present(field)), is.child(nil))
		}
	}
}

// present takes a null for an absent field, as the API server does.
func present(n *kube.Node) *kube.Node {
	if n.Is(kube.Null) {
		return nil
	}
	return n
}

func (w *walker) compareLists(path Path, was, is side) {
	olds, news := was.node.Items(), is.node.Items()
	isMap := func(n *kube.Node) bool { return n.Is(kube.Map) }
	if !slices.ContainsFunc(olds, isMap) && !slices.ContainsFunc(news, isMap) {
		if !slices.EqualFunc(olds, news, func(a, b *kube.Node) bool { return w.sameScalar(path, a, b) }) {
			w.add(path, was, is)
		}
		return
	}
	for _, key := range mergeKeys(path.Last()) {
		oldKeys, newKeys := keysOf(olds, key), keysOf(news, key)
		if len(oldKeys) == len(olds) && len(newKeys) == len(news) {
			w.compareKeyed(path, was, is, oldKeys, newKeys)
			return
		}
	}
	// Without keys, what is the same at both ends is set aside, so that one new item is one difference.
	for len(olds) > 0 && len(news) > 0 && kube.Equal(olds[len(olds)-1], news[len(news)-1]) {
		olds, news = olds[:len(olds)-1], news[:len(news)-1]
	}
	for i := range max(len(olds), len(news)) {
		w.compare(path.with(Step{strconv.Itoa(i), true}), was.child(itemAt(olds, i)), is.child(itemAt(news, i)))
	}
}

func itemAt(items []*kube.Node, i int) *kube.Node {
	if i >= 0 && i < len(items) {
		return items[i]
	}
	return nil
}

// mergeKeys gives the fields that may tell the items of a list apart, the best first.
func mergeKeys(list string) []string {
	switch list {
	case "volumeMounts":
		return []string{"mountPath"}
	case "ports":
		return []string{"containerPort", "port", "name"}
	case "rules":
		return []string{"host", "name"}
	case "paths":
		return []string{"path"}
	case "tls":
		return []string{"secretName"}
	case "hostAliases":
		return []string{"ip"}
	case "items":
		return []string{"key", "path"}
	}
	return []string{"name"}
}

// keysOf gives the key of each item, and stops at one that has none of its own.
func keysOf(items []*kube.Node, field string) []string {
	var keys []string
	seen := map[string]bool{"": true}
	for _, item := range items {
		key := item.Get(field).String()
		if seen[key] {
			break
		}
		keys, seen[key] = append(keys, key), true
	}
	return keys
}

func (w *walker) compareKeyed(path Path, was, is side, oldKeys, newKeys []string) {
	olds, news := index(oldKeys, was.node.Items()), index(newKeys, is.node.Items())
	keptOld, gone := split(oldKeys, news)
	keptNew, added := split(newKeys, olds)
	if list := path.Last(); len(gone) == 1 && len(added) == 1 && mergeKeys(list)[0] != "name" {
		olds[added[0]], gone = olds[gone[0]], nil // A port or a host was edited, and with it its key.
	}
	for _, key := range slices.Concat(newKeys, gone) {
		w.compare(path.with(Step{key, true}), was.child(olds[key]), is.child(news[key]))
	}
	// Any new order in a pod template restarts the pods, and that of a custom resource may mean something.
	if _, inPod := path.InPod(w.kind); (inPod || !w.builtIn) && !slices.Equal(keptOld, keptNew) {
		w.add(path.with(Step{"order", true}), was.child(listOf(keptOld)), is.child(listOf(keptNew)))
	}
}

func index(keys []string, items []*kube.Node) map[string]*kube.Node {
	byKey := make(map[string]*kube.Node, len(keys))
	for i, key := range keys {
		byKey[key] = items[i]
	}
	return byKey
}

// split parts the keys that the other side has from those that it lacks.
func split(keys []string, other map[string]*kube.Node) (shared, own []string) {
	for _, key := range keys {
		if other[key] != nil {
			shared = append(shared, key)
		} else {
			own = append(own, key)
		}
	}
	return shared, own
}

func listOf(values []string) *kube.Node {
	list := &kube.Node{Type: kube.List}
	for _, value := range values {
		list.Children = append(list.Children, &kube.Node{Type: kube.String, Value: value})
	}
	return list
}

func (w *walker) sameScalar(path Path, a, b *kube.Node) bool {
	switch {
	case kube.Equal(a, b):
		return true
	case a.Volatile && b.Volatile: // But a file with a random word in it may have real edits too.
		return w.kind == "Secret" || !strings.Contains(strings.TrimSpace(b.Value), "\n") || strings.HasPrefix(b.Value, "-----BEGIN")
	}
	return w.builtIn && isQuantity(path) && compareQuantities(a, b) == 0
}
