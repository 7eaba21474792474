package validate

import (
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/strset/pcre"
)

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
	if re.err != nil {
		f := c.fail(d, ruleRegex, "invalid regular expression %s: %v", quote(pattern), re.err)
		if strings.HasPrefix(pattern, "*") {
			f.Fix = `write ".*" for any text`
		}
	}
	return re
}

// regex checks a pattern whose named groups become variables.
func (c *checker) regex(s *section, d *syntax.Directive, pattern string) compiled {
	re := c.compile(d, pattern)
	for _, name := range re.names {
		c.define(s, d, name.Name)
	}
	if re.err != nil && c.foreign == "" && strings.Contains(pattern, "(?") {
		c.foreign = "the regular expression at " + place(d).String()
	}
	return re
}
