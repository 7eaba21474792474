package strset

import "slices"

// fewKids is how many operands fit in a buffer on the stack.
const fewKids = 16

func (sp *Space) and(kids ...*node) *node { return sp.combine(opAnd, kids) }
func (sp *Space) or(kids ...*node) *node  { return sp.combine(opOr, kids) }

func (sp *Space) not(n *node) *node {
	if n.complement == nil {
		n.complement = sp.compound(opNot, []*node{n}, unsized(!n.nullable, 0))
		n.complement.complement = n
	}
	return n.complement
}

// combine returns the intersection or the union of the operands. It flattens
// and sorts them, which keeps the number of derivatives of a term finite.
func (sp *Space) combine(o op, operands []*node) *node {
	absorbing, stamp := sp.constant(o == opOr), sp.stamp()
	kids := make([]*node, 0, fewKids)
	for i, n := range operands {
		if n == absorbing {
			return n
		}
		flat := operands[i : i+1]
		if n.op == o {
			flat = n.kids
		}
		for _, kid := range flat {
			if kid.listed != stamp {
				kid.listed = stamp
				kids = append(kids, kid)
			}
		}
	}
	sp.spend(len(kids))
	switch {
	case len(kids) == 0:
		return absorbing.complement
	case len(kids) == 1:
		return kids[0]
	case contradictory(o, kids, stamp):
		return absorbing
	}
	f := kids[0].facts
	for _, kid := range kids[1:] {
		f = f.combine(o, kid.facts)
	}
	if f.shortest > f.longest {
		return sp.none
	}
	slices.SortFunc(kids, compareNodes)
	return sp.compound(o, kids, f)
}

// contradictory reports whether the kids, which carry the stamp, hold some x beside its complement.
func contradictory(o op, kids []*node, stamp uint64) bool {
	listed := func(n *node) bool { return n.listed == stamp }
	unlisted := func(n *node) bool { return n.listed != stamp }
	for _, kid := range kids {
		if kid.op != opNot {
			continue
		}
		if x := kid.kids[0]; listed(x) || x.op == o && !slices.ContainsFunc(x.kids, unlisted) {
			return true
		}
	}
	return false
}

func (f facts) combine(o op, g facts) facts {
	if o == opAnd {
		return facts{f.nullable && g.nullable, f.estimate.plus(g.estimate), max(f.shortest, g.shortest), min(f.longest, g.longest)}
	}
	return facts{f.nullable || g.nullable, min(f.estimate, g.estimate), min(f.shortest, g.shortest), max(f.longest, g.longest)}
}

// An unfolder is an atom that may equal a boolean combination of smaller ones.
type unfolder interface {
	// unfold returns that combination, or nil.
	unfold(sp *Space) *node
}

// unfold returns n as an intersection or a union if it can, and otherwise as
// an atom or the complement of one. The search takes sets apart by it.
func (sp *Space) unfold(n *node) *node {
	if n.unfolded == nil {
		n.unfolded = sp.unfoldAnew(n)
	}
	return n.unfolded
}

func (sp *Space) unfoldAnew(n *node) *node {
	if u, ok := n.atom.(unfolder); ok {
		if parts := u.unfold(sp); parts != nil {
			return sp.unfold(parts)
		}
	}
	if n.op != opNot {
		return n
	}
	switch inner := sp.unfold(n.kids[0]); inner.op {
	case opAnd:
		return sp.unfold(sp.mapKids(opOr, inner, sp.not))
	case opOr:
		return sp.unfold(sp.mapKids(opAnd, inner, sp.not))
	default:
		return sp.not(inner)
	}
}

func (sp *Space) mapKids(o op, n *node, f func(*node) *node) *node {
	kids := make([]*node, len(n.kids))
	for i, kid := range n.kids {
		kids[i] = f(kid)
	}
	return sp.combine(o, kids)
}

// distribute returns f(n) as a combination of f over the parts of n, or nil
// if n has none. f must be the preimage under a partial function.
func (sp *Space) distribute(n *node, f func(*node) *node) *node {
	switch n = sp.unfold(n); {
	case len(n.kids) == 0:
		return nil
	case n.op == opNot:
		return sp.and(f(sp.all), sp.not(f(n.kids[0])))
	default:
		return sp.mapKids(n.op, n, f)
	}
}
