package syntax

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/source"
)

// Load reads the config that starts at the file main of fsys, and splices in its includes. The file
// may be a main file, the output of nginx -T or a fragment. The findings are sorted. There is always
// a Config, but if they hold an error it is not one that nginx would run.
func Load(fsys fs.FS, main string) (*Config, []finding.Finding) {
	return NewReader(fsys).Load(ScopeUnknown, main)
}

// Load is like the function Load, for one main file or for fragments of one folder, which are read
// in the order given. With ScopeUnknown, the first file shows the scope.
func (r *Reader) Load(scope Scope, names ...string) (*Config, []finding.Finding) {
	if scope == ScopeUnknown {
		scope = r.scopeOf(names[0])
	}
	layout := newLayout(r.fsys, names, scope != ScopeMain)
	known := len(layout.Mounts)
	cfg, findings := newLoader(r, layout).load(scope, names)
	if len(layout.Mounts) > known {
		// What a later include showed about the layout holds for the earlier ones too.
		cfg, findings = newLoader(r, layout).load(scope, names)
	}
	return cfg, finding.Sort(findings)
}

// Spliced gives the top level of a fragment with its includes in place, to show which block it is for.
func (r *Reader) Spliced(name string) []*Directive {
	names := []string{name}
	return newLoader(r, newLayout(r.fsys, names, true)).spliceRoots(ScopeHTTP, names)
}

// Follow gives the file that Load would read for a name, and its name without links. If worth is
// not nil it is asked first, and a file that it refuses is not read: there is then no File and no error.
func (r *Reader) Follow(name string, worth func(origin string, size int64) bool) (string, *File, error) {
	l := newLoader(r, newLayout(r.fsys, []string{name}, true))
	if worth != nil {
		if origin, info, err := l.layout.follow(name); err == nil && (info.IsDir() || info.Mode().IsRegular() && !worth(origin, info.Size())) {
			return origin, nil, nil
		}
	}
	found := l.open(name)
	if found.err != nil {
		return "", nil, found.err
	}
	return found.file.name, found.file, nil
}

func (r *Reader) scopeOf(name string) Scope {
	_, file, err := r.Follow(name, nil)
	if err != nil || file.IsDump() {
		return ScopeMain
	}
	scope := ScopeOf(file.Directives)
	switch {
	case path.Base(name) == "nginx.conf" && (scope == ScopeUnknown || scope == ScopeBesideHTTP):
		return ScopeMain
	case scope == ScopeUnknown:
		return ScopeHTTP
	}
	return scope
}

// A loader assembles one config.
type loader struct {
	reader *Reader
	layout *layout
	dump   *dump

	resolved map[string]resolution
	spliced  map[spliceKey]spliced
	// stack holds the files that are being spliced, outermost first.
	stack []*File
	// work counts the directives copied so far, and halted says that a limit was passed.
	work   int
	halted bool

	// emptyGlobs holds the absolute globs that matched nothing.
	emptyGlobs                 []*Directive
	sources, included, globbed map[string]bool
	includes                   []Include
	findings                   []finding.Finding
}

func newLoader(r *Reader, layout *layout) *loader {
	return &loader{
		reader: r, layout: layout,
		resolved: map[string]resolution{}, spliced: map[spliceKey]spliced{},
		sources: map[string]bool{}, included: map[string]bool{}, globbed: map[string]bool{},
	}
}

func (l *loader) load(scope Scope, names []string) (*Config, []finding.Finding) {
	directives := l.spliceRoots(scope, names)
	if !l.layout.fragment && !l.halted && len(l.emptyGlobs) > 0 && l.dump == nil && !hasServer(directives) {
		directives = l.spliceWithDeployedServers(names)
	}
	if l.layout.fragment {
		directives = l.wrap(directives, scope, source.Pos{File: names[0]})
	}
	if l.dump != nil && !l.halted {
		l.reportUnusedSections(names[0])
	}
	return l.config(directives), l.findings
}

func (l *loader) config(directives []*Directive) *Config {
	return &Config{
		Directives: directives, Fragment: l.layout.fragment, Files: l.layout.Files,
		Sources: sorted(l.sources), Included: sorted(l.included), Globbed: sorted(l.globbed), Includes: l.includes,
	}
}

func sorted(set map[string]bool) []string { return slices.Sorted(maps.Keys(set)) }

func (l *loader) spliceRoots(scope Scope, names []string) []*Directive {
	var out spliced
	for _, name := range names {
		at := source.Pos{File: name, Line: 1}
		root := l.open(name)
		if root.err != nil {
			f := root.finding(at)
			if len(names) == 1 && f.Severity != finding.Error {
				f = newError(RuleUnreadable, at, fmt.Sprintf("cannot read %q: %v", name, root.err), "")
			}
			l.findings = append(l.findings, f)
			out.directives = append(out.directives, &Directive{Name: "include", Args: []string{name}, Pos: at, End: at})
			continue
		}
		if !l.layout.fragment {
			l.dump = root.file.dump
		}
		l.extend(&out, l.spliceFile(root.file, scope.block(), 0, at), at)
	}
	if l.halted { // Nothing of what was read can be trusted to be whole.
		at := source.Pos{File: names[0], Line: 1}
		return []*Directive{{Name: "include", Args: names[:1], Pos: at, End: at}}
	}
	return out.directives
}

// spliceWithDeployedServers is for a main file with no server at all, and an include such as
// /etc/nginx/conf.d/*.conf that matches nothing. Its servers are put there when it is deployed, and
// taking the folder for empty would prove every edit of the main file harmless. If just one file
// next to it holds servers, that is the one. Otherwise they are unknown.
func (l *loader) spliceWithDeployedServers(names []string) []*Directive {
	for _, d := range l.emptyGlobs {
		l.settle(d.Args[0], unread(d.Args[0], errNoServers))
	}
	i := slices.IndexFunc(l.emptyGlobs, func(d *Directive) bool { return IsDropIn(path.Base(path.Dir(d.Args[0]))) })
	if sites := l.sitesAtHome(); i >= 0 && len(sites) == 1 {
		for _, d := range l.emptyGlobs {
			l.settle(d.Args[0], resolution{})
		}
		written := l.emptyGlobs[i].Args[0]
		l.settle(written, resolution{
			items:      []included{l.open(sites[0])},
			assumption: fmt.Sprintf("%q matches nothing in the tree, so %q is taken to be deployed there", written, sites[0]),
		})
	}
	clear(l.spliced)
	l.findings, l.includes, l.work = nil, nil, 0
	return l.spliceRoots(ScopeMain, names)
}

// sitesAtHome gives the files next to the main file that hold http servers and are not yet included.
func (l *loader) sitesAtHome() []string {
	names, _ := l.layout.glob(l.layout.home, "*.conf") // A folder that cannot be listed offers no sites.
	var sites []string
	for _, name := range names {
		name = path.Clean(name)
		file, err := l.reader.File(name)
		if err == nil && !l.sources[name] && ScopeOf(file.Directives) == ScopeHTTP && slices.ContainsFunc(file.Directives, isServerBlock) {
			sites = append(sites, name)
		}
	}
	return sites
}

func hasServer(directives []*Directive) bool {
	return slices.ContainsFunc(directives, func(d *Directive) bool { return slices.ContainsFunc(d.Block, isServerBlock) })
}

// reportUnusedSections keeps a part of a dump from being lost in silence.
func (l *loader) reportUnusedSections(file string) {
	used := map[*File]bool{l.dump.main: true}
	for key := range l.spliced {
		used[key.file] = true
	}
	for name, section := range l.dump.sections {
		if !used[section] && len(section.Directives) > 0 {
			l.findings = append(l.findings, finding.Finding{
				Rule: RuleMissingInclude, Severity: finding.Warning, Pos: source.Pos{File: file, Line: l.dump.lines[name]},
				Message: fmt.Sprintf("no include in the dump names %q, so it was not read", name),
			})
		}
	}
}

// wrap builds the main file that the official image would put around a fragment.
func (l *loader) wrap(directives []*Directive, scope Scope, at source.Pos) []*Directive {
	block := func(head string, body ...*Directive) []*Directive {
		words := strings.Fields(head)
		return []*Directive{{Name: words[0], Args: words[1:], HasBlock: true, Block: body, Pos: at, End: at}}
	}
	switch scope {
	case ScopeBesideHTTP:
		return append(directives, block("events")...) // load_module has to come first.
	case ScopeStream:
		return append(block("events"), block("stream", directives...)...)
	case ScopeUpstream:
		directives = block("upstream fragment", directives...)
	case ScopeLocation:
		directives = block("server", block("location /", directives...)...)
	case ScopeServer:
		directives = block("server", directives...)
	}
	return append(block("events"), block("http", append(l.imageDefaults(directives, at), directives...)...)...)
}

// imageDefaults gives what the image's http block sets and the fragment does not set itself.
func (l *loader) imageDefaults(directives []*Directive, at source.Pos) []*Directive {
	var defaults []*Directive
	types := &Directive{Name: "include", Args: []string{"mime.types"}, Pos: at, End: at}
	if name := path.Join(l.layout.Dir, "mime.types"); !l.sources[name] {
		defaults = l.include(types, inHTTP, 1).directives
	}
	if !slices.ContainsFunc(directives, func(d *Directive) bool { return d.Name == "default_type" }) {
		defaults = append(defaults, &Directive{Name: "default_type", Args: []string{"application/octet-stream"}, Pos: at, End: at})
	}
	return defaults
}
