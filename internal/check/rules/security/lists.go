package security

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// A list is the allow and deny rules of one block.
type list struct {
	*model.Scope
	rules []*syntax.Directive
	// outer is the scope around it, and heirs are the places in which it is in force. An http block has no outer.
	outer *model.Scope
	heirs []*probe.Place
	// method is one that a list in limit_except applies to.
	method string
}

// lists gives those of a config, in order.
func lists(p *probe.Prober) []*list {
	var all []*list
	byAccess := map[*model.Access]*list{}
	add := func(s, outer *model.Scope) *list {
		if s.Access != nil && byAccess[s.Access] == nil {
			rules := slices.DeleteFunc(slices.Clone(s.Block.Block), func(d *syntax.Directive) bool { return d.Name != "allow" && d.Name != "deny" })
			byAccess[s.Access] = &list{Scope: s, rules: rules, outer: outer}
			all = append(all, byAccess[s.Access])
		}
		return byAccess[s.Access]
	}
	add(p.Model.HTTP, nil)
	for _, pl := range p.Places {
		outer := p.Model.HTTP
		if pl.Parent != nil {
			outer = pl.Parent.Scope
		}
		if l := add(pl.Scope, outer); l != nil {
			l.heirs = append(l.heirs, pl)
		}
		if loc := pl.Location; loc != nil && loc.Except != nil && loc.Except.Access != pl.Access {
			methods := []string{"POST", "GET", "DELETE", "PROPFIND"}
			l := add(loc.Except, pl.Scope)
			l.heirs, l.method = []*probe.Place{pl}, methods[max(0, slices.IndexFunc(methods, func(m string) bool { return !loc.Methods.Has(m) }))]
		}
	}
	return all
}

// isWhole reports whether the block has no include or placeholder that could hold more rules.
func (l *list) isWhole() bool {
	return len(l.rules) > 0 && !slices.ContainsFunc(l.Block.Block, func(d *syntax.Directive) bool { return d.Name == "include" || strings.Contains(d.Name, "$") })
}

// maxHeirs bounds the places that are tried for one list.
const maxHeirs = 8

// admits finds a request that gets content under the list.
func (l *list) admits(p *probe.Prober, stranger traffic.Request) (probe.Answer, bool) {
	stranger.Method = l.method
	for _, pl := range l.heirs[:min(len(l.heirs), maxHeirs)] {
		if a, ok := enter(p, pl, stranger); ok && slices.ContainsFunc(l.rules, a.Met) {
			return a, true
		}
	}
	return probe.Answer{}, false
}

// owner names the block of a list.
func (l *list) owner() string { return strings.TrimSpace(spell(l.Block)) }

var allowWithoutDeny = &rule.Rule{
	ID:       "allow-without-deny",
	Severity: finding.Error,
	Snippets: rule.AnyNginx,
	Doc: `A list of allowed addresses has no deny, so it allows everyone.

nginx admits a client that no rule matches. A block with rules of its own inherits none, not even an
outer "deny all".

End the list with "deny all".`,
	Bad:  `server { location /admin/ { allow 10.0.0.0/8; proxy_pass http://app:8080; } }`,
	Good: `server { location /admin/ { allow 10.0.0.0/8; deny all; proxy_pass http://app:8080; } }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		seen := once{}
		for _, l := range lists(p) {
			if !l.isWhole() {
				continue
			}
			last := l.rules[len(l.rules)-1]
			stranger, _, unmatched := from(l.Access, term.NoArm)
			if last.Name != "allow" || !unmatched || l.SatisfyAny && login(l.Scope) != nil || slices.ContainsFunc(l.rules, isEveryone) || seen[last.Pos] {
				continue
			}
			if a, ok := l.admits(p, stranger); ok && seen.first(last) {
				pass.Report(last.Pos, `no "deny all" follows %q, so %s admits every address`, spell(last), l.owner()).
					Witness(a.Request, fate(a)).Fix(`add "deny all;" after it`)
			} else if login(l.Scope) != nil && seen.first(last) {
				pass.Report(last.Pos, `no "deny all" follows %q, so only %s guards %s`, spell(last), login(l.Scope).Name, l.owner()).
					As(finding.Warning).Fix(`add "deny all;" after it`)
			}
		}
	}),
}

var accessListReplaced = &rule.Rule{
	ID:       "access-list-replaced",
	Severity: finding.Error,
	Snippets: rule.AnyNginx,
	Doc: `A deny in an inner block drops the allow list around it.

allow and deny are inherited only by a block that has neither. So banning one address in a location, or
in limit_except, opens it to all others.

Repeat the outer list after the ban, from an include. To open the block on purpose, end it with "allow all".`,
	Bad: `server {
    allow 10.0.0.0/8;
    deny all;
    location /reports/ { deny 10.0.5.0/24; proxy_pass http://app:8080; }
}`,
	Good: `server {
    allow 10.0.0.0/8;
    deny all;
    location /reports/ { deny 10.0.5.0/24; allow 10.0.0.0/8; deny all; proxy_pass http://app:8080; }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		seen := once{}
		for _, l := range lists(p) {
			if l.outer == nil || !l.isWhole() || l.rules[len(l.rules)-1].Name != "deny" || slices.ContainsFunc(l.rules, isEveryone) {
				continue
			}
			if g, guarded := allowList(l.outer); guarded {
				if a, ok := l.admits(p, g.stranger); ok && seen.first(l.rules[0]) {
					pass.Report(l.rules[0].Pos, "%q replaces the list that ends in %q (%s), so %s admits all other addresses", spell(l.rules[0]), spell(g.at), g.at.Pos, l.owner()).
						Witness(a.Request, fate(a)).Fix("repeat the outer allow and deny rules after it")
				}
			}
		}
	}),
}

var shadowedAccessRule = &rule.Rule{
	ID:       "shadowed-access-rule",
	Severity: finding.Error,
	Snippets: rule.AnyNginx,
	Doc: `An allow or deny never applies, because an earlier rule says the opposite of its addresses.

The first rule that matches decides, not the narrowest. It is an error after a rule for all addresses.

Put the narrower rule first.`,
	Bad:  `server { location /admin/ { deny all; allow 10.0.0.0/8; } }`,
	Good: `server { location /admin/ { allow 10.0.0.0/8; deny all; } }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		seen := once{}
		for _, l := range lists(p) {
			d, winner := l.shadowed()
			if d == nil || !seen.first(d) {
				continue
			}
			r := pass.Report(d.Pos, "%q never applies in %s: %q (%s) matches first", spell(d), l.owner(), spell(winner), winner.Pos).Fix("move it above that line")
			if !isEveryone(winner) || isEveryone(d) {
				r.As(finding.Warning)
			}
		}
	}),
}

// shadowed gives the first rule that decides on no address, with an opposite one that decides on its first.
func (l *list) shadowed() (d, winner *syntax.Directive) {
	deciding := map[*syntax.Directive]bool{}
	for _, d := range l.Access.Rules {
		deciding[d] = true
	}
	for _, d := range l.rules {
		addr := traffic.DefaultClientIP
		if network, err := arg.Prefix(d.Word(0)); err == nil {
			addr = network.Addr()
		} else if d.Word(0) != "all" {
			continue
		}
		if i, _ := l.Access.Table.Find(term.Addr(addr)); !deciding[d] && i >= 0 && l.Access.Rules[i].Name != d.Name {
			return d, l.Access.Rules[i]
		}
	}
	return nil, nil
}
