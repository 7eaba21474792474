package behaviour

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

var missingListen = &rule.Rule{
	ID:       "missing-listen",
	Severity: finding.Warning,
	Doc: `A server lacks an address on which others of its port listen, so some of its clients get another site.

nginx chooses the address first, and then looks for the name among the servers of that address alone.
A server with "listen 80" gets no IPv6 request, and none to an address that another server names.

Give the servers of a port the same listen lines.`,
	Bad: `server { listen 80; listen [::]:80; server_name shop.example; }
server { listen 80; server_name blog.example; }`,
	Good: `server { listen 80; listen [::]:80; server_name shop.example; }
server { listen 80; listen [::]:80; server_name blog.example; }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		wildcards, reported := map[uint16]*model.Listener{}, once{}
		for _, l := range p.Model.Listeners {
			if l.Addr.Addr() == netip.IPv4Unspecified() {
				wildcards[l.Addr.Port()] = l
			}
		}
		for _, l := range p.Model.Listeners {
			usual := wildcards[l.Addr.Port()]
			// An address with only a catch-all is not one by which sites are reached.
			if usual == nil || usual == l || !isShared(l.Addr.Addr()) || len(l.Doubts) > 0 || len(l.Servers) == 1 && isCatchAll(l.Default) || !p.Spend(len(usual.Servers)) {
				continue
			}
			for _, one := range listensOf(usual) {
				if host := one.server.Name; isHost(host) && !l.Names.Has(host) && !l.Regexes.Has(host) && reported.first(one.server.Block) {
					reportMissingListen(pass, p, one, probe.Site{Listener: l, Host: host})
					if 2*len(l.Servers) < len(usual.Servers) {
						break // The few that have the address are the odd ones, and one finding says so.
					}
				}
			}
		}
	}),
}

// isShared reports whether the clients of any server may come by an address. In IPv6 a site often has its own.
func isShared(addr netip.Addr) bool { return addr.IsUnspecified() || addr.Is4() && !addr.IsLoopback() }

// isHost reports whether a server's name is one host.
func isHost(name string) bool {
	return isPlainName(name) && !strings.ContainsAny(name, "*$") && name[0] != '.' && name != "localhost"
}

func reportMissingListen(pass *rule.Pass, p *probe.Prober, one listen, site probe.Site) {
	l, winner := site.Listener, p.PlaceOf(site.Listener.Default.Scope)
	r := pass.Report(one.at.Pos, "the server of %s does not listen on %s, as others do, so requests for it that arrive there go to %s", site.Host, l.Addr, winner).
		Fix(`add "listen %s"`, l.Addr)
	prove(r, p, visit(p, winner, site, site.Request("/", traffic.Request{})), saying("to %s goes to %s", l.Addr, winner))
}

var unservedRedirect = &rule.Rule{
	ID:       "unserved-redirect",
	Severity: finding.Warning,
	Doc: `A host is redirected to https, and no server on the TLS port has that name.

The client gets the default server: another site and its certificate, or no answer.

Add the name to the TLS server too, or redirect to the name that it has.`,
	Bad:  tlsExample("shop.example"),
	Good: tlsExample("shop.example www.shop.example"),
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		if lacksHTTP(p) {
			return
		}
		c := &chaser{Prober: p}
		for _, pl := range p.Places {
			if pl.Location != nil && pl.Location.Path != "/" || startsOf(p, pl, isRedirect) == nil {
				continue
			}
			for _, site := range entrances(p, pl) {
				// A name that only IPv6 lacks is the fault of missing-listen.
				if l := site.Listener; !l.TLS && l.Addr.Addr().Is4() && isHost(site.Host) && slices.Contains(pl.Server.Names, site.Host) && reportUnserved(pass, c, pl, site) {
					break
				}
			}
		}
	}),
}

func tlsExample(names string) string {
	return `events {}
http {
    server {
        server_name shop.example www.shop.example;
        return 301 https://$host$request_uri;
    }
    server { listen 443 ssl default_server; ssl_reject_handshake on; }
    server {
        listen 443 ssl;
        server_name ` + names + `;
        ssl_certificate     /etc/tls/tls.crt;
        ssl_certificate_key /etc/tls/tls.key;
    }
}`
}

func reportUnserved(pass *rule.Pass, c *chaser, pl *probe.Place, site probe.Site) (reported bool) {
	h, redirects := c.hop(pl, site, site.Request("/", traffic.Request{}))
	if !redirects {
		return false
	}
	to, _, comesHere := c.next(h)
	if !comesHere || !to.Listener.TLS {
		return false
	}
	// The only server of a port, and a catch-all with pages, are meant to take any name.
	l := to.Listener
	if l.Names.Has(to.Host) || l.Regexes.Has(to.Host) || len(l.Doubts) > 0 || len(l.Servers) == 1 || isCatchAll(l.Default) && hasContent(l.Default) {
		return false
	}
	pass.Report(pl.Server.NameDirective(site.Host).Pos, "%s is redirected to https at %s, but no server of %s has that name, so the default server at %s gets it",
		site.Host, h.by.Pos, portOf(l), l.Default.Block.Pos).Fix("add %s to the server_name of its TLS server", site.Host).Witness(h.Request, outcome(h.Answer))
	return true
}
