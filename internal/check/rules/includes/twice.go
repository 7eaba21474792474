package includes

import (
	"fmt"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

var includedTwice = &rule.Rule{
	ID:       "included-twice",
	Severity: finding.Warning,
	Doc: `One block includes a file twice, by name, by two globs or by way of another file.

Headers are then sent twice, and servers conflict with themselves. If the file has a directive that may
come only once, nginx does not start, and that is reported as a duplicate.

Remove one of the includes.`,
	Bad: `-- nginx.conf --
events {}
http {
    include conf.d/*.conf;
    include conf.d/headers.conf;
}
-- conf.d/headers.conf --
add_header X-Content-Type-Options nosniff;`,
	Good: `-- nginx.conf --
events {}
http {
    include conf.d/*.conf;
}
-- conf.d/headers.conf --
add_header X-Content-Type-Options nosniff;`,
	Tree: func(pass *rule.Pass, in *dialect.Instance) {
		if len(in.Config.Includes) < 2 {
			return
		}
		graph := sync.OnceValue(in.Config.IncludeGraph)
		checkRepeats(pass, graph, nil, in.Config.Directives)
		for d := range syntax.Walk(in.Config.Directives) {
			if len(d.Block) > 1 && !syntax.IsTable(d.Name) {
				checkRepeats(pass, graph, d, d.Block)
			}
		}
	},
}

// checkRepeats finds the directives that a block holds twice. A file is parsed once, so they are the same value.
func checkRepeats(pass *rule.Pass, graph func() *syntax.IncludeGraph, block *syntax.Directive, directives []*syntax.Directive) {
	seen, files := map[*syntax.Directive]bool{}, map[string]bool{}
	for _, d := range directives {
		if !seen[d] || d.Name == "include" {
			seen[d] = true
		} else if file := graph().FileAt(d.Pos); !files[file] {
			files[file] = true
			reportRepeat(pass, graph(), block, d)
		}
	}
}

func reportRepeat(pass *rule.Pass, graph *syntax.IncludeGraph, block, d *syntax.Directive) {
	at, includes := d.Pos, graph.Into(block, d.Pos)
	for range maxIncludeDepth {
		if len(includes) != 1 {
			break
		}
		at, includes = includes[0].At, graph.Into(block, includes[0].At)
	}
	effect := "so its directives are there twice"
	if len(d.Args) > 0 && (d.Name == "add_header" || strings.HasSuffix(d.Name, "_set_header")) {
		effect = fmt.Sprintf("so %s is sent twice", d.Args[0])
	}
	if len(includes) < 2 { // One of the ways is a link.
		pass.Report(d.Pos, "%s is included twice in one block, %s", d.Pos.File, effect).Fix("remove one of the includes or links that lead to it")
		return
	}
	// Of a name and a glob the name is the one to remove, and of two names the one written in the block itself.
	first, second := includes[0], includes[1]
	if isGlob(second) && !isGlob(first) || graph.Into(block, second.At) != nil && graph.Into(block, first.At) == nil {
		first, second = second, first
	}
	pass.Report(second.At, `"include %s" reads %s twice: "include %s" at %s has it in the same block, %s`, second.Path, graph.FileAt(at), first.Path, first.At, effect).
		Fix("remove one of the includes")
}

// maxIncludeDepth bounds the search for the outermost file that is included twice.
const maxIncludeDepth = 10
