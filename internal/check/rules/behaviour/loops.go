package behaviour

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

var redirectLoop = &rule.Rule{
	ID:       "redirect-loop",
	Severity: finding.Error,
	Snippets: rule.AnyNginx,
	Doc: `A redirect leads back to itself, so the browser gives up and the page never loads.

Redirects are followed across the config's own servers. A server that has no TLS port and sends every
request to https also loops, if TLS ends at a load balancer in front of it.

Keep the target out of what is redirected. Behind a load balancer, test $http_x_forwarded_proto.`,
	Bad: `server {
    server_name shop.example www.shop.example;
    return 301 http://www.shop.example$request_uri;
}`,
	Good: `server {
    server_name shop.example;
    return 301 http://www.shop.example$request_uri;
}
server { server_name www.shop.example; }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		c := &chaser{pass: pass, Prober: p, reported: once{}, followed: map[string]bool{}}
		c.plainOnly = !lacksHTTP(p) && !slices.ContainsFunc(p.Model.Listeners, func(l *model.Listener) bool { return l.TLS })
		for _, pl := range p.Places {
			for _, uri := range startsOf(p, pl, isRedirect) {
				for _, site := range entrances(p, pl) {
					c.chase(pl, site, site.Request(probe.Target(uri), traffic.Request{}))
				}
			}
		}
	}),
}

const (
	// maxHops is the number of redirects after which browsers give up.
	maxHops = 20
	// maxNames bounds the names of one server that are tried.
	maxNames = 4
)

func isRedirect(statement model.Statement) bool {
	switch s := statement.(type) {
	case *model.Return:
		return s.Status/100 == 3 && s.Text != nil
	case *model.Rewrite:
		return s.Redirect != 0
	}
	return false
}

// startsOf gives paths that are likely to meet some kind of statement in a place.
func startsOf(p *probe.Prober, pl *probe.Place, wanted func(model.Statement) bool) []string {
	var uris []string
	for statement, block := range pl.Statements() {
		if !wanted(statement) {
			continue
		}
		if uris == nil {
			uris = []string{"/", pathTo(p, pl)}[min(1, len(pl.Block.Args)):]
		}
		if rw, ok := statement.(*model.Rewrite); ok {
			uris = append(uris, samples(rw.Regex)...)
		}
		if block != nil && block.Regex != nil && reads(block.Subject, "uri", "request_uri") {
			uris = append(uris, samples(block.Regex)...)
		}
	}
	return slices.Compact(uris)
}

// samples gives paths that a regex is likely to match.
func samples(re *model.Regex) []string {
	sample, ok := re.Sample()
	if !ok {
		return nil
	}
	return []string{"/" + strings.TrimLeft(sample, "/")}
}

// entrances gives the sites of a place's server, each under several of its names.
func entrances(p *probe.Prober, pl *probe.Place) []probe.Site {
	sites, _ := p.Sites(pl)
	all := slices.Clone(sites)
	for _, site := range sites {
		for _, name := range pl.Server.Names[:min(len(pl.Server.Names), maxNames)] {
			if name = strings.ToLower(name); name != site.Host && isHost(name) {
				all = append(all, probe.Site{Listener: site.Listener, Host: name})
			}
		}
	}
	return all
}

// A chaser follows the redirects of one config.
type chaser struct {
	*probe.Prober
	pass     *rule.Pass
	reported once
	// followed holds the URLs whose fate is known.
	followed map[string]bool
	// plainOnly says that the config has no TLS port.
	plainOnly bool
}

// A hop is one answer that redirects.
type hop struct {
	*probe.Answer
	by *syntax.Directive
	// doubtful says that a real request may fare better, for what it carries beside its URL.
	doubtful bool
}

func (c *chaser) chase(pl *probe.Place, site probe.Site, req traffic.Request) {
	var hops []hop
	for len(hops) < maxHops {
		if c.followed[req.URL] {
			if i := slices.IndexFunc(hops, func(h hop) bool { return h.Request.URL == req.URL }); i >= 0 {
				c.report(hops[i:], "leads back to it")
			}
			return
		}
		c.followed[req.URL] = true
		h, ok := c.hop(pl, site, req)
		if !ok {
			return
		}
		hops = append(hops, h)
		if site, req, ok = c.next(h); !ok {
			c.checkBalancer(pl, h)
			return
		}
	}
	c.report(hops, "leads to ever more redirects")
}

// hop sends a request, and reports whether a return or a rewrite redirects it whatever is on the disk.
func (c *chaser) hop(pl *probe.Place, site probe.Site, req traffic.Request) (h hop, redirects bool) {
	if site.Listener.TLS && slices.Contains(c.Model.RequestHeaders, forwardedProto) {
		req = withHeader(req, forwardedProto, "https")
	}
	h.Answer = visit(c.Prober, pl, site, req)
	if h.Answer == nil || h.Outcome.Redirect == "" || !c.Sure(h.Answer) || h.Outcome.ResponseHeaders.Get("Set-Cookie") != "" {
		return h, false
	}
	for _, step := range h.Steps {
		switch d := step.Directive; {
		case d == nil:
		case d.Name == "try_files" || d.Name == "error_page" || d.Name == "index":
			return h, false
		case d.Name == "return" || d.Name == "rewrite":
			h.by = d
		case d.Name == "if":
			condition, _ := arg.ParseCondition(d.Args)
			variable := strings.ToLower(condition.Variable)
			if variable == "" || strings.HasPrefix(variable, "http_") && variable != "http_host" && variable != "http_x_forwarded_proto" {
				return h, false
			}
			h.doubtful = h.doubtful || !slices.Contains(urlVariables, variable)
		}
	}
	return h, h.by != nil
}

// urlVariables are those that the URL alone decides.
var urlVariables = []string{"scheme", "https", "host", "http_host", "server_port", "uri", "request_uri", "args", "query_string", "request_method"}

// next gives the request that a browser makes after a redirect, if that comes to this nginx.
func (c *chaser) next(h hop) (probe.Site, traffic.Request, bool) {
	from, err := url.Parse(h.Request.URL)
	if err != nil {
		return probe.Site{}, traffic.Request{}, false
	}
	to, err := from.Parse(h.Outcome.Redirect)
	if err != nil {
		return probe.Site{}, traffic.Request{}, false
	}
	to.Fragment, to.Path = "", cmp.Or(to.Path, "/")
	req := traffic.Request{URL: to.String(), ClientIP: h.Request.ClientIP, ServerIP: h.Request.ServerIP}
	wire, err := req.Wire()
	if err != nil {
		return probe.Site{}, req, false
	}
	l := c.Model.Listener(wire.Server, wire.Port, wire.Client.Is4())
	comesHere := l != nil && l.TLS == wire.TLS && (to.Hostname() == from.Hostname() || c.Model.Serves(wire))
	return probe.Site{Listener: l, Host: to.Hostname()}, req, comesHere
}

func (c *chaser) report(cycle []hop, how string) {
	first, fresh, doubtful := cycle[0], false, false
	var others []string
	for _, h := range cycle {
		if c.reported.first(h.by) {
			if fresh = true; h.by != first.by {
				others = append(others, h.by.Pos.String())
			}
		}
		// A host that is written out, and that only a wildcard brings here, may be served elsewhere.
		doubtful = doubtful || h.doubtful || strings.Contains(strings.Join(h.by.Args, " "), "//"+h.Site.Host) && !c.isNamed(h)
	}
	if !fresh {
		return
	}
	if others != nil {
		how += " by way of " + list(others)
	}
	r := c.pass.Report(first.by.Pos, "%s redirects %s to %s, which %s, so the browser gives up on the loop", spell(first.by), first.Request.URL, first.Outcome.Redirect, how).
		Fix("keep the target out of the names, ports or paths that are redirected").Witness(first.Request, outcome(first.Answer))
	if doubtful {
		r.As(finding.Warning)
	}
}

// isNamed reports whether the host of a request is spelled out in a server_name.
func (c *chaser) isNamed(h hop) bool {
	i, _ := h.Site.Listener.Names.Find(h.Site.Host)
	return i >= 0 && h.Site.Listener.Names.Entries[i].Match == term.Exact
}

// checkBalancer reports a server that has pages of its own, and sends even those requests to https that
// a load balancer took over TLS.
func (c *chaser) checkBalancer(pl *probe.Place, h hop) {
	top := pl.Top()
	wire, _ := h.Request.Wire() // It has been sent.
	if !c.plainOnly || h.doubtful || h.Outcome.Redirect != "https://"+h.Site.Host+wire.Target || !hasContent(top.Server) {
		return
	}
	again, redirects := c.hop(pl, h.Site, withHeader(h.Request, forwardedProto, "https"))
	if redirects && len(top.Server.Listens) <= 2 && again.Outcome.Redirect == h.Outcome.Redirect && c.reported.first(again.by) {
		c.pass.Report(again.by.Pos, "%s sends requests to https, but this nginx has no TLS port: behind a load balancer that ends TLS, $scheme is always http and the redirect loops", spell(again.by)).
			Fix(`redirect only "if ($http_x_forwarded_proto = http)", or leave it to the load balancer`).
			Witness(again.Request, outcome(again.Answer)).As(finding.Warning)
	}
}

// hasContent reports whether a server is more than a redirect: whether it would answer for its whole site.
func hasContent(s *model.Server) bool {
	return slices.ContainsFunc(s.Locations.All, func(l *model.Location) bool {
		return l.Path == "/" && (l.Handler != nil || l.TryFiles != nil || l.Root.Path.At != nil && firstReturn(l.Script) == nil)
	})
}
