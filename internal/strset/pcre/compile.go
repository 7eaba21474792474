package pcre

import (
	"fmt"
	"slices"
)

// maxCompileSteps bounds the size of a program, in which counted repeats are
// written out. It admits the largest count on a class: [a-z]{0,65535}.
const maxCompileSteps = 1 << 18

// exits says where to go after an expression. Inside a loop that depends on
// whether this iteration has consumed anything, for an empty one is the last.
type exits struct {
	idle  int32 // if the expression consumed nothing
	moved int32
}

func always(pc int32) exits { return exits{pc, pc} }

// A compiler emits instructions from the end of the pattern to its start.
type compiler struct {
	prog  *Program
	depth uint16
	steps int
	// done keeps the copies made for two kinds of exit from multiplying. It is
	// nil until a loop that can be empty calls for such copies.
	done map[compiled]int32
}

type compiled struct {
	expr *expr
	next exits
}

func compile(tree *expr, groups int) (*Program, error) {
	prog := &Program{groups: groups, anchored: tree.anchored(), Insts: make([]Inst, 0, len(tree.subs)+8)}
	c := compiler{prog: prog}
	whole := &expr{kind: exprCapture, subs: []*expr{tree}}
	prog.attempt = c.expr(whole, always(c.emit(Inst{Op: OpMatch})))
	if c.steps > maxCompileSteps {
		return nil, fmt.Errorf("%w: its repeats are too large to write out", ErrUnsupported)
	}
	prog.Start = prog.attempt
	if !prog.anchored {
		prog.Start = c.split(prog.attempt, 0, false)
		skip := c.emit(Inst{Op: OpByte, Set: &anyByte, Out: prog.Start})
		prog.Insts[prog.Start].Alt = skip
		prog.addFirst(prog.attempt, make([]bool, len(prog.Insts)))
	}
	return prog, nil
}

func (c *compiler) emit(inst Inst) int32 {
	inst.Depth = c.depth
	c.prog.Insts = append(c.prog.Insts, inst)
	return int32(len(c.prog.Insts) - 1)
}

func (c *compiler) split(first, second int32, swap bool) int32 {
	if swap {
		first, second = second, first
	}
	return c.emit(Inst{Op: OpSplit, Out: first, Alt: second})
}

// both applies f to each exit.
func both(next exits, f func(pc int32) int32) exits {
	if next.idle == next.moved {
		return always(f(next.moved))
	}
	return exits{f(next.idle), f(next.moved)}
}

// before compiles e as a prefix of next, and returns the exits of whatever comes before e.
func (c *compiler) before(e *expr, next exits) exits {
	if next.idle == next.moved {
		return always(c.expr(e, next))
	}
	return exits{c.expr(e, next), c.expr(e, always(next.moved))}
}

// expr compiles e and returns its entry.
func (c *compiler) expr(e *expr, next exits) int32 {
	if c.steps++; c.steps > maxCompileSteps {
		return 0
	}
	if e.kind == exprBytes {
		next.idle = next.moved
	}
	pc, ok := c.done[compiled{e, next}]
	if !ok {
		if pc = c.fresh(e, next); c.done != nil {
			c.done[compiled{e, next}] = pc
		}
	}
	return pc
}

func (c *compiler) fresh(e *expr, next exits) int32 {
	switch e.kind {
	case exprBytes:
		if e.set == (ByteSet{}) {
			return c.emit(Inst{Op: OpFail})
		}
		return c.emit(Inst{Op: OpByte, Set: &e.set, Out: next.moved})
	case exprConcat:
		for _, sub := range slices.Backward(e.subs) {
			next = c.before(sub, next)
		}
		return next.idle
	case exprAlternate:
		pc := c.expr(e.subs[len(e.subs)-1], next)
		for _, sub := range slices.Backward(e.subs[:len(e.subs)-1]) {
			pc = c.split(c.expr(sub, next), pc, false)
		}
		return pc
	case exprRepeat:
		return c.repeat(e, next)
	case exprCapture:
		closing := both(next, func(pc int32) int32 { return c.emit(Inst{Op: OpClose, Arg: int32(e.group), Out: pc}) })
		return c.emit(Inst{Op: OpOpen, Arg: int32(e.group), Out: c.expr(e.subs[0], closing)})
	case exprAtomic:
		c.depth++
		body := c.expr(e.subs[0], both(next, func(pc int32) int32 { return c.emit(Inst{Op: OpCommit, Out: pc}) }))
		c.depth--
		return c.emit(Inst{Op: OpAtomic, Out: body})
	case exprAssert:
		return c.emit(Inst{Op: OpAssert, Arg: int32(e.assertion), Out: next.idle})
	case exprKeep:
		return c.emit(Inst{Op: OpOpen, Out: next.idle})
	case exprAhead, exprBehind:
		return c.look(e, next)
	case exprBack:
		return c.emit(Inst{Op: OpBack, Arg: int32(e.min), Out: next.idle})
	case exprIfSet:
		return c.emit(Inst{Op: OpIfSet, Arg: c.reference(e), Out: c.expr(e.subs[0], next), Alt: c.expr(e.subs[1], next)})
	default:
		return c.emit(Inst{Op: OpBackref, Arg: c.reference(e), Out: next.moved, Alt: next.idle})
	}
}

func (c *compiler) reference(e *expr) int32 {
	c.prog.ReadsCaptures = true
	c.prog.refs = append(c.prog.refs, backref{groups: e.refs, caseless: e.caseless})
	return int32(len(c.prog.refs) - 1)
}

func (c *compiler) look(e *expr, next exits) int32 {
	c.depth++
	inst := Inst{Op: OpAhead, Arg: c.expr(e.subs[0], always(c.emit(Inst{Op: OpMatch})))}
	c.depth--
	if e.kind == exprBehind {
		c.prog.Behind = append(c.prog.Behind, inst.Arg)
		inst = Inst{Op: OpBehind, Arg: int32(len(c.prog.Behind) - 1)}
	}
	inst.Out, inst.Alt = c.expr(e.subs[1], next), c.expr(e.subs[2], next)
	return c.emit(inst)
}

// repeat writes out the counted copies as PCRE2 does: x{2,} is xx+, and x{1,3} is x(?:xx?)?.
func (c *compiler) repeat(e *expr, next exits) int32 {
	body, copies, rest := e.subs[0], e.min, next
	if e.max == unbounded {
		rest = c.loop(e, next)
		copies--
	}
	for i := e.min; i < e.max && c.steps <= maxCompileSteps; i++ {
		rest = c.optional(c.before(body, rest), next, e.lazy)
	}
	for i := 0; i < copies && c.steps <= maxCompileSteps; i++ {
		rest = c.before(body, rest)
	}
	return rest.idle
}

func (c *compiler) optional(take, skip exits, lazy bool) exits {
	moved := c.split(take.moved, skip.moved, lazy)
	if take.idle == take.moved && skip.idle == skip.moved {
		return always(moved)
	}
	return exits{c.split(take.idle, skip.idle, lazy), moved}
}

// loop compiles x* if e.min is 0, and otherwise x+.
func (c *compiler) loop(e *expr, next exits) exits {
	body, again := e.subs[0], c.split(0, 0, false)
	var enter exits
	if body.width().min > 0 {
		enter = always(c.expr(body, always(again)))
	} else {
		if c.done == nil {
			c.done = map[compiled]int32{}
		}
		enter = both(next, func(pc int32) int32 { return c.expr(body, exits{idle: pc, moved: again}) })
	}
	inst := &c.prog.Insts[again]
	if inst.Out, inst.Alt = enter.moved, next.moved; e.lazy {
		inst.Out, inst.Alt = inst.Alt, inst.Out
	}
	switch {
	case e.min > 0:
		return enter
	case next.idle == next.moved:
		return always(again)
	default:
		return exits{c.split(enter.idle, next.idle, e.lazy), again}
	}
}

// addFirst adds to p.first the bytes that a path from pc can begin with.
func (p *Program) addFirst(pc int32, seen []bool) {
	for ; !seen[pc]; pc = p.Insts[pc].Out {
		seen[pc] = true
		switch inst := &p.Insts[pc]; inst.Op {
		case OpFail:
			return
		case OpByte:
			p.first = p.first.union(*inst.Set)
			return
		case OpMatch, OpBackref:
			p.first = anyByte
			return
		case OpSplit, OpAhead, OpBehind, OpIfSet:
			p.addFirst(inst.Alt, seen)
		default:
		}
	}
}
