package ingressnginx

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
)

// optionalSizes are the sizes that the template leaves out if nginx would not take them.
var optionalSizes = []struct {
	name, directive string
	form            form
}{
	{"proxy-body-size", "client_max_body_size", byteCount},
	{"client-body-buffer-size", "client_body_buffer_size", bufferSize},
	{"proxy-max-temp-file-size", "proxy_max_temp_file_size", byteCount},
}

var timeouts = []string{"proxy-connect-timeout", "proxy-send-timeout", "proxy-read-timeout"}

// tuning gives the lines that say how the requests of an Ingress, which may be nil, are proxied.
func (t *translator) tuning(in *ingress) directives {
	if in == nil {
		return t.plainTuning
	}
	if in.tuning == nil {
		in.tuning = t.plainTuning
		if differ(in, nil, []string{"proxy-", "client-body-"}) {
			in.tuning = t.tune(in)
		}
	}
	return in.tuning
}

func (t *translator) tune(in *ingress) (lines directives) {
	add := func(directive string, v value, words ...string) {
		if v.set() {
			lines = append(lines, t.raw(v.at, directive, strings.Join(words, " "))...)
		}
	}
	for _, s := range optionalSizes {
		if v := choose(s.name == "client-body-buffer-size", in.get(s.name), t.option(in, s.name)); v.set() && s.form.fits(v.text) {
			add(s.directive, v, v.text)
		}
	}
	for _, name := range timeouts {
		v := t.option(in, name)
		add(edge.DirectiveOf(name), v, strings.TrimPrefix(v.text, "+")+"s")
	}
	for _, name := range []string{
		"proxy-buffering", "proxy-buffer-size", "proxy-busy-buffers-size", "proxy-request-buffering", "proxy-http-version",
		"proxy-cookie-domain", "proxy-cookie-path", "proxy-next-upstream-timeout", "proxy-next-upstream-tries",
	} {
		add(edge.DirectiveOf(name), t.option(in, name), t.option(in, name).text)
	}
	count, each := t.option(in, "proxy-buffers-number"), t.option(in, "proxy-buffer-size")
	add("proxy_buffers", choose(count.node != nil, count, each), count.text, each.text)
	retry := t.option(in, "proxy-next-upstream")
	always := t.key("retry-non-idempotent").on() && !strings.Contains(retry.text, "non_idempotent")
	add("proxy_next_upstream", retry, retry.text, choose(always, "non_idempotent", ""))
	return lines
}

// proxying gives the lines of a location that shape its request to the backend, less those that it inherits.
// Beside a snippet it has them all, so that nginx finds the same duplicates as in the controller's config.
func (t *translator) proxying(d *draft) (lines directives) {
	full := len(d.snippet) > 0 || !d.w.inherits
	tuning := t.tuning(d.in)
	for _, line := range tuning {
		inherited := named(t.hoisted, line.Name)
		if (full || inherited == nil || !same(inherited, line)) && (d.target.ready || len(d.snippet) > 0 || line.Name == "client_max_body_size") {
			lines = append(lines, line)
		}
	}
	if inherited := named(t.hoisted, "client_max_body_size"); inherited != nil && !full && named(tuning, inherited.Name) == nil {
		lines = append(lines, edge.Line(d.in.get("proxy-body-size").at, inherited.Name, "1m"))
	}
	if !d.target.ready {
		return lines
	}
	if headers, own := t.backendHeaders(d); own || full || named(t.hoisted, "proxy_set_header") == nil {
		lines = append(lines, headers...)
	}
	if v := d.in.get("http2-push-preload"); v.on() {
		lines = append(lines, edge.Setting(v.at, "http2-push-preload", "true"))
	}
	if v := t.option(d.in, "use-port-in-redirects"); v.on() && d.in != nil {
		lines = append(lines, edge.Line(v.at, "port_in_redirect", "on"))
	}
	return slices.Concat(lines, t.backendTLS(d.in, false), t.protocolLines(d.in))
}

// setHeader gives the directive with which an Ingress sets headers. The controller takes only capitals for gRPC here.
func setHeader(in *ingress) string {
	protocol := in.get("backend-protocol").text
	return choose(protocol == "GRPC" || protocol == "GRPCS", "grpc_set_header", "proxy_set_header")
}

// backendHeaders gives all the headers that a location sets, and reports whether they differ from the common ones.
func (t *translator) backendHeaders(d *draft) (lines directives, own bool) {
	directive := setHeader(d.in)
	if !differ(d.in, nil, []string{"backend-protocol", "upstream-vhost", "connection-proxy-header", "x-forwarded-prefix"}) && d.sent == nil && d.w.clientAuthority() == nil {
		return t.headers, false
	}
	replacements := map[string]value{"Host": d.in.get("upstream-vhost"), "Connection": d.in.get("connection-proxy-header")}
	lines = slices.Clone(t.headers)
	for i, line := range lines {
		if v := replacements[line.Args[0]]; v.set() {
			lines[i], own = edge.Line(v.at, directive, line.Args[0], v.text), true
			delete(replacements, line.Args[0]) // A header of proxy-set-headers is sent beside it.
		} else if directive != line.Name {
			lines[i], own = edge.Line(line.Pos, directive, line.Args...), true
		}
	}
	lines = slices.Concat(lines, clientHeaders(d.w.clientAuthority(), directive), d.sent)
	if v := d.in.get("x-forwarded-prefix"); v.set() && d.rewrites().set() {
		lines = append(lines, edge.Line(v.at, directive, "X-Forwarded-Prefix", v.text))
		if strings.Contains(v.text, "$") { // Its captures must outlive the map that finds the host.
			d.mentions.scan("$best_http_host")
		}
	}
	return lines, own || len(lines) > len(t.headers)
}

// protocolLines gives what gRPC and FastCGI backends need.
func (t *translator) protocolLines(in *ingress) (lines directives) {
	protocol := in.get("backend-protocol")
	if setHeader(in) == "grpc_set_header" && t.release.has(grpcTimeouts) {
		for _, name := range timeouts {
			v := t.option(in, name)
			lines = append(lines, edge.Line(v.at, strings.Replace(edge.DirectiveOf(name), "proxy", "grpc", 1), v.text+"s"))
		}
	}
	if protocol.text == "FCGI" {
		lines = append(lines, stock(protocol.at, "fastcgi_params")...)
	}
	if v := in.get("fastcgi-index"); v.set() {
		lines = append(lines, edge.Line(v.at, "fastcgi_index", v.text))
	}
	if in != nil {
		for _, n := range in.fastCGIParams {
			lines = append(lines, edge.Line(n.Pos, "fastcgi_param", n.Key, n.Value))
		}
	}
	return lines
}

func (t *translator) mirror(d *draft) directives {
	target := d.in.get("mirror-target")
	if !target.set() {
		return nil
	}
	name, host, body := "/_mirror-"+digest(d.in.key), d.in.get("mirror-host"), t.with(d.in, "mirror-request-body")
	fixed, _, _ := strings.Cut(target.text, "$")
	if u := absoluteURL(fixed); u != nil {
		host = host.or(u.Hostname(), target.at)
	}
	if !host.set() { // The controller then writes no location, and the copy goes to the host's root.
		return directives{edge.Setting(target.at, "mirror-target", target.text)}
	}
	t.addHelper(d.w, d.location, edge.Block(target.at, []string{"location", "=", name},
		edge.Line(target.at, "internal"), edge.Line(host.at, "proxy_set_header", "Host", host.text), edge.Line(target.at, "proxy_pass", target.text)))
	return directives{edge.Line(target.at, "mirror", name), edge.Line(body.at, "mirror_request_body", body.text)}
}

// modSecurity marks the requests that the firewall sees.
func (t *translator) modSecurity(in *ingress) directives {
	v := t.option(in, "enable-modsecurity")
	if !v.on() {
		return nil
	}
	return directives{edge.Unknown(v.at, "what ModSecurity does to a request is not modelled", v.node,
		in.get("enable-owasp-core-rules").node, in.get("modsecurity-snippet").node, in.get("modsecurity-transaction-id").node,
		t.key("enable-owasp-modsecurity-crs").node, t.key("modsecurity-snippet").node)}
}
