package validate

import (
	"errors"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/strset/pcre"
)

// firstWithPCRE2 is the first release that can be built with PCRE2.
var firstWithPCRE2 = catalog.V(1, 21, 5)

// compiled is what the checks need of a regular expression.
type compiled struct {
	names  []pcre.Name
	groups int
	err    error
}

// compile checks a pattern whose named groups do not become variables. Case has no bearing on validity.
func (c *checker) compile(d *syntax.Directive, pattern string) compiled {
	re, ok := c.regexes[pattern]
	if !ok {
		if parsed, err := pcre.Compile(pattern, false); err != nil {
			re.err = err
		} else {
			re = compiled{names: parsed.Names(), groups: parsed.Groups()}
		}
		c.regexes[pattern] = re
	}
	if re.err == nil || hasPlaceholder(pattern) {
		return re
	}
	f := c.fail(d, ruleRegex, "invalid regular expression %s: %v", quote(pattern), re.err)
	if strings.HasPrefix(pattern, "*") {
		f.Fix = `write ".*" for any text`
	}
	if !c.version.AtLeast(firstWithPCRE2) && onlyPCRE2Refuses(re.err) {
		f.Severity = finding.Warning
		f.Message += "; only builds with the old PCRE library take it"
	}
	return re
}

// onlyPCRE2Refuses reports the two slips that the old library reads as plain text, as in "[\w-.]" and "\y".
func onlyPCRE2Refuses(err error) bool {
	e, ok := errors.AsType[*pcre.SyntaxError](err)
	return ok && (strings.HasPrefix(e.Reason, "invalid range") || strings.HasPrefix(e.Reason, "unrecognized escape"))
}

// regex checks a pattern whose named groups become variables.
func (c *checker) regex(s *section, d *syntax.Directive, pattern string) {
	re := c.compile(d, pattern)
	for _, name := range re.names {
		c.define(s, d, name.Name)
	}
	if re.err != nil && c.foreign == "" && strings.Contains(pattern, "(?") {
		c.foreign = "the regular expression at " + place(d).String()
	}
}
