package security

import (
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/strs"
	"github.com/ngxproof/ngxproof/internal/strset"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

var regexBypassesAccess = &rule.Rule{
	ID:       "regex-bypasses-access",
	Severity: finding.Error,
	Snippets: rule.AnyNginx,
	Doc: `A regex location takes requests away from a guarded location, and has no guard itself.

A regex wins over a prefix, and over a later regex. The deny, auth_basic, auth_request or internal of the
loser then counts for nothing. It is a warning if only styles, scripts and images get through.

Write "^~" before the guarded prefix, and nest in it the regexes that it needs. Put a guarded regex first.`,
	Bad: `server {
    location /admin/ { allow 10.0.0.0/8; deny all; proxy_pass http://app:8080; }
    location ~ \.csv$ { proxy_pass http://app:8080; }
}`,
	Good: `server {
    location ^~ /admin/ { allow 10.0.0.0/8; deny all; proxy_pass http://app:8080; }
    location ~ \.csv$ { proxy_pass http://app:8080; }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		seen, paths := once{}, overlaps{}
		for _, pl := range p.Places {
			if !pl.IsPrefix() && !pl.Is(arg.LocationRegex) || seen[pl.Block.Pos] {
				continue
			}
			g, ok := barrier(pl)
			if !ok {
				g, ok = testedBarrier(p, pl)
			}
			if ok {
				if b := worstBypass(p, paths, pl, g); b.severity != "" && seen.first(pl.Block) {
					b.report(pass)
				}
			}
		}
	}),
}

// barrier gives the guard that a location adds to those around it.
func barrier(pl *probe.Place) (guard, bool) {
	if g, ok := guardOf(pl.Scope); ok && owns(pl.Scope, g.at) {
		return g, true
	}
	if d := login(pl.Scope); d != nil && owns(pl.Scope, d) && !pl.SatisfyAny {
		return guard{at: d}, true
	}
	if pl.Internal && !pl.Parent.Internal {
		return guard{at: pl.Origin("internal"), closed: true}, true
	}
	if len(pl.Script) > 0 {
		if r, ok := pl.Script[0].(*model.Return); ok && slices.Contains([]int{401, 403, 404, traffic.NoAnswer}, r.Status) {
			return guard{at: r.Directive(), closed: true}, true
		}
	}
	return guard{}, false
}

// testedBarrier gives the guard of a location that refuses strangers with an if.
func testedBarrier(p *probe.Prober, pl *probe.Place) (guard, bool) {
	for statement, cond := range pl.Statements() {
		if r, ok := statement.(*model.Return); ok && cond != nil && (r.Status == 401 || r.Status == 403) {
			usual := p.Usual(pl)
			return guard{at: cond.Directive()}, usual.Verdict == probe.Found && usual.Met(r.Directive()) && !strs.Mentions(cond.Variable, "method", "referer", "agent", "uri")
		}
	}
	return guard{}, false
}

// A bypass is a request for a path of a guarded location that a regex location admits.
type bypass struct {
	guard
	guarded, open *probe.Place
	answer        probe.Answer
	severity      finding.Severity
}

func (b bypass) report(pass *rule.Pass) {
	r := pass.Report(b.guarded.Block.Pos, "%s (%s) wins over %s, so %s is not subject to its %q", b.open, b.open.Block.Pos, b.guarded, b.answer.Path, b.guard).
		As(b.severity).Witness(b.answer.Request, fate(b.answer))
	if b.guarded.IsPrefix() {
		r.Fix(`write "location ^~ %s" and nest in it the regexes that it needs, or repeat the guard in the regex location`, b.guarded.Location.Path)
	} else {
		r.Fix("move this location above the other")
	}
}

func worstBypass(p *probe.Prober, paths overlaps, guarded *probe.Place, g guard) (worst bypass) {
	for level := guarded; level.Location != nil && !level.Is(arg.LocationPrefixNoRegex); level = level.Parent {
		for _, l := range level.Parent.Inner().ByRegex {
			open := p.PlaceOf(l.Scope)
			if open == level || !p.Spend(1) {
				break
			}
			if _, alsoGuarded := barrier(open); alsoGuarded || isOpenedOnPurpose(open) {
				continue
			}
			contested := paths.contested(p, guarded, open)
			if contested == "" || worst.severity != "" && isAsset(contested) {
				continue
			}
			b := bypass{guard: g, guarded: guarded, open: open}
			if b.judge(p, contested); b.severity == finding.Error {
				return b
			} else if worst.severity == "" {
				worst = b
			}
		}
	}
	return worst
}

func isOpenedOnPurpose(pl *probe.Place) bool {
	return slices.ContainsFunc(pl.Block.Block, func(d *syntax.Directive) bool {
		return slices.Contains([]string{"allow all", "auth_basic off", "auth_request off"}, spell(d))
	})
}

// judge sends the request, and gives the bypass a severity unless it is harmless or meant.
func (b *bypass) judge(p *probe.Prober, contested string) {
	// A regex that takes this name in every folder was not written with the guarded one in mind.
	general := b.open.Location.Regex.Table.Has("/elsewhere/" + path.Base(contested))
	whole := b.guarded.Location.Path == "/"
	switch {
	case whole && (b.closed || !general || isAsset(contested)), strings.Contains(contested, "/."), p.Unseen(b.open) != nil:
		return
	case !general && (isMeantForAll(b.open.Location.Path) || b.closed && !b.guarded.IsPrefix()):
		return
	}
	var ok bool
	if b.answer, ok = visit(p, b.open, contested, b.stranger); !ok || b.answer.Effect.Answer == eval.Generated || len(b.answer.Effect.Locations) != 1 || !b.sameContent() {
		return
	}
	b.severity = finding.Warning
	// A ban by name that comes late only fails to refuse more. It is certain if it never refuses at all.
	doubtful := b.closed && (b.at.Name == "return" && b.at.Word(0) != "403" || !b.guarded.IsPrefix() && p.Choose(b.guarded, strset.Set{}).Verdict != probe.Never)
	if general && !isAsset(contested) && !doubtful {
		b.severity = finding.Error
	}
}

// sameContent reports whether the regex location answers from where the guarded one would.
func (b *bypass) sameContent() bool {
	guarded, open := passOf(b.guarded.Scope), passOf(b.open.Scope)
	sameRoot := slices.Equal(b.guarded.Root.Path.Pieces, b.open.Root.Path.Pieces) && b.guarded.Root.Replaces == b.open.Root.Replaces
	switch {
	case guarded != nil:
		return open != nil && backendOf(guarded) == backendOf(open)
	case open != nil && !open.Protocol.HasParams():
		return !owns(b.guarded.Scope, b.guarded.Root.Path.At) && b.guarded.Handler == nil
	case b.guarded.Root.Replaces > 0:
		return strings.HasPrefix(b.answer.Outcome.File, b.guarded.Root.Path.Prefix())
	}
	return sameRoot && b.guarded.Handler == nil
}

func backendOf(p *model.Pass) string { return model.ParseURL(p.URL.At.Word(0)).Authority }
