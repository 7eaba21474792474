package project

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/likeness"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A role is what a file is to discovery.
type role int

const (
	// foreign is a file of another program, or a template.
	foreign role = iota
	// snippet is nginx's, but means something only where it is included.
	snippet
	// locations is a snippet that would make a server by itself.
	locations
	// settings holds directives of the http block that other blocks take too.
	settings
	// definitions holds what only the http block takes, but no server: upstreams, maps, zones.
	definitions
	// servers holds server blocks.
	servers
	// unreadable is named like a config, but is a device, closed to us, or a link out of the tree.
	unreadable
	// whole is a main file or a dump.
	whole
)

// A candidate is a file that may be nginx's.
type candidate struct {
	name, folder string
	role         role
	directives   []*syntax.Directive
	// origin is the name without links.
	origin string
	// template says that the file has tags to render, which makes it foreign.
	template bool
}

func (c *candidate) base() string { return path.Base(c.name) }

// headSize is how much is read of a file to see whether the rest is worth reading. It is room for a
// licence and a long introduction before the first directive.
const headSize = 16 << 10

// classify works out the role of a file.
func classify(tree *source.Tree, reader *syntax.Reader, name string) *candidate {
	c := &candidate{name: name, folder: folderName(tree, name), origin: name}
	named := namedLikeConfig(c.base(), c.folder)
	origin, file, err := reader.Follow(name, func(origin string, size int64) bool {
		return named && size <= headSize || startsLikeNginx(tree.FS, origin, named)
	})
	switch {
	case errors.Is(err, syntax.ErrTooLarge):
		c.role = servers // Its start is not another program's, and the rest will never be read.
	case err != nil && named:
		c.role = unreadable
	case file != nil:
		c.origin, c.directives, c.role = origin, file.Directives, roleOf(file)
		c.template = finding.HasRule(file.Findings, syntax.RuleTemplate)
		// If this conf.d turns out to hold servers, nginx reads the file whatever it looks like.
		if c.role == foreign && c.byConvention() && !c.template {
			c.role = settings
		}
	}
	if c.base() == "nginx.conf" && (c.role == unreadable || file != nil && isMainByName(file, c.role)) && !syntax.IsDropIn(c.folder) {
		c.role = whole
	}
	return c
}

// isMainByName reports whether a file called nginx.conf is a target although it does not look like one.
func isMainByName(file *syntax.File, r role) bool {
	return r < servers && !finding.HasRule(file.Findings, syntax.RuleTemplate) && likeness.Of(file.Directives) > likeness.ClearlyForeign
}

// startsLikeNginx judges a file by its head. A file that is named like a config only must not be
// another program's; any other has to start with a directive.
func startsLikeNginx(fsys fs.FS, name string, named bool) bool {
	f, err := fsys.Open(name)
	if err != nil {
		return false
	}
	defer f.Close()
	head, err := io.ReadAll(io.LimitReader(f, headSize))
	if err != nil {
		return false
	}
	if named {
		directives, _ := syntax.Parse(name, head)
		return likeness.Of(directives) > likeness.ClearlyForeign
	}
	word, dump := syntax.FirstWord(head)
	return dump || likeness.IsDirective(word)
}

func roleOf(file *syntax.File) role {
	directives := file.Directives
	broken := finding.HasError(file.Findings)
	switch {
	case file.IsDump():
		return whole
	case finding.HasRule(file.Findings, syntax.RuleTemplate), likeness.Of(directives) < 0:
		return foreign
	case len(directives) == 0 && !broken && finding.HasRule(file.Findings, syntax.RuleEncoding):
		return unreadable // Lone carriage returns have made it one long comment.
	case holds(directives, broken, isTopBlock):
		return whole
	case holds(directives, broken, isServer), broken && lostItsServer(file):
		return servers
	case fits(directives, catalog.HTTP) && slices.ContainsFunc(directives, isDefinition):
		return definitions
	case fits(directives, catalog.HTTP):
		return settings
	case has(directives, "location") && fits(directives, catalog.Server):
		return locations
	}
	return snippet
}

// holds looks for a directive at the top level or, in a broken file, at any depth.
func holds(directives []*syntax.Directive, broken bool, is func(d *syntax.Directive, broken bool) bool) bool {
	return slices.ContainsFunc(directives, func(d *syntax.Directive) bool {
		return is(d, broken) || broken && !syntax.IsTable(d.Name) && holds(d.Block, broken, is)
	})
}

func isTopBlock(d *syntax.Directive, broken bool) bool {
	if !slices.Contains([]string{"events", "http", "stream", "mail"}, d.Name) {
		return false
	}
	// Without its "{", the name runs on into the next line.
	return d.HasBlock && len(d.Args) == 0 || broken && (len(d.Args) == 0 || d.End.Line > d.Pos.Line || !d.HasBlock && likeness.IsDirective(d.Args[0]))
}

// isServer also recognises a server whose "{" is missing, or whose name is misspelt.
func isServer(d *syntax.Directive, broken bool) bool {
	if d.Name == "server" {
		return d.HasBlock && (!broken || has(d.Block, "listen", "server_name", "location")) || broken && (len(d.Args) == 0 || likeness.IsDirective(d.Args[0]))
	}
	return d.HasBlock && !syntax.IsTable(d.Name) && d.Name != "location" && d.Name != "if" && has(d.Block, "listen", "server_name")
}

// lostItsServer recognises the body of a server whose first line is damaged or gone. A snippet has
// no brace to spare.
func lostItsServer(file *syntax.File) bool {
	return finding.HasRule(file.Findings, syntax.RuleBraces) && slices.ContainsFunc(file.Directives, func(d *syntax.Directive) bool {
		return d.Name == "listen" || d.Name == "server_name" || slices.Contains(d.Args, "listen")
	})
}

func isDefinition(d *syntax.Directive) bool {
	_, inServer := catalog.Lookup(d.Name, catalog.Server)
	return likeness.IsDirective(d.Name) && !inServer && d.Name != "server"
}

func has(directives []*syntax.Directive, names ...string) bool {
	return slices.ContainsFunc(directives, func(d *syntax.Directive) bool { return slices.Contains(names, d.Name) })
}

// fits reports whether all the directives that the catalog knows may stand in a context.
func fits(directives []*syntax.Directive, in catalog.Context) bool {
	return !slices.ContainsFunc(directives, func(d *syntax.Directive) bool {
		spec, ok := catalog.Lookup(d.Name, in)
		return likeness.IsDirective(d.Name) && (!ok || d.Name == "server" && spec.Block != d.HasBlock)
	})
}
