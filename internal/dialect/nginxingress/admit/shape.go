package admit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// A shape is what a field of a custom resource must be like, by its CRD and by the controller's own checks.
type shape struct {
	// kind is Null for a field that may be anything.
	kind kube.Type
	format
	// fields are those of a Map. It is nil if any are allowed.
	fields   fields
	item     *shape
	required bool
	since    release
	flag     string
	// choice names the fields of which it must have exactly one.
	choice []string
	// rule checks what is left, once all below it has passed.
	rule func(*verdict, *kube.Node)
}

type fields map[string]shape

func text(f format) shape   { return shape{kind: kube.String, format: f} }
func number(f format) shape { return shape{kind: kube.Int, format: f} }
func list(item shape) shape { return shape{kind: kube.List, item: &item} }

func object(f fields, choice ...string) shape {
	return shape{kind: kube.Map, fields: f, choice: choice}
}

var (
	anyText   = text(format{})
	anyObject = object(nil)
	toggle    = shape{kind: kube.Bool}
)

func (s shape) must() shape {
	s.required = true
	return s
}

func (s shape) from(major, minor uint64) shape {
	s.since = release{major, minor}
	return s
}

func (s shape) needs(flag string) shape {
	s.flag = flag
	return s
}

func (s shape) where(rule func(*verdict, *kube.Node)) shape {
	s.rule = rule
	return s
}

// orZero lets a number be 0, which stands for its default.
func orZero(f format) shape {
	return number(format{want: f.want, valid: func(s string) bool { return s == "0" || f.valid(s) }, spell: func(s string) string { return strings.TrimLeft(s, "0") }})
}

var kindNames = map[kube.Type]string{kube.Bool: "true or false", kube.Int: "a whole number", kube.String: "a string", kube.List: "a list", kube.Map: "a mapping"}

// conform gives a field without what the controller does not see of it, or nil if it is refused.
func (v *verdict) conform(n *kube.Node, s shape, name string) *kube.Node {
	switch {
	case s.kind == kube.Null:
		return n
	case n.Type != s.kind:
		v.refuse(edge.Rejected, n.Pos, "%s is not %s", name, kindNames[s.kind])
		return nil
	case (n.Type != kube.Bool || n.True()) && !v.demand(s.flag, edge.Rejected, n.Pos, name):
		return nil
	case !s.takes(n.Value):
		v.refuse(edge.Rejected, n.Pos, "%s is %q, which is not %s", name, n.Value, s.want)
		return nil
	case s.needsPlus(n.Value) && !v.demand(Plus, edge.Rejected, n.Pos, name+": "+n.Value):
		return nil
	}
	refusedBefore := v.refused
	v.refused = false
	clean := withValue(n, s.spelling(n.Value))
	if s.item != nil || s.fields != nil {
		clean = &kube.Node{Key: n.Key, Type: n.Type, Pos: n.Pos, Children: v.children(n, s, name)}
	}
	if !v.refused {
		v.complete(clean, s, name)
	}
	if !v.refused && s.rule != nil {
		s.rule(v, clean)
	}
	v.refused = v.refused || refusedBefore
	return clean
}

func (v *verdict) children(n *kube.Node, s shape, name string) (kept []*kube.Node) {
	for i, item := range n.Items() {
		if clean := v.conform(item, *s.item, fmt.Sprintf("%s[%d]", name, i)); clean != nil {
			kept = append(kept, clean)
		}
	}
	for _, field := range n.Fields() {
		switch of, known := s.fields[field.Key]; {
		case !known:
			v.unknownField(field, s, name)
		case !v.has(of.since):
			v.Report(edge.Rejected, v.object, field.Pos, "%s.%s arrived in release %s, so release %s does not see it", name, field.Key, of.since, v.Controller.Version).Severity = finding.Warning
		case field.Type == kube.Null, field.Is(kube.String) && field.Value == "":
		default:
			if clean := v.conform(field, of, name+"."+field.Key); clean != nil && (clean.Type != kube.Int || clean.Value != "") {
				kept = append(kept, clean)
			}
		}
	}
	return kept
}

func (v *verdict) unknownField(field *kube.Node, s shape, name string) {
	f := v.Report(edge.Rejected, v.object, field.Pos, "%s of a %s has no field %q, so the API server refuses or drops it", name, v.object.Kind(), field.Key)
	if near := strs.Nearest(field.Key, slices.Sorted(maps.Keys(s.fields))); near != "" {
		f.Fix = "write " + near
	} else {
		f.Severity = finding.Warning
	}
}

// complete refuses a mapping that lacks a field.
func (v *verdict) complete(n *kube.Node, s shape, name string) {
	for key, of := range s.fields {
		if field := n.Get(key); of.required && (field == nil || field.Is(kube.List) && len(field.Children) == 0) {
			v.refuse(edge.Rejected, n.Pos, "%s has no %s", name, key)
		}
	}
	chosen := slices.DeleteFunc(slices.Clone(s.choice), func(key string) bool {
		return n.Get(key) == nil || key == "splits" && len(n.Get(key).Items()) == 0
	})
	if s.choice != nil && len(chosen) != 1 {
		v.refuse(edge.Rejected, n.Nearest(chosen[max(len(chosen)-1, 0):]...), "%s has %d of %s where it needs exactly one", name, len(chosen), strings.Join(s.choice, ", "))
	}
}

// distinct gives a rule that refuses the second item of a list with some key.
func distinct(what string, key func(*verdict, *kube.Node) string, at ...string) func(*verdict, *kube.Node) {
	return func(v *verdict, n *kube.Node) {
		seen := map[string]bool{}
		for _, item := range n.Items() {
			k := key(v, item)
			if seen[k] {
				v.refuse(edge.Rejected, item.Nearest(at...), "the %s %q is listed twice", what, k)
			}
			seen[k] = true
		}
	}
}

func itself(_ *verdict, n *kube.Node) string { return n.Value }

// onlyWith gives a rule for pairs of fields, the first of which needs the second. False counts as absent.
func onlyWith(pairs ...string) func(*verdict, *kube.Node) {
	return func(v *verdict, n *kube.Node) {
		set := func(key string) bool { return n.Get(key) != nil && (!n.Get(key).Is(kube.Bool) || n.Get(key).True()) }
		for pair := range slices.Chunk(pairs, 2) {
			if set(pair[0]) && !set(pair[1]) {
				v.refuse(edge.Rejected, n.Nearest(pair[0]), "%s is set without %s", pair[0], pair[1])
			}
		}
	}
}

// Resource gives the spec of a VirtualServer, a VirtualServerRoute or a Policy, or nil if the controller
// rejects it. An empty string and a status code of 0 are left out, since they stand for absence.
// A spec that is [Unfilled] is not judged, and comes back as it is.
func (g Gate) Resource(o *kube.Object) *kube.Node {
	v, s := &verdict{Gate: g, object: o}, policyShape
	if o.Kind() != "Policy" {
		s = func() shape { return routingShapes()[o.Kind()] }
	}
	spec := o.Get("spec")
	if spec == nil {
		v.refuse(edge.Rejected, o.Pos, "it has no spec")
		return nil
	} else if Unfilled(spec) != nil {
		return spec
	}
	if spec = v.conform(spec, s(), "spec"); v.refused {
		return nil
	}
	return spec
}
