package strset

import "github.com/ngxproof/ngxproof/internal/strset/pcre"

// A thread is the set of continuations on which a regex, resumed at one
// instruction, completes a task.
type thread struct {
	machine *machine
	context *node
	marks   mark // what is known to lie at this very position
	task
}

// A task asks whether some path from pc reaches the end of the pattern, or of
// the enclosing atomic group or look-around at the given depth. With a
// tracker, the first such path must also leave the group as it is wanted.
type task struct {
	pc     int32
	depth  uint16
	behind bool // the end counts only at markHere
	tracker
}

// A tracker follows one capture group along a path. The zero value follows none.
type tracker struct {
	group *group
	want  *node // the texts that the group may have; nil if it must lie between markOpen and markClose
	rest  *node // while the group is open, what it may still consume
	good  bool  // the group is closed or unset, and is as wanted
}

func (t task) at(pc int32) task {
	t.pc = pc
	return t
}

// thread returns the node of t. It drops what can no longer matter, so that equal states meet.
func (sp *Space) thread(t thread) *node {
	inst := &t.machine.Insts[t.pc]
	for (inst.Op == pcre.OpOpen || inst.Op == pcre.OpClose) && !t.group.is(inst.Arg) {
		t.pc, inst = inst.Out, &t.machine.Insts[inst.Out]
	}
	if t.group != nil && !t.group.ahead[t.pc] {
		switch {
		case t.good || t.want != nil && t.rest == sp.all:
			t.tracker = tracker{}
		case t.rest == nil || t.rest == sp.none:
			return sp.none
		}
	}
	if t.group == nil && t.machine.prospect[t.pc].certain {
		return sp.all
	}
	return sp.leaf(t)
}

func (t thread) hash() uint64 {
	hash := mix(t.machine.hash, t.context.hash, uint64(t.pc)<<32|uint64(t.depth)<<16|uint64(t.marks)<<8|bit(t.behind))
	if t.group == nil {
		return hash
	}
	return mix(hash, uint64(t.group.number), hashOf(t.want), hashOf(t.rest), bit(t.good))
}

func (t thread) facts(sp *Space) facts {
	estimate := t.machine.prospect[t.pc].distance
	switch {
	case estimate == far:
		estimate = 0
	case t.rest != nil && t.rest != sp.none:
		estimate = estimate.plus(t.rest.estimate)
	case t.want != nil && !t.good:
		estimate = estimate.plus(t.want.estimate)
	}
	w := walk{sp: sp, from: t, atEnd: true}
	return unsized(w.follow(t.task) == sp.all, estimate)
}

func (t thread) classes(sp *Space) *partition {
	p := sp.meet(t.machine.classes(sp, t.pc), sp.classes(t.context))
	if t.rest != nil {
		p = sp.meet(p, sp.classes(t.rest))
	}
	if t.want != nil && t.group.ahead[t.pc] {
		p = sp.meet(p, sp.classes(t.want))
	}
	return p
}

func (t thread) derive(sp *Space, b byte) *node {
	w := walk{sp: sp, from: t, next: b}
	return w.follow(t.task)
}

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
