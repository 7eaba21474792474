package behaviour

import (
	"cmp"
	"fmt"
	"net/netip"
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
	"github.com/ngxproof/ngxproof/internal/traffic"
)

var rewriteLoop = &rule.Rule{
	ID:       "rewrite-loop",
	Severity: finding.Error,
	Snippets: rule.AnyNginx,
	Doc: `A request is sent round inside nginx until it gets 500.

"rewrite ... last" and the last argument of try_files start the search for a location again, and nginx
gives up after ten rounds. The files that the config names are taken to exist.

Use "break" where the new path belongs to the same location, and end try_files with "=404".`,
	Bad:  `server { location /app/ { rewrite ^/app/(.*) /app/v2/$1 last; } }`,
	Good: `server { location /app/ { rewrite ^/app/(.*) /app/v2/$1 break; } }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		reported := once{}
		for _, pl := range p.Places {
			uris := startsOf(p, pl, func(s model.Statement) bool {
				rw, ok := s.(*model.Rewrite)
				return ok && pl.Location != nil && rw.Redirect == 0 && !rw.Break
			})
			if pl.TryFiles != nil && pl.TryFiles.Status == 0 || pl.RecursiveErrors && pl.ErrorPages != nil {
				uris = append(uris, pathTo(p, pl))
			}
			for _, uri := range uris {
				if a := cycle(p, pl, uri); a != nil {
					reportCycle(pass, p, a, reported)
				}
			}
		}
	}),
}

// cycle gives the answer to a path if it loops even when the files that it is sent to exist, or else nil.
func cycle(p *probe.Prober, pl *probe.Place, uri string) *probe.Answer {
	t := trial{target: probe.Target(uri), shows: func(a *probe.Answer) bool { return a.Looped() }}
	a := t.at(p, pl)
	if a == nil {
		return nil
	}
	var known bool
	if t.Given.Files, known = filesSought(a); !known {
		return nil
	}
	return t.at(p, pl)
}

// filesSought gives each file that a request's course names in full, under each root that it met, and
// reports whether those are all that could end a loop.
func filesSought(a *probe.Answer) (files []string, known bool) {
	var uris []string
	looks := false
	for _, step := range a.Steps {
		switch d := step.Directive; {
		case d == nil:
		case d.Name == "try_files" || d.Name == "error_page" || d.Name == "index":
			uris, looks = append(uris, d.Args...), true
		case d.Name == "rewrite":
			uris = append(uris, secondArgument(d))
		case d.Name == "if" && strs.ContainsAny(d.Args[0], "-f", "-d", "-e", "-x"):
			looks = true
		}
	}
	if !looks {
		return nil, true
	}
	for _, s := range a.Effect.Scopes {
		root, fixed := s.Root.Path.Const()
		if !fixed {
			return nil, false
		}
		for _, uri := range uris {
			uri, _, _ = strings.Cut(uri, "?")
			if uri, _, _ = strings.Cut(uri, "$is_args"); strings.HasPrefix(uri, "/") {
				files = append(files, filesOf(s, root, uri)...)
			}
		}
	}
	slices.Sort(files)
	return slices.Compact(files), true
}

// filesOf gives the files that a URI stands for in a scope. One with variables stands for its script, if any.
func filesOf(s *model.Scope, root, uri string) []string {
	uri, _, varies := strings.Cut(uri, "$")
	if varies && path.Ext(strings.TrimSuffix(uri, "/")) == "" {
		return nil
	}
	if varies {
		uri = strings.TrimSuffix(uri, "/")
	}
	names := []string{root + uri}
	if n := s.Root.Replaces; n > 0 && n <= len(uri) {
		names = []string{root + uri[n:]}
	}
	if strings.HasSuffix(uri, "/") {
		names[0] += s.Index[0].Prefix()
	}
	return names
}

func reportCycle(pass *rule.Pass, p *probe.Prober, a *probe.Answer, reported once) {
	var last *syntax.Directive
	fresh, looks := true, false
	for _, step := range a.Steps[len(a.Steps)/2:] { // The first steps may only lead to the cycle.
		if d := step.Directive; d != nil && slices.Contains([]string{"rewrite", "try_files", "error_page"}, d.Name) {
			last, fresh, looks = d, fresh && !reported[d], looks || d.Name != "rewrite"
		} else if d != nil && d.Name == "if" {
			looks = true
		}
	}
	if last == nil || !fresh {
		return
	}
	for _, step := range a.Steps[len(a.Steps)/2:] {
		reported[step.Directive] = true
	}
	r := pass.Report(last.Pos, "%s sends %s round until nginx gives up with 500 (rewrite or internal redirection cycle)", spell(last), a.Path)
	switch prove(r, p, a, outcome); last.Name {
	case "rewrite":
		r.Fix(`end it with "break", or keep the new path from matching again`)
	case "try_files":
		r.Fix(`end it with "=404", or with a URI that is found: the last argument is a redirect, not a file`)
	default:
		r.Fix("give the page a location of its own, with no error_page")
	}
	if looks {
		r.As(finding.Warning) // It needs a file to be missing, or a condition to hold.
	}
}

var proxyLoop = &rule.Rule{
	ID:       "proxy-loop",
	Severity: finding.Error,
	Doc: `A location passes requests to nginx's own port, where they come to the same location again.

Each round takes two connections, until the worker has none left. In a container, localhost is the
container itself, or its pod.

Pass to the port of the application.`,
	Bad:  `server { listen 8080; location / { proxy_pass http://127.0.0.1:8080; } }`,
	Good: `server { listen 8080; location / { proxy_pass http://127.0.0.1:3000; } }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		for b := range backends(p, model.Proxy) {
			port := ownPort(p.Model, b)
			if port == 0 {
				continue
			}
			comesBack := func(a *probe.Answer) bool {
				again := passedOn(p, b, a, port)
				return again != nil && passedOn(p, b, again, port) != nil
			}
			if a := (trial{meets: b.at, shows: comesBack}).at(p, b.place); a != nil {
				r := pass.Report(b.at.Pos, "%s passes to port %d of nginx itself, where %s takes the request again, without end", spell(b.at), port, b.place)
				if prove(r, p, a, outcome).Fix("pass to the port of the application"); lacksHTTP(p) && len(b.place.Server.Names) > 0 {
					r.As(finding.Warning) // A server that we cannot see may take it.
				}
			}
		}
	}),
}

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// ownPort gives the port of a backend that is nginx itself, or 0.
func ownPort(m *model.Config, b backend) uint16 {
	if b.Fixed == nil || b.Fixed.Scheme != "http" {
		return 0
	}
	a, err := arg.ParseAddress(m.Upstreams.Members(b.Fixed.Authority), false)
	if port := cmp.Or(a.Port, 80); err == nil && (a.IP == loopback || a.Host == "localhost") && m.Listener(loopback, port, true) != nil {
		return port
	}
	return 0
}

// passedOn gives nginx the request that a backend got, and gives the answer if it reaches that backend again.
func passedOn(p *probe.Prober, b backend, a *probe.Answer, port uint16) *probe.Answer {
	req := traffic.Request{
		URL: fmt.Sprintf("http://%s:%d%s", loopback, port, a.Outcome.UpstreamURI), Headers: a.Outcome.UpstreamHeaders, ClientIP: loopback, ServerIP: loopback,
	}
	again := visit(p, b.place, a.Site, req)
	if a.Outcome.Backend == "" || again == nil || !again.Met(b.at) || len(again.Outcome.UpstreamURI) < len(a.Outcome.UpstreamURI) {
		return nil
	}
	return again
}

var malformedRedirect = &rule.Rule{
	ID:       "malformed-redirect",
	Severity: finding.Warning,
	Snippets: rule.AnyNginx,
	Doc: `A redirect leads somewhere other than it was meant to.

A host with no scheme is a relative path to the browser. $request_uri starts with a slash and holds the
query, which a rewrite then appends once more. 304 is no redirect.

Write "return 301 https://host$request_uri".`,
	Bad:  `server { server_name shop.example; return 301 www.shop.example$request_uri; }`,
	Good: `server { server_name shop.example; return 301 https://www.shop.example$request_uri; }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		for _, pl := range p.Places {
			for statement := range pl.Statements() {
				d := statement.Directive()
				if why, fix := whyMalformed(statement); why != "" {
					a := trial{target: probe.Target(pathTo(p, pl)) + "?page=2", meets: d, shows: func(a *probe.Answer) bool { return said(a, d) }}.at(p, pl)
					prove(pass.Report(d.Pos, "%s %s", spell(d), why), p, a, outcome).Fix("%s", fix)
				}
			}
		}
	}),
}

func whyMalformed(statement model.Statement) (why, fix string) {
	d := statement.Directive()
	if ret, ok := statement.(*model.Return); ok && ret.Status == 304 && ret.Text != nil {
		return "is no redirect: 304 means that the page has not changed", "use 301, 302, 307 or 308"
	}
	if !isRedirect(statement) {
		return "", ""
	}
	to := d.Args[min(1, len(d.Args)-1)]
	first, _, _ := strings.Cut(strings.Replace(to, "$request_uri", "/", 1), "/")
	switch rw, isRewrite := statement.(*model.Rewrite); {
	case first == "$host" || first == "$server_name" || first == "$http_host" || first != to && isPublic(first) && !strings.ContainsAny(first, ":?") && first[0] != '.':
		return "has no scheme, so the browser takes the host for a folder of the same site", fmt.Sprintf(`write "https://%s"`, to)
	case strings.Contains(to, "/$request_uri") && !strings.ContainsAny(to, "#?"):
		return "doubles the slash, since $request_uri starts with one", `remove the "/" before $request_uri`
	case isRewrite && rw.KeepArgs && reads(rw.To, "request_uri", "args", "query_string"):
		return "has the query already, and rewrite appends it a second time", `end the replacement with "?", or use return`
	}
	return "", ""
}
