package validate

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// virtualStreams is the release from which stream servers can share an address, as those of http do.
var virtualStreams = catalog.V(1, 25, 5)

// A socketKey tells the addresses of one section apart.
type socketKey struct {
	addr netip.AddrPort
	// name is a host name, or "unix:" and a path.
	name string
	udp  bool
}

func (k socketKey) String() string {
	switch {
	case k.name == "":
		return k.addr.String()
	case k.addr.Port() == 0:
		return quote(k.name)
	}
	return quote(fmt.Sprintf("%s:%d", k.name, k.addr.Port()))
}

// A portKey stands for at least one socket that nginx opens.
type portKey struct {
	port      uint16
	udp, ipv6 bool
}

// A socket is an address and the servers that listen on it.
type socket struct {
	servers []*block
	// last is the listen of the last of them.
	last *syntax.Directive
	// byDefault is the default server: the first, unless marked names another.
	byDefault *block
	// marked and options are the listens that have default_server, and options for the socket.
	marked, options *syntax.Directive
	ssl, quic       bool
}

// A listenParam describes a parameter of listen.
type listenParam struct {
	// http, stream and mail are the first releases in which each takes it.
	http, stream, mail catalog.Version
	// option says that it configures the socket, and so may be given once for an address.
	option bool
	// tcp says that it cannot be used with udp or quic.
	tcp bool
	// valid checks the value of a parameter that has one.
	valid func(string) bool
}

var (
	always = catalog.Version{}
	never  = catalog.V(1<<15, 0, 0)
)

var listenParams = map[string]listenParam{
	"default_server": {http: always, stream: virtualStreams, mail: never},
	"default":        {http: always, stream: never, mail: never},
	"udp":            {http: never, stream: always, mail: never},
	"quic":           {http: catalog.V(1, 25, 0), stream: never, mail: never},
	"ssl":            {tcp: true},
	"http2":          {http: always, stream: never, mail: never, tcp: true},
	"proxy_protocol": {mail: catalog.V(1, 19, 8), tcp: true},
	"bind":           {option: true},
	"reuseport":      {mail: never, option: true},
	"deferred":       {stream: virtualStreams, mail: never, option: true, tcp: true},
	"multipath":      {http: catalog.V(1, 29, 7), stream: catalog.V(1, 29, 7), mail: catalog.V(1, 29, 7), option: true, tcp: true},
	"accept_filter=": {stream: virtualStreams, mail: never, valid: func(string) bool { return true }},
	"setfib=":        {stream: virtualStreams, mail: never, option: true, valid: isKind(catalog.Number, 0)},
	"fastopen=":      {stream: catalog.V(1, 21, 0), mail: never, option: true, tcp: true, valid: isKind(catalog.Number, 0)},
	"backlog=":       {option: true, tcp: true, valid: isKind(catalog.Number, 1)},
	"rcvbuf=":        {option: true, valid: isKind(catalog.Size, 0)},
	"sndbuf=":        {option: true, valid: isKind(catalog.Size, 0)},
	"ipv6only=":      {option: true, valid: func(s string) bool { return s == "on" || s == "off" }},
	"so_keepalive=":  {option: true, tcp: true, valid: isKeepalive},
}

func isKind(kind catalog.Kind, least int64) func(string) bool {
	return func(s string) bool {
		n, ok := kind.Parse(s)
		return ok && n >= least
	}
}

// isKeepalive checks "on", "off" or "idle:interval:count", of which one must be set.
func isKeepalive(s string) bool {
	if s == "on" || s == "off" {
		return true
	}
	kinds, set := []catalog.Kind{catalog.Sec, catalog.Sec, catalog.Number}, false
	for i, part := range strings.SplitN(s, ":", len(kinds)) {
		n, ok := kinds[i].Parse(part)
		if !ok && part != "" {
			return false
		}
		set = set || n > 0
	}
	return set
}

func (p listenParam) since(family catalog.Context) catalog.Version {
	switch family {
	case catalog.AnyStream:
		return p.stream
	case catalog.AnyMail:
		return p.mail
	}
	return p.http
}

func (c *checker) listen(u use) {
	l, err := arg.ParseListen(u.Args)
	if err != nil {
		c.fail(u.Directive, ruleArguments, `%v of "listen"`, err)
		return
	}
	if _, isParam := listenParams[l.Host]; isParam || l.Host != "" && !canResolve(l.Host) {
		c.invalid(u, u.Args[0], "it must be a port, an address, or both")
		return
	}
	key := socketKey{addr: l.Addr, name: strings.ToLower(l.Host), udp: l.QUIC || slices.Contains(l.Options, "udp")}
	if l.Unix != "" {
		key.name = "unix:" + l.Unix
	}
	hasOptions := false
	for _, a := range u.Args[1:] {
		hasOptions = c.listenParam(u, a, key.udp) || hasOptions
	}
	if l.NoPort && u.in.section.family != catalog.AnyHTTP {
		key.addr = netip.AddrPortFrom(l.Addr.Addr(), 0)
	}
	for mark := len(c.findings); ; c.rangeWork++ {
		c.bind(u, l, key, hasOptions)
		if key.addr.Port() >= l.LastPort || len(c.findings) > mark || c.rangeWork > maxRangeWork {
			return
		}
		key.addr = netip.AddrPortFrom(key.addr.Addr(), key.addr.Port()+1)
	}
}

// listenParam checks one parameter, and reports whether it is an option for the socket.
func (c *checker) listenParam(u use, a string, udp bool) bool {
	key, value, hasValue := strings.Cut(a, "=")
	if hasValue {
		key += "="
	}
	p, known := listenParams[key]
	switch since := p.since(u.in.section.family); {
	case a == "spdy" && !c.version.AtLeast(catalog.V(1, 19, 7)):
	case !known || since == never:
		c.fail(u.Directive, ruleArguments, `invalid parameter %s in "listen"`, quote(a)).Fix = listenAdvice(a)
	case !c.version.AtLeast(since):
		c.tooNew(u.Directive, quote(a)+` in "listen"`, since)
	case hasValue && !p.valid(value):
		c.fail(u.Directive, ruleArguments, `invalid value of %q in "listen": %s`, key, quote(value))
	case udp && p.tcp && (!p.option || u.in.section.family != catalog.AnyHTTP || c.version.AtLeast(catalog.V(1, 25, 4))):
		c.fail(u.Directive, ruleConflict, `%s in "listen" cannot be used over UDP, with "udp" or "quic"`, quote(a)).
			Fix = `give TCP and UDP a "listen" each`
	}
	return p.option
}

func listenAdvice(a string) string {
	if _, err := arg.ParseListen([]string{a}); err == nil && (a[0] <= '9' || a[0] == '[') {
		return `give each address a "listen" of its own`
	}
	if meant, ok := closest(a, slices.Values([]string{"default_server", "ssl", "http2", "proxy_protocol", "reuseport"})); ok && meant != a {
		return fmt.Sprintf("write %q", meant)
	}
	return ""
}

// listenByDefault puts an http server that has no listen on port 80.
func (c *checker) listenByDefault(server *block) {
	const port = 80
	key := socketKey{addr: netip.AddrPortFrom(netip.IPv4Unspecified(), port)}
	c.bind(use{Directive: server.opener, in: server}, arg.Listen{}, key, false)
}

// bind adds the server of u to an address.
func (c *checker) bind(u use, l arg.Listen, key socketKey, hasOptions bool) {
	sec := u.in.section
	s := sec.sockets[key]
	shares := sec.family == catalog.AnyHTTP || sec.family == catalog.AnyStream && c.version.AtLeast(virtualStreams)
	switch {
	case s == nil:
		s = &socket{byDefault: u.in}
		sec.sockets[key] = s
		c.countPort(key)
	case !shares || s.servers[len(s.servers)-1] == u.in:
		c.duplicate(u.Directive, s.last, "listen on "+key.String())
		return
	}
	s.servers, s.last = append(s.servers, u.in), u.Directive
	s.ssl, s.quic = s.ssl || l.SSL, s.quic || l.QUIC
	if hasOptions && s.options != nil {
		c.fail(u.Directive, ruleDuplicate, "duplicate listen options for %s: they are already given at %s", key, place(s.options)).
			Fix = "give options such as reuseport, backlog and ipv6only once for each address"
	} else if hasOptions {
		s.options = u.Directive
	}
	if l.Default && s.marked != nil {
		c.duplicate(u.Directive, s.marked, "default server for "+key.String())
	} else if l.Default {
		s.marked, s.byDefault = u.Directive, u.in
	}
}

// countPort counts the sockets that nginx needs at the least: all addresses of one port may share one.
func (c *checker) countPort(key socketKey) {
	if key.name == "" {
		c.ports[portKey{key.addr.Port(), key.udp, key.addr.Addr().Is6()}] = true
	}
}
