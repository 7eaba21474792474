package fabric

import (
	"cmp"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
)

// requestParams are the fields of an NginxProxy that can change what becomes of a request.
var requestParams = []string{"ipFamily", "rewriteClientIP", "disableHTTP2", "disableSNIHostValidation", "dnsResolver", "serverTokens"}

// readParams finds the NginxProxies of the Gateway and of its class.
func (t *translator) readParams() {
	var refused *kube.Object
	var why *fault
	for _, owner := range []*kube.Object{t.gw.Object, t.gw.Class} {
		o := t.paramsOf(owner)
		if o == nil {
			continue
		}
		spec := o.Get("spec")
		if !deploysOtherwise(spec.Get("kubernetes")) {
			t.Cover(o)
		}
		if mark := unfilled(&kube.Node{Children: fieldsOf(spec, requestParams), Type: kube.Map}); mark != nil {
			t.http = append(t.http, mark)
		} else if f := t.paramsFault(spec); f != nil {
			refused, why = o, f
			t.refuse(edge.Rejected, o, f, product+" ignores all of "+name(o))
		} else {
			t.params = append(t.params, spec)
		}
	}
	switch {
	case len(t.params) > 0 || !t.has(serverTokens):
	case refused != nil:
		t.http = append(t.http, edge.Unknown(why.at, "with no valid NginxProxy, "+product+" writes a config that nginx refuses", refused.Node))
	default:
		t.Assume(t.Controller.Pos, "the GatewayClass has the NginxProxy of a stock install; with none, %s %s writes a config that nginx refuses", product, t.Controller.Version)
	}
}

// paramsOf gives the NginxProxy that a Gateway or a GatewayClass names, or nil.
func (t *translator) paramsOf(owner *kube.Object) *kube.Object {
	if owner == nil {
		return nil
	}
	ref, namespace := owner.Get("spec", "infrastructure", "parametersRef"), t.gw.Namespace
	if owner == t.gw.Class {
		ref = owner.Get("spec", "parametersRef")
		namespace = ref.Get("namespace").String()
	}
	if ref.Get("group").String() != group || ref.Get("kind").String() != "NginxProxy" {
		return nil
	}
	called := ref.Get("name").String()
	o := t.Site.Find("NginxProxy", namespace, called)
	switch {
	case o != nil:
	case t.Site.MayHide("NginxProxy", namespace):
		t.Assume(ref.Pos, "the NginxProxy %s/%s, which the source does not show, changes no default", namespace, called)
	default:
		f := t.absent(ref.Nearest("name"), "NginxProxy", namespace, called)
		t.refuse(edge.Unresolved, owner, f, "its settings do not apply").Severity = finding.Warning
	}
	return o
}

func fieldsOf(n *kube.Node, keys []string) []*kube.Node {
	return slices.DeleteFunc(slices.Clone(n.Fields()), func(field *kube.Node) bool { return !slices.Contains(keys, field.Key) })
}

// deploysOtherwise reports whether an NginxProxy changes nginx's pods or Service in a way that requests may feel.
func deploysOtherwise(kubernetes *kube.Node) (found bool) {
	kubernetes.Walk(func(n *kube.Node) {
		found = found || slices.Contains([]string{"service", "patches", "image", "volumeMounts", "hostPorts"}, n.Key)
	})
	return found
}

func (t *translator) paramsFault(spec *kube.Node) *fault {
	realIP, resolver := spec.Get("rewriteClientIP"), spec.Get("dnsResolver")
	if realIP.Get("mode") != nil && len(realIP.Get("trustedAddresses").Items()) == 0 {
		return faultAt(realIP.Nearest("mode"), "rewriteClientIP has the mode %q and no trustedAddresses", realIP.Get("mode").Value)
	}
	if resolver != nil && len(resolver.Get("addresses").Items()) == 0 {
		return faultAt(resolver.Pos, "dnsResolver has no addresses")
	}
	for _, address := range slices.Concat(realIP.Get("trustedAddresses").Items(), resolver.Get("addresses").Items()) {
		if kind, value := address.Get("type").String(), address.Get("value").String(); !isAddress(kind, value) {
			return faultAt(address.Nearest("value"), "%q is not of the type %q", value, kind)
		}
	}
	if spec.Get("serverTokens") != nil && t.flag("nginx-plus") {
		spec = &kube.Node{Type: kube.Map, Children: fieldsOf(spec, []string{"ipFamily"})}
	}
	return cmp.Or(
		oneOf("XForwardedFor", "ProxyProtocol").fault(realIP.Get("mode")), oneOf("dual", "ipv4", "ipv6").fault(spec.Get("ipFamily")),
		oneOf("on", "off", "build").fault(spec.Get("serverTokens")), duration.fault(resolver.Get("timeout")), duration.fault(resolver.Get("cacheTTL")))
}

func isAddress(kind, value string) bool {
	var err error
	switch kind {
	case "CIDR":
		_, err = netip.ParsePrefix(value)
	case "IPAddress":
		_, err = netip.ParseAddr(value)
	default:
		return kind == "Hostname" && len(validation.IsDNS1123Subdomain(value)) == 0
	}
	return err == nil
}

// param gives a field of the NginxProxies, or nil.
func (t *translator) param(path ...string) *kube.Node {
	for _, spec := range t.params {
		if n := spec.Get(path...); n != nil {
			return n
		}
	}
	return nil
}

// writeParams writes the settings that are made in the http block.
func (t *translator) writeParams() {
	switch tokens := t.param("serverTokens"); {
	case tokens == nil:
		t.http = append(t.http, t.line("server_tokens", "off"))
	case oneOf("on", "off", "build").takes(tokens.Value):
		t.http = append(t.http, edge.Line(tokens.Pos, "server_tokens", tokens.Value))
	default:
		t.http = append(t.http, t.line("server_tokens", "off"), edge.Setting(tokens.Pos, "server_tokens", tokens.Value))
	}
	if !t.param("disableHTTP2").True() && t.nginx.AtLeast(catalog.V(1, 25, 1)) {
		t.http = append(t.http, t.line("http2", "on"))
	}
	if t.param("dnsResolver") != nil {
		t.writeResolver()
	}
}

func (t *translator) writeResolver() {
	var words []string
	addresses := t.param("dnsResolver", "addresses")
	for _, item := range addresses.Items() {
		// The controller accepts a name, and then leaves it out.
		if address, err := netip.ParseAddr(item.Get("value").String()); err == nil && address.Is4() {
			words = append(words, address.String())
		} else if err == nil {
			words = append(words, "["+address.String()+"]")
		}
	}
	if ttl := t.param("dnsResolver", "cacheTTL"); ttl != nil {
		words = append(words, "valid="+ttl.Value)
	}
	if t.param("dnsResolver", "disableIPv6").True() {
		words = append(words, "ipv6=off")
	}
	t.http = append(t.http, edge.Line(addresses.Pos, "resolver", words...))
	if timeout := t.param("dnsResolver", "timeout"); timeout != nil {
		t.http = append(t.http, edge.Line(timeout.Pos, "resolver_timeout", timeout.Value))
	}
}

// realIP gives the directives with which each server takes the client's address from a proxy before it.
func (t *translator) realIP() (b block) {
	for _, address := range t.param("rewriteClientIP", "trustedAddresses").Items() {
		b = append(b, edge.Line(address.Nearest("value"), "set_real_ip_from", address.Get("value").String()))
	}
	if mode := t.param("rewriteClientIP", "mode"); mode != nil {
		b = append(b, edge.Line(mode.Pos, "real_ip_header", map[string]string{"XForwardedFor": "X-Forwarded-For", "ProxyProtocol": "proxy_protocol"}[mode.Value]))
	}
	if recursive := t.param("rewriteClientIP", "setIPRecursively"); recursive.True() {
		b = append(b, edge.Line(recursive.Pos, "real_ip_recursive", "on"))
	}
	return b
}
