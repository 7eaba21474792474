package behaviour

import (
	"cmp"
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
	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/strs"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

var rootRepeatsLocation = &rule.Rule{
	ID:       "root-repeats-location",
	Severity: finding.Warning,
	Doc: `A root ends in its location's own path, so nginx looks in that folder twice over.

The whole path of the request is appended to a root. Only an alias takes the place of the prefix.

Use alias, or drop the last part of the root.`,
	Bad:  `server { location /static/ { root /srv/app/static; } }`,
	Good: `server { location /static/ { root /srv/app; } }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		for _, pl := range p.Places {
			d := own(pl.Scope, "root")
			if d == nil || !pl.IsPrefix() || !servesFiles(pl) {
				continue
			}
			root, folder := strings.TrimSuffix(d.Args[0], "/"), strings.TrimSuffix(pl.Location.Path, "/")
			if folder == "" || !strings.HasSuffix(root, folder) || p.Model.Stat(root+folder) != term.Absent {
				continue
			}
			if a := (trial{target: probe.Target(below(pl, "x")), shows: seeks(root + folder + "/x")}).at(p, pl); a != nil {
				r := pass.Report(d.Pos, "nginx appends the whole path to %s, so the files of %s are looked for in %s", spell(d), pl, root+folder+"/")
				prove(r, p, a, outcome).Fix(`write "root %s", or use alias`, cmp.Or(strings.TrimSuffix(root, folder), "/"))
			}
		}
	}),
}

func seeks(file string) func(*probe.Answer) bool {
	return func(a *probe.Answer) bool { return a.Outcome.File == path.Clean(file) }
}

var brokenAlias = &rule.Rule{
	ID:       "broken-alias",
	Severity: finding.Error,
	Doc: `An alias does not lead to the files of its folder.

It takes the place of the location's prefix byte for byte, so it needs the prefix's last slash. In a regex
location it takes the place of the whole path.

End the alias with a slash. In a regex location, capture the name of the file and append it.`,
	Bad:  `server { location /img/ { alias /srv/images; } }`,
	Good: `server { location /img/ { alias /srv/images/; } }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		for _, pl := range p.Places {
			d := own(pl.Scope, "alias")
			if d == nil || !servesFiles(pl) || p.Model.Placeholder(d) != nil && strings.HasSuffix(d.Args[0], "}") {
				continue
			}
			switch folder, fixed := pl.Root.Path.Const(); {
			case !fixed:
			case pl.IsPrefix() && strings.HasSuffix(pl.Location.Path, "/") && !strs.HasAnySuffix(folder, "/", "-", "_", ".", ".html"):
				if a := (trial{target: probe.Target(below(pl, "x")), shows: seeks(folder + "x")}).at(p, pl); a != nil {
					r := pass.Report(d.Pos, "%s ends in a slash and %s does not, so %s is looked for as %s", pl, spell(d), below(pl, "x"), folder+"x")
					prove(r, p, a, outcome).Fix(`write "alias %s/"`, folder)
				}
			case pl.Is(arg.LocationRegex) && strings.HasSuffix(folder, "/") && pl.TryFiles == nil && !strings.HasSuffix(pl.Location.Path, "/$"):
				r := pass.Report(d.Pos, "in a regex location %s stands for the whole path, so every request of %s gets the folder and none its file", spell(d), pl)
				t := trial{Request: traffic.Request{Given: traffic.Given{Files: []string{folder}}}, meets: d}
				prove(r, p, t.at(p, pl), outcome).Fix(`capture the file's name in the regex and write "alias %s$1", or use root`, folder).As(finding.Warning)
			}
		}
	}),
}

var missingRoot = &rule.Rule{
	ID:       "missing-root",
	Severity: finding.Warning,
	Doc: `The root is set only in "location /", so a location beside it looks in nginx's default folder.

Locations inherit from their server, not from one another.

Move the root to the server.`,
	Bad: `server {
    location /        { root /srv/www; }
    location ~ \.css$ { expires 7d; }
}`,
	Good: `server {
    root /srv/www;
    location ~ \.css$ { expires 7d; }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		var root *syntax.Directive
		for _, pl := range p.Places {
			if pl.Location == nil {
				root = rootOfSlash(pl.Server)
			}
			if root == nil || pl.Location == nil || pl.Parent.Location != nil || pl.Root.Path.At != nil || lacksText(p, pl) || !needsRoot(pl) || isDefaultRoot(root) {
				continue
			}
			if a := (trial{}).at(p, pl); a != nil && (a.Outcome.File != "" || a.Outcome.Backend != "") {
				r := pass.Report(pl.Block.Pos, `%s has no root and does not inherit %s from "location /", so it looks in nginx's default folder`, pl, spell(root))
				prove(r, p, a, outcome).Fix("move the root at %s to the server", root.Pos)
			}
		}
	}),
}

func rootOfSlash(s *model.Server) *syntax.Directive {
	for _, l := range s.Locations.All {
		if l.Path == "/" && l.Kind != arg.LocationExact && l.Kind != arg.LocationRegex {
			return own(l.Scope, "root")
		}
	}
	return nil
}

// isDefaultRoot reports whether a root is the one that nginx has without it.
func isDefaultRoot(d *syntax.Directive) bool {
	return slices.Contains([]string{"html", "/etc/nginx/html", "/usr/local/nginx/html"}, strings.TrimSuffix(d.Args[0], "/"))
}

func needsRoot(pl *probe.Place) bool {
	if protocol, ok := protocolOf(pl.Scope); ok {
		script := backend{Pass: pl.Passes[protocol], scope: pl.Scope}.sent("SCRIPT_FILENAME")
		return script != nil && reads(script.Value, "document_root", "realpath_root", "request_filename")
	}
	return servesFiles(pl) && len(pl.Script) == 0 && pl.Location.Path != "/50x.html"
}

var missingMIMETypes = &rule.Rule{
	ID:       "missing-mime-types",
	Severity: finding.Warning,
	Doc: `Style sheets and scripts are served with the wrong type, so browsers refuse them.

Without mime.types, nginx knows only html, gif and jpg. A types block in a server or a location replaces
the outer list.

Write "include mime.types" in the http block, and beside any types block further in.`,
	Bad: `events {}
http {
    server { root /srv/www; }
}`,
	Good: `events {}
http {
    include mime.types;
    server { root /srv/www; }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		reported := once{}
		for _, pl := range p.Places {
			if pl.Root.Path.At == nil || pl.Types.Table.Has("css") || !servesFiles(pl) || pl.Location != nil && !pl.IsPrefix() || lacksText(p, pl) {
				continue
			}
			types := pl.Origin("types")
			// A folder with its own types, or with none, is meant for one kind of file.
			if types != nil && (len(types.Block) == 0 || pl.Location != nil && pl.Location.Path != "/" && pl.Types != pl.Server.Types) || types == nil && lacksHTTP(p) {
				continue
			}
			if at := cmp.Or(types, p.Model.HTTP.Block); !reported[at] && (types == nil || own(p.Model.HTTP, "include") == nil) {
				reported[at] = reportStyleType(pass, p, pl, at)
			}
		}
	}),
}

func reportStyleType(pass *rule.Pass, p *probe.Prober, pl *probe.Place, at *syntax.Directive) (reported bool) {
	t := trial{target: "/x.css", shows: func(a *probe.Answer) bool { return strings.HasSuffix(a.Outcome.File, "x.css") }}
	if pl.Location != nil {
		t.target = probe.Target(below(pl, "x.css"))
	}
	a := t.at(p, pl)
	if a == nil {
		return false
	}
	t.Given.Files = []string{a.Outcome.File}
	if a = t.at(p, pl); a == nil || !a.Effect.Served || strings.HasPrefix(a.Outcome.ResponseHeaders.Get("Content-Type"), "text/css") {
		return false
	}
	why, served := "the http block does not include mime.types", a.Outcome.ResponseHeaders.Get("Content-Type")
	if at.Name == "types" {
		why = "this types block stands in place of mime.types"
	}
	r := pass.Report(at.Pos, "%s, so the CSS and JavaScript under %s are served as %s, and browsers refuse them", why, spell(pl.Root.Path.At), served)
	prove(r, p, a, saying("gets Content-Type: %s", served)).Fix(`add "include mime.types" to the same block`)
	return true
}

var missingScriptFilename = &rule.Rule{
	ID:       "missing-script-filename",
	Severity: finding.Warning,
	Doc: `PHP is not told which script to run, and answers with a blank page or "File not found".

The stock fastcgi_params lacks SCRIPT_FILENAME. fastcgi.conf has it.

Include fastcgi.conf, or set the parameter.`,
	Bad: `server {
    location ~ \.php$ {
        include fastcgi_params;
        fastcgi_pass php:9000;
    }
}`,
	Good: `server {
    location ~ \.php$ {
        include fastcgi.conf;
        fastcgi_pass php:9000;
    }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		for b := range backends(p, model.FastCGI) {
			// Where it inherits none of the outer parameters, lost-request-header says so.
			outer := backend{Pass: b.Pass, scope: outerOf(p, b.place, b.scope)}
			if !strings.Contains(b.place.Location.Path, "php") || b.sent("SCRIPT_FILENAME") != nil || outer.sent("SCRIPT_FILENAME") != nil ||
				lacksText(p, b.place) || lacksHTTP(p) && b.scope.Backends[model.FastCGI].Send == nil {
				continue
			}
			r := pass.Report(b.at.Pos, "%s sends no SCRIPT_FILENAME, so PHP does not know which script to run", b.place).
				Fix(`add "fastcgi_param SCRIPT_FILENAME $document_root$fastcgi_script_name"`)
			prove(r, p, trial{meets: b.at}.at(p, b.place), saying("reaches %s without SCRIPT_FILENAME", b.at.Args[0]))
		}
	}),
}

var brokenTryFiles = &rule.Rule{
	ID:       "broken-try-files",
	Severity: finding.Warning,
	Doc: `try_files does not try what it seems to.

Each argument but the last is a file, and is appended to the root as it is. Only the last can be a status or
a named location. Beside proxy_pass, the backend gets only those requests whose file is on nginx's own disk.

Start each path with a slash, and put the fallback last. To fall back on a backend, use a named location.`,
	Bad: `server {
    location / {
        try_files $uri $uri/ =404;
        proxy_pass http://app;
    }
}`,
	Good: `server {
    location /    { try_files $uri $uri/ @app; }
    location @app { proxy_pass http://app; }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		for _, pl := range p.Places {
			if pl.TryFiles == nil {
				continue
			}
			d := pl.TryFiles.At
			if why, fix := whyNotTried(pl); why != "" {
				prove(pass.Report(d.Pos, "%s %s", spell(d), why), p, trial{meets: d}.at(p, pl), outcome).Fix("%s", fix)
			} else if pl.IsPrefix() && pl.Handler != nil && pl.Handler.Name == "proxy_pass" && pl.TryFiles.Status != 0 && reads(pl.TryFiles.Files[0].Name, "uri") {
				if a := (trial{meets: d, shows: hasStatus(pl.TryFiles.Status)}).at(p, pl); a != nil {
					r := pass.Report(d.Pos, "%s answers %d for every path that is no file on nginx's disk, so %s never gets it", spell(d), pl.TryFiles.Status, spell(pl.Handler))
					prove(r, p, a, outcome).Fix("remove try_files, or move proxy_pass to a named location and name that last")
				}
			}
		}
	}),
}

func whyNotTried(pl *probe.Place) (why, fix string) {
	words := pl.TryFiles.At.Args
	for i, word := range words {
		last := i == len(words)-1
		switch {
		case !last && (strings.HasPrefix(word, "=") || strings.HasPrefix(word, "@")):
			return fmt.Sprintf("takes %q for the name of a file, since it is not the last argument", word), "keep one fallback, and put it last"
		case last && len(word) == 3 && strings.Trim(word, "0123456789") == "":
			return fmt.Sprintf("takes %q for a URI", word), fmt.Sprintf(`write "=%s"`, word)
		case arg.NameLen(word) > 0 && path.Ext(word) != "" && (last || pl.Root.Replaces == 0):
			return fmt.Sprintf("joins %q to the root with no slash between them, and never finds it", word), fmt.Sprintf(`write "/%s"`, word)
		}
	}
	return "", ""
}
