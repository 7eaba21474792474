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
	on := in.get("enable-cors")
	if !on.on() || len(in.origins) == 0 {
		return nil
	}
	origins := t.with(in, "cors-allow-origin")
	allowed, origin := set(origins.at, "$cors", "true"), "*"
	if in.origins[0] != "*" {
		var patterns []string
		for _, o := range in.origins {
			patterns = append(patterns, strings.Replace(regexp.QuoteMeta(o), `\*`, `[A-Za-z0-9-]+`, 1))
		}
		// The controller does not anchor the start.
		allowed, origin = edge.If(origins.at, []string{"$http_origin", "~*", "(?:" + strings.Join(patterns, "|") + ")$"}, allowed), "$http_origin"
	}
	headers := directives{edge.Line(origins.at, setHeaders, "Access-Control-Allow-Origin: "+origin)}
	if v := t.with(in, "cors-allow-credentials"); v.on() {
		headers = append(headers, edge.Line(v.at, setHeaders, "Access-Control-Allow-Credentials: true"))
	}
	for pair := range slices.Chunk([]string{"cors-allow-methods", "Allow-Methods", "cors-allow-headers", "Allow-Headers", "cors-expose-headers", "Expose-Headers", "cors-max-age", "Max-Age"}, 2) {
		if v := t.with(in, pair[0]); v.set() {
			headers = append(headers, edge.Line(v.at, setHeaders, "Access-Control-"+pair[1]+": "+v.text))
		}
	}
	lines := directives{set(on.at, "$cors", ""), allowed}
	if origin == "*" && mentionsOf(in)["http_origin"] {
		lines = append(lines, set(origins.at, "$http_origin", "*"))
	}
	return append(lines,
		edge.If(on.at, []string{"$request_method", "=", "OPTIONS"}, set(on.at, "$cors", "${cors}options")),
		edge.If(on.at, []string{"$cors", "=", "true"}, headers...),
		edge.If(on.at, []string{"$cors", "=", "trueoptions"}, append(slices.Clip(headers), edge.Line(on.at, "return", "204"))...),
	)
}
