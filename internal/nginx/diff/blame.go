package diff

import (
	"hash/maphash"
	"slices"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// maxCauses is how many lines of one config a change names.
const maxCauses = 3

// blame finds the lines behind a difference: those that the request met and that were edited.
type blame struct {
	edits func() [2]edits // before and after
}

// edits are the directives of one config that the other lacks in the same block.
type edits struct {
	// block gives the block of each, as a hash of the heads of the blocks around it.
	block map[*syntax.Directive]uint64
	order []*syntax.Directive
}

func newBlame(before, after *model.Config) *blame {
	return &blame{sync.OnceValue(func() [2]edits {
		seed := maphash.MakeSeed()
		trees := [2][]*syntax.Directive{before.Tree.Directives, after.Tree.Directives}
		sides := map[uint64]int{}
		for side, tree := range trees {
			identify(seed, 0, tree, func(_ *syntax.Directive, _, id uint64) { sides[id] |= 1 << side })
		}
		var both [2]edits
		for side, tree := range trees {
			e := edits{block: map[*syntax.Directive]uint64{}}
			identify(seed, 0, tree, func(d *syntax.Directive, block, id uint64) {
				if sides[id] != 3 {
					e.block[d], e.order = block, append(e.order, d)
				}
			})
			both[side] = e
		}
		return both
	})}
}

// identify visits each directive with hashes of its block, and of itself in that block.
func identify(seed maphash.Seed, block uint64, directives []*syntax.Directive, visit func(d *syntax.Directive, block, id uint64)) {
	type identity struct {
		block uint64
		text  string
	}
	for _, d := range directives {
		text := textOf(d)
		if i := slices.IndexFunc(d.Block, func(d *syntax.Directive) bool { return d.Name == "server_name" && len(d.Args) > 0 }); i >= 0 {
			text += d.Block[i].Args[0]
		}
		id := maphash.Comparable(seed, identity{block, text})
		visit(d, block, id)
		identify(seed, id, d.Block, visit)
	}
}

func textOf(d *syntax.Directive) string {
	return d.Name + "\x00" + strings.Join(d.Args, "\x00") + d.Code
}

func (e edits) has(d *syntax.Directive) bool {
	_, ok := e.block[d]
	return ok
}

// causes gives the lines behind the difference between two runs, those of the later config first.
func (b *blame) causes(before, after *eval.Result, fields []string) []Cause {
	edited, runs := b.edits(), [2]*eval.Result{before, after}
	var lines [2][]*syntax.Directive
	// Each way is tried only if those before it find nothing on either side.
	for _, way := range []func(run, other *eval.Result, e edits) []*syntax.Directive{
		func(run, other *eval.Result, e edits) []*syntax.Directive { return editedSteps(run, other, e, fields) },
		editedInForce,
		func(run, other *eval.Result, _ edits) []*syntax.Directive { return divergence(run, other, fields) },
	} {
		if lines = [2][]*syntax.Directive{way(runs[0], runs[1], edited[0]), way(runs[1], runs[0], edited[1])}; lines[0] != nil || lines[1] != nil {
			break
		}
	}
	if lines[1] == nil && lines[0] != nil {
		lines[1] = successor(lines[0][0], edited)
	}
	var causes []Cause
	for _, side := range []int{1, 0} {
		for _, d := range lines[side][:min(len(lines[side]), maxCauses)] {
			if cause := (Cause{sideNames[side], d.Pos}); !slices.Contains(causes, cause) {
				causes = append(causes, cause)
			}
		}
	}
	return causes
}

// ownSteps gives the steps that bear on the fields and that the other run does not take.
func ownSteps(run, other *eval.Result, fields []string) []eval.Step {
	var own []eval.Step
	differing := map[eval.Field]bool{{}: true}
	for _, field := range fields {
		differing[eval.ParseField(field)] = true
	}
	for _, s := range run.Trace {
		d := s.Directive
		isSame := func(o eval.Step) bool {
			return o.Directive != nil && o.Directive.Name == d.Name && o.What == s.What && slices.Equal(o.Directive.Args, d.Args) && o.Directive.Code == d.Code
		}
		// Another server's listen may read the same.
		if d != nil && differing[s.Field] && (d.Name == "listen" && s.What == "" || !slices.ContainsFunc(other.Trace, isSame)) {
			own = append(own, s)
		}
	}
	return own
}

// editedSteps gives the edited line at which a run turns off, or else those that set the fields.
func editedSteps(run, other *eval.Result, e edits, fields []string) []*syntax.Directive {
	var steering, quiet, setting []*syntax.Directive
	for _, s := range ownSteps(run, other, fields) {
		switch {
		case !e.has(s.Directive):
		case s.Field != (eval.Field{}):
			setting = append(setting, s.Directive)
		case s.What == "":
			quiet = append(quiet, s.Directive)
		default:
			steering = append(steering, s.Directive)
		}
	}
	rerouted := eval.ParseField(fields[0]).Group <= eval.File
	switch {
	case steering != nil && (rerouted || setting == nil || steering[0].HasBlock || steering[0].Name == "server_name" || steering[0].Name == "listen"):
		return steering[:1]
	case quiet != nil && (rerouted || setting == nil):
		return quiet[:1]
	}
	return setting
}

// editedInForce gives the edited directives that were in force on the way, for one that takes no step.
func editedInForce(run, _ *eval.Result, e edits) []*syntax.Directive {
	var found []*syntax.Directive
	for _, scope := range run.Effect.Scopes {
		for d := range scope.Directives() {
			for _, line := range append([]*syntax.Directive{d}, d.Block...) {
				if e.has(line) && !slices.Contains(found, line) {
					found = append(found, line)
				}
			}
		}
	}
	return found
}

// divergence gives the first step that differs, for an edit that only moved lines or touched a file.
func divergence(run, other *eval.Result, fields []string) []*syntax.Directive {
	for _, s := range ownSteps(run, other, fields) {
		if s.What != "" || s.Directive.Name != "listen" {
			return []*syntax.Directive{s.Directive}
		}
	}
	if n := len(run.Effect.Scopes); n > 0 {
		return []*syntax.Directive{run.Effect.Scopes[n-1].Block}
	}
	return nil
}

// successor gives the line that an edit has put in the place of an old one, if there is one.
func successor(old *syntax.Directive, e [2]edits) []*syntax.Directive {
	block, edited := e[0].block[old]
	var closest *syntax.Directive
	for _, d := range e[1].order {
		if edited && e[1].block[d] == block && d.Name == old.Name && (closest == nil || distance(d, old) < distance(closest, old)) {
			closest = d
		}
	}
	if closest == nil {
		return nil
	}
	return []*syntax.Directive{closest}
}

func distance(a, b *syntax.Directive) int { return max(a.Pos.Line-b.Pos.Line, b.Pos.Line-a.Pos.Line) }
