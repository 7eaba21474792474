package pcre

import "strings"

// Sizes in PCRE2's compiled form, in bytes.
const (
	literalSize = 2
	classSize   = 33
	branchSize  = 3
	groupSize   = 6
	numberSize  = 2
)

// grow accounts for compiled code. PCRE2 refuses a pattern that has too much.
func (p *parser) grow(size int) {
	if p.codeSize += size; p.codeSize > maxCodeSize {
		p.fail("regular expression is too large")
	}
}

// quantified applies the quantifier that follows an item of the given size, if there is one.
func (p *parser) quantified(it item, size int) *expr {
	if p.skipIgnored(); p.quoting {
		return it.expr
	}
	lo, hi, ok := p.bounds()
	if !ok {
		return it.expr
	}
	if it.shape == lookaround && hi == unbounded {
		hi = lo + 1
	}
	if it.shape != single {
		optional := max(hi-lo-1, 0)
		p.grow((max(lo, hi, 1)-1)*size + optional*(groupSize+1))
	}
	p.skipIgnored()
	if !p.quoting && p.accept("+") {
		return atomic(repeat(it.expr, lo, hi, false))
	}
	marked := !p.quoting && p.accept("?")
	return repeat(it.expr, lo, hi, marked != p.flags.ungreedy)
}

// bounds consumes a quantifier, if one comes next.
func (p *parser) bounds() (lo, hi int, ok bool) {
	switch p.peek() {
	case '*':
		lo, hi = 0, unbounded
	case '+':
		lo, hi = 1, unbounded
	case '?':
		lo, hi = 0, 1
	case '{':
		return p.counts()
	default:
		return 0, 0, false
	}
	p.pos++
	return lo, hi, true
}

// counts consumes {n}, {n,} or {n,m}. Any other brace is a literal.
func (p *parser) counts() (lo, hi int, ok bool) {
	start := p.pos
	p.pos++
	body := p.take(func(b byte) bool { return isDigit(b) || b == ',' || b == ' ' || b == '\t' })
	from, to, ranged := strings.Cut(body, ",")
	if !p.accept("}") || strings.Contains(to, ",") || strings.Trim(body, ", \t") == "" {
		p.pos = start
		return 0, 0, false
	}
	if from == "" || strings.ContainsAny(body, " \t") {
		p.varies("{" + body + "} is text before PCRE2 10.43 and a quantifier since")
		p.pos = start
		return 0, 0, false
	}
	lo, hi = decimal(from), decimal(to)
	switch {
	case max(lo, hi) > maxRepeat:
		p.fail("number too big in {} quantifier")
	case !ranged:
		return lo, lo, true
	case to == "":
		return lo, unbounded, true
	case lo <= hi:
		return lo, hi, true
	default:
		p.fail("numbers out of order in {} quantifier")
	}
	return 0, 0, true
}

// decimal reads digits. A number beyond every limit is cut down to wide.
func decimal(digits string) int {
	n := 0
	for _, d := range []byte(digits) {
		n = min(n*10+int(d-'0'), wide)
	}
	return n
}
