package diff

import (
	"cmp"
	"slices"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/explore"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/strset"
)

// A pair is a class of hosts, and the server that each config has for them. One may be nil.
type pair struct {
	class         *explore.Class
	scenario      explore.Scenario
	host          label
	before, after *model.Server
	// sameEntry says that both treat a request alike until its location is chosen.
	sameEntry bool
	// reported says that some of their requests have been found changed or unknown.
	reported bool
}

func (p *pair) servers() []*model.Server {
	return slices.DeleteFunc([]*model.Server{p.after, p.before}, func(s *model.Server) bool { return s == nil })
}

// comparePair compares all the requests of a pair.
func (c *comparison) comparePair(p *pair) {
	p.scenario.Failures = failures(p.servers())
	var f *focus
	if p.sameEntry {
		f = c.focusOn(p.before, p.after)
	}
	c.withBudget(p.host.text, p.servers()[0].Block.Pos, func() error {
		if err := c.compareRequests(p, f); err != nil {
			return err
		}
		return c.compareAccel(p, f)
	})
	if p.before != nil && p.after != nil && (p.before.Hidden != p.after.Hidden || !p.reported) {
		if d := cmp.Or(p.after.Embeds, p.before.Embeds); d != nil {
			c.doubt(finding.Unknown{Reason: "the subrequests that " + d.Name + " makes are not modelled", Pos: d.Pos}, everywhere(p.host.text))
		}
	}
}

// failures gives the failures of nginx itself that are worth a class: those that have an error page.
func failures(servers []*model.Server) []int {
	var statuses []int
	for _, s := range servers {
		for _, status := range s.ErrorStatuses {
			if eval.CanFailWith(status) {
				statuses = append(statuses, status)
			}
			// A limit can be set to answer with any status.
			statuses = append(statuses, 429)
		}
	}
	return union(statuses)
}

func (c *comparison) options(p *pair) eval.Options {
	return eval.Options{AnySNI: p.scenario.FreeSNI, UpstreamNames: c.upstreamNames}
}

// compareRequests compares the classes in which no backend answers X-Accel-Redirect.
//
// The rounds of a rewrite loop multiply classes and seldom show anything new. So they are left for last,
// and get the whole budget only if there is still something to prove.
func (c *comparison) compareRequests(p *pair, f *focus) error {
	type loop struct {
		class *explore.Class
		at    *syntax.Directive
	}
	var loops []loop
	compare := func(class *explore.Class, opts eval.Options) error {
		return class.Split(func(class *explore.Class) bool {
			before := eval.Class(c.before, class, p.scenario.Socket, f.guided(class, opts))
			if before.Skipped || class.Impossible() {
				return true
			}
			after := before
			if before.Loop == nil {
				after = eval.Class(c.after, class, p.scenario.Socket, opts)
			}
			if after.Loop != nil {
				loops = append(loops, loop{class, after.Loop})
			} else {
				c.compareEffects(p, class, before, after)
			}
			return true
		})
	}
	cut := c.options(p)
	cut.CutLoops = true
	if err := compare(p.class.Under(&p.scenario), cut); err != nil {
		return err
	}
	reserve := 0
	if p.reported {
		reserve = max(0, c.solver.Steps-maxLoopSteps)
	}
	c.solver.Steps -= reserve
	for _, l := range loops {
		if compare(l.class, c.options(p)) != nil {
			c.doubt(finding.Unknown{Reason: "this directive can change a URI again and again, in too many ways to compare them all", Pos: l.at.Pos}, everywhere(p.host.text))
			p.reported = true
			break
		}
	}
	c.solver.Steps = max(c.solver.Steps, 0) + reserve
	return nil
}

// compareAccel compares the classes in which the first backend sends the request on. Any location that
// passes can lead to any other, so it goes on only once from each distinct state.
func (c *comparison) compareAccel(p *pair, f *focus) error {
	targets := c.accelTargets(p)
	if targets == c.solver.Space().None() {
		return nil
	}
	scenario, stop := p.scenario, c.options(p)
	// Only a proof needs the loops that follow an X-Accel-Redirect.
	follow := c.options(p)
	follow.CutLoops = p.reported
	scenario.Accel, stop.StopAtAccel, stop.CutLoops = true, true, p.reported
	seen := map[string]bool{}
	var inner error
	outer := p.class.Under(&scenario).Split(func(class *explore.Class) bool {
		class.Assume(explore.Accel, targets)
		before := eval.Class(c.before, class, scenario.Socket, stop).Carried
		after := eval.Class(c.after, class, scenario.Socket, stop).Carried
		if before.IsEmpty() && after.IsEmpty() || class.Impossible() {
			return true
		}
		// Where only one side follows the header, the other's answer may depend on the path.
		if key := class.KeyBeside(term.Concat(before, term.Text("|"), after)); !before.IsEmpty() && !after.IsEmpty() {
			if seen[key] {
				return true
			}
			seen[key] = true
		}
		inner = class.Split(func(class *explore.Class) bool {
			if f != nil && before.Identical(after) && !rewrites(p.before.Script) {
				class.Assume(explore.Accel, c.asTargets(f.relevant))
			}
			if !class.Impossible() {
				c.compareEffects(p, class, eval.Class(c.before, class, scenario.Socket, follow), eval.Class(c.after, class, scenario.Socket, follow))
			}
			return true
		})
		return inner == nil
	})
	return cmp.Or(inner, outer)
}

// accelTargets gives the values of X-Accel-Redirect that can show something new. Once a pair is
// reported, those are just the locations that a client cannot reach: the others have been looked at.
func (c *comparison) accelTargets(p *pair) strset.Set {
	switch {
	case p.before == nil || p.after == nil || p.reported && p.before.Hidden == p.after.Hidden:
		return c.solver.Space().None()
	case !p.reported:
		return c.solver.Space().All()
	}
	var hidden []rule
	for _, s := range p.servers() {
		static, regexes := locationRules(&s.Locations)
		hidden = append(hidden, slices.DeleteFunc(static, func(r rule) bool { return !s.Locations.ByStatic[r.Arm].HasInternal() })...)
		hidden = append(hidden, slices.DeleteFunc(regexes, func(r rule) bool { return !s.Locations.ByRegex[r.Arm].HasInternal() })...)
	}
	return c.asTargets(c.patterns(hidden))
}

// asTargets gives the values of X-Accel-Redirect that lead to one of some URIs or to a named location.
func (c *comparison) asTargets(uris strset.Set) strset.Set {
	space := c.solver.Space()
	withQuery := space.Prefixes("?")
	bare := uris.Minus(space.All().Then(withQuery))
	return space.Any(space.Prefixes("@"), bare, bare.Then(withQuery))
}
