package behaviour

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/strs"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

var lostResponseHeader = &rule.Rule{
	ID:       "lost-response-header",
	Severity: finding.Error,
	Snippets: rule.WithoutLua,
	Doc: `One add_header in a block drops all those of the blocks around it.

That holds for a location, a server and an if alike. It is an error where pages lose their guard against
framing or injected scripts, and the block sets no security header of its own.

Repeat the outer headers in the block, best from one included file. From nginx 1.29.3,
"add_header_inherit merge" keeps them.`,
	Bad: `server {
    add_header X-Frame-Options DENY always;
    location /account/ {
        add_header Cache-Control no-store;
        proxy_pass http://app;
    }
}`,
	Good: `server {
    add_header X-Frame-Options DENY always;
    location /account/ {
        add_header X-Frame-Options DENY always;
        add_header Cache-Control no-store;
        proxy_pass http://app;
    }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		for _, pl := range p.Places {
			for s := range pl.Scopes() {
				outer, d := outerOf(p, pl, s), own(s, "add_header")
				if d == nil || s.HeaderInheritance == "off" || own(s, "include") != nil {
					continue
				}
				if lost := lostHeaders(outer, s); lost != nil {
					reportLostHeaders(pass, p, pl, s, d, lost)
				}
			}
		}
	}),
}

var (
	// pageGuards are the headers without which a page can be attacked.
	pageGuards      = []string{"X-Frame-Options", "Content-Security-Policy"}
	securityHeaders = append([]string{
		"Strict-Transport-Security", "X-Content-Type-Options", "Referrer-Policy", "Permissions-Policy", "X-Robots-Tag",
		"Cross-Origin-Opener-Policy", "Cross-Origin-Embedder-Policy", "Cross-Origin-Resource-Policy",
	}, pageGuards...)
	cacheHeaders = []string{"Cache-Control", "Pragma", "Expires"}
)

func headerNames(s *model.Scope) []string {
	var names []string
	for _, h := range s.Headers {
		names = append(names, h.Name)
	}
	return names
}

func overlaps(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return slices.Contains(b, name) })
}

// lostHeaders names the headers that a scope would inherit, and for which it has no substitute.
func lostHeaders(outer, s *model.Scope) []string {
	var lost []string
	kept := headerNames(s)
	if overlaps(kept, cacheHeaders) || own(s, "expires") != nil {
		kept = append(kept, cacheHeaders...)
	}
	for _, h := range outer.Headers {
		if text, fixed := h.Value.Const(); (text != "" || !fixed) && !slices.Contains(kept, h.Name) {
			lost, kept = append(lost, h.Name), append(kept, h.Name)
		}
	}
	return lost
}

func reportLostHeaders(pass *rule.Pass, p *probe.Prober, pl *probe.Place, s *model.Scope, d *syntax.Directive, lost []string) {
	outer := outerOf(p, pl, s)
	r := pass.Report(editAt(s, d), `"add_header %s" keeps %s from inheriting the headers at %s, so its answers lack %s`,
		d.Args[0], nameOf(pl, s), outer.Headers[0].Value.At.Pos, list(lost)).Fix("repeat those add_header lines in this block")
	if p.Model.Version.AtLeast(catalog.V(1, 29, 3)) {
		r.Fix(`repeat those add_header lines in this block, or from nginx 1.29.3 write "add_header_inherit merge"`)
	}
	a := trial{meets: d, shows: func(a *probe.Answer) bool { return a.Outcome.ResponseHeaders.Get(lost[0]) == "" }}.at(p, pl)
	prove(r, p, a, saying("is answered without %s", list(lost)))
	matters := overlaps(lost, securityHeaders) || slices.Contains(lost, "Access-Control-Allow-Origin")
	switch {
	case !matters || firstReturn(s.Script) != nil || pl.Internal:
		r.As(finding.Info)
	case !overlaps(lost, pageGuards) || overlaps(headerNames(s), securityHeaders) || !servesPages(pl):
		r.As(finding.Warning)
	}
}

// servesPages reports whether a place is likely to answer with HTML.
func servesPages(pl *probe.Place) bool {
	if pl.Location == nil || pl.Location.Path == "/" || strings.Contains(pl.Location.Path, "html") {
		return true
	}
	return pl.Handler != nil && !isForAssets(pl.Location) && !strs.ContainsAny(pl.Location.Path, "api", "static", "assets", "media", "img", "image")
}

var lostRequestHeader = &rule.Rule{
	ID:       "lost-request-header",
	Severity: finding.Error,
	Doc: `One proxy_set_header in a block drops all those of the blocks around it.

The backend then gets its own name as Host, and the client's own X-Forwarded-For. The same holds for
grpc_set_header, and for fastcgi_param and its like, where a request without its method cannot work.

Repeat the outer lines in the block, best from one included file.`,
	Bad: `server {
    include fastcgi.conf;
    location ~ \.php$ {
        fastcgi_param APP_ENV production;
        fastcgi_pass php:9000;
    }
}`,
	Good: `server {
    location ~ \.php$ {
        include fastcgi.conf;
        fastcgi_param APP_ENV production;
        fastcgi_pass php:9000;
    }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		reported := map[*probe.Place]bool{}
		for b := range backends(p) {
			name := b.Protocol.String() + "_set_header"
			if b.Protocol.HasParams() {
				name = b.Protocol.String() + "_param"
			}
			owner := b.place
			for owner != nil && own(owner.Scope, name) == nil {
				owner = owner.Parent
			}
			if owner != nil && own(owner.Scope, "include") == nil && !reported[owner] {
				reported[owner] = true
				reportLostFields(pass, p, b, owner, own(owner.Scope, name))
			}
		}
	}),
}

func reportLostFields(pass *rule.Pass, p *probe.Prober, b backend, owner *probe.Place, d *syntax.Directive) {
	outer := outerOf(p, owner, owner.Scope).Backends[b.Protocol].Send
	var lost []string
	for _, f := range outer {
		// These two belong to one connection, and have rules of their own.
		if b.sent(f.Name) == nil && f.Name != "Connection" && f.Name != "Upgrade" && !slices.Contains(lost, f.Name) {
			lost = append(lost, f.Name)
		}
	}
	if lost == nil {
		return
	}
	r := pass.Report(editAt(owner.Scope, d), `"%s %s" keeps %s from inheriting the %s lines at %s, so %s not set for the backend`,
		d.Name, d.Args[0], owner, d.Name, outer[0].Value.At.Pos, list(lost)+plural(lost, " is", " are")).
		Fix("repeat those %s lines in this block", d.Name)
	a := trial{meets: b.at, shows: func(a *probe.Answer) bool { return a.Outcome.Backend != "" }}.at(p, b.place)
	prove(r, p, a, func(a *probe.Answer) string {
		if slices.Contains(lost, "Host") {
			return fmt.Sprintf("reaches %s with Host: %s", a.Outcome.Backend, a.Outcome.UpstreamHeaders.Get("Host"))
		}
		return fmt.Sprintf("reaches %s without %s", a.Outcome.Backend, list(lost))
	})
	switch host := b.sent("Host"); {
	case slices.Contains(lost, "REQUEST_METHOD") || slices.Contains(lost, "SCRIPT_FILENAME"):
	case b.place.Internal || host != nil && !reads(host.Value, "host", "http_host", "server_name"):
		r.As(finding.Info) // Another site, or a subrequest, is often meant to get less.
	default:
		r.As(finding.Warning)
	}
}

func plural(names []string, one, many string) string {
	if len(names) == 1 {
		return one
	}
	return many
}

var lostSetting = &rule.Rule{
	ID:       "lost-setting",
	Severity: finding.Warning,
	Doc: `A block adds to a list, and so drops the list of the blocks around it.

Lists such as proxy_hide_header, error_page, proxy_no_cache and limit_req are replaced, never merged.

Repeat the outer lines in the block.`,
	Bad: `server {
    proxy_hide_header X-Powered-By;
    location / {
        proxy_hide_header ETag;
        proxy_pass http://app;
    }
}`,
	Good: `server {
    proxy_hide_header X-Powered-By;
    location / {
        proxy_hide_header X-Powered-By;
        proxy_hide_header ETag;
        proxy_pass http://app;
    }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		for _, pl := range p.Places {
			for s := range pl.Scopes() {
				for _, d := range s.Block.Block {
					if outer := outerOf(p, pl, s); itemsOf(d) != nil && s.Origin(d.Name) == d && outer.Origin(d.Name) != nil && own(s, "include") == nil {
						reportLostItems(pass, pl, outer, s, d)
					}
				}
			}
		}
	}),
}

// itemsOf gives what a directive adds to its list, or nil if it is no list that this rule knows.
func itemsOf(d *syntax.Directive) []string {
	switch {
	case d.Name == "error_page":
		return slices.DeleteFunc(slices.Clone(d.Args[:len(d.Args)-1]), func(word string) bool { return strings.HasPrefix(word, "=") })
	case strings.HasSuffix(d.Name, "_hide_header") && len(d.Args) == 1:
		return []string{traffic.HeaderName(d.Args[0])}
	case d.Name == "limit_req" || d.Name == "limit_conn" || d.Name == "sub_filter":
		return d.Args[:1]
	case strs.HasAnySuffix(d.Name, "_no_cache", "_cache_bypass"):
		return d.Args
	}
	return nil
}

func itemsIn(s *model.Scope, name string) []string {
	var items []string
	for d := range s.Directives() {
		if d.Name == name {
			items = append(items, itemsOf(d)...)
		}
	}
	return items
}

func reportLostItems(pass *rule.Pass, pl *probe.Place, outer, s *model.Scope, d *syntax.Directive) {
	kept := itemsIn(s, d.Name)
	lost := slices.DeleteFunc(itemsIn(outer, d.Name), func(item string) bool { return slices.Contains(kept, item) })
	if len(lost) == 0 {
		return
	}
	r := pass.Report(editAt(s, d), "%s keeps %s from inheriting the %s at %s, so that no longer holds for %s",
		d.Name, nameOf(pl, s), d.Name, outer.Origin(d.Name).Pos, list(lost)).Fix("repeat the outer %s lines in this block", d.Name)
	// A limit of its own is usually meant to replace the general one, and a named page to route.
	if strings.HasPrefix(d.Name, "limit_") || d.Name == "sub_filter" || strings.HasPrefix(d.Args[len(d.Args)-1], "@") {
		r.As(finding.Info)
	}
}
