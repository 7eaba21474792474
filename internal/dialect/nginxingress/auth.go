package nginxingress

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// This file holds the policies by which a client or a backend proves who it is.

func (s *server) clientCertificate(g *guards, p policy) bool {
	reference, b := p.spec.Get("clientCertSecret"), &g.clientCertificate
	file := s.secret(p.policy, reference, caSecret, failing)
	b.add(reference.Pos, "ssl_client_certificate", file)
	b.add(p.spec.Nearest("verifyClient"), "ssl_verify_client", or(p.spec.Get("verifyClient"), "on"))
	b.add(p.spec.Nearest("verifyDepth"), "ssl_verify_depth", or(p.spec.Get("verifyDepth"), "1"))
	if list := p.spec.Get("crlFileName"); list != nil {
		b.join(edge.Setting(list.Pos, "ssl_crl", list.Value))
	}
	return file != ""
}

func (s *server) backendTLS(g *guards, p policy) bool {
	b, spec := &g.backendTLS, p.spec
	if n := spec.Get("tlsSecret"); n != nil {
		file := s.secret(p.policy, n, tlsSecret, failing)
		b.add(n.Pos, "ssl_certificate", file)
		b.add(n.Pos, "ssl_certificate_key", file)
	}
	if n := spec.Get("trustedCertSecret"); n != nil {
		b.add(n.Pos, "ssl_trusted_certificate", s.secret(p.policy, n, caSecret, failing))
	}
	usable := !slices.ContainsFunc(*b, func(d *syntax.Directive) bool { return d.Args[0] == "" })
	for _, f := range [][3]string{
		{"ssl_verify", "verifyServer", "false"}, {"ssl_verify_depth", "verifyDepth", "1"}, {"ssl_protocols", "protocols", "TLSv1 TLSv1.1 TLSv1.2"}, {"ssl_ciphers", "ciphers", "DEFAULT"},
		{"ssl_session_reuse", "sessionReuse", "true"}, {"ssl_server_name", "serverName", "false"}, {"ssl_name", "sslName", "$proxy_host"},
	} {
		text := or(spec.Get(f[1]), f[2])
		if f[2] == "true" || f[2] == "false" {
			text = onOff(text == "true")
		}
		b.add(spec.Nearest(f[1]), f[0], strings.Fields(text)...)
	}
	return usable
}

// apiKey refuses a request that has no key. Whether a key is right is a secret, which no config of ours may hold.
func (s *server) apiKey(g *guards, p policy) bool {
	reference, at, key := p.spec.Get("clientSecret"), p.spec.Nearest("suppliedIn"), ""
	for _, name := range values(p.spec.Get("suppliedIn", "header")) {
		key += "${http_" + edge.DirectiveOf(strings.ToLower(name)) + "}"
	}
	for _, name := range values(p.spec.Get("suppliedIn", "query")) {
		key += "${arg_" + name + "}"
	}
	path := "/_validate_apikey_" + identifier(edge.Namespace(p.policy), p.policy.Name())
	g.setKey, g.apiKey = block{edge.Line(at, "set", "$header_query_value", key)}, block{edge.Line(p.at, "auth_request", path)}
	if !s.written[path] {
		s.written[path] = true
		unknown := edge.Unknown(reference.Pos, "an API key is not compared with the values of a Secret", p.spec)
		s.appendix.join(edge.Block(p.at, []string{"location", "=", path},
			edge.Line(p.at, "internal"), edge.If(at, []string{"$header_query_value", "!=", ""}, unknown, edge.Line(at, "return", "403")), edge.Line(at, "return", "401")))
	}
	return s.secret(p.policy, reference, apiKeySecret, failing) != ""
}

// An externalAuth asks a Service whether a request may go on. Its methods take nil for none.
type externalAuth struct {
	policy
	// trusted is the file against which that Service's certificate is checked.
	trusted string
}

func (s *server) externalAuth(g *guards, p policy) bool {
	g.auth = &externalAuth{p, "/etc/ssl/certs/ca-certificates.crt"}
	if n := p.spec.Get("trustedCertSecret"); n != nil {
		g.auth.trusted = s.secret(p.policy, n, caSecret, failing)
	}
	return g.auth.trusted != ""
}

func (a *externalAuth) uri() string          { return or(a.spec.Get("authURI"), "/") }
func (a *externalAuth) internalPath() string { return "/_external_auth" + a.uri() }
func (a *externalAuth) signinPath() string {
	return or(a.spec.Get("authSigninRedirectBasePath"), "/oauth2")
}

// signin gives the field that says where a refused client goes, or nil.
func (a *externalAuth) signin() *kube.Node {
	if a == nil {
		return nil
	}
	return a.spec.Get("authSigninURI")
}

// request gives the directives that ask, with or without those that send a refused client to sign in.
func (a *externalAuth) request(withSignin bool) (b block) {
	if a != nil {
		b.add(a.at, "auth_request", a.internalPath())
	}
	if to := a.signin(); to != nil && withSignin {
		b.add(to.Pos, "proxy_intercept_errors", "on")
		b.add(to.Pos, "error_page", "401", to.Value)
	}
	return b
}

// checking starts the location that asks the Service.
func (a *externalAuth) checking() (b block) {
	b.add(a.at, "internal")
	b.add(a.at, "proxy_pass_request_body", "off")
	b.add(a.at, "proxy_set_header", "Content-Length", "0")
	return append(a.either(), b...)
}

// signingIn starts the location through which a client reaches the Service.
func (a *externalAuth) signingIn() (b block) {
	b.add(a.at, "auth_request", "off")
	b.add(a.at, "proxy_set_header", "X-Auth-Request-Redirect", "$request_uri")
	return append(a.either(), b...)
}

func (a *externalAuth) either() (b block) {
	b.add(a.at, "proxy_http_version", "1.1")
	b.add(a.at, "client_max_body_size", "0")
	b.add(a.at, "proxy_buffering", "off")
	b.add(a.at, "proxy_set_header", "X-Scheme", "$scheme")
	if verify := a.spec.Get("sslVerify"); verify.True() {
		namespace, name := qualify(a.spec.Get("authServiceName").Value, edge.Namespace(a.policy.policy))
		b.add(verify.Pos, "proxy_ssl_verify", "on")
		b.add(verify.Pos, "proxy_ssl_server_name", "on")
		b.add(a.spec.Nearest("sslVerifyDepth"), "proxy_ssl_verify_depth", or(a.spec.Get("sslVerifyDepth"), "1"))
		b.add(a.spec.Nearest("sniName"), "proxy_ssl_name", or(a.spec.Get("sniName"), name+"."+namespace+".svc"))
		b.add(a.spec.Nearest("trustedCertSecret"), "proxy_ssl_trusted_certificate", a.trusted)
	}
	return b
}

// authUpstream gives that of the Service which is asked on behalf of an object in a namespace, or "".
func (s *server) authUpstream(a *externalAuth, home string) string {
	o, service, ports := a.policy.policy, a.spec.Get("authServiceName"), values(a.spec.Get("authServicePorts"))
	namespace, name := qualify(service.Value, edge.Namespace(o))
	if sought, _ := qualify(service.Value, home); sought != namespace {
		s.Report(edge.Unresolved, o, service.Pos, "the Service %q has no namespace and the Policy is used from %s, so the controller finds no pods and %s", name, home, failing).
			Fix = "write " + namespace + "/" + name
		return ""
	}
	port := "80"
	if len(ports) > 0 {
		port = ports[0]
	} else if a.spec.Get("sslEnabled").True() {
		port = "443"
	}
	if _, exact := s.Backend(service.Pos, namespace, name, port); exact || len(ports) > 0 { // A port that is implied must be the Service's very own.
		if upstream := s.upstream(o, service.Pos, namespace, name, port); upstream != "" {
			return upstream
		}
	}
	s.Report(edge.Unresolved, o, service.Pos, "there is no Service %s/%s with the port %s, so %s", namespace, name, port, failing)
	return ""
}

// endAuth ends either location of an externalAuth.
func (s *server) endAuth(b block, a *externalAuth, where []string, upstream, uri string) block {
	if upstream == "" {
		s.standIn(&b, a.at, where, "502")
		return b
	}
	b.add(a.at, "proxy_pass", scheme("proxy", a.spec.Get("sslEnabled").True())+upstream+uri)
	return b
}
