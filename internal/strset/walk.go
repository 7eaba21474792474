package strset

import "github.com/ngxproof/ngxproof/internal/strset/pcre"

// forksBeforeMemo lets the common, short walk go without a map.
const forksBeforeMemo = 16

// A walk follows a thread along every path up to the next byte. Its results
// are decision diagrams over the threads after that byte, or constants at the end.
type walk struct {
	sp    *Space
	from  thread
	next  byte
	atEnd bool
	forks int
	done  map[task]*node
}

func (w *walk) follow(t task) *node {
	sp := w.sp
	sp.spend(1)
	switch inst := &w.from.machine.Insts[t.pc]; inst.Op {
	case pcre.OpFail:
		return sp.none
	case pcre.OpMatch:
		return sp.constant((t.group == nil || t.good) && (!t.behind || w.from.marks&markHere != 0))
	case pcre.OpByte:
		return w.consume(inst, t)
	case pcre.OpSplit, pcre.OpAhead, pcre.OpBehind:
		return w.fork(inst, t)
	case pcre.OpAssert:
		cond := w.assertion(pcre.Assertion(inst.Arg))
		if cond == sp.none {
			return cond
		}
		return sp.choose(cond, w.follow(t.at(inst.Out)), sp.none)
	case pcre.OpOpen, pcre.OpClose:
		if t.group.is(inst.Arg) {
			t.tracker = w.track(t.tracker, inst.Op == pcre.OpOpen)
		}
		return w.follow(t.at(inst.Out))
	default:
		if inst.Op == pcre.OpCommit && inst.Depth == t.depth {
			return sp.all
		}
		return w.follow(t.at(inst.Out))
	}
}

func (w *walk) consume(inst *pcre.Inst, t task) *node {
	sp := w.sp
	if w.atEnd || !inst.Set.Has(w.next) || t.behind && w.from.marks&markHere != 0 {
		return sp.none
	}
	if t.rest != nil {
		t.rest = sp.derive(t.rest, w.next)
	}
	if t.depth == 0 && w.from.machine.prospect[inst.Out].distance == far {
		return sp.none
	}
	return sp.thread(thread{machine: w.from.machine, context: sp.derive(w.from.context, w.next), task: t.at(inst.Out)})
}

// track opens or closes the tracked group.
func (w *walk) track(t tracker, opening bool) tracker {
	switch {
	case !opening:
		t.rest, t.good = nil, t.rest.nullable && (t.want != nil || w.from.marks&markClose != 0)
	case t.want != nil:
		t.rest, t.good = t.want, false
	default:
		t.rest, t.good = w.sp.constant(w.from.marks&markOpen != 0), false
	}
	return t
}

func (w *walk) assertion(a pcre.Assertion) *node {
	last, sp := w.from.context.atom.(context).last, w.sp
	beforeNewline := !w.atEnd && w.next == '\n'
	switch a {
	case pcre.AtStart:
		return sp.constant(last == nothing)
	case pcre.AtLineStart:
		return sp.constant(last == nothing || last == newline && !w.atEnd)
	case pcre.AtEnd:
		return sp.constant(w.atEnd)
	case pcre.AtLineEnd:
		return sp.constant(w.atEnd || beforeNewline)
	case pcre.AtFinalNewline:
		if beforeNewline {
			return sp.lengths(0, 0)
		}
		return sp.constant(w.atEnd)
	default:
		boundary := (last == wordByte) != (!w.atEnd && pcre.IsWord(w.next))
		return sp.constant(boundary == (a == pcre.AtBoundary))
	}
}

// fork follows an instruction with two ways out. Paths join again, so the result is kept.
func (w *walk) fork(inst *pcre.Inst, t task) *node {
	if w.forks++; w.forks == forksBeforeMemo {
		w.done = map[task]*node{}
	}
	n := w.done[t]
	if n != nil {
		return n
	}
	if inst.Op == pcre.OpSplit {
		n = w.split(inst, t)
	} else {
		n = w.look(inst, t)
	}
	if w.done != nil {
		w.done[t] = n
	}
	return n
}

// split tries both ways. Where it matters which path is first, the second way
// counts only if the first cannot reach the end of the scope that they share.
func (w *walk) split(inst *pcre.Inst, t task) *node {
	sp := w.sp
	first, blocked := w.follow(t.at(inst.Out)), sp.none
	if first == sp.all {
		return first
	}
	second := w.follow(t.at(inst.Alt))
	if second != sp.none && (t.group != nil || inst.Depth != t.depth) {
		blocked = w.follow(task{pc: inst.Out, depth: inst.Depth})
	}
	return sp.either(first, sp.choose(blocked, sp.none, second))
}

func (w *walk) look(inst *pcre.Inst, t task) *node {
	sp, yes := w.sp, t.at(inst.Out)
	if inst.Op == pcre.OpBehind {
		holds := w.from.context.atom.(context).lookbehind(sp, inst.Arg)
		if w.atEnd {
			holds = sp.constant(holds.nullable)
		} else {
			holds = sp.derive(holds, w.next)
		}
		return sp.choose(holds, w.follow(yes), w.follow(t.at(inst.Alt)))
	}
	body := task{pc: inst.Arg, depth: inst.Depth + 1}
	holds, otherwise := w.follow(body), w.follow(t.at(inst.Alt))
	if t.group == nil || !t.group.ahead[body.pc] {
		return sp.choose(holds, w.follow(yes), otherwise)
	}
	// The body may set the group, so the path goes on once for each verdict.
	body.tracker = t.tracker
	good, bad := yes, yes
	good.good, bad.good = true, false
	return sp.choose(holds, sp.choose(w.follow(body), w.follow(good), w.follow(bad)), otherwise)
}
