package ingressnginx

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
)

// A client holds, as nginx text, what the controller's Lua concludes of a request.
type client struct {
	scheme, host, port string
	// ownScheme is the scheme but for the PROXY protocol, and rawPort the port before that of HTTPS becomes 443.
	ownScheme, rawPort string
	// address is X-Real-IP, and chain X-Forwarded-For.
	address, chain string
}

// preferring gives a header if the controller trusts it and it is there, and else some text.
func (t *translator) preferring(header, otherwise string) string {
	v := t.key("use-forwarded-headers")
	if !v.on() {
		return otherwise
	}
	return t.lookupAt(v.at, "", variableSuffix(header), headerVariable(header), headerVariable(header), "", otherwise)
}

// listenPorts gives the ports of the pod, which a client does not see but $server_port does.
func (t *translator) listenPorts() (plain, secure string) {
	return t.flag("http-port", "80").text, choose(t.passthrough, t.flag("ssl-passthrough-proxy-port", "442"), t.flag("https-port", "443")).text
}

// byScheme gives a port for each scheme.
func (t *translator) byScheme(plain, secure string) string {
	if plain == "80" && secure == "443" {
		return "$server_port"
	}
	return t.lookup("port", "$scheme", plain, "https", secure)
}

func (t *translator) describeClient() client {
	forwarded, proxied := t.key("use-forwarded-headers"), t.key("use-proxy-protocol")
	plain, secure := t.listenPorts()
	ownPlain := choose(proxied.on(), "80", plain)
	c := client{host: "$http_host", port: t.byScheme(ownPlain, "443"), address: "$remote_addr"}
	c.ownScheme = t.preferring("X-Forwarded-Proto", "$scheme")
	c.scheme, c.rawPort = c.ownScheme, t.preferring("X-Forwarded-Port", t.byScheme(ownPlain, choose(proxied.on(), "443", secure)))
	if forwarded.on() {
		c.port = choose(secure == "443", c.rawPort, t.lookupAt(forwarded.at, "", "pass_port", c.rawPort, c.rawPort, secure, "443"))
		c.host = t.lookupAt(forwarded.at, "", "forwarded_host", "$http_x_forwarded_host", "$http_x_forwarded_host", "", "$http_host", "~^([^,]*),", "$1")
		if proxied.on() {
			c.scheme = t.lookupAt(proxied.at, "", "scheme", "$scheme", c.ownScheme, "https", "https")
		}
	}
	if t.hidesClient() && !forwarded.on() && !t.key("enable-real-ip").on() {
		c.address = t.lookupAt(t.flag("enable-ssl-passthrough", "").at, "", "client", "$scheme", "$remote_addr", "https", "127.0.0.1")
	}
	c.chain = c.address
	if v := t.key("compute-full-forwarded-for"); v.on() && forwarded.on() {
		c.chain = t.lookupAt(v.at, "", "forwarded_for", "$http_x_forwarded_for", "$http_x_forwarded_for, $realip_remote_addr", "", "$realip_remote_addr")
	}
	return c
}

// hidesClient reports whether nginx gets TLS connections from the controller's own proxy, and takes that for the client.
func (t *translator) hidesClient() bool { return t.passthrough && !t.key("use-proxy-protocol").on() }

// readsChain gives the switch, on or not, by which the client's address comes from a header.
func (t *translator) readsChain() value {
	forwarded := t.key("use-forwarded-headers")
	if t.key("use-proxy-protocol").on() {
		return choose(t.release.has(forwardedChain), forwarded, value{})
	}
	return choose(forwarded.on(), forwarded, t.key("enable-real-ip"))
}

// realIP gives the lines that find the client behind proxies. A load balancer that speaks the PROXY protocol
// is left out, with the protocol: the address that it passes on is that of the connection here.
func (t *translator) realIP() (lines directives) {
	proxied, header := t.key("use-proxy-protocol"), t.key("forwarded-for-header")
	if proxied.on() {
		t.Assume(proxied.at, "clients reach the controller through a load balancer that adds the PROXY protocol, and that proxy-real-ip-cidr trusts")
		lines = append(lines, edge.Setting(proxied.at, "proxy_protocol", "on"))
	}
	cause := t.readsChain()
	if !cause.on() {
		return lines
	}
	lines = slices.Concat(lines, t.raw(choose(header.node != nil, header.at, cause.at), "real_ip_header", header.text),
		directives{edge.Line(cause.at, "real_ip_recursive", "on")})
	trusted := t.key("proxy-real-ip-cidr")
	for _, network := range split(trusted.text) {
		lines = append(lines, t.raw(choose(trusted.node != nil, trusted.at, cause.at), "set_real_ip_from", network)...)
	}
	return lines
}

// commonHeaders gives the headers that every backend is sent.
func (t *translator) commonHeaders() (lines directives) {
	at, c := t.Controller.Pos, t.client
	add := func(v value, name, text string) {
		lines = append(lines, edge.Line(v.at, "proxy_set_header", name, text))
	}
	for pair := range slices.Chunk([]string{
		"Host", c.host, "Upgrade", "$http_upgrade", "Connection", "$connection_upgrade", "X-Request-ID", "$req_id",
		"X-Real-IP", c.address, "X-Forwarded-For", c.chain, "X-Forwarded-Host", c.host, "X-Forwarded-Port", c.port,
		"X-Forwarded-Proto", c.scheme, "X-Forwarded-Scheme", c.scheme, "X-Scheme", c.scheme, "Proxy", "",
	}, 2) {
		add(value{at: at}, pair[0], pair[1])
	}
	if v := t.key("proxy-add-original-uri-header"); v.on() {
		add(v, "X-Original-URI", "$request_uri")
	}
	chain := t.key("forwarded-for-header")
	add(chain, "X-Original-Forwarded-For", headerVariable(chain.text))
	if v := t.key("forwarded-host-header"); t.release.has(forwardedChain) {
		add(v, "X-Original-Forwarded-Host", headerVariable(v.text))
		if t.key("use-forwarded-headers").on() && t.key("use-proxy-protocol").on() {
			name := t.key("forwarded-for-proxy-protocol-header")
			trusted := t.membership("$realip_remote_addr", t.key("proxy-real-ip-cidr"), split(t.key("proxy-real-ip-cidr").text))
			add(name, name.text, t.lookup("proxied_for", trusted, "$realip_remote_addr", "1", headerVariable(chain.text)))
		}
	}
	for _, n := range t.headerMap("proxy-set-headers") {
		add(valueOf(n), n.Key, n.Value)
		t.mentions.scan(n.Value)
	}
	return lines
}

// membership gives a variable that is 1 for an address in some networks, and else 0.
func (t *translator) membership(address string, cause value, networks []string) string {
	name := "$listed_" + digest(append([]string{address}, networks...)...)
	body := directives{edge.Line(cause.at, "default", "0")}
	for _, network := range networks {
		body = append(body, edge.Line(cause.at, network, "1"))
	}
	t.declare(name, edge.Block(cause.at, []string{"geo", address, name}, body...))
	return name
}

// withoutSlash gives the target of the request without one final slash.
func (t *translator) withoutSlash() string {
	return t.lookup("target", "$request_uri", "$request_uri", "~^(.*)/$", "$1")
}

// toHTTPS gives the if that redirects the plain requests of a location, or nothing.
func (t *translator) toHTTPS(l *location, c *certificate) directives {
	in := l.steering()
	if in == nil || isUnder(l.path, t.key("no-tls-redirect-locations")) {
		return nil
	}
	cause := t.option(in, "force-ssl-redirect")
	if !cause.on() {
		if cause = t.option(in, "ssl-redirect"); !cause.on() || c == nil {
			return nil
		} else if cause.node == nil {
			cause.at = c.at
		}
	}
	to := "https://" + t.lookup("redirect_host", t.client.host, t.client.host, "~^([^:]*):", "$1")
	if t.option(in, "use-port-in-redirects").on() {
		to += ":" + t.flag("https-port", "443").text
	}
	if t.option(in, "preserve-trailing-slash").on() {
		to += "$request_uri"
	} else {
		to += t.withoutSlash()
	}
	return directives{edge.If(cause.at, []string{t.client.scheme, "=", "http"}, edge.Line(cause.at, "return", t.key("http-redirect-code").text, to))}
}

// isUnder reports whether the path of a location starts with one that a key lists.
func isUnder(path string, list value) bool {
	return slices.ContainsFunc(split(list.text), func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}

// toWWW gives where a server of from-to-www-redirect sends its requests.
func (t *translator) toWWW(host string) string {
	port := ""
	if secure := t.flag("https-port", "443").text; t.release.has(portInWWW) {
		port = ":" + t.preferring("X-Forwarded-Port", t.byScheme(t.listenPorts()))
	} else if secure != "443" {
		port = ":" + secure
	}
	return t.client.ownScheme + "://" + t.Literal(host) + port + t.withoutSlash()
}
