package probe

import (
	"cmp"
	"slices"

	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/strset"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// A Want narrows the requests that [Prober.Reach] may give.
type Want struct {
	// Paths holds the normalised paths that will do. The zero set stands for [Prober.Ordinary].
	Paths strset.Set
	// Query follows the path, with its "?".
	Query string
	// Request has the method, headers, client and facts to use. Its URL is ignored.
	Request traffic.Request
	// Accept, if set, must hold of the answer. Each site is tried until it does.
	Accept func(*Answer) bool
}

// An Answer is a request with what becomes of it. All but the verdict is empty unless that is [Found].
type Answer struct {
	Verdict Verdict
	Site    Site
	Request traffic.Request
	*eval.Result
	// Path is the normalised path of the request.
	Path string
}

// Reach finds a request for which nginx chooses a location at its first search, or one that enters a
// server. Never says that no client can ask for the place, though an internal redirect may lead there.
// A request that the server's own script answers or rewrites first gives Unknown.
func (p *Prober) Reach(pl *Place, want Want) Answer {
	if _, verdict := p.Sites(pl); verdict != Found {
		return Answer{Verdict: verdict}
	}
	if pl.Location != nil && pl.Internal {
		return Answer{Verdict: Never}
	}
	path, verdict := "/", Found
	if pl.Location != nil {
		choice := p.Choose(pl, want.Paths)
		path, verdict = choice.URI, choice.Verdict
	} else if want.Paths != (strset.Set{}) {
		path, verdict = p.Member(want.Paths.And(p.Ordinary()))
	}
	if verdict != Found {
		return Answer{Verdict: verdict}
	}
	return p.Send(pl, Target(path)+want.Query, want.Request, func(a *Answer) bool {
		return (pl.Location == nil || len(a.Effect.Locations) > 0 && a.Effect.Locations[0] == pl.Location) && (want.Accept == nil || want.Accept(a))
	})
}

// Usual is [Prober.Reach] for a plain GET. All rules share its answer, and must not change it.
func (p *Prober) Usual(pl *Place) Answer {
	if pl.reached != nil {
		return *pl.reached
	}
	a := p.Reach(pl, Want{})
	if p.Spend(0) {
		pl.reached = &a
	}
	return a
}

// Send sends a target, as it is written, to each site of a place's server until accept holds of the
// answer. The request may end in any location. Where the server asks for a client certificate, it has one.
func (p *Prober) Send(pl *Place, target string, req traffic.Request, accept func(*Answer) bool) Answer {
	sites, _ := p.Sites(pl)
	for _, site := range sites {
		a := Answer{Verdict: Found, Site: site, Request: site.Request(target, req), Path: eval.Normalize(target, pl.Server.MergeSlashes)}
		if site.Listener.TLS && pl.Server.VerifyClient == "on" {
			a.Request.Given.ClientCertificate = cmp.Or(req.Given.ClientCertificate, "valid")
		}
		if a.Result = p.Run(pl, a.Request); a.Result != nil && a.entered(pl.Server) && accept(&a) {
			return a
		}
	}
	return Answer{}
}

// Run is [eval.Run] within the budget, for a request to the server of a place. It gives nil if the
// budget is spent, or if HTTP cannot carry the request.
func (p *Prober) Run(pl *Place, req traffic.Request) *eval.Result {
	if !p.Spend(stepsPerRun + len(pl.Server.Locations.ByRegex) + len(pl.Server.Script)) {
		return nil
	}
	result, err := eval.Run(p.Model, req)
	if err != nil {
		return nil
	}
	p.Spend(len(result.Trace))
	return result
}

func (a *Answer) entered(s *model.Server) bool { return slices.Contains(a.Effect.Scopes, s.Scope) }

// Met reports whether a directive had a part in the request's course or outcome.
func (a *Answer) Met(d *syntax.Directive) bool {
	return slices.ContainsFunc(a.Trace, func(s eval.Step) bool { return s.Directive == d })
}

// Sure reports whether the outcome holds whatever the config's unseen parts are. As for
// [Prober.Unseen], text that the http block lacks does not count; nor does a placeholder in a value.
func (p *Prober) Sure(a *Answer) bool {
	return a.Verdict == Found && !slices.ContainsFunc(a.Effect.Doubts, func(d *model.Doubt) bool {
		harmless := slices.Contains(p.Model.HTTP.Doubts, d) || slices.Contains(a.Site.Listener.Doubts, d)
		return d.Kind != model.Placeholder && (d.Kind != model.Missing || !harmless)
	})
}
