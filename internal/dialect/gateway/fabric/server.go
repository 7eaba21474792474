package fabric

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// anyHost is the name of the server that has the routes with no hostname.
const anyHost = "~^"

// A server is one host on one port.
type server struct {
	// host is empty for any.
	host string
	at   source.Pos
	// listener is the most specific of those by which routes come to it.
	listener *listener
	paths    map[pathKey]*path
	doubts   block
	// snippets says that a user's directives can act on all its requests.
	snippets bool
}

// servers gives those of all ports.
func (t *translator) servers() (b block) {
	ports := map[int][]*listener{}
	for _, l := range t.listeners() {
		ports[l.Port] = append(ports[l.Port], l)
	}
	for _, number := range slices.Sorted(maps.Keys(ports)) {
		port := ports[number]
		b = append(b, t.defaultServer(port))
		hosts := t.hosts(port)
		for _, host := range slices.Sorted(maps.Keys(hosts)) {
			b = append(b, t.server(hosts[host], port))
		}
	}
	return b
}

// hosts sorts the rules that come to a port by host and path.
func (t *translator) hosts(port []*listener) map[string]*server {
	hosts := map[string]*server{}
	serve := func(host string, at source.Pos, l *listener) *server {
		if s := hosts[host]; s == nil {
			hosts[host] = &server{host: host, at: at, listener: l, paths: map[pathKey]*path{}}
		} else if gateway.CompareHostnames(l.Hostname, s.listener.Hostname) < 0 {
			s.listener = l
		}
		return hosts[host]
	}
	for _, l := range port {
		for _, a := range l.Routes {
			if r := t.routes[a.Route]; r.served {
				for _, host := range t.accepted(l.Listener, a) {
					serve(host, hostnameAt(a.Route, host, l), l).add(r)
				}
			}
		}
	}
	for _, l := range port {
		idle := !slices.ContainsFunc(l.Routes, func(a gateway.Attachment) bool { return t.routes[a.Route].attached })
		if l.Protocol == gateway.HTTPS && (idle || l.Hostname == "") && hosts[l.Hostname] == nil || l.Protocol == "TLS" {
			serve(l.Hostname, cmp.Or(l.Node.Nearest("hostname"), l.Pos), l)
		}
	}
	return hosts
}

// hostnameAt gives the place of the route's or the listener's hostname that makes a host.
func hostnameAt(r *gateway.Route, host string, l *listener) source.Pos {
	if i := slices.Index(r.Hostnames, host); i >= 0 {
		return r.Object.Get("spec", "hostnames").Items()[i].Pos
	}
	return cmp.Or(l.Node.Nearest("hostname"), l.Pos)
}

// accepted gives the hosts that a route has on a listener. A host comes once for each hostname that gives it,
// since the controller then repeats the rules, and a path with two rules goes through the matcher.
func (t *translator) accepted(l *gateway.Listener, a gateway.Attachment) (hosts []string) {
	for _, host := range a.Accepted {
		// Another listener of that very hostname keeps it to itself, but not from a parentRef with only a port.
		if host != "" && !namesOnlyPort(a.Object, l) && slices.ContainsFunc(t.gw.Listeners, func(other *gateway.Listener) bool {
			return other != l && other.Hostname == host && other.Port == l.Port && other.Owner == l.Owner
		}) {
			continue
		}
		hosts = append(hosts, host)
		if host == l.Hostname {
			covering := slices.DeleteFunc(slices.Clone(a.Hostnames), func(name string) bool { return !gateway.Covers(name, host) })
			hosts = append(hosts, slices.Repeat([]string{host}, max(len(covering)-1, 0))...)
		}
	}
	return hosts
}

func namesOnlyPort(route *kube.Object, l *gateway.Listener) bool {
	return l.Owner != nil && slices.ContainsFunc(route.Get("spec", "parentRefs").Items(), func(ref *kube.Node) bool {
		port, _ := ref.Get("port").Int()
		return int(port) == l.Port && ref.Get("sectionName") == nil && ref.Get("name").String() == l.Owner.Name()
	})
}

// add puts the matches of a route, and those that its mirrors need, under their paths.
func (s *server) add(r *route) {
	s.doubts = appendNew(s.doubts, r.doubts...)
	for _, m := range r.matches {
		if s.paths[m.pathKey] == nil {
			s.paths[m.pathKey] = &path{pathKey: m.pathKey}
		}
		s.paths[m.pathKey].matches = append(s.paths[m.pathKey].matches, m)
	}
}

// appendNew appends those of some items that a list does not have.
func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// defaultServer gives the one for the hosts that have no other. It can end TLS only with the certificate of a
// listener that has no hostname.
func (t *translator) defaultServer(port []*listener) *syntax.Directive {
	l := port[max(slices.IndexFunc(port, func(l *listener) bool { return l.Hostname == "" }), 0)]
	body := slices.Concat(t.listen(l, "default_server"), t.realIP())
	switch {
	case l.Protocol == gateway.HTTP:
		body = append(body, t.line("default_type", "text/html"), edge.Line(l.Pos, "return", "404"))
	case l.Protocol == "TCP" || l.Protocol == "TLS" && l.Hostname == "":
		body = append(body, t.passedOn(l)...)
	case l.Hostname == "":
		body = slices.Concat(body, l.tls, t.noFile(l.Pos, t.httpSnippets))
	default:
		body = slices.Concat(body, block{edge.Line(l.Pos, "ssl_reject_handshake", "on")}, t.noFile(l.Pos, t.httpSnippets))
	}
	return edge.Block(l.Pos, []string{"server"}, body...)
}

// passedOn gives the body of a server that stands for a listener whose connections go to a backend unread.
func (t *translator) passedOn(l *listener) block {
	b := block{edge.Unknown(l.Pos, "the routes of a "+l.Protocol+" listener are not modelled", l.Node)}
	if l.Protocol == "TLS" {
		b = append(b, t.placeholder(l.Pos)...)
	}
	return b
}

func (t *translator) server(s *server, port []*listener) *syntax.Directive {
	l := s.listener
	body := slices.Concat(t.listen(l), block{edge.Line(s.at, "server_name", cmp.Or(s.host, anyHost))}, t.realIP())
	if l.Protocol == "TLS" {
		return edge.Block(s.at, []string{"server"}, append(body, t.passedOn(l)...)...)
	}
	if l.Protocol == gateway.HTTPS {
		body = slices.Concat(body, l.tls, t.misdirected(cmp.Or(l.Node.Nearest("hostname"), l.Pos), s.host, port))
	}
	paths := t.order(s)
	var filters []*snippets
	var grpc, answers bool
	for _, p := range paths {
		for _, m := range p.matches {
			filters = appendNew(filters, m.rule.snippets...)
			grpc = grpc || m.rule.Route.GRPC
			answers = answers || gateway.FirstFilter(m.rule.Filters, gateway.CORS) != nil
		}
	}
	s.snippets = t.httpSnippets
	for _, p := range t.policies[t.gatewayTarget()] {
		body = append(body, p.server...)
		s.snippets = s.snippets || p.Kind() == snippetsPolicy
	}
	for _, f := range filters {
		body = append(body, f.server...)
		s.snippets = s.snippets || f.server != nil
	}
	if answers || s.snippets || filters != nil { // Only what nginx answers itself has its type from the table.
		body = append(body, t.mimeTypes())
	}
	body = slices.Concat(body, s.doubts, t.locations(s, paths))
	if grpc {
		body = append(body, t.grpcErrorLocations()...)
	}
	return edge.Block(s.at, []string{"server"}, body...)
}

func (t *translator) mimeTypes() *syntax.Directive {
	if t.types == nil {
		stock, _ := syntax.Parse("", []byte(syntax.StockText("mime.types")))
		t.types = edge.Block(t.gw.Pos, []string{"types"})
		for _, row := range stock[0].Block {
			t.types.Block = append(t.types.Block, edge.Line(t.gw.Pos, row.Name, row.Args...))
		}
	}
	return t.types
}

// noFile gives what stands for nginx's search for a file where no location takes a request: the image has none
// to find. Where a snippet could guard that search or lead it elsewhere, it is left to nginx.
func (t *translator) noFile(at source.Pos, snippets bool) block {
	if snippets {
		return nil
	}
	return block{edge.Block(at, []string{"location", "/"},
		edge.If(at, []string{"$request_method", "!~", "^(GET|HEAD|POST)$"}, edge.Line(at, "return", "405")), edge.Line(at, "return", "404"))}
}
