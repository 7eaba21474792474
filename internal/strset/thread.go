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

// unfold splits a whole pattern into its cases, so that two long lists can be compared entry by entry.
func (t thread) unfold(sp *Space) *node {
	if t.machine.matching.atom != atom(t) {
		return nil
	}
	var cases []*node
	for _, re := range t.machine.source.Cases() {
		m, err := sp.machine(re)
		if err != nil {
			return nil
		}
		cases = append(cases, m.matching)
	}
	if cases == nil {
		return nil
	}
	return sp.or(cases...)
}
