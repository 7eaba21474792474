package pcre

import (
	"slices"
	"strings"
)

const (
	// pumps is how often the text of a loop is repeated in a subject that is tried.
	pumps = 40
	// ruinous is a number of steps far past PCRE2's match limit of ten million.
	ruinous = 1e10
	// growth is more than doubling the subject does to any polynomial of a degree up to 13.
	growth = 1e4
	// maxBlowupWork bounds the pairs of instruction and position that one pattern may visit.
	maxBlowupWork = 50_000
)

// Blowup looks for a subject on which a backtracking matcher takes time exponential in its length, and
// whose steps it has counted. Finding none proves nothing: it tries a few subjects for each loop that has
// a choice in it, and none on a pattern with an atomic group, a look-behind or a back-reference.
func (re *Regexp) Blowup() (string, bool) {
	if !re.tree.has((*expr).loopsOverChoice) {
		return "", false
	}
	prog, err := re.Program()
	if err != nil || prog.ReadsCaptures || prog.Behind != nil || re.tree.has(func(e *expr) bool { return e.kind == exprAtomic }) {
		return "", false
	}
	// PCRE2 gives up at once on a subject that lacks the pattern's last literal, so the subjects end in it.
	whole, _ := re.Sample()
	c := counter{prog: prog}
	for _, l := range re.tree.loops(nil, nil) {
		for _, spoiler := range []string{"!", "\n!", "//"} {
			subject := func(n int) string {
				return l.prefix + strings.Repeat(l.pump, n) + spoiler + whole[max(0, len(whole)-1):] + spoiler
			}
			if far := c.count(subject(pumps)); far > ruinous && far > growth*c.count(subject(pumps/2)) && c.work <= maxBlowupWork {
				return subject(pumps), true
			}
		}
	}
	return "", false
}

func (e *expr) loopsOverChoice() bool {
	return e.kind == exprRepeat && e.max == unbounded && e.subs[0].has(func(e *expr) bool {
		return e.kind == exprAlternate || e.kind == exprRepeat && e.min != e.max
	})
}

// A loop is a text that leads into a repeat, and one that goes round it.
type loop struct{ prefix, pump string }

func (e *expr) loops(found []loop, prefix []byte) []loop {
	const variants = 4
	// The fullest text comes first: a run of bare slashes would never reach a location.
	for n := variants - 1; n >= 0 && e.loopsOverChoice(); n-- {
		l := loop{string(prefix), string(e.subs[0].appendSample(nil, n))}
		if l.pump != "" && !slices.Contains(found, l) {
			found = append(found, l)
		}
	}
	for _, sub := range e.subs {
		if found = sub.loops(found, prefix); e.kind == exprConcat && len(prefix) < maxSample {
			prefix = sub.appendSample(slices.Clip(prefix), 0)
		}
	}
	return found
}

// A counter works out the steps that a matcher with no memory would take, without taking them.
type counter struct {
	prog    *Program
	subject string
	known   map[[2]int32]attempt
	work    int
}

type attempt struct {
	steps   float64
	matched bool
}

func (c *counter) count(subject string) float64 {
	c.subject, c.known = subject, map[[2]int32]attempt{}
	return c.try(c.prog.Start, 0).steps
}

func (c *counter) try(pc, pos int32) attempt {
	a, ok := c.known[[2]int32{pc, pos}]
	if ok || c.work > maxBlowupWork {
		return a
	}
	c.work++
	then := func(pc, pos int32) {
		next := c.try(pc, pos)
		a = attempt{a.steps + next.steps, next.matched}
	}
	switch inst := &c.prog.Insts[pc]; inst.Op {
	case OpMatch:
		a.matched = true
	case OpByte:
		if int(pos) < len(c.subject) && inst.Set.Has(c.subject[pos]) {
			then(inst.Out, pos+1)
		}
	case OpSplit:
		if then(inst.Out, pos); !a.matched {
			then(inst.Alt, pos)
		}
	case OpAhead:
		if then(inst.Arg, pos); a.matched {
			then(inst.Out, pos)
		} else {
			then(inst.Alt, pos)
		}
	case OpAssert:
		if Assertion(inst.Arg).holds(c.subject, int(pos)) {
			then(inst.Out, pos)
		}
	case OpOpen, OpClose:
		then(inst.Out, pos)
	}
	a.steps++
	c.known[[2]int32{pc, pos}] = a
	return a
}
