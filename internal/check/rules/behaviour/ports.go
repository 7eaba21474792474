package behaviour

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

var portInRedirect = &rule.Rule{
	ID:       "port-in-redirect",
	Severity: finding.Warning,
	Doc: `A redirect names the container's port, which clients cannot reach.

nginx makes a relative redirect absolute with the port that it listens on. It does so for return and
rewrite, and when it adds the slash to a folder or to a proxied location.

Write "absolute_redirect off".`,
	Bad:  publishedExample(""),
	Good: publishedExample("\n    absolute_redirect off;"),
	Nginx: func(pass *rule.Pass, in *dialect.Instance) {
		if len(in.Published) == 0 {
			return
		}
		probe.With(pass, in, func(p *probe.Prober) {
			reported := map[*model.Server]bool{}
			for _, find := range []func(*probe.Prober, *probe.Place) *ownRedirect{writtenRedirect, folderRedirect} {
				for _, pl := range p.Places {
					if pl.RelativeRedirect || reported[pl.Server] || lacksText(p, pl) || lacksHTTP(p) {
						continue
					}
					if found := find(p, pl); found != nil {
						reported[pl.Server] = reportPort(pass, p, in, found)
					}
				}
			}
		})
	},
}

func publishedExample(setting string) string {
	return `-- compose.yaml --
services:
  web:
    image: nginx:1.28.0
    ports: ["80:8080"]
    volumes: ["./site.conf:/etc/nginx/conf.d/default.conf"]
-- site.conf --
server {
    listen 8080;` + setting + `
    location = /docs { return 301 /manual/; }
}`
}

// An ownRedirect is an answer whose Location nginx has made absolute.
type ownRedirect struct {
	*probe.Answer
	by *syntax.Directive
	// rare says that few requests are likely to get it.
	rare bool
}

func writtenRedirect(p *probe.Prober, pl *probe.Place) *ownRedirect {
	for statement := range pl.Statements() {
		d := statement.Directive()
		if !isRedirect(statement) || !strings.HasPrefix(d.Args[min(1, len(d.Args)-1)], "/") {
			continue
		}
		for _, uri := range startsOf(p, pl, func(s model.Statement) bool { return s == statement }) {
			if a := (trial{target: probe.Target(uri), meets: d, shows: func(a *probe.Answer) bool { return said(a, d) }}).at(p, pl); a != nil {
				return &ownRedirect{Answer: a, by: d}
			}
		}
		break
	}
	return nil
}

func folderRedirect(p *probe.Prober, pl *probe.Place) *ownRedirect {
	root, fixed := pl.Root.Path.Const()
	if !fixed || pl.Root.Path.At == nil || pl.Root.Replaces != 0 || !servesFiles(pl) || pl.Location != nil && pl.Location.Path != "/" {
		return nil
	}
	folder := traffic.Request{Given: traffic.Given{Files: []string{root + "/docs/"}}}
	a := trial{target: "/docs", Request: folder, shows: hasStatus(301)}.at(p, pl)
	if a == nil || len(pl.Server.Listens) == 0 {
		return nil
	}
	// A single-page application has few folders that anyone asks for.
	last := a.Effect.Scopes[len(a.Effect.Scopes)-1]
	return &ownRedirect{a, pl.Server.Listens[0], last.TryFiles != nil && last.TryFiles.Status == 0}
}

func reportPort(pass *rule.Pass, p *probe.Prober, in *dialect.Instance, found *ownRedirect) (reported bool) {
	inner := int(found.Site.Listener.Addr.Port())
	i := slices.IndexFunc(in.Published, func(port dialect.Port) bool { return port.Inner == inner && port.Outer != 0 })
	direct := slices.ContainsFunc(in.Published, func(port dialect.Port) bool { return port.Inner == inner && port.Outer == inner })
	if i < 0 || direct || in.IsStock(found.by) || !strings.Contains(found.Outcome.Redirect, fmt.Sprintf(":%d/", inner)) {
		return false
	}
	r := pass.Report(found.by.Pos, "nginx puts its own port %d in redirects such as %s, but clients come by port %d (%s)",
		inner, found.Outcome.Redirect, in.Published[i].Outer, in.Published[i].By).Fix(`add "absolute_redirect off" to the server`)
	if prove(r, p, found.Answer, outcome); found.rare {
		r.As(finding.Info)
	}
	return true
}
