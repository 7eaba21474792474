package nginxingress

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// action writes the location of an action: at an internal path, or else at that of its route. It gives
// the upstream that it passes to, or "".
func (v *virtualServer) action(r *route, action *kube.Node, internal string) (upstream string) {
	at, where := r.node.Nearest("path"), quotedMatch(r.node)
	if internal != "" {
		at, where = action.Pos, []string{internal}
	}
	snippet, by := v.inherited(r, "location-snippets")
	if snippet = v.allowed(by, snippet); snippet != nil && action.Get("return") != nil {
		v.Report(edge.RefusedSnippet, by.Object, snippet.Pos, "the controller leaves location-snippets out of the return action of %q", r.node.Get("path").Value).Severity = finding.Warning
		snippet = nil
	}
	var b block
	h := v.hop(r, action, internal != "")
	if h != nil {
		b = v.tuning(h)
	}
	b.join(v.opening(r, h, cmp.Or(snippet, v.config["location-snippets"]), internal != "")...)
	switch redirect, answer := action.Get("redirect"), action.Get("return"); {
	case redirect != nil:
		b.add(redirect.Nearest("url"), "error_page", "418", "="+or(redirect.Get("code"), "301"), unescape(redirect.Get("url").Value))
	case answer != nil:
		b.add(answer.Nearest("code"), "error_page", "418", "="+or(answer.Get("code"), "200"), v.answer(answer, "text/plain", ""))
	}
	if h != nil {
		upstream = v.proxy(&b, h, where)
	} else {
		b.join(signinPage(r.guards)...)
		v.standIn(&b, action.Pos, where, "418")
	}
	location := edge.Block(at, append([]string{"location"}, where...), b...)
	v.locations.join(location)
	v.serves(r.node, location)
	return upstream
}

// opening gives what every location of a route has, whatever its action.
func (v *virtualServer) opening(r *route, h *hop, snippet *kube.Node, internal bool) (b block) {
	at, g, module := r.node.Nearest("path"), r.guards, "proxy"
	if r.of != v.owner {
		b.join(v.label(at, "virtualserverroute", r.of.Name(), edge.Namespace(r.of.Object))...)
	}
	if h != nil {
		_, service := qualify(h.upstream.Get("service").Value, "")
		module, b = h.module, append(b, v.label(at, "", "", "", service)...)
	}
	if internal {
		b.join(v.fixed("internal")...)
	}
	mode, _ := v.inherited(r, "add-header-inherit")
	setKey := g.setKey
	if setKey == nil {
		setKey = v.outer.setKey
	}
	return slices.Concat(b, v.inheritance(mode), protection(r.node), g.auth.request(false), g.password, g.apiKey, g.egress(module),
		v.snippet(snippet), g.verdict(), g.addresses(), g.limits, setKey)
}

func signinPage(g *guards) (b block) {
	if to := g.auth.signin(); to != nil {
		b.add(to.Pos, "error_page", "401", to.Value)
	}
	return b
}

func addedHeaders(list *kube.Node, always bool) (headers []header) {
	for _, n := range list.Items() {
		headers = append(headers, header{n.Nearest("value"), n.Get("name").Value, n.Get("value").String(), always || n.Get("always").True()})
	}
	return headers
}

// errorPages gives those of a hop. If its Service has no pods, the 502 is one that the controller's own server gave.
func (v *virtualServer) errorPages(h *hop, noPods bool) (b block) {
	pages, _ := v.inherited(h.route, "errorPages")
	for _, page := range pages.Items() {
		codes := values(page.Get("codes"))
		if redirect := page.Get("redirect"); redirect != nil {
			b.add(redirect.Nearest("url"), "error_page", append(codes, "="+or(redirect.Get("code"), "301"), unescape(redirect.Get("url").Value))...)
			continue
		}
		answer := page.Get("return")
		var status []string
		if code := answer.Get("code"); code != nil {
			status = []string{"=" + code.Value}
		}
		if noPods && slices.Contains(codes, "502") {
			b.add(page.Pos, "error_page", slices.Concat([]string{"502"}, status, []string{v.answer(answer, "text/html", "502")})...)
		}
		b.add(page.Pos, "error_page", slices.Concat(codes, status, []string{v.answer(answer, "text/html", "")})...)
	}
	if b.join(signinPage(h.guards)...); len(b) > 0 {
		b.add(b[0].Pos, h.module+"_intercept_errors", "on")
	}
	return b
}

// answer gives the named location that holds a body. Its status is that of the error_page which leads to it.
// The status of the upstream is filled in if it is given.
func (v *virtualServer) answer(n *kube.Node, usualType, upstreamStatus string) string {
	key := sharedKey{upstreamStatus, n}
	if v.named[key] == "" {
		v.named[key] = "@" + v.next("return")
		fill := strings.NewReplacer("${upstream_status}", cmp.Or(upstreamStatus, "${upstream_status}")).Replace
		b := block{edge.Line(n.Nearest("type"), "default_type", unescape(or(n.Get("type"), usualType)))}
		for _, h := range addedHeaders(n.Get("headers"), true) {
			b.add(h.at, "add_header", h.name, fill(h.value), "always")
		}
		b.add(n.Nearest("body"), "return", "200", fill(unescape(n.Get("body").Value)))
		v.appendix.join(edge.Block(n.Pos, []string{"location", v.named[key]}, b...))
	}
	return v.named[key]
}
