package ingressnginx

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// http gives the body of the http block.
func (t *translator) http(all []*ingress) directives {
	t.declared, t.mentions, t.snippets = map[string]bool{}, mentions{}, map[string]directives{}
	for name, v := range t.config {
		if t.keys[name].role == modelled {
			t.mentions.scan(v.text)
		}
		if strings.HasSuffix(name, "-snippet") && t.keys[name].role == modelled && name != "modsecurity-snippet" {
			t.snippets[name] = t.parseSnippet(t.Controller.ConfigOwner, v.node)
		}
	}
	t.client, t.listens, t.hsts = t.describeClient(), t.listen(), t.strictTransport()
	t.headers, t.plainTuning = t.commonHeaders(), t.tune(nil)
	body := slices.Concat(t.variables(), t.realIP(), t.tuned(), t.answering(), t.blocking(), t.globalErrorPages(), t.snippets["http-snippet"])
	t.hoist(body)
	body, t.outer = t.lowerHTTP(append(body, t.hoisted...))

	var redirects, servers directives
	taken := map[string]bool{}
	hosts := slices.Sorted(maps.Keys(t.servers))
	for _, host := range hosts {
		redirects = append(redirects, t.wwwServer(t.servers[host], taken)...)
	}
	for _, host := range hosts {
		servers = append(servers, t.serverBlocks(t.servers[host], taken)...)
	}
	servers = append(servers, t.doubtfulServers(all)...)
	return slices.Concat(body, t.doubts, t.declarations, redirects, servers)
}

func (t *translator) listen(options ...string) (lines directives) {
	at, ipv4Only := t.Controller.Pos, t.key("disable-ipv6")
	secure := append([]string{"ssl"}, options...)
	if len(options) > 0 && t.key("use-http2").on() && !t.hasHTTP2Directive() {
		secure = append(secure, "http2")
	}
	for _, address := range []string{"", "[::]:"} {
		if address == "" || !ipv4Only.on() {
			lines = append(lines, edge.Line(at, "listen", append([]string{address + "80"}, options...)...), edge.Line(at, "listen", append([]string{address + "443"}, secure...)...))
		}
	}
	return lines
}

func (t *translator) hasHTTP2Directive() bool { return t.nginx.AtLeast(catalog.V(1, 25, 1)) }

// variables declares those that all locations use.
func (t *translator) variables() directives {
	keepalive, generate := t.key("upstream-keepalive-connections"), t.key("generate-request-id")
	return directives{
		mapBlock(keepalive.at, "$http_upgrade", "$connection_upgrade", "upgrade", "", choose(keepalive.number() > 0, "", "close")),
		mapBlock(generate.at, "$http_x_request_id", "$req_id", "$http_x_request_id", "", choose(generate.on(), "$request_id", "")),
		// It stands for the DNS of the cluster, which a pass with a variable needs.
		edge.Line(t.Controller.Pos, "resolver", "127.0.0.1", "valid=30s"),
	}
}

// A tunable is a key that becomes one directive of the http block.
type tunable struct {
	key, directive string
	// unit follows the value. With "on", the value is a switch.
	unit string
	// when is a switch without which it is left out.
	when string
}

var tunables = []tunable{
	{"keep-alive", "keepalive_timeout", "s", ""}, {"keep-alive-requests", "keepalive_requests", "", ""},
	{"client-header-buffer-size", "client_header_buffer_size", "", ""}, {"client-header-timeout", "client_header_timeout", "s", ""},
	{"large-client-header-buffers", "large_client_header_buffers", "", ""}, {"client-body-buffer-size", "client_body_buffer_size", "", ""},
	{"client-body-timeout", "client_body_timeout", "s", ""}, {"http2-max-concurrent-streams", "http2_max_concurrent_streams", "", ""},
	{"enable-underscores-in-headers", "underscores_in_headers", "on", ""}, {"ignore-invalid-headers", "ignore_invalid_headers", "on", ""},
	{"limit-req-status-code", "limit_req_status", "", ""}, {"limit-conn-status-code", "limit_conn_status", "", ""},
	{"default-type", "default_type", "", ""}, {"server-tokens", "server_tokens", "on", ""},
	{"use-gzip", "gzip", "on", "use-gzip"}, {"gzip-level", "gzip_comp_level", "", "use-gzip"},
	{"gzip-min-length", "gzip_min_length", "", "use-gzip"}, {"gzip-types", "gzip_types", "", "use-gzip"},
	{"ssl-protocols", "ssl_protocols", "", ""}, {"ssl-early-data", "ssl_early_data", "on", ""}, {"ssl-session-tickets", "ssl_session_tickets", "on", ""},
	{"ssl-session-timeout", "ssl_session_timeout", "", "ssl-session-cache"}, {"ssl-buffer-size", "ssl_buffer_size", "", ""},
	{"ssl-ecdh-curve", "ssl_ecdh_curve", "", ""},
}

// tuned gives the lines of the keys that need no thought.
func (t *translator) tuned() (lines directives) {
	for _, row := range tunables {
		if v := t.key(row.key); row.when == "" || t.key(row.when).on() {
			lines = append(lines, t.raw(v.at, row.directive, choose(row.unit == "on", onOrOff(v), v.text+row.unit))...)
		}
	}
	if v := t.key("use-gzip"); v.on() {
		lines = append(lines, edge.Line(v.at, "gzip_proxied", "any"), edge.Line(v.at, "gzip_vary", "on"))
		if v := t.key("gzip-disable"); v.set() {
			lines = append(lines, edge.Line(v.at, "gzip_disable", v.text))
		}
	}
	if v := t.key("grpc-buffer-size-kb"); v.number() > 0 {
		lines = append(lines, edge.Line(v.at, "grpc_buffer_size", v.text+"k"))
	}
	if v := t.key("use-http2"); v.on() && t.hasHTTP2Directive() {
		lines = append(lines, edge.Line(v.at, "http2", "on"))
	}
	if v := t.key("ssl-session-cache-size"); t.key("ssl-session-cache").on() {
		lines = append(lines, t.raw(v.at, "ssl_session_cache", "shared:SSL:"+v.text)...)
	}
	if v := t.key("ssl-ciphers"); v.set() {
		lines = append(lines, edge.Line(v.at, "ssl_ciphers", v.text), edge.Line(v.at, "ssl_prefer_server_ciphers", "on"))
	}
	for _, name := range slices.Sorted(maps.Keys(t.config)) {
		isNoted := t.keys[name].role == noted || name == "upstream-keepalive-connections"
		if v := t.config[name]; isNoted && v.text != t.keys[name].fallback && v.text != "false" {
			lines = append(lines, edge.Setting(v.at, name, v.text))
		}
	}
	if v := t.key("plugins"); v.set() {
		t.doubts = append(t.doubts, edge.Unknown(v.at, "Lua plugins are not modelled", v.node))
	}
	return append(lines, t.certificateLines(t.flag("default-ssl-certificate", "").at, t.defaultSecret())...)
}

// answering gives the lines that shape every answer.
func (t *translator) answering() directives {
	at := t.Controller.Pos
	lines := append(stock(at, "mime.types"), edge.Line(at, "port_in_redirect", "off"))
	if v := t.key("relative-redirects"); v.on() {
		lines = append(lines, edge.Line(v.at, "absolute_redirect", "off"))
	}
	if v := t.key("server-tokens"); !v.on() {
		lines = append(lines, remark(v.at, syntax.AnonymousRemark, "remove_header", "Server"))
	} else if v := t.key("allow-backend-server-header"); v.on() {
		lines = append(lines, edge.Line(v.at, "proxy_pass_header", "Server"))
	}
	hidden := t.key("hide-headers")
	for _, name := range split(hidden.text) {
		lines = append(lines, t.raw(hidden.at, "proxy_hide_header", name)...)
	}
	for _, n := range t.headerMap("add-headers") {
		lines = append(lines, edge.Line(n.Pos, setHeaders, n.Key+": "+n.Value))
		t.mentions.scan(n.Value)
	}
	return lines
}

// stock gives the directives of a file that comes with nginx.
func stock(at source.Pos, file string) directives {
	lines, _ := syntax.ParseText(source.Text{Data: syntax.StockText(file), Lines: []source.Pos{at}}) // It has no errors.
	return lines
}

func (t *translator) strictTransport() *header {
	on, age := t.key("hsts"), t.key("hsts-max-age")
	if !on.on() {
		return nil
	}
	text := "max-age=" + t.Literal(age.text) + choose(t.key("hsts-include-subdomains").on(), "; includeSubDomains", "") + choose(t.key("hsts-preload").on(), "; preload", "")
	at := on.at
	for _, name := range []string{"hsts-preload", "hsts-include-subdomains", "hsts-max-age"} {
		at = choose(t.key(name).node != nil, t.key(name).at, at)
	}
	return &header{name: "Strict-Transport-Security", text: text, at: at}
}

// blockLists are the keys that refuse requests by a header.
var blockLists = []struct{ key, subject, variable string }{
	{"block-user-agents", "$http_user_agent", "$block_ua"}, {"block-referers", "$http_referer", "$block_ref"},
}

// blocking gives the lines of the http block for the block lists.
func (t *translator) blocking() (lines directives) {
	networks := t.key("block-cidrs")
	for _, network := range split(networks.text) {
		lines = append(lines, t.raw(networks.at, "deny", network)...)
	}
	for _, list := range blockLists {
		if v := t.key(list.key); v.set() {
			table := mapBlock(v.at, list.subject, list.variable, "0")
			for _, entry := range split(v.text) {
				table.Block = append(table.Block, t.raw(v.at, entry, "1")...)
			}
			lines = append(lines, table)
		}
	}
	return lines
}

// blocked gives the lines of a server for the block lists.
func (t *translator) blocked() (lines directives) {
	for _, list := range blockLists {
		if v := t.key(list.key); v.set() {
			lines = append(lines, edge.If(v.at, []string{list.variable}, edge.Line(v.at, "return", "403")))
		}
	}
	return lines
}

// statuses gives the codes of a list that can have an error page.
func statuses(list value) (codes []string) {
	for _, item := range split(list.text) {
		if code, _ := strconv.Atoi(item); 300 <= code && code < 600 && !slices.Contains(codes, strconv.Itoa(code)) {
			codes = append(codes, strconv.Itoa(code))
		}
	}
	return codes
}

func (t *translator) globalErrorPages() directives {
	v := t.key("custom-http-errors")
	if len(statuses(v)) > 0 {
		t.mentions.scan(errorVariables)
	}
	return errorPages(v, t.fallback, !t.key("disable-proxy-intercept-errors").on())
}

// hoist finds the lines of a plain location that the http block can hold, beside those that it has.
func (t *translator) hoist(http directives) {
	for _, d := range t.plainTuning {
		if spec, _ := catalog.Lookup(d.Name, catalog.HTTP); named(http, d.Name) == nil && spec != nil && spec.Default(t.nginx) != nil {
			t.hoisted = append(t.hoisted, d)
		}
	}
	if named(http, "proxy_set_header") == nil {
		t.hoisted = append(t.hoisted, t.headers...)
	}
}

// unhoist gives a block back nginx's defaults in the place of the hoisted lines that it does not set.
func (t *translator) unhoist(at source.Pos, body directives) directives {
	for _, d := range t.hoisted {
		spec, _ := catalog.Lookup(d.Name, catalog.HTTP)
		fallback := choose(d.Name == "proxy_set_header", []string{"Host", "$proxy_host"}, spec.Default(t.nginx))
		if named(body, d.Name) == nil && spec.Canonical(d.Args) != spec.Canonical(fallback) {
			body = append(slices.Clip(body), edge.Line(at, d.Name, fallback...))
		}
	}
	return body
}

// besideHost names the server that holds the marks of what runs beside the HTTP servers.
const besideHost = "streams.invalid"

// doubtfulServers gives the servers that exist only to be unknown.
func (t *translator) doubtfulServers(all []*ingress) (servers directives) {
	const reason = "what runs beside the HTTP servers is not modelled"
	marks := t.hostDoubts
	for _, name := range slices.Sorted(maps.Keys(t.config)) {
		if v := t.config[name]; t.keys[name].role == beside {
			marks[besideHost] = append(marks[besideHost], edge.Unknown(v.at, reason, v.node))
		}
	}
	for _, in := range all {
		if v := in.get("stream-snippet"); v.set() {
			marks[besideHost] = append(marks[besideHost], edge.Unknown(v.at, reason, v.node))
		}
	}
	for _, host := range slices.Sorted(maps.Keys(marks)) {
		if at := marks[host][0].Pos; t.servers[host] == nil {
			servers = append(servers, edge.Block(at, []string{"server"}, slices.Concat(t.listens, directives{edge.Line(at, "server_name", host)}, marks[host])...))
		}
	}
	return servers
}
