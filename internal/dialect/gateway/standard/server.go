package standard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// unnormalised matches a target whose path a proxy may or may not respell before it matches and passes it: one
// with an empty segment, a segment of dots, a backslash, or an escaped slash, letter, digit or "-._~".
const unnormalised = `^[^?]*(?://|/\.\.?(?:[/?]|$)|\x5c|%(?:2[d-fD-F]|3[0-9]|[46][1-9a-fA-F]|[57][0-9aA]|5[cfCF]|7[eE]))`

// misdirection is a second [detour], since a server has one place to go for each status.
const misdirection = "419"

// A port is the valid listeners that share one.
type port struct {
	number int
	tls    bool
	// listeners are by hostname.
	listeners map[string]*gateway.Listener
	first     *gateway.Listener
}

func portsOf(gw *gateway.Gateway) []*port {
	ports := map[int]*port{}
	for _, carriesHTTP := range []bool{true, false} { // UDP may have the number of another's port.
		for _, l := range gw.Listeners {
			if !l.Valid || l.CarriesHTTP() != carriesHTTP {
				continue
			}
			p := ports[l.Port]
			if p == nil {
				p = &port{number: l.Port, tls: l.Protocol == gateway.HTTPS || l.Protocol == "TLS", listeners: map[string]*gateway.Listener{}, first: l}
				ports[l.Port] = p
			}
			if p.listeners[l.Hostname] == nil && (l.Protocol != "UDP" || p.first == l) {
				p.listeners[l.Hostname] = l
			}
		}
	}
	return slices.SortedFunc(maps.Values(ports), func(a, b *port) int { return cmp.Compare(a.number, b.number) })
}

// covering gives the hostnames that cover one, from itself to the one for any.
func covering(host string) []string {
	names := []string{host}
	for i := range len(host) {
		if host[i] == '.' {
			names = append(names, "*"+host[i:])
		}
	}
	return slices.Compact(append(names, ""))
}

// taker gives the one listener that a host's requests reach: the most specific.
func (p *port) taker(host string) *gateway.Listener {
	for _, name := range covering(host) {
		if l := p.listeners[name]; l != nil {
			return l
		}
	}
	return nil
}

// servers gives one for each hostname of a port's listeners and of their routes.
func (w *writer) servers(p *port) (servers directives) {
	if l := p.first; p.listeners[""] == nil {
		lines := append(p.listen(l, ""), edge.Line(l.Pos, "return", "404"))
		if p.tls {
			lines = append(lines, edge.Line(l.Pos, "ssl_reject_handshake", "on"))
		}
		servers = append(servers, edge.Block(l.Pos, []string{"server"}, lines...))
	}
	bySNI := w.listenerBySNI(p)
	for _, name := range slices.Sorted(maps.Keys(p.listeners)) {
		l := p.listeners[name]
		tables := w.tablesOf(l)
		shared := slices.Concat(w.tls(p, l), w.listenerPolicies(l), p.misdirected(l, bySNI))
		for _, host := range slices.Sorted(maps.Keys(tables)) {
			if p.taker(host) == l {
				s := &server{writer: w, listener: l, targets: map[*gateway.Match]*syntax.Directive{}}
				servers = append(servers, edge.Block(l.Pos, []string{"server"}, slices.Concat(p.listen(l, host), shared, s.routing(host, tables))...))
			}
		}
	}
	return servers
}

func (p *port) listen(l *gateway.Listener, host string) directives {
	var options []string
	if p.tls {
		options = append(options, "ssl")
	}
	if host == "" {
		options = append(options, "default_server")
	}
	at, number := cmp.Or(l.Node.Nearest("port"), l.Pos), strconv.Itoa(p.number)
	return directives{
		edge.Line(at, "listen", append([]string{number}, options...)...), edge.Line(at, "listen", append([]string{"[::]:" + number}, options...)...),
		edge.Line(cmp.Or(l.Node.Nearest("hostname"), l.Pos), "server_name", cmp.Or(host, "_")),
	}
}

// tls gives the certificates of a listener, and marks what the specification does not fix of the connection.
func (w *writer) tls(p *port, l *gateway.Listener) (lines directives) {
	if !l.CarriesHTTP() {
		lines = append(lines, edge.Unknown(l.Pos, fmt.Sprintf("the listener %q has the protocol %s, which is not modelled", l.Name, l.Protocol), l.Node))
	}
	if !p.tls {
		return lines
	}
	var files directives
	for _, c := range l.Certificates {
		switch at := c.Node.Nearest("name"); {
		case c.Permit == gateway.Unsure:
			lines = append(lines, unsure(c))
		case c.Permit == gateway.Permitted && !c.Is("Secret"):
			lines = append(lines, edge.Unknown(at, fmt.Sprintf("a certificate of the kind %s is up to the implementation", c.Kind), c.Node))
		case c.Permit == gateway.Permitted:
			file := w.SecretFile(c.Namespace, c.Name, nil)
			files = append(files, edge.Line(at, "ssl_certificate", file), edge.Line(at, "ssl_certificate_key", file))
		}
	}
	if file := w.SecretFile("", "placeholder", nil); files == nil {
		files = directives{edge.Line(l.Pos, "ssl_certificate", file), edge.Line(l.Pos, "ssl_certificate_key", file)}
	}
	if options := l.Node.Get("tls", "options"); options != nil {
		lines = append(lines, edge.Setting(options.Pos, "TLS options", spell(options)))
	}
	frontend := w.spec().Get("tls", "frontend")
	own := frontend.Get("perPort").Find("port", strconv.Itoa(p.number))
	if validation := cmp.Or(own.Get("tls"), frontend.Get("default")).Get("validation"); validation != nil {
		lines = append(lines, edge.Unknown(validation.Pos, "the listener asks for a client certificate, which is not modelled", validation))
	}
	return append(lines, files...)
}

func unsure(ref gateway.Ref) *syntax.Directive {
	return edge.Unknown(ref.Node.Nearest("namespace"),
		fmt.Sprintf("the %s %s/%s needs a ReferenceGrant, which the source does not show", ref.Kind, ref.Namespace, ref.Name), ref.Node)
}

// listenerBySNI gives a variable that has the hostname of the listener that made the handshake. It gives
// none if that can only be one.
func (w *writer) listenerBySNI(p *port) string {
	if !p.tls || len(p.listeners) == 1 {
		return ""
	}
	entries := directives{edge.Line(p.first.Pos, "hostnames"), edge.Line(p.first.Pos, "default", "_")}
	for _, name := range slices.Sorted(maps.Keys(p.listeners)) {
		if strings.Contains(name, ".") { // One without may be a word of nginx's.
			entries = append(entries, edge.Line(p.listeners[name].Pos, name, name))
		} else if name != "" {
			entries = append(entries, edge.Line(p.listeners[name].Pos, "~*^"+name+"$", name))
		}
	}
	return w.lookup(p.first.Pos, "map", "$ssl_server_name", entries...)
}

// misdirected marks the requests that came on the connection of another listener.
func (p *port) misdirected(l *gateway.Listener, bySNI string) directives {
	if bySNI == "" {
		return nil
	}
	at := p.first.Pos
	mark := edge.Unknown(at, "SNI and Host belong to different listeners, for which the specification only recommends 421")
	return directives{
		edge.Line(at, "error_page", misdirection, "=", "@misdirected"),
		edge.If(at, []string{bySNI, "!=", cmp.Or(l.Hostname, "_")}, edge.Line(at, "return", misdirection)),
		location(at, directives{mark, edge.Line(at, "return", "421")}, "@misdirected"),
	}
}

// oddPaths marks the requests whose path is not in its normal form.
func (w *writer) oddPaths() directives {
	at := w.gw.Pos
	mark := edge.Unknown(at, `whether a path with "//", "/../" or needless escapes is normalised is up to the implementation`)
	return directives{
		edge.Line(at, "error_page", detour, "=", "@unnormalised"),
		edge.If(at, []string{"$request_uri", "~", unnormalised}, edge.Line(at, "return", detour)),
		location(at, directives{mark, edge.Line(at, "return", "400")}, "@unnormalised"),
	}
}

// opaque stands for directives among the causes of a mark.
func opaque(lines ...*syntax.Directive) *kube.Node {
	return &kube.Node{Type: kube.String, Value: fingerprint(lines...)}
}
