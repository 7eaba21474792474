package nginxingress

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/nginxingress/admit"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// qualify gives the namespace and the name of a reference that may leave out its namespace.
func qualify(reference, namespace string) (string, string) {
	if own, name, ok := strings.Cut(reference, "/"); ok {
		return own, name
	}
	return namespace, reference
}

// upstream gives that of a port of a Service, or "" if the controller finds no pods for it.
func (t *translator) upstream(in *kube.Object, at source.Pos, namespace, name, port string) string {
	b, ok := t.Backend(at, namespace, name, port)
	if b.Service == nil && !ok {
		return ""
	} else if b.Service == nil {
		return t.Upstream(b)
	}
	spec := b.Service.Get("spec")
	if spec.Get("type").String() == "ExternalName" && t.config["resolver-addresses"] == nil {
		t.Hedge(t.Report(edge.Rejected, in, at, "the Service %s/%s is of the type ExternalName, which needs NGINX Plus and resolver-addresses, so its requests get 502", namespace, name))
		return ""
	}
	// The controller compares the names of the ports too, so any number fits a port that has no name.
	if ports := spec.Get("ports").Items(); !ok && len(ports) == 1 && ports[0].Get("name").String() == "" && strings.Trim(port, "0123456789") == "" {
		b, ok = t.Backend(at, namespace, name, ports[0].Get("port").String())
	}
	if !ok {
		return ""
	}
	return t.Upstream(b)
}

// scheme starts the argument of a pass of the module "proxy" or "grpc".
func scheme(module string, tls bool) string {
	name := strings.Replace(module, "proxy", "http", 1)
	if tls {
		name += "s"
	}
	return name + "://"
}

// poolSettings name what an annotation, a key or a field of an upstream says of the pods behind it. A value
// that is idle gives no setting.
var poolSettings = []struct{ option, setting, idle string }{
	{"lb-method", "load_balancing", "round_robin"}, {"keepalive", "upstream_keepalive", "0"}, {"use-cluster-ip", "service-upstream", "false"},
	{"max-fails", "upstream_max_fails", "1"}, {"max-conns", "upstream_max_conns", "0"}, {"fail-timeout", "upstream_fail_timeout", "10s"},
}

// pool gives the settings of an upstream, and those of some fields that are shown as they are.
func (t *translator) pool(get func(string) *kube.Node, others ...string) (b block) {
	for _, p := range poolSettings {
		if n := get(p.option); n != nil && n.Value != p.idle {
			b.join(t.share(p.setting, n, func() block { return block{edge.Setting(n.Pos, p.setting, n.Value)} })...)
		}
	}
	for _, name := range others {
		if n := get(name); n != nil {
			b.join(edge.Setting(n.Pos, "upstream_"+edge.DirectiveOf(name[strings.Index(name, "/")+1:]), fmt.Sprint(n.Plain())))
		}
	}
	return b
}

// forwarding gives the headers that tell a backend of the client, but for those that a route sets itself.
func (t *translator) forwarding(module, scheme string, isSet func(string) bool) (b block) {
	port := "$server_port"
	if t.Enabled(passthrough) { // TLS then arrives on a unix socket, which has no port.
		port = t.declare("$forwarded_port", func() *syntax.Directive {
			return table(t.Controller.Flags[passthrough].Pos, "$scheme", "$forwarded_port", "https", "", "default", "$server_port")
		})
	}
	for _, h := range [][2]string{
		{"Host", "$host"}, {"X-Real-IP", "$remote_addr"}, {"X-Forwarded-For", "$proxy_add_x_forwarded_for"},
		{"X-Forwarded-Host", "$host"}, {"X-Forwarded-Port", port}, {"X-Forwarded-Proto", scheme},
	} {
		if isSet == nil || !isSet(h[0]) {
			b.join(t.fixed(module+"_set_header", h[0], h[1])...)
		}
	}
	return b
}

// buffers gives the three directives that size the buffers of a proxy, from fields that may be absent.
func (t *translator) buffers(pool, first, busy *kube.Node) (b block) {
	if from := cmp.Or(pool, first, busy); from != nil && t.Enabled("enable-directive-autoadjust") {
		texts := balance(pool.String(), first.String(), busy.String())
		pool, first, busy = value(from.Pos, texts[0]), value(from.Pos, texts[1]), value(from.Pos, texts[2])
	}
	b.join(t.set("proxy_buffers", pool)...)
	b.join(t.set("proxy_buffer_size", first)...)
	b.join(t.set("proxy_busy_buffers_size", busy)...)
	return b
}

// balance moves the sizes of buffers to the nearest that nginx accepts together, as the controller does when asked.
func balance(pool, first, busy string) [3]string {
	const fewest, most, page = 2, 1024, 4 << 10
	bytes := func(text string, fallback int64) int64 {
		if text != "" && strings.Trim(text, "0123456789") == "" {
			text += "m"
		}
		if n, err := arg.Size(text); err == nil {
			return n
		}
		return fallback
	}
	number, size, _ := strings.Cut(pool, " ")
	count, _ := arg.Size(number) // Without one it is the fewest.
	count = min(max(count, fewest), most)
	each := bytes(size, page)
	room := each * (count - 1)
	header := min(bytes(first, each), room)
	inUse := max(min(bytes(busy, each), room), each, header)
	return [3]string{fmt.Sprintf("%d %dk", count, each>>10), fmt.Sprintf("%dk", header>>10), fmt.Sprintf("%dk", inUse>>10)}
}

// A secretKind is a type of Secret, with the key that the controller wants in it.
type secretKind struct{ name, key string }

var (
	tlsSecret      = secretKind{name: "kubernetes.io/tls"}
	caSecret       = secretKind{"nginx.org/ca", "ca.crt"}
	passwordSecret = secretKind{"nginx.org/htpasswd", "htpasswd"}
	apiKeySecret   = secretKind{name: "nginx.org/apikey"}
)

// secret gives the file of the Secret that a field names. If the source has one that the controller cannot
// use, it reports that with the harm that follows, and gives "".
func (t *translator) secret(in *kube.Object, reference *kube.Node, kind secretKind, harm string) string {
	namespace, name := qualify(reference.Value, edge.Namespace(in))
	o := t.Site.Find("Secret", namespace, name)
	if o == nil || !o.IsSecret() || o.Get("sops") != nil && strings.HasPrefix(o.Get("type").String(), "ENC[") {
		return t.SecretFile(namespace, name, nil)
	}
	if actual := or(o.Get("type"), "Opaque"); actual != kind.name {
		t.Report(edge.Unresolved, in, reference.Pos, "%s is of the type %s and not %s, so %s", admit.Title(o), actual, kind.name, harm).Fix = "give the Secret the type " + kind.name
		return ""
	}
	entries := o.Entries()
	for _, e := range entries {
		if e.Node.Key == kind.key && kind == passwordSecret && !e.Undecodable && o.Get("sops") == nil && !edge.Unfilled(e.Text.Data) {
			return t.SecretFile(namespace, name, []byte(e.Text.Data))
		} else if e.Node.Key == kind.key {
			return t.SecretFile(namespace, name, nil)
		}
	}
	if kind.key != "" && len(entries) > 0 { // One with no keys is filled by something else.
		t.Report(edge.Unresolved, in, reference.Pos, "%s has no key %q, so %s", admit.Title(o), kind.key, harm)
		return ""
	}
	return t.SecretFile(namespace, name, nil)
}
