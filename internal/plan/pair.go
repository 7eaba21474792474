package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/ngxproof/ngxproof/internal/check"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/diff"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/target"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// The indexes of a pair's sides.
const (
	before = iota
	after
)

var sideNames = [2]string{"before", "after"}

// A pair is one target before and after the change, and all that is found out about it.
type pair struct {
	name string
	// targets has a nil on the side where the target does not exist.
	targets [2]*target.Target
	// models and result are nil if a side is broken.
	models [2]*model.Config
	result *diff.Result

	changes []Change
	unknown []Unknown
	notes   []string
	// modes says how nginx ran on each side.
	modes [2]sandbox.Mode
}

// pairUp pairs targets by name, and a lone one with a lone one.
func pairUp(olds, news []*target.Target) []*pair {
	if len(olds) == 1 && len(news) == 1 {
		return []*pair{{name: news[0].Name, targets: [2]*target.Target{olds[0], news[0]}}}
	}
	byName := map[string]*pair{}
	for side, targets := range [2][]*target.Target{olds, news} {
		for _, t := range targets {
			if byName[t.Name] == nil {
				byName[t.Name] = &pair{name: t.Name}
			}
			byName[t.Name].targets[side] = t
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *pair) int { return cmp.Compare(a.name, b.name) })
}

// bothSides does a job for each side at once.
func bothSides(job func(side int)) {
	var other sync.WaitGroup
	other.Go(func() { job(before) })
	job(after)
	other.Wait()
}

func (p *pair) broken(side int) bool {
	return p.targets[side] != nil && p.targets[side].Instances[0].Broken()
}

func (p *pair) compare(ctx context.Context, opts Options) (err error) {
	if p.broken(before) || p.broken(after) {
		return nil
	}
	bothSides(func(side int) {
		if t := p.targets[side]; t != nil {
			p.models[side] = model.Build(t.Instances[0].Config, t.Instances[0].Version)
		} else {
			p.models[side] = model.Build(&syntax.Config{}, p.targets[1-side].Instances[0].Version)
		}
	})
	p.result, err = diff.Compare(ctx, p.models[before], p.models[after], diff.Options{OnlyRouting: opts.OnlyRouting})
	if err != nil {
		return fmt.Errorf("compare %s: %w", p.name, err)
	}
	return nil
}

// noteBroken says that the traffic is unknown if nginx would refuse a side, and names its first error.
func (p *pair) noteBroken(findings [2][]check.Finding) {
	for _, side := range []int{after, before} {
		if i := slices.IndexFunc(findings[side], func(f check.Finding) bool { return f.Severity == finding.Error }); i >= 0 {
			f := findings[side][i]
			reason := fmt.Sprintf("nginx would refuse the config %s the change: %s", sideNames[side], f.Message)
			p.unknown = append(p.unknown, Unknown{Target: p.name, Requests: "all requests", Unknown: finding.Unknown{Reason: reason, Pos: f.Pos}})
			return
		}
	}
}

// list turns the result of the comparison into the entries of a report, as yet unconfirmed.
func (p *pair) list(matched map[*diff.Change]int) {
	if p.result == nil {
		return
	}
	for _, c := range p.result.Changes {
		change := Change{
			Target: p.name, Requests: c.Requests, Summary: c.Summary, Odd: c.Odd,
			Witness: c.Witness, Before: c.Before, After: c.After, Fields: c.Fields,
			Confirmation: NoNginx, Causes: append([]diff.Cause{}, c.Causes...),
		}
		if matched != nil {
			change.Matched = new(matched[c])
		}
		p.changes = append(p.changes, change)
	}
	for _, u := range p.result.Unknown {
		p.unknown = append(p.unknown, Unknown{Target: p.name, Requests: u.Requests, Unknown: u.Unknown})
	}
}

// replay counts each request whose outcome changes in one class. It gives nil for nil.
func replay(ctx context.Context, pairs []*pair, requests []traffic.Request) (map[*diff.Change]int, error) {
	if requests == nil {
		return nil, nil
	}
	matched := map[*diff.Change]int{}
	pairs = slices.DeleteFunc(slices.Clone(pairs), func(p *pair) bool { return p.result == nil })
	for _, req := range requests {
		change, err := classify(pairs, req)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return nil, fmt.Errorf("replay %s: %w", req, err)
		}
		if change != nil {
			matched[change]++
		}
	}
	return matched, nil
}

// classify asks the targets that name a request's host on either side or, if none does, all of them.
// The first whose outcome changes has the request.
func classify(pairs []*pair, req traffic.Request) (*diff.Change, error) {
	wire, err := req.Wire()
	if err != nil {
		return nil, err
	}
	serves := func(p *pair) bool { return p.models[before].Serves(wire) || p.models[after].Serves(wire) }
	named := slices.ContainsFunc(pairs, serves)
	for _, p := range pairs {
		if named && !serves(p) {
			continue
		}
		if change, err := p.result.Classify(req); change != nil || err != nil {
			return change, err
		}
	}
	return nil, nil
}
