package strset

// A mark tells the threads of a regex something about the position that they are at.
type mark uint8

const (
	markOpen  mark = 1 << iota // the tracked group should start here
	markClose                  // it should end here
	markHere                   // a look-behind is being tested here
)

type marking struct {
	n    *node
	mark mark
}

// mark sets a mark on those threads of a regex's state that heed it.
func (sp *Space) mark(n *node, m mark) *node {
	if marked := sp.marked[marking{n, m}]; marked != nil {
		return marked
	}
	marked := n
	switch a := n.atom.(type) {
	case nil:
		marked = sp.mapKids(n.op, n, func(kid *node) *node { return sp.mark(kid, m) })
	case decision:
		marked = sp.choose(sp.mark(a.test, m), sp.mark(a.yes, m), sp.mark(a.no, m))
	case thread:
		if m == markHere && a.behind || m != markHere && a.group != nil {
			a.marks |= m
			marked = sp.leaf(a)
		}
	}
	sp.marked[marking{n, m}] = marked
	return marked
}

// anywhere, as the number of bytes before a span, lets it start at any position.
const anywhere = -1

// A span is the set of strings that are in inner for some placing of markOpen
// and markClose, of which the next comes after one more byte at least.
type span struct {
	inner *node
	open  bool  // markOpen is placed
	skip  int   // otherwise, the bytes before it
	tail  *node // what may follow markClose
}

// beforeSpan returns the strings that are in inner once both marks are placed.
func (sp *Space) beforeSpan(inner *node, skip int, tail *node) *node {
	if inner == sp.none {
		return inner
	}
	now, later := sp.none, sp.none
	if skip <= 0 {
		now = sp.withinSpan(sp.mark(inner, markOpen), tail)
	}
	if skip != 0 {
		later = sp.leaf(span{inner: inner, skip: skip, tail: tail})
	}
	return sp.or(now, later)
}

// withinSpan returns the strings that are in inner once markClose is placed.
func (sp *Space) withinSpan(inner, tail *node) *node {
	if inner == sp.none {
		return inner
	}
	return sp.or(sp.and(sp.mark(inner, markClose), tail), sp.leaf(span{inner: inner, open: true, tail: tail}))
}

func (a span) hash() uint64 {
	return mix(seedSpan, a.inner.hash, bit(a.open), uint64(a.skip), a.tail.hash)
}

func (a span) facts(*Space) facts { return unsized(false, a.inner.estimate) }

func (a span) classes(sp *Space) *partition { return sp.classes(a.inner) }

func (a span) derive(sp *Space, b byte) *node {
	inner := sp.derive(a.inner, b)
	if a.open {
		return sp.withinSpan(inner, a.tail)
	}
	return sp.beforeSpan(inner, max(a.skip-1, anywhere), a.tail)
}
