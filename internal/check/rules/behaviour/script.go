package behaviour

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

var returnHidesLocation = &rule.Rule{
	ID:       "return-hides-location",
	Severity: finding.Warning,
	Doc: `A return in a server answers every request before any of its locations is looked at.

It does not matter where in the block the return stands. Health checks and ACME challenges are the usual victims.

Move the return into "location /".`,
	Bad: `server {
    location /.well-known/acme-challenge/ { root /srv/acme; }
    return 301 https://$host$request_uri;
}`,
	Good: `server {
    location /.well-known/acme-challenge/ { root /srv/acme; }
    location / { return 301 https://$host$request_uri; }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		for _, pl := range p.Places {
			d := finalAnswer(pl)
			if d == nil {
				continue
			}
			var names []string
			var first *probe.Place
			for _, l := range pl.Server.Locations.All {
				// A refusal that is never needed does no harm, and shared snippets are full of them.
				if inner := p.PlaceOf(l.Scope); !l.Internal && !refuses(inner) && l.Block.Pos.File == d.Pos.File || strings.Contains(l.Path, "acme-challenge") {
					names, first = append(names, inner.String()), cmp.Or(first, inner)
				}
			}
			if first != nil {
				r := pass.Report(d.Pos, "this %s answers before nginx looks for a location, so no request reaches %s", d.Name, list(names))
				prove(r, p, trial{meets: d}.at(p, first), outcome).Fix(`move it into "location /"`)
			}
		}
	}),
}

// finalAnswer gives the statement by which a server answers all that comes to it, or nil.
func finalAnswer(pl *probe.Place) *syntax.Directive {
	if pl.Location != nil {
		return nil
	}
	for statement, block := range pl.Statements() {
		switch s := statement.(type) {
		case *model.Break:
			return nil
		case *model.Rewrite:
			if s.Redirect == 0 && (s.Last || s.Break) {
				return nil
			}
			if block == nil && s.Redirect != 0 && slices.Contains([]string{"^", "^/", ".*", "^.*$", "(.*)", "^(.*)", "^(.*)$", "^/(.*)", "^/(.*)$"}, s.Regex.String()) {
				return s.Directive()
			}
		case *model.Return:
			if block == nil {
				return s.Directive()
			}
		}
	}
	return nil
}

func refuses(pl *probe.Place) bool {
	ret := firstReturn(pl.Script)
	return ret != nil && ret.Status >= 400 || ret == nil && pl.Handler == nil && !servesFiles(pl)
}

var deadDirective = &rule.Rule{
	ID:       "dead-directive",
	Severity: finding.Error,
	Snippets: rule.AnyNginx,
	Doc: `A directive never runs, because an earlier one has ended the block's script.

rewrite, set, if and return run in order, before all else in the block. A return ends the request, so a pass
beside it is never used. "rewrite ... break" skips the rest, so a later set leaves its variable empty.

Put set first and return last.`,
	Bad: `server {
    location /api/ {
        rewrite ^/api/(.*) /$1 break;
        set $api 10.0.0.5;
        proxy_pass http://$api;
    }
}`,
	Good: `server {
    location /api/ {
        set $api 10.0.0.5;
        rewrite ^/api/(.*) /$1 break;
        proxy_pass http://$api;
    }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		for _, pl := range p.Places {
			checkAfterReturn(pass, p, pl, pl.Script)
			for _, statement := range pl.Script {
				if block, ok := statement.(*model.If); ok {
					checkAfterReturn(pass, p, pl, block.Body)
				}
			}
			checkBesideReturn(pass, p, pl)
			checkSetAfterBreak(pass, p, pl)
		}
	}),
}

func checkAfterReturn(pass *rule.Pass, p *probe.Prober, pl *probe.Place, script []model.Statement) {
	ret := firstReturn(script)
	if ret == nil {
		return
	}
	for _, statement := range script[slices.Index(script, model.Statement(ret))+1:] {
		if d := statement.Directive(); d.Name != "break" {
			what, t := "this "+d.Name, trial{meets: ret.Directive()}
			if rw, ok := statement.(*model.Rewrite); ok && samples(rw.Regex) != nil {
				what, t.target = spell(d), probe.Target(samples(rw.Regex)[0])
			}
			r := pass.Report(d.Pos, `%s never runs: the "return %d" at %s has answered before it`, what, ret.Status, ret.Directive().Pos)
			prove(r, p, t.at(p, pl), outcome).Fix("move it above the return").As(finding.Warning)
			return
		}
	}
}

func checkBesideReturn(pass *rule.Pass, p *probe.Prober, pl *probe.Place) {
	ret, idle := firstReturn(pl.Script), pl.Handler
	if idle == nil && pl.TryFiles != nil && pl.Location != nil {
		idle = pl.TryFiles.At
	}
	if ret == nil || idle == nil || pass.IsGenerated(idle) {
		return
	}
	for statement := range pl.Statements() {
		if rw, ok := statement.(*model.Rewrite); ok && rw.Break || statement.Directive().Name == "break" {
			return
		}
	}
	r := pass.Report(ret.Directive().Pos, "\"return %d\" answers every request of %s, wherever it stands, so the %s at %s is never used", ret.Status, pl, idle.Name, idle.Pos)
	prove(r, p, trial{meets: ret.Directive()}.at(p, pl), outcome).Fix("remove one of them").As(finding.Warning)
}

func checkSetAfterBreak(pass *rule.Pass, p *probe.Prober, pl *probe.Place) {
	protocol, passes := protocolOf(pl.Scope)
	if !passes {
		return
	}
	var breaker *syntax.Directive
	assigned := map[string]bool{}
	for _, statement := range pl.Script {
		switch s := statement.(type) {
		case *model.Rewrite:
			if s.Break && breaker == nil {
				breaker = s.Directive()
			}
		case *model.Set:
			if breaker != nil && !assigned[s.Variable] && reads(pl.Passes[protocol].URL, s.Variable) {
				fails := func(a *probe.Answer) bool { return said(a, breaker) && a.Outcome.Status == 500 }
				if a := (trial{meets: breaker, shows: fails}).at(p, pl); a != nil {
					r := pass.Report(s.Directive().Pos, `the "rewrite ... break" at %s skips this set, so $%s is empty in %s and the request gets 500`, breaker.Pos, s.Variable, pl.Handler.Name)
					prove(r, p, a, outcome).Fix("move the set above the rewrite")
				}
				return
			}
			assigned[s.Variable] = true
		}
	}
}

var ifDropsSetting = &rule.Rule{
	ID:       "if-drops-setting",
	Severity: finding.Warning,
	Doc: `An if in a location takes the request over, and drops what the location or an earlier if had set.

The block of an if is a location of its own. It does not inherit try_files, and of several that hold, only
the last one's add_header and the like count. An if that only returns or redirects is safe.

Compute values with a map, and use them outside any if.`,
	Bad: `server {
    location / {
        if ($http_origin) { add_header Access-Control-Allow-Origin *; }
        try_files $uri /index.html;
    }
}`,
	Good: `map $http_origin $allowed { "" ""; default *; }
server {
    location / {
        add_header Access-Control-Allow-Origin $allowed;
        try_files $uri /index.html;
    }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		for _, pl := range p.Places {
			var earlier *model.If
			for _, statement := range pl.Script {
				block, ok := statement.(*model.If)
				if !ok || block.Scope == nil || leaves(block) {
					continue
				}
				if pl.TryFiles != nil {
					r := pass.Report(block.Directive().Pos, "where %s holds, nginx skips the try_files at %s, so its fallback is lost", spell(block.Directive()), pl.TryFiles.At.Pos)
					skips := func(a *probe.Answer) bool {
						return slices.Contains(a.Effect.Scopes, block.Scope) && !a.Met(pl.TryFiles.At)
					}
					prove(r, p, trial{Request: satisfying(block), shows: skips}.at(p, pl), outcome).Fix("use a map, or move the if to the server")
					break
				}
				if earlier != nil && !excludes(earlier, block) {
					reportSecondIf(pass, earlier, block)
				}
				if own(block.Scope, "add_header") != nil {
					earlier = block
				}
			}
		}
	}),
}

// leaves reports whether an if always ends the request's stay in its location, or has its own way to answer.
func leaves(block *model.If) bool {
	return block.Scope.Handler != nil || slices.ContainsFunc(block.Body, func(s model.Statement) bool {
		_, rewrites := s.(*model.Rewrite)
		return rewrites || s.Directive().Name == "return" || s.Directive().Name == "break"
	})
}

// excludes reports whether two conditions are likely never to hold together: they test the same variable.
func excludes(a, b *model.If) bool { return strings.EqualFold(a.Variable, b.Variable) }

func reportSecondIf(pass *rule.Pass, earlier, block *model.If) {
	if lost := lostHeaders(earlier.Scope, block.Scope); lost != nil {
		pass.Report(block.Directive().Pos, "where both %s and the if at %s hold, only this one counts, so the answer lacks %s",
			spell(block.Directive()), earlier.Directive().Pos, list(lost)).Fix("give each header its value with a map, and add it outside any if")
	}
}

// satisfying gives a request that is likely to make a test of one header, or of the method, hold.
func satisfying(block *model.If) traffic.Request {
	value := cmp.Or(block.Operand, "x")
	if block.Regex != nil {
		value, _ = block.Regex.Sample()
	}
	switch header, isHeader := strings.CutPrefix(strings.ToLower(block.Variable), "http_"); {
	case block.Negated:
	case isHeader:
		return withHeader(traffic.Request{}, model.HeaderOf(header), value)
	case header == "request_method":
		return traffic.Request{Method: value}
	}
	return traffic.Request{}
}
