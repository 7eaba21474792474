package pcre

import "slices"

const noSuchGroup = "reference to non-existent subpattern"

// A reference names a group, which may be defined later in the pattern.
type reference struct {
	name   string // or else
	group  int
	from   *expr
	offset int
}

// name consumes the name of a group and the text that must follow it.
func (p *parser) name(terminator string) string {
	name := p.take(func(b byte) bool { return IsWord(b) || p.utf && b >= 0x80 })
	switch {
	case name == "":
		p.fail("subpattern name expected")
	case isDigit(name[0]):
		p.fail("subpattern name must start with a non-digit")
	case len(name) > maxNameLength:
		p.fail("subpattern name is too long")
	case len(name) > maxOldNameLength:
		p.varies("group name of more than 32 bytes, which needs PCRE2 10.44")
	}
	p.expect(terminator, "syntax error in subpattern name (missing terminator?)")
	return name
}

// define gives a group its name.
func (p *parser) define(name string, group int) {
	if p.groupsNamed == nil {
		p.groupsNamed, p.nameOfGroup = map[string][]int{}, map[int]string{}
	}
	namesakes := p.groupsNamed[name]
	switch {
	case len(namesakes) > 0 && namesakes[0] != group && !p.flags.duplicateNames:
		p.fail("two named subpatterns have the same name")
	case slices.Contains(namesakes, group):
	case p.nameOfGroup[group] != "":
		p.fail("different names for subpatterns of the same number are not allowed")
	default:
		p.groupsNamed[name], p.nameOfGroup[group] = append(namesakes, group), name
		p.names = append(p.names, Name{Name: name, Group: group})
	}
}

// groupNumber consumes an absolute or a relative group number, if one comes next.
func (p *parser) groupNumber() (group int, ok bool) {
	start := p.pos
	forward := p.accept("+")
	backward := !forward && p.accept("-")
	digits := p.take(isDigit)
	n := decimal(digits)
	switch {
	case digits == "":
		p.pos = start
		return 0, false
	case n == 0 && (forward || backward):
		p.fail("a relative value of zero is not allowed")
	case forward:
		n += p.lastGroup
	case backward:
		n = p.nonZero(p.lastGroup + 1 - n)
	}
	return n, true
}

// nonZero refuses a reference to the whole match, or to something before it.
func (p *parser) nonZero(group int) int {
	if group <= 0 {
		p.fail(noSuchGroup)
	}
	return group
}

func (p *parser) refer(from *expr, ref reference) {
	ref.from, ref.offset = from, p.pos
	p.references = append(p.references, ref)
	p.grow(1 + numberSize)
}

func (p *parser) backref(ref reference) item {
	e := &expr{kind: exprBackref, caseless: p.flags.caseless}
	p.refer(e, ref)
	return item{e, single}
}

// call stands for a recursion, or a test for one.
func (p *parser) call(ref reference) item {
	e := p.giveUp("recursion")
	p.refer(e, ref)
	return item{e, bracketed}
}

func (p *parser) resolveReferences() {
	for _, ref := range p.references {
		ref.from.refs = []int{ref.group}
		if ref.name != "" {
			ref.from.refs = p.groupsNamed[ref.name]
		}
		if p.err == nil && (len(ref.from.refs) == 0 || ref.group > p.groups) {
			p.pos = ref.offset
			p.fail(noSuchGroup)
		}
	}
}
