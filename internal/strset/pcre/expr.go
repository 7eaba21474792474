package pcre

import (
	"fmt"
	"slices"
)

type exprKind uint8

const (
	exprConcat    exprKind = iota // subs in turn; with none, the empty string
	exprAlternate                 // the first of subs that leads to a match
	exprBytes                     // one byte of set
	exprRepeat                    // subs[0], min to max times
	exprCapture                   // subs[0], as group
	exprAtomic                    // subs[0], never backtracked into
	exprAssert                    // assertion
	exprKeep                      // \K
	exprAhead                     // if subs[0] matches here then subs[1], else subs[2]
	exprBehind                    // if subs[0] matches up to here then subs[1], else subs[2]
	exprBack                      // step back by min bytes; starts each branch of a look-behind
	exprIfSet                     // if one of refs is set then subs[0], else subs[1]
	exprBackref                   // the text of the first of refs that is set
	exprOpaque                    // something unsupported, min to max bytes wide
)

// unbounded is the max of a repeat or of a width that has none.
const unbounded = -1

// An expr is a node of a parsed pattern. Flags are already applied, and
// groups that neither capture nor cut are gone.
type expr struct {
	kind      exprKind
	assertion Assertion
	lazy      bool
	caseless  bool // of a back-reference
	group     int
	min, max  int
	set       ByteSet
	refs      []int
	subs      []*expr
}

func empty() *expr                 { return &expr{kind: exprConcat} }
func never() *expr                 { return oneOf(ByteSet{}) }
func oneOf(set ByteSet) *expr      { return &expr{kind: exprBytes, set: set} }
func assert(a Assertion) *expr     { return &expr{kind: exprAssert, assertion: a} }
func atomic(sub *expr) *expr       { return &expr{kind: exprAtomic, subs: []*expr{sub}} }
func concat(subs ...*expr) *expr   { return join(exprConcat, subs) }
func anyOf(options ...*expr) *expr { return join(exprAlternate, options) }

// join makes a concatenation or an alternation, and flattens those within it.
func join(kind exprKind, subs []*expr) *expr {
	if slices.ContainsFunc(subs, func(e *expr) bool { return e.kind == kind }) {
		var flat []*expr
		for _, sub := range subs {
			if sub.kind == kind {
				flat = append(flat, sub.subs...)
			} else {
				flat = append(flat, sub)
			}
		}
		subs = flat
	}
	if len(subs) == 1 {
		return subs[0]
	}
	return &expr{kind: kind, subs: subs}
}

func repeat(sub *expr, lo, hi int, lazy bool) *expr {
	if lo == 1 && hi == 1 {
		return sub
	}
	return &expr{kind: exprRepeat, subs: []*expr{sub}, min: lo, max: hi, lazy: lazy && lo != hi}
}

// look makes a look-ahead or a look-behind.
func look(kind exprKind, body *expr, negated bool) *expr {
	if negated {
		return &expr{kind: kind, subs: []*expr{body, never(), empty()}}
	}
	return &expr{kind: kind, subs: []*expr{body, empty(), never()}}
}

// anchored reports whether e can match only at the start of the subject.
func (e *expr) anchored() bool {
	switch e.kind {
	case exprAssert:
		return e.assertion == AtStart
	case exprConcat, exprCapture, exprAtomic:
		return len(e.subs) > 0 && e.subs[0].anchored()
	case exprAlternate:
		return !slices.ContainsFunc(e.subs, func(sub *expr) bool { return !sub.anchored() })
	default:
		return false
	}
}

// A width bounds the number of bytes that an expression consumes.
type width struct{ min, max int }

// wide stands for every width that is too great to matter.
const wide = 1 << 30

func (w width) or(v width) width { return width{min(w.min, v.min), max(w.max, v.max)} }

func (e *expr) width() width {
	switch e.kind {
	case exprBytes:
		return width{1, 1}
	case exprConcat, exprCapture, exprAtomic:
		var sum width
		for _, sub := range e.subs {
			w := sub.width()
			sum = width{min(sum.min+w.min, wide), min(sum.max+w.max, wide)}
		}
		return sum
	case exprAlternate, exprIfSet:
		return widthOfAny(e.subs)
	case exprAhead, exprBehind:
		return widthOfAny(e.subs[1:])
	case exprRepeat:
		w, times := e.subs[0].width(), e.max
		if times == unbounded {
			times = wide
		}
		return width{min(w.min*e.min, wide), min(w.max*times, wide)}
	case exprBackref:
		return width{0, 1} // not known: a look-behind that holds one is accepted but not run
	case exprOpaque:
		return width{e.min, e.max}
	default:
		return width{}
	}
}

// widthOfAny leaves out the failing arm of an assertion.
func widthOfAny(options []*expr) width {
	w := width{min: wide}
	for _, option := range options {
		if option.kind != exprBytes || option.set != (ByteSet{}) {
			w = w.or(option.width())
		}
	}
	w.min = min(w.min, w.max)
	return w
}

// appendKey appends a text that stands for this tree and no other.
func (e *expr) appendKey(key []byte) []byte {
	switch e.kind {
	case exprBytes:
		return appendSet(key, e.set)
	case exprConcat:
		for _, sub := range e.subs {
			key = sub.appendKey(key)
		}
		return key
	case exprAssert:
		return append(key, assertionKeys[e.assertion]...)
	case exprKeep:
		return append(key, `\K`...)
	case exprRepeat:
		key = fmt.Appendf(e.appendSubs(key, "(?:"), "{%d,%d}", e.min, e.max)
		if e.lazy {
			key = append(key, '?')
		}
		return key
	case exprCapture:
		return e.appendSubs(key, fmt.Sprintf("(?<%d>", e.group))
	case exprAtomic:
		return e.appendSubs(key, "(?>")
	case exprAhead:
		return e.appendSubs(key, "(?=")
	case exprBehind:
		return e.appendSubs(key, "(?<=")
	case exprIfSet:
		return e.appendSubs(key, fmt.Sprintf("(?(%v)", e.refs))
	case exprBackref:
		return fmt.Appendf(key, `\g{%v %t}`, e.refs, e.caseless)
	case exprAlternate:
		return e.appendSubs(key, "(?|")
	default:
		return key
	}
}

var assertionKeys = [...]string{
	AtStart: "^", AtLineStart: "(?m:^)", AtEnd: `\z`, AtFinalNewline: "$", AtLineEnd: "(?m:$)",
	AtBoundary: `\b`, AtNonBoundary: `\B`,
}

func (e *expr) appendSubs(key []byte, opening string) []byte {
	key = append(key, opening...)
	for i, sub := range e.subs {
		if i > 0 {
			key = append(key, ',')
		}
		key = sub.appendKey(key)
	}
	return append(key, ')')
}

func appendSet(key []byte, set ByteSet) []byte {
	if set.size() == 1 {
		return appendByte(key, set.next(0))
	}
	key = append(key, '[')
	for lo := set.next(0); lo < 256; {
		end := set.complement().next(lo)
		key = appendByte(key, lo)
		if end > lo+1 {
			key = appendByte(append(key, '-'), end-1)
		}
		lo = set.next(end)
	}
	return append(key, ']')
}

func appendByte(key []byte, b int) []byte {
	const hex = "0123456789abcdef"
	if IsWord(byte(b)) || b == '/' {
		return append(key, byte(b))
	}
	return append(key, '\\', 'x', hex[b>>4], hex[b&15])
}
