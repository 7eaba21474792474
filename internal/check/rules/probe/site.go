package probe

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// anyHost is the host of a request to a default server that has no name.
const anyHost = "site.example"

// maxSites bounds the ways to one server that are kept, since a range of ports can make hundreds.
const maxSites = 6

// A Site is one way to a server.
type Site struct {
	Listener *model.Listener
	Host     string
}

type sites struct {
	all     []Site
	verdict Verdict
}

// Local reports whether only the machine itself can connect.
func (s Site) Local() bool { return s.Listener.Addr.Addr().IsLoopback() }

// Origin gives the start of the site's URLs, as in "https://shop.example:8443".
func (s Site) Origin() string {
	scheme, usual := "http://", uint16(80)
	if s.Listener.TLS {
		scheme, usual = "https://", 443
	}
	if port := s.Listener.Addr.Port(); port != usual {
		return scheme + s.Host + ":" + strconv.Itoa(int(port))
	}
	return scheme + s.Host
}

// Request addresses a request to the site. The target is a path and a query, as they are sent.
func (s Site) Request(target string, req traffic.Request) traffic.Request {
	req.URL = s.Origin() + target
	addr := s.Listener.Addr.Addr()
	if !addr.IsUnspecified() {
		req.ServerIP = addr
	}
	switch {
	case req.ClientIP.IsValid():
	case s.Local():
		req.ClientIP = addr
	case addr.Is6():
		req.ClientIP = netip.MustParseAddr("2001:db8::1")
	}
	return req
}

// Sites gives ways to the server of a place, the most usual first. Never says that the server is the
// default of no port, and that others take all its names. "_" and "" are not names.
func (p *Prober) Sites(pl *Place) ([]Site, Verdict) {
	top := pl.Top()
	if top.sites != nil {
		return top.sites.all, top.sites.verdict
	}
	found := &sites{verdict: Never}
	listeners := p.listeners[pl.Server]
	if len(listeners) == 0 || len(listeners) < len(pl.Server.Listens) && slices.ContainsFunc(pl.Server.Listens, isUnixSocket) {
		found.verdict = Unknown
	}
	for _, l := range slices.SortedStableFunc(slices.Values(listeners), func(a, b *model.Listener) int { return cmp.Compare(oddness(a), oddness(b)) }) {
		switch host, verdict := p.host(l, pl.Server); {
		case verdict == Found && len(found.all) < maxSites:
			found.all, found.verdict = append(found.all, Site{l, host}), Found
		case found.verdict == Never && (verdict == Unknown || len(l.Doubts) > 0):
			found.verdict = Unknown
		}
	}
	if p.Spend(1) {
		top.sites = found
	}
	return found.all, found.verdict
}

func isUnixSocket(listen *syntax.Directive) bool {
	return len(listen.Args) > 0 && strings.HasPrefix(listen.Args[0], "unix:")
}

// oddness ranks a listener by how unlikely a person is to use it.
func oddness(l *model.Listener) int {
	addr, rank := l.Addr.Addr(), 0
	for _, odd := range []bool{addr.IsLoopback(), addr.Is6(), !addr.IsUnspecified(), l.ProxyProtocol, !l.TLS} {
		if rank *= 2; odd {
			rank++
		}
	}
	return rank
}

// host finds a host that a listener gives to a server.
func (p *Prober) host(l *model.Listener, s *model.Server) (string, Verdict) {
	verdict := Never
	for _, name := range s.Names {
		if name == "" || name == "_" || strings.HasPrefix(name, "~") || strings.Contains(name, "$") {
			continue
		}
		// The second label stands for all others, should a server have the first by name.
		for _, label := range []string{"www", "x0"} {
			if host := strings.Replace(strings.TrimPrefix(term.Lower.Apply(name), "."), "*", label, 1); p.serverOf(l, host) == s {
				return host, Found
			}
		}
	}
	for i, re := range l.ByRegex {
		if re.Server != s {
			continue
		}
		host, v := p.hostByRegex(l, i)
		if v == Found {
			return host, Found
		}
		verdict = min(verdict, v)
	}
	if l.Default != s {
		return "", verdict
	}
	for _, host := range []string{anyHost, "localhost", "198.51.100.1"} {
		if p.serverOf(l, host) == s {
			return host, Found
		}
	}
	return "", Unknown
}

// hostByRegex finds a host for one regex of a listener. It leaves out only the regexes that get in the way.
func (p *Prober) hostByRegex(l *model.Listener, index int) (string, Verdict) {
	solver := p.Solver()
	named, _ := solver.Region(l.Names, term.NoArm)
	hosts := solver.Patterns(l.Regexes.Entries[index]).And(named).And(p.Set(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*\z`))
	for range maxRivals {
		host, verdict := p.Member(hosts)
		if verdict != Found || p.serverOf(l, host) == l.ByRegex[index].Server {
			return host, verdict
		}
		rival, _ := l.Regexes.Find(host)
		if rival < 0 {
			break
		}
		taken, err := p.Space().Matching(l.ByRegex[rival].Regexp)
		if err != nil {
			break
		}
		hosts = hosts.Minus(taken)
	}
	return "", Unknown
}

// serverOf gives the server of a host, or nil if a regex cannot be run.
func (p *Prober) serverOf(l *model.Listener, host string) *model.Server {
	if i, _ := l.Names.Arm(host); i != term.NoArm {
		return l.Servers[i]
	}
	p.Spend(len(l.ByRegex))
	switch i, err := l.Regexes.Arm(host); {
	case err != nil:
		return nil
	case i != term.NoArm:
		return l.ByRegex[i].Server
	}
	return l.Default
}
