package validate

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// maxSuggestions bounds the searches for the variable that was meant, each of which reads all names.
const maxSuggestions = 20

// A variableUse is the use of a variable that had no definition yet.
type variableUse struct {
	name string
	at   *syntax.Directive
}

// builtin finds one of nginx's own variables, in any release.
func (s *section) builtin(name string) (catalog.Variable, bool) {
	if s.family == catalog.AnyStream {
		return catalog.LookupStreamVariable(name)
	}
	return catalog.LookupVariable(name)
}

// template checks a text in which nginx expands variables.
func (c *checker) template(s *section, d *syntax.Directive, text string) {
	if !strings.Contains(text, "$") {
		return
	}
	pieces, err := arg.ParseTemplate(text)
	if err != nil {
		c.fail(d, ruleArguments, "%v", err).Fix = `for a literal "$", define one with: geo $dollar { default "$"; }`
	}
	for _, p := range pieces {
		if p.Variable != "" {
			c.useVariable(s, d, p.Variable)
		}
	}
}

// templateArgument checks an argument with variables. nginx compiles some only where a server inherits them.
func (c *checker) templateArgument(u use, text string) {
	s := u.in.section
	if (u.Name == "ssl_certificate" || u.Name == "ssl_certificate_key") && len(placeholders(s, u.Args, expanded)) == 0 {
		return // compileCertificates checks those that a server uses.
	}
	lazy := strings.HasSuffix(u.Name, "_set_header") || strings.HasSuffix(u.Name, "gi_param") || u.Name == "proxy_set_body"
	if !lazy || u.in.context != catalog.HTTP || len(placeholders(s, u.Args, expanded)) > 0 {
		c.template(s, u.Directive, text)
		return
	}
	c.later(func() {
		if s.isInherited(u.Name) {
			c.template(s, u.Directive, text)
		}
	})
}

// isInherited reports whether some server takes the directive from the http block.
func (s *section) isInherited(name string) bool {
	inherited, known := s.inherits[name]
	if !known {
		inherited = slices.ContainsFunc(s.blocks, func(b *block) bool { return b.context == catalog.Server && b.own(name) == nil })
		s.inherits[name] = inherited
	}
	return inherited
}

func (c *checker) useVariable(s *section, d *syntax.Directive, name string) {
	if v, ok := s.builtin(name); (!ok || !c.version.AtLeast(v.Since)) && !s.defined[strings.ToLower(name)] {
		s.pending = append(s.pending, variableUse{name, d})
	}
}

// variableName takes the "$" off an argument that must be one variable.
func (c *checker) variableName(u use, a string) (string, bool) {
	name, ok := strings.CutPrefix(a, "$")
	if !ok || name == "" {
		c.fail(u.Directive, ruleArguments, `invalid variable name %s in %q: it must be "$" and a name`, quote(a), u.Name)
		return "", false
	}
	return name, true
}

// target checks an argument that names a variable to define.
func (c *checker) target(u use, a string) {
	if name, ok := c.variableName(u, a); ok {
		c.define(u.in.section, u.Directive, name)
	}
}

func (c *checker) define(s *section, d *syntax.Directive, name string) {
	s.defined[strings.ToLower(name)] = true
	if v, ok := s.builtin(name); ok && !v.Changeable && c.version.AtLeast(v.Since) && !isOptionalModule(v.Module) {
		c.fail(d, ruleReadOnly, "%s is one of nginx's own variables, and cannot be defined again", quote("$"+name)).Fix = "choose another name"
	}
}

// isOptionalModule reports whether the usual builds lack a module unless it is loaded, so that the
// names of its variables may be free. Users of geoip2 often take those of geoip.
func isOptionalModule(module string) bool { return strings.HasSuffix(module, "_geoip") }

// defineTargets records the variables of a directive whose arguments are not checked.
func (c *checker) defineTargets(u use) {
	for _, name := range u.spec.Defined(u.Directive) {
		u.in.section.defined[strings.ToLower(name)] = true
	}
}

// checkVariables reports the variables that nothing has defined by the end of the section.
func (c *checker) checkVariables(s *section) {
	fixes := map[string]string{}
	names := sync.OnceValue(func() []string {
		return slices.Concat(slices.Sorted(maps.Keys(s.defined)), catalog.VariableNames(s.family))
	})
	for _, p := range s.pending {
		if s.defined[strings.ToLower(p.name)] || isUpperName(strings.Trim(p.name, "{}")) && hasPlaceholder("$"+p.name) {
			continue
		}
		if v, ok := s.builtin(p.name); ok {
			c.tooNew(p.at, "variable "+quote("$"+p.name), v.Since)
			if c.unseen != "" {
				soften(&c.findings[len(c.findings)-1], c.unseen)
			}
			continue
		}
		fix, known := fixes[p.name]
		if !known && len(fixes) < maxSuggestions {
			fix = suggestVariable(p.name, names())
			fixes[p.name] = fix
		}
		f := c.lacks(p.at, ruleUnknownVariable, "unknown variable %s: nothing defines it", quote("$"+p.name))
		if f.Fix = fix; f.Severity == finding.Error && c.foreign != "" {
			soften(f, c.foreign)
		}
	}
}

func suggestVariable(name string, names []string) string {
	switch {
	case arg.NameLen(name) < len(name):
		return "write a single variable here, as $name and with no braces"
	case name[0] <= '9':
		return `numbered captures run from $1 to $9, have no braces, and cannot stand here alone: copy one to a variable with "set", or name the group`
	}
	if meant, ok := closest(name, slices.Values(names)); ok {
		return fmt.Sprintf("write %q", "$"+meant)
	}
	return `define it with "set" or "map"`
}
