package behaviour

import (
	"cmp"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

var unreachableErrorPage = &rule.Rule{
	ID:       "unreachable-error-page",
	Severity: finding.Warning,
	Doc: `The request for an error page meets the same fault, so the client gets nginx's bare page.

The URI of an error_page is looked up like any other. It goes to the backend that is down, or meets the
same deny or return again.

Give the page a location of its own, or name one with "@".`,
	Bad: `server {
    error_page 502 /down.html;
    location / { proxy_pass http://app; }
}`,
	Good: `server {
    error_page 502 /down.html;
    location = /down.html { root /srv/errors; }
    location / { proxy_pass http://app; }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		reported := once{}
		for _, pl := range p.Places {
			status, why := certainFailure(pl)
			if status == 0 || pl.ErrorPages == nil || pl.ErrorPages.ByStatus[status] == nil || lacksText(p, pl) {
				continue
			}
			d := pl.ErrorPages.ByStatus[status].URI.At
			uri := d.Args[len(d.Args)-1]
			if !strings.HasPrefix(uri, "/") || strings.ContainsAny(uri, "$?") || pl.Location != nil && p.Locate(pl, uri) != pl {
				continue
			}
			if reported.first(d) {
				r := pass.Report(d.Pos, "the error_page %s is never shown for a %d of %s: the request for it %s", uri, status, pl, why)
				if r.Fix(`add "location = %s" with a root`, uri); pl.Location == nil {
					r.Fix(`make the page a named location, or move the return into "location /"`)
				}
			}
		}
	}),
}

// certainFailure gives a status with which a place fails again for any URI, and says how.
func certainFailure(pl *probe.Place) (status int, why string) {
	if ret := maintenanceReturn(pl); ret != nil {
		return ret.Status, "meets the same return"
	}
	switch ret, deny := firstReturn(pl.Script), pl.Origin("deny"); {
	case ret != nil && len(pl.Script) == 1 && ret.Status >= 400 && ret.Text == nil:
		return ret.Status, "meets the same return"
	case pl.Location == nil || len(pl.Script) > 0 || pl.TryFiles != nil:
	case pl.Handler != nil && pl.Handler.Name == "proxy_pass":
		return 502, "goes to the same backend"
	case deny != nil:
		return 403, "is denied too"
	}
	return 0, ""
}

// maintenanceReturn gives the error that a server starts with if some file exists, whatever the URI is, or nil.
func maintenanceReturn(pl *probe.Place) *model.Return {
	for statement, cond := range pl.Statements() {
		ret, returns := statement.(*model.Return)
		if _, opens := statement.(*model.If); opens {
			continue
		}
		if pl.Location != nil || !returns || cond == nil || ret.Status < 400 || ret.Text != nil {
			return nil
		}
		if test := strings.Join(cond.Directive().Args, " "); strings.Contains(test, "-f ") && !strings.Contains(strings.ReplaceAll(test, "$document_root", ""), "$") {
			return ret
		}
	}
	return nil
}

var ineffectiveBodyLimit = &rule.Rule{
	ID:       "ineffective-body-limit",
	Severity: finding.Warning,
	Doc: `A location raises client_max_body_size, and its requests are still refused by a lower limit.

nginx checks the limit again in each location that try_files, rewrite or auth_request leads to.

Raise the limit there too, or in the server.`,
	Bad: `events {}
http {
    server {
        location /upload/ {
            client_max_body_size 50m;
            try_files $uri /index.php?$args;
        }
        location = /index.php { include fastcgi.conf; fastcgi_pass php:9000; }
    }
}`,
	Good: `events {}
http {
    server {
        client_max_body_size 50m;
        location /upload/ { try_files $uri /index.php?$args; }
        location = /index.php { include fastcgi.conf; fastcgi_pass php:9000; }
    }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		for _, pl := range p.Places {
			d := own(pl.Scope, "client_max_body_size")
			if d == nil || pl.Location == nil || pl.TryFiles == nil && pl.AuthRequest == "" && len(pl.Script) == 0 || lacksHTTP(p) {
				continue
			}
			// The smallest body that the server's own limit refuses shows it best.
			size, _ := arg.Size(cmp.Or(setting(pl.Server.Scope, d.Name), "1m"))
			limit, err := arg.Size(d.Args[0])
			if err != nil || size == 0 || limit != 0 && limit <= size {
				continue
			}
			t := trial{Request: traffic.Request{Method: "POST", BodySize: size + 1}, shows: func(a *probe.Answer) bool {
				return a.Outcome.Status == 413 || a.Outcome.Status == 500 && pl.AuthRequest != ""
			}}
			if a := t.at(p, pl); a != nil && len(a.Effect.Locations) > 1 && a.Effect.Locations[0] == pl.Location && passesWithNoBody(p, pl, a) {
				last := p.PlaceOf(a.Effect.Locations[1].Scope)
				r := pass.Report(d.Pos, "%s does not hold in %s at %s, to which the requests of %s go on, so large bodies still get %d", spell(d), last, last.Block.Pos, pl, a.Outcome.Status)
				prove(r, p, a, saying("with a body of %d bytes gets %d", size+1, a.Outcome.Status)).Fix("set the limit there too, or in the server")
			}
		}
	}),
}

func passesWithNoBody(p *probe.Prober, pl *probe.Place, a *probe.Answer) bool {
	req := a.Request
	req.BodySize = 0
	result := p.Run(pl, req)
	return result != nil && result.Outcome.Status != a.Outcome.Status
}

var brokenAuthRequest = &rule.Rule{
	ID:       "broken-auth-request",
	Severity: finding.Warning,
	Doc: `The subrequest of an auth_request cannot give the answer that is meant.

With no location of its own, it goes to the very backend that it should guard. If it drops the body and
keeps Content-Length, the auth server waits for that body, and each POST times out.

Give it a location with "proxy_pass_request_body off" and 'proxy_set_header Content-Length ""'.`,
	Bad: `server {
    location /       { auth_request /auth; proxy_pass http://app; }
    location = /auth { internal; proxy_pass http://sso; proxy_pass_request_body off; }
}`,
	Good: `server {
    location / { auth_request /auth; proxy_pass http://app; }
    location = /auth {
        internal;
        proxy_pass http://sso;
        proxy_pass_request_body off;
        proxy_set_header Content-Length "";
    }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		reported := once{}
		for _, pl := range p.Places {
			if pl.Location == nil || !strings.HasPrefix(pl.AuthRequest, "/") || lacksText(p, pl) || len(pl.Server.Script) > 0 {
				continue
			}
			d, judge := pl.Origin("auth_request"), p.Locate(pl, pl.AuthRequest)
			if judge == nil || lacksText(p, judge) {
				continue
			}
			if judge.Location == nil || judge.Location.Path == "/" && judge == pl {
				if reported.first(d) {
					pass.Report(d.Pos, "%s has no location of its own, so %s answers it in place of an auth server", spell(d), judge).
						Fix(`add "location = %s", or correct the URI`, pl.AuthRequest)
				}
			} else if off := judge.Origin("proxy_pass_request_body"); setting(judge.Scope, "proxy_pass_request_body") == "off" && keepsLength(judge) && reported.first(off) {
				pass.Report(off.Pos, "%s sends the auth server the Content-Length of a body that it leaves out, so each request with a body waits for a timeout", judge).
					Fix(`add 'proxy_set_header Content-Length ""'`)
			}
		}
	}),
}

func keepsLength(pl *probe.Place) bool {
	pass := pl.Passes[model.Proxy]
	return pass != nil && pl.ProxyBody == nil && backend{Pass: pass, scope: pl.Scope}.sent("Content-Length") == nil
}
