package validate

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// A style says what a "$" means in some text, and so which of them are placeholders for envsubst.
type style int

const (
	// literal text has no variables, so even ${SERVER_PORT} and ${port} are placeholders.
	literal style = iota
	// expanded text has nginx's variables: a placeholder is in upper case and is not one of them.
	expanded
	// code may have variables of its own, so a placeholder must also be in braces.
	code
	// faulty text has nginx's variables but makes no sense with them, as in "return ${STATUS}".
	// A name in upper case and in braces is then a placeholder even if nginx has such a variable.
	faulty
)

func styleOf(spec *catalog.Directive) style {
	switch {
	case spec.Module == "http_perl":
		return code
	case spec.Variables:
		return expanded
	}
	return literal
}

// An unfilled is a directive with what look like placeholders, and the faults that it has if they are not.
type unfilled struct {
	names []string
	style style
	held  []finding.Finding
}

// placeholders gives the names in the words that look like placeholders. Literal text needs no section.
func placeholders(s *section, words []string, st style) []string {
	var names []string
	for _, word := range words {
		for {
			before, after, found := strings.Cut(word, "$")
			if !found {
				break
			}
			after, braced := strings.CutPrefix(after, "{")
			name := after[:arg.NameLen(after)]
			word = after[len(name):]
			// In a regular expression, "\$GLOBALS" is plain text.
			if escaped := strings.HasSuffix(before, `\`); (braced || !escaped) && isPlaceholder(s, name, braced, st) {
				names = append(names, name)
			}
		}
	}
	return names
}

func isPlaceholder(s *section, name string, braced bool, st style) bool {
	switch {
	case st == literal && braced:
		return name != "" && name[0] > '9'
	case !isUpperName(name):
		return false
	case st == literal:
		return name != "HOSTNAME" // server_name takes this one.
	case st == faulty && braced:
		return true
	case st == code && !braced:
		return false
	case s.family == catalog.AnyHTTP:
		return arg.IsPlaceholder(name)
	}
	_, builtin := s.builtin(name)
	return !builtin
}

// hasPlaceholder reports whether a word in which nginx expands no variables holds a placeholder.
func hasPlaceholder(word string) bool { return len(placeholders(nil, []string{word}, literal)) > 0 }

func isUpperName(name string) bool {
	return name != "" && name[0] > '9' && name == strings.ToUpper(name) && name != strings.ToLower(name)
}

// holdIfUnfilled sets aside the findings from the mark on if the words of d hold a placeholder. Only
// the end of the section shows whether it is one, or a variable that the config defines.
func (c *checker) holdIfUnfilled(s *section, d *syntax.Directive, words []string, st style, mark int) {
	if st == expanded && len(c.findings) > mark {
		st = faulty
	}
	names := placeholders(s, words, st)
	if len(names) == 0 {
		return
	}
	u := s.unfilled[d]
	u.names, u.style = append(u.names, names...), st
	for _, f := range c.takeFindings(mark) {
		if f.Rule == ruleReadOnly || f.Rule == ruleRegex { // No placeholder has a part in these.
			c.findings = append(c.findings, f)
		} else {
			u.held = append(u.held, f)
		}
	}
	s.unfilled[d] = u
}

func (s *section) isUnfilled(d *syntax.Directive) bool {
	_, ok := s.unfilled[d]
	return ok
}

// settlePlaceholders gives one warning for each directive with placeholders.
func (c *checker) settlePlaceholders(s *section) {
	for d, u := range s.unfilled {
		names := slices.DeleteFunc(u.names, func(name string) bool { return u.style != literal && s.defined[strings.ToLower(name)] })
		if len(names) == 0 {
			c.findings = append(c.findings, u.held...)
			continue
		}
		slices.Sort(names)
		c.report(finding.Warning, place(d), syntax.RuleUnfilled, "%s is not filled in, so its value is unknown",
			quote("${"+strings.Join(slices.Compact(names), "}, ${")+"}"))
	}
}
