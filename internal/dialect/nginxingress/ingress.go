package nginxingress

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/nginxingress/admit"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// An ingress is an Ingress as it is served on one host.
type ingress struct {
	*resource
	options options
	guards  *guards
	// master is nil but for a minion.
	master *ingress
}

func (s *server) newIngress(r *resource, master *ingress) *ingress {
	in := &ingress{resource: r, options: options{r.own, s.config}, master: master}
	if master != nil {
		in.options.own = admit.Inherit(r.own, master.own)
	}
	var references []*kube.Node
	for _, n := range []*kube.Node{r.own["policies"], r.own["nginx.com/policies"]} {
		for name := range strings.SplitSeq(n.String(), ",") {
			name = strings.TrimPrefix(strings.TrimSpace(name), edge.Namespace(r.Object)+"/")
			if name != "" && !slices.ContainsFunc(references, func(r *kube.Node) bool { return r.Value == name }) {
				references = append(references, value(n.Pos, name))
			}
		}
	}
	in.guards = s.guard(r, references, master == nil, r.spec.Get("tls") != nil)
	if secret := r.own["basic-auth-secret"]; secret != nil {
		file := s.secret(r.Object, secret, passwordSecret, "nobody can log in")
		in.guards.setPassword(secret.Pos, r.own["basic-auth-realm"], cmp.Or(file, s.SecretFile("", "unusable", nil)))
		in.guards.locked = file == ""
	}
	// These annotations stand for modules that only NGINX Plus has.
	for _, name := range slices.Sorted(maps.Keys(r.own)) {
		if n := r.own[name]; strs.HasAnyPrefix(name, "nginx.com/jwt-", "appprotect", "nsm.") && n.Value != "false" {
			in.guards.unknown.join(edge.Unknown(n.Pos, n.Key+" needs NGINX Plus, which is not modelled", n))
		}
	}
	s.lintAnnotations(in)
	return in
}

// ingress writes the server of a plain Ingress or of a master.
func (s *server) ingress() {
	in := s.newIngress(s.owner, nil)
	o, g, b := in.options, in.guards, &s.body
	paths := s.ownPaths(in)
	if in.role() == "master" {
		paths = s.minionPaths(in)
	}
	someGRPC := slices.ContainsFunc(paths, path.isGRPC)
	onlyGRPC := someGRPC && !slices.ContainsFunc(paths, func(p path) bool { return !p.isGRPC() })
	s.listenForIngress(in, onlyGRPC)
	s.common(o)
	if s.tls {
		b.join(g.clientCertificate...)
	}
	b.join(slices.Concat(g.addresses(), g.verdict(), s.label(s.at, "ingress", in.Name(), edge.Namespace(in.Object), "-"))...)
	b.join(s.each("proxy_hide_header", o.get("proxy-hide-headers"))...)
	b.join(s.each("proxy_pass_header", o.get("proxy-pass-headers"))...)
	b.addHeaders(headerList(in.own["add-header"]))
	b.join(slices.Concat(s.inheritance(o.get("add-header-inherit")), g.egress("proxy"))...)
	s.hsts(o)
	s.redirects(o, onlyGRPC)
	b.join(slices.Concat(g.password, g.auth.request(true), s.snippet(o.get("server-snippets")))...)
	if root := in.own["app-root"]; root != nil {
		b.join(edge.If(root.Pos, []string{"$uri", "=", "/"}, edge.Line(root.Pos, "return", "302", "$scheme://$http_host"+root.Value)))
	}
	if in.own["proxy-redirect-from"].String() != "default" {
		b.join(s.proxyRedirect(in)...)
	}
	if onlyGRPC {
		b.join(s.grpcErrors()...)
	}
	s.openLocations()
	s.authLocations(in, in.role() != "master")
	for _, p := range paths {
		s.location(p, onlyGRPC)
	}
	for _, code := range grpcErrorCodes {
		if someGRPC {
			s.locate(s.at, []string{"@grpcerror" + code}, slices.Concat(s.fixed("default_type", "application/grpc"), s.fixed("return", code, "\n")))
		}
	}
	s.endLocations(nil)
}

var grpcErrorCodes = []string{"400", "401", "403", "404", "405", "408", "414", "426", "500", "501", "502", "503", "504"}

func (s *server) grpcErrors() (b block) {
	for _, code := range grpcErrorCodes {
		b.join(s.fixed("error_page", code, "@grpcerror"+code)...)
	}
	return b
}

func (s *server) listenForIngress(in *ingress, onlyGRPC bool) {
	if s.name == "" {
		s.listenByDefault()
		return
	}
	if !onlyGRPC {
		s.listenOn(in.options.get("listen-ports"), false)
	}
	var entry *kube.Node
	for _, tls := range in.spec.Get("tls").Items() {
		if slices.Contains(values(tls.Get("hosts")), s.name) {
			entry = tls
		}
	}
	if entry == nil {
		s.lintTLS(in)
		return
	}
	file := s.flaggedSecret("wildcard-tls-secret")
	if secret := entry.Get("secretName"); secret.String() != "" {
		file = s.secret(in.Object, secret, tlsSecret, "the TLS handshake is refused")
	} else if file == "" {
		s.Hedge(s.Report(edge.Unresolved, in.Object, entry.Pos, "the tls entry of %q has no secretName and the controller no -wildcard-tls-secret, so the TLS handshake is refused", s.name))
	}
	s.listenOn(s.securePorts(in.options.get("listen-ports-ssl")), true)
	s.certificate(entry.Nearest("secretName"), file)
	if file != "" {
		s.body.join(s.set("ssl_ciphers", in.own["ssl-ciphers"])...)
		s.body.join(s.enable("ssl_prefer_server_ciphers", in.own["ssl-prefer-server-ciphers"])...)
	}
}

func (s *server) hsts(o options) {
	if !o.on("hsts") || !s.tls && !o.on("hsts-behind-proxy") {
		return
	}
	const name, variable = "Strict-Transport-Security", "$hsts_header_val"
	at, secure, policy := o.get("hsts").Pos, []string{"$https", "=", "on"}, "max-age="+o.get("hsts-max-age").Value+"; "
	if o.on("hsts-behind-proxy") {
		secure = []string{"$http_x_forwarded_proto", "=", "https"}
	}
	if o.on("hsts-include-subdomains") {
		policy += "includeSubDomains; "
	}
	s.body.add(at, "set", variable, "")
	s.body.add(at, "proxy_hide_header", name)
	s.body.join(edge.If(at, secure, edge.Line(at, "set", variable, policy+"preload")))
	s.body.add(at, "add_header", name, variable, "always")
}

func (s *server) redirects(o options, onlyGRPC bool) {
	code := o.get("http-redirect-code")
	redirect := func(cause *kube.Node, variable, to string) *syntax.Directive {
		at, codeAt := cause.Pos, code.Pos
		if cause.Key == "" {
			at = s.owner.Nearest("spec", "tls")
		}
		if code.Key == "" {
			codeAt = at
		}
		return edge.If(at, []string{variable, "=", "http"}, edge.Line(codeAt, "return", code.Value, to))
	}
	if wish := cmp.Or(o.own["ssl-redirect"], o.own[admit.OldRedirect], o.config["ssl-redirect"]); isOn(wish) && s.tls && !onlyGRPC {
		port, _, _ := strings.Cut(o.get("listen-ports-ssl").Value, ",")
		scheme := "$scheme"
		if s.name == "" {
			port = cmp.Or(s.Flag("default-https-listener-port"), "443")
		}
		if uri := s.healthURI(); uri != "" {
			scheme = "$redirected_scheme"
			s.body.add(s.at, "set", scheme, "$scheme")
			s.body.join(edge.If(s.at, []string{"$request_uri", "=", uri}, edge.Line(s.at, "set", scheme, "")))
		}
		s.body.join(redirect(wish, scheme, "https://$host:"+port+"$request_uri"))
	}
	if o.on("redirect-to-https") {
		s.body.join(redirect(o.get("redirect-to-https"), "$http_x_forwarded_proto", "https://$host$request_uri"))
	}
}

func (s *server) proxyRedirect(in *ingress) block {
	from := in.own["proxy-redirect-from"]
	if from == nil {
		return nil
	}
	return s.splice(from.Pos, "proxy_redirect", from.Value+" "+in.own["proxy-redirect-to"].String())
}
