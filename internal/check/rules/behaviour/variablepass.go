package behaviour

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
)

var missingResolver = &rule.Rule{
	ID:       "missing-resolver",
	Severity: finding.Error,
	Doc: `A pass has a variable that names a host, and there is no resolver to look it up.

nginx uses the system's DNS only at its start, for names that are written out. It starts without
complaint, and each request gets 502.

Add a resolver, or make the name that of an upstream block.`,
	Bad: `events {}
http {
    server {
        set $api api.example;
        location / { proxy_pass http://$api; }
    }
}`,
	Good: `events {}
http {
    resolver 10.0.0.10;
    server {
        set $api api.example;
        location / { proxy_pass http://$api; }
    }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		if lacksHTTP(p) {
			return
		}
		for b := range backends(p) {
			if b.Fixed != nil || b.scope.HasResolver || lacksText(p, b.place) || p.Model.Placeholder(b.at) != nil {
				continue
			}
			if start := model.ParseURL(b.URL.Prefix()); start.URI != "" && p.Model.Upstreams.Find(start.Authority) != nil {
				continue
			}
			a := trial{meets: b.at, shows: func(a *probe.Answer) bool { return a.Unresolved(b.at) != "" }}.at(p, b.place)
			if a == nil || strings.Contains(a.Unresolved(b.at), "$") {
				continue
			}
			r := pass.Report(b.at.Pos, "%s has a variable, so nginx must look up %q for each request, and with no resolver that gives 502", spell(b.at), a.Unresolved(b.at)).
				Fix(`add a "resolver" with the address of your DNS server, or declare the name as an upstream`)
			// A host that comes from the request may well be an upstream's for the requests that matter.
			if prove(r, p, a, outcome); len(p.Model.Upstreams.All) > 0 && !hasFixedHost(p.Model, b.URL, a) {
				r.As(finding.Warning)
			}
		}
	}),
}

// hasFixedHost reports whether the host of a URL is written out: in the URL, or in a set that a request met.
func hasFixedHost(m *model.Config, t model.Template, a *probe.Answer) bool {
	if v := firstVariable(m, t); v != nil && slices.ContainsFunc(a.Trace, setsText(v)) {
		return true
	}
	return model.ParseURL(t.Prefix()).URI != "" || len(t.Pieces) == 2 && reads(t, "request_uri")
}

var invalidBackendURL = &rule.Rule{
	ID:       "invalid-backend-url",
	Severity: finding.Error,
	Snippets: rule.AnyNginx,
	Doc: `The variables of a pass make no URL, so the request gets 500.

nginx checks such a URL only when a request uses it. It may lack its scheme, or come from a map that has
no default.

Start the URL with "http://" or "https://", and give the map a default.`,
	Bad:  `server { set $api 10.0.0.5:8080; location / { proxy_pass $api; } }`,
	Good: `server { set $api 10.0.0.5:8080; location / { proxy_pass http://$api; } }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		for b := range backends(p) {
			// A set that a rewrite skips is the fault of dead-directive.
			if b.Fixed != nil || b.place.Internal || own(b.place.Scope, "rewrite") != nil || p.Model.Placeholder(b.at) != nil || lacksText(p, b.place) {
				continue
			}
			v := firstVariable(p.Model, b.URL)
			if v == nil || v.At.Name != "set" && v.At.Name != "map" {
				continue
			}
			if a := (trial{meets: b.at, shows: func(a *probe.Answer) bool { return a.Unusable(b.at) }}).at(p, b.place); a != nil && p.Sure(a) {
				r := pass.Report(b.at.Pos, "with the value that $%s has from the %s at %s, %s has no scheme or no host, and the request gets 500", v.Name, v.At.Name, v.At.Pos, spell(b.at))
				if prove(r, p, a, outcome).Fix("give it a scheme and a host for every request"); !slices.ContainsFunc(a.Trace, setsText(v)) {
					r.As(finding.Warning) // The requests that matter may give it a value.
				}
			}
		}
	}),
}

// firstVariable gives the first variable of a template if the config defines it, or else nil.
func firstVariable(m *model.Config, t model.Template) *model.Variable {
	if i := slices.IndexFunc(t.Pieces, func(piece arg.Piece) bool { return piece.Text == "" }); i >= 0 {
		return m.Variables[t.Pieces[i].Variable]
	}
	return nil
}

// setsText tells the steps that set a variable to a fixed text.
func setsText(v *model.Variable) func(eval.Step) bool {
	return func(step eval.Step) bool {
		d := step.Directive
		return d != nil && d.Name == "set" && strings.EqualFold(d.Args[0], "$"+v.Name) && secondArgument(d) != "" && !strings.Contains(secondArgument(d), "$")
	}
}
