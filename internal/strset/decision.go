package strset

import "cmp"

// A decision is a node of an ordered binary decision diagram: the members of
// yes that are in test, and those of no that are not.
//
// The state of a regex is a boolean function of its threads, and each byte
// puts such a function in the place of each thread. Kept as a formula it
// would nest deeper without end. A diagram is canonical, so the states repeat.
type decision struct{ test, yes, no *node }

// asDecision reads any other node as a test of itself.
func (sp *Space) asDecision(n *node) decision {
	if d, ok := n.atom.(decision); ok {
		return d
	}
	return decision{n, sp.all, sp.none}
}

// compareTests orders threads as the pattern does, which keeps the diagrams of priorities small.
func compareTests(a, b *node) int {
	s, _ := a.atom.(thread)
	t, _ := b.atom.(thread)
	if s.pc != t.pc {
		return cmp.Compare(t.pc, s.pc)
	}
	return compareNodes(a, b)
}

func (sp *Space) either(a, b *node) *node { return sp.choose(a, sp.all, b) }

// choose returns the diagram for "if cond then yes else no".
func (sp *Space) choose(cond, yes, no *node) *node {
	if yes == cond {
		yes = sp.all
	}
	if no == cond {
		no = sp.none
	}
	switch {
	case cond == sp.all || yes == no:
		return yes
	case cond == sp.none:
		return no
	case yes == sp.all && no == sp.none:
		return cond
	}
	key := [3]*node{cond, yes, no}
	n := sp.choices[key]
	if n == nil {
		n = sp.chooseAnew(key)
		sp.choices[key] = n
	}
	return n
}

// chooseAnew splits the operands on the first test in any of them.
func (sp *Space) chooseAnew(operands [3]*node) *node {
	sp.spend(nodeSteps)
	var test *node
	for _, n := range operands {
		if t := sp.asDecision(n).test; !sp.isConstant(n) && (test == nil || compareTests(t, test) < 0) {
			test = t
		}
	}
	passed, failed := operands, operands
	for i, n := range operands {
		if d := sp.asDecision(n); d.test == test {
			passed[i], failed[i] = d.yes, d.no
		}
	}
	yes, no := sp.choose(passed[0], passed[1], passed[2]), sp.choose(failed[0], failed[1], failed[2])
	switch {
	case yes == no:
		return yes
	case yes == sp.all && no == sp.none:
		return test
	default:
		return sp.leaf(decision{test, yes, no})
	}
}

func (a decision) hash() uint64 { return mix(seedDecision, a.test.hash, a.yes.hash, a.no.hash) }

func (a decision) facts(*Space) facts {
	taken := a.no
	if a.test.nullable {
		taken = a.yes
	}
	return unsized(taken.nullable, min(a.test.estimate.plus(a.yes.estimate), a.no.estimate))
}

func (a decision) classes(sp *Space) *partition {
	return sp.meet(sp.classes(a.test), sp.meet(sp.classes(a.yes), sp.classes(a.no)))
}

func (a decision) derive(sp *Space, b byte) *node {
	cond := sp.derive(a.test, b)
	switch cond {
	case sp.all:
		return sp.derive(a.yes, b)
	case sp.none:
		return sp.derive(a.no, b)
	default:
		return sp.choose(cond, sp.derive(a.yes, b), sp.derive(a.no, b))
	}
}
