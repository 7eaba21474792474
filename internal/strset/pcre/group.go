package pcre

import (
	"slices"
	"strings"
)

const unclosed = "missing closing parenthesis"

// group parses what follows an opening parenthesis.
func (p *parser) group() item {
	switch {
	case p.accept("?"):
		return p.extension()
	case p.at("*") && !p.at("*)"):
		p.pos++
		return p.verb()
	case p.flags.noAutoCapture:
		return p.plain(p.flags)
	default:
		return p.capture("")
	}
}

// extension parses what follows "(?".
func (p *parser) extension() item {
	switch {
	case p.accept("|"):
		return item{anyOf(p.body(p.flags, true)...), bracketed}
	case p.accept(">"):
		return item{atomic(p.plain(p.flags).expr), bracketed}
	case p.accept("="):
		return p.lookahead(false)
	case p.accept("!"):
		return p.lookahead(true)
	case p.accept("<="):
		return p.lookbehind(false)
	case p.accept("<!"):
		return p.lookbehind(true)
	case p.accept("*"):
		p.giveUp("non-atomic assertion")
		return p.lookahead(false)
	case p.accept("<*"):
		p.giveUp("non-atomic assertion")
		return p.lookbehind(false)
	case p.accept("<"), p.accept("P<"):
		return p.capture(p.name(">"))
	case p.accept("'"):
		return p.capture(p.name("'"))
	case p.accept("P="):
		return p.backref(reference{name: p.name(")")})
	case p.accept("&"), p.accept("P>"):
		return p.call(reference{name: p.name(")")})
	case p.accept("R)"):
		return p.call(reference{})
	case p.accept("("):
		return p.conditional()
	case p.accept("C"):
		return p.callout()
	}
	if group, ok := p.groupNumber(); ok {
		p.expect(")", unclosed)
		return p.call(reference{group: group})
	}
	return p.options()
}

// body parses the branches of a group under the given flags, and its closing parenthesis.
func (p *parser) body(inner flags, reset bool) []*expr {
	if p.nesting++; p.nesting > maxNesting {
		p.fail("parentheses are too deeply nested")
	}
	outer := p.flags
	p.flags = inner
	list := p.branches(reset)
	p.expect(")", unclosed)
	p.flags = outer
	p.nesting--
	p.grow(groupSize)
	return list
}

func (p *parser) plain(inner flags) item {
	return item{anyOf(p.body(inner, false)...), bracketed}
}

func (p *parser) capture(name string) item {
	if p.lastGroup++; p.lastGroup > maxGroups {
		p.fail("too many capturing groups")
	}
	group := p.lastGroup
	p.groups = max(p.groups, group)
	if name != "" {
		p.define(name, group)
	}
	p.grow(numberSize)
	return item{&expr{kind: exprCapture, group: group, subs: []*expr{p.plain(p.flags).expr}}, bracketed}
}

func (p *parser) lookBody() []*expr {
	p.looking++
	list := p.body(p.flags, false)
	p.looking--
	return list
}

func (p *parser) lookahead(negated bool) item {
	return item{look(exprAhead, anyOf(p.lookBody()...), negated), lookaround}
}

func (p *parser) lookbehind(negated bool) item {
	list := p.lookBody()
	for i, branch := range list {
		w := branch.width()
		switch {
		case w.min != w.max && w.max > maxVariableLookbehind:
			p.fail("lookbehind assertion is not fixed length")
		case w.min != w.max:
			p.varies("look-behind of varying length, which needs PCRE2 10.43")
		case w.max > maxLookbehind:
			p.fail("lookbehind assertion is too long")
		}
		list[i] = concat(&expr{kind: exprBack, min: w.min}, branch)
	}
	return item{look(exprBehind, anyOf(list...), negated), lookaround}
}

// options parses the rest of (?flags) or (?flags:...).
func (p *parser) options() item {
	f, on, hyphenAllowed := p.flags, true, true
	if p.accept("^") {
		f, hyphenAllowed = flags{ungreedy: f.ungreedy, duplicateNames: f.duplicateNames}, false
	}
	doubled := false
	for p.more() {
		switch c := p.char(); {
		case c == ')':
			p.flags = f
			return item{expr: empty()}
		case c == ':':
			return p.plain(f)
		case c == '-' && hyphenAllowed:
			on, hyphenAllowed = false, false
		case c == 'x':
			doubled = p.accept("x") || doubled
			f.extended, f.extendedMore = on, on && doubled
		case c == 'a' || c == 'r':
			p.varies("(?" + string(c) + "), which needs PCRE2 10.43")
			p.take(func(b byte) bool { return c == 'a' && strings.IndexByte("DSWPT", b) >= 0 })
		case f.named(c) != nil:
			*f.named(c) = on
		default:
			p.pos--
			p.fail("unrecognized character after (? or (?-")
		}
	}
	p.fail(unclosed)
	return item{expr: empty()}
}

// named returns the flag that a letter switches, or nil.
func (f *flags) named(letter rune) *bool {
	switch letter {
	case 'i':
		return &f.caseless
	case 'm':
		return &f.multiline
	case 's':
		return &f.dotAll
	case 'n':
		return &f.noAutoCapture
	case 'U':
		return &f.ungreedy
	case 'J':
		return &f.duplicateNames
	default:
		return nil
	}
}

// conditional parses what follows "(?(".
func (p *parser) conditional() item {
	var test *expr
	define := p.at("DEFINE)")
	if p.at("?") || p.at("*") {
		test = p.assertionCondition()
	} else {
		test = p.groupCondition()
	}
	arms := p.body(p.flags, false)
	switch {
	case define && len(arms) > 1:
		p.fail("DEFINE subpattern contains more than one branch")
	case len(arms) > 2:
		p.fail("conditional subpattern contains more than two branches")
	case len(arms) == 1:
		arms = append(arms, empty())
	}
	if test.kind == exprIfSet {
		test.subs = arms
		return item{test, bracketed}
	}
	if negated := test.subs[1].kind == exprBytes; negated {
		slices.Reverse(arms)
	}
	copy(test.subs[1:], arms)
	return item{test, bracketed}
}

func (p *parser) assertionCondition() *expr {
	if p.accept("?C") {
		p.callout()
		p.expect("(", "assertion expected after (?(?C)")
	}
	p.nesting++
	defer func() { p.nesting-- }()
	if p.nesting <= maxNesting && !p.at("?*") && !p.at("?<*") {
		if it := p.group(); it.shape == lookaround {
			return it.expr
		}
	}
	p.fail("assertion expected after (?(")
	return &expr{kind: exprIfSet}
}

func (p *parser) groupCondition() *expr {
	test := &expr{kind: exprIfSet}
	group, numbered := p.groupNumber()
	switch {
	case numbered:
		p.refer(test, reference{group: p.nonZero(group)})
	case p.accept("DEFINE)"):
		return test
	case p.accept("VERSION>="), p.accept("VERSION="):
		p.giveUp("test of the PCRE2 version")
		p.take(func(b byte) bool { return isDigit(b) || b == '.' })
	case p.accept("R&"):
		p.call(reference{name: p.name("")})
	case p.accept("<"):
		p.refer(test, reference{name: p.name(">")})
	case p.accept("'"):
		p.refer(test, reference{name: p.name("'")})
	default:
		if name := p.name(""); strings.TrimRight(name, "0123456789") == "R" {
			p.call(reference{group: decimal(name[1:])})
		} else {
			p.refer(test, reference{name: name})
		}
	}
	p.expect(")", "missing closing parenthesis for condition")
	return test
}
