package behaviour

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/strs"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

var unreachableServer = &rule.Rule{
	ID:       "unreachable-server",
	Severity: finding.Error,
	Doc: `No request reaches a server: it is not the default of its port, and no host selects it.

"_" is not a wildcard, only a name that no host has. A host that no server names goes to the one marked
default_server, or else to the first. In the official image that is often the stock default.conf.

Give the server its names, or mark it default_server.`,
	Bad: `events {}
http {
    server { listen 80; server_name localhost; }
    server { listen 80; server_name _; location / { proxy_pass http://app; } }
}`,
	Good: `events {}
http {
    server { listen 80; server_name localhost; }
    server { listen 80 default_server; server_name _; location / { proxy_pass http://app; } }
}`,
	Nginx: func(pass *rule.Pass, in *dialect.Instance) {
		listeners := sync.OnceValue(func() map[*model.Server]*model.Listener { return firstListeners(in.Model()) })
		probe.With(pass, in, func(p *probe.Prober) {
			for _, pl := range p.Places {
				// A name that another server has too is the fault of duplicate-server.
				if pl.Location != nil || slices.ContainsFunc(pl.Server.Names, isPlainName) || lacksText(p, pl) || isForNoHost(pl.Server) || in.IsStock(pl.Block) {
					continue
				}
				if _, verdict := p.Sites(pl); verdict != probe.Never {
					continue
				}
				// It is an error only if a site is lost, and both servers are known to be deployed.
				r := reportUnreachableServer(pass, p, in, pl, listeners()[pl.Server])
				if !hasContent(pl.Server) || lacksHTTP(p) || finding.HasRule(in.Findings, syntax.RuleAssumed) || len(in.Gaps()) > 0 {
					r.As(finding.Warning)
				}
			}
		})
	},
}

func isPlainName(name string) bool { return name != "" && name != "_" && name[0] != '~' }

// isForNoHost reports whether a server asks for the requests that have no Host.
func isForNoHost(s *model.Server) bool { return slices.Contains(s.Names, "") }

func firstListeners(m *model.Config) map[*model.Server]*model.Listener {
	first := map[*model.Server]*model.Listener{}
	for _, l := range slices.Backward(m.Listeners) {
		for _, s := range l.Servers {
			first[s] = l
		}
	}
	return first
}

func reportUnreachableServer(pass *rule.Pass, p *probe.Prober, in *dialect.Instance, pl *probe.Place, l *model.Listener) *rule.Report {
	d := pl.Server.NameDirective("_")
	if slices.ContainsFunc(pl.Server.Names, func(name string) bool { return strings.HasPrefix(name, "~") }) {
		return pass.Report(d.Pos, "no request reaches the server with %s: no host matches it that an earlier name or regex does not take", spell(d)).
			Fix("move it above the wider regex, or correct the pattern")
	}
	lacks, winner := "it has no server_name", fmt.Sprintf("%s at %s", p.PlaceOf(l.Default.Scope), l.Default.Block.Pos)
	if pl.Server.Names != nil {
		lacks = `server_name "_" matches no host`
	}
	if in.IsStock(l.Default.Block) {
		winner = "the server of the image's own default.conf"
	}
	r := pass.Report(d.Pos, "no request reaches this server: %s, and the default of %s is %s", lacks, portOf(l), winner).
		Fix("add default_server to its listen, remove the other server, or give this one its names")
	return prove(r, p, unknownHost(p, l), saying("goes to %s", winner))
}

// unknownHost gives the answer of a listener to a host that no server names, or nil if there is none.
func unknownHost(p *probe.Prober, l *model.Listener) *probe.Answer {
	site := probe.Site{Listener: l, Host: "unknown.example"}
	a := visit(p, p.PlaceOf(l.Default.Scope), site, site.Request("/", traffic.Request{}))
	if a == nil || l.Names.Has(site.Host) || l.Regexes.Has(site.Host) {
		return nil
	}
	return a
}

// visit sends a request to a site. The place is the one whose budget pays. It gives nil if that is spent.
func visit(p *probe.Prober, pl *probe.Place, site probe.Site, req traffic.Request) *probe.Answer {
	result := p.Run(pl, req)
	if result == nil {
		return nil
	}
	return &probe.Answer{Verdict: probe.Found, Site: site, Request: req, Result: result}
}

var impossibleServerName = &rule.Rule{
	ID:       "impossible-server-name",
	Severity: finding.Warning,
	Doc: `A server_name can never be the host of a request.

Names are parted by spaces, and are compared with the host alone: no scheme, port, path or last dot.
A regex needs a "~" before it.

Write the bare host names, with spaces between them.`,
	Bad:  `server { server_name shop.example, www.shop.example; }`,
	Good: `server { server_name shop.example www.shop.example; }`,
	Nginx: func(pass *rule.Pass, in *dialect.Instance) {
		for _, s := range in.Model().Servers {
			for _, name := range s.Names {
				// A path among the names is the fault of missing-semicolon.
				if why, fix := whyNoHost(name); why != "" && !strings.HasPrefix(name, "/") {
					pass.Report(s.NameDirective(name).Pos, "no request has the host %q: %s", name, why).Fix("%s", fix)
					break
				}
			}
		}
	},
}

func whyNoHost(name string) (why, fix string) {
	switch {
	case !isPlainName(name) || strings.Contains(strings.TrimSuffix(name, "$"), "$") || strings.Contains(name, "{"):
	case strings.HasPrefix(name, "^") || strs.ContainsAny(name, `\.`, "("):
		return `a regex needs a "~" before it`, fmt.Sprintf(`write "~%s"`, name)
	case strings.ContainsAny(name, ", "):
		return "commas and quotes do not part names", "put only spaces between the names"
	case strings.Contains(name, "/"):
		return "a host has no scheme or path", "write the host alone"
	case strings.Count(name, ":") == 1:
		return "nginx drops the port before it compares", "leave the port to listen"
	case strings.HasSuffix(name, "."):
		return "nginx drops the last dot before it compares", fmt.Sprintf("write %q", strings.TrimSuffix(name, "."))
	case strings.ContainsFunc(name, func(r rune) bool { return r > '~' }):
		return "clients send such a name in Punycode", `write it in ASCII, as "xn--..."`
	}
	return "", ""
}

var noDefaultServer = &rule.Rule{
	ID:       "no-default-server",
	Severity: finding.Warning,
	Doc: `A port has several servers and none is marked default_server, so the first gets every unknown host.

Which is first depends on the names of the files. It answers for bare addresses and for any domain that
is pointed at the machine, and on a TLS port it shows its certificate.

Add a server with "listen ... default_server" that refuses such requests, or mark the one that is meant.`,
	Bad: `events {}
http {
    server { listen 80; server_name admin.example; }
    server { listen 80; server_name shop.example; }
}`,
	Good: `events {}
http {
    server { listen 80 default_server; return 444; }
    server { listen 80; server_name admin.example; }
    server { listen 80; server_name shop.example; }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		if lacksHTTP(p) {
			return
		}
		reported := once{}
		for _, l := range p.Model.Listeners {
			first := p.PlaceOf(l.Default.Scope)
			if len(l.Servers) < 2 || len(l.Doubts) > 0 || listenOf(l.DefaultAt).Default || isCatchAll(l.Default) || !reported.first(first.Block) {
				continue
			}
			r := pass.Report(l.DefaultAt.Pos, "%s has no default_server, so requests for any unknown host go to %s, which is read first", portOf(l), first).
				Fix(`add a server with "listen %s default_server" and "return 444", or mark the one that is meant`, strings.TrimPrefix(portOf(l), "port "))
			if prove(r, p, unknownHost(p, l), saying("goes to %s", first)); firstReturn(first.Script) != nil {
				r.As(finding.Info)
			}
		}
	}),
}

// portOf names a listener as a person would.
func portOf(l *model.Listener) string {
	if l.Addr.Addr() == netip.IPv4Unspecified() {
		return fmt.Sprint("port ", l.Addr.Port())
	}
	return "port " + l.Addr.String()
}

// isCatchAll reports whether the names of a server show that it is meant for any host.
func isCatchAll(s *model.Server) bool {
	return s.Names == nil || slices.ContainsFunc(s.Names, func(name string) bool { return name == "" || name == "_" || name == "localhost" })
}

// listenOf reads a listen directive. It gives the zero value for any other, and for one with a placeholder.
func listenOf(d *syntax.Directive) arg.Listen {
	if d.Name != "listen" {
		return arg.Listen{}
	}
	listen, _ := arg.ParseListen(d.Args)
	return listen
}
