// Package plan says what a change does: which requests get another outcome, which faults are new, and
// how risky that is.
//
// The model proposes each change with a witness. Where there is a real nginx it runs both configs on
// the witness, and a change that it refutes is reported as unknown and as our bug, never as a result.
// The verdict is Equivalent only if nothing changed and nothing is unknown.
package plan

import (
	"cmp"
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/ngxproof/ngxproof/internal/check"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/diff"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
	"github.com/ngxproof/ngxproof/internal/project"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// A Verdict says whether the traffic changes.
type Verdict string

// The verdicts. Changed may come with unknown requests too.
const (
	Equivalent Verdict = "equivalent"
	Changed    Verdict = "changed"
	Undecided  Verdict = "unknown"
)

// A Confirmation says what real nginx made of a witness.
type Confirmation string

// The confirmations.
const (
	Confirmed     Confirmation = "confirmed"
	NoNginx       Confirmation = "no-nginx"
	NotObservable Confirmation = "not-observable"
)

// A Report is the result of a plan. None of its lists is nil.
type Report struct {
	Verdict Verdict `json:"verdict"`
	// Traffic ends with the changes that only odd requests see.
	Traffic []Change  `json:"traffic"`
	Unknown []Unknown `json:"unknown"`
	// Objects is empty, because an nginx tree holds no Kubernetes objects.
	Objects  []struct{}      `json:"objects"`
	Findings []check.Finding `json:"findings"`
	Risk     Risk            `json:"risk"`
	// Nginx is the version of the real nginx, if there is one.
	Nginx string `json:"nginx,omitempty"`
	// Sandbox says how it ran, if it did.
	Sandbox sandbox.Mode `json:"sandbox,omitempty"`
	// Notes say what kept nginx from confirming a whole target.
	Notes []string `json:"notes,omitempty"`
	// Targets names what was compared.
	Targets []string `json:"targets"`
	// Unused names the edited files that read like nginx's but are part of no target.
	Unused []string `json:"unused"`
	// OnlyRouting says that the verdict covers just status, backend, URI and redirect.
	OnlyRouting bool `json:"onlyRouting,omitempty"`
}

// A Change is one class of requests whose outcome changes.
type Change struct {
	Target   string `json:"target"`
	Requests string `json:"requests"`
	Summary  string `json:"summary"`
	// Odd says why only odd requests or backends see the change.
	Odd     string          `json:"odd,omitempty"`
	Witness traffic.Request `json:"witness"`
	Before  traffic.Outcome `json:"before"`
	After   traffic.Outcome `json:"after"`
	// Fields are the paths of the fields that differ.
	Fields       []string     `json:"fields"`
	Confirmation Confirmation `json:"confirmation"`
	// Unconfirmed says why the change is NotObservable.
	Unconfirmed string       `json:"unconfirmed,omitempty"`
	Causes      []diff.Cause `json:"causes"`
	// Matched is how many replayed requests fall in the class. It is nil without a replay.
	Matched *int `json:"matched,omitempty"`
}

// An Unknown is a class of requests about which nothing is claimed.
type Unknown struct {
	Target   string `json:"target"`
	Requests string `json:"requests"`
	finding.Unknown
	// Witness is the request on which nginx refuted the model, if that is the reason.
	Witness *traffic.Request `json:"witness,omitempty"`
}

// Options adjust a plan.
type Options struct {
	// OnlyRouting compares just status, backend, URI and redirect.
	OnlyRouting bool
	// Replay, if not nil, holds the requests to count in each class.
	Replay []traffic.Request
	// Nginx, if not nil, confirms the witnesses.
	Nginx *sandbox.Binary
}

// Run compares a tree before and after a change.
func Run(ctx context.Context, before, after *project.Project, opts Options) (*Report, error) {
	pairs := pairUp(before.Targets, after.Targets)
	if err := each(ctx, pairs, func(ctx context.Context, p *pair) error { return p.compare(ctx, opts) }); err != nil {
		return nil, err
	}
	// A replay can add classes, so it comes before they are listed and confirmed.
	matched, err := replay(ctx, pairs, opts.Replay)
	if err != nil {
		return nil, err
	}
	for _, p := range pairs {
		p.list(matched)
	}
	if opts.Nginx != nil {
		if err := each(ctx, pairs, func(ctx context.Context, p *pair) error { return p.confirm(ctx, opts) }); err != nil {
			return nil, err
		}
	}
	unused, err := project.EditedButUnused(ctx, before, after)
	if err != nil {
		return nil, err
	}
	r := newReport(pairs, newFindings(pairs, before.FS, after.FS), opts)
	r.Unused = append([]string{}, unused...)
	return r, nil
}

// each works on the pairs in parallel.
func each(ctx context.Context, pairs []*pair, work func(context.Context, *pair) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, p := range pairs {
		group.Go(func() error { return work(ctx, p) })
	}
	return group.Wait()
}

func newReport(pairs []*pair, findings []check.Finding, opts Options) *Report {
	r := &Report{Traffic: []Change{}, Unknown: []Unknown{}, Objects: []struct{}{}, Findings: findings, Targets: []string{}, OnlyRouting: opts.OnlyRouting}
	var odd []Change
	for _, p := range pairs {
		for _, c := range p.changes {
			if c.Odd == "" {
				r.Traffic = append(r.Traffic, c)
			} else {
				odd = append(odd, c)
			}
		}
		r.Targets, r.Unknown, r.Notes = append(r.Targets, p.name), append(r.Unknown, p.unknown...), append(r.Notes, p.notes...)
		r.Sandbox = cmp.Or(r.Sandbox, p.modes[before], p.modes[after])
	}
	switch r.Traffic = append(r.Traffic, odd...); {
	case len(r.Traffic) > 0:
		r.Verdict = Changed
	case len(r.Unknown) > 0:
		r.Verdict = Undecided
	default:
		r.Verdict = Equivalent
	}
	if opts.Nginx != nil {
		r.Nginx = opts.Nginx.Version.String()
	}
	r.Risk = assess(r)
	return r
}
