package container

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// takesVariables reports whether nginx expands variables in a directive. One that is not known may.
func takesVariables(name string) bool {
	spec, known := catalog.Lookup(name, catalog.AnyHTTP)
	return !known || spec.Variables
}

// mentions reports whether a placeholder stands in the words of a directive, and not as "\$" in a regex.
func mentions(d *syntax.Directive, written string) bool {
	words := d.Name + " " + strings.Join(d.Args, " ")
	return strings.Count(words, written) > strings.Count(words, `\`+written)
}

// A variableIndex answers questions about a config. It is built when it is first asked.
type variableIndex struct {
	config  *syntax.Config
	lines   map[source.Pos][]*syntax.Directive
	defined map[string]bool
	inTable map[*syntax.Directive]bool
}

// maxDirectiveLines bounds the lines that are indexed for one directive, whose two ends may come from far apart.
const maxDirectiveLines = 200

// maxDirectivesOnLine bounds the search in a config that is all on one line.
const maxDirectivesOnLine = 1000

func (x *variableIndex) build() {
	if x.lines != nil {
		return
	}
	x.lines, x.defined, x.inTable = map[source.Pos][]*syntax.Directive{}, map[string]bool{}, map[*syntax.Directive]bool{}
	each(x.config.Directives, func(d *syntax.Directive) {
		for line := d.Pos.Line; line <= min(max(d.End.Line, d.Pos.Line), d.Pos.Line+maxDirectiveLines); line++ {
			at := source.Pos{File: d.Pos.File, Line: line}
			x.lines[at] = append(x.lines[at], d)
		}
		for _, row := range d.Block {
			x.inTable[row] = syntax.IsTable(d.Name)
		}
		x.noteDefinitions(d)
	})
}

func (x *variableIndex) noteDefinitions(d *syntax.Directive) {
	define := func(word string) { x.defined[strings.ToLower(strings.Trim(word, "${}"))] = true }
	switch {
	case len(d.Args) == 0:
	case among(d.Name, "map geo split_clients"):
		define(d.Args[len(d.Args)-1])
	case d.Name == "set", d.Name == "js_var", strings.HasSuffix(d.Name, "_set"), strings.HasPrefix(d.Name, "set_") && d.Name != "set_real_ip_from":
		define(d.Args[0])
	}
	if x.inTable[d] && strings.HasPrefix(d.Name, "$") && !strings.HasPrefix(d.Name, "${") { // A row of geoip2.
		define(d.Name)
	}
	for _, word := range append([]string{d.Name}, d.Args...) {
		for _, rest, ok := strings.Cut(word, "(?"); ok; _, rest, ok = strings.Cut(rest, "(?") {
			name := strings.TrimLeft(strings.TrimPrefix(rest, "P"), "<'")
			define(name[:arg.NameLen(name)])
		}
	}
}

// directiveOf gives the directive that a placeholder stands or stood in, or nil.
func (x *variableIndex) directiveOf(u use) *syntax.Directive {
	x.build()
	onLine := x.lines[u.at.WholeLine()]
	i := slices.IndexFunc(onLine[:min(len(onLine), maxDirectivesOnLine)], func(d *syntax.Directive) bool {
		if u.left {
			return mentions(d, u.written)
		}
		return d.Name == u.directive || d.Pos.Line < u.at.Line || x.inTable[d] || u.tool == theShell
	})
	if i < 0 {
		return nil
	}
	return onLine[i]
}

func (x *variableIndex) defines(name string) bool {
	x.build()
	return x.defined[strings.ToLower(name)]
}
