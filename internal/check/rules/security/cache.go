package security

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/strs"
	"github.com/ngxproof/ngxproof/internal/strset"
)

// A cache is the caching of one place that passes requests on.
type cache struct {
	*probe.Place
	pass *model.Pass
	// at is the directive that turns it on, and key the one that gives its key, or nil.
	at, key *syntax.Directive
}

func caches(p *probe.Prober) []cache {
	var all []cache
	for _, pl := range p.Places {
		if c := (cache{Place: pl, pass: passOf(pl.Scope)}); c.pass != nil && p.Unseen(pl) == nil {
			if c.at, c.key = c.setting("cache"), c.setting("cache_key"); c.at != nil && c.at.Word(0) != "off" {
				all = append(all, c)
			}
		}
	}
	return all
}

func (c cache) setting(name string) *syntax.Directive {
	return c.Origin(c.pass.Protocol.String() + "_" + name)
}

// names reports whether some directive of a name has an argument, in any case.
func (c cache) names(name, argument string) *syntax.Directive {
	for d := range c.Directives() {
		if d.Name == c.pass.Protocol.String()+"_"+name && slices.ContainsFunc(d.Args, func(a string) bool { return strings.EqualFold(a, argument) }) {
			return d
		}
	}
	return nil
}

// keyReads reports whether the key may depend on a variable whose name has one of some words. One that
// the config defines may depend on anything.
func (c cache) keyReads(m *model.Config, words ...string) bool {
	key := "$scheme$proxy_host$request_uri"
	if c.key != nil {
		key = c.key.Word(0)
	}
	return slices.ContainsFunc(arg.VariablesIn(key), func(v string) bool {
		return v != "proxy_host" && strs.Mentions(v, words...) || m.Variables[strings.ToLower(v)] != nil || arg.IsPlaceholder(v)
	})
}

var cachedPrivateResponse = &rule.Rule{
	ID:       "cached-private-response",
	Severity: finding.Warning,
	Snippets: rule.AnyNginx,
	Doc: `One visitor's response can be cached and given to another.

nginx keeps a response out of its cache if it sets a cookie or says that it is private. Ignoring those
headers turns that off. Nor does nginx tell signed-in users apart, unless the key does.

Skip the cache for such requests with proxy_no_cache and proxy_cache_bypass, or put the user in the key.`,
	Bad: `proxy_cache_path /var/cache/nginx keys_zone=pages:1m;
server {
    location / { proxy_cache pages; proxy_ignore_headers Set-Cookie; proxy_pass http://app:8080; }
}`,
	Good: `proxy_cache_path /var/cache/nginx keys_zone=pages:1m;
server {
    location / { proxy_cache pages; proxy_pass http://app:8080; }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		seen := once{}
		for _, c := range caches(p) {
			if c.keyReads(p.Model, "cookie", "authorization", "user", "token", "key", "session") || c.Internal {
				continue
			}
			protocol, cookies, control := c.pass.Protocol, c.names("ignore_headers", "Set-Cookie"), c.names("ignore_headers", "Cache-Control")
			shared := c.setting("no_cache") == nil && !isMeantForAll(c.String()) && !isAsset(p.Choose(c.Place, strset.Set{}).URI)
			switch {
			case cookies != nil && c.names("hide_header", "Set-Cookie") == nil && c.setting("no_cache") == nil:
				if seen.first(cookies) {
					pass.Report(cookies.Pos, "%s ignores Set-Cookie, so the cache %s gives one visitor's cookie to the next", cookies.Name, c.at.Word(0)).
						Fix(`stop ignoring it, or add "%s_hide_header Set-Cookie;"`, protocol)
				}
			case shared && control != nil:
				if seen.first(control) {
					pass.Report(control.Pos, "%s ignores Cache-Control, so the cache %s shares responses that are marked private", control.Name, c.at.Word(0)).
						Fix("stop ignoring it, or set %s_no_cache and %[1]s_cache_bypass for signed-in visitors", protocol)
				}
			case shared && c.setting("cache_valid") != nil && c.isPersonal():
				if at := cmp.Or(c.key, c.at); seen.first(at) {
					pass.Report(at.Pos, "%s tells the backend who the user is, but the key of its cache %s does not, so users get each other's responses", c.Place, c.at.Word(0)).
						Fix("put the user in %s_cache_key, or turn the cache off here", protocol)
				}
			}
		}
	}),
}

// isPersonal reports whether the backend is likely to answer each user differently.
func (c cache) isPersonal() bool {
	return login(c.Scope) != nil || slices.ContainsFunc(c.Backends[c.pass.Protocol].Send, func(f model.Field) bool {
		return namesUser(c.Place, f) || strs.Mentions(f.Value.At.Word(1), "$http_authorization", "$http_cookie")
	})
}

var incompleteCacheKey = &rule.Rule{
	ID:       "incomplete-cache-key",
	Severity: finding.Warning,
	Doc: `Requests that a backend answers differently share one entry of the cache.

The default key has the backend's name and not the request's host, so sites that share a backend and a zone
get each other's pages. A key made of $uri alone does the same to queries.

Use a key such as $scheme$host$request_uri.`,
	Bad: `proxy_cache_path /var/cache/nginx keys_zone=pages:1m;
server {
    server_name shop.example blog.example;
    location / { proxy_cache pages; proxy_set_header Host $host; proxy_pass http://app:8080; }
}`,
	Good: `proxy_cache_path /var/cache/nginx keys_zone=pages:1m;
server {
    server_name shop.example blog.example;
    location / { proxy_cache pages; proxy_cache_key $scheme$host$request_uri; proxy_set_header Host $host; proxy_pass http://app:8080; }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		seen, hosts := once{}, map[[2]string]string{}
		for _, c := range caches(p) {
			at := cmp.Or(c.key, c.at)
			if other, host := c.sharesWith(p.Model, hosts); other != "" && seen.first(at) {
				pass.Report(at.Pos, "the key of the cache %s has no $host, so %s and %s get each other's pages", c.at.Word(0), other, host).
					Fix(`set "%s_cache_key $scheme$host$request_uri;"`, c.pass.Protocol)
			}
			if c.key != nil && !c.Internal && !c.keyReads(p.Model, "request_uri", "arg", "query_string") && !strs.Mentions(c.key.Word(0)+" ", "$request ") &&
				!isMeantForAll(c.String()) && !isAsset(p.Choose(c.Place, strset.Set{}).URI) && seen.first(at) {
				pass.Report(at.Pos, "the key %q has no query, so requests with different arguments get the same response", c.key.Word(0)).Fix("use $request_uri in it")
			}
		}
	}),
}

// sharesWith gives two hosts whose pages the cache does not tell apart, if it has such. It notes in hosts
// the first of each zone and key.
func (c cache) sharesWith(m *model.Config, hosts map[[2]string]string) (other, host string) {
	if c.keyReads(m, "host", "server_name") {
		return "", ""
	}
	tellsHost := c.pass.Protocol.HasParams() || slices.ContainsFunc(c.Backends[c.pass.Protocol].Send, func(f model.Field) bool {
		return strs.Mentions(f.Name, "host") && strs.Mentions(f.Value.At.Word(1), "$host", "$http_host", "$server_name")
	})
	entry := [2]string{c.at.Word(0), backendOf(c.pass)}
	if c.key != nil && !strs.Mentions(c.key.Word(0), "proxy_host") {
		entry[1] = c.key.Word(0)
	} else if !tellsHost {
		return "", ""
	}
	for i, name := range c.Server.Names {
		host = strings.TrimPrefix(name, "www.")
		switch first := hosts[entry]; {
		case name == "_" || i > 0 && !tellsHost:
		case tellsHost && strings.HasPrefix(name, "*."):
			return "a" + name[1:], "b" + name[1:]
		case first == "":
			hosts[entry] = host
		case first != host:
			return first, host
		}
	}
	return "", ""
}
