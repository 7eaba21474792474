package schema

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/credential"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A field is a place in an object, with the way to it. Its Node is nil if nothing is written there.
type field struct {
	*kube.Node
	parent *field
	// key is that of a field, and index that of an item.
	key   string
	index int
	// shape is set only on the way of a walk.
	shape *shape
}

// get gives the place at a path of keys.
func (f *field) get(path ...string) *field {
	for _, key := range path {
		f = &field{Node: f.Field(key), parent: f, key: key}
	}
	return f
}

// children gives the items of a list, or the fields of a map.
func (f *field) children() []*field {
	if f.Node == nil {
		return nil
	}
	all := make([]*field, len(f.Children))
	for i, child := range f.Children {
		all[i] = &field{Node: child, parent: f, key: child.Key, index: i}
	}
	return all
}

// set reports whether the place holds more than Go's zero value, which the server takes for nothing.
func (f *field) set() bool {
	return f.Is(kube.Map) || f.Node != nil && (f.Value != "" || len(f.Children) > 0)
}

// nonzero is set for a number that is no pointer in Go, and so is absent if it is 0.
func (f *field) nonzero() bool { return f.set() && f.Value != "0" }

// at gives the line to edit: for what is absent that of its parent, and for a named item that of its name.
func (f *field) at() source.Pos {
	if f.Node == nil {
		return f.parent.at()
	}
	if f.isItem() {
		return f.Nearest("name")
	}
	return f.Pos
}

func (f *field) isItem() bool { return f.parent != nil && f.parent.Is(kube.List) }

// path spells the way to the place, with the names of items, as in spec.containers[nginx].args[0].
func (f *field) path() string {
	switch {
	case f.parent == nil:
		return ""
	case f.isItem() && f.Get("name").String() != "":
		return f.parent.path() + "[" + f.Get("name").String() + "]"
	case f.isItem():
		return f.parent.path() + "[" + strconv.Itoa(f.index) + "]"
	case f.key == "" || strings.ContainsAny(f.key, "./ \n"):
		return f.parent.path() + "[" + strconv.Quote(f.key) + "]"
	}
	return strings.TrimPrefix(f.parent.path()+"."+f.key, ".")
}

// open reports whether the place holds a placeholder, at any depth.
func (f *field) open() (found bool) {
	f.Walk(func(n *kube.Node) { found = found || n.Type == kube.String && IsPlaceholder(n.Value) })
	return found
}

// maxQuoted is as much of a value as a message quotes: enough for a host name.
const maxQuoted = 100

// quote gives a scalar as a message shows it, after a space, or nothing for one that may be a secret.
func (w *walk) quote(f *field) string {
	name := f.key
	if name == "value" {
		name = f.parent.Get("name").String()
	}
	switch {
	case !f.set() && !f.Is(kube.String), f.Is(kube.Map), f.Is(kube.List), f.Volatile, len(credential.In(name, f.Value)) > 0:
		return ""
	case w.object.IsSecret() && f.path() != "metadata.name" && !strings.HasPrefix(f.path(), "metadata.labels"):
		return ""
	case f.shape != nil && f.shape.form == base64Text:
		return ""
	case f.Is(kube.String):
		return fmt.Sprintf(" %.*q", maxQuoted, f.Value)
	}
	return " " + f.Value
}
