package behaviour

import (
	"maps"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

var missingNamedLocation = &rule.Rule{
	ID:       "missing-named-location",
	Severity: finding.Error,
	Snippets: rule.AnyNginx,
	Doc: `try_files or error_page leads to a named location that the server does not have.

nginx starts, and looks the name up only when a request gets there. That request gets 500.

Correct the name, or add the location to the same server.`,
	Bad: `server {
    location /    { try_files $uri @backend; }
    location @app { proxy_pass http://app; }
}`,
	Good: `server {
    location /    { try_files $uri @app; }
    location @app { proxy_pass http://app; }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		var reported once
		for _, pl := range p.Places {
			if pl.Location == nil {
				reported = once{}
			}
			for _, to := range fallbacks(pl) {
				name, fixed := to.Const()
				if fixed && strings.HasPrefix(name, "@") && !pl.Server.ByName.Has(name) && !lacksText(p, pl.Top()) &&
					firstReturn(pl.Server.Script) == nil && p.Model.Placeholder(to.At) == nil && reported.first(to.At) {
					reportMissingName(pass, p, pl, to.At, name)
				}
			}
		}
	}),
}

// fallbacks gives the URIs and names to which try_files and error_page send the requests of a place.
// Pages that it inherits from a location or a server are left to those.
func fallbacks(pl *probe.Place) []model.Template {
	var all []model.Template
	for s := range pl.Scopes() {
		if s.TryFiles != nil && s.TryFiles.Status == 0 {
			all = append(all, s.TryFiles.Fallback)
		}
		if s.ErrorPages == nil || pl.Location != nil && own(s, "error_page") == nil {
			continue
		}
		for _, status := range slices.Sorted(maps.Keys(s.ErrorPages.ByStatus)) {
			all = append(all, s.ErrorPages.ByStatus[status].URI)
		}
	}
	return all
}

func reportMissingName(pass *rule.Pass, p *probe.Prober, pl *probe.Place, d *syntax.Directive, name string) {
	r := pass.Report(d.Pos, `%s leads to %s, but %s has no "location %s", so the request gets 500`, d.Name, name, pl.Top(), name).
		Fix(`add "location %s" to the server`, name)
	var names []string
	for _, l := range pl.Server.Named {
		names = append(names, l.Path)
	}
	if names != nil {
		r.Fix(`name a location that it has (%s), or add "location %s"`, list(names), name)
	}
	if a := (trial{meets: d, shows: hasStatus(500)}).at(p, pl); a != nil {
		prove(r, p, a, outcome)
	} else if d.Name == "error_page" && pl.Location == nil && own(pl.Scope, d.Name) == nil {
		r.As(finding.Warning) // The page is for all servers, and this one may never need it.
	}
}

var unusedNamedLocation = &rule.Rule{
	ID:       "unused-named-location",
	Severity: finding.Warning,
	Doc: `Nothing in a server leads to one of its named locations.

No client can ask for a name. Only try_files, error_page and a backend's X-Accel-Redirect lead there.

Make it the last argument of try_files or error_page, or remove it.`,
	Bad: `server {
    location /    { try_files $uri =404; }
    location @app { proxy_pass http://app; }
}`,
	Good: `server {
    location /    { try_files $uri @app; }
    location @app { proxy_pass http://app; }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		var used map[string]bool
		var anyName, hasBackend bool
		for _, pl := range p.Places { // The named locations of a server come last.
			if pl.Location == nil {
				used, hasBackend = namesIn(pl.Block.Block, map[string]bool{}), false
				anyName = len(pl.Server.Named) == 0 || len(pl.Server.AllDoubts) > 0 || lacksText(p, pl)
			}
			for _, to := range fallbacks(pl) {
				name, fixed := to.Const()
				used[name], anyName = true, anyName || !fixed && !strings.HasPrefix(name, "/")
			}
			if !pl.Is(arg.LocationNamed) {
				hasBackend = hasBackend || pl.Handler != nil
			} else if !anyName && !used[pl.Location.Path] {
				r := pass.Report(pl.Block.Pos, "no try_files or error_page leads to %s", pl).Fix("name it in try_files or error_page, or remove it")
				if hasBackend || p.Model.Tree.Fragment && pl.Handler == nil {
					r.As(finding.Info)
				}
			}
		}
	}),
}

// namesIn adds to a set the names of locations that some directives mention.
func namesIn(directives []*syntax.Directive, names map[string]bool) map[string]bool {
	for _, d := range directives {
		for _, word := range d.Args {
			if strings.HasPrefix(word, "@") && d.Name != "location" {
				names[word] = true
			}
		}
		namesIn(d.Block, names)
	}
	return names
}
