package security

import (
	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/strset"
)

var returnBypassesAccess = &rule.Rule{
	ID:       "return-bypasses-access",
	Severity: finding.Error,
	Snippets: rule.AnyNginx,
	Doc: `A return or rewrite runs before the access rules beside it, which never apply.

nginx runs return and rewrite in an earlier phase than allow, deny, auth_basic and auth_request, wherever
they stand in the block. A redirect, a health check, or a return under an inherited guard is at most a warning.

Move the return to a named location and go there with try_files, which runs after the checks. Give a
rewrite the flag break, or guard the location that it leads to.`,
	Bad: `server { location /build { allow 10.0.0.0/8; deny all; return 200 "commit 4f2a"; } }`,
	Good: `server {
    location /build { allow 10.0.0.0/8; deny all; try_files /none @build; }
    location @build { return 200 "commit 4f2a"; }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		seen := once{}
		for _, pl := range p.Places {
			if g, ok := guardOf(pl.Scope); ok && len(pl.Script) > 0 && !pl.Internal && p.Unseen(pl) == nil {
				checkScript(pass, p, pl, g, seen)
			}
		}
	}),
}

func checkScript(pass *rule.Pass, p *probe.Prober, pl *probe.Place, g guard, seen once) {
	own := owns(pl.Scope, g.at)
	for _, statement := range pl.Script {
		d, u, severity := statement.Directive(), use{place: pl}, finding.Warning
		switch s := statement.(type) {
		case *model.Return:
			meant := isMeantForAll(pl.String()) || s.Text == nil || s.Status/100 != 2 || len(d.Word(len(d.Args)-1)) <= len("OK\n")
			if s.Status >= 400 || meant && (!own || pl.Location == nil) {
				return
			} else if own && !meant {
				severity = finding.Error
			}
		case *model.Rewrite:
			if !own || s.Break || pl.Location == nil {
				continue
			} else if u.rewrite = s; s.Redirect == 0 && !isMeantForAll(spell(d)) && takesAll(p, pl, s) {
				severity = finding.Error
			}
		default:
			continue
		}
		if a, ok := escape(p, u, g, d); ok && seen.first(d) {
			pass.Report(d.Pos, "%s runs before %q (%s), so %s answers everyone", d.Name, spell(g.at), g.at.Pos, pl).As(severity).
				Witness(a.Request, fate(a)).Fix("move the %s to a named location, and go there with try_files", d.Name)
			return
		}
	}
}

// takesAll reports whether a rewrite is for the whole of a location, and not for an exception to it.
func takesAll(p *probe.Prober, pl *probe.Place, r *model.Rewrite) bool {
	return r.Regex.Table.Has(p.Choose(pl, strset.Set{}).URI)
}

// escape finds a stranger's request that a directive takes past a guard.
func escape(p *probe.Prober, u use, g guard, d *syntax.Directive) (probe.Answer, bool) {
	target, ok := pathTo(p, u, strset.Set{})
	if !ok {
		return probe.Answer{}, false
	}
	if u.rewrite != nil && u.rewrite.Redirect == 0 {
		a, ok := visit(p, u.place, eval.Normalize(target, true), g.stranger)
		return a, ok && a.Met(d) && !a.Met(g.at) && a.Effect.Locations[len(a.Effect.Locations)-1] != u.place.Location
	}
	return send(p, u.place, draft{target: target, request: g.stranger}, func(a *probe.Answer) bool {
		return a.Met(d) && a.Outcome.Status < 400 && a.Effect.Answer == eval.Generated
	})
}
