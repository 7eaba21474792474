package report

import (
	"io/fs"
	"slices"

	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// includeGraph draws which file includes which. A file's own includes are drawn once, where it first occurs.
func (p *page) includeGraph(cfg *syntax.Config) {
	g := graph{page: p, fsys: cfg.Files.FS, includes: map[string][]syntax.Include{}, drawn: map[string]bool{}}
	for _, include := range cfg.Includes {
		g.includes[include.From] = append(g.includes[include.From], include)
	}
	// In a cycle every file is included, so those that are come second.
	for _, included := range []bool{false, true} {
		for _, name := range cfg.Sources {
			if _, is := slices.BinarySearch(cfg.Included, name); is == included && !g.drawn[name] && (!is || g.includes[name] != nil) {
				p.put(strong, name).end()
				g.draw(name, "")
			}
		}
	}
}

type graph struct {
	*page
	fsys     fs.FS
	includes map[string][]syntax.Include
	drawn    map[string]bool
}

func (g graph) draw(name, indent string) {
	g.drawn[name] = true
	for i, include := range g.includes[name] {
		below := g.branch(indent, i == len(g.includes[name])-1)
		g.put(plain, "include "+include.Path).cell(0, faint, include.At.String()+", in "+include.In)
		if len(include.Files) == 0 {
			g.cell(0, unsure, "no file of the source")
		}
		g.end()
		for j, file := range include.Files {
			deeper := g.branch(below, j == len(include.Files)-1)
			g.put(strong, file)
			if origin, _, err := source.Follow(g.fsys, file, nil); err == nil && origin != file {
				file = origin
				g.put(faint, " → "+file)
			}
			if g.drawn[file] {
				g.cell(0, faint, "again").end()
				continue
			}
			g.end()
			g.draw(file, deeper)
		}
	}
}

// branch starts a line, and gives the indent of what hangs below it.
func (g graph) branch(indent string, last bool) string {
	if last {
		g.put(faint, indent+"└── ")
		return indent + "    "
	}
	g.put(faint, indent+"├── ")
	return indent + "│   "
}
