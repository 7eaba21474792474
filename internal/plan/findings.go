package plan

import (
	"cmp"
	"context"
	"slices"

	"github.com/ngxproof/ngxproof/internal/check"
	"github.com/ngxproof/ngxproof/internal/parallel"
	"github.com/ngxproof/ngxproof/internal/project"
)

// newFindings gives the faults that the change brings, and what is dangerous about it.
func newFindings(ctx context.Context, pairs []*targetPair, was, is *project.Project) ([]check.Finding, error) {
	old, oldErr := check.New(was)
	checker, err := check.New(is)
	if err = cmp.Or(err, oldErr); err != nil {
		return nil, err
	}
	found, err := parallel.Map(ctx, pairs, func(p *targetPair) []check.Finding {
		from, to := p.targets[before], p.targets[after]
		news := checker.Findings(to)
		if len(news) > 0 {
			news = check.Subtract(news, old.Findings(from))
		}
		return append(news, checker.Changes(old, from, to)...)
	})
	return append([]check.Finding{}, slices.Concat(found...)...), err
}
