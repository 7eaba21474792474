package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// A ruling is what real nginx made of one request on one side.
type ruling struct {
	// hidden says why nginx cannot judge the request. The other fields are then empty.
	hidden string
	// seen is what nginx did, and expected what the model says that this version of it does.
	seen, expected traffic.Outcome
	// wrong lists the fields in which seen contradicts expected.
	wrong []string
	// at is the last line that the model took the request through.
	at source.Pos
}

// A referee holds the model of one side against real nginx.
type referee struct {
	box *sandbox.Sandbox
	// local is the model at the binary's version. staged is that less what the sandbox left out.
	local       *model.Config
	staged      func() *model.Config
	onlyRouting bool
}

// consult runs the requests on one side. Its error says that nginx could judge none of them.
func consult(ctx context.Context, m *model.Config, requests []traffic.Request, opts Options) (rulings []ruling, err error) {
	box, err := sandbox.Start(ctx, opts.Nginx, m.Tree)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, box.Close()) }()
	version := opts.Nginx.Version
	r := referee{box: box, local: m, onlyRouting: opts.OnlyRouting}
	if m.Version != version {
		r.local = model.Build(m.Tree, version)
	}
	r.staged = sync.OnceValue(func() *model.Config {
		tree := *m.Tree
		tree.Directives = without(tree.Directives, box.Omitted())
		return model.Build(&tree, version)
	})
	for _, req := range requests {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		rulings = append(rulings, r.rule(ctx, req))
	}
	return rulings, nil
}

func (r referee) rule(ctx context.Context, req traffic.Request) ruling {
	expected, err := eval.Run(r.local, req)
	if err != nil {
		return ruling{hidden: err.Error()}
	}
	if len(expected.Unknown) > 0 {
		return ruling{hidden: expected.Unknown[0].Reason}
	}
	seen, err := r.box.Probe(ctx, req)
	if err != nil {
		return ruling{hidden: err.Error()}
	}
	result := ruling{seen: seen, expected: expected.Outcome, wrong: r.disagree(expected.Outcome, seen)}
	if omitted := r.box.Omitted(); len(result.wrong) > 0 && len(omitted) > 0 {
		// nginx ran another config than the user's. It refutes the model only if it refutes that one too.
		if staged, err := eval.Run(r.staged(), req); err != nil || len(staged.Unknown) > 0 || len(r.disagree(staged.Outcome, seen)) == 0 {
			return ruling{hidden: fmt.Sprintf("the sandbox left out part of the config, first at %s: %s", omitted[0].Pos, omitted[0].Reason)}
		}
	}
	for _, step := range expected.Steps {
		if step.Line > 0 {
			result.at = step.Pos
		}
	}
	return result
}

// disagree gives the fields that the plan compares and in which nginx contradicts the model.
func (r referee) disagree(expected, seen traffic.Outcome) []string {
	return slices.DeleteFunc(sandbox.Disagree(expected, seen), func(field string) bool { return r.onlyRouting && !isRouting(field) })
}

// without copies directives but for those that were omitted.
func without(directives []*syntax.Directive, omitted []finding.Unknown) []*syntax.Directive {
	gone := map[source.Pos]bool{}
	for _, o := range omitted {
		gone[o.Pos] = true
	}
	var prune func([]*syntax.Directive) []*syntax.Directive
	prune = func(directives []*syntax.Directive) (kept []*syntax.Directive) {
		for _, d := range directives {
			if !gone[d.Pos] {
				pruned := *d
				pruned.Block = prune(d.Block)
				kept = append(kept, &pruned)
			}
		}
		return kept
	}
	return prune(directives)
}
