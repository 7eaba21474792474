package security

import (
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/strs"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// roots yields the places that serve files from a fixed root or alias, with the URI prefix and the
// folder that stand for each other.
func roots(p *probe.Prober) iter.Seq2[*probe.Place, mapping] {
	return func(yield func(*probe.Place, mapping) bool) {
		for _, pl := range p.Places {
			folder, fixed := pl.Root.Path.Const()
			if !fixed || pl.Root.Path.At == nil || pl.Handler != nil || pl.Internal || pl.Location != nil && !pl.IsPrefix() {
				continue
			}
			m := mapping{uri: "/", folder: folder + "/"}
			if pl.Location != nil && pl.Root.Replaces >= 0 {
				m.uri = strings.TrimSuffix(pl.Location.Path, "/") + "/"
				m.folder = folder + m.uri[min(pl.Root.Replaces, len(m.uri)):]
			}
			if !yield(pl, m) {
				return
			}
		}
	}
}

// A mapping says that the URIs below one prefix are the files below a folder. Both end in a slash.
type mapping struct{ uri, folder string }

// download asks for a file below the folder, and reports whether a stranger gets it.
func (m mapping) download(p *probe.Prober, pl *probe.Place, file string) (probe.Answer, bool) {
	rest, below := strings.CutPrefix(file, m.folder)
	if !below || p.Unseen(pl) != nil {
		return probe.Answer{}, false
	}
	d := draft{target: probe.Target(m.uri + rest), request: traffic.Request{Given: traffic.Given{Files: []string{file}}}}
	return send(p, pl, d, func(a *probe.Answer) bool {
		return admitted(a) && a.Effect.Served && a.Outcome.File == path.Clean(file) && a.Effect.Scopes[len(a.Effect.Scopes)-1].AuthRequest == ""
	})
}

var exposedSensitiveFile = &rule.Rule{
	ID:       "exposed-sensitive-file",
	Severity: finding.Error,
	Doc: `Anyone can download a password file, a private key, or the files of the system.

The root or alias holds a file that the config itself names as one, or is a folder such as / or /etc.

Serve a folder that has only what is public, and keep such files outside it.`,
	Bad: `server {
    root /srv/www;
    location /admin/ { auth_basic "Admin"; auth_basic_user_file /srv/www/users; }
}`,
	Good: `server {
    root /srv/www;
    location /admin/ { auth_basic "Admin"; auth_basic_user_file /etc/nginx/users; }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		named, seen := map[string]*syntax.Directive{}, once{}
		for _, pl := range p.Places {
			for _, name := range []string{"auth_basic_user_file", "ssl_certificate_key"} {
				if d := pl.Origin(name); d != nil && path.IsAbs(d.Word(0)) && named[d.Word(0)] == nil {
					named[d.Word(0)] = d
				}
			}
		}
		files := slices.Sorted(maps.Keys(named))
		for pl, m := range roots(p) {
			root := pl.Root.Path.At
			for _, file := range []string{"/etc/passwd", "/etc/nginx/nginx.conf", "/proc/self/environ"} {
				if a, ok := m.download(p, pl, file); ok && seen.first(root) {
					pass.Report(root.Pos, "%q serves the files of the system, such as %s", spell(root), file).Witness(a.Request, fate(a)).Fix("serve a folder of its own")
				}
			}
			first, _ := slices.BinarySearch(files, m.folder)
			for _, file := range files[first:] {
				if !strings.HasPrefix(file, m.folder) || seen[root.Pos] || !p.Spend(1) {
					break
				}
				if a, ok := m.download(p, pl, file); ok && seen.first(named[file]) {
					pass.Report(named[file].Pos, "the %s %s is inside %q (%s), so anyone can download it", named[file].Name, file, spell(root), root.Pos).
						Witness(a.Request, fate(a)).Fix("move it out of %s", m.folder)
				}
			}
		}
	}),
}

var exposedDotfiles = &rule.Rule{
	ID:       "exposed-dotfiles",
	Severity: finding.Error,
	Doc: `Files such as .git/config and .env would be served.

It is an error if the repository puts such a file there. It is a warning for the root of a PHP application,
which is usually a checkout, and where another such file is refused. For any other root it is a note, as it is
for a backup such as index.php.bak.

Refuse them before any other regex: location ~ /\.(?!well-known/) { deny all; }`,
	Bad: `-- nginx.conf --
events {}
http { server { root site; } }
-- site/.env --
MODE=production
`,
	Good: `-- nginx.conf --
events {}
http { server { root site; location ~ /\.(?!well-known/) { deny all; } } }
-- site/.env --
MODE=production
`,
	Nginx: func(pass *rule.Pass, in *dialect.Instance) {
		probe.With(pass, in, func(p *probe.Prober) {
			seen := once{}
			for pl, m := range roots(p) {
				if root := pl.Root.Path.At; !in.IsStock(root) && !seen[root.Pos] && (m.uri == "/" || owns(pl.Scope, root)) {
					checkDotfiles(pass, p, pl, m, seen)
				}
			}
		})
	},
}

func checkDotfiles(pass *rule.Pass, p *probe.Prober, pl *probe.Place, m mapping, seen once) {
	root, names, severity := pl.Root.Path.At, []string{".git/config", ".env"}, finding.Info
	if scripts := p.Locate(pl, m.uri+"index.php"); scripts != nil && runsScripts(scripts) {
		names, severity = append(names, "index.php.bak"), finding.Warning
	} else if slices.ContainsFunc([]string{".htaccess", ".git/x", ".env"}, func(name string) bool { return isRefused(p, pl, m.uri+name) }) {
		severity = finding.Warning
	}
	for _, name := range []string{".htpasswd", ".env"} {
		if p.Model.Stat(m.folder+name) == term.Regular {
			names, severity = []string{name}, finding.Error
		}
	}
	if severity == finding.Info && (m.uri != "/" || isBuildOutput(m.folder)) {
		return
	}
	for _, name := range names {
		kind := "dotfiles"
		if !strings.HasPrefix(name, ".") {
			kind, severity = "backups of scripts", finding.Info
		}
		if a, ok := m.download(p, pl, m.folder+name); ok && seen.first(root) {
			pass.Report(root.Pos, "nothing refuses %s, so %q serves %s to anyone", m.uri+name, spell(root), kind).As(severity).
				Witness(a.Request, fate(a)).Fix(`add "location ~ /\.(?!well-known/)|\.bak$ { deny all; }" before the other regexes`)
			return
		}
	}
}

// isRefused reports whether the location of a path is there to refuse it.
func isRefused(p *probe.Prober, pl *probe.Place, path string) bool {
	at := p.Locate(pl, path)
	if at == nil || !at.Is(arg.LocationRegex) {
		return false
	}
	g, ok := barrier(at)
	return ok && g.closed
}

// isBuildOutput reports whether a folder is named like one that a build or an image fills, and not a checkout.
func isBuildOutput(folder string) bool {
	return strs.Mentions(folder, "/nginx/html/", "/dev/null/", "/dist/", "/build/", "/public/", "/static/", "acme", "certbot", "letsencrypt")
}

var exposedStatusPage = &rule.Rule{
	ID:       "exposed-status-page",
	Severity: finding.Warning,
	Snippets: rule.AnyNginx,
	Doc: `Anyone can read the status page of nginx or of PHP-FPM.

It shows the load, and for PHP-FPM the requests in progress. In a server that does nothing else, on a port
of its own, this is a note.

Allow only your monitoring, or listen on 127.0.0.1.`,
	Bad:  `server { location = /status { stub_status; } }`,
	Good: `server { location = /status { stub_status; allow 127.0.0.1; deny all; } }`,
	Nginx: func(pass *rule.Pass, in *dialect.Instance) {
		probe.With(pass, in, func(p *probe.Prober) {
			seen := once{}
			for _, pl := range p.Places {
				if !isStatusPage(pl) || in.IsStock(pl.Handler) || pl.Access != nil && owns(pl.Scope, pl.Origin("allow")) {
					continue
				}
				if a, ok := enter(p, pl, traffic.Request{}); ok && a.Met(pl.Handler) && seen.first(pl.Handler) {
					r := pass.Report(pl.Handler.Pos, "%s shows a status page (%s) to every address", pl, pl.Handler.Name).
						Witness(a.Request, fate(a)).Fix(`add "allow 127.0.0.1; deny all;"`)
					if port := a.Site.Listener.Addr.Port(); port != 80 && port != 443 && len(a.Site.Listener.Servers) == 1 && servesNothingElse(pl) {
						r.As(finding.Info)
					}
				}
			}
		})
	},
}

func isStatusPage(pl *probe.Place) bool {
	if pl.Handler == nil || pl.Location == nil {
		return false
	}
	fpm := strs.Mentions(pl.Location.Path, "fpm", "php", "ping") && strs.Mentions(pl.Location.Path, "status") && !strs.Mentions(pl.Location.Path, `.php`)
	return pl.Handler.Name == "stub_status" || pl.Handler.Name == "fastcgi_pass" && fpm
}

func servesNothingElse(status *probe.Place) bool {
	return !slices.ContainsFunc(status.Server.Locations.All, func(l *model.Location) bool {
		return l != status.Location && (passOf(l.Scope) != nil || l.TryFiles != nil || l.Root.Path.At != nil && len(l.Script) == 0)
	})
}
