package diff

import (
	"fmt"
	"slices"

	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// agreeing is in how many pairs a search must have ended alike before it is no longer made.
const agreeing = 3

// A precedent is how the same search has ended in other servers. One edit can reach thousands, which
// then differ in the same terms because of the same lines.
//
// It only ever files requests under a change that has a witness. It never takes part in a proof.
type precedent struct {
	// change is nil if no witness was found.
	change *Change
	pairs  int
	last   *pair
	// mixed says that two searches ended differently.
	mixed bool
}

// A question is one search in a class: that for a field, in the nth part that differs in it.
type question struct {
	field    eval.Field
	part     int
	thorough bool
}

// precedents holds those of the classes that differ alike.
type precedents map[question]*precedent

func (ps precedents) of(q question) *precedent {
	if ps[q] == nil {
		ps[q] = &precedent{}
	}
	return ps[q]
}

func (pr *precedent) holds() bool { return pr.pairs >= agreeing && !pr.mixed }

func (pr *precedent) note(p *pair, change *Change) {
	// Between unrelated configs, a request that goes elsewhere is filed under its own routes.
	ownRoutes := change != nil && change.topic != nil && change.kind < otherHeaders
	pr.mixed = pr.mixed || ownRoutes || pr.pairs > 0 && pr.change != change
	if pr.change = change; pr.last != p {
		pr.last, pr.pairs = p, pr.pairs+1
	}
}

// precedentsFor goes by how a class is reached and answered, by all the terms that differ, and by the edited lines on
// its way. A config that is written by hand has none: there, the edit of a map has no line on the way.
func (c *comparison) precedentsFor(p *pair, unequal []eval.Field, effects [2]*eval.Effect) precedents {
	if c.opts.Attribute == nil {
		return precedents{}
	}
	key := fmt.Append(nil, p.scenario.Socket, p.scenario.FreeSNI, p.host.rank)
	for side, e := range effects {
		key = fmt.Append(key, e.Answer, e.Refused, len(e.Locations))
		for _, f := range unequal {
			key = append(append(append(key, byte(f.Group)), f.Name...), 0)
			key = append(append(key, valueOf(e, f).Key()...), 0)
		}
		if !c.opts.Unrelated {
			key = fmt.Append(key, c.blame.edits()[side].placesIn(e.Scopes))
		}
	}
	if c.precedents[string(key)] == nil {
		c.precedents[string(key)] = precedents{}
	}
	return c.precedents[string(key)]
}

// placesIn gives the places of the edited lines that some scopes hold or inherit.
func (e edits) placesIn(scopes []*model.Scope) (places []source.Pos) {
	var visit func(d *syntax.Directive)
	visit = func(d *syntax.Directive) {
		if e.has(d) && !slices.Contains(places, d.Pos) {
			places = append(places, d.Pos)
		}
		for _, line := range d.Block {
			if line.Name != "location" {
				visit(line)
			}
		}
	}
	for _, scope := range scopes {
		visit(scope.Block)
		for d := range scope.Directives() {
			visit(d)
		}
	}
	return places
}
