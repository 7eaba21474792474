package security

import (
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/strset"
)

var prefixBypassesAccess = &rule.Rule{
	ID:       "prefix-bypasses-access",
	Severity: finding.Warning,
	Doc: `A location for a part of a guarded one stands beside it, and so does not inherit its guard.

Settings are inherited from the block around a location, never from a shorter prefix, and an exact location
guards nothing below it. Paths that are usually
public, such as those for signing in or health checks, are not reported.

Nest it in the guarded location, or repeat the guard. Write "allow all" or "auth_basic off" if it is meant to be open.`,
	Bad: `server {
    location /admin/ { allow 10.0.0.0/8; deny all; proxy_pass http://app:8080; }
    location /admin/import { client_max_body_size 1g; proxy_pass http://app:8080; }
}`,
	Good: `server {
    location /admin/ {
        allow 10.0.0.0/8;
        deny all;
        proxy_pass http://app:8080;
        location /admin/import { client_max_body_size 1g; proxy_pass http://app:8080; }
    }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		seen := once{}
		for _, pl := range p.Places {
			checkExactGuard(pass, p, pl, seen)
			guarded := shorterPrefix(p, pl)
			if guarded == nil || seen[pl.Block.Pos] {
				continue
			}
			g, ok := barrier(guarded)
			if _, alsoGuarded := barrier(pl); !ok || g.closed || alsoGuarded || isOpenedOnPurpose(pl) || isMeantForAll(pl.Location.Path) || isAsset(pl.Location.Path) {
				continue
			}
			b := bypass{guarded: guarded, open: pl}
			if b.answer, ok = enter(p, pl, g.stranger); ok && b.answer.Effect.Answer != eval.Generated && b.sameContent() && seen.first(pl.Block) {
				pass.Report(pl.Block.Pos, "%s stands beside %s (%s), so it is not subject to its %q", pl, guarded, guarded.Block.Pos, g).
					Witness(b.answer.Request, fate(b.answer)).Fix("nest it in %s, or repeat the guard", guarded)
			}
		}
	}),
}

// checkExactGuard reports a guard on one path of a backend, where the paths below it reach that backend freely.
func checkExactGuard(pass *rule.Pass, p *probe.Prober, pl *probe.Place, seen once) {
	if !pl.Is(arg.LocationExact) || passOf(pl.Scope) == nil || pl.Location.Path == "/" || strings.Contains(pl.Location.Path, ".") {
		return
	}
	g, ok := barrier(pl)
	below := strings.TrimSuffix(pl.Location.Path, "/") + "/x"
	if !ok || g.closed || !owns(pl.Scope, g.at) {
		return
	}
	b := bypass{guarded: pl, open: p.Locate(pl, below)}
	if b.open == nil || b.open.Location == nil || strings.HasPrefix(b.open.Location.Path, pl.Location.Path) {
		return
	}
	if b.answer, ok = visit(p, b.open, below, g.stranger); ok && b.sameContent() && seen.first(pl.Block) {
		pass.Report(pl.Block.Pos, "%s guards that one path, so %s reaches the same backend through %s without its %q", pl, below, b.open, g).
			Witness(b.answer.Request, fate(b.answer)).Fix(`write "^~" in place of "="`)
	}
}

// shorterPrefix gives the sibling of which an exact or prefix location takes a part, or nil. "/" does not count.
func shorterPrefix(p *probe.Prober, pl *probe.Place) *probe.Place {
	if !pl.IsPrefix() && !pl.Is(arg.LocationExact) || pl.Parent.Inner().Static == nil {
		return nil
	}
	siblings, path := pl.Parent.Inner(), pl.Location.Path
	i := siblings.Static.Longest(term.Prefix, path, len(path)-1)
	if i < 0 {
		return nil
	}
	shorter := siblings.ByStatic[siblings.Static.Entries[i].Arm]
	if shorter.Path == "/" || !strings.HasPrefix(path, strings.TrimSuffix(shorter.Path, "/")+"/") {
		return nil
	}
	return p.PlaceOf(shorter.Scope)
}

var slashesBypassAccess = &rule.Rule{
	ID:       "slashes-bypass-access",
	Severity: finding.Error,
	Doc: `With merge_slashes off, a doubled slash gets past a guarded location.

//admin/ then matches no prefix /admin/, but the file system takes it for the same path. Most backends do
too, and for them this is a warning.

Leave merge_slashes on, or guard a regex such as ^/+admin/.`,
	Bad: `server {
    merge_slashes off;
    root /srv/www;
    location /admin/ { deny all; }
}`,
	Good: `server {
    root /srv/www;
    location /admin/ { deny all; }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		seen := once{}
		for _, pl := range p.Places {
			d := pl.Server.Origin("merge_slashes")
			if pl.Server.MergeSlashes || pl.Location == nil || seen[d.Pos] {
				continue
			}
			g, guarded := barrier(pl)
			if !guarded {
				continue
			}
			a, ok := visit(p, pl, "/"+p.Choose(pl, strset.Set{}).URI, g.stranger)
			if !ok || a.Path == "/" || len(a.Effect.Locations) > 1 {
				continue
			}
			b := bypass{guarded: pl, open: p.PlaceOf(a.Effect.Scopes[len(a.Effect.Scopes)-1]), answer: a}
			if b.open != nil && b.open != pl && a.Effect.Answer != eval.Generated && b.sameContent() && seen.first(d) {
				r := pass.Report(d.Pos, "with merge_slashes off, %s gets past the %q of %s (%s)", a.Path, spell(g.at), pl, pl.Block.Pos).
					Witness(a.Request, fate(a)).Fix("remove merge_slashes, or let the location match any number of slashes")
				if !a.Effect.Served {
					r.As(finding.Warning)
				}
			}
		}
	}),
}
