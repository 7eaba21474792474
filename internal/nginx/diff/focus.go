package diff

import (
	"iter"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/strset"
)

// A focus says which URIs need a look, in two servers that treat a request alike until its location is chosen.
type focus struct {
	// edited holds the URIs that may get different locations.
	edited strset.Set
	// relevant holds those, and the URIs of locations that may lead to one.
	relevant strset.Set

	server, after *model.Server
	// settled holds the locations of the first server that lead nowhere edited. Nil stands for none matching.
	settled map[*model.Location]bool
}

func locationRules(ls *model.Locations) (static, regexes []rule) {
	if ls.Static != nil {
		for _, e := range ls.Static.Entries {
			static = append(static, rule{e, ls.ByStatic[e.Arm].Digest})
		}
	}
	if ls.Regexes != nil {
		for _, e := range ls.Regexes.Entries {
			regexes = append(regexes, rule{e, ls.ByRegex[e.Arm].Digest})
		}
	}
	return static, regexes
}

func (c *comparison) focusOn(before, after *model.Server) *focus {
	staticBefore, regexesBefore := locationRules(&before.Locations)
	staticAfter, regexesAfter := locationRules(&after.Locations)
	f := &focus{
		edited: c.patterns(slices.Concat(unmatched(staticBefore, staticAfter), reordered(regexesBefore, regexesAfter))),
		server: before, after: after, settled: map[*model.Location]bool{nil: true},
	}
	// Each location starts as settled, and stays so unless it can lead to one that is not. An edited one
	// needs no mark, since its URIs are edited.
	for _, l := range before.Locations.All {
		f.settled[l] = true
	}
	for _, l := range before.Named {
		other := firstNamed(after, l.Path)
		f.settled[l] = other != nil && other.Digest == l.Digest
	}
	all := slices.Concat(before.Locations.All, before.Named, []*model.Location{nil})
	for changed := true; changed; {
		changed = false
		for _, l := range all {
			if f.settled[l] && !f.staysSettled(l) {
				f.settled[l], changed = false, true
			}
		}
	}

	var leading []rule
	for _, r := range staticBefore {
		if !f.settled[before.Locations.ByStatic[r.Arm].Location] {
			leading = append(leading, r)
		}
	}
	for _, r := range regexesBefore {
		if !f.settled[before.Locations.ByRegex[r.Arm]] {
			leading = append(leading, r)
		}
	}
	f.relevant = f.edited.Or(c.patterns(leading))
	if !f.settled[nil] {
		f.relevant = f.relevant.Or(c.patterns(staticBefore).Not())
	}
	for _, l := range before.Locations.All {
		for inner := range within(l) {
			f.settled[inner] = f.settled[l]
		}
	}
	return f
}

func firstNamed(s *model.Server, name string) *model.Location {
	if i, _ := s.ByName.Arm(name); i != term.NoArm {
		return s.Named[i]
	}
	return nil
}

// within yields a location and all that are nested in it.
func within(l *model.Location) iter.Seq[*model.Location] {
	return func(yield func(*model.Location) bool) {
		for stack := []*model.Location{l}; len(stack) > 0; {
			top := stack[len(stack)-1]
			if stack = append(stack[:len(stack)-1], top.Nested.All...); !yield(top) {
				return
			}
		}
	}
}

func (f *focus) staysSettled(outer *model.Location) bool {
	if outer == nil {
		return f.leadsNowhere(f.server.Scope, true)
	}
	for l := range within(outer) {
		// A folder's index is an internal redirect.
		indexes := l.Handler == nil && !returnsAtOnce(l.Script) && (l.Kind != arg.LocationExact || strings.HasSuffix(l.Path, "/") || l.TryFiles != nil || rewrites(l.Script, true))
		if rewrites(l.Script, false) || !f.leadsNowhere(l.Scope, indexes) {
			return false
		}
		if l.Except != nil && !f.leadsNowhere(l.Except, l.Except.Handler == nil) {
			return false
		}
		for _, statement := range l.Script {
			if block, ok := statement.(*model.If); ok && !f.leadsNowhere(block.Scope, indexes) {
				return false
			}
		}
	}
	return true
}

func returnsAtOnce(script []model.Statement) bool {
	if len(script) == 0 {
		return false
	}
	_, returns := script[0].(*model.Return)
	return returns
}

// rewrites reports whether a script can start a new search for the location or, with orStays, change the URI at all.
func rewrites(script []model.Statement, orStays bool) bool {
	return slices.ContainsFunc(script, func(statement model.Statement) bool {
		switch st := statement.(type) {
		case *model.Rewrite:
			return st.Redirect == 0 && (orStays || !st.Break)
		case *model.If:
			return rewrites(st.Body, orStays)
		}
		return false
	})
}

// leadsNowhere reports whether all the internal redirects and subrequests of a scope end in settled locations.
func (f *focus) leadsNowhere(s *model.Scope, indexes bool) bool {
	if indexes || slices.ContainsFunc(s.Doubts, canJump) {
		return false
	}
	for _, uri := range append(slices.Clip(s.Mirrors), s.AuthRequest) {
		if uri != "" && !f.isSettledURI(uri) {
			return false
		}
	}
	if s.TryFiles != nil && s.TryFiles.Status == 0 && (s.Root.Replaces > 0 || !f.isSettledTarget(s.TryFiles.Fallback)) {
		return false
	}
	if s.ErrorPages != nil {
		for _, page := range s.ErrorPages.ByStatus {
			isURL := strings.HasPrefix(page.URI.Prefix(), "http")
			if !isURL && !f.isSettledTarget(page.URI) {
				return false
			}
		}
	}
	return true
}

// canJump reports whether what a doubt hides may take a request anywhere in its server.
func canJump(d *model.Doubt) bool { return d.Kind == model.Opaque || d.Kind == model.Missing }

func (f *focus) isSettledTarget(t model.Template) bool {
	text, fixed := t.Const()
	if strings.HasPrefix(text, "@") {
		l := firstNamed(f.server, text)
		return fixed && (l == nil && firstNamed(f.after, text) == nil || l != nil && f.settled[l])
	}
	uri, _, hasQuery := strings.Cut(text, "?")
	return (fixed || hasQuery) && f.isSettledURI(uri)
}

func (f *focus) isSettledURI(uri string) bool {
	if f.edited.Has(uri) || rewrites(f.server.Script, true) {
		return false
	}
	ls := &f.server.Locations
	var static *model.Location
	if ls.Static != nil {
		if i, _ := ls.Static.Arm(uri); i != term.NoArm {
			static = ls.ByStatic[i].Location
		}
	}
	return f.settled[static] && !slices.ContainsFunc(ls.ByRegex, func(l *model.Location) bool {
		m, err := l.Regex.Match(uri)
		return !f.settled[l] && (m != nil || err != nil)
	})
}
