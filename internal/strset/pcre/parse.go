package pcre

import (
	"strings"
	"unicode/utf8"
)

// The limits of PCRE2 as it is built by default.
const (
	maxNesting    = 250
	maxRepeat     = 65535
	maxGroups     = 65535
	maxNameLength = 128
	maxLookbehind = 65535
	// maxOldNameLength was the limit on a name before 10.44.
	maxOldNameLength = 32
	// maxVariableLookbehind bounds a look-behind of varying length, which 10.43 began to accept.
	maxVariableLookbehind = 255
	// maxCodeSize is what two-byte links can span in PCRE2's own compiled form.
	maxCodeSize = 1 << 16
)

// flags are the options that a pattern can switch.
type flags struct {
	caseless, multiline, dotAll, ungreedy bool
	extended, extendedMore                bool
	duplicateNames, noAutoCapture         bool
}

// A parser descends a pattern. The first error sticks and moves it to the end
// of the input, so that every loop stops.
type parser struct {
	src string
	pos int
	err *SyntaxError

	flags   flags
	utf     bool
	quoting bool // between \Q and \E
	nesting int
	looking int // how many look-arounds are open

	lastGroup   int // goes back in a branch reset
	groups      int
	names       []Name
	groupsNamed map[string][]int
	nameOfGroup map[int]string
	references  []reference
	codeSize    int // a lower bound on the bytes of PCRE2's compiled form
	unsupported string
}

func (p *parser) parse() *expr {
	p.leadingOptions()
	tree := anyOf(p.branches(false)...)
	if p.more() {
		p.fail("unmatched closing parenthesis")
	}
	p.resolveReferences()
	p.grow(groupSize + 1)
	return tree
}

func (p *parser) fail(reason string) {
	if p.err == nil {
		p.err = &SyntaxError{Reason: reason, Offset: p.pos}
	}
	p.pos = len(p.src)
}

// giveUp notes valid syntax that cannot be run.
func (p *parser) giveUp(construct string) *expr {
	if p.unsupported == "" {
		p.unsupported = construct
	}
	return &expr{kind: exprOpaque}
}

// varies notes syntax on which releases of PCRE2 differ. As that may keep
// nginx from starting, it outranks any other reason to give up.
func (p *parser) varies(construct string) { p.unsupported = construct }

func (p *parser) more() bool   { return p.pos < len(p.src) }
func (p *parser) rest() string { return p.src[p.pos:] }

// peek returns the next byte, or 0 at the end.
func (p *parser) peek() byte {
	if !p.more() {
		return 0
	}
	return p.src[p.pos]
}

func (p *parser) at(text string) bool { return strings.HasPrefix(p.rest(), text) }

func (p *parser) accept(text string) bool {
	if !p.at(text) {
		return false
	}
	p.pos += len(text)
	return true
}

func (p *parser) expect(text, reason string) {
	if !p.accept(text) {
		p.fail(reason)
	}
}

// take consumes the bytes for which ok holds.
func (p *parser) take(ok func(byte) bool) string {
	start := p.pos
	for p.more() && ok(p.peek()) {
		p.pos++
	}
	return p.src[start:p.pos]
}

// until consumes text up to and including the delimiter, and returns what came before it.
func (p *parser) until(delimiter, reason string) string {
	text, _, found := strings.Cut(p.rest(), delimiter)
	p.pos += len(text) + len(delimiter)
	if !found {
		p.pos = len(p.src)
		p.fail(reason)
	}
	return text
}

// char consumes one character.
func (p *parser) char() rune {
	c, size := rune(p.peek()), 1
	if p.utf {
		c, size = utf8.DecodeRuneInString(p.rest())
	}
	p.pos = min(p.pos+size, len(p.src))
	return c
}

// skipQuoteMarks consumes \Q and \E.
func (p *parser) skipQuoteMarks() {
	for {
		switch {
		case p.accept(`\E`):
			p.quoting = false
		case !p.quoting && p.accept(`\Q`):
			p.quoting = true
		default:
			return
		}
	}
}

// skipIgnored consumes whatever may stand between two items and is not one.
func (p *parser) skipIgnored() {
	for p.skipQuoteMarks(); p.more() && !p.quoting; p.skipQuoteMarks() {
		switch c := p.peek(); {
		case p.flags.extended && (spaceBytes.Has(c) || c == 0x85):
			p.pos++
		case p.flags.extended && c == '#':
			p.take(func(b byte) bool { return b != '\n' })
		case c == '(' && p.accept("(?#"):
			p.until(")", "missing ) after (?# comment")
		default:
			return
		}
	}
}

// branches parses alternatives up to a closing parenthesis. With reset, each
// numbers its groups from the same start.
func (p *parser) branches(reset bool) []*expr {
	first, highest := p.lastGroup, p.lastGroup
	var list []*expr
	for {
		list = append(list, p.sequence())
		highest = max(highest, p.lastGroup)
		if !p.accept("|") {
			p.lastGroup = highest
			return list
		}
		p.grow(branchSize)
		if reset {
			p.lastGroup = first
		}
	}
}

func (p *parser) sequence() *expr {
	var items []*expr
	for p.skipIgnored(); p.more() && (p.quoting || p.peek() != '|' && p.peek() != ')'); p.skipIgnored() {
		before := p.codeSize
		it := p.item()
		if it.shape != unrepeatable {
			it.expr = p.quantified(it, p.codeSize-before)
		}
		items = append(items, it.expr)
	}
	return concat(items...)
}

// An item is an expression as it was written, which decides how it can be repeated.
type item struct {
	expr  *expr
	shape shape
}

type shape uint8

const (
	unrepeatable shape = iota
	single             // PCRE2 repeats it with a counter
	bracketed          // PCRE2 repeats it by copying
	lookaround         // likewise, but never without bound
)

func (p *parser) item() item {
	if p.quoting {
		return p.literal(p.char())
	}
	if _, _, ok := p.bounds(); ok {
		p.fail("quantifier does not follow a repeatable item")
		return item{expr: empty()}
	}
	switch c := p.char(); c {
	case '(':
		return p.group()
	case '[':
		return p.class()
	case '\\':
		return p.escape()
	case '.':
		if p.flags.dotAll {
			return p.builtin(anyByte)
		}
		return p.builtin(notNewline)
	case '^':
		if p.flags.multiline {
			return p.anchor(AtLineStart)
		}
		return p.anchor(AtStart)
	case '$':
		if p.flags.multiline {
			return p.anchor(AtLineEnd)
		}
		return p.anchor(AtFinalNewline)
	default:
		return p.literal(c)
	}
}

func (p *parser) literal(c rune) item {
	var set ByteSet
	set.addRange(c, c)
	if p.flags.caseless {
		set = set.folded()
	}
	p.grow(literalSize)
	return item{oneOf(set), single}
}

func (p *parser) builtin(set ByteSet) item {
	p.grow(1)
	return item{oneOf(set), single}
}

func (p *parser) anchor(a Assertion) item {
	p.grow(1)
	return item{expr: assert(a)}
}
