package nginxingress

import (
	"cmp"
	"slices"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/nginxingress/admit"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// A virtualServer is the server of a VirtualServer, while it is written.
type virtualServer struct {
	*server
	// outer are the policies of the whole host.
	outer *guards
	// scheme is the variable that is taken to tell how the client came.
	scheme string
	// entries are the locations that only choose another. The controller writes them before the rest, so
	// their regexes are tried first.
	entries, locations block
	// named gives the location that holds an answer, and counts how many of each kind of name are in use.
	named  map[sharedKey]string
	counts map[string]int
}

func (s *server) virtualServer() {
	v := &virtualServer{server: s, scheme: "$scheme", named: map[sharedKey]string{}, counts: map[string]int{}}
	spec, b := s.owner.spec, &s.body
	s.written = map[string]bool{}
	v.listenAsAsked(spec)
	s.common(options{config: s.config})
	b.join(slices.Concat(s.enable("gunzip", spec.Get("gunzip")), s.inheritance(spec.Get("add-header-inherit")))...)
	b.join(s.label(s.at, "virtualserver", s.owner.Name(), edge.Namespace(s.owner.Object), "-")...)
	if redirect := spec.Get("tls", "redirect"); redirect.Get("enable").True() {
		if redirect.Get("basedOn").String() == "x-forwarded-proto" {
			v.scheme = "$http_x_forwarded_proto"
		}
		b.join(edge.If(redirect.Nearest("enable"), []string{v.scheme, "=", "http"},
			edge.Line(redirect.Nearest("code"), "return", or(redirect.Get("code"), "301"), "https://$host$request_uri")))
	}
	g := s.guard(s.owner, policyReferences(spec.Get("policies")), true, s.tls)
	v.outer = g
	b.join(slices.Concat(g.clientCertificate, protection(spec), g.verdict(), g.cache, g.addresses(), g.limits, g.password, g.apiKey, g.egress("proxy"), g.auth.request(false))...)
	if to := g.auth.signin(); to != nil {
		b.add(to.Pos, "error_page", "401", to.Value)
	}
	b.join(s.snippet(cmp.Or(s.allowed(s.owner, spec.Get("server-snippets")), s.config["server-snippets"]))...)
	s.openLocations()
	v.authLocations(g.auth, s.owner)
	for _, r := range v.routes() {
		v.route(r)
	}
	for _, c := range s.challenges {
		for _, p := range pathsOf(c.rule) {
			mark := edge.Unknown(p.Pos, "a challenge of cert-manager is not modelled", c.by.content()...)
			s.serves(p, s.locate(p.Nearest("path"), []string{or(p.Get("path"), "/")}, block{mark, edge.Line(p.Pos, "return", "404")}))
		}
	}
	b.join(slices.Concat(v.entries, v.locations, s.appendix)...)
	if s.tls && isOn(s.config["http2"]) && v.counts["grpc"] > 0 {
		v.grpcAnswers()
	}
	s.endLocations(g.setKey)
}

// protection marks a spec or a route that App Protect DoS watches.
func protection(n *kube.Node) block {
	if dos := n.Get("dos"); dos != nil {
		return block{edge.Unknown(dos.Pos, "App Protect DoS is not modelled", dos)}
	}
	return nil
}

func (v *virtualServer) listenAsAsked(spec *kube.Node) {
	v.listenAt(spec.Get("listener"), "http", "80")
	file, secret := v.flaggedSecret("wildcard-tls-secret"), spec.Get("tls", "secret")
	if secret != nil {
		file = v.secret(v.owner.Object, secret, tlsSecret, "the TLS handshake is refused")
	} else if file == "" || spec.Get("tls") == nil {
		return
	}
	if v.Enabled(passthrough) {
		v.listenOn(v.securePorts(nil), true)
	} else {
		v.listenAt(spec.Get("listener"), "https", "443")
	}
	v.certificate(spec.Nearest("tls", "secret"), file)
}

// listenAt adds the listener that a VirtualServer names for "http" or "https", or the usual port if it names none at all.
func (v *virtualServer) listenAt(names *kube.Node, key, usual string) {
	name, tls := names.Get(key), key == "https"
	switch l := v.listeners[name.String()]; {
	case names == nil:
		v.listen(v.at, usual, "", "", tls)
	case name == nil:
	case l != nil && l.Get("protocol").String() == "HTTP" && l.Get("ssl").True() == tls:
		v.listen(l.Nearest("port"), l.Get("port").String(), l.Get("ipv4").String(), l.Get("ipv6").String(), tls)
	case v.listeners == nil && (len(v.Controller.Unseen) > 0 || v.Flag("global-configuration") != ""):
		v.listen(name.Pos, usual, "", "", tls)
		v.body.join(edge.Unknown(name.Pos, "the GlobalConfiguration with the listener "+quoted(name.Value)+" is not in the source", name))
	default:
		v.Report(edge.Unresolved, v.owner.Object, name.Pos, "the controller's GlobalConfiguration has no HTTP listener %q with ssl: %t, so %s is not served over %s",
			name.Value, tls, admit.Title(v.owner.Object), key)
	}
}

// authLocations writes those of an externalAuth Policy. Policies with one authURI share the first one's.
func (v *virtualServer) authLocations(auth *externalAuth, by *resource) {
	if auth == nil || v.written[auth.internalPath()] {
		return
	}
	v.written[auth.internalPath()] = true
	upstream := v.authUpstream(auth, edge.Namespace(by.Object))
	write := func(path, uri string, b block) {
		b.join(slices.Concat(v.timeouts("proxy", nil), v.upgrade(false), v.forwarding("proxy", v.scheme, nil), v.outer.setKey)...)
		v.locations.join(edge.Block(auth.at, []string{"location", path}, v.endAuth(b, auth, []string{path}, upstream, uri)...))
	}
	write(auth.internalPath(), auth.uri(), append(auth.checking(), v.snippet(auth.spec.Get("authSnippets"))...))
	if auth.signin() != nil && !v.written["signin"] {
		v.written["signin"] = true
		write(auth.signinPath(), "", auth.signingIn())
	}
}

// grpcStatuses say how nginx's own errors reach a gRPC client.
var grpcStatuses = []struct {
	name, code, message string
	statuses            []string
}{
	{"deadline_exceeded", "4", "deadline exceeded", []string{"408"}},
	{"permission_denied", "7", "permission denied", []string{"403"}},
	{"resource_exhausted", "8", "resource exhausted", []string{"413", "414"}},
	{"unimplemented", "12", "unimplemented", []string{"404"}},
	{"internal", "13", "internal error", []string{"400", "405", "415", "426", "497", "500", "501"}},
	{"unavailable", "14", "unavailable", []string{"429", "502", "503", "504"}},
	{"unauthenticated", "16", "unauthenticated", []string{"401", "495", "496"}},
}

func (v *virtualServer) grpcErrorPages() (b block) {
	v.counts["grpc"]++
	for _, s := range grpcStatuses {
		b.join(v.fixed("error_page", slices.Concat(s.statuses, []string{"=", "@grpc_" + s.name})...)...)
	}
	return b
}

func (v *virtualServer) grpcAnswers() {
	for _, s := range grpcStatuses {
		v.locate(v.at, []string{"@grpc_" + s.name}, slices.Concat(
			v.fixed("default_type", "application/grpc"), v.fixed("add_header", "content-type", "application/grpc"),
			v.fixed("add_header", "grpc-status", s.code), v.fixed("add_header", "grpc-message", s.message), v.fixed("return", "204")))
	}
}
