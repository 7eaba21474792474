package nginxingress

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/nginxingress/admit"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// defaults are the values that hold where neither an object nor the ConfigMap has one.
var defaults = map[string]string{
	"proxy-connect-timeout": "60s", "proxy-read-timeout": "60s", "proxy-send-timeout": "60s", "client-max-body-size": "1m", "proxy-buffering": "true",
	"server-tokens": "true", "ssl-redirect": "true", "http-redirect-code": "301", "hsts-max-age": "2592000", "default-server-return": "404",
	"keepalive-timeout": "75s", "keepalive-requests": "1000", "lb-method": "random two least_conn", "listen-ports": "80", "listen-ports-ssl": "443",
	"limit-req-key": "${binary_remote_addr}", "limit-req-zone-size": "10m", "limit-req-log-level": "error", "limit-req-reject-code": "429",
}

// labels are the variables with which the controller names the object and the Service of a request.
var labels = []string{"$resource_type", "$resource_name", "$resource_namespace", "$service"}

func (t *translator) readController() {
	c := t.Controller
	t.config = t.Config()
	for name, text := range defaults {
		t.config[name] = cmp.Or(t.config[name], value(c.Pos, text))
	}
	// What these two keys hold lies outside the http block, so the config does not show an edit of it.
	if c.ConfigOwner != nil && cmp.Or(t.config["main-snippets"], t.config["stream-snippets"], t.config["transportserver-template"]) == nil {
		t.Cover(c.ConfigOwner)
	}
	if !c.Since(5, 5, 0) {
		t.Assume(c.Pos, "release %s behaves as %s does, without the annotations and fields that came later", c.Version, Newest())
	}
	if t.Enabled(admit.Plus) {
		t.Assume(c.Flags[admit.Plus].Pos, "NGINX Plus answers as open-source nginx does")
	}
	namespace, name, _ := strings.Cut(t.Flag("global-configuration"), "/")
	global := t.Site.Find("GlobalConfiguration", namespace, name)
	if all := t.Site.Objects.OfKind("GlobalConfiguration"); name == "" && len(c.Unseen) > 0 && len(all) == 1 {
		global = all[0]
		t.Assume(global.Pos, "the controller is started with -global-configuration=%s", edge.Key(global))
	}
	if global != nil {
		t.listeners = t.Listeners(global)
	}
}

// provide looks for uses of the controller's own variables, which are left out unless something reads them.
// Those that njs or NGINX Plus computes are declared so that whatever reads them is unknown.
func (t *translator) provide(root *kube.Node) {
	plus := t.Enabled(admit.Plus) || len(t.Controller.Unseen) > 0
	root.Walk(func(n *kube.Node) {
		if !strings.Contains(n.Value, "$") {
			return
		}
		for _, name := range arg.VariablesIn(n.Value) {
			switch name = "$" + name; {
			case slices.Contains(labels, name):
				t.labelled = true
			case name == "$grpc_status":
				t.declare(name, func() *syntax.Directive {
					return table(t.Controller.Pos, "$upstream_trailer_grpc_status", name, "default", "$upstream_trailer_grpc_status", "", "$sent_http_grpc_status")
				})
			case strs.HasAnyPrefix(name, "$apikey_auth_", "$apikey_client_name"), plus && strs.HasAnyPrefix(name, "$jwt_claim_", "$jwt_header_"):
				t.declare(name, func() *syntax.Directive { return edge.Line(n.Pos, "js_set", name, "controller."+name[1:]) })
			}
		}
	})
}

// label sets the labels, from the first on, to some values. An empty one leaves its label alone.
func (t *translator) label(at source.Pos, texts ...string) (b block) {
	for i, text := range texts {
		if t.labelled && text != "" {
			b.add(at, "set", labels[i], text)
		}
	}
	return b
}

// begin writes the top of the http block.
func (t *translator) begin(served []*host) {
	at, b, config := t.Controller.Pos, &t.http, t.config
	for _, key := range []string{"http-snippets", "server-snippets", "location-snippets"} {
		t.provide(config[key])
	}
	types, _ := syntax.ParseText(source.Text{Data: syntax.StockText("mime.types"), Lines: []source.Pos{at}}) // It is our own text.
	b.join(types...)
	b.add(at, "default_type", "application/octet-stream")
	b.add(at, "sendfile", "on")
	for _, key := range []string{"client-body-buffer-size", "keepalive-timeout", "keepalive-requests", "ssl-protocols"} {
		b.join(t.set(edge.DirectiveOf(key), t.settled(key))...)
	}
	if n := t.settled("ssl-ciphers"); n.String() != "" {
		b.add(n.Pos, "ssl_ciphers", unescape(strings.Trim(n.Value, "\n")))
	}
	if n := config["ssl-dhparam-file"]; n != nil {
		b.join(edge.Setting(n.Pos, "ssl_dhparam", edge.Digest(n)))
	}
	b.join(t.enable("ssl_prefer_server_ciphers", config["ssl-prefer-server-ciphers"])...)
	b.join(t.inheritance(t.settled("add-header-inherit"))...)
	t.httpSnippets = slices.Clone(t.snippet(t.settled("http-snippets")))
	b.join(t.httpSnippets...)
	b.addHeaders(headerList(t.settled("add-header")))
	b.join(
		table(at, "$request_uri", "$request_uri_no_args", `~^(?P<path>[^?]*)`, "$path"),
		table(at, "$http_upgrade", "$connection_upgrade", "default", "upgrade", "", "close"),
		table(at, "$http_upgrade", "$vs_connection_header", "default", "upgrade", "", ""),
	)
	for _, name := range labels {
		if t.labelled {
			b.join(table(at, "$http_host", name, "default", ""))
		}
	}
	for _, h := range served {
		if h.owner != nil && h.doubt == nil {
			own := t.allowed(h.owner, h.owner.spec.Get("http-snippets"))
			t.httpSnippets.join(t.snippet(own)...)
			b.join(t.snippet(own)...)
		}
	}
}

// settled gives a key of the ConfigMap, unless its value is not known yet.
func (t *translator) settled(key string) *kube.Node {
	if n := t.config[key]; !edge.Unfilled(n.String()) {
		return n
	}
	return nil
}

// table makes a map from pairs of a key and its result.
func table(at source.Pos, from, to string, pairs ...string) *syntax.Directive {
	var rows block
	for pair := range slices.Chunk(pairs, 2) {
		rows.add(at, pair[0], pair[1])
	}
	return edge.Block(at, []string{"map", from, to}, rows...)
}

// allowed gives a snippet of a VirtualServer or of one of its routes, or nil if the controller leaves it out.
func (t *translator) allowed(in *resource, snippet *kube.Node) *kube.Node {
	if snippet == nil || t.Enabled(admit.Snippets) {
		return snippet
	}
	t.Hedge(t.Report(edge.RefusedSnippet, in.Object, snippet.Pos, "%s needs the controller's flag -%s, so %s is served without it",
		snippet.Key, admit.Snippets, admit.Title(in.Object))).Fix = "remove it, or start the controller with -" + admit.Snippets
	return nil
}

// opaque gives a mark if the controller is set up so that nothing is known of a server that one of its
// templates writes. The objects are those that the server is made from.
func (t *translator) opaque(template string, objects func() []*kube.Node) *syntax.Directive {
	mark := func(cause *kube.Node, reason string) *syntax.Directive {
		settings := slices.SortedFunc(maps.Values(t.Controller.Config), func(a, b *kube.Node) int { return strings.Compare(a.Key, b.Key) })
		return edge.Unknown(cause.Pos, reason, slices.Concat([]*kube.Node{cause}, settings, objects())...)
	}
	if n := cmp.Or(t.Template("main"), t.Template(template)); n != nil {
		return mark(n, "the controller has a template of its own")
	}
	if flag := "spire-agent-address"; t.Flag(flag) != "" {
		return mark(t.Controller.Flags[flag], "NGINX Service Mesh is not modelled")
	}
	if n := firstUnfilled(t.config); n != nil {
		return mark(n, unfilledReason(n))
	}
	return nil
}

func unfilledReason(n *kube.Node) string {
	return "the value of " + cmp.Or(n.Key, "an item") + " is filled in on the way to the cluster"
}

func firstUnfilled(o admit.Options) (first *kube.Node) {
	for _, n := range o {
		if admit.Unfilled(n) != nil && (first == nil || n.Key < first.Key) {
			first = n
		}
	}
	return first
}
