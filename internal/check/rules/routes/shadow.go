package routes

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/strset"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

var itemsByRegex = annotated(withRegex("/items/[a-z0-9]+"), `use-regex: "true"`)

var shadowedRoute = describe(edge.Shadowed, rule.Rule{
	Doc: `No request reaches a route, because a regex of the same host takes all its paths first.

nginx takes the first regex that matches, and any regex before a prefix. ingress-nginx and NGINX Gateway Fabric
put the longer text first, and F5's controller keeps the order that is written. A regex is open at its end.

Narrow the regex, or have the shadowed path come before it.`,
	Bad:  nginxClass + itemsByRegex + another("editor", "/api", "/items/new"),
	Good: nginxClass + edit(itemsByRegex, "a-z0-9", "0-9") + another("editor", "/api", "/items/new"),
	Proxy: func(pass *rule.Pass, proxy *edge.Proxy) {
		// The specification leaves the rank of a regex to each implementation.
		if proxy.Broken() || proxy.Controller.Product == edge.GatewayAPI {
			return
		}
		if s := newSkeleton(proxy); s.servers != nil {
			probe.With(pass, proxy.With(s.servers), func(p *probe.Prober) { s.check(pass, p) })
		}
	},
})

// A skeleton holds the servers that have a regex and several routes, with nothing in their locations.
type skeleton struct {
	proxy   *edge.Proxy
	servers []*syntax.Directive
	// routes has the first claim to each location of the proxy.
	routes map[*syntax.Directive]*edge.Route
	// real leads from a server or a location of the skeleton to that of the proxy.
	real map[*syntax.Directive]*syntax.Directive
	// open holds the locations that a request may reach.
	open map[*syntax.Directive]bool
}

func newSkeleton(proxy *edge.Proxy) *skeleton {
	s := &skeleton{proxy: proxy, routes: routesByLocation(proxy), real: map[*syntax.Directive]*syntax.Directive{}, open: map[*syntax.Directive]bool{}}
	for _, server := range named(proxy.HTTP(), "server") {
		locations := named(server.Block, "location")
		if !s.isContested(locations) {
			for _, l := range locations {
				s.open[l] = true
			}
			continue
		}
		body := []*syntax.Directive{edge.Line(server.Pos, "listen", "80"), edge.Line(server.Pos, "server_name", "s"+strconv.Itoa(len(s.servers)))}
		for _, l := range locations {
			body = append(body, edge.Block(l.Pos, append([]string{l.Name}, l.Args...)))
			s.real[body[len(body)-1]] = l
		}
		s.servers = append(s.servers, edge.Block(server.Pos, []string{"server"}, body...))
		s.real[s.servers[len(s.servers)-1]] = server
	}
	return s
}

func (s *skeleton) isContested(locations []*syntax.Directive) bool {
	return slices.ContainsFunc(locations, func(l *syntax.Directive) bool {
		return strings.HasPrefix(l.Word(0), "~") && s.routes[l] != nil &&
			slices.ContainsFunc(locations, func(other *syntax.Directive) bool { return s.routes[other] != nil && s.routes[other] != s.routes[l] })
	})
}

func (s *skeleton) check(pass *rule.Pass, p *probe.Prober) {
	dead := map[*syntax.Directive]*probe.Place{}
	for _, pl := range p.Places {
		if l := s.real[pl.Block]; s.routes[l] == nil {
			continue
		} else if isInternal(l) || p.Choose(pl, strset.Set{}).Verdict != probe.Never {
			s.open[l] = !isInternal(l)
		} else if dead[l] == nil {
			dead[l] = pl
		}
	}
	told := map[source.Pos]bool{} // A conflict or a misread path says it better.
	for _, f := range s.proxy.Faults {
		told[f.WholeLine()] = told[f.WholeLine()] || f.Rule == edge.Conflict.ID || f.Rule == edge.MisreadPath.ID && f.Severity == finding.Error
	}
	for _, r := range s.proxy.Routes {
		i := slices.IndexFunc(r.Locations, func(l *syntax.Directive) bool { return dead[l] != nil && s.routes[l] == r })
		if i >= 0 && r.Path != "" && !told[r.Pos.WholeLine()] && !slices.ContainsFunc(r.Locations, s.takesPrefix) {
			told[r.Pos.WholeLine()] = s.report(pass, p, r, dead[r.Locations[i]])
		}
	}
}

// takesPrefix reports whether a location is open to more than one path. A prefix has one for its own path too.
func (s *skeleton) takesPrefix(l *syntax.Directive) bool { return s.open[l] && l.Word(0) != "=" }

// report names the route that takes the requests of a dead location, and reports whether there is one.
func (s *skeleton) report(pass *rule.Pass, p *probe.Prober, r *edge.Route, pl *probe.Place) bool {
	uri, verdict := p.Member(p.Solver().Patterns(pl.Location.Pattern()).And(p.Ordinary()))
	what := "the path"
	if slices.ContainsFunc(r.Locations, func(l *syntax.Directive) bool { return s.open[l] }) {
		what, uri = "anything below the path", uri+"x"
	} else if p.Solver().Patterns(pl.Location.Pattern()).Has(r.Path) && !strings.ContainsAny(r.Path, "*(") {
		uri = r.Path
	}
	taker := p.Locate(pl, uri)
	if verdict != probe.Found || taker == nil {
		return false
	}
	lost, won := s.real[pl.Block], s.real[taker.Block]
	winner := s.routes[won]
	// A snippet that blocks a route is meant to, and a detour to the same backend does no harm.
	if winner == nil || winner.Object == r.Object && slices.Equal(actions(lost), actions(won)) {
		return false
	}
	report := pass.Report(r.Pos, "no request reaches %s %q of %s on %s: the path %q of %s at %s is a regex that takes them all first",
		what, r.Path, r.Object.ID(), cmp.Or(r.Host, "any host"), winner.Path, winner.Object.ID(), winner.Pos).In(r.Object).Against(winner.Object).
		Fix("narrow %q, or %s", winner.Path, precedence[s.proxy.Controller.Product])
	server := s.real[pl.Server.Block]
	if origin := originOf(server, r.Host); origin != "" {
		report.Witness(traffic.Request{URL: origin + probe.Target(uri)}, "goes to "+strconv.Quote(winner.Path)+" of "+winner.Object.ID())
	}
	if hasUnknown(slices.Concat(lost.Block, won.Block, server.Block)) || slices.Equal(actions(lost), actions(won)) {
		report.As(finding.Warning)
	}
	return true
}

// precedence says how a path gets ahead of a regex.
var precedence = map[edge.Product]string{
	edge.IngressNginx:  "make this path's text the longer one",
	edge.NginxIngress:  "make this path an exact one, or a regex that is written before it",
	edge.GatewayFabric: "make this path a regex with a longer text",
}

// actions gives the directives of a location that answer a request or pass it on.
func actions(location *syntax.Directive) (all []string) {
	for d := range syntax.Walk(location.Block) {
		if strings.HasSuffix(d.Name, "_pass") || slices.Contains([]string{"return", "js_content", "auth_request", "auth_basic", "allow", "deny"}, d.Name) {
			all = append(all, d.Name+" "+strings.Join(d.Args, " "))
		} else if d.Name == "rewrite" {
			all = append(all, d.Word(1))
		}
	}
	return all
}
