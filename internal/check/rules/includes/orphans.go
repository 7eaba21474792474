package includes

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

var orphanFile = &rule.Rule{
	ID:       "orphan-file",
	Severity: finding.Warning,
	Doc: `A file lies beside included ones, and nothing includes it.

Most often its ending is not the one that the glob asks for, or it is in a subfolder. An unused snippet is
only noted. Files in sites-available, and those named as disabled, examples or backups, are not reported.

Rename the file, include it, or remove it.`,
	Bad: `-- nginx.conf --
events {}
http { include conf.d/*.conf; }
-- conf.d/shop.conf --
server { server_name shop.example; }
-- conf.d/blog.cfg --
server { server_name blog.example; }`,
	Good: `-- nginx.conf --
events {}
http { include conf.d/*.conf; }
-- conf.d/shop.conf --
server { server_name shop.example; }
-- conf.d/blog.conf --
server { server_name blog.example; }`,
	Tree: func(pass *rule.Pass, in *dialect.Instance) {
		cfg := in.Config
		// An include that could not be followed may name any file.
		if in.Container != nil || cfg.Fragment || slices.ContainsFunc(cfg.Includes, func(i syntax.Include) bool { return strings.Contains(i.Path, "$") }) {
			return
		}
		o := orphans{pass, cfg, syntax.NewReader(cfg.Files.FS), !finding.HasRule(in.Findings, syntax.RuleMissingInclude)}
		folders := includedFolders(cfg)
		for _, dir := range slices.Sorted(maps.Keys(folders)) {
			o.search(dir, folders[dir], folders)
		}
		for _, include := range cfg.Includes {
			if isGlob(include) && len(include.Files) == 0 {
				o.checkFolder(include, folders)
			}
		}
	},
}

// includedFolders gives the folders that includes lead to, each with such an include: a glob if there is one.
func includedFolders(cfg *syntax.Config) map[string]syntax.Include {
	folders := map[string]syntax.Include{}
	for _, include := range cfg.Includes {
		if dir, ok := cfg.Files.Resolve(path.Dir(include.Path)); ok && isGlob(include) && slices.Contains(cfg.Globbed, dir) {
			folders[dir] = include
		}
		for _, name := range include.Files {
			if _, seen := folders[path.Dir(name)]; !seen {
				folders[path.Dir(name)] = include
			}
		}
	}
	maps.DeleteFunc(folders, func(dir string, _ syntax.Include) bool {
		return dir == path.Clean(cfg.Files.Dir) || path.Base(dir) == "sites-available"
	})
	return folders
}

func isGlob(include syntax.Include) bool { return strings.ContainsAny(include.Path, "*?[") }

// An orphans searches the folders of one config.
type orphans struct {
	pass   *rule.Pass
	config *syntax.Config
	reader *syntax.Reader
	// complete says that every include was followed.
	complete bool
}

// search checks the files of a folder and, if a glob searches it, those of its subfolders.
func (o orphans) search(dir string, include syntax.Include, folders map[string]syntax.Include) {
	entries, _ := fs.ReadDir(o.config.Files.FS, dir) // Loading has reported a folder that cannot be listed.
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		_, read := slices.BinarySearch(o.config.Sources, name)
		_, searched := folders[name]
		switch {
		case read || searched || isSetAside(entry.Name()):
		case !entry.IsDir():
			o.check(name, include)
		case isGlob(include) && folders[dir].At == include.At:
			o.search(name, include, folders)
		}
	}
}

// checkFolder reports a glob whose folder is missing, beside one of nearly that name which nothing includes.
func (o orphans) checkFolder(include syntax.Include, folders map[string]syntax.Include) {
	dir, ok := o.config.Files.Resolve(path.Dir(include.Path))
	if _, err := fs.Stat(o.config.Files.FS, dir); !ok || err == nil {
		return
	}
	entries, _ := fs.ReadDir(o.config.Files.FS, path.Dir(dir)) // Without that folder there is nothing to suggest.
	for _, entry := range entries {
		meant := path.Join(path.Dir(dir), entry.Name())
		if _, read := folders[meant]; entry.IsDir() && !read && levenshtein.ComputeDistance(entry.Name(), path.Base(dir)) == 1 {
			o.pass.Report(include.At, `"include %s" matches nothing, so nginx never reads the files in %s`, include.Path, meant).Fix("name that folder")
		}
	}
}

// isSetAside reports whether the name of a file or a folder says that it is not meant to be read.
func isSetAside(name string) bool {
	words := wordsOf(name)
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") || backupMark(name) != "" || slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains([]string{"sample", "samples", "examples", "template", "templates", "tmpl", "tpl", "j2", "erb", "available", "unused", "archive", "md"}, word)
	}) || len(words) > 0 && slices.Contains([]string{"example", "dist", "default", "in"}, words[len(words)-1]) && strings.Contains(name, ".conf.")
}

func (o orphans) check(name string, include syntax.Include) {
	file, err := o.reader.File(name)
	if err != nil || len(file.Findings) > 0 || len(file.Directives) == 0 {
		return
	}
	scope := syntax.ScopeOf(file.Directives)
	if _, known := catalog.Lookup(file.Directives[0].Name, catalog.Anywhere); !known || scope == syntax.ScopeMain {
		return
	}
	at, holds := source.Pos{File: name, Line: 1}, ""
	for _, server := range serversOf(file.Directives) {
		if names := serverNames(server); names != nil {
			holds = fmt.Sprintf(", and %s is not served", names[0])
			break
		}
	}
	switch {
	case isGlob(include):
		o.pass.Report(at, `%s does not match "include %s" at %s, so nginx never reads it%s`, name, include.Path, include.At, holds).
			Fix("give it a name and a place that the pattern matches, or remove it")
	case o.complete:
		r := o.pass.Report(at, "nothing includes %s, so nginx never reads it%s", name, holds).Fix("include it, or remove it")
		if serversOf(file.Directives) == nil {
			r.As(finding.Info)
		}
	}
}

func serversOf(directives []*syntax.Directive) (servers []*syntax.Directive) {
	for _, d := range directives {
		if d.Name == "server" && d.HasBlock {
			servers = append(servers, d)
		}
	}
	return servers
}

func serverNames(server *syntax.Directive) (names []string) {
	for _, d := range server.Block {
		if d.Name == "server_name" {
			names = append(names, d.Args...)
		}
	}
	return names
}
