package strset

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

// A node is a set, and a state of the automaton that recognises it. Nodes are
// interned: building the same term twice gives the same pointer.
type node struct {
	op   op
	kids []*node // in the order of compareNodes
	atom atom
	facts

	hash  uint64 // of the structure, so the same in every Space
	id    uint64
	chain *node // the next with this hash

	// What has been worked out so far.
	classes    *partition
	next       []*node // the derivative for each class
	complement *node
	unfolded   *node
	empty      bool // proved to have no member

	// Stamps by which one operation marks a node, in place of a map.
	listed, visited, assumed uint64
	reachedAt                cost // valid with visited
}

type op uint8

const (
	opAtom op = iota
	opAnd     // with no kids, every string
	opOr      // with no kids, no string
	opNot
)

// facts are known about a set as soon as it is built.
type facts struct {
	nullable bool // it has the empty string
	// estimate guesses the cost of the cheapest member. It only guides the search.
	estimate cost
	// shortest and longest bound the length of every member.
	shortest, longest int
}

// endless is the longest length of a set that may have no longest member.
const endless = math.MaxInt32

func unsized(nullable bool, estimate cost) facts {
	return facts{nullable: nullable, estimate: estimate, longest: endless}
}

// An atom is a set that is not a boolean combination of others. It is
// comparable, or else a listAtom.
type atom interface {
	hash() uint64
	facts(sp *Space) facts
	// classes returns a partition in each class of which all bytes have the same derivative.
	classes(sp *Space) *partition
	// derive returns the strings w for which b+w is in the set.
	derive(sp *Space, b byte) *node
}

// A listAtom is compared by its content.
type listAtom interface{ equal(other atom) bool }

// A tester is an atom that can decide on a string faster than by derivatives.
type tester interface {
	has(sp *Space, w string) bool
}

// leaf returns the node of an atom.
func (sp *Space) leaf(a atom) *node {
	sp.spend(nodeSteps)
	hash := a.hash()
	for n := sp.nodes[hash]; n != nil; n = n.chain {
		if list, ok := a.(listAtom); n.atom == a || ok && list.equal(n.atom) {
			return n
		}
	}
	return sp.intern(&node{atom: a, hash: hash, facts: a.facts(sp)})
}

// compound returns the node of an operator. It does not keep kids.
func (sp *Space) compound(o op, kids []*node, f facts) *node {
	sp.spend(nodeSteps)
	hash := uint64(o)
	for _, kid := range kids {
		hash = mix(hash, kid.hash)
	}
	for n := sp.nodes[hash]; n != nil; n = n.chain {
		if n.op == o && slices.Equal(n.kids, kids) {
			return n
		}
	}
	return sp.intern(&node{op: o, kids: slices.Clone(kids), hash: hash, facts: f})
}

func (sp *Space) intern(n *node) *node {
	if n.nullable {
		n.estimate = 0
	} else {
		n.estimate = max(n.estimate, costOfX)
	}
	sp.lastID++
	n.id, n.chain = sp.lastID, sp.nodes[n.hash]
	sp.nodes[n.hash] = n
	return n
}

// compareNodes orders nodes by structure, so that no answer depends on which was built first.
func compareNodes(a, b *node) int {
	if a.hash != b.hash {
		return cmp.Compare(a.hash, b.hash)
	}
	return cmp.Compare(a.id, b.id)
}

func (sp *Space) constant(value bool) *node {
	if value {
		return sp.all
	}
	return sp.none
}

func (sp *Space) isConstant(n *node) bool { return n == sp.all || n == sp.none }

// classes returns a partition in each class of which all bytes give n the same derivative.
func (sp *Space) classes(n *node) *partition {
	if n.classes == nil {
		p := sp.oneClass
		if n.op == opAtom {
			p = n.atom.classes(sp)
		}
		for _, kid := range n.kids {
			p = sp.meet(p, sp.classes(kid))
		}
		n.classes = p
	}
	return n.classes
}

// derive returns the strings w for which b+w is in n.
func (sp *Space) derive(n *node, b byte) *node {
	if n.next == nil {
		n.next = make([]*node, len(sp.classes(n).best))
		sp.derived = append(sp.derived, n)
	}
	class := n.classes.of[b]
	if n.next[class] == nil {
		n.next[class] = sp.deriveAnew(n, b)
	}
	return n.next[class]
}

func (sp *Space) deriveAnew(n *node, b byte) *node {
	switch n.op {
	case opAtom:
		return n.atom.derive(sp, b)
	case opNot:
		return sp.not(sp.derive(n.kids[0], b))
	default:
		kids, absorbing := make([]*node, 0, fewKids), sp.constant(n.op == opOr)
		for _, kid := range n.kids {
			sp.spend(1)
			d := sp.derive(kid, b)
			if d == absorbing {
				return d
			}
			kids = append(kids, d)
		}
		return sp.combine(n.op, kids)
	}
}

func (sp *Space) after(n *node, prefix string) *node {
	for i := 0; i < len(prefix) && !sp.isConstant(n); i++ {
		n = sp.derive(n, prefix[i])
	}
	return n
}

// has asks each atom on its own, so that it builds no state of their product.
func (sp *Space) has(n *node, w string) bool {
	sp.spend(1)
	switch {
	case w == "":
		return n.nullable
	case n.op == opNot:
		return !sp.has(n.kids[0], w)
	case n.op == opAtom:
		if t, ok := n.atom.(tester); ok {
			return t.has(sp, w)
		}
		sp.spend(len(w) / 4)
		return sp.after(n, w).nullable
	}
	decisive := n.op == opOr
	for _, kid := range n.kids {
		if sp.has(kid, w) == decisive {
			return decisive
		}
	}
	return !decisive
}

// The seeds of the hashes of atoms.
const (
	seedWords uint64 = iota + 1<<32
	seedRanges
	seedLengths
	seedConcat
	seedQuotient
	seedPreimage
	seedDecision
	seedContext
	seedSpan
	seedRegion
)

// mix folds values into a hash. Unlike hash/maphash it is the same in every run.
func mix(hash uint64, values ...uint64) uint64 {
	for _, v := range values {
		hash = (bits.RotateLeft64(hash, 5) ^ v) * 0x9e3779b97f4a7c15
		hash ^= hash >> 29
	}
	return hash
}

func mixString(hash uint64, s string) uint64 {
	for i := range len(s) {
		hash = (hash ^ uint64(s[i])) * 0x100000001b3
	}
	return mix(hash, uint64(len(s)))
}

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// hashOf allows for a node that is absent.
func hashOf(n *node) uint64 {
	if n == nil {
		return 0
	}
	return n.hash
}
