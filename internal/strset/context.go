package strset

import "github.com/ngxproof/ngxproof/internal/strset/pcre"

// A context is what a regex needs to know about the bytes already read. It is
// not a set. It is an atom so that it is interned and its successors are cached.
//
// The contexts of a machine form a list: one for each look-behind, from the
// last to the first, and then one with none.
type context struct {
	last    neighbour // the byte before this position
	heeded  neighbour // the kinds that the program can tell from any other byte
	machine *machine
	index   int32 // in machine.Behind
	behind  *node // the threads of that look-behind, one begun at each position so far
	inner   *node // the rest of the list, which is the context of those threads
}

// A neighbour is a kind of byte, or a set of kinds.
type neighbour uint8

const (
	nothing neighbour = 1 << iota
	newline
	wordByte
)

func kindOf(b byte) neighbour {
	switch {
	case b == '\n':
		return newline
	case pcre.IsWord(b):
		return wordByte
	default:
		return 0
	}
}

// origin returns the context of m at the start of the subject.
func (sp *Space) origin(m *machine) *node {
	var heeded neighbour
	for _, inst := range m.Insts {
		if inst.Op != pcre.OpAssert {
			continue
		}
		switch pcre.Assertion(inst.Arg) {
		case pcre.AtStart:
			heeded |= nothing
		case pcre.AtLineStart:
			heeded |= nothing | newline
		case pcre.AtBoundary, pcre.AtNonBoundary:
			heeded |= wordByte
		default:
		}
	}
	n := sp.leaf(context{last: nothing & heeded, heeded: heeded})
	for index := range m.Behind {
		n = context{machine: m, index: int32(index), behind: sp.none}.onto(sp, n)
	}
	return n
}

// onto puts a before inner, and begins its look-behind once more at that position.
func (a context) onto(sp *Space, inner *node) *node {
	body := a.machine.Behind[a.index]
	begun := thread{machine: a.machine, context: inner, task: task{pc: body, depth: a.machine.Insts[body].Depth, behind: true}}
	a.last, a.inner, a.behind = inner.atom.(context).last, inner, sp.either(sp.thread(begun), a.behind)
	return sp.leaf(a)
}

// lookbehind returns the continuations on which a look-behind holds at this position.
func (a context) lookbehind(sp *Space, index int32) *node {
	for a.index != index {
		a = a.inner.atom.(context)
	}
	return sp.mark(a.behind, markHere)
}

func (a context) hash() uint64 {
	return mix(seedContext, uint64(a.last), uint64(a.heeded), hashOf(a.behind), hashOf(a.inner))
}

func (context) facts(*Space) facts { return facts{} }

func (a context) classes(sp *Space) *partition {
	if a.inner != nil {
		return sp.meet(sp.classes(a.inner), sp.classes(a.behind))
	}
	return sp.partitionBy(int(wordByte)+1, func(b byte) int { return int(kindOf(b) & a.heeded) })
}

func (a context) derive(sp *Space, b byte) *node {
	if a.inner == nil {
		return sp.leaf(context{last: kindOf(b) & a.heeded, heeded: a.heeded})
	}
	a.behind = sp.derive(a.behind, b)
	return a.onto(sp, sp.derive(a.inner, b))
}
