package ingressnginx

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// balancer is the controller's one upstream, whose Lua reads the name of the real one from a variable.
const balancer, balancerVariable = "upstream_balancer", "$proxy_upstream_name"

// snippetOf gives the directives of a snippet of an Ingress, which may be nil.
func (t *translator) snippetOf(in *ingress, name string) directives {
	v := in.get(name)
	if !v.set() {
		return nil
	}
	if _, parsed := in.snippets[name]; !parsed {
		if in.snippets == nil {
			in.snippets = map[string]directives{}
		}
		in.snippets[name] = t.parseSnippet(in.Object, v.node)
	}
	return in.snippets[name]
}

func (t *translator) parseSnippet(owner *kube.Object, field *kube.Node) directives {
	inServer := strings.HasSuffix(field.Key, "server-snippet")
	return t.adapt(owner, t.Snippet(owner, field), inServer)
}

// adapt replaces what in a snippet needs the controller's own nginx, other than headers-more.
func (t *translator) adapt(owner *kube.Object, body directives, inServer bool) (adapted directives) {
	chosen := t.chosenUpstream(body)
	for _, d := range body {
		switch {
		case lacks(d.Name):
			t.breakage(owner, d, "the nginx of ingress-nginx is built without "+strconv.Quote(d.Name))
			if _, known := catalog.Lookup(d.Name, catalog.Anywhere); known { // Validation has more to say of a typo.
				d = unmodelled(d, "the controller's nginx refuses this directive")
			}
		case d.Name == "if" && inServer && slices.ContainsFunc(d.Block, isMore):
			more := d.Block[slices.IndexFunc(d.Block, isMore)]
			t.breakage(owner, more, more.Name+" is not allowed in an if of a server")
			d = unmodelled(d, "the controller's nginx refuses this if")
		case d.Name == "include" && strings.HasSuffix(d.Word(0), "fastcgi_params"):
			adapted = append(adapted, stock(d.Pos, "fastcgi_params")...)
			continue
		case strings.HasSuffix(d.Name, "_pass_header") && strings.EqualFold(d.Word(0), "Server") && !t.key("server-tokens").on():
			continue // The controller removes it all the same.
		case d.Name == "set" && steersLua(d.Word(0)) && (chosen == nil || d.Word(0) != balancerVariable):
			d = unmodelled(d, "the controller's Lua reads "+d.Word(0)+", and what a snippet does through it is not modelled")
		case passesToBalancer(d) && chosen == nil:
			d = unmodelled(d, "which Service "+balancer+" stands for here is not modelled")
		case passesToBalancer(d):
			d = edge.Line(d.Pos, d.Name, strings.Replace(d.Word(0), balancer, t.Upstream(chosen.backend), 1))
		case d.Name == "location" || d.Name == "if" || d.Name == "server" || d.Name == "limit_except":
			d = withBody(d, t.adapt(owner, d.Block, d.Name == "server"))
		}
		adapted = append(adapted, t.withoutProxyProtocol(d))
	}
	return adapted
}

// missingModules are some that the catalog knows and the controller's image does not have.
var missingModules = []string{"plus", "app_protect", "naxsi", "echo", "zstd", "vts", "http_uwsgi", "http_scgi", "http_dav", "http_slice", "http_perl", "http_image_filter"}

// lacks reports whether the controller's nginx has no directive of a name.
func lacks(name string) bool {
	if spec, known := catalog.Lookup(name, catalog.Anywhere); known {
		return name == "root" || name == "alias" || slices.Contains(missingModules, spec.Module)
	}
	return !strs.ContainsAny(name, "lua", "auth_digest", "opentelemetry", "opentracing", "modsecurity", "brotli", "geoip", "js_", "set_", "more_", "$")
}

// breakage notes a line that only the controller's own nginx would refuse.
func (t *translator) breakage(owner *kube.Object, d *syntax.Directive, why string) {
	if !d.Recovered {
		t.breakages = append(t.breakages, edge.BrokenConfig.Finding(owner, d.Pos, "%s%s%s, so no change to any of its routes takes effect", why, breaksAll, t.Controller.Name))
	}
}

func passesToBalancer(d *syntax.Directive) bool {
	return strings.HasSuffix(d.Name, "_pass") && strings.Contains(d.Word(0), balancer)
}

func steersLua(variable string) bool {
	return slices.Contains([]string{
		balancerVariable, "$force_ssl_redirect", "$ssl_redirect", "$force_no_ssl_redirect", "$preserve_trailing_slash", "$use_port_in_redirects", "$pass_server_port",
	}, variable)
}

// chosenUpstream gives the upstream that a block names for the balancer and passes to, or nil.
func (t *translator) chosenUpstream(body directives) *upstream {
	i := slices.IndexFunc(body, func(d *syntax.Directive) bool { return d.Name == "set" && d.Word(0) == balancerVariable })
	if i < 0 || !slices.ContainsFunc(body, passesToBalancer) {
		return nil
	}
	if u := t.upstreams[body[i].Word(1)]; u != nil && u.ready && !u.removed && u.canary == nil {
		return u
	}
	return nil
}

// withoutProxyProtocol gives a directive the client's address where it asks the load balancer for it.
func (t *translator) withoutProxyProtocol(d *syntax.Directive) *syntax.Directive {
	if !t.key("use-proxy-protocol").on() {
		return d
	}
	copied := *d
	copied.Args = slices.Clone(d.Args)
	for i, word := range d.Args {
		copied.Args[i] = strings.NewReplacer("$proxy_protocol_addr", "$realip_remote_addr", "$proxy_protocol_server_port", "$server_port").Replace(word)
	}
	return &copied
}
