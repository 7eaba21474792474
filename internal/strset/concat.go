package strset

import (
	"slices"
	"strings"
)

// concat is each member of left followed by each member of right.
type concat struct{ left, right *node }

func (sp *Space) concat(left, right *node) *node {
	heads, tails := listed(left), listed(right)
	switch {
	case left == sp.none || right == sp.none:
		return sp.none
	case left.nullable && left.longest == 0, left.nullable && right == sp.all:
		return right
	case right.nullable && right.longest == 0, right.nullable && left == sp.all:
		return left
	case len(heads) == 1 && len(tails) == 1:
		return sp.word(heads[0] + tails[0])
	case heads != nil && right == sp.all:
		return sp.words(slices.Clone(heads), true)
	}
	return sp.leaf(concat{left, right})
}

func (a concat) hash() uint64 { return mix(seedConcat, a.left.hash, a.right.hash) }

func (a concat) facts(*Space) facts {
	l, r := a.left.facts, a.right.facts
	return facts{l.nullable && r.nullable, l.estimate.plus(r.estimate), l.shortest + r.shortest, min(l.longest+r.longest, endless)}
}

func (a concat) classes(sp *Space) *partition {
	if !a.left.nullable {
		return sp.classes(a.left)
	}
	return sp.meet(sp.classes(a.left), sp.classes(a.right))
}

func (a concat) derive(sp *Space, b byte) *node {
	within := sp.concat(sp.derive(a.left, b), a.right)
	if !a.left.nullable {
		return within
	}
	return sp.or(within, sp.derive(a.right, b))
}

func (a concat) has(sp *Space, w string) bool {
	if heads := listed(a.left); len(heads) == 1 {
		rest, ok := strings.CutPrefix(w, heads[0])
		return ok && sp.has(a.right, rest)
	}
	if tails := listed(a.right); len(tails) == 1 {
		rest, ok := strings.CutSuffix(w, tails[0])
		return ok && sp.has(a.left, rest)
	}
	if a.left.nullable && sp.has(a.right, w) {
		return true
	}
	return w != "" && sp.after(a.derive(sp, w[0]), w[1:]).nullable
}

func (a concat) unfold(sp *Space) *node {
	switch tails := listed(a.right); {
	case len(listed(a.left)) == 1:
		return sp.distribute(a.right, func(n *node) *node { return sp.concat(a.left, n) })
	case len(tails) == 1:
		return sp.distribute(a.left, func(n *node) *node { return sp.concat(n, a.right) })
	case len(tails) > 1 && a.left == sp.all:
		// The automaton for many suffixes is large, and a question seldom turns on more than one.
		each := make([]*node, len(tails))
		for i, tail := range tails {
			each[i] = sp.concat(sp.all, sp.word(tail))
		}
		return sp.or(each...)
	default:
		return nil
	}
}

// quotient is the set of strings that are in inner once suffix is appended.
type quotient struct {
	inner  *node
	suffix string
}

func (sp *Space) before(n *node, suffix string) *node {
	if suffix == "" || sp.isConstant(n) {
		return n
	}
	list := listed(n)
	if list == nil {
		return sp.leaf(quotient{n, suffix})
	}
	var rests []string
	for _, w := range list {
		if rest, ok := strings.CutSuffix(w, suffix); ok {
			rests = append(rests, rest)
		}
	}
	return sp.words(sorted(rests), false)
}

func (a quotient) hash() uint64 { return mixString(mix(seedQuotient, a.inner.hash), a.suffix) }

func (a quotient) facts(sp *Space) facts { return unsized(a.has(sp, ""), a.inner.estimate) }

func (a quotient) classes(sp *Space) *partition { return sp.classes(a.inner) }

func (a quotient) derive(sp *Space, b byte) *node { return sp.before(sp.derive(a.inner, b), a.suffix) }

func (a quotient) has(sp *Space, w string) bool { return sp.has(a.inner, w+a.suffix) }

func (a quotient) unfold(sp *Space) *node {
	return sp.distribute(a.inner, func(n *node) *node { return sp.before(n, a.suffix) })
}
