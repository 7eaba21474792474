package validate

import (
	"cmp"
	"fmt"
	"iter"
	"strings"
	"unicode"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// maxStrangers bounds the unknown names in a config, each of which is compared with the whole
// catalog. The largest modules have a few hundred directives.
const maxStrangers = 2000

// A stranger is the verdict on a name that the catalog does not have. Without a cause, it is a third party's.
type stranger struct {
	cause, fix string
	// meant is the directive that it is a near miss of.
	meant string
}

type strangerKey struct {
	name    string
	context catalog.Context
}

func (c *checker) stranger(b *block, d *syntax.Directive) {
	if d.Recovered {
		b.open = true
		return
	}
	if hasPlaceholder(d.Name) {
		c.holdIfUnfilled(b.section, d, []string{d.Name}, literal, len(c.findings))
		c.cannotSee(b, "the placeholder at "+d.Pos.String())
		return
	}
	key := strangerKey{d.Name, b.context}
	s, known := c.strangers[key]
	if !known && len(c.strangers) == maxStrangers {
		c.tooManyStrangers(b, d)
		return
	}
	if !known {
		s = judge(d.Name, b.context)
		c.strangers[key] = s
	}
	if s.meant == "" && isRestOfValue(d, b.previous) {
		s = stranger{cause: fmt.Sprintf(`the ";" before it ends %s`, quote(b.previous.Name)), fix: `put quotes around a value that holds ";", or remove the ";"`}
	}
	if s.cause != "" {
		c.fail(d, ruleUnknownDirective, "unknown directive %s: %s", quote(d.Name), s.cause).Fix = s.fix
		if spec, ok := catalog.Lookup(s.meant, b.context); ok && !spec.ThirdParty {
			meant := *d
			meant.Name = s.meant
			c.skim(use{&meant, spec, b})
		}
		return
	}
	if !known {
		c.report(finding.Info, place(d), ruleThirdParty, "%s is not a directive of nginx; it is taken to be a third-party module's, and is not checked", quote(d.Name))
	}
	b.open = true
	if c.foreign == "" {
		c.foreign = "the module of " + quote(d.Name)
	}
}

func (c *checker) tooManyStrangers(b *block, d *syntax.Directive) {
	if !c.overrun {
		c.fail(d, syntax.RuleLimit, "more than %d different unknown directives, which is the limit: is this an nginx config?", maxStrangers)
	}
	b.open, c.overrun = true, true
}

// isRestOfValue reports a lone word after the ";" of a header on the same line, as in "max-age=60; preload;".
func isRestOfValue(d, previous *syntax.Directive) bool {
	return previous != nil && strings.HasSuffix(previous.Name, "_header") &&
		!d.HasBlock && len(d.Args) == 0 && !strings.Contains(d.Name, "_") &&
		previous.End.Line == d.Pos.Line && previous.End.File == d.Pos.File
}

// cannotSee notes that b holds directives that we cannot read.
func (c *checker) cannotSee(b *block, what string) {
	b.open = true
	c.unseen = cmp.Or(c.unseen, what)
}

// thirdParty notes a directive whose name the catalog has, but not its syntax.
func (c *checker) thirdParty(u use) {
	u.in.open = true
	c.plus = c.plus || u.spec.Module == "plus" && !strings.HasSuffix(u.Name, "_cache_purge")
	if c.foreign == "" && !variablesKnown(u.spec.Module) {
		c.foreign = "the module of " + quote(u.Name)
	}
	c.defineTargets(u)
	c.holdIfUnfilled(u.in.section, u.Directive, u.Args, code, len(c.findings))
}

// variablesKnown reports whether the catalog knows every variable that a third-party module can define.
func variablesKnown(module string) bool {
	switch module {
	case "lua", "njs", "headers_more", "brotli", "zstd", "geoip2", "acme", "fancyindex", "dav_ext", "modsecurity":
		return true
	}
	return false
}

// isStickyModule tells the third-party sticky module's directive from nginx's own, which came later.
func isStickyModule(d *syntax.Directive) bool {
	return d.Name == "sticky" && (len(d.Args) == 0 || strings.Contains(d.Args[0], "="))
}

// judge decides whether a name is a mistake.
func judge(name string, in catalog.Context) stranger {
	if advice := foreignWord(name); advice != "" {
		return stranger{cause: "nginx has no such directive", fix: advice}
	}
	n := arg.NameLen(name)
	meant, near := closestDirective(plain(name), in)
	if n == len(name) && name != "" && name[0] > '9' {
		if !near {
			return judgeGlued(name, in)
		}
		s := stranger{cause: fmt.Sprintf("did you mean %q?", meant), fix: fmt.Sprintf("write %q", meant), meant: meant}
		if strings.EqualFold(name, meant) {
			s.cause = fmt.Sprintf("names are case-sensitive; did you mean %q?", meant)
		}
		return s
	}
	s := stranger{cause: describeOddity(name, n)}
	_, glued := catalog.Lookup(name[:n], in)
	switch {
	case glued && len(plain(name[n:])) > 0 && (name[n] != '-' || !near):
		s.cause += fmt.Sprintf("; did you mean %q?", name[:n])
		s.fix = fmt.Sprintf("put a plain space after %q", name[:n])
	case near:
		s.cause += fmt.Sprintf("; did you mean %q?", meant)
		s.fix, s.meant = fmt.Sprintf("retype it as %q", meant), meant
	case strings.HasPrefix(name, "//") || strings.HasPrefix(name, "/*"):
		s.fix = `start a comment with "#"`
	}
	return s
}

// judgeGlued finds a directive that touches its value, as in "return301" and "gzipon".
func judgeGlued(name string, in catalog.Context) stranger {
	for _, head := range []string{strings.TrimSuffix(name, "on"), strings.TrimSuffix(name, "off"), strings.TrimRight(name, "0123456789")} {
		if spec, ok := catalog.Lookup(head, in); ok && !spec.ThirdParty {
			return stranger{cause: fmt.Sprintf("did you mean %q?", head), fix: fmt.Sprintf("put a space after %q", head)}
		}
	}
	return stranger{}
}

// foreignWord gives advice on a word that belongs elsewhere in a config, or to another language or server.
func foreignWord(name string) string {
	switch strings.ToLower(name) {
	case "else", "elif", "elsif", "elseif":
		return `use a second "if" with the opposite test, or a map`
	case "default", "hostnames", "volatile":
		return `move it into a "map" block`
	case "on", "off", "always", "last", "permanent", "redirect", "default_server":
		return `remove the ";" before it, if it belongs to the directive there`
	case "rewriteengine", "rewritecond", "rewriterule", "rewritebase", "documentroot", "directoryindex", "errordocument", "serveralias":
		return "translate this Apache directive"
	}
	return ""
}

// describeOddity says why no module could have the name, whose first n bytes are letters, digits and underscores.
func describeOddity(name string, n int) string {
	if n == len(name) {
		return "a name must start with a letter"
	}
	switch r := []rune(name[n:])[0]; {
	case r == '\ufeff':
		return "it holds a byte order mark (BOM, U+FEFF)"
	case r == '\u00a0':
		return "it holds a no-break space (NBSP, U+00A0), which nginx does not take for a space"
	case r == unicode.ReplacementChar:
		return fmt.Sprintf("it holds the byte %#x, which is not ASCII", name[n])
	case strings.ContainsRune("“”‘’", r):
		return fmt.Sprintf("it holds a typographic quote (%U)", r)
	case unicode.IsSpace(r) || !unicode.IsGraphic(r):
		return fmt.Sprintf("it holds an invisible character (%U)", r)
	case r > unicode.MaxASCII:
		return fmt.Sprintf("it holds %#U, which is not ASCII", r)
	default:
		return fmt.Sprintf("a name cannot hold %q", string(r))
	}
}

// plain lowers the case of a name, and drops what is invisible or only surrounds it.
func plain(name string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '-':
			return '_'
		case unicode.IsSpace(r) || !unicode.IsGraphic(r) || strings.ContainsRune("“”‘’:\ufffd", r):
			return -1
		case r > unicode.MaxASCII:
			return '?' // A look-alike letter counts as one wrong byte.
		}
		return unicode.ToLower(r)
	}, name)
}

// closestDirective finds the directive that a name is a near miss of, by preference one that may stand here.
func closestDirective(name string, in catalog.Context) (string, bool) {
	if _, ok := catalog.Lookup(name, in); ok {
		return name, true
	}
	// A short name is close to too many others to be judged by directives that are not even allowed here.
	const long = 8
	names := func(within catalog.Context) iter.Seq[string] {
		return func(yield func(string) bool) {
			for d := range catalog.All() {
				if d.Contexts&within != 0 && (!d.ThirdParty || len(d.Name) >= long) && !yield(d.Name) {
					return
				}
			}
		}
	}
	if meant, ok := closest(name, names(in)); ok || len(name) < long {
		return meant, ok
	}
	return closest(name, names(catalog.Anywhere))
}

// closest finds the candidate that the fewest slips of the hand turn into word: one, or two in a long word.
func closest(word string, candidates iter.Seq[string]) (string, bool) {
	const shortest, long = 3, 10
	slips := min(len(word)/shortest, 1)
	if len(word) >= long {
		slips = 2
	}
	word = strings.ToLower(word)
	best, found := "", false
	for candidate := range candidates {
		for slips >= 0 && within(word, strings.ToLower(candidate), slips) {
			best, found = candidate, true
			slips--
		}
	}
	return best, found
}

// within reports whether at most n insertions, deletions, replacements or swaps of neighbours turn a into b.
func within(a, b string, n int) bool {
	if max(len(a)-len(b), len(b)-len(a)) > n {
		return false
	}
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	switch {
	case a == "" || b == "":
		return true
	case n == 0:
		return false
	case len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0] && within(a[2:], b[2:], n-1):
		return true
	}
	return within(a[1:], b[1:], n-1) || within(a[1:], b, n-1) || within(a, b[1:], n-1)
}
