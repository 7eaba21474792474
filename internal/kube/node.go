// Package kube holds Kubernetes objects in which every field knows the line that a person would edit.
//
// YAML is read as kubectl reads it. Nothing here trusts an object to fit its schema: an accessor gives
// the zero value for a field that is absent or of another type. Objects are plain data, and never
// change once a renderer has handed them over.
package kube

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/ngxproof/ngxproof/internal/source"
)

// A Type is one of JSON's, with whole numbers told from the others.
type Type uint8

// The types.
const (
	Null Type = iota
	Bool
	Int
	Float
	String
	List
	Map
)

// A Node is a field of an object, or an item of a list. All its methods take nil for an absent one.
type Node struct {
	// Key is the name of a field, and empty for an item.
	Key  string
	Type Type
	// Value is a string, "true" or "false", or a number as JSON spells it.
	Value    string
	Children []*Node
	// Pos is where the key is, or where the item starts.
	Pos source.Pos
	// Start and Lines place the lines of a string, as those of a source.Text do.
	Start source.Pos
	Lines []source.Pos
	// Volatile marks a value that a real render makes anew each time, such as a random password.
	Volatile bool
}

// Get gives the field at a path of keys, or nil if it is absent or null.
func (n *Node) Get(path ...string) *Node {
	for _, key := range path {
		if n = n.Field(key); n == nil || n.Type == Null {
			return nil
		}
	}
	return n
}

// Field gives the field of a map with a key, even if it is null.
func (n *Node) Field(key string) *Node {
	for _, field := range n.Fields() {
		if field.Key == key {
			return field
		}
	}
	return nil
}

// Nearest gives the place of the deepest field that exists on a path: where an absent one would go.
func (n *Node) Nearest(path ...string) source.Pos {
	for _, key := range path {
		field := n.Field(key)
		if field == nil {
			break
		}
		n = field
	}
	return n.At()
}

// At gives the node's place.
func (n *Node) At() source.Pos {
	if n == nil {
		return source.Pos{}
	}
	return n.Pos
}

// Is reports whether the node exists and has a type.
func (n *Node) Is(t Type) bool { return n != nil && n.Type == t }

// Fields gives the fields of a map, in the order written.
func (n *Node) Fields() []*Node {
	if !n.Is(Map) {
		return nil
	}
	return n.Children
}

// Items gives the items of a list.
func (n *Node) Items() []*Node {
	if !n.Is(List) {
		return nil
	}
	return n.Children
}

// Find gives the first item of a list whose field key has a value, such as the container with a name.
func (n *Node) Find(key, value string) *Node {
	for _, item := range n.Items() {
		if field := item.Get(key); field != nil && field.Value == value {
			return item
		}
	}
	return nil
}

// String gives a scalar of any type as text.
func (n *Node) String() string {
	if n == nil {
		return ""
	}
	return n.Value
}

// True reports whether the node is the boolean true.
func (n *Node) True() bool { return n.Is(Bool) && n.Value == "true" }

// Int gives a whole number, and reports whether the node is one.
func (n *Node) Int() (int64, bool) {
	if !n.Is(Int) {
		return 0, false
	}
	i, err := strconv.ParseInt(n.Value, 10, 64)
	return i, err == nil
}

// Strings gives a map of scalars, such as labels.
func (n *Node) Strings() map[string]string {
	all := make(map[string]string, len(n.Fields()))
	for _, field := range n.Fields() {
		all[field.Key] = field.Value
	}
	return all
}

// Text gives a string with the origin of each of its lines.
func (n *Node) Text() source.Text {
	if n == nil {
		return source.Text{}
	}
	if n.Start == (source.Pos{}) && n.Lines == nil {
		return source.Text{Data: n.Value, Lines: []source.Pos{{File: n.Pos.File, Line: n.Pos.Line}}}
	}
	return source.Text{Data: n.Value, Start: n.Start, Lines: n.Lines}
}

// Walk visits a node and all below it, parents first.
func (n *Node) Walk(visit func(*Node)) {
	if n != nil {
		visit(n)
		for _, child := range n.Children {
			child.Walk(visit)
		}
	}
}

// Plain gives the node as the Kubernetes libraries take an unstructured value.
func (n *Node) Plain() any {
	switch {
	case n.Is(Map):
		fields := make(map[string]any, len(n.Children))
		for _, field := range n.Children {
			fields[field.Key] = field.Plain()
		}
		return fields
	case n.Is(List):
		items := make([]any, len(n.Children))
		for i, item := range n.Children {
			items[i] = item.Plain()
		}
		return items
	case n.Is(String):
		return n.Value
	case n.Is(Bool):
		return n.True()
	case n.Is(Int):
		i, _ := n.Int()
		return i
	case n.Is(Float):
		f, _ := strconv.ParseFloat(n.Value, 64) // The reader wrote it.
		return f
	}
	return nil
}

// NodeOf is the reverse of Plain. It also takes a json.Number. The fields are in order of key, and have no place.
func NodeOf(key string, value any) *Node {
	n := &Node{Key: key}
	switch v := value.(type) {
	case map[string]any:
		n.Type = Map
		for _, key := range slices.Sorted(maps.Keys(v)) {
			n.Children = append(n.Children, NodeOf(key, v[key]))
		}
	case []any:
		n.Type = List
		for _, item := range v {
			n.Children = append(n.Children, NodeOf("", item))
		}
	case string:
		n.Type, n.Value = String, v
	case bool:
		n.Type, n.Value = Bool, strconv.FormatBool(v)
	case int64:
		n.Type, n.Value = Int, strconv.FormatInt(v, 10)
	case float64:
		n.Type, n.Value = Float, strconv.FormatFloat(v, 'g', -1, 64)
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return NodeOf(key, whole)
		}
		f, _ := v.Float64() // It is JSON.
		return NodeOf(key, f)
	}
	return n
}
