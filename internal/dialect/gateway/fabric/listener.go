package fabric

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/source"
)

// defaultMetricsPort is the one that no listener may take, unless an NginxProxy says otherwise.
const defaultMetricsPort = "9113"

// A listener is one that the controller serves.
type listener struct {
	*gateway.Listener
	// tls is what a server of an HTTPS listener has.
	tls block
}

// listeners gives those that are served on a TCP port, and reports the others.
func (t *translator) listeners() (served []*listener) {
	if !t.takesAddresses() {
		return nil
	}
	for _, l := range t.gw.Listeners {
		if !l.Valid || l.Protocol == "UDP" {
			continue
		}
		var tls block
		f := t.listenerFault(l)
		if f == nil && l.Protocol == gateway.HTTPS {
			tls, f = t.serverTLS(l)
		}
		if f == nil {
			served = append(served, &listener{l, tls})
		} else if f.why != "" {
			t.refuse(edge.Rejected, l.Owner, f, fmt.Sprintf("%s does not serve the listener %q of %s", product, l.Name, name(l.Owner)))
		}
	}
	return served
}

func (t *translator) takesAddresses() bool {
	if t.gw.Object == nil {
		return true
	}
	for _, address := range t.gw.Object.Get("spec", "addresses").Items() {
		if f := oneOf("IPAddress").fault(address.Get("type")); f != nil {
			t.refuse(edge.Rejected, t.gw.Object, f, product+" serves nothing of "+name(t.gw.Object))
			return false
		}
	}
	return true
}

func (t *translator) listenerFault(l *gateway.Listener) *fault {
	if l.Node == nil {
		return nil
	}
	if f := oneOf(gateway.HTTP, gateway.HTTPS, "TLS", "TCP").fault(l.Node.Get("protocol")); f != nil || !l.CarriesHTTP() {
		return f
	}
	if strconv.Itoa(l.Port) == cmp.Or(t.param("metrics", "port").String(), defaultMetricsPort) && !t.param("metrics", "disable").True() {
		return faultAt(l.Node.Nearest("port"), "port %d is that of nginx's metrics", l.Port)
	}
	allowed := l.Node.Get("allowedRoutes")
	for _, kind := range allowed.Get("kinds").Items() {
		if f := cmp.Or(oneOf(gateway.Group).fault(kind.Get("group")), oneOf("HTTPRoute", "GRPCRoute").fault(kind.Get("kind"))); f != nil {
			return f
		}
	}
	if from := allowed.Get("namespaces", "from"); from.String() == "Selector" && allowed.Get("namespaces", "selector") == nil {
		return faultAt(from.Pos, "allowedRoutes has from: Selector and no selector")
	}
	for _, other := range t.gw.Listeners {
		if other.Protocol == "TLS" && other.Port == l.Port && other.Owner == l.Owner && overlap(l.Hostname, other.Hostname) {
			return faultAt(l.Node.Nearest("hostname"), "the TLS listener %q takes some of the same hosts on port %d", other.Name, l.Port)
		}
	}
	return nil
}

func overlap(a, b string) bool { return gateway.Covers(a, b) || gateway.Covers(b, a) }

// listen gives the directives with which a server takes the port of a listener.
func (t *translator) listen(l *listener, options ...string) (b block) {
	at := cmp.Or(l.Node.Nearest("port"), l.Pos)
	if l.Protocol == gateway.HTTPS || l.Protocol == "TLS" {
		options = append([]string{"ssl"}, options...)
		if !t.param("disableHTTP2").True() && !t.nginx.AtLeast(catalog.V(1, 25, 1)) {
			options = append(options, "http2")
		}
	}
	if mode := t.param("rewriteClientIP", "mode"); mode.String() == "ProxyProtocol" {
		at, options = mode.Pos, append(options, "proxy_protocol")
	}
	family := t.param("ipFamily").String()
	if family != "ipv6" {
		b = append(b, edge.Line(at, "listen", append([]string{strconv.Itoa(l.Port)}, options...)...))
	}
	if family != "ipv4" {
		b = append(b, edge.Line(at, "listen", append([]string{"[::]:" + strconv.Itoa(l.Port)}, options...)...))
	}
	return b
}

// misdirected gives what answers 421 in the server of a host, among the listeners of its port.
func (t *translator) misdirected(at source.Pos, host string, port []*listener) block {
	if t.param("disableSNIHostValidation").True() {
		return nil
	}
	refuse := edge.Line(at, "return", "421")
	if !t.has(sniByListener) {
		return block{edge.If(at, []string{"$ssl_server_name", "!=", "$host"}, refuse)}
	}
	named := slices.DeleteFunc(slices.Clone(port), func(l *listener) bool { return l.Hostname == "" || l.Protocol != gateway.HTTPS })
	if len(named) == 0 {
		return nil
	}
	slices.SortFunc(named, func(a, b *listener) int { return gateway.CompareHostnames(a.Hostname, b.Hostname) })
	// Which listener the Host belongs to is fixed, unless the server has a wildcard that covers a narrower one.
	ofHost := ""
	if i := slices.IndexFunc(named, func(l *listener) bool { return overlap(l.Hostname, host) }); i >= 0 {
		if ofHost = named[i].Hostname; !gateway.Covers(ofHost, host) {
			ofHost = t.listenerOf("$host", named)
		}
	}
	return block{edge.If(at, []string{t.listenerOf("$ssl_server_name", named), "!=", ofHost}, refuse)}
}

// listenerOf gives a variable with the hostname of the listener that takes the name in another.
func (t *translator) listenerOf(subject string, port []*listener) string {
	result := fmt.Sprintf("$listener_of_%s_%d", strings.TrimPrefix(subject, "$"), port[0].Port)
	if t.once(result) {
		table := edge.Block(t.gw.Pos, []string{"map", subject, result}, t.line("hostnames"))
		for _, l := range port {
			table.Block = append(table.Block, edge.Line(l.Node.Nearest("hostname"), l.Hostname, l.Hostname))
		}
		t.http = append(t.http, table)
	}
	return result
}
