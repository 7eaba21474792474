package values

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/ngxproof/ngxproof/internal/credential"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A Value is a place in the merged values. Its methods take nil for one that is not there.
type Value struct {
	Parent *Value
	// Key is its key, or its index in a list.
	Key string
	// Data is what templates get.
	Data any
	// Children are in the order in which range visits them.
	Children []*Value
	// Node is the field of Layer that set it. Both are nil if no layer did.
	Node  *kube.Node
	Layer *Layer

	// settings are the fields of all layers for this place, the weakest first.
	settings []setting
}

type setting struct {
	layer *Layer
	node  *kube.Node
}

// New places merged values in their layers, of which the last is the strongest.
func New(merged map[string]any, layers []*Layer) *Value {
	root := &Value{Data: merged}
	for _, l := range layers {
		for _, document := range l.Documents {
			root.settings = append(root.settings, setting{l, l.rooted(document)})
		}
	}
	root.grow(nil)
	return root
}

// grow adds the children. The globals of a parent chart are stronger than those of its subchart.
func (v *Value) grow(globals []setting) {
	if items, ok := v.Data.([]any); ok {
		written := v.Node.Items()
		for i, item := range items {
			var settings []setting
			if len(written) == len(items) {
				settings = []setting{{v.Layer, written[i]}}
			}
			v.add(strconv.Itoa(i), item, settings).grow(nil)
		}
	} else if fields, ok := Map(v.Data); ok {
		settings := map[string][]setting{}
		for _, s := range v.settings {
			for _, field := range s.node.Fields() {
				settings[field.Key] = append(settings[field.Key], setting{s.layer, field})
			}
		}
		settings[common.GlobalKey] = append(settings[common.GlobalKey], globals...)
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			v.add(key, fields[key], settings[key]).grow(settings[common.GlobalKey])
		}
	}
}

func (v *Value) add(key string, data any, settings []setting) *Value {
	child := &Value{Parent: v, Key: key, Data: data, settings: settings}
	for _, s := range settings {
		if holds(s.node, data) {
			child.Node, child.Layer = s.node, s.layer
		}
	}
	v.Children = append(v.Children, child)
	return child
}

// holds reports whether a field can be the source of a value.
func holds(n *kube.Node, data any) bool {
	switch data := data.(type) {
	case nil:
		return n.Is(kube.Null)
	case string:
		return n.Is(kube.String) && n.Value == data
	case bool:
		return n.Is(kube.Bool) && n.True() == data
	case []any:
		return n.Is(kube.List)
	case float64, int64:
		return n.Is(kube.Int) || n.Is(kube.Float)
	}
	return n.Is(kube.Map)
}

// Map gives data as a map, if it is one.
func Map(data any) (map[string]any, bool) {
	if fields, ok := data.(common.Values); ok {
		return fields, true
	}
	fields, ok := data.(map[string]any)
	return fields, ok
}

// IsScalar reports whether data is a string, a number or a boolean.
func IsScalar(data any) bool {
	switch data.(type) {
	case string, bool, float64, int64:
		return true
	}
	return false
}

// Child gives the field with a key, or the item with an index.
func (v *Value) Child(key string) *Value {
	if v == nil {
		return nil
	}
	if !v.isList() {
		if i, ok := slices.BinarySearchFunc(v.Children, key, func(c *Value, key string) int { return strings.Compare(c.Key, key) }); ok {
			return v.Children[i]
		}
	} else if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(v.Children) {
		return v.Children[i]
	}
	return nil
}

func (v *Value) isList() bool {
	_, ok := v.Data.([]any)
	return ok
}

// Walk visits a value and all below it, parents first.
func (v *Value) Walk(visit func(*Value)) {
	visit(v)
	for _, child := range v.Children {
		child.Walk(visit)
	}
}

// At gives the line that set the value, or nothing if there is none to edit.
func (v *Value) At() source.Pos {
	if v == nil {
		return source.Pos{}
	}
	return v.Node.At()
}

// Path gives its name as --set takes it, as in "ingress.hosts[0].name".
func (v *Value) Path() string {
	if v.Parent == nil {
		return ""
	}
	return v.Parent.PathOf(v.Key)
}

// PathOf gives the path of a child, which need not exist.
func (v *Value) PathOf(key string) string {
	if v.isList() {
		return v.Path() + "[" + key + "]"
	}
	return strings.TrimPrefix(v.Path()+"."+key, ".")
}

// Printed gives a value as a template prints it.
func (v *Value) Printed() string { return fmt.Sprint(v.Data) }

// Written gives the spelling of an unquoted scalar in its file, or nothing.
func (v *Value) Written() string {
	if v.Layer == nil {
		return ""
	}
	return v.Layer.Written(v.Node)
}

// Default gives the field of the chart's own values.yaml for this place, or nil.
func (v *Value) Default() (n *kube.Node) {
	if v == nil {
		return nil
	}
	for _, s := range v.settings {
		if s.layer.Kind == Defaults {
			n = s.node
		}
	}
	return n
}

// Declared gives the field that any layer has for a key of this map, even a null one, which Helm drops.
func (v *Value) Declared(key string) *kube.Node {
	if v == nil {
		return nil
	}
	for _, s := range slices.Backward(v.settings) {
		if field := s.node.Field(key); field != nil {
			return field
		}
	}
	return nil
}

var secretKey = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)pass|pwd|secret|token|credential|private|salt|dsn|key$|^pin$|^auth$`)
})

// Sensitive reports whether the value looks like a secret, or its key or one above it says that it may be one.
func (v *Value) Sensitive() bool {
	if v == nil {
		return false
	}
	text, _ := v.Data.(string)
	return secretKey().MatchString(v.Key) || credential.RoleOf(v.Key) == credential.Private || credential.Judge(text) == credential.Random || v.Parent.Sensitive()
}
