package report

import (
	"slices"

	"github.com/ngxproof/ngxproof/internal/delta"
	"github.com/ngxproof/ngxproof/internal/plan"
	"github.com/ngxproof/ngxproof/internal/source"
)

// maxAssumptions is how many of one controller's assumptions the text of a plan shows. The JSON has them all.
const maxAssumptions = 3

// controllers prints what the comparison of proxies rests on, and once what both sides or several clusters share.
func (p *page) controllers(r *plan.Report) {
	for _, same := range share(r.Controllers, func(c plan.Controller) (string, plan.Controller) {
		side := c.Side
		c.Side, c.Cluster, c.Pos = "", "", source.Pos{}
		c.Assumptions = slices.Clone(c.Assumptions)
		for i := range c.Assumptions {
			c.Assumptions[i].Pos = source.Pos{}
		}
		return side, c
	}) {
		c, side := same.entry, same.places[0]
		if slices.ContainsFunc(same.places, func(other string) bool { return other != side }) {
			side = "both"
		}
		p.put(faint, side).cell(nameColumn-1, strong, c.Name).cell(0, plain, string(c.Product)+" "+c.Version).cell(0, faint, c.Basis).end()
		for _, a := range c.Assumptions[:min(len(c.Assumptions), maxAssumptions)] {
			p.cell(nameColumn-1, faint, "assumed: "+a.Reason).end()
		}
		if more := len(c.Assumptions) - maxAssumptions; more > 0 {
			p.cell(nameColumn-1, faint, "and "+count(more, "more assumption")).end()
		}
	}
	for _, same := range share(r.Moves, func(m plan.Move) (string, plan.Move) { m.Cluster = ""; return "", m }) {
		m := same.entry
		p.put(faint, "moved").cell(nameColumn-1, plain, delta.List(m.Hosts)+" from "+m.From+" to "+m.To).cell(0, faint, "DNS is taken to follow").end()
	}
	var releases []string
	for _, u := range r.Unseen {
		releases = append(releases, u.Name)
	}
	if releases = slices.Compact(slices.Sorted(slices.Values(releases))); len(releases) > 0 {
		p.put(unsure, "unseen").cell(nameColumn-1, plain, count(len(releases), "release")+" could not be seen into: "+delta.List(releases)).end()
	}
	if len(r.Controllers)+len(releases) > 0 {
		p.end()
	}
}
