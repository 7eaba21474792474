package routes

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/strs"
	"github.com/ngxproof/ngxproof/internal/strset"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

var routeRedirectLoop = &rule.Rule{
	ID:       "route-redirect-loop",
	Severity: finding.Error,
	Doc: `The redirect of a route leads back to itself, so the browser gives up and the page never loads.

Redirects are followed across all the routes of the controller. The usual causes are a target on the same host and
below the same path, a redirect to HTTPS that is attached to the HTTPS listener too, and a sign-in page that is
itself behind the sign-in. The last is a warning.

Give the target a route of its own, or attach the redirect to the HTTP listener alone with sectionName.`,
	Bad:  nginxClass + annotated(shopIngress, "permanent-redirect: https://shop.example/api/v2"),
	Good: nginxClass + annotated(shopIngress, "permanent-redirect: https://api.example/v2"),
	Proxy: func(pass *rule.Pass, proxy *edge.Proxy) {
		c := &chaser{pass: pass, redirects: map[source.Pos][]redirect{}, starts: map[*syntax.Directive]*edge.Route{}, done: map[string]bool{}, told: map[*kube.Node]bool{}}
		if servers := c.gather(proxy); servers != nil && !proxy.Broken() {
			probe.With(pass, proxy.Part(servers), c.run)
		}
	},
}

// maxHops is the number of redirects after which browsers give up.
const maxHops = 20

// A redirect is an annotation, a filter or an action that asks for one.
type redirect struct {
	*kube.Node
	by *kube.Object
}

func (r redirect) isSignIn() bool { return strings.HasSuffix(r.Key, "/auth-signin") }

// mayLoop reports whether a loop needs no other redirect. app-root redirects only "/".
func (r redirect) mayLoop() bool { return !strings.HasSuffix(r.Key, "/app-root") || r.Value == "/" }

func redirectsOf(o *kube.Object) (all []redirect) {
	for _, n := range o.Get("metadata", "annotations").Fields() {
		if strs.HasAnySuffix(n.Key, "/permanent-redirect", "/temporal-redirect", "/app-root", "/auth-signin") {
			all = append(all, redirect{n, o})
		}
	}
	if o.Kind() != "Ingress" {
		o.Get("spec").Walk(func(n *kube.Node) {
			if n.Get("requestRedirect") != nil || n.Get("redirect", "url") != nil {
				all = append(all, redirect{n, o})
			}
		})
	}
	return all
}

// A chaser follows the redirects of one proxy.
type chaser struct {
	pass *rule.Pass
	// redirects are by each of their lines, and starts has the locations of the routes that have one.
	redirects map[source.Pos][]redirect
	starts    map[*syntax.Directive]*edge.Route
	// done holds the URLs whose fate is known.
	done map[string]bool
	told map[*kube.Node]bool
}

// gather notes the redirects of a proxy, and gives their servers.
func (c *chaser) gather(proxy *edge.Proxy) []*syntax.Directive {
	has := map[*kube.Object]bool{}
	for _, r := range proxy.Routes {
		if _, seen := has[r.Object]; !seen {
			all := redirectsOf(r.Object)
			has[r.Object] = slices.ContainsFunc(all, redirect.mayLoop)
			for _, one := range all {
				one.Walk(func(n *kube.Node) { c.redirects[n.Pos.WholeLine()] = append(c.redirects[n.Pos.WholeLine()], one) })
			}
		}
		for _, l := range r.Locations {
			if has[r.Object] {
				c.starts[l] = r
			}
		}
	}
	servers := slices.DeleteFunc(named(proxy.HTTP(), "server"), func(server *syntax.Directive) bool {
		return !slices.ContainsFunc(server.Block, func(d *syntax.Directive) bool { return c.starts[d] != nil })
	})
	if len(servers) == 0 {
		return nil
	}
	return servers
}

func (c *chaser) run(p *probe.Prober) {
	for _, pl := range p.Places {
		r := c.starts[pl.Block]
		if r == nil || pl.Internal {
			continue
		}
		sites, _ := p.Sites(pl)
		for _, site := range sites {
			for _, uri := range []string{"/", p.Choose(pl, strset.Set{}).URI} {
				if uri != "" && !site.Listener.Addr.Addr().Is6() {
					c.chase(p, pl, r.Object, site.Origin()+probe.Target(uri))
				}
			}
		}
	}
}

// A hop is one answer that redirects. Its cause is the zero value if the controller does that by itself.
type hop struct {
	request traffic.Request
	to      string
	cause   redirect
}

func (c *chaser) chase(p *probe.Prober, pl *probe.Place, near *kube.Object, address string) {
	var hops []hop
	for len(hops) < maxHops && !c.done[address] {
		c.done[address] = true
		h, known := c.hop(p, pl, near, address)
		if len(hops) > 0 && h.cause.Node != nil && h.cause.isSignIn() && h.cause == hops[len(hops)-1].cause {
			if !c.isServedElsewhere(address) {
				c.report(hops[len(hops)-1:]) // Its URL grows with each turn.
			}
			return
		} else if !known {
			return
		}
		hops = append(hops, h)
		if address = next(p, address, h.to); address == "" {
			return
		}
	}
	if i := slices.IndexFunc(hops, func(h hop) bool { return h.request.URL == address }); i >= 0 {
		c.report(hops[i:])
	} else if len(hops) == maxHops {
		c.report(hops)
	}
}

// hop sends a request, as a client that has not signed in, and reports whether it is known to be redirected.
// Of the objects that one line of a template makes, it blames the near one.
func (c *chaser) hop(p *probe.Prober, pl *probe.Place, near *kube.Object, address string) (h hop, known bool) {
	h.request.URL = address
	if slices.ContainsFunc(redirectsOf(near), redirect.isSignIn) {
		h.request.Given.AuthStatus = http.StatusUnauthorized
	}
	result := p.Run(pl, h.request)
	if result == nil || result.Outcome.Redirect == "" {
		return h, false
	}
	for _, step := range result.Steps {
		if all := c.redirects[step.WholeLine()]; all != nil && step.Directive != nil && slices.Contains([]string{"return", "rewrite"}, step.Directive.Name) {
			h.cause = all[max(0, slices.IndexFunc(all, func(r redirect) bool { return r.by == near }))]
		}
	}
	h.to = result.Outcome.Redirect
	return h, len(result.Unknown) == 0
}

// isServedElsewhere reports whether an Ingress with no sign-in, which may be deployed too, has a path for a URL.
func (c *chaser) isServedElsewhere(address string) bool {
	return slices.ContainsFunc(c.pass.Known.OfKind("Ingress"), func(o *kube.Object) bool {
		return slices.ContainsFunc(o.Get("spec", "rules").Items(), func(r *kube.Node) bool {
			return slices.ContainsFunc(r.Get("http", "paths").Items(), func(p *kube.Node) bool {
				path := strings.TrimRight(p.Get("path").String(), "/")
				return path != "" && strings.Contains(address, "//"+r.Get("host").String()+path) && !slices.ContainsFunc(redirectsOf(o), redirect.isSignIn)
			})
		})
	})
}

// next gives the URL that a browser asks for after a redirect, or "" if that may go to another proxy.
func next(p *probe.Prober, address, location string) string {
	from, err := url.Parse(address)
	if err != nil {
		return ""
	}
	to, err := from.Parse(location)
	if err != nil {
		return ""
	}
	to.Fragment, to.Path = "", cmp.Or(to.Path, "/")
	to.Host = strings.TrimSuffix(to.Host, map[string]string{"http": ":80", "https": ":443"}[to.Scheme])
	wire, err := traffic.Request{URL: to.String()}.Wire()
	if err != nil {
		return ""
	}
	l := p.Model.Listener(wire.Server, wire.Port, true)
	if l == nil || l.TLS != wire.TLS || to.Hostname() != from.Hostname() && !slices.ContainsFunc(l.Servers, func(s *model.Server) bool { return slices.Contains(s.Names, to.Hostname()) }) {
		return ""
	}
	return to.String()
}

func (c *chaser) report(cycle []hop) {
	i := slices.IndexFunc(cycle, func(h hop) bool { return h.cause.Node != nil })
	if i < 0 || slices.ContainsFunc(cycle, func(h hop) bool { return c.told[h.cause.Node] }) {
		return
	}
	h := cycle[i]
	c.told[h.cause.Node] = true
	at, what, fix := h.cause.Pos, h.cause.Key, "give the target a route of its own, or take it out of what is redirected"
	if filter := h.cause.Get("requestRedirect"); filter != nil {
		at, what = cmp.Or(filter.Get("hostname"), filter.Get("path", "replacePrefixMatch"), filter.Get("path", "replaceFullPath"), filter).Pos, "the RequestRedirect"
		if parents := h.cause.by.Get("spec", "parentRefs").Items(); filter.Get("scheme") != nil && filter.Get("hostname") == nil && filter.Get("path") == nil && len(parents) > 0 {
			at, fix = parents[len(parents)-1].Nearest("sectionName"), "attach the route to the HTTP listener alone, with sectionName"
		}
	} else if action := h.cause.Get("redirect", "url"); action != nil {
		at, what = action.Pos, "the redirect"
	}
	r := c.pass.Report(at, "%s of %s sends %s to %q, which leads back to that redirect, so the browser gives up on the loop", what, h.cause.by.ID(), h.request.URL, h.to).
		In(h.cause.by).Fix("%s", fix).Witness(h.request, "redirects to "+h.to)
	if h.cause.isSignIn() { // The service may let its own page in, or a release that is not seen may serve it.
		r.As(finding.Warning)
	}
}
