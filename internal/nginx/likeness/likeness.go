// Package likeness weighs whether a text is a config of nginx or of another program. It goes by the
// words alone, so a file with a slip in it still counts.
package likeness

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

const (
	// ClearlyForeign is a likeness that no single slip gives a config of nginx.
	ClearlyForeign = -2
	// decisive is a likeness, either way, after which the rest of a file need not be weighed.
	decisive = 50
)

// Of is negative for a file that reads more like another program's than like nginx's. Many
// programs have blocks called server or http, so it is the words in them that decide.
func Of(directives []*syntax.Directive) int {
	total := 0
	var weigh func([]*syntax.Directive)
	weigh = func(block []*syntax.Directive) {
		for _, d := range block {
			if total >= decisive || total <= -decisive {
				return
			}
			total += evidence(d)
			if !syntax.IsTable(d.Name) {
				weigh(d.Block)
			}
		}
	}
	weigh(directives)
	return total
}

// evidence is positive for a directive that speaks for nginx, and negative for one that speaks against.
func evidence(d *syntax.Directive) int {
	key, assigns := assignment(d)
	switch {
	case assigns && IsDirective(key) && !d.Recovered:
		return 0 // "listen = 80;" is a slip.
	case assigns, strings.HasPrefix(d.Name, "<"), strings.HasPrefix(d.Name, "["):
		return -6
	case d.Recovered && !d.HasBlock && d.End.Line > d.Pos.Line+2:
		return -2 // Line after line without a ";".
	case IsDirective(d.Name):
		return 2
	case !d.HasBlock && !d.Recovered:
		return 0 // It may be a third-party module's.
	case d.Name == "", slices.ContainsFunc(d.Block, marksServer):
		return 0
	}
	return -1
}

func marksServer(d *syntax.Directive) bool { return d.Name == "listen" || d.Name == "server_name" }

// assignment recognises "key = value", "key=value", "key: value" and "key => value".
func assignment(d *syntax.Directive) (key string, ok bool) {
	if len(d.Args) > 0 && d.Name != "location" && slices.Contains([]string{"=", ":", "=>", "+="}, d.Args[0]) {
		return d.Name, true
	}
	if key, _, ok := strings.Cut(d.Name, "="); ok {
		return key, key != "" && !d.HasBlock && (d.Recovered || len(d.Args) == 0)
	}
	return strings.CutSuffix(d.Name, ":")
}

// IsDirective reports whether nginx has a directive of a name, in any block.
func IsDirective(name string) bool {
	_, ok := catalog.Lookup(name, catalog.Anywhere)
	return ok
}
