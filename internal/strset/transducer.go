package strset

import "slices"

// A Transducer is a deterministic machine that rewrites a string or refuses
// it. It starts in state 0 and should have no more than a few dozen states.
// Both functions must be pure: their results are cached.
type Transducer struct {
	// Step reads one byte.
	Step func(state int, b byte) (next int, out string, ok bool)
	// End is called after the last byte.
	End func(state int) (out string, ok bool)
}

// Preimage returns the strings that t accepts and rewrites to a member of s.
// Pass the same pointer each time, so that the work is shared.
func (s Set) Preimage(t *Transducer) Set {
	tab := s.sp.tables[t]
	if tab == nil {
		tab = &table{machine: t, rows: map[int]*row{}}
		s.sp.tables[t] = tab
	}
	return Set{s.sp, s.sp.preimage(tab.row(0), s.n)}
}

// A table holds the states of a Transducer that have been reached.
type table struct {
	machine *Transducer
	rows    map[int]*row
}

// A row is what a Transducer does in one state.
type row struct {
	table   *table
	hash    uint64
	moves   [256]move
	end     move
	classes *partition // by the next state alone
}

type move struct {
	ok   bool
	next int
	out  string
	row  *row // of next, once it is needed
}

func (t *table) row(state int) *row {
	r := t.rows[state]
	if r != nil {
		return r
	}
	r = &row{table: t, hash: mix(seedPreimage, uint64(state))}
	r.end.out, r.end.ok = t.machine.End(state)
	for b := range r.moves {
		if next, out, ok := t.machine.Step(state, byte(b)); ok {
			r.moves[b] = move{ok: true, next: next, out: out}
			r.hash = mixString(mix(r.hash, uint64(b), uint64(next)), out)
		}
	}
	t.rows[state] = r
	return r
}

// step returns the next row, which is nil if b is refused, and the output.
func (r *row) step(b byte) (*row, string) {
	m := &r.moves[b]
	if m.ok && m.row == nil {
		m.row = r.table.row(m.next)
	}
	return m.row, m.out
}

// preimage is the set of strings that are rewritten, from a state, to a member of inner.
type preimage struct {
	from  *row
	inner *node
}

func (sp *Space) preimage(from *row, inner *node) *node {
	if inner == sp.none {
		return inner
	}
	return sp.leaf(preimage{from, inner})
}

func (a preimage) hash() uint64 { return mix(a.from.hash, a.inner.hash) }

func (a preimage) facts(sp *Space) facts { return unsized(a.has(sp, ""), a.inner.estimate) }

func (a preimage) classes(sp *Space) *partition {
	if a.inner != sp.all {
		return a.groupBytes(sp)
	}
	if a.from.classes == nil {
		a.from.classes = a.groupBytes(sp)
	}
	return a.from.classes
}

// groupBytes puts together the bytes that lead to the same state and the same rest of inner.
func (a preimage) groupBytes(sp *Space) *partition {
	type outcome struct {
		next int
		rest *node
	}
	sp.spend(len(a.from.moves))
	var label [256]int
	outcomes := []outcome{{rest: sp.none}}
	for b := range a.from.moves {
		m := &a.from.moves[b]
		if !m.ok {
			continue
		}
		o := outcome{m.next, sp.after(a.inner, m.out)}
		if o.rest == sp.none {
			continue
		}
		if label[b] = slices.Index(outcomes, o); label[b] < 0 {
			label[b], outcomes = len(outcomes), append(outcomes, o)
		}
	}
	return sp.partitionBy(len(outcomes), func(b byte) int { return label[b] })
}

func (a preimage) derive(sp *Space, b byte) *node {
	next, out := a.from.step(b)
	if next == nil {
		return sp.none
	}
	return sp.preimage(next, sp.after(a.inner, out))
}

func (a preimage) has(sp *Space, w string) bool {
	sp.spend(len(w))
	r, output := a.from, make([]byte, 0, 64)
	for i := range len(w) {
		var out string
		if r, out = r.step(w[i]); r == nil {
			return false
		}
		output = append(output, out...)
	}
	return r.end.ok && (a.inner == sp.all || sp.has(a.inner, string(output)+r.end.out))
}

func (a preimage) unfold(sp *Space) *node {
	return sp.distribute(a.inner, func(n *node) *node { return sp.preimage(a.from, n) })
}
