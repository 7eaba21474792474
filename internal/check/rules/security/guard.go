package security

import (
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/strs"
	"github.com/ngxproof/ngxproof/internal/strset"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// A guard is what keeps strangers out of a scope.
type guard struct {
	// at is the directive that refuses them.
	at *syntax.Directive
	// stranger is a request that it refuses, with no URL.
	stranger traffic.Request
	// closed says that it lets no client in at all.
	closed bool
}

// String quotes the guard, but not what an if compares with: that may be a token.
func (g guard) String() string {
	if g.at.Name == "if" {
		return "if"
	}
	return spell(g.at)
}

// strangers are the addresses that a witness may come from. An allow list may well name one of them.
var strangers = sync.OnceValue(func() []netip.Addr {
	return []netip.Addr{traffic.DefaultClientIP, netip.MustParseAddr("203.0.113.201"), netip.MustParseAddr("198.51.100.201"), netip.MustParseAddr("198.18.0.201")}
})

// from gives a request with no credentials from the first stranger whom a list of addresses sends to an arm.
func from(list *model.Access, arm int) (traffic.Request, *syntax.Directive, bool) {
	for _, addr := range strangers() {
		var line *syntax.Directive
		got := term.NoArm
		if i, _ := list.Table.Find(term.Addr(addr)); i >= 0 {
			line, got = list.Rules[i], list.Table.Entries[i].Arm
		}
		if got != arm {
			continue
		}
		if addr == traffic.DefaultClientIP {
			return traffic.Request{}, line, true
		}
		return traffic.Request{ClientIP: addr}, line, true
	}
	return traffic.Request{}, nil, false
}

// allowList gives the guard of a list that refuses all but some addresses. One that bans a few is no guard.
func allowList(s *model.Scope) (guard, bool) {
	if s.Access == nil {
		return guard{}, false
	}
	stranger, line, ok := from(s.Access, model.Deny)
	closed := !slices.ContainsFunc(s.Access.Table.Entries, func(e term.Entry) bool { return e.Arm == model.Allow })
	return guard{line, stranger, closed}, ok && isEveryone(line)
}

func isEveryone(d *syntax.Directive) bool {
	return d.Word(0) == "all" || strings.HasSuffix(d.Word(0), "/0")
}

// login gives the auth_basic or auth_request in force, or nil.
func login(s *model.Scope) *syntax.Directive {
	if s.AuthRequest != "" {
		return s.Origin("auth_request")
	}
	if s.Realm != nil && s.UserFile != nil {
		if realm, fixed := s.Realm.Const(); fixed && realm != "off" {
			return s.Realm.At
		}
	}
	return nil
}

// guardOf gives the guard that the access phase puts on a scope.
func guardOf(s *model.Scope) (guard, bool) {
	if g, ok := allowList(s); ok {
		return g, true
	}
	if s.SatisfyAny && s.Access != nil {
		if _, line, ok := from(s.Access, model.Allow); ok && isEveryone(line) {
			return guard{}, false
		}
	}
	return guard{at: login(s)}, login(s) != nil
}

// visit sends a stranger's request for a path, and reports whether that gets content. Any auth backend refuses it.
func visit(p *probe.Prober, pl *probe.Place, path string, stranger traffic.Request) (probe.Answer, bool) {
	a, ok := fetch(p, pl, draft{target: probe.Target(path), request: stranger}, anyFile)
	if ok && slices.ContainsFunc(a.Effect.Scopes, func(s *model.Scope) bool { return s.AuthRequest != "" }) {
		stranger.Given.AuthStatus = 401
		return fetch(p, pl, draft{target: probe.Target(path), request: stranger}, anyFile)
	}
	return a, ok
}

// enter is visit with the usual path of a place.
func enter(p *probe.Prober, pl *probe.Place, stranger traffic.Request) (probe.Answer, bool) {
	choice := p.Choose(pl, strset.Set{})
	if choice.Verdict != probe.Found || p.Unseen(pl) != nil {
		return probe.Answer{}, false
	}
	if pl.Location == nil {
		choice.URI = "/x"
	}
	a, ok := visit(p, pl, choice.URI, stranger)
	return a, ok && (pl.Location == nil || slices.Contains(a.Effect.Scopes, pl.Scope))
}

// owns reports whether a directive is written in the block of a scope.
func owns(s *model.Scope, d *syntax.Directive) bool { return slices.Contains(s.Block.Block, d) }

// isMeantForAll reports whether a path is of a kind that is usually left open beside a guarded one.
func isMeantForAll(path string) bool {
	return strs.Mentions(path, "health", "ready", "readiness", "live", "/ping", "well-known", "acme", "robots", "favicon", "public",
		"static", "assets", "login", "logout", "signin", "oauth", "callback", "webhook", "ajax")
}
