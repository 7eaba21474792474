package eval

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// connect accepts the connection and, on a TLS port, makes the handshake.
func (r *request) connect() phase {
	l := r.model.Listener(r.socket.Addr, r.socket.Port, r.socket.IPv4)
	if l == nil {
		for _, d := range r.model.HTTP.Doubts {
			if d.Kind == model.Missing {
				r.doubt(d)
			}
		}
		return r.refuseConnection()
	}
	r.listener, r.server, r.scope = l, l.Default, l.Default.Scope
	r.step(l.At, "connect to %s", l.Addr)
	r.doubt(l.Doubts...)
	r.applyListen()
	if !r.socket.TLS {
		return (*request).readRequest
	}
	if !l.TLS {
		r.step(l.At, "the port does not speak TLS")
		return r.closeConnection()
	}
	if !r.AnySNI || SNIMatters(l) {
		if sni := r.world.Input(term.SNI.Dim()); r.isSet(l.At, sni) {
			var by *syntax.Directive
			r.server, by, _ = r.findServer(lowerHost(sni))
			r.scope, r.namedBySNI = r.server.Scope, by != l.DefaultAt && !l.Unsearched
			r.step(by, "SNI %s gets the certificate and TLS settings of this server", sni)
		}
	}
	if r.server.RejectHandshake {
		r.step(r.server.Origin("ssl_reject_handshake"), "the handshake is rejected")
		return r.closeConnection()
	}
	if !r.AnySNI {
		if r.server.Origin("ssl_certificate") == nil {
			r.apply(l.Default.Scope, model.Handshake)
		}
		r.apply(r.server.Scope, model.Handshake)
		r.applyEarly(model.Handshake)
		if r.server.Settings.Get(model.Reading, http2.Name) != "" {
			r.fields.set(http2, term.Text("on"))
		}
		if d := r.server.Origin("ssl_stapling"); d != nil && slices.Contains(d.Args, "on") {
			r.apply(r.server.Scope, model.Resolving)
		}
		r.handshake = maps.Clone(r.fields)
	}
	return (*request).readRequest
}

var http2 = Field{Setting, "http2"}

// applyListen makes settings of the port's options. With TLS, http2 there means the same as the directive.
func (r *request) applyListen() {
	options := r.listener.Options
	if i := slices.Index(options, http2.Name); i >= 0 && r.listener.TLS {
		options = slices.Delete(slices.Clone(options), i, i+1)
		r.fields.set(http2, term.Text("on"))
	}
	r.fields.set(Field{Setting, "listen"}, term.Text(strings.Join(options, " ")))
}

// applyEarly adds the settings that come from the port's default server, where they differ from the server's own.
func (r *request) applyEarly(stage model.Stage) {
	first := r.listener.Default
	for _, early := range model.EarlySettings {
		if text := first.Settings.Get(stage, early.Name); early.Stage == stage && text != r.server.Settings.Get(stage, early.Name) {
			f := Field{Setting, "default server: " + early.Name}
			r.fields.set(f, term.Text(cmp.Or(text, "default")))
			r.stepQuietlyOn(f, first.Origin(early.Name))
		}
	}
}

// lowerHost folds the case of a value, unless it is the host, which has none.
func lowerHost(v term.Value) term.Value {
	if in, ok := v.Atom().(*term.Input); ok && in.Kind == term.Host {
		return v
	}
	return term.Lower.Call(v)
}

// SNIMatters reports whether the server that SNI names decides more than the TLS settings.
func SNIMatters(l *model.Listener) bool {
	return slices.ContainsFunc(l.Servers, func(s *model.Server) bool { return s.VerifyClient != "" || !SameGreeting(s, l.Default) })
}

// SameGreeting reports whether two servers treat a connection alike until the Host is known.
func SameGreeting(a, b *model.Server) bool {
	return a.RejectHandshake == b.RejectHandshake && a.VerifyClient == b.VerifyClient && a.MergeSlashes == b.MergeSlashes
}

func (r *request) refuseConnection() phase {
	for _, l := range r.model.Listeners {
		if l.Addr.Port() == r.socket.Port {
			r.step(l.At, "port %d is open only on %s, which the request's client and server addresses do not reach", r.socket.Port, l.Addr.Addr())
			return r.closeConnection()
		}
	}
	r.step(nil, "nothing listens on port %d", r.socket.Port)
	return r.closeConnection()
}

func (r *request) closeConnection() phase {
	clear(r.fields)
	maps.Copy(r.fields, r.handshake)
	r.fields.set(Status.Field(), term.Int(traffic.NoAnswer))
	r.response.status = term.Int(traffic.NoAnswer)
	r.effect.Answer, r.closed = Closed, true
	return nil
}

// findServer gives the server of a host, the directive that chose it, and the regex if one did.
func (r *request) findServer(host term.Value) (*model.Server, *syntax.Directive, *model.Regex) {
	l := r.listener
	if i := r.choose(l.At, host, l.Names); i != term.NoArm {
		text, _ := host.Const()
		return l.Servers[i], l.Servers[i].NameDirective(text), nil
	}
	i, err := r.tryChoose(host, l.Regexes)
	if i == term.NoArm {
		if err != nil {
			r.undecided(l.At, err.Error())
		}
		return l.Default, l.DefaultAt, nil
	}
	name := l.ByRegex[i]
	d := name.Server.NameDirective("~" + name.String())
	if err != nil {
		r.undecided(d, err.Error())
	}
	return name.Server, d, name.Regex
}

// The syntax of a request, where it is not left to [Normalize].
var (
	// ValidMethod holds the methods that nginx can read.
	ValidMethod = term.Pattern(`^[A-Z_-]+\z`)
	// ValidHost holds the Host headers that every version accepts.
	ValidHost = term.Pattern(`^(?!.*\.\.)(?!\.(:|\z))([\w.~!$&'()*+,;=%-]+|\[[\w:.~!$&'()*+,;=-]*\])` +
		`(:0*(\d{0,4}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5]))?\z`)
	// validOldHost holds those that were accepted before nginx followed RFC 3986.
	validOldHost = term.Pattern(`^(?!.*\.\.)(?!\.?(:|\z))[^/\x00-\x20\x7f]+\z`)

	plainHeaderName      = term.Pattern(`^[A-Za-z0-9-]+\z`)
	underscoreHeaderName = term.Pattern(`^[\w-]+\z`)
	brokenHeaderName     = term.Pattern(`[\x00-\x20\x7f]`)
	refusedMethods       = term.OneOf("TRACE", "CONNECT")
)

// readRequest parses the request line and the headers. Until it has the Host, the server of the
// connection is in charge.
func (r *request) readRequest() phase {
	r.effect.Server = r.server
	r.enter(r.server.Scope)
	path := r.world.Input(term.Path.Dim())
	if !r.server.MergeSlashes {
		path = r.world.Input(term.UnmergedPath.Dim())
		r.step(r.server.Origin("merge_slashes"), "slashes are not merged")
	}
	if method, known := r.method.Const(); known && !r.readable(method) {
		r.step(nil, "the method is malformed")
		return r.fail(400)
	}
	if path.IsEmpty() {
		r.step(nil, "the path is malformed")
		return r.fail(400)
	}
	r.uri, r.target = path, r.world.Input(term.Target.Dim())
	r.args = term.Group(queryOfTarget, 1, r.target)
	return (*request).readHeaders
}

func (r *request) readable(method string) bool {
	// CONNECT takes host:port, which a request here never has.
	return ValidMethod.Has(method) && (method != "CONNECT" || !r.model.Version.AtLeast(catalog.V(1, 29, 3)))
}

func (r *request) readHeaders() phase {
	header := r.world.Input(term.Header.Named("Host"))
	valid := ValidHost
	if !r.model.Version.AtLeast(catalog.V(1, 29, 4)) {
		valid = validOldHost
	}
	if text, known := header.Const(); known && !valid.Has(text) {
		r.step(nil, "the Host header is malformed")
		return r.fail(400)
	}
	greeter := r.server
	host := r.world.Input(term.Host.Dim())
	server, by, re := r.findServer(host)
	if re != nil && !r.listener.Unsearched {
		r.matched(re, host)
	}
	if r.namedBySNI && server.VerifyClient != "" && !r.equal(by, lowerHost(r.world.Input(term.SNI.Dim())), host) {
		r.step(server.Origin("ssl_verify_client"), "SNI and Host differ, and the server checks client certificates")
		return r.fail(421)
	}
	r.host, r.server, r.effect.Server = host, server, server
	r.enter(server.Scope)
	for _, d := range server.Listens {
		r.stepQuietly(d)
	}
	if by == r.listener.DefaultAt {
		r.step(by, "no server_name matches %s: the default server takes the request", host)
	} else {
		r.step(by, "server %s takes %s", server.Name, host)
	}

	r.apply(r.scope, model.Reading)
	r.applyEarly(model.Reading)
	if !r.keepHeaders() {
		return r.fail(400)
	}
	if status := r.failure(readFailures); status != 0 {
		return r.fail(status)
	}
	if r.is(nil, r.method, refusedMethods) {
		r.step(nil, "nginx never allows %s", r.method)
		return r.fail(405)
	}
	if status := r.checkTLS(greeter); status != 0 {
		return r.fail(status)
	}
	r.takeRealIP()
	return (*request).serverRewrite
}

func (r *request) equal(d *syntax.Directive, a, b term.Value) bool {
	if text, known := term.Equals(a, b).Const(); known {
		return text != ""
	}
	equal, err := r.world.Equal(a, b)
	if err != nil {
		r.undecided(d, err.Error())
	}
	return equal
}

// maxLine is the longest request line or header that nginx's default buffers surely hold.
const maxLine = 8000

// keepHeaders drops the headers whose names nginx ignores. It reports false if it refuses one.
func (r *request) keepHeaders() bool {
	names := r.world.Headers(term.Header)
	r.headers = make([]string, 0, len(names))
	longest, _ := r.target.Const()
	for _, name := range names {
		switch {
		case !r.tracing && !strings.Contains(name, "_") || plainHeaderName.Has(name):
		case brokenHeaderName.Has(name):
			r.step(nil, "the header name %q is malformed", name)
			return false
		case !r.server.KeepInvalidHeaders && (!r.server.Underscores || !underscoreHeaderName.Has(name)):
			r.step(nil, "the header %s is dropped because of its name", name)
			continue
		}
		r.headers = append(r.headers, name)
		if r.tracing {
			value, _ := r.world.Input(term.Header.Named(name)).Const()
			longest = slices.MaxFunc([]string{longest, value}, func(a, b string) int { return len(a) - len(b) })
		}
	}
	if len(longest) > maxLine {
		r.undecided(r.server.Origin("large_client_header_buffers"), "whether so long a request fits nginx's buffers is not modelled")
	}
	return true
}

var certificates = term.NewTable(term.Entry{Text: "valid", Arm: validCertificate}, term.Entry{Text: "invalid", Arm: invalidCertificate})

const (
	validCertificate = iota
	invalidCertificate
)

// checkTLS gives the status of a request that the port or the server's client check refuses, or 0.
// The greeter made the handshake, and so it decided whether to ask for a certificate.
func (r *request) checkTLS(greeter *model.Server) int {
	if r.listener.TLS && !r.socket.TLS {
		r.step(r.listener.At, "plain HTTP was sent to a TLS port")
		r.effect.WrongScheme = true
		return 497
	}
	if r.socket.TLS && greeter.VerifyClient != "" {
		r.certificate = r.world.Input(term.ClientCertificate.Dim())
	}
	if !r.socket.TLS || r.server.VerifyClient == "" {
		return 0
	}
	d := r.server.Origin("ssl_verify_client")
	switch arm := r.choose(d, r.certificate, certificates); {
	case arm == invalidCertificate && r.server.VerifyClient != "optional_no_ca":
		r.step(d, "the client's certificate is not valid")
		return 495
	case arm == term.NoArm && r.server.VerifyClient == "on":
		r.step(d, "the client has no certificate")
		return 496
	}
	return 0
}
