package usage

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A set is all that an expression can be.
type set []thing

// A thing is one of those.
type thing struct {
	kind kind
	key  *Key
	text string
	dict *dict
}

type kind int

const (
	// computed holds no values that have not been read already. If it is a string, text may have its known
	// parts, between wildcards.
	computed kind = iota
	// text is a constant string.
	text
	// value is the place key in the values.
	value
	// top, subcharts and template are the dot, .Subcharts and .Template of the chart whose values are at key.
	top
	subcharts
	template
	// made is a dict or a list that a template made.
	made
)

// wildcard stands for the unknown parts of a string.
const wildcard = "\x00"

// A dict has its fields by name or index, and under Any those for which that is not known.
type dict struct {
	fields map[string]set
	// visiting stops at a dict that holds itself.
	visiting bool
}

var unknown = set{{}}

func newDict(fields map[string]set) set { return set{{kind: made, dict: &dict{fields: fields}}} }

func union(sets ...set) (all set) {
	for _, s := range sets {
		for _, t := range s {
			if !slices.Contains(all, t) {
				all = append(all, t)
			}
		}
	}
	return all
}

// readWhole marks all the values in a set as read.
func (s set) readWhole() {
	for _, t := range s {
		switch {
		case t.kind == value, t.kind == top, t.kind == subcharts:
			t.key.ReadWhole()
		case t.kind == made && !t.dict.visiting:
			t.dict.visiting = true
			for _, field := range t.dict.fields {
				field.readWhole()
			}
			t.dict.visiting = false
		}
	}
}

// maxPath is deeper than real values go. A helper that walks a tree would go on for ever.
const maxPath = 12

// field selects from each thing of a set. The name may be Any.
func (s set) field(name string) (all set) {
	for _, t := range s {
		all = union(all, t.field(name))
	}
	return all
}

func (t thing) field(name string) set {
	switch {
	case t.kind == value:
		return t.key.field(name)
	case t.kind == made && name == Any:
		var all set
		for _, name := range slices.Sorted(maps.Keys(t.dict.fields)) {
			all = union(all, t.dict.fields[name])
		}
		return all
	case t.kind == made:
		return union(t.dict.fields[name], t.dict.fields[Any])
	case t.kind == top && (name == "Values" || name == Any):
		return set{{kind: value, key: t.key}}
	case t.kind == top && name == "Subcharts":
		return set{{kind: subcharts, key: t.key}}
	case t.kind == top && name == "Template":
		return set{{kind: template, key: t.key}}
	case t.kind == template && name == "BasePath":
		return set{{kind: text, text: t.key.chart.BasePath}}
	case t.kind == subcharts:
		var all set
		for _, child := range slices.Sorted(maps.Keys(t.key.Children)) {
			if key := t.key.Children[child]; key.chart != nil && (name == child || name == Any) {
				all = append(all, thing{kind: top, key: key})
			}
		}
		return all
	}
	return unknown
}

func (k *Key) field(name string) set {
	if k.depth >= maxPath || k.chart != nil && slices.Contains([]string{"AsMap", "YAML", "Table", "PathValue"}, name) {
		k.ReadWhole()
		return unknown
	}
	all := set{{kind: value, key: k.Child(name)}}
	if name == "global" || name == Any {
		for _, global := range k.globals() {
			all = append(all, thing{kind: value, key: global})
		}
	}
	return all
}

// index selects with keys that are expressions.
func (s set) index(keys set) (all set) {
	keys.readWhole()
	for _, name := range keys.names() {
		all = union(all, s.field(name))
	}
	return all
}

// names gives the keys that a set can be.
func (s set) names() (names []string) {
	if len(s) == 0 {
		return []string{Any}
	}
	for _, t := range s {
		if t.kind != text {
			return []string{Any}
		}
		names = append(names, t.text)
	}
	return names
}

// fingerprint is equal for sets that hold the same.
func (s set) fingerprint() string {
	var b strings.Builder
	for _, t := range s {
		if fmt.Fprintf(&b, "%d %p %q{", t.kind, t.key, t.text); t.kind == made && !t.dict.visiting {
			t.dict.visiting = true
			for _, name := range slices.Sorted(maps.Keys(t.dict.fields)) {
				fmt.Fprintf(&b, "%q:%s,", name, t.dict.fields[name].fingerprint())
			}
			t.dict.visiting = false
		}
		b.WriteByte('}')
	}
	return b.String()
}
