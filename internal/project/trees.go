package project

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/parallel"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A unit is a tree of nginx files that has been read but not validated.
type unit struct {
	name  string
	scope syntax.Scope
	// files are one main file, or fragments in the order in which they are read.
	files []string

	config   *syntax.Config
	findings []finding.Finding
}

func (u *unit) read(reader *syntax.Reader) *unit {
	u.config, u.findings = reader.Load(u.scope, u.files...)
	return u
}

func loadUnits(ctx context.Context, reader *syntax.Reader, units []*unit) error {
	_, err := parallel.Map(ctx, units, func(u *unit) *unit { return u.read(reader) })
	return err
}

// namedTree reads the file that the user named as nginx's, whatever it holds.
func namedTree(fsys fs.FS, name string) *unit {
	reader := syntax.NewReader(fsys)
	u := &unit{name: nameOf(name), scope: scopeOfNamed(reader, name), files: []string{name}}
	return u.read(reader)
}

// findTrees finds and reads the trees of nginx files. It also names all the files that may be nginx's.
func findTrees(ctx context.Context, tree *source.Tree, files []string) (units []*unit, nginxLike []string, err error) {
	reader := syntax.NewReader(tree.FS)
	names, nginxLike := byName(tree, files)
	candidates, err := parallel.Map(ctx, names, func(name string) *candidate { return classify(tree, reader, name) })
	if err != nil {
		return nil, nil, err
	}
	for _, c := range candidates {
		if c.role != foreign || c.template {
			nginxLike = append(nginxLike, c.name)
		}
	}
	units, err = loadCandidates(ctx, reader, candidates)
	return units, nginxLike, err
}

// loadCandidates reads first the main files, then what none of them includes.
func loadCandidates(ctx context.Context, reader *syntax.Reader, candidates []*candidate) ([]*unit, error) {
	mains, err := loadMains(ctx, reader, candidates)
	if err != nil {
		return nil, err
	}
	rest := unclaimed(candidates, mains)
	fragments, err := loadFragments(ctx, reader, rest, mains)
	if err != nil || len(mains)+len(fragments) > 0 {
		return append(mains, fragments...), err
	}
	units := lastResort(rest)
	return units, loadUnits(ctx, reader, units)
}

// nameOf gives the name of a target that is one file.
func nameOf(file string) string {
	if path.Base(file) == "nginx.conf" {
		return path.Dir(file)
	}
	return file
}

// scopeOfNamed finds a block for a snippet that the user named, by its directives and those of the
// files that it includes. For any other file it leaves the choice to the reader.
func scopeOfNamed(reader *syntax.Reader, name string) syntax.Scope {
	file, err := reader.File(name)
	if err != nil || file.IsDump() || name == "nginx.conf" || syntax.ScopeOf(file.Directives) != syntax.ScopeUnknown {
		return syntax.ScopeUnknown
	}
	directives := reader.Spliced(name)
	switch scope := syntax.ScopeOf(directives); {
	case scope != syntax.ScopeUnknown || fits(directives, catalog.HTTP):
		return scope
	case fits(directives, catalog.Server):
		return syntax.ScopeServer
	case fits(directives, catalog.Location):
		return syntax.ScopeLocation
	case fits(directives, catalog.Main):
		return syntax.ScopeBesideHTTP
	}
	return syntax.ScopeUnknown
}

func loadMains(ctx context.Context, reader *syntax.Reader, candidates []*candidate) ([]*unit, error) {
	var mains []*unit
	for _, c := range candidates {
		// A link to a main file is another name for that target, unless it is the nginx.conf.
		if c.role == whole && (c.origin == c.name || c.base() == "nginx.conf") {
			mains = append(mains, &unit{name: nameOf(c.name), files: []string{c.name}})
		}
	}
	if err := loadUnits(ctx, reader, mains); err != nil {
		return nil, err
	}
	// A file with just an http or a stream block may be a part of another. Of files that include
	// each other, the one that looks most like a main file stays, to report the cycle.
	slices.SortStableFunc(mains, func(a, b *unit) int { return mainRank(reader, a) - mainRank(reader, b) })
	included := includedBy(mains)
	var kept []*unit
	read := map[string]bool{}
	for _, part := range []bool{false, true} {
		for _, u := range mains {
			if included[u.files[0]] == part && !read[u.files[0]] {
				kept = append(kept, u)
				for _, name := range u.config.Sources {
					read[name] = true
				}
			}
		}
	}
	return kept, nil
}

func mainRank(reader *syntax.Reader, u *unit) int {
	if path.Base(u.files[0]) == "nginx.conf" {
		return 0
	}
	if file, err := reader.File(u.files[0]); err == nil && has(file.Directives, "events") {
		return 1
	}
	return 2
}

// includedBy gives the files that the units read besides those that they start from.
func includedBy(units []*unit) map[string]bool {
	included := map[string]bool{}
	for _, u := range units {
		for _, name := range u.config.Included {
			included[name] = true
		}
	}
	return included
}

// unclaimed gives the files of nginx that nothing accounts for. A main file accounts for what it
// includes, for their neighbours that it leaves out, and for the sites that are not enabled.
func unclaimed(candidates []*candidate, mains []*unit) []*candidate {
	files, folders, globbed := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, u := range mains {
		home := path.Dir(u.files[0])
		for _, name := range u.config.Sources {
			files[name] = true
			folders[path.Dir(name)] = folders[path.Dir(name)] || isBelow(path.Dir(name), home)
		}
		for _, dir := range u.config.Globbed {
			globbed[dir] = globbed[dir] || isBelow(dir, home)
			if path.Base(dir) == "sites-enabled" {
				folders[path.Join(dir, "../sites-available")] = true
			}
		}
		folders[path.Join(home, "disabled")], folders[path.Join(home, "sites-disabled")] = true, true
	}
	for _, c := range candidates {
		if c.folder == "sites-enabled" {
			folders[path.Join(c.name, "../../sites-available")] = true
		}
		if c.origin != c.name && c.byConvention() {
			files[c.origin] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool {
		dir := path.Dir(c.name)
		return c.role == foreign || c.role == whole || files[c.name] || folders[dir] || globbed[dir] || globbed[path.Dir(dir)] && syntax.IsDropIn(path.Base(path.Dir(dir)))
	})
}

func isBelow(name, dir string) bool {
	return name != dir && (dir == "." || strings.HasPrefix(name, dir+"/"))
}

// loadFragments groups and reads the fragments. One that another includes is a part of that one.
func loadFragments(ctx context.Context, reader *syntax.Reader, rest []*candidate, mains []*unit) ([]*unit, error) {
	for _, c := range rest {
		// A file in a conf.d may hold its servers by way of an include.
		if (c.role == settings || c.role == definitions) && c.byConvention() && has(c.directives, "include") && holds(reader.Spliced(c.name), false, isServer) {
			c.role = servers
		}
	}
	units := group(rest, mains)
	if err := loadUnits(ctx, reader, units); err != nil {
		return nil, err
	}
	included := includedBy(units)
	outer := slices.DeleteFunc(slices.Clone(rest), func(c *candidate) bool { return included[c.name] })
	cyclic := slices.ContainsFunc(units, func(u *unit) bool { return finding.HasRule(u.findings, syntax.RuleIncludeCycle) })
	if len(outer) == len(rest) || cyclic {
		return units, nil
	}
	units = group(outer, mains)
	return units, loadUnits(ctx, reader, units)
}

// lastResort gives the target of a tree in which no server was found: the first folder with configs
// that could not be read, so that the cause is reported, or else a lone file that can stand for one.
func lastResort(rest []*candidate) []*unit {
	var unread, partial []*candidate
	for _, c := range rest {
		switch {
		case c.role == unreadable && (unread == nil || path.Dir(c.name) == path.Dir(unread[0].name)):
			unread = append(unread, c)
		case c.role == locations, c.role == definitions:
			partial = append(partial, c)
		}
	}
	switch {
	case len(unread) > 0:
		return []*unit{newUnit(path.Dir(unread[0].name), unread)}
	case len(partial) == 1:
		return []*unit{{name: path.Dir(partial[0].name), files: []string{partial[0].name}}}
	}
	return nil
}
