package keeper

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox/stage"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox/stub"
)

// names gives each host name an address of its own, by which a stub knows what it was called.
// Without namespaces nginx is given no name to resolve, and there is nothing to do.
type names struct {
	isolated bool

	mu        sync.Mutex
	last      netip.Addr
	addresses map[string]netip.Addr
	hosts     map[netip.Addr]string
}

func newNames(isolated bool) *names {
	return &names{isolated: isolated, last: stage.Resolver, addresses: map[string]netip.Addr{}, hosts: map[netip.Addr]string{}}
}

func (n *names) lookup(host string) netip.Addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	if _, ok := n.addresses[host]; !ok {
		n.last = n.last.Next()
		n.addresses[host], n.hosts[n.last] = n.last, host
	}
	return n.addresses[host]
}

// serveNames answers for the names that nginx resolves while it runs.
func (n *names) serveNames() error {
	if !n.isolated {
		return nil
	}
	conn, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(stage.Resolver, 53)))
	if err == nil {
		go stub.ServeDNS(conn, n.lookup)
	}
	return err
}

// publishHosts answers for the names that nginx resolves as it starts.
func (n *names) publishHosts(hosts []string) error {
	if !n.isolated {
		return nil
	}
	var table []byte
	for _, host := range hosts {
		table = fmt.Appendln(table, n.lookup(host), host)
	}
	return cmp.Or(
		os.MkdirAll("/etc", folderMode),
		os.WriteFile("/etc/hosts", table, fileMode),
		os.WriteFile("/etc/nsswitch.conf", []byte("hosts: files\n"), fileMode),
	)
}

func (n *names) unpublishHosts() error {
	if !n.isolated {
		return nil
	}
	return os.RemoveAll("/etc")
}

// spell names the backend at an address as the config does: as the first of the urls that leads there.
func (n *names) spell(reached netip.AddrPort, urls []string) string {
	for _, url := range urls {
		scheme, rest, ok := strings.Cut(url, "://")
		if !ok {
			scheme, rest = "", url
		}
		if a, err := arg.ParseAddress(rest, true); err == nil && a.Unix == "" && n.resolve(a, scheme) == reached {
			return strings.TrimSuffix(rest, a.URI)
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	name := reached.String()
	if host, ok := n.hosts[reached.Addr()]; ok {
		name = host + ":" + strconv.Itoa(int(reached.Port()))
	}
	return strings.TrimSuffix(strings.TrimSuffix(name, ":80"), ":443") // A usual port is seldom written.
}

func (n *names) resolve(a arg.Address, scheme string) netip.AddrPort {
	port := uint16(80)
	if strings.HasSuffix(strings.ToLower(scheme), "s") {
		port = 443
	}
	ip := a.IP.Unmap()
	switch {
	case !ip.IsValid():
		ip = n.lookup(a.Host)
	case ip == netip.IPv4Unspecified():
		ip = loopback
	case ip == netip.IPv6Unspecified():
		ip = netip.IPv6Loopback()
	}
	return netip.AddrPortFrom(ip, cmp.Or(a.Port, port))
}
