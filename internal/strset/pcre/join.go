package pcre

import (
	"cmp"
	"slices"
)

// Joined gives the pattern with one more group, the last by number, around two groups and the text
// between them. It gives nil unless they stand side by side at the top of the pattern with exactly
// that text between, so that in every match the new group is first + between + second.
func (re *Regexp) Joined(first int, between string, second int) *Regexp {
	if re.unsupported != "" || re.tree.kind != exprConcat {
		return nil
	}
	items := re.tree.subs
	isGroup := func(group int) func(*expr) bool {
		return func(e *expr) bool { return e.kind == exprCapture && e.group == group }
	}
	start := slices.IndexFunc(items, isGroup(first))
	end := start + len(between) + 1
	if start < 0 || end >= len(items) || !isGroup(second)(items[end]) {
		return nil
	}
	for i, item := range items[start+1 : end] {
		if item.kind != exprBytes || item.set.size() != 1 || !item.set.Has(between[i]) {
			return nil
		}
	}
	group := &expr{kind: exprCapture, group: re.groups + 1, subs: []*expr{concat(items[start : end+1]...)}}
	tree := concat(slices.Concat(items[:start], []*expr{group}, items[end+1:])...)
	return &Regexp{pattern: re.pattern, caseless: re.caseless, tree: tree, groups: re.groups + 1, base: cmp.Or(re.base, re)}
}

// Extends reports whether re is other, or was made from it by Joined, so that it has all its groups.
func (re *Regexp) Extends(other *Regexp) bool { return cmp.Or(re.base, re).Key() == other.Key() }
