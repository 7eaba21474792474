package ingressnginx

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
)

// cors gives the ifs that answer a preflight and add the headers. They keep the controller's shape, since
// a later if of a snippet takes their headers away there too.
func (t *translator) cors(in *ingress) directives {
	if in == nil || len(in.origins) == 0 {
		return nil
	}
	at, origins := in.get("enable-cors").at, t.with(in, "cors-allow-origin")
	lines := directives{set(at, "$cors", ""), set(origins.at, "$cors", "true")}
	if in.origins[0] != "*" {
		lines[1] = edge.If(origins.at, []string{"$http_origin", "~*", originPattern(in.origins)}, lines[1])
	} else if mentionsOf(in)["http_origin"] {
		lines = append(lines, set(origins.at, "$http_origin", "*"))
	}
	var headers directives
	for _, h := range t.corsHeaders(in) {
		headers = append(headers, edge.Line(h.at, setHeaders, h.name+": "+h.text))
	}
	return append(lines,
		edge.If(at, []string{"$request_method", "=", "OPTIONS"}, set(at, "$cors", "${cors}options")),
		edge.If(at, []string{"$cors", "=", "true"}, headers...),
		edge.If(at, []string{"$cors", "=", "trueoptions"}, append(slices.Clip(headers), edge.Line(at, "return", "204"))...),
	)
}

// flatCORS is cors for a location that ends in try_files, which nginx forgets once an if holds.
func (t *translator) flatCORS(in *ingress) directives {
	if in == nil || len(in.origins) == 0 {
		return nil
	}
	at, allowed := in.get("enable-cors").at, "true"
	if in.origins[0] != "*" {
		allowed = t.lookupAt(in.get("cors-allow-origin").at, in.key, "origin", "$http_origin", "", "~*"+originPattern(in.origins), allowed)
	}
	lines := directives{set(at, "$cors", allowed), set(at, "$preflight", "$cors$request_method")}
	for _, h := range t.corsHeaders(in) {
		lines = append(lines, edge.Line(h.at, setHeaders, h.name+": "+t.lookup("header", "$cors", "", "true", h.text)))
	}
	return append(lines, edge.If(at, []string{"$preflight", "=", "trueOPTIONS"}, edge.Line(at, "return", "204")))
}

// originPattern matches some origins. The controller does not anchor its start.
func originPattern(origins []string) string {
	var patterns []string
	for _, o := range origins {
		patterns = append(patterns, strings.Replace(regexp.QuoteMeta(o), `\*`, `[A-Za-z0-9-]+`, 1))
	}
	return "(?:" + strings.Join(patterns, "|") + ")$"
}

// corsHeaders gives those that an allowed origin gets.
func (t *translator) corsHeaders(in *ingress) []header {
	const prefix = "Access-Control-"
	headers := []header{{name: prefix + "Allow-Origin", text: choose(in.origins[0] == "*", "*", "$http_origin"), at: t.with(in, "cors-allow-origin").at}}
	if v := t.with(in, "cors-allow-credentials"); v.on() {
		headers = append(headers, header{name: prefix + "Allow-Credentials", text: "true", at: v.at})
	}
	for _, name := range []string{"Allow-Methods", "Allow-Headers", "Expose-Headers", "Max-Age"} {
		if v := t.with(in, "cors-"+strings.ToLower(name)); v.set() {
			headers = append(headers, header{name: prefix + name, text: v.text, at: v.at})
		}
	}
	return headers
}
