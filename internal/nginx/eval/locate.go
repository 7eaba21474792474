package eval

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
)

// findLocation chooses the location of the URI, and makes the checks that come before its script.
func (r *request) findLocation() phase {
	r.handler, r.uriChanged, r.scope = nil, false, r.server.Scope
	canSkip := r.SkipURI != nil && !r.searched && r.effect.Locations == nil
	if r.searched = true; canSkip && r.SkipURI(r.uri) {
		r.effect.Skipped = true
		return nil
	}
	if n := len(r.effect.Locations); n > 0 && r.name == "" && slices.Contains(r.effect.Locations[:n-1], r.effect.Locations[n-1]) {
		// Each round of a loop nests the URI deeper in captures, until no test on it can be decided.
		_, known := r.uri.Const()
		if r.rounds++; r.CutLoops && r.rounds > 1 && !known {
			r.effect.Loop = r.effect.Locations[n-1]
			return nil
		}
		r.uri = r.world.Widen(r.uri)
	}
	found, _ := r.search(&r.server.Locations)
	if canSkip && r.SkipLocation(r.uri, found.Location) {
		r.effect.Skipped = true
		return nil
	}
	if found.Location == nil {
		r.step(nil, "no location matches %s", r.uri)
		r.enter(r.server.Scope)
	} else {
		if found.Internal && !r.internal {
			r.noteLocation(found.Location)
			r.step(found.Origin("internal"), "the location is internal")
			return r.fail(404)
		}
		r.enterLocation(found.Location)
	}
	if limit := r.scope.Origin("client_max_body_size"); !r.bodyDiscarded && r.headers != nil && r.is(limit, r.world.Input(term.BodySize.Dim()), r.scope.TooLarge) {
		r.step(limit, "the body is larger than client_max_body_size")
		r.bodyDiscarded = true
		return r.fail(413)
	}
	if found.AddSlash {
		path := term.Text(found.Path)
		if r.model.Version.AtLeast(catalog.V(1, 21, 0)) {
			path = r.escaping().path.Call(path)
		}
		r.step(found.Block, "the location passes requests on, so nginx adds its last slash")
		r.response.location = withQuery(path, r.args)
		return r.fail(301)
	}
	return (*request).rewrite
}

// search finds the location among some and those nested in them. A final one ends the whole search.
func (r *request) search(ls *model.Locations) (found model.Match, final bool) {
	tryRegexes := true
	if i := r.choose(nil, r.uri, ls.Static); i != term.NoArm {
		found = ls.ByStatic[i]
		if found.AddSlash || found.Kind == arg.LocationExact {
			return found, true
		}
		tryRegexes = found.Kind != arg.LocationPrefixNoRegex
		inner, final := r.search(&found.Nested)
		if final {
			return inner, true
		}
		if inner.Location != nil {
			found = inner
		}
	}
	if !tryRegexes {
		return found, false
	}
	i, err := r.tryChoose(r.uri, ls.Regexes)
	switch {
	case err != nil && i == term.NoArm:
		r.undecided(ls.ByRegex[0].Block, err.Error())
	case err != nil:
		r.undecided(ls.ByRegex[i].Block, err.Error())
	case i != term.NoArm:
		l := ls.ByRegex[i]
		r.matched(l.Regex, r.uri)
		if inner, _ := r.search(&l.Nested); inner.Location != nil {
			return inner, true
		}
		return model.Match{Location: l}, true
	}
	return found, false
}

func (r *request) noteLocation(l *model.Location) {
	r.effect.Locations = append(r.effect.Locations, l)
	r.scope = l.Scope
	r.effect.Scopes = append(r.effect.Scopes, l.Scope)
	r.step(l.Block, "location %s takes %s", strings.Join(l.Block.Args, " "), r.uri)
}

func (r *request) enterLocation(l *model.Location) {
	r.noteLocation(l)
	if l.Except != nil && !r.is(l.Except.Block, r.method, l.Methods) {
		r.step(l.Except.Block, "limit_except applies to %s", r.method)
		r.enter(l.Except)
	} else {
		r.handler = l.Handler
	}
}
