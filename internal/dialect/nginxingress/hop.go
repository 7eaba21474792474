package nginxingress

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/nginxingress/admit"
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
		if name := h.module + "_" + edge.DirectiveOf(f[0]); u.Get(f[0]) != nil {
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

// proxy ends the location of a hop, and gives its upstream or "".
func (v *virtualServer) proxy(b *block, h *hop, where []string) string {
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
		return ""
	}
	at := cmp.Or(h.proxy.Get("rewritePath").At(), h.at)
	b.add(at, h.module+"_pass", scheme(h.module, u.Get("tls", "enable").True())+upstream+uri)
	b.join(v.pool(get, "subselector", "backup", "backupPort", "healthCheck", "slow-start", "queue", "ntlm")...)
	b.join(sessionCookie(u.Get("sessionCookie"))...)
	return upstream
}

func sessionCookie(cookie *kube.Node) block {
	if !cookie.Get("enable").True() {
		return nil
	}
	words := []string{"cookie", cookie.Get("name").Value}
	for _, key := range []string{"expires", "domain", "httpOnly", "samesite", "secure", "path"} {
		if n := cookie.Get(key); n.True() {
			words = append(words, strings.ToLower(key))
		} else if n.Is(kube.String) {
			words = append(words, key+"="+n.Value)
		}
	}
	return block{edge.Setting(cookie.Pos, affinity, strings.Join(words, " "))}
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
		b.add(n.Nearest("value"), h.module+"_set_header", n.Get("name").Value, n.Get("value").String())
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
