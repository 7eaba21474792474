package ingressnginx

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/source"
)

// addresses gives the deny list and the allow list of a location.
func (t *translator) addresses(d *draft) (lines directives) {
	if d.in == nil {
		return nil
	}
	list := func(directive string, own value, key string) value {
		v, networks := t.key(key), split(t.key(key).text)
		if own.set() {
			v, networks = own, parseNetworks(own.text)
		}
		for _, network := range networks {
			lines = append(lines, t.raw(v.at, directive, network)...)
		}
		return v
	}
	list("deny", d.in.get("denylist-source-range"), "denylist-source-range")
	if v := list("allow", d.in.either("allowlist-source-range", "whitelist-source-range"), "whitelist-source-range"); v.set() {
		lines = append(lines, edge.Line(v.at, "deny", "all"))
	}
	if lines != nil && t.hidesClient() {
		v := t.flag("enable-ssl-passthrough", "")
		lines = append(lines, edge.If(v.at, []string{"$scheme", "=", "https"},
			edge.Unknown(lines[0].Pos, "with --enable-ssl-passthrough and no use-proxy-protocol, this list sees the controller's own address", v.node)))
	}
	if v := d.in.get("satisfy"); v.set() {
		lines = append(lines, edge.Line(v.at, "satisfy", v.text))
	}
	return lines
}

// authentication gives the lines of external and basic authentication.
func (t *translator) authentication(d *draft) (lines directives) {
	if d.in == nil {
		return nil
	}
	option := d.in.get
	if !option("auth-url").set() && t.with(d.in, "enable-global-auth").on() {
		option = func(name string) value { return t.key("global-" + name) }
	}
	exempt := isUnder(d.path, t.key("no-auth-locations"))
	if option("auth-url").set() {
		name := authPrefix + base64.RawURLEncoding.EncodeToString([]byte(d.path)) + choose(d.exact, "-Exact", "-Prefix")
		t.addAuthLocation(d, name, option)
		if !exempt {
			lines = slices.Concat(t.authRequest(d, name, option), t.signIn(d, option))
		}
	}
	kind, realm := d.in.get("auth-type"), d.in.get("auth-realm")
	if !kind.set() || exempt || d.in.passwords == "" {
		return lines
	}
	d.sent = append(d.sent, edge.Line(kind.at, setHeader(d.in), "Authorization", ""))
	if kind.text != "basic" {
		return append(lines, edge.Unknown(kind.at, "digest authentication is not modelled", kind.node, realm.node, d.in.get("auth-secret").node))
	}
	return append(lines, edge.Line(realm.or("", kind.at).at, "auth_basic", realm.text), edge.Line(d.in.get("auth-secret").at, "auth_basic_user_file", d.in.passwords))
}

// authPrefix starts the path of a location that asks an authentication server.
const authPrefix = "/_external-auth-"

func (t *translator) authRequest(d *draft, name string, option func(string) value) directives {
	at := option("auth-url").at
	cookie := edge.Line(at, "add_header", "Set-Cookie", "$auth_cookie")
	if v := option("auth-always-set-cookie"); v.on() {
		cookie = edge.Line(v.at, "add_header", "Set-Cookie", "$auth_cookie", "always")
	}
	lines := directives{edge.Line(at, "auth_request", name), edge.Line(at, "auth_request_set", "$auth_cookie", "$upstream_http_set_cookie"), cookie}
	headers := option("auth-response-headers")
	for i, header := range slices.DeleteFunc(split(headers.text), func(name string) bool { return !headerName.fits(name) }) {
		variable := "$authHeader" + strconv.Itoa(i)
		lines = append(lines, edge.Line(headers.at, "auth_request_set", variable, "$upstream_http_"+variableSuffix(header)))
		d.sent = append(d.sent, edge.Line(headers.at, setHeader(d.in), header, variable))
	}
	if v := d.in.get("auth-keepalive"); v.number() > 0 && !t.key("use-http2").on() {
		lines = append(lines, edge.Unknown(v.at, "with auth-keepalive the controller asks from Lua, which is not modelled", v.node,
			d.in.get("auth-keepalive-requests").node, d.in.get("auth-keepalive-timeout").node, d.in.get("auth-keepalive-share-vars").node))
	}
	return lines
}

// authTuning are the lines of a location that its authentication request has too.
var authTuning = []string{
	"proxy_buffering", "proxy_buffer_size", "proxy_buffers", "proxy_busy_buffers_size", "proxy_request_buffering",
	"client_max_body_size", "client_body_buffer_size", "proxy_http_version",
}

func (t *translator) addAuthLocation(d *draft, name string, option func(string) value) {
	address, method := option("auth-url"), option("auth-method")
	at, host := address.at, ""
	if u := absoluteURL(address.text); u != nil {
		host = u.Hostname()
	}
	body := directives{edge.Line(at, "internal"), edge.Line(at, "proxy_pass_request_body", "off"), edge.Line(at, "proxy_ssl_server_name", "on")}
	if t.release.has(authKeepsErrors) {
		body = append(body, edge.Line(at, "proxy_intercept_errors", "off"))
	}
	headers := []string{
		"Content-Length", "", "X-Forwarded-Proto", "", "X-Request-ID", "$req_id", "Host", host, "X-Original-URL", "$scheme://$http_host$request_uri",
		"X-Original-Method", "$request_method", "X-Sent-From", "nginx-ingress-controller", "X-Real-IP", t.client.address, "X-Forwarded-For", t.client.chain,
	}
	if method.set() {
		body = append(body, edge.Line(method.at, "proxy_method", method.text))
		headers = append(headers, "X-Original-URI", "$request_uri", "X-Scheme", t.client.scheme)
	}
	for pair := range slices.Chunk(headers, 2) {
		body = append(body, edge.Line(at, "proxy_set_header", pair[0], pair[1]))
	}
	back := option("auth-request-redirect").or("$request_uri", at)
	body = slices.Concat(body, t.raw(back.at, "proxy_set_header X-Auth-Request-Redirect", back.text), clientHeaders(d.w.clientAuthority(), "proxy_set_header"))
	for _, line := range t.tuning(d.in) {
		if slices.Contains(authTuning, line.Name) {
			body = append(body, line)
		}
	}
	if key := option("auth-cache-key"); key.set() {
		body = append(body, edge.Setting(key.at, "auth-cache", key.text+" "+option("auth-cache-duration").or("200 202 401 5m", at).text))
	}
	if d.in.get("auth-url").set() {
		for _, n := range d.in.authHeaders {
			body = append(body, edge.Line(n.Pos, "proxy_set_header", n.Key, n.Value))
			d.mentions.scan(n.Value)
		}
		body = append(body, t.snippetOf(d.in, "auth-snippet")...)
	} else {
		body = append(body, t.snippets["global-auth-snippet"]...)
	}
	body = append(body, edge.Line(at, "proxy_pass", address.text))
	t.addHelper(d.w, d.location, edge.Block(at, []string{"location", "=", name}, body...))
}

// signIn gives the line that sends a client whom the server refuses to the page for signing in.
func (t *translator) signIn(d *draft, option func(string) value) directives {
	v := option("auth-signin")
	u, err := url.Parse(v.text)
	if !v.set() || err != nil {
		return nil
	}
	if param := option("auth-signin-redirect-param").or("rd", v.at).text; u.Query().Get(param) == "" {
		v.text += choose(len(u.Query()) == 0, "?", "&") + param + "=" + t.client.scheme + "://$http_host$escaped_request_uri"
	}
	d.mentions.scan(v.text)
	name := "@signin_" + digest(d.in.key, v.text)
	body := slices.Concat(directives{edge.Line(v.at, "add_header", "Set-Cookie", "$auth_cookie")}, t.cors(d.in), t.raw(v.at, "return 302", v.text))
	t.addHelper(d.w, nil, edge.Block(v.at, []string{"location", name}, body...))
	return directives{edge.Line(v.at, "error_page", "401", "=", name)}
}

// rateLimits gives the lines of the limit annotations, and declares their zones.
func (t *translator) rateLimits(in *ingress) (lines directives) {
	if in == nil {
		return nil
	}
	zone := func(at source.Pos, directive, suffix string, rate ...string) string {
		name := strings.ReplaceAll(in.key, "/", "_") + "_" + suffix
		t.declare(name, edge.Line(at, directive, append([]string{t.limitKey(in), "zone=" + name + ":5m"}, rate...)...))
		return name
	}
	if v := in.get("limit-connections"); v.number() > 0 {
		lines = append(lines, edge.Line(v.at, "limit_conn", zone(v.at, "limit_conn_zone", "conn"), strconv.Itoa(v.number())))
	}
	for _, unit := range []string{"s", "m"} {
		if v := in.get("limit-rp" + unit); v.number() > 0 {
			name := zone(v.at, "limit_req_zone", "rp"+unit, "rate="+strconv.Itoa(v.number())+"r/"+unit)
			lines = append(lines, edge.Line(v.at, "limit_req", "zone="+name, "burst="+strconv.Itoa(v.number()*t.with(in, "limit-burst-multiplier").number()), "nodelay"))
		}
	}
	for _, name := range []string{"limit-rate-after", "limit-rate"} {
		if v := t.option(in, name); v.number() > 0 {
			lines = append(lines, edge.Line(v.at, edge.DirectiveOf(name), strconv.Itoa(v.number())+"k"))
		}
	}
	for _, name := range []string{"global-rate-limit", "global-rate-limit-window", "global-rate-limit-key", "global-rate-limit-ignored-cidrs"} {
		if v := in.get(name); v.set() {
			lines = append(lines, edge.Setting(v.at, name, v.text))
		}
	}
	return lines
}

// limitKey gives what the limits of an Ingress count by, which is empty for an address that is exempt.
func (t *translator) limitKey(in *ingress) string {
	key, exempt := t.key("limit-conn-zone-variable").text, in.either("limit-allowlist", "limit-whitelist")
	if !exempt.set() {
		return key
	}
	return t.lookupAt(exempt.at, in.key, "limit", t.membership("$remote_addr", exempt, parseNetworks(exempt.text)), key, "1", "")
}
