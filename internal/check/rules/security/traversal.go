package security

import (
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
)

var aliasTraversal = &rule.Rule{
	ID:       "alias-traversal",
	Severity: finding.Error,
	Snippets: rule.AnyNginx,
	Doc: `A request can read files above the folder that is served.

nginx swaps a location's prefix for its alias. If only the alias ends in a slash, /img../x becomes
/srv/img/../x. A capture that starts inside a path segment does the same, and so does an argument, a
header or a cookie in alias, root, try_files or rewrite: nginx resolves ".." only in the path it is sent.

End the location with a slash, start a capture after one, and make no file name from anything but $uri.`,
	Bad:  `server { location /img { alias /srv/img/; } }`,
	Good: `server { location /img/ { alias /srv/img/; } }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		t, seen := newTracer(p), once{}
		for _, pl := range p.Places {
			checkAliasPrefix(pass, p, pl, seen)
			for _, u := range fileNames(pl) {
				checkFileName(pass, t, u, seen)
			}
		}
	}),
}

func climbs(file string) bool { return strings.Contains(file, "/../") && anyFile(file) }

// lacksSlash reports whether the rest of a path, after the prefix of a place, can start in the middle of a segment.
func lacksSlash(pl *probe.Place) bool {
	return pl.IsPrefix() && !strings.HasSuffix(pl.Location.Path, "/")
}

func checkAliasPrefix(pass *rule.Pass, p *probe.Prober, pl *probe.Place, seen once) {
	alias := pl.Root.Path.At
	if alias == nil || !lacksSlash(pl) || pl.Root.Replaces != len(pl.Location.Path) || !strings.HasSuffix(alias.Word(0), "/") || strings.Contains(alias.Word(0), "..") || seen[pl.Block.Pos] {
		return
	}
	prefix := pl.Location.Path
	if a, ok := fetch(p, pl, draft{target: probe.Target(prefix + "../x")}, climbs); ok && a.Effect.Served && slices.ContainsFunc(a.Sought, climbs) && seen.first(pl.Block) {
		pass.Report(pl.Block.Pos, "%q has no final slash and its alias %q has one, so requests can read the folder above it", pl, alias.Word(0)).
			Witness(a.Request, fate(a)).Fix("end the location with a slash: %q", prefix+"/")
	}
}

// fileNames gives the values that a place makes the names of files from.
func fileNames(pl *probe.Place) []use {
	if passOf(pl.Scope) != nil {
		return nil
	}
	uses := []use{{place: pl, value: pl.Root.Path}}
	if pl.TryFiles != nil {
		for _, file := range pl.TryFiles.Files {
			uses = append(uses, use{place: pl, value: file.Name})
		}
	}
	for statement, cond := range pl.Statements() {
		// After any other rewrite, a path with ".." is served by the location that it names, if at all.
		if r, ok := statement.(*model.Rewrite); ok && r.Redirect == 0 && (r.Break || r.To.Prefix() == "/") {
			uses = append(uses, use{place: pl, value: r.To, rewrite: r, cond: cond})
		}
	}
	return uses
}

var parentFolder = payload{examples: []string{"../x", "..", "/../../x"}, pattern: `^\.\./[\w./-]*\w\z`, needs: '.'}

// climbing gives the inputs of a value that can hold a ".." segment.
func climbing(t *tracer, u use) []input {
	return slices.DeleteFunc(t.inputs(u, u.value.Pieces, 0), func(in input) bool {
		return in.name == "Host" || in.part <= rawTarget && (in.captures == nil || in.part == decodedPath && isRestOfPath(in.captures[0]))
	})
}

// isRestOfPath reports whether a group is all that follows a slash, which is so usual that it is worth
// sparing the search.
func isRestOfPath(c capture) bool {
	pattern := strings.TrimSuffix(c.regex.String(), "$")
	return c.group == c.regex.Groups() && (strings.HasSuffix(pattern, "/(.*)") || strings.HasSuffix(pattern, "/(.+)"))
}

func checkFileName(pass *rule.Pass, t *tracer, u use, seen once) {
	d := u.value.At
	if d == nil || seen[d.Pos] || slices.ContainsFunc(d.Args, func(a string) bool { return strings.Contains(a, "../") }) {
		return
	}
	escapes := climbs
	if root := u.place.Root.Path.Prefix(); d.Name == "rewrite" {
		escapes = func(file string) bool {
			return climbs(file) && !strings.HasPrefix(path.Clean(file), path.Clean(root)+"/")
		}
	}
	for _, in := range climbing(t, u) {
		a, ok := inject(t.Prober, u, in, parentFolder, func(a *probe.Answer) bool { return slices.ContainsFunc(a.Sought, escapes) })
		if !ok {
			continue
		}
		again := draft{target: strings.TrimPrefix(a.Request.URL, a.Site.Origin()), request: a.Request}
		if a, ok = fetch(t.Prober, u.place, again, escapes); ok && a.Effect.Served && seen.first(d) {
			pass.Report(d.Pos, `%s can hold "..", so %q lets requests read files above the folder`, in.variable, spell(d)).
				Witness(a.Request, fate(a)).Fix("take %s only from whole segments of $uri, as ^/files/(.+)$ does", in.variable)
			return
		}
	}
}

var proxyTraversal = &rule.Rule{
	ID:       "proxy-traversal",
	Severity: finding.Warning,
	Snippets: rule.AnyNginx,
	Doc: `A request can leave the path that proxy_pass confines it to.

nginx swaps a location's prefix for the URI of proxy_pass. If only the URI ends in a slash, /api../admin
is passed on as /v1/../admin, which most backends take for /admin. A capture or an argument does the same.

End the location with a slash, and start a capture after one.`,
	Bad:  `server { location /api { proxy_pass http://app:8080/v1/; } }`,
	Good: `server { location /api/ { proxy_pass http://app:8080/v1/; } }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		t, seen := newTracer(p), once{}
		for _, pl := range p.Places {
			proxy := passOf(pl.Scope)
			if proxy == nil || proxy.Protocol != model.Proxy || seen[pl.Block.Pos] {
				continue
			}
			if a, ok := leavesURI(t, pl, proxy); ok && seen.first(pl.Block) {
				pass.Report(pl.Block.Pos, `%q can pass on a URI with ".." in it, which leaves the path of its proxy_pass`, pl).
					Witness(a.Request, fate(a)+" as "+a.Outcome.UpstreamURI).Fix("let only whole path segments follow the URI: end the location's prefix with a slash")
			}
		}
	}),
}

func leavesURI(t *tracer, pl *probe.Place, proxy *model.Pass) (probe.Answer, bool) {
	leaves := func(a *probe.Answer) bool {
		uri, _, _ := strings.Cut(a.Outcome.UpstreamURI, "?")
		return strings.Index(uri, "/../") > 0
	}
	if proxy.Fixed != nil {
		if uri := proxy.Fixed.URI; !lacksSlash(pl) || uri == "/" || !strings.HasSuffix(uri, "/") {
			return probe.Answer{}, false
		}
		return send(t.Prober, pl, draft{target: probe.Target(pl.Location.Path + "../x")}, leaves)
	}
	u := use{place: pl, value: proxy.URL}
	for _, in := range climbing(t, u) {
		// A raw target is passed on with its dots by a plain proxy_pass too.
		if in.part != rawTarget && in.part != query {
			if a, ok := inject(t.Prober, u, in, parentFolder, leaves); ok {
				return a, true
			}
		}
	}
	return probe.Answer{}, false
}
