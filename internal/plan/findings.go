package plan

import (
	"cmp"
	"context"
	"slices"

	"github.com/ngxproof/ngxproof/internal/check"
	"github.com/ngxproof/ngxproof/internal/parallel"
	"github.com/ngxproof/ngxproof/internal/project"
	"github.com/ngxproof/ngxproof/internal/target"
)

// newFindings gives the faults that the change brings, and what is dangerous about it.
func newFindings(ctx context.Context, pairs []*targetPair, was, is *project.Project) ([]check.Finding, error) {
	old, oldErr := check.New(was)
	checker, err := check.New(is)
	if err = cmp.Or(err, oldErr); err != nil {
		return nil, err
	}
	found, err := parallel.Map(ctx, pairs, func(p *targetPair) []check.Finding {
		nothing := &target.Target{Name: cmp.Or(p.targets[after], p.targets[before]).Name}
		from, to := cmp.Or(p.targets[before], nothing), cmp.Or(p.targets[after], nothing)
		news := checker.Findings(to)
		if len(news) > 0 {
			news = check.Subtract(news, old.Findings(from))
		}
		return append(news, checker.Changes(old, from, to)...)
	})
	return append([]check.Finding{}, slices.Concat(found...)...), err
}
