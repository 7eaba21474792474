package nginxingress

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/nginxingress/admit"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// match gives the arguments of the location for a path of an Ingress.
func (s *server) match(in *ingress, at source.Pos, text string) []string {
	text = fmt.Sprintf(text, []any{}...) // The controller's template takes it for a format, which garbles each "%".
	switch in.own["path-regex"].String() {
	case "case_sensitive":
		return []string{"~", "^" + unescape(text)}
	case "case_insensitive":
		return []string{"~*", "^" + unescape(text)}
	case "exact":
		return []string{"=", unescape(text)}
	}
	return s.unquoted(at, text)
}

// location writes one path of an Ingress. The directives that may stand only once come before the snippet,
// so that it is the snippet's line which nginx refuses if it repeats one.
func (s *server) location(p path, onlyGRPC bool) {
	in, at := p.of, p.node.Nearest("path")
	where := s.match(in, at, p.text)
	if p.doubt != nil {
		s.serves(p.node, s.locate(at, where, block{p.doubt, edge.Line(at, "return", "404")}))
		return
	}
	s.lintPath(p)
	name, port := p.service.Get("name"), cmp.Or(p.service.Get("port", "name"), p.service.Get("port", "number"))
	upstream := s.upstream(in.Object, p.service.Nearest("name"), edge.Namespace(in.Object), name.String(), port.String())
	module := "proxy"
	if p.isGRPC() {
		module = "grpc"
	}
	b := s.tuning(module, in.options)
	b.join(s.label(at, "", "", "", name.String())...)
	if in.master != nil {
		s.authLocations(in, true)
		b.join(s.minionGuards(in, at, module)...)
	}
	b.join(s.rewrite(p)...)
	if p.isGRPC() && !onlyGRPC {
		b.join(s.grpcErrors()...)
	} else if !p.isGRPC() {
		b.join(s.connection(p.listedIn("websocket-services"), in.options)...)
	}
	b.join(s.snippet(in.options.get("location-snippets"))...)
	if !p.isGRPC() {
		b.join(setHeaders(in)...)
	}
	b.join(s.forwarding(module, s.forwardedScheme(), nil)...)
	b.join(s.answerHeaders(in)...)
	if p.node.Key != "defaultBackend" {
		b.join(s.annotatedLimit(in)...)
	}
	if g := in.guards; g.locked || g.password == nil && in.master != nil && in.master.guards.locked {
		b.join(edge.If(at, []string{"$remote_user", "!=", ""}, edge.Line(at, "return", "403"))) // nginx cannot open the file of passwords.
	}
	if upstream == "" {
		s.standIn(&b, at, where, "502")
	} else {
		b.join(s.pass(p, module, upstream)...)
	}
	s.serves(p.node, s.locate(at, where, b))
}

func (s *server) tuning(module string, o options) (b block) {
	for _, stage := range []string{"connect", "read", "send"} {
		b.join(s.set(module+"_"+stage+"_timeout", o.get("proxy-"+stage+"-timeout"))...)
	}
	if module == "grpc" {
		return append(b, s.set("grpc_buffer_size", o.get("proxy-buffer-size"))...)
	}
	b.join(s.fixed("proxy_http_version", "1.1")...)
	b.join(s.toggle("proxy_buffering", o.get("proxy-buffering"))...)
	b.join(s.buffers(o.get("proxy-buffers"), o.get("proxy-buffer-size"), o.get("proxy-busy-buffers-size"))...)
	b.join(s.set("client_body_buffer_size", o.own["client-body-buffer-size"])...)
	for _, name := range []string{"client-max-body-size", "proxy-max-temp-file-size", "proxy-next-upstream", "proxy-next-upstream-timeout", "proxy-next-upstream-tries"} {
		b.join(s.set(edge.DirectiveOf(name), o.get(name))...)
	}
	return b
}

// minionGuards gives what a minion has in each location, where a plain Ingress has it in its server.
func (s *server) minionGuards(in *ingress, at source.Pos, module string) block {
	g, auth := in.guards, in.guards.auth
	if auth != nil && in.master.guards.auth != nil && auth.policy == in.master.guards.auth.policy {
		auth = nil
	}
	return slices.Concat(s.label(at, "", in.Name(), edge.Namespace(in.Object)), g.verdict(), auth.request(true), g.addresses(),
		s.inheritance(in.options.get("add-header-inherit")), g.egress(module), g.password)
}

func (s *server) rewrite(p path) block {
	target, kind := p.of.own["rewrite-target"], p.of.own["path-regex"]
	if target == nil || p.of.own["rewrites"] != nil {
		return nil
	}
	if p.of.master != nil { // The master's kind has no say in the location, and yet has one here.
		kind = cmp.Or(kind, p.of.master.own["path-regex"])
	}
	pattern := map[string]string{"case_sensitive": "^", "case_insensitive": "(?i)^"}[kind.String()] + p.text
	if strings.ContainsAny(p.text, " {") {
		s.fixes[target.Pos.WholeLine()] = "the controller writes the path " + quoted(p.text) + " into a rewrite without quotes: do without pathType Exact and braces"
	} else {
		s.lintCaptures(p.of.Object, target, unescape(pattern), p.text)
	}
	return s.splice(target.Pos, "rewrite", pattern+" "+target.Value+" break")
}

func (s *server) connection(websocket *kube.Node, o options) (b block) {
	if websocket != nil {
		b.add(websocket.Pos, "proxy_set_header", "Upgrade", "$http_upgrade")
		b.add(websocket.Pos, "proxy_set_header", "Connection", "$connection_upgrade")
		return b
	}
	// A recent nginx sends no Connection by itself. Saying so gives the same on any that runs the prediction.
	if keepalive, _ := strconv.Atoi(o.get("keepalive").String()); keepalive > 0 || s.nginx.AtLeast(catalog.V(1, 29, 7)) {
		return s.fixed("proxy_set_header", "Connection", "")
	}
	return nil
}

func (s *server) forwardedScheme() string {
	if (options{s.owner.own, s.config}).on("redirect-to-https") {
		return "https"
	}
	return "$scheme"
}

// setHeaders gives the request headers of an Ingress, and those of its master that it does not set.
func setHeaders(in *ingress) (b block) {
	if n := in.own["proxy-set-headers"]; n != nil {
		for entry := range strings.SplitSeq(n.Value, ",") {
			name, text, given := strings.Cut(entry, ":")
			if name = strings.TrimSpace(name); !given {
				text = "$http_" + edge.DirectiveOf(strings.ToLower(name))
			}
			b.add(n.Pos, "proxy_set_header", name, strings.TrimSpace(text))
		}
	}
	if in.master == nil {
		return b
	}
	return append(b, slices.DeleteFunc(setHeaders(in.master), func(inherited *syntax.Directive) bool {
		return slices.ContainsFunc(b, func(own *syntax.Directive) bool { return strings.EqualFold(own.Args[0], inherited.Args[0]) })
	})...)
}

func (s *server) answerHeaders(in *ingress) block {
	if in.master == nil {
		return withCORS(nil, in.guards.cors)
	}
	cors := in.guards.cors
	if cors == nil {
		cors = in.master.guards.cors
	}
	return withCORS(headerList(in.own["add-header"]), cors)
}

func (s *server) pass(p path, module, upstream string) block {
	in, at := p.of, p.service.Nearest("name")
	uri := admit.Rewrites(in.own["rewrites"])[p.service.Get("name").String()]
	if uri != "" {
		at = in.own["rewrites"].Pos
		s.fixes[at.WholeLine()] = "use nginx.org/rewrite-target: nginx.org/rewrites suits neither a regex nor gRPC"
	}
	b := block{edge.Line(at, module+"_pass", scheme(module, p.listedIn("ssl-services") != nil)+upstream+unescape(uri))}
	if in.master != nil && module == "proxy" {
		b.join(s.proxyRedirect(in)...)
	}
	b.join(s.pool(in.options.get, "nginx.com/slow-start", "nginx.com/health-checks", "nginx.com/health-checks-mandatory", "nginx.com/health-checks-mandatory-queue")...)
	sticky := cmp.Or(in.own["sticky-cookie-services"], in.own["nginx.com/sticky-cookie-services"])
	for entry := range strings.SplitSeq(sticky.String(), ";") {
		if service, cookie, _ := strings.Cut(entry, " "); strings.HasSuffix(service, "="+p.service.Get("name").String()) {
			b.join(edge.Setting(sticky.Pos, affinity, "cookie "+cookie))
		}
	}
	return b
}

const affinity = "session_affinity"

// authLocations writes the locations of the externalAuth Policy of an Ingress. Like the controller, it
// does so again for each path of a minion, which nginx refuses.
func (s *server) authLocations(in *ingress, withSignin bool) {
	auth := in.guards.auth
	if auth == nil {
		return
	}
	upstream := s.authUpstream(auth, edge.Namespace(in.Object))
	write := func(text, uri string, b block) {
		where := s.match(in, auth.at, text)
		for _, stage := range []string{"connect", "read", "send"} {
			b.join(s.set("proxy_"+stage+"_timeout", in.options.get("proxy-"+stage+"-timeout"))...)
		}
		b.join(s.set("proxy_next_upstream_timeout", cmp.Or(in.own["proxy-next-upstream-timeout"], value(auth.at, "0s")))...)
		b.join(slices.Concat(s.connection(nil, in.options), s.forwarding("proxy", s.forwardedScheme(), nil))...)
		if in.master != nil {
			b.join(withCORS(nil, in.master.guards.cors)...)
		}
		s.locate(auth.at, where, s.endAuth(b, auth, where, upstream, uri))
		s.fixes[auth.at.WholeLine()] = "the controller cannot write externalAuth beside path-regex, nor for more than one path of the minions: refer to the Policy from the master"
	}
	if in.master == nil || in.master.guards.auth == nil || in.master.guards.auth.internalPath() != auth.internalPath() {
		write(auth.internalPath(), auth.uri(), append(auth.checking(), s.snippet(auth.spec.Get("authSnippets"))...))
	}
	if auth.signin() != nil && withSignin {
		write(auth.signinPath(), "", auth.signingIn())
	}
}
