package nginxingress

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/nginxingress/admit"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

const (
	passthrough = "enable-tls-passthrough"
	// nowhere is the address at which the controller lets nothing listen.
	nowhere = "http://127.0.0.1:8181"
)

// A server is the block of one host, while it is written.
type server struct {
	*translator
	*host
	at   source.Pos
	body block
	tls  bool
	// guarded says that a request meets a check before it is answered, whatever its location.
	guarded bool
	// appendix holds the locations of a VirtualServer that come after its routes, and written names those that it has only once.
	appendix block
	written  map[string]bool
}

// server gives the block of a host, or nothing if it listens nowhere.
func (t *translator) server(h *host) block {
	s := &server{translator: t, host: h, at: cmp.Or(h.rule.Nearest("host"), t.Controller.Pos)}
	s.body.add(s.at, "server_name", cmp.Or(h.name, "_"))
	template, content := "ingress", func() []*kube.Node { return t.content(h) }
	if h.owner != nil && h.owner.Kind() != "Ingress" {
		template = "virtualserver"
	}
	mark := t.opaque(template, content)
	if h.doubt != nil && mark == nil {
		mark = edge.Unknown(h.doubt.Pos, h.doubt.Reason, content()...)
	}
	switch {
	case mark != nil:
		s.unknown(mark)
	case h.owner == nil:
		s.listenByDefault()
		s.common(options{config: t.config})
		s.endDefault()
	case template == "ingress":
		s.ingress()
	default:
		s.virtualServer()
	}
	if !s.body.has("listen") {
		return nil
	}
	return block{edge.Block(s.at, []string{"server"}, s.body...)}
}

// unknown makes a server of which only the name is known.
func (s *server) unknown(mark *syntax.Directive) {
	ports := map[string][]string{"listen-ports": {"80"}, "listen-ports-ssl": {"443"}}
	all := edge.Block(s.at, []string{"location", "/"}, edge.Line(s.at, "return", "404"))
	parties := slices.Clone(s.dependants)
	for _, b := range s.bids {
		parties = append(parties, b.by)
	}
	for _, r := range parties {
		r.explained = true
		for name, known := range ports {
			if n := r.own[name]; n != nil && admit.Unfilled(n) == nil {
				ports[name] = append(known, strings.Split(n.Value, ",")...)
			}
		}
		for name, key := range map[string]string{"listen-ports": "http", "listen-ports-ssl": "https"} {
			if l := s.listeners[r.spec.Get("listener", key).String()]; l != nil {
				ports[name] = append(ports[name], l.Get("port").String())
			}
		}
		for _, rule := range r.rules() {
			for _, p := range pathsOf(rule) {
				if r.accepted && rule.Get("host").String() == s.name {
					s.serves(p, all)
				}
			}
		}
	}
	list := func(name string) *kube.Node {
		return value(s.at, strings.Join(slices.Compact(slices.Sorted(slices.Values(ports[name]))), ","))
	}
	s.listenOn(list("listen-ports"), false)
	s.listenOn(list("listen-ports-ssl"), true)
	s.certificate(s.at, s.SecretFile("", "placeholder", nil))
	s.body.join(mark, all)
}

// listen adds one port. The addresses are empty for any.
func (s *server) listen(at source.Pos, port, v4, v6 string, tls bool) {
	var words []string
	if tls {
		words = append(words, "ssl")
	}
	if tls && isOn(s.config["http2"]) && !s.nginx.AtLeast(catalog.V(1, 25, 1)) {
		words = append(words, "http2")
	}
	if s.name == "" {
		words = append(words, "default_server")
	}
	if isOn(s.config["proxy-protocol"]) {
		words = append(words, "proxy_protocol")
	}
	s.body.add(at, "listen", append([]string{strings.TrimPrefix(v4+":"+port, ":")}, words...)...)
	if !s.Enabled("disable-ipv6") {
		s.body.add(at, "listen", append([]string{"[" + cmp.Or(v6, "::") + "]:" + port}, words...)...)
	}
}

func (s *server) listenOn(ports *kube.Node, tls bool) {
	at := ports.Pos
	if ports.Key == "" {
		at = s.at
	}
	for port := range strings.SplitSeq(ports.Value, ",") {
		s.listen(at, strings.TrimPrefix(port, "+"), "", "", tls)
	}
}

// securePorts gives those on which a client reaches a server with TLS.
func (s *server) securePorts(own *kube.Node) *kube.Node {
	if s.Enabled(passthrough) {
		return value(s.at, cmp.Or(s.Flag("tls-passthrough-port"), "443"))
	}
	return own
}

func (s *server) listenByDefault() {
	s.listenOn(value(s.at, cmp.Or(s.Flag("default-http-listener-port"), "80")), false)
	s.listenOn(s.securePorts(value(s.at, cmp.Or(s.Flag("default-https-listener-port"), "443"))), true)
	s.certificate(cmp.Or(s.Controller.Flags["default-server-tls-secret"].At(), s.at), s.flaggedSecret("default-server-tls-secret"))
}

// flaggedSecret gives the file of the Secret that a flag names, or "".
func (t *translator) flaggedSecret(flag string) string {
	if namespace, name, ok := strings.Cut(t.Flag(flag), "/"); ok {
		return t.SecretFile(namespace, name, nil)
	}
	return ""
}

// certificate turns TLS on. Without a file the handshake is refused.
func (s *server) certificate(at source.Pos, file string) {
	s.tls = true
	if s.nginx.AtLeast(catalog.V(1, 25, 1)) {
		s.body.join(s.enable("http2", s.config["http2"])...)
	}
	if file == "" {
		s.body.add(at, "ssl_reject_handshake", "on")
		return
	}
	s.body.add(at, "ssl_certificate", file)
	s.body.add(at, "ssl_certificate_key", file)
}

// common adds what every kind of server has.
func (s *server) common(o options) {
	if tokens := o.get("server-tokens"); tokens.Value == "true" || tokens.Value == "false" {
		s.body.join(s.toggle("server_tokens", tokens)...)
	} else {
		s.body.join(edge.Unknown(tokens.Pos, "the Server header of NGINX Plus is not modelled", tokens))
	}
	s.body.join(s.each("set_real_ip_from", s.config["set-real-ip-from"])...)
	if !s.Enabled(passthrough) {
		s.body.join(s.set("real_ip_header", s.config["real-ip-header"])...)
	} else if s.tls {
		s.body.join(s.fixed("real_ip_header", "proxy_protocol")...)
	}
	s.body.join(s.enable("real_ip_recursive", s.config["real-ip-recursive"])...)
}

// healthURI gives the path at which the default server says that it is up, or "".
func (s *server) healthURI() string {
	if s.name != "" || !s.Enabled("health-status") {
		return ""
	}
	return cmp.Or(s.Flag("health-status-uri"), "/nginx-health")
}

// endDefault adds the locations that the default server has of its own.
func (s *server) endDefault() {
	if uri := s.healthURI(); uri != "" {
		at, words := s.Controller.Flags["health-status"].Pos, []string{"location", "=", uri}
		if !s.Controller.Since(5, 5, 0) {
			words = []string{"location", uri}
		}
		s.body.join(edge.Block(at, words, edge.Line(at, "default_type", "text/plain"), edge.Line(at, "return", "200", "healthy\n")))
	}
	if answer := s.config["default-server-return"]; !s.hasRoot() && answer.Value != "" {
		s.body.join(edge.Block(answer.Pos, []string{"location", "/"}, s.set("return", answer)...))
	}
}

// openLocations is called when the server's own directives are written.
func (s *server) openLocations() {
	s.guarded = checks(s.body) || checks(s.httpSnippets)
	// By default nginx rewrites a Location that holds the upstream's name, which no backend is told.
	if !s.body.has("proxy_redirect", "location") && !s.httpSnippets.has("proxy_redirect", "server") {
		s.body.join(s.fixed("proxy_redirect", "off")...)
	}
}

// checks reports whether some directives can refuse a request that a return would answer, or can skip that return.
func checks(b block) bool {
	return b.has("allow", "deny", "auth_basic", "auth_request", "limit_req", "limit_conn", "mirror", "rewrite", "break")
}

func (s *server) hasRoot() bool {
	return slices.ContainsFunc(s.body, func(d *syntax.Directive) bool {
		l, err := arg.ParseLocation(d.Args)
		return d.Name == "location" && err == nil && l.Path == "/" && (l.Kind == arg.LocationPrefix || l.Kind == arg.LocationPrefixNoRegex)
	})
}

// endLocations says what becomes of a request that no location takes. nginx looks for a file, and the
// controller's image has none. Where a check or a snippet has a say, that is left to nginx.
func (s *server) endLocations(prelude block) {
	switch {
	case s.name == "":
		s.endDefault()
	case s.hasRoot():
	case !s.guarded && !s.body.has("root", "try_files") && !s.httpSnippets.has("root"):
		unreadable := edge.If(s.at, []string{"$request_method", "!~", "^(?:GET|HEAD|POST)$"}, edge.Line(s.at, "return", "405"))
		s.body.join(edge.Block(s.at, []string{"location", "/"}, unreadable, edge.Line(s.at, "return", "404")))
	case len(prelude) > 0:
		s.body.join(edge.Block(s.at, []string{"location", "/"}, prelude...))
	}
}

// unquoted gives the arguments of a location whose path the controller writes without quotes.
func (t *translator) unquoted(at source.Pos, path string) []string {
	if read := t.splice(at, "location", path); len(read) == 1 {
		return read[0].Args
	}
	t.fixes[at.WholeLine()] = "the controller writes the path " + quoted(path) + " without quotes: do without braces, or set nginx.org/path-regex if it is an Ingress's"
	return []string{path}
}

// locate adds a location.
func (s *server) locate(at source.Pos, where []string, body block) *syntax.Directive {
	d := edge.Block(at, append([]string{"location"}, where...), body...)
	s.body.join(d)
	return d
}

// serves notes that the requests for a path of an object arrive at a location.
func (s *server) serves(path *kube.Node, location *syntax.Directive) {
	if route := s.claims[path]; route != nil {
		route.Locations = append(route.Locations, location)
	}
}

// standIn ends a location that the controller passes to a server of its own, which gives nothing but a status.
// A return would come before the checks, so try_files gives the status where there are any.
func (s *server) standIn(b *block, at source.Pos, where []string, status string) {
	if (s.guarded || checks(*b)) && !b.has("try_files") {
		b.add(at, "try_files", "/.none", "="+status)
	} else {
		b.add(at, "return", status)
	}
	if path := where[len(where)-1]; len(path) > 1 && strings.HasSuffix(path, "/") {
		b.add(at, "proxy_pass", nowhere) // It is never reached, but makes nginx redirect the path without its slash.
	}
}
