package validate

import (
	"fmt"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// maxStatus is the largest code that return and try_files take.
const maxStatus = 999

// A pathKey tells locations apart: "/a" and "^~ /a" are the same, and "= /a" is another.
type pathKey struct {
	path  string
	exact bool
}

// readLocation gives the arguments of a location, or nil if they are not right.
func readLocation(d *syntax.Directive) *arg.Location {
	loc, err := arg.ParseLocation(d.Args)
	if err != nil || d.Recovered {
		return nil
	}
	return &loc
}

func (b *block) isLocation(kind arg.LocationKind) bool {
	return b.location != nil && b.location.Kind == kind
}

func (c *checker) location(u use) {
	loc, err := arg.ParseLocation(u.Args)
	if err != nil {
		c.fail(u.Directive, ruleArguments, "%v", err)
		return
	}
	if loc.Kind == arg.LocationRegex {
		c.regex(u.in.section, u.Directive, loc.Path)
	}
	if u.in.location != nil {
		c.nestedLocation(u, loc, *u.in.location)
	}
	if loc.Kind == arg.LocationRegex || loc.Kind == arg.LocationNamed {
		return
	}
	for b := u.in; b != nil; b = b.parent {
		if b.isLocation(arg.LocationRegex) {
			return // nginx builds no tree of the prefixes in there, and so sees no duplicates.
		}
	}
	key := pathKey{loc.Path, loc.Kind == arg.LocationExact}
	if first := u.in.paths[key]; first != nil {
		c.duplicate(u.Directive, first, "location "+quote(loc.Path))
		return
	}
	if u.in.paths == nil {
		u.in.paths = map[pathKey]*syntax.Directive{}
	}
	u.in.paths[key] = u.Directive
}

func (c *checker) nestedLocation(u use, loc, outer arg.Location) {
	switch {
	case outer.Kind == arg.LocationExact:
		c.fail(u.Directive, ruleContext, "location %s cannot be inside the exact location %s", quote(loc.Path), quote(outer.Path))
	case outer.Kind == arg.LocationNamed:
		c.fail(u.Directive, ruleContext, "location %s cannot be inside the named location %s", quote(loc.Path), quote(outer.Path))
	case loc.Kind == arg.LocationNamed:
		c.fail(u.Directive, ruleContext, "named location %s can only be at the server level", quote(loc.Path))
	case loc.Kind == arg.LocationRegex || strings.HasPrefix(loc.Path, outer.Path) || u.in.section.isUnfilled(u.in.opener):
	default:
		f := c.fail(u.Directive, ruleContext, "location %s is outside location %s, in which it is nested", quote(loc.Path), quote(outer.Path))
		if f.Fix = "move it out"; outer.Kind != arg.LocationRegex {
			f.Fix += ", or start its path with " + quote(outer.Path)
		}
	}
}

// root checks root and alias.
func (c *checker) root(u use) {
	other := "alias"
	if u.Name == other {
		other = "root"
	}
	if first := u.in.own(other); first != nil {
		c.fail(u.Directive, ruleDuplicate, "%q cannot be in one block with the %q at %s", u.Name, other, place(first)).Fix = "remove one of them"
	}
	if u.Name == "alias" && u.in.isLocation(arg.LocationNamed) {
		c.fail(u.Directive, ruleContext, `"alias" cannot be used inside a named location`).Fix = `use "root"`
	}
	for _, name := range []string{"document_root", "realpath_root"} {
		if strings.Contains(u.Args[0], "$"+name) || strings.Contains(u.Args[0], "${"+name+"}") {
			c.fail(u.Directive, ruleArguments, "$%s cannot be used in %q, which sets it", name, u.Name)
		}
	}
}

func (c *checker) errorPage(u use) {
	codes := u.Args[:len(u.Args)-1]
	if answer, ok := strings.CutPrefix(codes[len(codes)-1], "="); ok && len(codes) > 1 {
		if _, valid := number(answer); !valid && answer != "" {
			c.invalid(u, "="+answer, `only a status code may follow the "="`)
		}
		codes = codes[:len(codes)-1]
	}
	for _, code := range codes {
		if n, _ := number(code); n < 300 || n > 599 || n == 499 {
			c.invalid(u, code, "it must be a status code from 300 to 599, and not 499")
		}
	}
}

func (c *checker) tryFiles(u use) {
	last := u.Args[len(u.Args)-1]
	if code, ok := strings.CutPrefix(last, "="); ok {
		if n, ok := number(code); !ok || n > maxStatus {
			c.invalid(u, last, `a status code must follow the "="`)
		}
	}
}

func (c *checker) handleRewrite(u use) {
	switch u.Name {
	case "rewrite":
		c.regex(u.in.section, u.Directive, u.Args[0])
		if u.Args[1] == "" {
			c.fail(u.Directive, ruleArguments, `the replacement of "rewrite" is empty`)
		}
	case "return":
		c.returnCode(u)
	case "if":
		c.condition(u)
	}
}

func (c *checker) returnCode(u use) {
	first := u.Args[0]
	isURL := strings.HasPrefix(first, "http://") || strings.HasPrefix(first, "https://") || strings.HasPrefix(first, "$scheme")
	if n, ok := number(first); ok && n <= maxStatus || isURL && len(u.Args) == 1 {
		c.template(u.in.section, u.Directive, u.Args[len(u.Args)-1])
		return
	}
	f := c.fail(u.Directive, ruleArguments, "invalid return code %s: it must be a number up to %d, or a whole URL on its own", quote(first), maxStatus)
	if strings.HasPrefix(first, "/") {
		f.Fix = fmt.Sprintf("put a status code such as 302 before %s", quote(first))
	}
}

func (c *checker) condition(u use) {
	cond, err := arg.ParseCondition(u.Args)
	if err != nil {
		c.fail(u.Directive, ruleArguments, "%v", err)
		return
	}
	if cond.Variable != "" {
		c.useVariable(u.in.section, u.Directive, cond.Variable)
	}
	if cond.Op == arg.IfMatch {
		c.regex(u.in.section, u.Directive, cond.Operand)
	} else {
		c.template(u.in.section, u.Directive, cond.Operand)
	}
}

// takesURI reports whether a proxy_pass in b may have a URI, which needs a prefix to replace.
func (b *block) takesURI() bool {
	return b.context == catalog.Location && !b.isLocation(arg.LocationRegex) && !b.isLocation(arg.LocationNamed)
}
