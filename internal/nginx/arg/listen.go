package arg

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
)

// defaultPort is the port of an http listen that names none.
const defaultPort = 80

// A Listen is the arguments of a listen directive.
type Listen struct {
	// Addr has an unspecified address for a wildcard, and for a Host only a port.
	Addr netip.AddrPort
	// LastPort ends a range of ports such as 8000-8009, and is otherwise 0.
	LastPort uint16
	// NoPort says that no port is written, so that Addr has port 80.
	NoPort bool
	// Host is a name that is not an address.
	Host string
	// Unix is the path of a socket, which has no Addr.
	Unix string

	Default, SSL, HTTP2, QUIC, ProxyProtocol bool
	// DualStack is ipv6only=off.
	DualStack bool
	// Options are the other parameters, as written. They are not checked.
	Options []string
}

// ParseListen reads the arguments of a listen directive.
func ParseListen(args []string) (Listen, error) {
	if len(args) == 0 {
		return Listen{}, errors.New("no address to listen on")
	}
	var l Listen
	if isUnix(args[0]) {
		a, err := parseUnix(args[0], false)
		if err != nil {
			return Listen{}, err
		}
		l.Unix = a.Unix
	} else if err := l.parseAddress(args[0]); err != nil {
		return Listen{}, fmt.Errorf("%w in %q", err, args[0])
	}
	for _, p := range args[1:] {
		switch p {
		case "default_server", "default":
			l.Default = true
		case "ssl":
			l.SSL = true
		case "http2":
			l.HTTP2 = true
		case "quic":
			l.QUIC = true
		case "proxy_protocol":
			l.ProxyProtocol = true
		case "ipv6only=off", "ipv6only=on":
			l.DualStack = p == "ipv6only=off"
		default:
			l.Options = append(l.Options, p)
		}
	}
	return l, nil
}

func (l *Listen) parseAddress(s string) error {
	if strings.ContainsAny(s, "/?") {
		return errors.New("invalid host")
	}
	if isPorts(s) {
		s = "*:" + s
	}
	var a Address
	ports, hasPort, err := a.parseHost(s)
	if err != nil {
		return err
	}
	switch {
	case a.Host == "*":
		a.IP = netip.IPv4Unspecified()
	case !a.IP.IsValid():
		l.Host = a.Host
	}
	a.Port, l.NoPort = defaultPort, !hasPort
	if hasPort {
		if a.Port, l.LastPort, err = parsePorts(ports); err != nil {
			return err
		}
	}
	l.Addr = netip.AddrPortFrom(a.IP, a.Port)
	return nil
}

// isPorts reports whether s is a number or a range of numbers, and so no host.
func isPorts(s string) bool {
	first, last, ranged := strings.Cut(s, "-")
	_, firstOK := number(first)
	_, lastOK := number(last)
	return firstOK && (lastOK || !ranged)
}

func parsePorts(s string) (first, last uint16, err error) {
	low, high, ranged := strings.Cut(s, "-")
	if first, err = parsePort(low); err != nil || !ranged {
		return first, 0, err
	}
	if last, err = parsePort(high); err == nil && last < first {
		err = errors.New("invalid port range")
	}
	return first, last, err
}
