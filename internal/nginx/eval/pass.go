package eval

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// upstreamState is what a request knows of the last backend that it was passed to.
type upstreamState struct {
	protocol model.Protocol
	// host and port are $proxy_host and $proxy_port.
	host, port term.Value
	// statuses is $upstream_status.
	statuses term.Value
	// headers is the kind of dimension that holds the backend's headers. It is empty if it sends none.
	headers term.Kind
	// sent describes the backend and what it receives.
	sent Fields
}

// A destination is the argument of a pass, expanded and split.
type destination struct {
	scheme         string
	authority, uri term.Value
	upstream       *model.Upstream // nil if a resolver finds it
}

// pass sends the request to a backend.
func (r *request) pass(p model.Protocol) phase {
	pass := r.scope.Passes[p]
	if pass == nil {
		r.undecided(r.handler, "a later if has dropped the configuration of this "+r.handler.Name+", and nginx may crash")
		return r.fail(500)
	}
	d := pass.URL.At
	to, ok := r.destination(pass)
	if !ok {
		r.step(d, "%s is not a URL that %s can use", r.expand(pass.URL), d.Name)
		return r.fail(500)
	}
	r.upstream = upstreamState{protocol: p, statuses: r.upstream.statuses, sent: Fields{}}
	r.describeBackend(pass, to)
	if p.HasParams() {
		r.split = nil // The module starts afresh, with the URI that try_files may have changed.
		r.step(d, "pass to %s over %s", to.authority, p)
		r.sendParams(p)
	} else {
		r.sendRequest(pass, to)
	}
	if to.upstream == nil && !r.is(d, to.authority, numericAuthority) {
		if !r.scope.HasResolver {
			r.step(d, "%s is not an upstream, and there is no resolver", to.authority)
			return r.fail(502)
		}
		if r.is(d, to.authority, unresolvable) {
			r.step(d, "%s is not a name that can be resolved", to.authority)
			return r.fail(502)
		}
		r.applyTo(r.upstream.sent, r.scope, model.Resolving)
	}
	r.applyBackendSettings(p, to)
	return r.receive(pass)
}

// conditionalHeaders are those that a cache keeps from the backend, unless the config sets them.
var conditionalHeaders = []string{"If-Modified-Since", "If-Unmodified-Since", "If-None-Match", "If-Match", "Range", "If-Range"}

func (r *request) applyBackendSettings(p model.Protocol, to destination) {
	sent, settings, prefix := r.upstream.sent, &r.scope.Settings, p.String()+"_"
	r.applyTo(sent, r.scope, p.Stage())
	r.applyTo(sent, r.scope, model.Buffering)
	if !slices.Contains([]string{"https", "grpcs", "suwsgi"}, to.scheme) {
		maps.DeleteFunc(sent, func(f Field, _ term.Value) bool {
			return f.Group == Setting && strings.HasPrefix(f.Name, prefix+"ssl_")
		})
	} else if name := (Field{Setting, prefix + "ssl_name"}); sent[name].IsEmpty() &&
		settings.Get(p.Stage(), prefix+"ssl_server_name")+settings.Get(p.Stage(), prefix+"ssl_verify") != "" {
		sent.set(name, r.upstream.host)
	}
	if settings.Get(p.Stage(), prefix+"cache") == "" {
		return
	}
	for _, h := range r.scope.Backends[p].Send {
		if name := model.HeaderOf(strings.TrimPrefix(h.Name, "HTTP_")); slices.Contains(conditionalHeaders, name) {
			sent.set(Field{Setting, prefix + "cache: " + name}, r.expand(h.Value))
		}
	}
}

var (
	schemes = map[model.Protocol][]string{model.Proxy: {"http", "https"}, model.GRPC: {"grpc", "grpcs"}, model.UWSGI: {"uwsgi", "suwsgi"}}
	// numericAuthority holds the backends that need no resolver.
	numericAuthority = term.Pattern(`^(unix:|\[|\d+\.\d+\.\d+\.\d+(:|\z))`)
	validAuthority   = term.Pattern(`^(unix:.+|(\[[0-9a-fA-F:.]+\]|[^:\[][^:]*)(:0*([1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5]))?)\z`)
	unresolvable     = term.Pattern(`^\.|\.\.`)
	withPort         = term.Pattern(`^unix:|:\d+\z`)
	portOfAuthority  = term.MustRegex(`:(\d+)\z`)
	unixSocket       = term.StartsWith("unix:")
)

func (r *request) destination(pass *model.Pass) (to destination, ok bool) {
	d, url := pass.URL.At, r.expand(pass.URL)
	if text, known := url.Const(); known {
		u := model.ParseURL(text)
		to = destination{scheme: u.Scheme, authority: term.Text(u.Authority), uri: term.Text(u.URI)}
	} else {
		for _, scheme := range schemes[pass.Protocol] {
			if r.is(d, term.Lower.Call(url), term.StartsWith(scheme+"://")) {
				to.scheme, url = scheme, term.Trim(url, len(scheme+"://"), 0)
				break
			}
		}
		if to.authority = url; !r.is(d, url, unixSocket) {
			to.authority, to.uri = r.cut(d, url, endOfAuthority)
		}
	}
	if pass.Fixed == nil {
		if pass.Protocol == model.Proxy && !slices.Contains(schemes[model.Proxy], to.scheme) || !r.is(d, to.authority, validAuthority) {
			return to, false
		}
		if r.is(d, to.uri, questionMark.starts) {
			to.uri = term.Concat(term.Text("/"), to.uri)
		}
	}
	upstreams := r.model.Upstreams
	if i := r.choose(d, term.Lower.Call(to.authority), upstreams.ByName); i != term.NoArm {
		to.upstream = upstreams.All[i]
	} else if pass.Fixed != nil {
		to.upstream = &model.Upstream{}
	}
	return to, true
}

// describeBackend names the backend, and says who that is whatever it is called.
func (r *request) describeBackend(pass *model.Pass, to destination) {
	usualPort := "80"
	if to.scheme == "https" || to.scheme == "grpcs" {
		usualPort = "443"
	}
	name, members := to.authority, term.Concat(to.authority, term.If(to.authority, withPort, term.Value{}, term.Text(":"+usualPort)))
	if u := to.upstream; u != nil && u.Block != nil {
		name, members = term.Text(u.Name), r.expand(u.Members)
		if r.doubt(u.Doubt); strings.Contains(u.Members.Prefix(), " resolve") {
			r.applyTo(r.upstream.sent, r.scope, model.Resolving)
		}
		for _, line := range u.Block.Block {
			r.stepQuietlyOn(Members, line)
		}
	} else if to.upstream == nil {
		members = term.Concat(members, term.If(to.authority, numericAuthority, term.Value{}, term.Text(" resolve")))
	}
	scheme := cmp.Or(to.scheme, pass.Protocol.String())
	r.upstream.sent.set(BackendName.Field(), name)
	r.upstream.sent.set(Members, term.Concat(term.Text(scheme+"://"), members))

	r.upstream.host = term.If(to.authority, unixSocket, term.Text("localhost"), to.authority)
	if pass.Protocol == model.Proxy {
		usual := term.NewTable(term.Entry{Match: term.Suffix, Text: ":" + usualPort})
		r.upstream.host = term.If(to.authority, usual, term.Trim(to.authority, 0, len(usualPort)+1), r.upstream.host)
		port := term.Group(portOfAuthority, 1, to.authority)
		r.upstream.port = term.If(to.authority, unixSocket, term.Value{}, term.IfSet(port, port, term.Text(usualPort)))
	}
}

// sendRequest builds the request that an HTTP or gRPC backend receives.
func (r *request) sendRequest(pass *model.Pass, to destination) {
	sent, method := r.upstream.sent, r.method
	if t := r.scope.ProxyMethod; t != nil && pass.Protocol == model.Proxy {
		method = r.expand(*t)
		r.stepQuietlyOn(UpstreamMethod.Field(), t.At)
	}
	original := r.world.Input(term.Method.Dim())
	sent.set(UpstreamMethod.Field(), term.IfSet(term.Equals(method, original), term.Value{}, method))
	uri := r.upstreamURI(pass, to)
	sent.set(UpstreamURI.Field(), uri)
	r.step(pass.URL.At, "pass to %s as %s", sent[BackendName.Field()], uri)

	conf := r.scope.Backends[pass.Protocol]
	own := r.defaultHeaders(pass.Protocol)
	for _, h := range conf.Send {
		own[h.Name] = term.Value{}
	}
	for _, h := range conf.Send {
		v := asRead(h.Name, r.expand(h.Value))
		own[h.Name] = term.Join(own[h.Name], ", ", v)
		r.stepOn(Field{UpstreamHeader, h.Name}, h.Value.At, "send the header %s: %s", h.Name, v)
	}
	if r.model.Version.AtLeast(catalog.V(1, 31, 4)) && (pass.Protocol == model.GRPC || !r.speaksHTTP10()) {
		own["Host"] = term.IfSet(own["Host"], own["Host"], r.upstream.host)
	}
	for _, written := range slices.Sorted(maps.Keys(own)) {
		name, _, _ := strings.Cut(written, ":")
		sent.addHeader(UpstreamHeader, traffic.HeaderName(name), own[written])
	}
	for _, name := range r.clientHeaders(conf) {
		if _, replaced := own[name]; !replaced {
			sent.addHeader(UpstreamHeader, name, r.header(name))
		}
	}
}

func (r *request) speaksHTTP10() bool {
	d := r.scope.Origin("proxy_http_version")
	return d != nil && slices.Contains(d.Args, "1.0")
}

func (r *request) clientHeaders(conf model.Backend) []string {
	if conf.DropClientHeaders {
		return nil
	}
	return r.headers
}

// upstreamURI gives the request target that the backend receives.
func (r *request) upstreamURI(pass *model.Pass, to destination) term.Value {
	hasURI := pass.Protocol == model.Proxy && r.isSet(pass.URL.At, to.uri)
	switch {
	case hasURI && pass.Fixed == nil:
		return to.uri
	case !hasURI && !r.rewritten:
		return r.target
	}
	var prefix term.Value
	rest := r.uri
	if hasURI && !r.strayed {
		prefix, rest = to.uri, r.skip(r.uri, len(pass.Prefix))
	}
	escaped := r.escaping().path.Call(rest)
	if !r.internal && pass.Protocol == model.Proxy {
		escaped = term.If(r.target, escapedTarget, escaped, rest)
	}
	return withQuery(term.Concat(prefix, escaped), r.args)
}

var length = &term.Func{Name: "length", Eval: func(s string) string { return strconv.Itoa(len(s)) }}

// defaultHeaders gives the headers that nginx sets, or with an empty value drops, unless told otherwise.
func (r *request) defaultHeaders(p model.Protocol) map[string]term.Value {
	own := map[string]term.Value{
		"Host": r.upstream.host, "Content-Length": r.header("Content-Length"),
		"Connection": {}, "Transfer-Encoding": {}, "Te": {}, "Keep-Alive": {}, "Expect": {}, "Upgrade": {},
	}
	if r.bodyDiscarded {
		// How much of a discarded body is still unread is a matter of timing.
		own["Content-Length"] = term.IfSet(own["Content-Length"], varying("unread body"), term.Value{})
	}
	if r.model.Version.AtLeast(catalog.V(1, 31, 0)) {
		own["Proxy-Connection"] = term.Value{}
	}
	switch {
	case p == model.GRPC:
		own["Te"] = term.If(r.header("Te"), wantsTrailers, term.Text("trailers"), term.Value{})
		return own
	case !r.model.Version.AtLeast(catalog.V(1, 29, 7)):
		own["Connection"] = term.Text("close")
	}
	if r.scope.ProxyBody != nil {
		own["Content-Length"] = length.Call(r.expand(*r.scope.ProxyBody))
	}
	return own
}

var wantsTrailers = term.Pattern(`(?i)trailers`)

// sendParams builds the parameters that a FastCGI, uWSGI or SCGI backend receives.
func (r *request) sendParams(p model.Protocol) {
	sent, conf := r.upstream.sent, r.scope.Backends[p]
	always := func(v term.Value) term.Value { return term.Concat(term.Text("="), v) }
	ifSet := func(v term.Value) term.Value { return term.IfSet(v, always(v), term.Value{}) }
	for _, name := range r.clientHeaders(conf) {
		sent.set(Field{UpstreamParam, "HTTP_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))}, ifSet(r.header(name)))
	}
	if r.model.Version.AtLeast(catalog.V(1, 29, 5)) {
		host := term.Concat(r.builtin(nil, "host"), r.builtin(nil, "is_request_port"), r.builtin(nil, "request_port"))
		sent.set(Field{UpstreamParam, "HTTP_HOST"}, always(host))
	}
	if p == model.SCGI {
		size := r.header("Content-Length")
		sent.set(Field{UpstreamParam, "CONTENT_LENGTH"}, always(term.IfSet(size, size, term.Int(0))))
	}
	for _, param := range conf.Send {
		if strings.HasPrefix(param.Name, "HTTP_") {
			delete(sent, Field{UpstreamParam, param.Name})
		}
	}
	for _, param := range conf.Send {
		f, v := Field{UpstreamParam, param.Name}, r.expand(param.Value)
		r.stepQuietlyOn(f, param.Value.At)
		if text, fixed := param.Value.Const(); fixed && text == "" && strings.HasPrefix(param.Name, "HTTP_") {
			continue // This is how a header is kept from the backend.
		}
		if param.IfNotEmpty {
			sent.set(f, term.IfSet(v, always(v), sent[f]))
		} else {
			sent.set(f, always(v))
		}
	}
}
