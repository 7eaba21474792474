package printer

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// variablesIn yields the names that follow a "$" in a directive, as they are written.
func variablesIn(d *syntax.Directive) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, word := range append([]string{d.Name}, d.Args...) {
			for _, name := range arg.VariablesIn(word) {
				if !yield(name) {
					return
				}
			}
		}
	}
}

// definedIn gives the variables that directives and named groups define, in lower case.
func definedIn(directives []*syntax.Directive) map[string]bool {
	defined := map[string]bool{}
	walk(directives, func(d *syntax.Directive) {
		if spec, ok := catalog.Lookup(d.Name, catalog.AnyHTTP); ok {
			for _, name := range spec.Defined(d) {
				defined[strings.ToLower(name)] = true
			}
		}
		for _, word := range append([]string{d.Name}, d.Args...) {
			for _, rest, ok := strings.Cut(word, "(?"); ok; _, rest, ok = strings.Cut(rest, "(?") {
				if group := strings.TrimPrefix(rest, "P"); strings.HasPrefix(group, "<") || strings.HasPrefix(group, "'") {
					defined[strings.ToLower(group[1:1+arg.NameLen(group[1:])])] = true
				}
			}
		}
	})
	return defined
}

// placeholderIn gives a variable of the directive's that was meant to be filled in before nginx starts.
func placeholderIn(d *syntax.Directive, defined map[string]bool) string {
	for name := range variablesIn(d) {
		if arg.IsPlaceholder(name) && !defined[strings.ToLower(name)] {
			return name
		}
	}
	return ""
}

// undefinedIn gives the variables that the printed directives use and this nginx would not know, and lists each as omitted.
func (out *Printout) undefinedIn(body []*syntax.Directive) []string {
	defined, undefined := definedIn(body), map[string]bool{}
	walk(body, func(d *syntax.Directive) {
		if spec, ok := catalog.Lookup(d.Name, catalog.AnyHTTP); ok && !spec.Variables && !out.printer.objected() {
			return
		}
		for name := range variablesIn(d) {
			if name = strings.ToLower(name); !defined[name] && !undefined[name] && !out.printer.isBuiltIn(name) {
				undefined[name] = true
				out.Omitted = append(out.Omitted, finding.Unknown{Reason: "the sandbox leaves $" + name + " empty, since nothing in it defines that", Pos: d.Pos})
			}
		}
	})
	return slices.Sorted(maps.Keys(undefined))
}

func (p *Printer) isBuiltIn(name string) bool {
	v, ok := catalog.LookupVariable(name)
	return ok && !v.ThirdParty && p.version.AtLeast(v.Since) && !p.unknownVariables[name]
}
