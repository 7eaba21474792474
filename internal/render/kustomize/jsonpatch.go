package kustomize

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// foresee gives the tree that the operations of a JSON patch make of another, so that fields keep their
// origins when the items around them move. It passes over an operation that does not apply.
func (l *layer) foresee(before *kube.Node, operations []*kube.Node) *kube.Node {
	tree := clone(before)
	for _, op := range operations {
		path, value := op.Get("path").String(), op.Field("value")
		switch verb := op.Get("op").String(); verb {
		case "add", "replace":
			if value != nil {
				old := put(tree, path, clone(value), verb == "add")
				if verb == "add" {
					l.reviewAdd(before, op, old)
				}
			}
		case "remove":
			remove(tree, path)
		case "copy", "move":
			from := op.Get("from").String()
			if parent, i := locate(tree, from); i >= 0 {
				moved := clone(parent.Children[i])
				if verb == "move" {
					remove(tree, from)
				}
				put(tree, path, moved, true)
			}
		}
	}
	return tree
}

// reviewAdd warns of an add that takes the place of a list or a map, and loses some of what was in it.
func (l *layer) reviewAdd(object, op, old *kube.Node) {
	if old == nil || !l.isLocal() {
		return
	}
	var lost []string
	partners := pair(old, op.Field("value"), false)
	for i, child := range old.Children {
		if name := child.Key + child.Get("name").String(); partners(i) == nil && name != "" {
			lost = append(lost, name)
		}
	}
	if path := op.Get("path"); len(lost) > 0 {
		fix := "add each field by its own path, or write op: replace if that is meant"
		if old.Is(kube.List) {
			fix = fmt.Sprintf("append with the path %q, or write op: replace if that is meant", path.Value+"/-")
		}
		l.remark(RuleDroppedFields, finding.Warning, path.Pos,
			fmt.Sprintf("%s already has %s, so this add replaces it and drops %s", describe(object), path.Value, list(lost)), fix)
	}
}

// locate follows a JSON pointer. It gives the parent of what it names, or nil, and the index there, or -1.
func locate(tree *kube.Node, pointer string) (parent *kube.Node, index int) {
	index = -1
	for _, token := range strings.Split(pointer, "/")[1:] {
		if parent != nil && index < 0 {
			return nil, -1
		} else if parent != nil {
			tree = parent.Children[index]
		}
		parent, index = tree, childIndex(tree, unescape(token))
	}
	return parent, index
}

func unescape(token string) string {
	return strings.ReplaceAll(strings.ReplaceAll(token, "~1", "/"), "~0", "~")
}

func childIndex(n *kube.Node, token string) int {
	if !n.Is(kube.List) {
		return slices.IndexFunc(n.Children, func(f *kube.Node) bool { return f.Key == token })
	}
	i, err := strconv.Atoi(token)
	if i < 0 {
		i += len(n.Children)
	}
	if err != nil || i < 0 || i >= len(n.Children) {
		return -1
	}
	return i
}

// put sets a field or an item, or inserts an item. It gives the field that it has replaced, if any.
func put(tree *kube.Node, pointer string, value *kube.Node, insert bool) (old *kube.Node) {
	parent, i := locate(tree, pointer)
	if parent == nil && strings.HasPrefix(pointer, "/metadata/annotations/") && tree.Get("metadata") != nil {
		// Kustomize's own annotations, which a mirror lacks, have made the map.
		put(tree, "/metadata/annotations", &kube.Node{Type: kube.Map, Pos: value.Pos}, true)
		parent, i = locate(tree, pointer)
	}
	if value.Key = ""; parent.Is(kube.Map) {
		value.Key = unescape(pointer[strings.LastIndex(pointer, "/")+1:])
	}
	switch {
	case parent == nil:
	case i < 0:
		parent.Children = append(parent.Children, value)
	case parent.Is(kube.List) && insert:
		parent.Children = slices.Insert(parent.Children, i, value)
	default:
		old, parent.Children[i] = parent.Children[i], value
	}
	return old
}

func remove(tree *kube.Node, pointer string) {
	if parent, i := locate(tree, pointer); i >= 0 {
		parent.Children = slices.Delete(parent.Children, i, i+1)
	}
}

// blameOperation gives the place of the operation whose path an error names.
func blameOperation(operations []*kube.Node, err error) (at source.Pos, ok bool) {
	longest := 0
	for _, op := range operations {
		if path := op.Get("path"); len(path.String()) > longest && strings.Contains(err.Error(), path.Value) {
			at, longest = path.Pos, len(path.Value)
		}
	}
	return at, longest > 0
}
