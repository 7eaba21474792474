package fabric

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// A site is the kind of location in which a rule is carried out.
type site struct {
	// matched is one that the matcher sends requests to, and mirror one that gets their copies.
	matched, mirror bool
	// slashed says that its name ends in a slash, which nginx adds to a request that lacks it if it proxies.
	slashed bool
}

// internal says that its URI is no longer the client's.
func (s site) internal() bool { return s.matched || s.mirror }

// handle gives the body of a location that carries out the rule of a match, in the controller's order.
func (t *translator) handle(s *server, p *path, m *match, in site) (b block) {
	r := m.rule
	if in.matched || in.mirror && !r.failed {
		b = append(b, t.line("internal"))
	}
	// It comes before the snippets, so that one which repeats it is the line to blame.
	b = slices.Concat(b, block{t.line("proxy_http_version", "1.1")}, r.doubts, t.policiesOf(p))
	if r.failed {
		return append(b, edge.Line(r.Node.Nearest("filters"), "return", "500"))
	}
	for _, filter := range r.snippets {
		b = append(b, filter.location...)
	}
	redirect, rewrite := gateway.FirstFilter(r.Filters, gateway.Redirect), gateway.FirstFilter(r.Filters, gateway.Rewrite)
	edit := cmp.Or(redirect, rewrite, &gateway.Filter{}).Path
	if in.matched && (edit != nil || slices.ContainsFunc(b, readsQuery)) {
		b = slices.Insert(b, 1, t.requery(m.conditionsAt())...)
	}
	b = slices.Concat(b, r.auth, t.cors(gateway.FirstFilter(r.Filters, gateway.CORS)))
	if redirect != nil {
		return append(b, t.redirect(redirect, s, m, in)...)
	}
	guarded := s.snippets || r.snippets != nil || r.auth != nil || r.mirrors != nil
	if r.pass.to == invalidBackend && !in.slashed && !guarded && !r.Route.GRPC && r.pass.tls == nil {
		return slices.Concat(b, responseHeaders(r), r.pass.remarks, block{edge.Line(r.pass.at, "return", "500")})
	}
	return slices.Concat(b, t.rewrite(edit, m, in), copies(r), t.proxy(r, in.internal() && edit == nil))
}

// readsQuery reports whether a directive of a snippet may show the query.
func readsQuery(d *syntax.Directive) bool {
	return d.Name == "rewrite" || slices.ContainsFunc(d.Block, readsQuery) ||
		strs.ContainsAny(strings.ReplaceAll(strings.Join(d.Args, " "), "${", "$"), "$arg", "$query_string", "$is_args")
}

// copies gives what sends a request to the mirrors of a rule. Each gets every request, and its share is a setting:
// a split would hide all that a mirror of under half of them is sent.
func copies(r *rule) (b block) {
	var shares []string
	for _, m := range r.mirrors {
		f := m.rule.mirrored
		if fmt.Sprintf("%.2f%%", f.Percent) == noShare {
			continue
		}
		shares = append(shares, fmt.Sprintf("%g%% to %s/%s:%s", f.Percent, f.Backend.Namespace, f.Backend.Name, f.Backend.Port))
		at := cmp.Or(f.Spec.Get("percent"), f.Spec.Get("fraction"), f.Node).Pos
		b = append(b, edge.Line(m.Pos, "mirror", m.value), edge.Setting(at, "mirrors", strings.Join(shares, ", ")))
	}
	return b
}

// pathRewrite gives the words of the rewrite that edits a path, or none if the path has no prefix to replace.
func pathRewrite(edit *gateway.PathEdit, p pathKey) []string {
	if !edit.Prefix {
		return append([]string{"^"}, strings.Fields(edit.Value)...) // An empty path leaves nginx a word short.
	} else if p.kind != gateway.Prefix {
		return nil
	}
	from, to, rest := p.value, cmp.Or(edit.Value, "/"), `([^?]*)?`
	switch slashed := strings.HasSuffix(from, "/"); {
	case strings.HasSuffix(to, "/") && !slashed:
		rest = `(?:/([^?]*))?`
	case !strings.HasSuffix(to, "/") && slashed:
		to += "/"
	}
	return []string{"^" + strings.ReplaceAll(from, "$", `\x24`) + rest, unescape(to) + "$1?$args?"}
}

// rewrite gives what makes the URI for a backend. An internal location starts again from the target as it was
// sent, which nginx then escapes a second time.
func (t *translator) rewrite(edit *gateway.PathEdit, m *match, in site) (b block) {
	if m.rule.Route.GRPC && in.internal() {
		return block{edge.Line(m.Pos, "rewrite", "^", "$request_uri", "break")}
	} else if edit == nil {
		return nil
	}
	words := pathRewrite(edit, m.pathKey)
	if words == nil {
		return nil
	} else if in.internal() && edit.Prefix {
		b = block{edge.Line(m.conditionsAt(), "rewrite", "^", "$request_uri")}
	}
	return append(b, edge.Line(edit.Node.Pos, "rewrite", append(words, "break")...))
}

func (t *translator) redirect(f *gateway.Filter, s *server, m *match, in site) (b block) {
	port := cmp.Or(f.Port, s.listener.Port)
	authority := cmp.Or(unescape(f.Hostname), "$host")
	if f.Scheme == "" || f.Port != 0 && port != map[string]int{"http": 80, "https": 443}[f.Scheme] {
		authority += ":" + strconv.Itoa(port)
	}
	uri := "$request_uri"
	if f.Path != nil {
		uri = "$uri$is_args$args"
		if words := pathRewrite(f.Path, m.pathKey); words != nil {
			b = block{edge.Line(f.Path.Node.Pos, "rewrite", words...)}
		}
		if f.Path.Prefix && in.matched {
			fault := faultAt(f.Path.Node.Pos, "the path %q has conditions or several rules, and %s then does not replace its prefix with %q", m.value, product, f.Path.Value)
			t.refuse(edge.MisreadPath, m.rule.Route.Object, fault.fixedBy("use ReplaceFullPath, or make this the path's only rule, with no conditions"),
				"clients are redirected to "+internalPrefix+"-...")
		}
	}
	return append(b, edge.Line(f.Spec.Pos, "return", strconv.Itoa(f.Status), cmp.Or(f.Scheme, "$scheme")+"://"+authority+uri))
}

// cors answers every OPTIONS request itself, and adds the headers to all answers, whatever their origin.
func (t *translator) cors(f *gateway.Filter) block {
	if f == nil {
		return nil
	}
	at := f.Spec.Pos
	b := block{edge.If(at, []string{"$request_method", "=", "OPTIONS"}, edge.Line(at, "return", "200"))}
	add := func(field, header, value string) {
		b = append(b, edge.Line(f.Spec.Nearest(field), "add_header", "Access-Control-"+header, value, "always"))
	}
	forOrigins := func(result string) string {
		var entries []string
		for _, origin := range f.Spec.Get("allowOrigins").Items() {
			entries = append(entries, "~^"+strings.NewReplacer(".", `\.`, "*", ".*").Replace(origin.Value)+"$", result)
		}
		return t.derive(f.Spec.Nearest("allowOrigins"), "cors", "$http_origin", entries...)
	}
	if len(f.Spec.Get("allowOrigins").Items()) > 0 {
		add("allowOrigins", "Allow-Origin", forOrigins("$http_origin"))
	}
	for _, list := range []struct{ field, header, wildcard string }{
		{"allowMethods", "Allow-Methods", "$http_access_control_request_method"},
		{"allowHeaders", "Allow-Headers", "$http_access_control_request_headers"},
		{"exposeHeaders", "Expose-Headers", "*"},
	} {
		var items []string
		for _, item := range f.Spec.Get(list.field).Items() {
			items = append(items, item.Value)
		}
		if value := strings.Join(items, ", "); value == "*" {
			add(list.field, list.header, list.wildcard)
		} else if value != "" {
			add(list.field, list.header, value)
		}
	}
	if f.Spec.Get("allowCredentials").True() {
		add("allowCredentials", "Allow-Credentials", forOrigins("true"))
	}
	const defaultMaxAge = "5" // The CRD's.
	add("maxAge", "Max-Age", t.Literal(cmp.Or(f.Spec.Get("maxAge").String(), defaultMaxAge)))
	return b
}

// requestHeaders gives the headers that a module, proxy or grpc, sends for a rule. A modifier takes the place of
// one of the controller's own only if it spells the name in the same case.
func (t *translator) requestHeaders(r *rule, module string) (b block) {
	directive := module + "_set_header"
	if f := gateway.FirstFilter(r.Filters, gateway.RequestHeaders); f != nil {
		for _, h := range f.Add {
			sent := "$http_" + strings.ToLower(strings.ReplaceAll(h.Name, "-", "_"))
			before := t.derive(h.Node.Pos, "sent", sent, "", "", "default", sent+",")
			b = append(b, edge.Line(h.Node.Nearest("value"), directive, h.Name, "${"+before[1:]+"}"+unescape(h.Value)))
		}
		for _, h := range slices.Concat(f.Set, f.Remove) {
			b = append(b, edge.Line(h.Node.Nearest("value"), directive, h.Name, unescape(h.Value)))
		}
	}
	host := t.line(directive, "Host", "$gw_api_compliant_host")
	if f := gateway.FirstFilter(r.Filters, gateway.Rewrite); f != nil && f.Hostname != "" {
		host = edge.Line(f.Spec.Nearest("hostname"), directive, "Host", unescape(f.Hostname))
	} else if external := r.pass.externalName; external != nil {
		host = edge.Line(external.Pos, directive, "Host", t.Literal(external.Value))
	}
	own := block{host, t.line(directive, "X-Forwarded-For", "$proxy_add_x_forwarded_for")}
	if t.has(forwardedHeaders) {
		own = append(own, t.line(directive, "X-Real-IP", "$remote_addr"), t.line(directive, "X-Forwarded-Proto", "$scheme"),
			t.line(directive, "X-Forwarded-Host", "$host"), t.line(directive, "X-Forwarded-Port", "$server_port"))
	}
	if r.Route.GRPC {
		own = append(own, t.line(directive, "Authority", "$gw_api_compliant_host"))
	} else {
		own = append(own, t.line(directive, "Upgrade", "$http_upgrade"), t.line(directive, "Connection", r.pass.connection))
	}
	own = slices.DeleteFunc(own, func(d *syntax.Directive) bool {
		return slices.ContainsFunc(b, func(modifier *syntax.Directive) bool { return modifier.Word(0) == d.Word(0) })
	})
	return append(b, own...)
}

// responseHeaders gives what edits the headers of an answer. It hides none of a gRPC backend's.
func responseHeaders(r *rule) (b block) {
	f := gateway.FirstFilter(r.Filters, gateway.ResponseHeaders)
	if f == nil {
		return nil
	}
	for _, h := range slices.Concat(f.Add, f.Set) {
		b = append(b, edge.Line(h.Node.Nearest("value"), "add_header", h.Name, unescape(h.Value), "always"))
	}
	for _, h := range slices.Concat(f.Set, f.Remove) {
		b = append(b, edge.Line(h.Node.Nearest("name"), "proxy_hide_header", h.Name))
	}
	return b
}
