package ingressnginx

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/strset/pcre"
)

// A draft is one location as it is being written.
type draft struct {
	*location
	w  *site
	at source.Pos
	// target is the upstream that gets its requests. It is not ready if nginx answers by itself.
	target *upstream
	// standby is the upstream of the default-backend annotation, or nil.
	standby *upstream
	// snippet is that of the Ingress, and then that of the ConfigMap.
	snippet  directives
	mentions mentions
	// sent are the headers that its backend gets beside the common ones.
	sent directives
}

func (l *location) claimNode() *kube.Node {
	if l.claim == nil {
		return nil
	}
	return l.claim.node
}

// enlist tells the routes of a location where their requests arrive.
func (l *location) enlist(block *syntax.Directive) {
	routes := l.guests
	if l.claim != nil {
		routes = append(slices.Clip(routes), l.claim.route)
	}
	for _, r := range routes {
		if r != nil {
			r.Locations = append(r.Locations, block)
		}
	}
}

func (t *translator) locationBlock(w *site, l *location) *syntax.Directive {
	words := []string{"location", l.path}
	if w.regex.set() {
		words = []string{"location", "~*", "^" + l.path}
	} else if l.exact {
		words = []string{"location", "=", l.path}
	}
	body := t.locationBody(w, l)
	if l.claim == nil && l.in != nil {
		body = t.doubtRoot(w, l, body)
	}
	block := edge.Block(cmp.Or(l.at(), w.at), words, slices.Concat(l.doubts, body)...)
	l.enlist(block)
	return block
}

func (t *translator) locationBody(w *site, l *location) directives {
	d := &draft{location: l, w: w, at: cmp.Or(l.at(), w.at), target: l.upstream, mentions: mentionsOf(l.in).with(w.mentions)}
	outer := w.outer.withHSTS(t)
	marks := slices.Concat(t.modSecurity(l.in), t.unfilledMarks(l.in), l.upstream.doubts)
	if l.in != nil {
		marks = append(marks, l.in.doubts...)
		if l.in.denial != nil {
			body := append(t.identity(d), edge.Line(l.in.denial.Pos, "return", "503"))
			return append(marks, t.lowerBody(choose(w.inherits, t.unhoist(d.at, body), body), outer)...)
		}
	}
	t.chooseTarget(d)
	d.snippet = slices.Concat(t.snippetOf(l.in, "configuration-snippet"), t.snippets["location-snippet"])
	gate := slices.Concat(t.addresses(d), t.authentication(d), t.rateLimits(l.in), t.mirror(d))
	pass, balance := t.pass(d, len(gate) > 0)
	cors := t.cors(l.in)
	if named(pass, "try_files") != nil && len(d.snippet) == 0 {
		cors = t.flatCORS(l.in)
	}
	script := slices.Concat(cors, d.snippet, t.customHeaders(l.in), t.redirect(d), t.errorPages(d), t.rewrite(d))
	body := t.lowerBody(slices.Concat(t.identity(d), gate, t.proxying(d), script, pass), t.withAffinity(d, outer))
	return append(marks, afterScript(withoutExceptions(body), slices.Concat(t.settled(d), t.toHTTPS(l, w.served), balance))...)
}

// chooseTarget falls back on the default-backend annotation where the Service has no endpoints.
func (t *translator) chooseTarget(d *draft) {
	if v := d.in.get("default-backend"); v.set() && d.target != t.fallback && !d.target.removed {
		if b, ok := t.firstPort(v.at, d.in.namespace, v.text); ok {
			d.standby = &upstream{name: "custom-default-backend-" + b.Namespace + "-" + b.Name, backend: b, ready: true}
		}
	}
	switch {
	case d.target.removed:
		d.target = &upstream{name: d.target.name}
	case !d.target.ready && d.standby != nil:
		d.target, d.sent = d.standby, errorHeaders(d.in.get("default-backend"), "503")
		d.mentions.scan(errorVariables)
	}
}

// pass gives the content of a location, and what the balancer does before the access phase.
func (t *translator) pass(d *draft, gated bool) (content, balance directives) {
	u := d.target
	switch {
	case u == t.fallback && !u.ready && (gated || len(d.snippet) > 0 || !d.w.inherits || t.key("block-cidrs").set() || t.snippets["http-snippet"] != nil):
		// The controller's own backend answers only after the access phase.
		return choose(named(d.snippet, "try_files") != nil, nil, directives{edge.Line(d.at, "root", "/nonexistent"), edge.Line(d.at, "try_files", "/.", "=404")}), nil
	case u == t.fallback && !u.ready:
		return nil, directives{edge.Line(d.at, "return", "404")}
	case !u.ready:
		if d.claim != nil && d.path != "/" && strings.HasSuffix(d.claim.text, "/") {
			// No request gets this far, but only a location that passes makes nginx add a missing slash.
			content = directives{edge.Line(d.at, "proxy_pass", "http://127.0.0.1:1")}
		}
		return content, directives{edge.Line(cmp.Or(d.claimNode().Get("backend").At(), d.at), "return", "503")}
	}
	to, at := t.Upstream(u.backend), cmp.Or(choose(u == d.upstream, d.claimNode().Get("backend", "service", "name").At(), source.Pos{}), u.backend.Pos)
	content = t.balancing(u)
	if d.standby != nil && d.standby != u { // It answers while the Service has no ready pod.
		content = append(content, edge.Setting(d.in.get("default-backend").at, "default_backend", d.standby.backend.Namespace+"/"+d.standby.backend.Name))
	}
	if u.canary != nil {
		content = append(content, u.canary.doubts...)
	}
	if c := canaryOf(u); c != nil {
		if to = t.chooseCanary(c.creator, to, t.Upstream(c.backend)); strings.HasPrefix(to, "$") {
			// A map with a regex clears the captures, so it must run before the rewrite.
			balance, to = directives{set(c.creator.get("canary").at, "$chosen_upstream", to)}, "$chosen_upstream"
		}
	}
	protocol := d.in.get("backend-protocol")
	directive, scheme := passOf(choose(u == t.fallback, "", protocol.text))
	if scheme != "http://" {
		at = protocol.at
	}
	content = append(content, edge.Line(at, directive, scheme+to))
	return append(content, t.proxyRedirect(d.in, strings.Contains(scheme+to, "$") || directive != "proxy_pass")...), balance
}

func passOf(protocol string) (directive, scheme string) {
	switch protocol = strings.ToLower(protocol); protocol {
	case "auto_http":
		return "proxy_pass", "$scheme://"
	case "https":
		return "proxy_pass", "https://"
	case "grpc", "grpcs":
		return "grpc_pass", protocol + "://"
	case "fcgi":
		return "fastcgi_pass", ""
	}
	return "proxy_pass", "http://"
}

// proxyRedirect leaves out "default" where nginx would refuse it. It replaces only the name of the controller's upstream.
func (t *translator) proxyRedirect(in *ingress, noDefault bool) directives {
	from, to := t.option(in, "proxy-redirect-from"), t.option(in, "proxy-redirect-to")
	switch {
	case from.text == "off" || from.text == "default" && !noDefault:
		return directives{edge.Line(from.at, "proxy_redirect", from.text)}
	case from.text == "default" || to.text == "off":
		return nil
	}
	return t.raw(from.at, "proxy_redirect", from.text, to.text)
}

// redirect gives the lines of the redirect annotations.
func (t *translator) redirect(d *draft) (lines directives) {
	in := d.steering()
	if v := in.get("relative-redirects"); v.on() {
		lines = append(lines, edge.Line(v.at, "absolute_redirect", "off"))
	}
	for _, name := range []string{"temporal-redirect", "permanent-redirect"} {
		if v := in.get(name); v.set() {
			return append(lines, t.raw(v.at, "return", t.with(in, name+"-code").text, v.text)...)
		}
	}
	return lines
}

// rewrites gives the target to which a location rewrites, if it does.
func (l *location) rewrites() value {
	v := l.steering().get("rewrite-target")
	return choose(v.text == l.path, value{}, v)
}

func (t *translator) rewrite(d *draft) directives {
	v := d.rewrites()
	if !v.set() {
		return nil
	}
	if _, err := pcre.Compile(d.path, true); err != nil { // nginx refuses the location already.
		return nil
	}
	lines := t.raw(v.at, "rewrite", "^", v.text, "break")
	if len(lines) == 0 || len(lines[0].Args) == 0 {
		return lines
	}
	lines[0].Args[0] = "(?i)" + d.path
	// The controller's own backend answers alike whatever the path.
	return choose(d.target == t.fallback && !t.fallback.ready && len(lines) == 1 && breaks(lines[0]), nil, lines)
}

func (t *translator) errorPages(d *draft) directives {
	list := d.in.get("custom-http-errors")
	if !list.set() {
		return nil
	}
	u := cmp.Or(d.standby, t.fallback)
	t.addErrorLocations(d.w, list, u)
	d.mentions.scan(errorVariables)
	return errorPages(list, u, !d.in.get("disable-proxy-intercept-errors").on())
}

func (t *translator) customHeaders(in *ingress) (lines directives) {
	if in != nil {
		for _, n := range in.customHeaders {
			lines = append(lines, edge.Line(n.Pos, setHeaders, n.Key+": "+t.Literal(n.Value)))
		}
	}
	return lines
}
