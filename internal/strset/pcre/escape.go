package pcre

import (
	"strconv"
	"strings"
	"unicode"
)

// escape parses what follows a backslash outside a class.
func (p *parser) escape() item {
	if p.accept("N") {
		return p.notNewline()
	}
	if set, ok := p.setEscape(); ok {
		return p.builtin(set)
	}
	if group, ok := p.backrefNumber(); ok {
		return p.backref(reference{group: group})
	}
	switch {
	case p.accept("A"), p.accept("G"):
		return p.anchor(AtStart)
	case p.accept("Z"):
		return p.anchor(AtFinalNewline)
	case p.accept("z"):
		return p.anchor(AtEnd)
	case p.accept("b"):
		return p.anchor(AtBoundary)
	case p.accept("B"):
		return p.anchor(AtNonBoundary)
	case p.accept("C"):
		return p.builtin(anyByte)
	case p.accept("K"):
		if p.looking > 0 {
			p.fail(`\K is not allowed in lookarounds`)
		}
		return item{expr: &expr{kind: exprKeep}}
	case p.accept("R"):
		crlf := concat(oneOf(spans("\r\r")), oneOf(spans("\n\n")))
		return item{atomic(anyOf(crlf, oneOf(vspaceBytes))), single}
	case p.accept("X"):
		cluster := p.giveUp(`\X`)
		cluster.min, cluster.max = 1, wide
		return item{cluster, single}
	case p.accept("g"):
		return p.gReference()
	case p.accept("k"):
		return p.kReference()
	default:
		return p.literal(p.charEscape())
	}
}

// notNewline parses what follows \N.
func (p *parser) notNewline() item {
	if p.utf && p.accept("{U+") {
		return p.literal(p.bracedCode(16))
	}
	if start := p.pos; p.at("{") {
		if _, _, ok := p.counts(); !ok {
			p.fail(`PCRE2 does not support \N{name}`)
		}
		if p.err == nil {
			p.pos = start
		}
	}
	return p.builtin(notNewline)
}

// backrefNumber consumes the digits of \1, unless they are an octal code.
func (p *parser) backrefNumber() (int, bool) {
	start := p.pos
	digits := p.take(isDigit)
	n := decimal(digits)
	if digits != "" && digits[0] != '0' && n < wide && (n < 10 || digits[0] >= '8' || n <= p.lastGroup) {
		return n, true
	}
	p.pos = start
	return 0, false
}

// gReference parses what follows \g.
func (p *parser) gReference() item {
	const malformed = `\g is not followed by a number, or by a name or number in brackets or quotes`
	closing := p.openingDelimiter()
	var ref reference
	group, numbered := p.groupNumber()
	switch {
	case numbered:
		ref.group = group
		p.expect(closing, malformed)
	case closing == "":
		p.fail(malformed)
	default:
		ref.name = p.name(closing)
	}
	if closing == ">" || closing == "'" {
		return p.call(ref)
	}
	if numbered {
		p.nonZero(group)
	}
	return p.backref(ref)
}

// kReference parses what follows \k.
func (p *parser) kReference() item {
	closing := p.openingDelimiter()
	if closing == "" {
		p.fail(`\k is not followed by a braced, angle-bracketed, or quoted name`)
	}
	return p.backref(reference{name: p.name(closing)})
}

// openingDelimiter consumes {, < or ' and returns its partner.
func (p *parser) openingDelimiter() string {
	switch {
	case p.accept("{"):
		return "}"
	case p.accept("<"):
		return ">"
	case p.accept("'"):
		return "'"
	default:
		return ""
	}
}

// setEscape consumes the letter of an escape that stands for a set, such as \d.
func (p *parser) setEscape() (set ByteSet, ok bool) {
	letter := p.peek()
	if !isLetter(letter) || strings.IndexByte("dswhvp", letter|0x20) < 0 {
		return set, false
	}
	p.pos++
	switch letter | 0x20 {
	case 'd':
		set = digitBytes
	case 's':
		set = spaceBytes
	case 'w':
		set = wordBytes
	case 'h':
		set = hspaceBytes
	case 'v':
		set = vspaceBytes
	case 'p':
		set = p.property()
	}
	if !isLower(letter) {
		set = set.complement()
	}
	return set, true
}

// charEscape parses what follows the backslash of an escape that stands for one character.
func (p *parser) charEscape() rune {
	if !p.more() {
		p.fail(`\ at end of pattern`)
		return 0
	}
	if digits := p.digits(8, 3); digits != "" {
		return p.code(digits, 8)
	}
	c := p.char()
	if i := strings.IndexRune("aefnrt", c); i >= 0 {
		return rune("\a\x1b\f\n\r\t"[i])
	}
	switch {
	case c == 'x' && p.accept("{"):
		return p.bracedCode(16)
	case c == 'x':
		digits := p.digits(16, 2)
		if digits == "" {
			p.varies(`\x without digits, which is refused since PCRE2 10.45`)
		}
		return p.code("0"+digits, 16)
	case c == 'o':
		p.expect("{", `missing opening brace after \o`)
		return p.bracedCode(8)
	case c == 'c':
		if c = p.char(); c < ' ' || c > '~' {
			p.fail(`\c must be followed by a printable ASCII character`)
		}
		return unicode.ToUpper(c) ^ 0x40
	case c <= unicode.MaxASCII && isLetter(byte(c)):
		p.fail(`unrecognized escape \` + string(c))
	}
	return c
}

// digits consumes at most limit digits of base 8 or 16.
func (p *parser) digits(base, limit int) string {
	valid, end := "01234567", p.pos+limit
	if base == 16 {
		valid = "0123456789abcdefABCDEF"
	}
	return p.take(func(b byte) bool { return p.pos < end && strings.IndexByte(valid, b) >= 0 })
}

// bracedCode parses the rest of \x{..} or \o{..}.
func (p *parser) bracedCode(base int) rune {
	digits := p.digits(base, len(p.src))
	if digits == "" || !p.accept("}") {
		p.fail(`malformed number in \x{} or \o{}`)
	}
	return p.code(digits, base)
}

func (p *parser) code(digits string, base int) rune {
	n, err := strconv.ParseInt(digits, base, 32)
	if err != nil || n > unicode.MaxRune || n > 0xff && !p.utf {
		p.fail("character code is too large")
		return 0
	}
	return rune(n)
}
