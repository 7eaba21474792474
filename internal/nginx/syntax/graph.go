package syntax

import (
	"slices"
	"sort"

	"github.com/ngxproof/ngxproof/internal/source"
)

// An IncludeGraph tells by which includes a directive came to stand where it does.
type IncludeGraph struct {
	// starts holds the first line of each file that was read, in order.
	starts []fileStart
	byFile map[string][]Include
}

type fileStart struct {
	source.Pos
	name string
}

// IncludeGraph indexes the includes of a config.
func (c *Config) IncludeGraph() *IncludeGraph {
	g := &IncludeGraph{byFile: map[string][]Include{}}
	for _, name := range c.Sources {
		g.starts = append(g.starts, fileStart{c.Files.Origin(name, 1), name})
	}
	slices.SortStableFunc(g.starts, func(a, b fileStart) int { return a.Compare(b.Pos) })
	for _, include := range c.Includes {
		for _, name := range include.Files {
			g.byFile[name] = append(g.byFile[name], include)
		}
	}
	return g
}

// FileAt gives the name in [Files.FS] of the file that holds a place, or "". One manifest may hold many.
func (g *IncludeGraph) FileAt(at source.Pos) string {
	i := sort.Search(len(g.starts), func(i int) bool { return g.starts[i].Compare(at) > 0 })
	if i == 0 || g.starts[i-1].File != at.File {
		return ""
	}
	return g.starts[i-1].name
}

// Into gives the includes that put the directive of a place in a block, which is nil for the main
// context. It gives none for a directive that is written in the block itself.
func (g *IncludeGraph) Into(block *Directive, at source.Pos) []Include {
	return g.into(block, at, map[string]bool{})
}

// into is Into with a note, for each file, of whether it is known to be in the block.
func (g *IncludeGraph) into(block *Directive, at source.Pos, inside map[string]bool) []Include {
	if g.holds(block, at) {
		return nil
	}
	var found []Include
	for _, include := range g.byFile[g.FileAt(at)] {
		if block != nil && include.In != block.Name || block == nil && include.In != string(inMain) {
			continue
		}
		outer := g.FileAt(include.At)
		if _, known := inside[outer]; !known && !g.holds(block, include.At) {
			inside[outer] = false // That ends a cycle.
			inside[outer] = g.into(block, include.At, inside) != nil
		}
		if inside[outer] || g.holds(block, include.At) {
			found = append(found, include)
		}
	}
	return found
}

// holds reports whether a place is written between the braces of a block.
func (g *IncludeGraph) holds(block *Directive, at source.Pos) bool {
	if block == nil || block.Pos.Line == 0 {
		return g.byFile[g.FileAt(at)] == nil
	}
	return at.File == block.Pos.File && block.Pos.Line <= at.Line && at.Line <= block.CloseLine
}
