package container

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A reading is the config of a machine, as nginx reads it.
type reading struct {
	*machine
	config  *syntax.Config
	version catalog.Version
	// sources are the files that were read, and made the inputs that they were made from.
	sources []place
	made    map[*input]bool
	// doubts are all that the config depends on, and changed the first that may have changed a file of it.
	doubts  []dependence
	changed *doubt
	// used holds the variables that the config asks for, fixes the advice for each that is not set, and refused
	// the error of each line. They are filled when they are needed.
	used    map[string]bool
	fixes   map[string]string
	refused map[source.Pos]finding.Finding
	// explained is that of Started.
	explained map[source.Pos]bool
	// loading holds the findings of reading, and refusals the errors of validation once they are needed.
	loading, refusals []finding.Finding
	validated         bool
}

// read loads the config, and completes s with it.
func (m *machine) read(s *Started) {
	main, outline := m.mainFile()
	r := &reading{machine: m, version: cmp.Or(s.Version, catalog.Newest), made: map[*input]bool{}, explained: map[source.Pos]bool{}, fixes: map[string]string{}}
	r.config, r.loading = syntax.LoadSystem(system{m}, main, m.launch.globals, cmp.Or(m.launch.main.Pos, m.launch.pos))
	r.config.Fragment = outline
	r.collect(main, outline)
	if s.Reloads && m.launch.followed && !m.launch.guessed {
		r.depend(unfollowed(m.launch.pos, "what the commands after this one change before they reload nginx is not followed"), false)
	}
	r.reportVariables()
	r.reportServedSecrets()
	if !m.failed {
		r.reportLostWrites()
		r.reportModules()
		r.reportUnread()
		r.reportDaemon()
	} else {
		r.loading = slices.DeleteFunc(r.loading, func(f finding.Finding) bool { return f.Rule == RuleAbsent })
	}
	// A Gap says what an include of the image's own cannot show, at a line that says more.
	m.findings = append(m.findings, slices.DeleteFunc(slices.Clone(r.loading), func(f finding.Finding) bool {
		return f.Rule == syntax.RuleMissingInclude && len(r.doubts) > 0 && (f.WholeLine() == m.spec.Image.Pos.WholeLine() || f.Pos == m.launch.pos)
	})...)
	r.soften()

	s.Config, s.Gaps, s.Secrets, s.Inputs, s.explained = r.config, m.gaps(r.doubts, r.made), r.secrets(), r.inputList(), r.explained
	s.filled = r.filled()
	s.Assets = m.gaps(r.assets(), r.made)
	s.stock = len(s.Gaps) == 0 && !slices.ContainsFunc(r.sources, func(at place) bool { return !at.node.isUntouched() })
	s.Findings, s.Faults = s.Explain(m.findings), s.Explain(m.faults)
}

// collect notes the files of the config, and all that is in doubt about them.
func (r *reading) collect(main string, outline bool) {
	r.depend(r.launch.doubt, false)
	for _, why := range r.required {
		r.depend(why, true)
	}
	if r.nginx == nil {
		r.depend(r.custom, !outline)
	}
	for _, name := range r.config.Sources {
		at := r.files.find("/"+name, true)
		r.sources = append(r.sources, at)
		r.dependOnFile(at)
		for _, u := range at.node.uses {
			if !u.left {
				r.depend(u.value.doubt, !u.defaulted)
			}
		}
	}
	r.dependOnFile(r.files.find(main, true))
	for _, include := range r.config.Includes {
		r.dependOnInclude(include)
	}
}

func (r *reading) depend(why *doubt, shown bool) {
	if why != nil && !why.system {
		r.doubts = append(r.doubts, dependence{why, shown})
	}
}

func (r *reading) dependOnFile(at place) {
	if at.node == nil {
		r.depend(r.unseenAt(at), true)
		return
	}
	for _, in := range at.node.from {
		r.made[in] = true
	}
	r.depend(at.node.open, true)
	if r.depend(at.node.doubt, at.node.unknown); !at.node.unknown {
		r.changed = cmp.Or(r.changed, at.node.doubt)
	}
}

// dependOnInclude notes what is unknown among the things that an include names.
func (r *reading) dependOnInclude(include syntax.Include) {
	name := r.absolute(include.Path)
	wildcard := strings.IndexAny(name, "*?[")
	if wildcard < 0 {
		r.dependOnFile(r.files.find(name, true))
		return
	}
	folder := r.files.find(path.Dir(name[:wildcard]+"x"), true)
	if folder.node == nil {
		r.dependOnFile(folder)
	}
	r.files.walk(folder, func(at place) {
		matched, _ := path.Match(path.Base(name), path.Base(at.path)) // A pattern that is not Go's matches nothing here.
		if at.node.isFolder() || matched && at.node.unknown {
			r.dependOnFile(at)
		}
	})
}

// assets gives the doubts about the other files that directives name.
func (r *reading) assets() []dependence {
	var doubts []dependence
	each(r.config.Directives, func(d *syntax.Directive) {
		if spec, known := catalog.Lookup(d.Name, catalog.Anywhere); !known || !spec.Files {
			return
		}
		for _, word := range d.Args {
			at := r.files.find(r.absolute(word), true)
			var why *doubt
			if at.node != nil {
				why = at.node.doubt
			} else if at.mount != nil {
				why = r.unseenAt(at)
			}
			if why != nil && !why.system && why != r.custom {
				doubts = append(doubts, dependence{why, true})
			}
		}
	})
	return doubts
}

// absolute gives the path that an include names.
func (r *reading) absolute(written string) string {
	if path.IsAbs(written) {
		return path.Clean(written)
	}
	return path.Join("/", r.config.Files.Dir, written)
}

// isWhole reports whether the config is certainly the one that nginx reads, but for the values of variables.
func (r *reading) isWhole() bool { return r.changed == nil && !r.launch.blind && r.nginx != nil }

func (r *reading) inputList() []Input {
	live := map[*input]bool{}
	for _, at := range r.sources {
		live[at.node.input] = true
	}
	var inputs []Input
	for in := range maps.Keys(r.made) {
		copied := in.Input
		copied.Live = live[in]
		inputs = append(inputs, copied)
	}
	slices.SortFunc(inputs, func(a, b Input) int { return cmp.Or(cmp.Compare(a.Path, b.Path), a.File.Start.Compare(b.File.Start)) })
	return inputs
}

// each visits every directive of a tree.
func each(directives []*syntax.Directive, visit func(*syntax.Directive)) {
	for _, d := range directives {
		visit(d)
		each(d.Block, visit)
	}
}

// lineOf gives a position without its column.
