package ingressnginx

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// mentions are the names of the variables that some texts use. The controller sets a score of variables in each
// location; here a location sets only those that something reads.
type mentions map[string]bool

func (m mentions) scan(text string) {
	for _, rest := range strings.Split(text, "$")[1:] {
		rest = strings.ToLower(strings.TrimPrefix(rest, "{"))
		m[rest[:len(rest)-len(strings.TrimLeft(rest, "abcdefghijklmnopqrstuvwxyz0123456789_"))]] = true
	}
}

func (m mentions) with(others mentions) mentions {
	maps.Copy(m, others)
	return m
}

// mentionsOf gives those of an Ingress, which may be nil.
func mentionsOf(in *ingress) mentions {
	m := mentions{}
	if in == nil {
		return m
	}
	for _, v := range in.notes {
		if strings.Contains(v.text, "$") {
			m.scan(v.text)
		}
	}
	for _, n := range in.fastCGIParams {
		m.scan(n.Value)
	}
	return m
}

// identity sets the variables of a location as they are while its rewrite directives run.
func (t *translator) identity(d *draft) (lines directives) {
	if len(d.mentions) == 0 {
		return nil
	}
	t.declareMentioned(d.mentions)
	known := map[string]string{
		"namespace": "", "ingress_name": "", "service_name": "", "service_port": "", "location_path": "",
		"proxy_upstream_name": d.target.name, "proxy_alternative_upstream_name": "", "balancer_ewma_score": "-1",
		"pass_access_scheme": "$scheme", "best_http_host": "$http_host", "pass_server_port": "$server_port", "pass_port": "$server_port",
	}
	if in := d.in; in != nil {
		known["namespace"], known["ingress_name"], known["location_path"] = t.Literal(in.namespace), t.Literal(in.Name()), "/"
		if p := choose(d.claim != nil, d.claim, in.fallback); p != nil {
			known["service_name"], known["service_port"] = t.Literal(p.service.Get("name").String()), t.Literal(portOf(p.service))
			known["location_path"] = t.Literal(p.text)
		}
	}
	if t.release.has(strictDefaults) {
		for _, name := range []string{"force-ssl-redirect", "ssl-redirect", "preserve-trailing-slash", "use-port-in-redirects"} {
			known[edge.DirectiveOf(name)] = strconv.FormatBool(d.steering() != nil && t.option(d.in, name).on())
		}
		known["force_no_ssl_redirect"] = strconv.FormatBool(isUnder(d.path, t.key("no-tls-redirect-locations")))
	}
	for _, name := range slices.Sorted(maps.Keys(d.mentions)) {
		if text, ok := known[name]; ok {
			lines = append(lines, set(d.at, "$"+name, text))
		}
	}
	return lines
}

// settled sets the variables that the controller's Lua changes.
func (t *translator) settled(d *draft) (lines directives) {
	c := t.client
	for pair := range slices.Chunk([]string{"pass_access_scheme", c.scheme, "best_http_host", c.host, "pass_server_port", c.rawPort, "pass_port", c.port}, 2) {
		if d.mentions[pair[0]] {
			lines = append(lines, set(d.at, "$"+pair[0], pair[1]))
		}
	}
	if c := canaryOf(d.target); c != nil && d.mentions["proxy_alternative_upstream_name"] {
		canary := t.Upstream(c.backend)
		lines = append(lines, set(d.at, "$proxy_alternative_upstream_name",
			t.lookup("alternative", t.chooseCanary(c.creator, t.Upstream(d.target.backend), canary), "", canary, c.name)))
	}
	return lines
}

// serverVariables sets the variable that a server has before any location.
func (t *translator) serverVariables(w *site) directives {
	if !w.mentions["proxy_upstream_name"] {
		return nil
	}
	return directives{set(w.at, balancerVariable, "-")}
}

// declareMentioned declares the variables of the controller's http block that something reads.
func (t *translator) declareMentioned(m mentions) {
	at := t.Controller.Pos
	for _, name := range slices.Sorted(maps.Keys(m)) {
		switch {
		case t.declared[name]:
		case name == "literal_dollar":
			t.declare(name, edge.Block(at, []string{"geo", "$" + name}, edge.Line(at, "default", "$")))
		case name == "loggable":
			t.declare(name, mapBlock(at, "$request_uri", "$"+name, "1"))
		case name == "full_x_forwarded_for" && t.client.chain != t.client.address:
			t.declare(name, mapBlock(at, "$scheme", "$"+name, t.client.chain))
		case name == escapedURI:
			t.declareEscapedURI()
		case strings.HasPrefix(name, "geoip2_") && t.key("use-geoip2").on():
			t.declare(name, edge.Block(t.key("use-geoip2").at, []string{"geoip2", "/etc/geoip/" + name + ".mmdb"}, edge.Line(at, "$"+name, name)))
		}
	}
}

const (
	escapedURI = "escaped_request_uri"
	// nginx cannot escape a text, but it can take one apart in nine captures: five segments and two arguments.
	escapedSegments = 5
	unreserved      = `[\w.~!$'()*,@|-]*`
)

// declareEscapedURI has the model escape any target, and nginx those that have a usual shape.
func (t *translator) declareEscapedURI() {
	var entries []string
	for segments := 1; segments <= escapedSegments; segments++ {
		for _, query := range []string{"", "?", "?=", "?=&="} {
			pattern, text := "~^", ""
			for i, separator := range strings.Repeat("/", segments) + query {
				pattern += choose(separator == '?', `\?`, string(separator)) + "(" + unreserved + ")"
				text += "%" + strings.ToUpper(strconv.FormatInt(int64(separator), 16)) + "$" + strconv.Itoa(i+1)
			}
			entries = append(entries, pattern+"$", text)
		}
	}
	table := mapBlock(t.Controller.Pos, "$request_uri", "$"+escapedURI, "", entries...)
	table.Block = append(table.Block, remark(table.Pos, syntax.EscapeRemark, "escape", "nginx without set-misc escapes only the targets of a usual shape"))
	t.declare(escapedURI, table)
}
