package behaviour

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

var ineffectiveKeepalive = &rule.Rule{
	ID:       "ineffective-keepalive",
	Severity: finding.Warning,
	Doc: `An upstream has keepalive, and nginx still opens a connection for each request.

Before nginx 1.29.7, a proxy speaks HTTP/1.0 and sends "Connection: close" unless it is told otherwise, and
a balancing method after keepalive switches it off. FastCGI needs fastcgi_keep_conn.

Write "proxy_http_version 1.1" and 'proxy_set_header Connection ""', and put keepalive last.`,
	Bad: `upstream php { server 10.0.0.5:9000; keepalive 16; }
server {
    fastcgi_keep_conn off;
    location / { fastcgi_pass php; }
}`,
	Good: `upstream php { server 10.0.0.5:9000; keepalive 16; }
server {
    fastcgi_keep_conn on;
    location / { fastcgi_pass php; }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		pools := map[*model.Upstream]*syntax.Directive{}
		for _, u := range p.Model.Upstreams.All {
			pools[u] = poolOf(pass, p.Model, u)
		}
		for b := range backends(p, model.Proxy, model.FastCGI) {
			if b.Fixed == nil || lacksText(p, b.place) {
				continue
			}
			u := p.Model.Upstreams.Find(b.Fixed.Authority)
			if pools[u] == nil {
				continue
			}
			if why, fix := whyClosed(p, b); why != "" {
				pass.Report(b.at.Pos, "the keepalive of upstream %s at %s has no effect in %s: %s", u.Name, pools[u].Pos, b.place, why).Fix("%s", fix)
				pools[u] = nil // The same lines usually mend all its passes.
			}
		}
	}),
}

// poolOf gives the keepalive of an upstream if it is in force, and reports one that is not.
func poolOf(pass *rule.Pass, m *model.Config, u *model.Upstream) (pool *syntax.Directive) {
	for _, d := range u.Block.Block {
		switch d.Name {
		case "keepalive":
			if d.Args[0] != "0" {
				pool = d
			}
		case "hash", "ip_hash", "least_conn", "random":
			if pool != nil && !m.Version.AtLeast(keepsAliveByDefault) {
				pass.Report(pool.Pos, "the keepalive of upstream %s has no effect in nginx %s, because %s comes after it", u.Name, m.Version, d.Name).
					Fix("move keepalive below %s", d.Name)
				return nil
			}
		}
	}
	return pool
}

// whyClosed says why a pass closes its connection after each request, or gives "".
func whyClosed(p *probe.Prober, b backend) (why, fix string) {
	const clearConnection = `write 'proxy_set_header Connection ""'`
	if b.Protocol == model.FastCGI {
		if keep := setting(b.scope, "fastcgi_keep_conn"); keep == "off" || keep == "" && !lacksHTTP(p) {
			return "fastcgi_keep_conn is off", `write "fastcgi_keep_conn on"`
		}
		return "", ""
	}
	switch connection := b.sent("Connection"); {
	case connection != nil && strings.EqualFold(connection.Value.Prefix(), "close"):
		return `it sends "Connection: close"`, clearConnection
	case connection != nil && strings.EqualFold(connection.Value.Prefix(), "keep-alive"):
	case speaksHTTP10(p, b):
		return "it speaks HTTP/1.0, for want of proxy_http_version 1.1", clearConnection + ` and "proxy_http_version 1.1"`
	case connection == nil && !p.Model.Version.AtLeast(keepsAliveByDefault) && (!lacksHTTP(p) || b.scope.Backends[model.Proxy].Send != nil):
		return fmt.Sprintf(`nginx %s sends "Connection: close" by default`, p.Model.Version), clearConnection
	}
	return "", ""
}

var wrongModuleSetting = &rule.Rule{
	ID:       "wrong-module-setting",
	Severity: finding.Warning,
	Doc: `A location tunes one kind of backend, and passes its requests to another.

The proxy_ directives do nothing for fastcgi_pass, grpc_pass or uwsgi_pass, nor the other way round.

Use the directive whose prefix is that of the pass.`,
	Bad: `server {
    location / {
        proxy_read_timeout 300s;
        grpc_pass orders:50051;
    }
}`,
	Good: `server {
    location / {
        grpc_read_timeout 300s;
        grpc_pass orders:50051;
    }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		for b := range backends(p) {
			if b.scope != b.place.Scope || len(b.place.Inner().All) > 0 || hasSecondPass(b.place) {
				continue
			}
			for _, d := range b.scope.Block.Block {
				if meant := counterpart(d, b.Protocol); meant != "" && b.scope.Origin(meant) == nil {
					pass.Report(editAt(b.scope, d), "%s has no effect in %s, which uses %s", d.Name, b.place, b.at.Name).Fix("write %q", meant)
					break
				}
			}
		}
	}),
}

func hasSecondPass(pl *probe.Place) bool {
	for s := range pl.Scopes() {
		if s.Handler != nil && s.Handler.Name != pl.Handler.Name {
			return true
		}
	}
	return false
}

// counterpart gives the directive that does for a protocol what d does for another, or "".
func counterpart(d *syntax.Directive, protocol model.Protocol) string {
	prefix, rest, _ := strings.Cut(d.Name, "_")
	if prefix == protocol.String() || !slices.Contains([]string{"proxy", "fastcgi", "uwsgi", "scgi", "grpc"}, prefix) {
		return ""
	}
	if rest == "set_header" && protocol.HasParams() {
		rest = "param"
	}
	meant := protocol.String() + "_" + rest
	if _, exists := catalog.Lookup(meant, catalog.Location); !exists {
		return ""
	}
	return meant
}

var ineffectiveSetting = &rule.Rule{
	ID:       "ineffective-setting",
	Severity: finding.Warning,
	Doc: `A feature is set up, and another setting keeps it from working.

A cache stores nothing that is not buffered. gzip_types does nothing until gzip is on. error_page does not
see a backend's 404 without proxy_intercept_errors, nor sub_filter into a compressed answer.

Switch on what the feature needs, or remove it.`,
	Bad: `proxy_cache_path /var/cache/nginx/pages keys_zone=pages:10m;
server {
    proxy_buffering off;
    location / {
        proxy_cache pages;
        proxy_pass http://app;
    }
}`,
	Good: `proxy_cache_path /var/cache/nginx/pages keys_zone=pages:10m;
server {
    location / {
        proxy_cache pages;
        proxy_pass http://app;
    }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		for b := range backends(p, model.Proxy) {
			// Buffering that is off for one location is meant to keep it from an outer cache.
			if d := own(b.scope, "proxy_cache"); d != nil && d.Args[0] != "off" && setting(b.scope, "proxy_buffering") == "off" {
				pass.Report(d.Pos, `%s stores nothing, because of the "proxy_buffering off" at %s`, spell(d), b.scope.Origin("proxy_buffering").Pos).
					Fix(`write "proxy_buffering on" beside it`)
			}
			if d := own(b.scope, "sub_filter"); d != nil && b.sent("Accept-Encoding") == nil && !lacksText(p, b.place) && !lacksHTTP(p) {
				pass.Report(d.Pos, "sub_filter changes nothing in an answer that the backend has compressed, and %s passes on the client's Accept-Encoding", b.place).
					Fix(`add 'proxy_set_header Accept-Encoding ""'`)
			}
			checkIntercept(pass, p, b)
		}
		if d := idle(p, "real_ip_header", "set_real_ip_from"); d != nil {
			pass.Report(d.Pos, "%s has no effect without set_real_ip_from, so every client keeps the proxy's address", spell(d)).Fix("name your proxies with set_real_ip_from")
		}
		if d := idle(p, "gzip_types", "gzip"); d != nil {
			pass.Report(d.Pos, "gzip_types has no effect, since gzip is on nowhere and nothing is compressed").Fix(`add "gzip on"`)
		}
	}),
}

func checkIntercept(pass *rule.Pass, p *probe.Prober, b backend) {
	d := own(b.scope, "error_page")
	if d == nil || b.scope.Backends[model.Proxy].Intercept || b.scope.TryFiles != nil || len(b.scope.Script) > 0 || lacksHTTP(p) || lacksText(p, b.place) {
		return
	}
	if page := b.scope.ErrorPages.ByStatus[404]; page != nil {
		r := pass.Report(page.URI.At.Pos, "error_page never sees a 404 in %s: without proxy_intercept_errors the backend's own answer goes to the client", b.place)
		a := trial{Request: traffic.Request{Given: traffic.Given{BackendStatus: 404}}, meets: b.at, shows: hasStatus(404)}.at(p, b.place)
		prove(r, p, a, saying("gets the backend's 404")).Fix(`add "proxy_intercept_errors on"`)
	}
}

// idle gives a directive of a config that never mentions the one which it needs, or nil.
func idle(p *probe.Prober, name, needs string) (found *syntax.Directive) {
	if lacksHTTP(p) {
		return nil
	}
	for _, pl := range p.Places {
		for s := range pl.Scopes() {
			if s.Origin(needs) != nil || lacksText(p, pl) {
				return nil
			}
			found = cmp.Or(found, s.Origin(name))
		}
	}
	return found
}
