// Package probe finds requests for the rules about behaviour: one that a person would type, and that
// really reaches a server or a location.
//
// A request is given only after the evaluator has taken it there. [Never] is a proof, about the config as
// it is written: the caller must ask [Prober.Unseen] what is missing from it. All else is [Unknown]. The
// obvious request is tried first, and sets are searched only if that fails, within a budget of steps.
package probe

import (
	"context"
	"sync"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/explore"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/strset"
)

// A Verdict is how a search ended.
type Verdict uint8

// The verdicts.
const (
	Unknown Verdict = iota
	Found
	Never
)

// The budget of one rule on one config, in steps of about a microsecond. It grows with the config, so
// that every place gets its obvious request, while a thousand regexes do not cost a million matches.
const (
	baseSteps     = 200_000
	stepsPerPlace = 200
	// stepsPerRun is what one request costs the evaluator, beside its regexes.
	stepsPerRun = 30
	// setSteps is how many of a [strset.Space]'s steps make one.
	setSteps = 32
)

// A Prober holds what the rules have worked out about one config. Only one rule has it at a time.
type Prober struct {
	Model *model.Config
	// Places holds each server followed by its locations, outer ones first and named ones last.
	Places []*Place

	mu        sync.Mutex
	solver    *explore.Solver
	sets      map[string]strset.Set
	stoppers  map[*model.Locations]strset.Set
	places    map[*model.Scope]*Place
	listeners map[*model.Server][]*model.Listener
	// steps counts the work done outside the solver, and limit is the total at which the rule must stop.
	steps, limit int
	// refused says that the rule has asked for steps past its limit.
	refused bool
}

// Rule makes the Nginx function of a rule from one that wants a prober.
func Rule(run func(*rule.Pass, *Prober)) func(*rule.Pass, *dialect.Instance) {
	return func(pass *rule.Pass, in *dialect.Instance) {
		With(pass, in, func(p *Prober) { run(pass, p) })
	}
}

// With lends out the prober of an instance that is not broken, with a new budget. Calls must not nest.
// If the budget refuses the rule some work, the rule says so.
func With(pass *rule.Pass, in *dialect.Instance, use func(*Prober)) {
	m := in.Model()
	p := model.Derived(m, func() *Prober { return newProber(m) })
	p.mu.Lock()
	defer p.mu.Unlock()
	p.limit = p.spent() + baseSteps + stepsPerPlace*len(p.Places)
	p.refused = false
	if use(p); p.refused && len(p.Places) > 0 {
		pass.Report(p.Places[0].Block.Pos, "this rule ran out of steps on this config, so it may have missed a fault").As(finding.Info)
	}
}

func newProber(m *model.Config) *Prober {
	p := &Prober{
		Model: m, sets: map[string]strset.Set{}, stoppers: map[*model.Locations]strset.Set{},
		places: map[*model.Scope]*Place{}, listeners: map[*model.Server][]*model.Listener{},
	}
	for _, s := range m.Servers {
		p.addServer(s)
	}
	for _, l := range m.Listeners {
		for _, s := range l.Servers {
			p.listeners[s] = append(p.listeners[s], l)
		}
	}
	return p
}

func (p *Prober) spent() int {
	if p.solver == nil {
		return p.steps
	}
	return p.steps + p.solver.Space().Steps()/setSteps
}

// Spend charges some steps to the rule, and reports whether its budget allows them.
func (p *Prober) Spend(steps int) bool {
	p.steps += steps
	p.refused = p.spent() > p.limit
	return !p.refused
}

// Solver gives the owner of the prober's sets. Most configs never need one.
func (p *Prober) Solver() *explore.Solver {
	if p.solver == nil {
		p.solver = explore.NewSolver(context.Background()) // The budget bounds it.
	}
	return p.solver
}

// Space gives the space that every set given to the prober must come from.
func (p *Prober) Space() *strset.Space { return p.Solver().Space() }

// Set gives the strings in which a pattern that is part of this program finds a match.
func (p *Prober) Set(pattern string) strset.Set {
	set, ok := p.sets[pattern]
	if !ok {
		set = p.Solver().Patterns(term.Entry{Match: term.Regex, Regex: term.MustRegex(pattern)})
		p.sets[pattern] = set
	}
	return set
}

// Member is [strset.Set.Member] within the rule's budget.
func (p *Prober) Member(set strset.Set) (string, Verdict) {
	if !p.Spend(1) {
		return "", Unknown
	}
	switch member, ok, err := set.Member(); {
	case err != nil:
		return "", Unknown
	case ok:
		return member, Found
	}
	return "", Never
}
