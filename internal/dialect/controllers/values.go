package controllers

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

func text(key, value string, at source.Pos) *kube.Node {
	return &kube.Node{Key: key, Type: kube.String, Value: value, Pos: at}
}

// mapping makes a map of the fields that are not nil.
func mapping(key string, at source.Pos, fields ...*kube.Node) *kube.Node {
	return &kube.Node{Key: key, Type: kube.Map, Pos: at, Children: slices.DeleteFunc(slices.Clone(fields), func(n *kube.Node) bool { return n == nil })}
}

// keyed gives a node under another key.
func keyed(key string, n *kube.Node) *kube.Node {
	if n == nil {
		return nil
	}
	again := *n
	again.Key = key
	return &again
}

// merged lays values over others as Helm does: maps are joined, and anything else is replaced.
func merged(base, over *kube.Node) *kube.Node {
	if over == nil {
		return base
	} else if !base.Is(kube.Map) || !over.Is(kube.Map) {
		return over
	}
	all := mapping(over.Key, over.Pos, base.Children...)
	for _, field := range over.Children {
		if i := slices.IndexFunc(base.Children, func(n *kube.Node) bool { return n.Key == field.Key }); i >= 0 {
			all.Children[i] = merged(all.Children[i], field)
		} else {
			all.Children = append(all.Children, field)
		}
	}
	return all
}

// nested gives the values that Helm's --set makes of a dotted path and a value.
func nested(path string, value *kube.Node) *kube.Node {
	const escapedDot = "\x00"
	for _, key := range slices.Backward(strings.Split(strings.ReplaceAll(path, `\.`, escapedDot), ".")) {
		value = mapping("", value.Pos, keyed(strings.ReplaceAll(key, escapedDot, "."), value))
	}
	return value
}

// isSet reports whether a template's "if" holds for a value. The text "false" is how --set spells the boolean.
func isSet(n *kube.Node) bool {
	return n != nil && (len(n.Children) > 0 || !slices.Contains([]string{"", "false", "0"}, n.Value))
}

// orDefault gives a value, or the chart's own if it is not given.
func orDefault(n *kube.Node, value string, at source.Pos) *kube.Node {
	if n.String() == "" {
		return text("", value, at)
	}
	return n
}

// joined gives the items of a list with commas between them, and a scalar as it is.
func joined(n *kube.Node) *kube.Node {
	if !n.Is(kube.List) {
		return n
	}
	items := make([]string, len(n.Children))
	for i, item := range n.Children {
		items[i] = item.Value
	}
	return text(n.Key, strings.Join(items, ","), n.Pos)
}

// newObject makes an object that a chart would. Its namespace is empty if it has none.
func newObject(apiVersion, kind, namespace string, name *kube.Node, fields ...*kube.Node) *kube.Object {
	at := name.Pos
	head := []*kube.Node{text("apiVersion", apiVersion, at), text("kind", kind, at), mapping("metadata", at, keyed("name", name))}
	return &kube.Object{Node: merged(mapping("", at, head...), mapping("", at, fields...)), DefaultNamespace: namespace}
}
