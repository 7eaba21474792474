package ingressnginx

import (
	"cmp"
	"slices"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
)

// errorVariables are those that an error page's backend is sent. They are empty if the error comes before the location runs.
const errorVariables = "$namespace $ingress_name $service_name $service_port $best_http_host"

func errorLocation(u *upstream, code string) string { return "@custom_" + u.name + "_" + code }

func errorPages(list value, u *upstream, intercept bool) (lines directives) {
	for _, code := range statuses(list) {
		lines = append(lines, edge.Line(list.at, "error_page", code, "=", errorLocation(u, code)))
	}
	if intercept && lines != nil {
		lines = append(lines, edge.Line(list.at, "proxy_intercept_errors", "on"))
	}
	return lines
}

// errorHeaders tell a default backend which route has failed.
func errorHeaders(cause value, code string) (lines directives) {
	for pair := range slices.Chunk([]string{
		"X-Code", code, "X-Format", "$http_accept", "X-Namespace", "$namespace", "X-Ingress-Name", "$ingress_name",
		"X-Service-Name", "$service_name", "X-Service-Port", "$service_port", "X-Request-ID", "$req_id",
	}, 2) {
		lines = append(lines, edge.Line(cause.at, "proxy_set_header", pair[0], pair[1]))
	}
	return lines
}

func (t *translator) addErrorLocations(w *site, list value, u *upstream) {
	for _, code := range statuses(list) {
		at := list.at
		body := directives{edge.Line(at, "return", "404")}
		if u.ready {
			body = append(errorHeaders(list, code), edge.Line(at, "proxy_set_header", "X-Original-URI", "$request_uri"),
				edge.Line(at, "proxy_set_header", "X-Forwarded-For", t.client.address), edge.Line(at, "proxy_set_header", "Host", "$best_http_host"),
				edge.Line(at, "proxy_intercept_errors", "off"), edge.Line(at, "rewrite", "^", "/", "break"),
				edge.Line(cmp.Or(u.backend.Pos, at), "proxy_pass", "http://"+t.Upstream(u.backend)))
		}
		t.addHelper(w, nil, edge.Block(at, []string{"location", errorLocation(u, code)}, body...))
	}
}
