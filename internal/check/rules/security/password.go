package security

import (
	"slices"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/strs"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

var satisfyAnyOpen = &rule.Rule{
	ID:       "satisfy-any-open",
	Severity: finding.Error,
	Snippets: rule.AnyNginx,
	Doc: `Under "satisfy any", a rule that allows all addresses makes the password needless.

One check that passes is enough, and "allow all" passes for everyone, even if it is inherited. A block
that only exempts itself from an outer password in this way is not reported.

Allow only the addresses that need no password, or write "satisfy all".`,
	Bad: `server {
    satisfy any;
    deny 198.51.100.0/24;
    allow all;
    location /admin/ { auth_basic "Admin"; auth_basic_user_file users; proxy_pass http://app:8080; }
}`,
	Good: `server {
    deny 198.51.100.0/24;
    allow all;
    location /admin/ { auth_basic "Admin"; auth_basic_user_file users; proxy_pass http://app:8080; }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		seen := once{}
		for _, pl := range p.Places {
			d := login(pl.Scope)
			if d == nil || !pl.SatisfyAny || pl.Access == nil || !owns(pl.Scope, d) {
				continue
			}
			stranger, allow, allowed := from(pl.Access, model.Allow)
			if !allowed || !isEveryone(allow) {
				continue
			}
			satisfy := pl.Origin("satisfy")
			if a, ok := enterBelow(p, pl, stranger); ok && a.Met(allow) && seen.first(satisfy) {
				pass.Report(satisfy.Pos, `with "satisfy any", %q (%s) lets everyone past the %s of %s`, spell(allow), allow.Pos, d.Name, pl).
					Witness(a.Request, fate(a)).Fix(`allow only the addresses that need no password, and then "deny all"`)
			}
		}
	}),
}

// enterBelow is enter for a place, or else for one of the first locations in it that ask for the same password.
func enterBelow(p *probe.Prober, pl *probe.Place, stranger traffic.Request) (probe.Answer, bool) {
	a, ok := enter(p, pl, stranger)
	inner := pl.Inner().All
	for _, l := range inner[:min(len(inner), maxHeirs)] {
		if !ok && l.Realm == pl.Realm && l.AuthRequest == pl.AuthRequest {
			a, ok = enter(p, p.PlaceOf(l.Scope), stranger)
		}
	}
	return a, ok && a.Effect.Answer != eval.Generated
}

var incompleteBasicAuth = &rule.Rule{
	ID:       "incomplete-basic-auth",
	Severity: finding.Error,
	Doc: `auth_basic has no password file, so nginx asks for no password.

nginx starts, and says nothing. A location with a password file and no auth_basic is open too, which is a warning.

Give both auth_basic and auth_basic_user_file.`,
	Bad:  `server { location /admin/ { auth_basic "Admin"; proxy_pass http://app:8080; } }`,
	Good: `server { location /admin/ { auth_basic "Admin"; auth_basic_user_file users; proxy_pass http://app:8080; } }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		seen := once{}
		for _, pl := range p.Places {
			given, lacking, severity := pl.Realm, "auth_basic_user_file", finding.Error
			if pl.Realm == nil && pl.Location != nil && len(pl.Inner().All) == 0 {
				given, lacking, severity = pl.UserFile, "auth_basic", finding.Warning
			} else if pl.UserFile != nil {
				continue
			}
			// An unseen part of the http block may have the other.
			if given == nil || given.Prefix() == "off" || !owns(pl.Scope, given.At) || slices.ContainsFunc(pl.Doubts, mayHoldAccess) {
				continue
			}
			if a, ok := enterBelow(p, pl, traffic.Request{}); ok && seen.first(given.At) {
				pass.Report(given.At.Pos, "%s has %s and no %s, so it asks for no password", pl, given.At.Name, lacking).As(severity).
					Witness(a.Request, fate(a)).Fix("add %s", lacking)
			}
		}
	}),
}

func mayHoldAccess(d *model.Doubt) bool {
	return d.Kind == model.Missing && !strs.Mentions(d.Reason, "mime.types")
}
