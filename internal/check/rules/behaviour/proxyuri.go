package behaviour

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/strs"
)

var proxyPassSlash = &rule.Rule{
	ID:       "proxy-pass-slash",
	Severity: finding.Warning,
	Snippets: rule.AnyNginx,
	Doc: `A backend gets a path with a slash too many or too few.

The URI of a proxy_pass takes the place of the location's prefix, byte for byte. If only one of them ends
in a slash, /api/x becomes //x or /v1x.

End both with a slash, or neither.`,
	Bad:  `server { location /api/ { proxy_pass http://api/v1; } }`,
	Good: `server { location /api/ { proxy_pass http://api/v1/; } }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		for b := range backends(p, model.Proxy) {
			if b.Fixed == nil || b.Fixed.URI == "" || !b.place.IsPrefix() || strings.ContainsAny(b.Fixed.URI, "?$") {
				continue
			}
			uri, fault, fix := b.Fixed.URI, "", ""
			switch folder := strings.HasSuffix(b.Prefix, "/"); {
			case strings.HasPrefix(uri, "//"):
				fault, fix = "starts the path with two slashes", "remove one of them, which may be at the end of a variable's value"
			case folder && !strs.HasAnySuffix(uri, "/", "-", "_", "=", ".", ":"):
				fault, fix = "joins the rest of the path to it with no slash", fmt.Sprintf(`write "proxy_pass %s/"`, b.at.Args[0])
			case !folder && strings.HasSuffix(uri, "/") && !isEndpoint(b.Prefix):
				fault, fix = "doubles the slash after it", fmt.Sprintf(`write "location %s/"`, b.Prefix)
			default:
				continue
			}
			from := below(b.place, "x")
			to := uri + from[len(b.Prefix):]
			if a := (trial{target: probe.Target(from), meets: b.at, shows: sendsURI(to)}).at(p, b.place); a != nil {
				r := pass.Report(b.at.Pos, "%s puts %q in the place of %q and %s, so the backend gets %s for %s", spell(b.at), uri, b.Prefix, fault, to, from)
				prove(r, p, a, outcome).Fix("%s", fix)
			}
		}
	}),
}

// isEndpoint reports whether a prefix looks like one resource, below which nobody asks for anything.
func isEndpoint(prefix string) bool {
	return path.Ext(prefix) != "" || strs.ContainsAny(path.Base(prefix), "health", "ping", "ready", "metrics")
}

func sendsURI(uri string) func(*probe.Answer) bool {
	return func(a *probe.Answer) bool { return a.Outcome.UpstreamURI == uri }
}

var droppedPath = &rule.Rule{
	ID:       "dropped-path",
	Severity: finding.Error,
	Snippets: rule.AnyNginx,
	Doc: `Every request of a location reaches the backend with the same path.

If proxy_pass has a variable, its URI is not put in the place of the prefix. It is sent as it is, and
the rest of the path and the query are lost.

Leave the URI out of proxy_pass, and strip the prefix with "rewrite ... break".`,
	Bad: `server {
    resolver 10.0.0.10;
    location /api/ {
        set $api api.example;
        proxy_pass http://$api/;
    }
}`,
	Good: `server {
    resolver 10.0.0.10;
    location /api/ {
        set $api api.example;
        rewrite ^/api/(.*) /$1 break;
        proxy_pass http://$api;
    }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		for b := range backends(p, model.Proxy) {
			if b.Fixed != nil || !b.place.IsPrefix() || b.place.Internal || isEndpoint(b.Prefix) || sendsPathAside(b) {
				continue
			}
			const name = "some-page"
			a := trial{target: probe.Target(below(b.place, name)), meets: b.at, shows: func(a *probe.Answer) bool {
				return a.Outcome.UpstreamURI != "" && !strings.Contains(a.Outcome.UpstreamURI+a.Outcome.Backend, name) && isDefined(p.Model, b.URL)
			}}.at(p, b.place)
			if a == nil || rewritesToOnePath(b.place) {
				continue
			}
			r := pass.Report(b.at.Pos, "%s has a variable, so its URI replaces the whole path: every request of %s reaches the backend as %s",
				spell(b.at), b.place, a.Outcome.UpstreamURI).Fix(`leave the URI out of proxy_pass; to strip the prefix, use "rewrite ... break"`)
			if prove(r, p, a, outcome); !strings.HasSuffix(a.Outcome.UpstreamURI, "/") || !strings.HasSuffix(b.Prefix, "/") {
				r.As(finding.Warning) // It may be meant for one endpoint.
			}
		}
	}),
}

// sendsPathAside reports whether a backend is told the path in a header.
func sendsPathAside(b backend) bool {
	return slices.ContainsFunc(b.scope.Backends[b.Protocol].Send, func(f model.Field) bool { return reads(f.Value, "request_uri", "uri") })
}

func rewritesToOnePath(pl *probe.Place) bool {
	for statement := range pl.Statements() {
		if rw, ok := statement.(*model.Rewrite); ok && rw.Redirect == 0 && lastGroup(rw.To) == 0 {
			return true
		}
	}
	return false
}

var droppedQuery = &rule.Rule{
	ID:       "dropped-query",
	Severity: finding.Warning,
	Snippets: rule.AnyNginx,
	Doc: `A backend gets the path of a request without its query.

nginx appends the query neither to a proxy_pass whose URI has variables, nor to the last argument of
try_files.

Append "$is_args$args".`,
	Bad:  `server { location ~ ^/api/(.*) { proxy_pass http://10.0.0.5/$1; } }`,
	Good: `server { location ~ ^/api/(.*) { proxy_pass http://10.0.0.5/$1$is_args$args; } }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		for b := range backends(p, model.Proxy) {
			if b.Fixed == nil && carriesPath(p.Model, b.URL) && !strings.Contains(b.at.Args[0], "?") && !isForAssets(b.place.Location) {
				reportDroppedQuery(pass, p, b.place, b.at, b.at.Args[0])
			}
		}
		for _, pl := range p.Places {
			if try := pl.TryFiles; try != nil && strings.HasSuffix(try.At.Args[len(try.At.Args)-1], ".php") {
				reportDroppedQuery(pass, p, pl, try.At, try.At.Args[len(try.At.Args)-1])
			}
		}
	}),
}

// carriesPath reports whether a template has a part of the decoded path.
func carriesPath(m *model.Config, t model.Template) bool {
	return lastGroup(t) > 0 || reads(t, "uri", "document_uri") || slices.ContainsFunc(t.Pieces, func(piece arg.Piece) bool {
		v := m.Variables[piece.Variable]
		return v != nil && (v.Group && v.At.Name == "location" || v.At.Name == "set" && strings.Contains(secondArgument(v.At), "$1"))
	})
}

func reportDroppedQuery(pass *rule.Pass, p *probe.Prober, pl *probe.Place, d *syntax.Directive, to string) {
	const query = "page=2"
	lost := func(a *probe.Answer) bool {
		o := a.Outcome
		return o.Backend != "" && said(a, d) && !strings.Contains(o.UpstreamURI+o.UpstreamParams["QUERY_STRING"], query)
	}
	if a := (trial{target: probe.Target(pathTo(p, pl)) + "?" + query, meets: d, shows: lost}).at(p, pl); a != nil {
		r := pass.Report(d.Pos, "%s leads to %q without the query string, so the backend gets no arguments", d.Name, to).Fix(`write "%s$is_args$args"`, to)
		prove(r, p, a, func(a *probe.Answer) string { return outcome(a) + " with no query" })
	}
}

var decodedPath = &rule.Rule{
	ID:       "decoded-path",
	Severity: finding.Warning,
	Doc: `A backend gets a path whose escapes nginx has changed.

Only a proxy_pass with no URI, after no rewrite, sends the path as the client wrote it. Otherwise %2F
becomes a slash. A capture in proxy_pass is not escaped again, so %20 becomes a space and ends the request
line; $request_uri in a rewrite is escaped twice. Stripping a prefix has no such simple cure, and is not reported.

Leave out a URI that only repeats the prefix. Take parts of the path from $request_uri, with a map.`,
	Bad:  `server { location /api/ { proxy_pass http://registry/api/; } }`,
	Good: `server { location /api/ { proxy_pass http://registry; } }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		for b := range backends(p, model.Proxy) {
			switch {
			case b.Fixed == nil && carriesPath(p.Model, b.URL):
				reportRawSpace(pass, p, b)
			case !b.place.IsPrefix() || isEndpoint(b.Prefix):
			case b.Fixed != nil && b.Fixed.URI == b.Prefix:
				if a := escapeTrial(p, b, "a%2Fb", "a/b"); a != nil {
					r := pass.Report(b.at.Pos, "the URI %q of proxy_pass only repeats the prefix, and makes nginx decode the path, so %%2F reaches the backend as a slash", b.Prefix)
					if prove(r, p, a, outcome).Fix(`write "proxy_pass %s"`, strings.TrimSuffix(b.at.Args[0], b.Prefix)); b.Prefix == "/" {
						r.As(finding.Info) // A lone slash is a habit, and most sites have no %2F.
					}
				}
			default:
				if d := own(b.place.Scope, "rewrite"); d != nil && slices.Contains(d.Args, "break") {
					reportRewrittenEscapes(pass, p, b, d)
				}
			}
		}
	}),
}

// escapeTrial gives the answer to a request that ends in sent, if the backend gets that as received.
func escapeTrial(p *probe.Prober, b backend, sent, received string) *probe.Answer {
	target := probe.Target(pathTo(p, b.place))
	if b.place.IsPrefix() {
		target = probe.Target(below(b.place, ""))
	}
	return trial{target: target + sent, meets: b.at, shows: func(a *probe.Answer) bool { return strings.Contains(a.Outcome.UpstreamURI, received) }}.at(p, b.place)
}

func reportRawSpace(pass *rule.Pass, p *probe.Prober, b backend) {
	if a := escapeTrial(p, b, "a%20b", "a b"); a != nil {
		r := pass.Report(b.at.Pos, "%s sends the decoded path, so %%20 reaches the backend as a space, and it refuses the request", spell(b.at))
		prove(r, p, a, outcome).Fix(`use "rewrite ... break" and a proxy_pass with no URI, or take the path from $request_uri`)
	}
}

func reportRewrittenEscapes(pass *rule.Pass, p *probe.Prober, b backend, d *syntax.Directive) {
	if !strings.Contains(secondArgument(d), "$request_uri") {
		if a := escapeTrial(p, b, "a%2Fb", "a/b"); a != nil && said(a, d) {
			r := pass.Report(d.Pos, "rewrite works on the decoded path, so %%2F reaches the backend of %s as a slash", b.place)
			prove(r, p, a, outcome).Fix("if the backend needs %%2F, take the path from $request_uri with a map").As(finding.Info)
		}
	} else if a := escapeTrial(p, b, "a%20b", "a%2520b"); a != nil {
		r := pass.Report(d.Pos, "rewrite takes $request_uri, which is escaped already, so %%20 reaches the backend of %s as %%2520", b.place)
		prove(r, p, a, outcome).Fix(`end the proxy_pass with "$uri", which then holds the path as it was sent`)
	}
}
