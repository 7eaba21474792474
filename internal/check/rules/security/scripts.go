package security

import (
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/strs"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// runsScripts reports whether a place has FastCGI run the file that the path names.
func runsScripts(pl *probe.Place) bool {
	to := passOf(pl.Scope)
	return to != nil && to.Protocol == model.FastCGI && pl.Is(arg.LocationRegex)
}

// ran reports whether a request had FastCGI run a script whose name ends in a text.
func ran(a *probe.Answer, end string) bool {
	return admitted(a) && strings.HasSuffix(a.Outcome.UpstreamParams["SCRIPT_FILENAME"], end)
}

var executableUploads = &rule.Rule{
	ID:       "executable-uploads",
	Severity: finding.Warning,
	Doc: `A PHP file in a folder of uploads would be run.

The regex for PHP wins over the folder's prefix. Whoever can upload a file with that ending can run code.

Write "^~" before the prefix, and refuse PHP files inside it.`,
	Bad: `server {
    root /srv/www;
    location /uploads/ { expires 7d; }
    location ~ \.php$ { fastcgi_param SCRIPT_FILENAME $request_filename; fastcgi_pass php:9000; }
}`,
	Good: `server {
    root /srv/www;
    location ^~ /uploads/ { expires 7d; location ~ \.php$ { deny all; } }
    location ~ \.php$ { fastcgi_param SCRIPT_FILENAME $request_filename; fastcgi_pass php:9000; }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		seen := once{}
		for pl, m := range roots(p) {
			if !strs.Mentions(m.uri, "upload", "/media/", "/files/", "attachment", "avatar", "userfiles") {
				continue
			}
			scripts := p.Locate(pl, m.uri+"x.php")
			if _, guarded := barrier(pl); guarded || scripts == nil || !runsScripts(scripts) || p.Unseen(pl) != nil {
				continue
			}
			if a, ok := visit(p, pl, m.uri+"x.php", traffic.Request{}); ok && ran(&a, m.folder+"x.php") && seen.first(pl.Block) {
				pass.Report(pl.Block.Pos, "%s (%s) wins over %s, so an uploaded PHP file would be run", scripts, scripts.Block.Pos, pl).
					Witness(a.Request, fate(a)).Fix(`write "location ^~ %s", with "location ~ \.php$ { deny all; }" inside`, pl.Location.Path)
			}
		}
	}),
}

var uncheckedScriptPath = &rule.Rule{
	ID:       "unchecked-script-path",
	Severity: finding.Info,
	Doc: `PHP is asked to run a file that does not exist.

For /photo.jpg/x.php, PHP falls back to the longest part that is a file, and runs photo.jpg. Only its
settings cgi.fix_pathinfo and security.limit_extensions prevent that.

Add "try_files $fastcgi_script_name =404", if nginx can see the files.`,
	Bad: `server {
    root /srv/www;
    location ~ \.php$ { fastcgi_param SCRIPT_FILENAME $request_filename; fastcgi_pass php:9000; }
}`,
	Good: `server {
    root /srv/www;
    location ~ \.php$ { try_files $uri =404; fastcgi_param SCRIPT_FILENAME $request_filename; fastcgi_pass php:9000; }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		const target = "/photo.jpg/x.php"
		seen := once{}
		for _, pl := range p.Places {
			if !runsScripts(pl) || pl.TryFiles != nil || seen[pl.Handler.Pos] {
				continue
			}
			if a, ok := send(p, pl, draft{target: target}, func(a *probe.Answer) bool { return a.Met(pl.Handler) && ran(a, target) }); ok && seen.first(pl.Handler) {
				pass.Report(pl.Handler.Pos, "%s passes on scripts that do not exist, and PHP may then run another file", pl).
					Witness(a.Request, "asks PHP for "+a.Outcome.UpstreamParams["SCRIPT_FILENAME"]).Fix(`add "try_files $fastcgi_script_name =404;"`)
			}
		}
	}),
}
