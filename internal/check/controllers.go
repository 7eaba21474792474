package check

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/project"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/target"
)

// maxReasons is how many reasons for undecided routes a controller lists.
const maxReasons = 10

// A Controller says how far the routes of the checked targets could be followed in one proxy of one cluster.
// A cluster in which none of them has a proxy gets one with no name.
type Controller struct {
	Cluster string       `json:"cluster"`
	Name    string       `json:"name"`
	Product edge.Product `json:"product,omitempty"`
	Version string       `json:"version,omitempty"`
	// Basis says what the product and the version were taken from.
	Basis       string            `json:"basis,omitempty"`
	Nginx       string            `json:"nginx,omitempty"`
	Assumptions []finding.Unknown `json:"assumptions"`
	// Routes counts the claims to a host and a path, and Decided those whose fate the model knows.
	Routes  int `json:"routes"`
	Decided int `json:"decided"`
	// Undecided has the first reasons for the others.
	Undecided []finding.Unknown `json:"undecided"`
	// Test is what nginx -t made of its snippets, and Untested why nothing. Both are empty if it has none.
	Test     TestResult `json:"test,omitempty"`
	Untested string     `json:"untested,omitempty"`

	// Foreign counts the cluster's objects that go to a controller which is not modelled.
	Foreign int `json:"foreign"`
	// Unseen counts the cluster's releases that could not be seen into, and UnseenReleases lists them.
	Unseen         int            `json:"unseen"`
	UnseenReleases []edge.Release `json:"unseenReleases"`

	proxy *edge.Proxy
}

// A survey is how far the routes of a project's targets are decided.
type survey struct {
	controllers []Controller
	// undecided has a reason for each such route of a target.
	undecided map[*target.Target][]finding.Unknown
}

func (c *Checker) survey(p *project.Project) *survey {
	s := &survey{controllers: []Controller{}, undecided: map[*target.Target][]finding.Unknown{}}
	for _, cluster := range p.Clusters {
		chosen := map[*target.Target]bool{}
		for _, t := range p.Targets {
			if slices.Contains(t.Clusters, cluster) {
				chosen[t] = true
			}
		}
		e, before := cluster.Edge(), len(s.controllers)
		blank := Controller{
			Cluster: cluster.Name, Assumptions: []finding.Unknown{}, Undecided: []finding.Unknown{},
			Unseen: len(e.Site.Unseen), UnseenReleases: append([]edge.Release{}, e.Site.Unseen...),
		}
		for _, f := range e.Foreign {
			if chosen[cluster.Owner(f.Object)] {
				blank.Foreign++
			}
		}
		for _, proxy := range e.Proxies {
			entry, doubts := c.describe(blank, proxy), c.doubtsOf(proxy)
			for _, r := range proxy.Routes {
				if owner := cluster.Owner(r.Object); chosen[owner] {
					s.count(&entry, owner, doubts.of(r))
				}
			}
			if entry.Routes > 0 {
				s.controllers = append(s.controllers, entry)
			}
		}
		if len(s.controllers) == before && blank.Foreign > 0 {
			s.controllers = append(s.controllers, blank)
		}
	}
	return s
}

func (c *Checker) describe(entry Controller, p *edge.Proxy) Controller {
	entry.proxy, entry.Name, entry.Nginx = p, p.Name, p.Version.String()
	entry.Product, entry.Version, entry.Basis = p.Controller.Product, p.Controller.Version.String(), c.hide(p.Controller.Basis)
	for _, a := range p.Assumptions {
		entry.Assumptions = append(entry.Assumptions, finding.Unknown{Reason: c.hide(a.Reason), Pos: a.Pos})
	}
	return entry
}

// count adds a route, which is decided if there is no doubt.
func (s *survey) count(entry *Controller, owner *target.Target, doubt *finding.Unknown) {
	if entry.Routes++; doubt == nil {
		entry.Decided++
		return
	}
	s.undecided[owner] = append(s.undecided[owner], *doubt)
	if len(entry.Undecided) < maxReasons && !slices.Contains(entry.Undecided, *doubt) {
		entry.Undecided = append(entry.Undecided, *doubt)
	}
}

// qualify makes a target partial if some of its routes are undecided.
func (s *survey) qualify(summary *Target, t *target.Target) {
	if reasons := s.undecided[t]; reasons != nil && summary.Status == Checked {
		summary.Status, summary.Reason = Partial, reasons[0].String()
		if len(reasons) > 1 {
			summary.Reason += fmt.Sprintf(" (%d routes are undecided)", len(reasons))
		}
	}
}

// doubts holds the first thing that the model cannot follow for each location of a proxy that has one.
type doubts map[*syntax.Directive]*finding.Unknown

func (d doubts) of(r *edge.Route) (first *finding.Unknown) {
	for _, l := range r.Locations {
		first = cmp.Or(first, d[l])
	}
	return first
}

// doubtsOf builds a model only of the snippets: a dialect marks all else that it cannot follow.
func (c *Checker) doubtsOf(p *edge.Proxy) doubts {
	inSnippets := map[source.Pos]string{}
	if snippets := c.world.Snippets(p); snippets.Instance != nil {
		for _, d := range allDoubts(snippets.Instance.Model()) {
			if _, ok := snippets.Author(d.Pos); ok {
				inSnippets[d.Pos] = d.Reason
			}
		}
	}
	first := func(block []*syntax.Directive) *finding.Unknown {
		for d := range edge.Own(block) {
			if edge.LeavesUndecided(d) {
				return &finding.Unknown{Reason: c.hide(d.Word(0)), Pos: d.Pos}
			} else if inSnippets[d.Pos] != "" {
				return &finding.Unknown{Reason: c.hide(inSnippets[d.Pos]), Pos: d.Pos}
			}
		}
		return nil
	}
	all, everywhere := doubts{}, first(p.HTTP())
	if i := slices.IndexFunc(p.Findings, func(f finding.Finding) bool { return f.Severity == finding.Error }); i >= 0 {
		everywhere = &finding.Unknown{Reason: "nginx refuses the config of " + p.Name + ", which goes on with the last one that loaded", Pos: p.Findings[i].Pos}
	}
	var descend func(block []*syntax.Directive, outer *finding.Unknown)
	descend = func(block []*syntax.Directive, outer *finding.Unknown) {
		for _, d := range block {
			if d.Name == "server" || d.Name == "location" {
				doubt := cmp.Or(outer, first(d.Block))
				all[d] = cmp.Or(all[d], doubt)
				descend(d.Block, doubt)
			}
		}
	}
	descend(p.HTTP(), everywhere)
	return all
}

func allDoubts(m *model.Config) []*model.Doubt {
	all := slices.Clone(m.HTTP.Doubts)
	for _, s := range m.Servers {
		all = append(all, s.AllDoubts...)
	}
	return all
}
