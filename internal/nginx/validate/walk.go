package validate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

func (c *checker) walk(b *block, directives []*syntax.Directive) {
	for _, d := range directives {
		spec, ok := catalog.Lookup(d.Name, b.context)
		switch {
		case d.Remark != 0:
			continue
		case !ok:
			c.notHere(b, d)
		case spec.ThirdParty || isStickyModule(d):
			c.thirdParty(use{d, spec, b})
		case d.Recovered:
			c.skim(use{d, spec, b})
		default:
			c.directive(use{d, spec, b})
		}
		b.previous = d
	}
}

// directive checks an official directive that stands in one of its contexts.
func (c *checker) directive(u use) {
	if !u.spec.In(c.version) {
		c.wrongVersion(u)
	}
	if !c.checkShape(u) {
		c.skim(u)
		return
	}
	ignored := u.spec.Ignored != catalog.Version{} && c.version.AtLeast(u.spec.Ignored)
	if first := u.in.add(u.Directive); first != nil && !u.spec.Repeatable && !ignored {
		c.duplicate(u.Directive, first, fmt.Sprintf("%q directive", u.Name))
	}
	mark := len(c.findings)
	if c.checkCount(u) && !ignored {
		c.checkValues(u)
		c.handle(u)
	} else {
		c.defineTargets(u)
	}
	if len(c.findings) > mark {
		c.keepFirstBadArgument(mark)
		c.suspectSemicolon(u, mark)
	}
	c.holdIfUnfilled(u.in.section, u.Directive, u.Args, styleOf(u.spec), mark)
	c.enter(u)
}

// keepFirstBadArgument drops all but the first complaint about the arguments of one directive,
// from which the others mostly follow.
func (c *checker) keepFirstBadArgument(mark int) {
	seen := false
	kept := slices.DeleteFunc(c.findings[mark:], func(f finding.Finding) bool {
		repeated := seen && f.Rule == ruleArguments
		seen = seen || f.Rule == ruleArguments
		return repeated
	})
	c.findings = c.findings[:mark+len(kept)]
}

// skim takes the declarations from a directive that has been refused already, so that its fault is
// not reported again at each of their uses. Its block is checked in full.
func (c *checker) skim(u use) {
	mark, deferred := len(c.findings), len(c.deferred)
	u.in.add(u.Directive)
	c.defineTargets(u)
	if u.spec.MinArgs <= len(u.Args) && len(u.Args) <= u.spec.MaxArgs {
		c.handle(u)
	}
	c.findings, c.deferred = c.findings[:mark], c.deferred[:deferred]
	if u.spec.Block {
		c.enter(u)
	}
}

// enter checks the block of u, if it has one.
func (c *checker) enter(u use) {
	if !u.HasBlock {
		return
	}
	inner := &block{opener: u.Directive, parent: u.in, section: u.in.section, context: innerContext(u)}
	switch inner.context {
	case 0:
		c.table(u)
		return
	case catalog.Events:
		c.events = inner
	case catalog.HTTP, catalog.Stream, catalog.Mail:
		inner.parent, inner.section = nil, newSection(familyOf(inner.context))
		c.sections = append(c.sections, inner.section)
	case catalog.Upstream, catalog.StreamUpstream:
		c.later(func() { c.finishUpstream(inner) })
	case catalog.Location:
		inner.location = readLocation(u.Directive)
		fallthrough
	default:
		inner.section.blocks = append(inner.section.blocks, inner)
	}
	c.walk(inner, u.Block)
	if inner.context == catalog.Server && inner.own("listen") == nil && !inner.open {
		c.listenByDefault(inner)
	}
}

// FirstAt stands between what a duplicate is and the place of the directive that it repeats.
const FirstAt = ": the first is at "

func (c *checker) duplicate(d, first *syntax.Directive, what string) {
	f := c.fail(d, ruleDuplicate, "duplicate %s%s%s", what, FirstAt, place(first))
	if f.Fix = "remove one of them"; d != first {
		return
	}
	f.Message = fmt.Sprintf("duplicate %s: this file is included twice", what)
	f.Fix = "include the file once"
	// nginx stops at the first, and one edit mends them all.
	file := c.includes().FileAt(d.Pos)
	if c.includedTwice[file] {
		c.findings = c.findings[:len(c.findings)-1]
	}
	c.includedTwice[file] = true
}

// checkShape checks that u has a block if, and only if, it should.
func (c *checker) checkShape(u use) bool {
	switch {
	case u.HasBlock == u.spec.Block:
		return true
	case u.spec.Block:
		c.fail(u.Directive, syntax.RuleSyntax, `directive %q has no opening "{"`, u.Name)
	default:
		c.fail(u.Directive, syntax.RuleSyntax, `directive %q is not terminated by ";": it takes no block`, u.Name)
		c.suspectSemicolon(u, len(c.findings)-1)
	}
	return false
}

func (c *checker) checkCount(u use) bool {
	low, high, n := u.spec.MinArgs, u.spec.MaxArgs, len(u.Args)
	if low <= n && n <= high {
		return true
	}
	want := fmt.Sprintf("%d to %d", low, high)
	switch high {
	case 0:
		want = "none"
	case low:
		want = fmt.Sprint(low)
	case catalog.Unlimited:
		want = fmt.Sprintf("at least %d", low)
	}
	f := c.fail(u.Directive, ruleArguments, "invalid number of arguments in %q: it takes %s, and has %d", u.Name, want, n)
	switch {
	case n < low:
	case slices.ContainsFunc(u.Args, func(a string) bool { return strings.ContainsAny(a, "“”‘’") }):
		f.Fix = `replace the typographic quotes with " or '`
	case u.Args[0] == "=":
		f.Fix = `remove the "="`
	case high > 0:
		f.Fix = "put quotes around a value that holds spaces"
	}
	return false
}

// suspectSemicolon looks for the commonest cause of the findings from the mark on: u has swallowed the
// next directive. On one line, only a name with an underscore is taken for that.
func (c *checker) suspectSemicolon(u use, mark int) {
	for i := min(u.spec.MinArgs, len(u.Args)); i < len(u.Args); i++ {
		spec, ok := catalog.Lookup(u.Args[i], u.in.context)
		if !ok || u.Pos.Line == u.End.Line && !strings.Contains(u.Args[i], "_") || u.spec.IsKeyword(u.Args, i) {
			continue
		}
		c.findings = c.findings[:mark+1]
		c.findings[mark].Message += fmt.Sprintf(`; a semicolon is missing, so the %q of line %d swallows %q`, u.Name, u.Pos.Line, u.Args[i])
		c.findings[mark].Fix = fmt.Sprintf(`end the %q of line %d with ";" before %q`, u.Name, u.Pos.Line, u.Args[i])
		head, tail := *u.Directive, *u.Directive
		head.Args, head.HasBlock = u.Args[:i], false
		tail.Name, tail.Args = u.Args[i], u.Args[i+1:]
		c.skim(use{&head, u.spec, u.in})
		if spec.ThirdParty {
			c.defineTargets(use{&tail, spec, u.in})
		} else {
			c.skim(use{&tail, spec, u.in})
		}
		return
	}
}

func (c *checker) wrongVersion(u use) {
	if c.version.AtLeast(u.spec.Since) {
		f := c.fail(u.Directive, ruleVersion, "directive %q was removed in nginx %s, and this is checked for %s", u.Name, u.spec.Until, c.version)
		f.Fix = "remove it"
		if u.Name == "ssl" {
			f.Fix = `remove it and use "listen ... ssl"`
		}
		f.Fix += ", or pass --nginx-version if you run an older nginx"
		return
	}
	mark := len(c.findings)
	c.tooNew(u.Directive, fmt.Sprintf("directive %q", u.Name), u.spec.Since)
	if strings.HasSuffix(u.spec.Module, "_upstream") {
		c.holdForPlus(mark)
	}
}

func (c *checker) tooNew(d *syntax.Directive, what string, since catalog.Version) {
	c.fail(d, ruleVersion, "%s needs nginx %s or later, and this is checked for %s", what, since, c.version).
		Fix = "upgrade nginx, or pass --nginx-version if you run a newer one"
}

// holdForPlus sets aside the findings from the mark on, as ones that NGINX Plus would not have.
func (c *checker) holdForPlus(mark int) { c.plusOnly = append(c.plusOnly, c.takeFindings(mark)...) }

// notHere deals with a name that the catalog does not have in this context.
func (c *checker) notHere(b *block, d *syntax.Directive) {
	family := familyOf(b.context)
	homes, spec := findHomes(d, family)
	if homes == 0 {
		if homes, spec = findHomes(d, catalog.Anywhere); homes == 0 {
			c.stranger(b, d)
			return
		}
	}
	if !d.Recovered {
		f := c.fail(d, ruleContext, "%q is not allowed %s", d.Name, describeContext(b.context))
		f.Fix = "move it to one of: " + homes.String()
		includes := c.includes().Into(b.opener, d.Pos)
		switch {
		case len(includes) > 0:
			f.Message += fmt.Sprintf(`, where "include %s" at %s puts it`, includes[0].Path, includes[0].At)
			f.Fix = "move the include, or this directive, to one of: " + homes.String()
		case d.Name == "if" && b.context&(catalog.ServerIf|catalog.LocationIf) != 0:
			f.Fix = `an "if" cannot be nested: combine the tests with a map`
		case b.opener != nil && b.opener.Pos.Line == 0: // The block is ours, around a fragment.
			f.Fix += fmt.Sprintf("; with no main file, this one is taken to be included in the %q block", b.opener.Name)
		case b.opener != nil && b.opener.Pos.File != d.Pos.File:
			f.Fix += fmt.Sprintf("; this file is included in the %q block at %s", b.opener.Name, b.opener.Pos)
		case b.opener != nil && d.HasBlock && d.Pos.Line > b.opener.Pos.Line && d.Pos.Column == b.opener.Pos.Column:
			f.Fix = fmt.Sprintf(`close the %q block of line %d with "}"`, b.opener.Name, b.opener.Pos.Line)
		}
	}
	if homes&family != 0 {
		c.skim(use{d, spec, b})
	}
}

// findHomes gives the contexts among within where d could stand, and what it is in one of them.
// Of the two directives called "server", it takes the one that has the shape of d.
func findHomes(d *syntax.Directive, within catalog.Context) (homes catalog.Context, spec *catalog.Directive) {
	for one := catalog.Main; one <= catalog.MailServer; one <<= 1 {
		if s, ok := catalog.Lookup(d.Name, one&within); ok && (d.Name != "server" || s.Block == d.HasBlock) {
			homes, spec = homes|one, cmp.Or(spec, s)
		}
	}
	return homes, spec
}

func describeContext(c catalog.Context) string {
	if c == catalog.Main {
		return "at the top level"
	}
	return fmt.Sprintf("in the %q context", c)
}
