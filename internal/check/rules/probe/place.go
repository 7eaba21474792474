package probe

import (
	"iter"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
)

// A Place is a server or a location, with the settings in force there.
type Place struct {
	*model.Scope
	Server *model.Server
	// Location and Parent are nil for a server.
	Location *model.Location
	Parent   *Place

	// arm is a location's index in the ByStatic or ByRegex of its block, or -1 if nginx never searches it.
	arm int
	// sites and reached are kept once they are decided.
	sites   *sites
	reached *Answer
}

func (p *Prober) addServer(s *model.Server) {
	top := p.add(&Place{Scope: s.Scope, Server: s})
	p.addLocations(top)
	for _, l := range s.Named {
		p.add(&Place{Scope: l.Scope, Server: s, Location: l, Parent: top, arm: -1})
	}
}

func (p *Prober) addLocations(parent *Place) {
	ls := parent.Inner()
	for _, l := range ls.All {
		p.addLocations(p.add(&Place{Scope: l.Scope, Server: parent.Server, Location: l, Parent: parent, arm: -1}))
	}
	for i, l := range ls.ByRegex {
		p.places[l.Scope].arm = i
	}
	for i, m := range ls.ByStatic {
		if !m.AddSlash && ls.Static != nil {
			p.places[m.Scope].arm = i
		}
	}
}

func (p *Prober) add(pl *Place) *Place {
	p.Places, p.places[pl.Scope] = append(p.Places, pl), pl
	return pl
}

// PlaceOf gives the place of a server's or a location's scope, and nil for any other.
func (p *Prober) PlaceOf(s *model.Scope) *Place { return p.places[s] }

// Top gives the place of the server.
func (pl *Place) Top() *Place {
	for pl.Parent != nil {
		pl = pl.Parent
	}
	return pl
}

// Inner gives the locations directly inside the place, but for the named ones.
func (pl *Place) Inner() *model.Locations {
	if pl.Location == nil {
		return &pl.Server.Locations
	}
	return &pl.Location.Nested
}

// Is reports whether the place is a location of one of some kinds.
func (pl *Place) Is(kinds ...arg.LocationKind) bool {
	return pl.Location != nil && slices.Contains(kinds, pl.Location.Kind)
}

// IsPrefix reports whether the place is a prefix location, with or without "^~".
func (pl *Place) IsPrefix() bool { return pl.Is(arg.LocationPrefix, arg.LocationPrefixNoRegex) }

// Within reports whether the place is another, or is nested in it.
func (pl *Place) Within(outer *Place) bool {
	for pl != nil && pl != outer {
		pl = pl.Parent
	}
	return pl != nil
}

// Scopes yields the place's own scope, and those of its if and limit_except blocks.
func (pl *Place) Scopes() iter.Seq[*model.Scope] {
	return func(yield func(*model.Scope) bool) {
		if !yield(pl.Scope) {
			return
		}
		for _, statement := range pl.Script {
			if block, ok := statement.(*model.If); ok && block.Scope != nil && !yield(block.Scope) {
				return
			}
		}
		if pl.Location != nil && pl.Location.Except != nil {
			yield(pl.Location.Except)
		}
	}
}

// Statements yields the place's script, each if followed by its body. With a statement comes the if
// that it is in, or nil.
func (pl *Place) Statements() iter.Seq2[model.Statement, *model.If] {
	return func(yield func(model.Statement, *model.If) bool) {
		for _, statement := range pl.Script {
			if !yield(statement, nil) {
				return
			}
			if block, ok := statement.(*model.If); ok {
				for _, inner := range block.Body {
					if !yield(inner, block) {
						return
					}
				}
			}
		}
	}
}

// Unseen gives missing text or opaque code that could change what the place does, or nil. That of the
// http block counts only if it is code: a missing mime.types or conf.d is no reason for silence.
func (p *Prober) Unseen(pl *Place) *model.Doubt {
	for _, d := range pl.Doubts {
		if d.Kind == model.Opaque || d.Kind == model.Missing && !slices.Contains(p.Model.HTTP.Doubts, d) {
			return d
		}
	}
	return nil
}

// String names the place as the config does: "location ~ \.php$" or "server shop.example".
func (pl *Place) String() string {
	if pl.Location != nil {
		return "location " + strings.Join(pl.Block.Args, " ")
	}
	return strings.TrimSpace("server " + pl.Server.Name)
}
