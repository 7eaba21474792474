package pcre

import "slices"

const (
	// baseSteps and stepsPerByte make the step limit of one match. They allow
	// some tens of milliseconds, and more for a subject that is long. The matcher
	// remembers no failures, so that a regex explodes here where it does in PCRE2,
	// whose own limit makes nginx answer 500.
	baseSteps    = 4_000_000
	stepsPerByte = 16
)

// Each group has three slots: the span of its last whole match, and where it was last opened.
const (
	slotStart = iota
	slotEnd
	slotOpened
	slotsPerGroup
)

// A frame is something to do on backtracking.
type frame struct {
	kind  frameKind
	index int32
	value int
}

type frameKind uint8

const (
	retry   frameKind = iota // take the other way from split instruction index, at position value
	restore                  // put value back in slot index
)

// A matcher backtracks through a program. It recurses only into atomic groups and look-arounds.
type matcher struct {
	prog    *Program
	subject string
	slots   []int
	stack   []frame
	steps   int
	limit   int
}

func (p *Program) match(s string) ([]int, error) {
	m := matcher{prog: p, subject: s, limit: baseSteps + stepsPerByte*len(s)}
	for pos := 0; pos <= len(s) && (pos == 0 || !p.anchored); pos++ {
		if !p.anchored && pos < len(s) && !p.first.Has(s[pos]) {
			continue
		}
		if m.slots == nil {
			m.slots = slices.Repeat([]int{-1}, slotsPerGroup*(p.groups+1))
		}
		_, _, ok := m.run(p.attempt, pos)
		if m.steps > m.limit {
			return nil, ErrBudget
		}
		if ok {
			return m.spans(), nil
		}
	}
	return nil, nil
}

// spans packs the slots into the result.
func (m *matcher) spans() []int {
	spans := m.slots[:0]
	for slot := 0; slot < len(m.slots); slot += slotsPerGroup {
		spans = append(spans, m.slots[slot+slotStart], m.slots[slot+slotEnd])
	}
	return spans
}

// run follows the first path from pc that reaches an OpMatch or an OpCommit,
// and returns that instruction and the position there.
func (m *matcher) run(pc int32, pos int) (end int32, at int, ok bool) {
	base := len(m.stack)
	for m.steps++; m.steps <= m.limit; m.steps++ {
		inst := &m.prog.Insts[pc]
		switch inst.Op {
		case OpByte:
			ok = pos < len(m.subject) && inst.Set.Has(m.subject[pos])
			pc, pos = inst.Out, pos+1
		case OpSplit:
			m.stack = append(m.stack, frame{retry, pc, pos})
			pc, ok = inst.Out, true
		case OpMatch, OpCommit:
			m.commit(base)
			return pc, pos, true
		default:
			pc, pos, ok = m.step(inst, pos)
		}
		if !ok {
			if pc, pos, ok = m.backtrack(base); !ok {
				break
			}
		}
	}
	return 0, 0, false
}

// step carries out the instructions that leave no choice behind.
func (m *matcher) step(inst *Inst, pos int) (pc int32, next int, ok bool) {
	switch inst.Op {
	case OpOpen:
		m.set(inst.Arg*slotsPerGroup+slotOpened, pos)
		return inst.Out, pos, true
	case OpClose:
		slot := inst.Arg * slotsPerGroup
		m.set(slot+slotStart, m.slots[slot+slotOpened])
		m.set(slot+slotEnd, pos)
		return inst.Out, pos, true
	case OpAssert:
		return inst.Out, pos, Assertion(inst.Arg).holds(m.subject, pos)
	case OpAtomic:
		pc, next, ok = m.run(inst.Out, pos)
		return m.prog.Insts[pc].Out, next, ok
	case OpBack:
		return inst.Out, pos - int(inst.Arg), pos >= int(inst.Arg)
	case OpBackref:
		return m.backref(inst, pos)
	case OpAhead:
		_, _, ok = m.run(inst.Arg, pos)
	case OpBehind:
		_, _, ok = m.run(m.prog.Behind[inst.Arg], pos)
	case OpIfSet:
		_, ok = m.captured(m.prog.refs[inst.Arg].groups)
	default:
		return 0, 0, false
	}
	if ok {
		return inst.Out, pos, true
	}
	return inst.Alt, pos, true
}

func (m *matcher) set(slot int32, value int) {
	m.stack = append(m.stack, frame{restore, slot, m.slots[slot]})
	m.slots[slot] = value
}

// backtrack unwinds the stack to the latest choice above base.
func (m *matcher) backtrack(base int) (pc int32, pos int, ok bool) {
	for len(m.stack) > base {
		f := m.stack[len(m.stack)-1]
		m.stack = m.stack[:len(m.stack)-1]
		switch f.kind {
		case retry:
			return m.prog.Insts[f.index].Alt, f.value, true
		case restore:
			m.slots[f.index] = f.value
		}
	}
	return 0, 0, false
}

// commit drops the choices above base. Captures can still be undone.
func (m *matcher) commit(base int) {
	kept := slices.DeleteFunc(m.stack[base:], func(f frame) bool { return f.kind != restore })
	m.stack = m.stack[:base+len(kept)]
}

// captured returns the text of the first of the groups that is set.
func (m *matcher) captured(groups []int) (string, bool) {
	for _, group := range groups {
		if slots := m.slots[group*slotsPerGroup:]; slots[slotEnd] >= 0 {
			return m.subject[slots[slotStart]:slots[slotEnd]], true
		}
	}
	return "", false
}

func (m *matcher) backref(inst *Inst, pos int) (pc int32, next int, ok bool) {
	ref := m.prog.refs[inst.Arg]
	text, ok := m.captured(ref.groups)
	if !ok || len(text) > len(m.subject)-pos {
		return 0, 0, false
	}
	if text == "" {
		return inst.Alt, pos, true
	}
	for i, want := range []byte(text) {
		m.steps++
		if got := m.subject[pos+i]; got != want && (!ref.caseless || !isLetter(got) || got^want != 'a'-'A') {
			return 0, 0, false
		}
	}
	return inst.Out, pos + len(text), true
}
