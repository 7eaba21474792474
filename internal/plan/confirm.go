package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/ngxproof/ngxproof/internal/contract"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/diff"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// maxEqualProbes bounds the requests of one instance that are probed although the model found them
// equal. They guard against a fault in the model, and must not cost more than the witnesses do.
const maxEqualProbes = 32

// confirm puts the witnesses, and some requests that were found equal, to real nginx on both sides.
func (p *pair) confirm(ctx context.Context, opts Options) error {
	var probed []*Change
	var requests []traffic.Request
	for i := range p.changes {
		c := &p.changes[i]
		c.Confirmation, c.Unconfirmed = NotObservable, "only settings differ, and no single request shows them"
		if !onlySettings(c.Fields) {
			probed, requests = append(probed, c), append(requests, c.Witness)
		}
	}
	if requests = append(requests, spread(p.result.Equal, maxEqualProbes)...); len(requests) == 0 {
		return nil
	}
	rulings := p.consult(ctx, requests, opts)
	version := opts.Nginx.Version.String()
	for i, req := range requests {
		both := [2]ruling{rulings[before][i], rulings[after][i]}
		class := "requests like " + req.String()
		if i < len(probed) {
			class = probed[i].Requests
			probed[i].Confirmation, probed[i].Unconfirmed = judge(probed[i], both, version)
		}
		if refutation := refute(both, req, version); refutation != nil {
			p.unknown = append(p.unknown, Unknown{Requests: class, Unknown: *refutation, Witness: &req})
		}
	}
	p.changes = slices.DeleteFunc(p.changes, func(c Change) bool { return c.Confirmation == refuted })
	return ctx.Err()
}

// spread takes at most n items, evenly spaced.
func spread[T any](items []T, n int) []T {
	n = min(n, len(items))
	taken := make([]T, n)
	for i := range taken {
		taken[i] = items[i*len(items)/n]
	}
	return taken
}

// consult gives a ruling for each side and request. A sandbox that fails is noted, and hides them all.
func (p *pair) consult(ctx context.Context, requests []traffic.Request, opts Options) (rulings [2][]ruling) {
	var errs [2]error
	bothSides(func(side int) {
		if p.instances[side] == nil { // No nginx runs, so none answers.
			rulings[side] = slices.Repeat([]ruling{{seen: traffic.Outcome{Status: traffic.NoAnswer}}}, len(requests))
			return
		}
		rulings[side], errs[side] = p.consultSide(ctx, side, requests, opts)
	})
	for side, err := range errs {
		if err != nil {
			hidden := fmt.Sprintf("nginx %s could not run the config %s the change", opts.Nginx.Version, sideNames[side])
			p.notes = append(p.notes, fmt.Sprintf("%s: %s: %v", p.name(), hidden, err))
			rulings[side] = slices.Repeat([]ruling{{hidden: hidden}}, len(requests))
		}
	}
	return rulings
}

// refuted marks a change that is about to leave the report.
const refuted Confirmation = "refuted"

// judge says whether nginx shows the change that the report states, and if not, why.
func judge(c *Change, both [2]ruling, version string) (Confirmation, string) {
	if len(both[before].wrong)+len(both[after].wrong) > 0 {
		return refuted, ""
	}
	if hidden := cmp.Or(both[before].hidden, both[after].hidden); hidden != "" {
		return NotObservable, hidden
	}
	// nginx agrees with the model of its own version, so any other difference is one of versions.
	versioned := slices.Concat(sandbox.Disagree(c.Before, both[before].seen), sandbox.Disagree(c.After, both[after].seen))
	shown := diff.Fields(both[before].seen, both[after].seen)
	isVersioned := func(field string) bool { return slices.Contains(versioned, field) }
	isShown := func(field string) bool {
		// What varies on both sides differs between any two probes.
		varies := c.Before.Varying[field] != "" && c.After.Varying[field] != ""
		return slices.Contains(shown, field) && !isVersioned(field) && !varies
	}
	switch {
	case !isVersioned("status") && slices.ContainsFunc(c.Fields, isShown):
		return Confirmed, ""
	case isVersioned("status") || slices.ContainsFunc(c.Fields, isVersioned):
		return NotObservable, "nginx " + version + " treats this request otherwise than the version that is modelled"
	}
	return NotObservable, "what differs is not visible to a probe"
}

// refute says how nginx contradicts the model on a request, or gives nil if it does not.
func refute(both [2]ruling, req traffic.Request, version string) *finding.Unknown {
	for side, r := range both {
		if len(r.wrong) > 0 {
			field := r.wrong[0]
			return &finding.Unknown{Pos: r.at, Reason: fmt.Sprintf(
				"nginx %s refutes the model: for %s %s the change, %s is %s where the model says %s; this is a bug in ngxproof",
				version, req, sideNames[side], field, quote(contract.Value(r.seen, field)), quote(contract.Value(r.expected, field)))}
		}
	}
	return nil
}

func quote(value *string) string {
	if value == nil {
		return "absent"
	}
	return strconv.Quote(*value)
}
