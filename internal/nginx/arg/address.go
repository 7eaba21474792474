package arg

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// maxSocketPath is the room for a path in Linux's sockaddr_un.
const maxSocketPath = 107

// Prefix reads an address or a CIDR block. Bits beyond the mask are cleared, as nginx clears them.
func Prefix(s string) (netip.Prefix, error) {
	text, mask, masked := strings.Cut(s, "/")
	addr, ok := IPv4(text)
	if !ok {
		addr, ok = ipv6(text)
	}
	bits := int64(addr.BitLen())
	if ok && masked {
		bits, ok = number(mask)
	}
	if !ok || bits > int64(addr.BitLen()) {
		return netip.Prefix{}, fmt.Errorf("invalid address or network %q", s)
	}
	return netip.PrefixFrom(addr, int(bits)).Masked(), nil
}

// IPv4 reads a dotted address. Unlike netip, nginx takes leading zeros, and an empty part for 0.
// It cannot tell 255.255.255.255 from a failure, and so refuses it.
func IPv4(s string) (netip.Addr, bool) {
	var octets [4]byte
	if strings.Count(s, ".") != len(octets)-1 {
		return netip.Addr{}, false
	}
	for i := range octets {
		var part string
		part, s, _ = strings.Cut(s, ".")
		n, ok := number(part)
		if !ok && part != "" || n > 255 {
			return netip.Addr{}, false
		}
		octets[i] = byte(n)
	}
	if octets == [4]byte{255, 255, 255, 255} {
		return netip.Addr{}, false
	}
	return netip.AddrFrom4(octets), true
}

// ipv6 reads an address with no brackets. nginx skips one leading colon, and after a "::" reads a
// trailing one as a group of zeros.
func ipv6(s string) (netip.Addr, bool) {
	if s == "" || strings.Contains(s, "%") {
		return netip.Addr{}, false
	}
	if s = strings.TrimPrefix(s, ":"); strings.HasPrefix(s, ":") {
		s = ":" + s
	}
	tail := strings.LastIndexByte(s, ':') + 1
	if strings.Contains(s[tail:], ".") {
		v4, ok := IPv4(s[tail:])
		if !ok || s[tail] == '.' {
			return netip.Addr{}, false
		}
		s = s[:tail] + v4.String()
	} else if tail == len(s) && strings.Contains(s, "::") {
		s += "0"
	}
	addr, err := netip.ParseAddr(s)
	return addr, err == nil && addr.Is6()
}

// An Address is where a backend is, or a socket listens.
type Address struct {
	// Host is as written, with the brackets of an IPv6 address. IP is valid unless it is a name.
	Host string
	IP   netip.Addr
	// Port is 0 if none is written.
	Port uint16
	// Unix is the path of a "unix:" address, which has no Host.
	Unix string
	// URI is what follows the address.
	URI string
}

// ParseAddress reads "host", "host:port", "[::1]:port" or "unix:path", and with uri a URI after it.
func ParseAddress(s string, uri bool) (Address, error) {
	if isUnix(s) {
		return parseUnix(s, uri)
	}
	var a Address
	text, stops := s, "/?"
	if strings.HasPrefix(s, "[") {
		stops = "/"
	}
	if i := strings.IndexAny(s, stops); i >= 0 {
		if !uri {
			return a, fmt.Errorf("invalid host in %q: an address has no scheme or path", s)
		}
		text, a.URI = s[:i], s[i:]
	}
	port, hasPort, err := a.parseHost(text)
	if err == nil && hasPort {
		a.Port, err = parsePort(port)
	}
	if err != nil {
		return Address{}, fmt.Errorf("%w in %q", err, s)
	}
	return a, nil
}

func isUnix(s string) bool {
	return len(s) >= len("unix:") && strings.EqualFold(s[:len("unix:")], "unix:")
}

func parseUnix(s string, uri bool) (Address, error) {
	a := Address{Unix: s[len("unix:"):]}
	if uri {
		a.Unix, a.URI, _ = strings.Cut(a.Unix, ":")
	}
	switch {
	case a.Unix == "":
		return Address{}, fmt.Errorf("no path for the socket in %q", s)
	case len(a.Unix) > maxSocketPath:
		return Address{}, fmt.Errorf("the path of the socket in %q is over %d bytes long", s, maxSocketPath)
	}
	return a, nil
}

// parseHost sets Host and IP, and gives the text of the port.
func (a *Address) parseHost(s string) (port string, hasPort bool, err error) {
	if !strings.HasPrefix(s, "[") {
		if a.Host, port, hasPort = strings.Cut(s, ":"); a.Host == "" {
			return "", false, errors.New("no host")
		}
		a.IP, _ = IPv4(a.Host)
		return port, hasPort, nil
	}
	inner, rest, closed := strings.Cut(s[1:], "]")
	if port, hasPort = strings.CutPrefix(rest, ":"); !closed || rest != "" && !hasPort {
		return "", false, errors.New("invalid host")
	}
	ip, ok := ipv6(inner)
	if !ok {
		return "", false, errors.New("invalid IPv6 address")
	}
	a.Host, a.IP = s[:len(s)-len(rest)], ip
	return port, hasPort, nil
}

func parsePort(s string) (uint16, error) {
	n, err := strconv.ParseUint(s, 10, 16)
	if err != nil || n == 0 {
		return 0, errors.New("invalid port")
	}
	return uint16(n), nil
}
