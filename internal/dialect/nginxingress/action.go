package nginxingress

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/nginxingress/admit"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A hop is a location that passes requests to a backend.
type hop struct {
	*route
	// proxy is nil for a plain pass.
	proxy, upstream *kube.Node
	at              source.Pos
	// module is "proxy" or "grpc".
	module   string
	internal bool
}

// action writes the location of an action: at an internal path, or else at that of its route.
func (v *virtualServer) action(r *route, action *kube.Node, internal string) {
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
		v.proxy(&b, h, where)
	} else {
		b.join(signinPage(r.guards)...)
		v.standIn(&b, action.Pos, where, "418")
	}
	v.locations.join(edge.Block(at, append([]string{"location"}, where...), b...))
}

// hop gives what an action passes to, or nil if it answers by itself.
func (v *virtualServer) hop(r *route, action *kube.Node, internal bool) *hop {
	to := cmp.Or(action.Get("pass"), action.Get("proxy", "upstream"))
	if to == nil {
		return nil
	}
	h := &hop{route: r, proxy: action.Get("proxy"), upstream: r.of.spec.Get("upstreams").Find("name", to.Value), at: to.Pos, module: "proxy", internal: internal}
	if kind := h.upstream.Get("type"); kind.String() == "grpc" {
		h.module = "grpc"
		if !v.tls || !isOn(v.config["http2"]) {
			v.Hedge(v.Report(edge.Rejected, r.of.Object, kind.Pos, "the upstream %q is gRPC, which no client reaches unless the host has TLS and the controller's ConfigMap sets http2", to.Value))
		}
	}
	return h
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

func (v *virtualServer) timeouts(module string, upstream *kube.Node) (b block) {
	for _, stage := range []string{"connect", "read", "send"} {
		b.join(v.set(module+"_"+stage+"_timeout", cmp.Or(upstream.Get(stage+"-timeout"), v.config["proxy-"+stage+"-timeout"]))...)
	}
	return b
}

// tuning gives the directives of a hop that may stand only once. They come before the snippet, so that it is
// the snippet's line which nginx refuses if it repeats one.
func (v *virtualServer) tuning(h *hop) block {
	u, b := h.upstream, v.timeouts(h.module, h.upstream)
	get := func(field string) *kube.Node { return cmp.Or(u.Get(field), v.config["proxy-"+field]) }
	b.join(v.set("client_max_body_size", cmp.Or(u.Get("client-max-body-size"), v.config["client-max-body-size"]))...)
	b.join(v.set("client_body_buffer_size", u.Get("client-body-buffer-size"))...)
	b.join(slices.Concat(v.set("proxy_max_temp_file_size", get("max-temp-file-size")), v.toggle("proxy_buffering", get("buffering")))...)
	for _, f := range [][2]string{{"next-upstream", "error timeout"}, {"next-upstream-timeout", "0s"}, {"next-upstream-tries", "0"}} {
		if name := h.module + "_" + directiveOf(f[0]); u.Get(f[0]) != nil {
			b.join(v.set(name, u.Get(f[0]))...)
		} else {
			b.join(v.fixed(name, strings.Fields(f[1])...)...)
		}
	}
	if h.module == "grpc" {
		return append(b, v.set("grpc_buffer_size", get("buffer-size"))...)
	}
	pool := get("buffers")
	if pool.Is(kube.Map) {
		pool = value(pool.Pos, pool.Get("number").Value+" "+pool.Get("size").Value)
	}
	b.join(slices.Concat(v.buffers(pool, get("buffer-size"), get("busy-buffers-size")), v.fixed("proxy_http_version", "1.1"))...)
	if pass := h.proxy.Get("requestHeaders", "pass"); pass != nil {
		return append(b, v.toggle("proxy_pass_request_headers", pass)...)
	}
	return append(b, v.fixed("proxy_pass_request_headers", "on")...)
}

// upgrade gives the headers that let a WebSocket through.
func (v *virtualServer) upgrade(keepalive bool) block {
	connection := "$connection_upgrade"
	if keepalive {
		connection = "$vs_connection_header"
	}
	return slices.Concat(v.fixed("proxy_set_header", "Upgrade", "$http_upgrade"), v.fixed("proxy_set_header", "Connection", connection))
}

// proxy ends the location of a hop.
func (v *virtualServer) proxy(b *block, h *hop, where []string) {
	u := h.upstream
	get := func(field string) *kube.Node { return cmp.Or(u.Get(field), v.config[field]) }
	namespace, service := qualify(u.Get("service").Value, edge.Namespace(h.of.Object))
	upstream := v.upstream(h.of.Object, u.Nearest("service"), namespace, service, u.Get("port").Value)
	if h.module == "grpc" {
		b.join(v.grpcErrorPages()...)
	}
	b.join(v.errorPages(h, upstream == "")...)
	rewrites, uri := v.rewrites(h)
	b.join(rewrites...)
	if h.module == "proxy" {
		b.join(v.upgrade(or(get("keepalive"), "0") != "0")...)
	}
	b.join(slices.Concat(v.headers(h), h.guards.cache, withCORS(addedHeaders(h.proxy.Get("responseHeaders", "add"), false), h.guards.cors))...)
	if upstream == "" {
		v.standIn(b, h.at, where, "502")
		return
	}
	at := cmp.Or(h.proxy.Get("rewritePath").At(), h.at)
	b.add(at, h.module+"_pass", scheme(strings.Replace(h.module, "proxy", "http", 1), u.Get("tls", "enable").True())+upstream+uri)
	b.join(v.pool(get, "subselector", "backup", "backupPort", "healthCheck", "slow-start", "queue", "ntlm")...)
	if cookie := u.Get("sessionCookie"); cookie.Get("enable").True() {
		words := []string{"cookie", cookie.Get("name").Value}
		for _, key := range []string{"expires", "domain", "httpOnly", "samesite", "secure", "path"} {
			if n := cookie.Get(key); n.True() {
				words = append(words, strings.ToLower(key))
			} else if n.Is(kube.String) {
				words = append(words, key+"="+n.Value)
			}
		}
		b.join(edge.Setting(cookie.Pos, affinity, strings.Join(words, " ")))
	}
}

// rewrites gives those of a hop, and what follows the upstream in its pass.
func (v *virtualServer) rewrites(h *hop) (b block, uri string) {
	target, path := h.proxy.Get("rewritePath"), h.node.Get("path").Value
	switch {
	case target == nil && h.internal && h.module == "grpc":
		b.add(h.at, "rewrite", "^", "$request_uri", "break")
		return b, ""
	case target == nil && h.internal:
		return nil, "$request_uri"
	case target == nil:
		return nil, ""
	case h.internal:
		b.add(target.Pos, "rewrite", "^", "$request_uri_no_args")
	}
	modifier, rest := admit.SplitPath(path)
	switch {
	case strings.HasPrefix(modifier, "~"):
		pattern := "^" + unescape(strings.TrimSpace(rest))
		v.lintCaptures(h.of.Object, target, pattern, path)
		b.add(target.Pos, "rewrite", pattern, unescape(target.Value), "break")
	case h.internal: // The controller leaves "=" and "^~" in the pattern.
		b.add(target.Pos, "rewrite", "^"+path+"(.*)$", unescape(target.Value)+"$1", "break")
	case h.module == "proxy":
		v.lintCaptures(h.of.Object, target, "", path)
		uri = target.Value
	}
	return b, uri
}

// headers gives what a hop does to the headers of the request, and to those of the backend's answer.
func (v *virtualServer) headers(h *hop) block {
	set := h.proxy.Get("requestHeaders", "set").Items()
	b := v.forwarding(h.module, v.scheme, func(name string) bool {
		return slices.ContainsFunc(set, func(n *kube.Node) bool { return strings.EqualFold(n.Get("name").Value, name) })
	})
	for _, n := range set {
		if text := n.Get("value").String(); strings.Contains(text, "${jwt_") {
			b.join(edge.Unknown(n.Pos, "the claims of a JWT need NGINX Plus, which is not modelled", n))
		} else {
			b.add(n.Nearest("value"), h.module+"_set_header", n.Get("name").Value, text)
		}
	}
	answer := h.proxy.Get("responseHeaders")
	for _, verb := range []string{"hide", "pass"} {
		for _, n := range answer.Get(verb).Items() {
			b.add(n.Pos, h.module+"_"+verb+"_header", n.Value)
		}
	}
	if ignored := values(answer.Get("ignore")); len(ignored) > 0 {
		b.add(answer.Nearest("ignore"), h.module+"_ignore_headers", ignored...)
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
