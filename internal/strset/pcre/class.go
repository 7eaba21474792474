package pcre

import "strings"

const invalidRange = "invalid range in character class"

// posixClasses gives the bounds of each [:name:], as spans takes them.
var posixClasses = map[string]string{
	"alnum": "09AZaz", "alpha": "AZaz", "ascii": "\x00\x7f", "blank": "\t\t  ", "cntrl": "\x00\x1f\x7f\x7f",
	"digit": "09", "graph": "!~", "lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "\t\r  ",
	"upper": "AZ", "word": "09AZ__az", "xdigit": "09AFaf",
}

// class parses what follows an opening bracket.
func (p *parser) class() item {
	switch {
	case p.accept("[:<:]]"):
		return p.wordEdge(look(exprAhead, oneOf(wordBytes), false))
	case p.accept("[:>:]]"):
		return p.wordEdge(look(exprBehind, concat(&expr{kind: exprBack, min: 1}, oneOf(wordBytes)), false))
	case posixLength(p.rest()) > 0:
		p.fail("POSIX named classes are supported only within a class")
	}
	p.skipInClass()
	negated := !p.quoting && p.accept("^")
	set := p.classMembers()
	if set.size() > 2 {
		p.grow(classSize)
	} else {
		p.grow(literalSize)
	}
	if negated {
		set = set.complement()
	}
	return item{oneOf(set), single}
}

// wordEdge stands for \b and a look-around. A quantifier applies to the latter alone.
func (p *parser) wordEdge(side *expr) item {
	return item{expr: concat(assert(AtBoundary), p.quantified(item{side, lookaround}, groupSize))}
}

func (p *parser) skipInClass() {
	for p.skipQuoteMarks(); p.flags.extendedMore && !p.quoting && (p.accept(" ") || p.accept("\t")); {
		p.skipQuoteMarks()
	}
}

// classMembers parses up to and including the closing bracket.
func (p *parser) classMembers() ByteSet {
	var chars, named ByteSet // only the first is subject to case
	for first := true; ; first = false {
		if p.skipInClass(); !p.more() {
			p.fail("missing terminating ] for character class")
			break
		}
		if !first && !p.quoting && p.accept("]") {
			break
		}
		if set, ok := p.namedSet(); ok {
			named = named.union(set)
			if p.at("-") && !p.at("-]") && p.rest() != "-" {
				p.fail(invalidRange)
			}
			continue
		}
		chars = chars.union(p.classRange())
	}
	if p.flags.caseless {
		chars = chars.folded()
	}
	return chars.union(named)
}

// classRange parses one character, or two with a hyphen between them.
func (p *parser) classRange() (set ByteSet) {
	lo := p.classChar()
	set.addRange(lo, lo)
	if p.skipInClass(); p.quoting || !p.accept("-") {
		return set
	}
	if p.skipInClass(); !p.more() || !p.quoting && p.at("]") {
		set.addRange('-', '-')
		return set
	}
	if _, ok := p.namedSet(); ok {
		p.fail(invalidRange)
	}
	hi := p.classChar()
	if hi < lo {
		p.fail("range out of order in character class")
	}
	set.addRange(lo, hi)
	return set
}

func (p *parser) classChar() rune {
	switch {
	case p.quoting || !p.accept(`\`):
		return p.char()
	case p.accept("b"):
		return '\b'
	case p.accept("g"):
		return 'g'
	case p.accept("k"):
		p.varies(`\k in a class, which needs PCRE2 10.45`)
		return 'k'
	case p.utf && p.accept("N{U+"):
		return p.bracedCode(16)
	default:
		return p.charEscape()
	}
}

// namedSet consumes a POSIX class or an escape such as \d, if one comes next.
func (p *parser) namedSet() (ByteSet, bool) {
	start := p.pos
	switch {
	case p.quoting:
	case p.accept(`\`):
		if set, ok := p.setEscape(); ok {
			return set, true
		}
	case p.accept("["):
		if length := posixLength(p.rest()); length > 0 {
			return p.posixClass(length), true
		}
	}
	p.pos = start
	return ByteSet{}, false
}

func (p *parser) posixClass(length int) ByteSet {
	text := p.rest()[:length]
	name, negated := strings.CutPrefix(text[1:length-len(":]")], "^")
	bounds, known := posixClasses[name]
	switch {
	case text[0] != ':':
		p.fail("POSIX collating elements are not supported")
	case !known:
		p.fail("unknown POSIX class name")
	default:
		p.pos += length
	}
	set := spans(bounds)
	if p.flags.caseless {
		set = set.folded()
	}
	if negated {
		return set.complement()
	}
	return set
}

// posixLength returns the length of the ":name:]", ".x.]" or "=x=]" that starts s, or 0.
func posixLength(s string) int {
	if s == "" || strings.IndexByte(":.=", s[0]) < 0 {
		return 0
	}
	for i := 1; i+1 < len(s); i++ {
		switch {
		case s[i] == '\\' && (s[i+1] == ']' || s[i+1] == '\\'):
			i++
		case s[i] == ']', s[i] == '[' && s[i+1] == s[0]:
			return 0
		case s[i] == s[0] && s[i+1] == ']':
			return i + 2
		}
	}
	return 0
}
