package behaviour

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A backend is one pass directive, with the settings in force for it.
type backend struct {
	*model.Pass
	place *probe.Place
	// scope is the place's own, or that of a block in it.
	scope *model.Scope
	at    *syntax.Directive
}

// backends yields the passes of some protocols, or of all.
func backends(p *probe.Prober, protocols ...model.Protocol) iter.Seq[backend] {
	return func(yield func(backend) bool) {
		for _, pl := range p.Places {
			for s := range pl.Scopes() {
				protocol, ok := protocolOf(s)
				if !ok || s != pl.Scope && s.Handler == pl.Handler || protocols != nil && !slices.Contains(protocols, protocol) {
					continue
				}
				if !yield(backend{s.Passes[protocol], pl, s, s.Handler}) {
					return
				}
			}
		}
	}
}

func protocolOf(s *model.Scope) (model.Protocol, bool) {
	if s.Handler == nil {
		return 0, false
	}
	return model.ProtocolOf(s.Handler)
}

// sent gives the header or parameter of a name that the config sets, or nil.
func (b backend) sent(name string) *model.Field {
	fields := b.scope.Backends[b.Protocol].Send
	if i := slices.IndexFunc(fields, func(f model.Field) bool { return f.Name == name }); i >= 0 {
		return &fields[i]
	}
	return nil
}

// setting gives the first argument of a directive in force, in lower case, or "" where the default is.
func setting(s *model.Scope, name string) string {
	if d := s.Origin(name); d != nil && len(d.Args) > 0 {
		return strings.ToLower(d.Args[0])
	}
	return ""
}

// own gives the first directive of a name in a scope's own block, or nil.
func own(s *model.Scope, name string) *syntax.Directive {
	for _, d := range s.Block.Block {
		if d.Name == name {
			return d
		}
	}
	return nil
}

// outerOf gives the scope around one of a place's scopes.
func outerOf(p *probe.Prober, pl *probe.Place, s *model.Scope) *model.Scope {
	switch {
	case s != pl.Scope:
		return pl.Scope
	case pl.Parent != nil:
		return pl.Parent.Scope
	}
	return p.Model.HTTP
}

// nameOf names one of a place's scopes.
func nameOf(pl *probe.Place, s *model.Scope) string {
	if s == pl.Scope {
		return pl.String()
	}
	return fmt.Sprintf("the %s block in %s", s.Block.Name, pl)
}

// editAt gives the place of a directive, or of its block if it comes from a file that other blocks may share.
func editAt(s *model.Scope, d *syntax.Directive) source.Pos {
	if d.Pos.File != s.Block.Pos.File && s.Block.Pos.Line > 0 {
		return s.Block.Pos
	}
	return d.Pos
}

// lacksText reports whether directives that we cannot see may be in force in a place, by way of its own
// blocks. A server that was put around a fragment counts.
func lacksText(p *probe.Prober, pl *probe.Place) bool {
	return pl.Server.Block.Pos.Line == 0 || slices.ContainsFunc(pl.Doubts, func(d *model.Doubt) bool {
		return d.Kind == model.Missing && !slices.Contains(p.Model.HTTP.Doubts, d)
	})
}

// lacksHTTP reports whether the http block may hold directives that we cannot see.
func lacksHTTP(p *probe.Prober) bool {
	return p.Model.Tree.Fragment || own(p.Model.HTTP, "include") != nil
}

// firstReturn gives the return that a script reaches whatever the request, if it gets that far, or nil.
func firstReturn(script []model.Statement) *model.Return {
	for _, statement := range script {
		if ret, ok := statement.(*model.Return); ok {
			return ret
		}
	}
	return nil
}

// servesFiles reports whether a place answers from the disk.
func servesFiles(pl *probe.Place) bool {
	if d := pl.Origin("deny"); d != nil && d.Name == "deny" && d.Args[0] == "all" {
		return false
	}
	return pl.Handler == nil && firstReturn(pl.Script) == nil
}

// reads reports whether a template has one of some variables.
func reads(t model.Template, variables ...string) bool {
	return slices.ContainsFunc(t.Pieces, func(p arg.Piece) bool { return slices.Contains(variables, p.Variable) })
}

// lastGroup gives the highest of $1 to $9 in a template, or 0.
func lastGroup(t model.Template) (group int) {
	for _, p := range t.Pieces {
		group = max(group, p.Group)
	}
	return group
}

// spell writes a directive without its block. It must not be given one whose values may be secret.
func spell(d *syntax.Directive) string {
	return `"` + strings.Join(append([]string{d.Name}, d.Args...), " ") + `"`
}

// maxListed bounds the names in one message.
const maxListed = 8

// list joins names as a sentence does.
func list(names []string) string {
	if len(names) > maxListed {
		names = append(slices.Clip(names[:maxListed]), fmt.Sprintf("%d more", len(names)-maxListed))
	}
	if len(names) < 2 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:len(names)-1], ", ") + " and " + names[len(names)-1]
}

// A once holds the directives that have been reported, since one may be in force in many places.
type once map[*syntax.Directive]bool

// first reports whether a directive is new, and notes it.
func (o once) first(d *syntax.Directive) bool {
	seen := o[d]
	o[d] = true
	return !seen
}

// secondArgument gives "" where one placeholder stands for all of a directive's arguments.
func secondArgument(d *syntax.Directive) string {
	if len(d.Args) < 2 {
		return ""
	}
	return d.Args[1]
}
