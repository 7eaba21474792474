package strset

import (
	"fmt"
	"slices"

	"github.com/ngxproof/ngxproof/internal/strset/pcre"
)

// A machine is the program of a regex, with what is known about each instruction.
type machine struct {
	*pcre.Program
	source   *pcre.Regexp
	hash     uint64
	prospect []prospect
	groups   map[int]*group
	origin   *node // the context at the start of the subject
	matching *node
}

// A prospect is what lies ahead of one instruction.
type prospect struct {
	// distance is the least cost of a way to the match once a byte has been
	// read, if every other assertion holds.
	distance cost
	// certain says that the whole pattern matches, whatever follows.
	certain bool
	// classes tell apart the bytes that can be read next; nil until needed.
	classes *partition
}

// A group is a capture group of one machine.
type group struct {
	number int
	ahead  []bool // by instruction: the group can be opened from there on
}

func (sp *Space) machine(re *pcre.Regexp) (*machine, error) {
	if m := sp.machines[re.Key()]; m != nil {
		return m, nil
	}
	prog, err := re.Program()
	if err != nil {
		return nil, err
	}
	if prog.ReadsCaptures {
		return nil, fmt.Errorf("%w: back-reference or condition on a group", ErrUnsupported)
	}
	sp.spend(len(prog.Insts))
	m := &machine{Program: prog, source: re, hash: mixString(0, re.Key())}
	m.survey()
	m.origin = sp.origin(m)
	m.matching = sp.thread(thread{machine: m, context: m.origin, task: task{pc: m.Start}})
	sp.machines[re.Key()] = m
	return m, nil
}

// survey fills in the prospects. One pass is enough: an instruction leads to
// a later one only by repeating a loop, which never brings the match nearer.
func (m *machine) survey() {
	m.prospect = slices.Repeat([]prospect{{distance: far}}, len(m.Insts))
	for pc, inst := range m.Insts {
		out, alt, p := m.prospect[inst.Out], m.prospect[inst.Alt], &m.prospect[pc]
		switch inst.Op {
		case pcre.OpFail:
		case pcre.OpMatch:
			p.distance, p.certain = 0, inst.Depth == 0
		case pcre.OpByte:
			p.distance = out.distance.plus(cheapestIn(inst.Set))
		case pcre.OpSplit:
			p.distance, p.certain = min(out.distance, alt.distance), out.certain || alt.certain
		case pcre.OpOpen, pcre.OpClose:
			*p = out
		case pcre.OpAhead:
			p.distance = min(out.distance.plus(m.prospect[inst.Arg].distance), alt.distance)
		case pcre.OpBehind:
			p.distance = min(out.distance, alt.distance)
		default:
			if inst.Op != pcre.OpAssert || pcre.Assertion(inst.Arg) != pcre.AtStart {
				p.distance = out.distance
			}
		}
	}
}

// classes returns a partition that tells apart the bytes that can be read next from pc.
func (m *machine) classes(sp *Space, pc int32) *partition {
	if p := m.prospect[pc].classes; p != nil {
		return p
	}
	p := sp.oneClass
	switch inst := &m.Insts[pc]; inst.Op {
	case pcre.OpFail, pcre.OpMatch:
	case pcre.OpByte:
		p = sp.separate(inst.Set)
	case pcre.OpAhead:
		p = m.classes(sp, inst.Arg)
		fallthrough
	case pcre.OpSplit, pcre.OpBehind:
		p = sp.meet(p, sp.meet(m.classes(sp, inst.Out), m.classes(sp, inst.Alt)))
	case pcre.OpAssert:
		if a := pcre.Assertion(inst.Arg); a == pcre.AtFinalNewline || a == pcre.AtLineEnd {
			p = sp.isolate('\n')
		}
		fallthrough
	default:
		p = sp.meet(p, m.classes(sp, inst.Out))
	}
	m.prospect[pc].classes = p
	return p
}

func (m *machine) group(number int) *group {
	if g := m.groups[number]; g != nil {
		return g
	}
	g := &group{number: number, ahead: make([]bool, len(m.Insts))}
	for changed := true; changed; {
		changed = false
		for pc := range m.Insts {
			if !g.ahead[pc] && g.opensFrom(&m.Insts[pc]) {
				g.ahead[pc], changed = true, true
			}
		}
	}
	if m.groups == nil {
		m.groups = map[int]*group{}
	}
	m.groups[number] = g
	return g
}

func (g *group) opensFrom(inst *pcre.Inst) bool {
	switch inst.Op {
	case pcre.OpFail, pcre.OpMatch:
		return false
	case pcre.OpOpen:
		return g.is(inst.Arg) || g.ahead[inst.Out]
	case pcre.OpAhead:
		return g.ahead[inst.Arg] || g.ahead[inst.Out] || g.ahead[inst.Alt]
	case pcre.OpSplit, pcre.OpBehind:
		return g.ahead[inst.Out] || g.ahead[inst.Alt]
	default:
		return g.ahead[inst.Out]
	}
}

// is reports whether g, which may be nil, has the number.
func (g *group) is(number int32) bool { return g != nil && g.number == int(number) }
