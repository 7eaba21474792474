package behaviour

import (
	"slices"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

var listenMismatch = &rule.Rule{
	ID:       "listen-mismatch",
	Severity: finding.Error,
	Doc: `A port speaks another protocol than its clients do.

A certificate does nothing without "ssl" in listen. "ssl" and "proxy_protocol" hold for every server of
the port if one server has them. Before nginx 1.25.1, "http2" without "ssl" shuts out HTTP/1.1.

Give each port one protocol, and write it in every listen of that port.`,
	Bad: `events {}
http {
    server {
        listen 443;
        ssl_certificate     /etc/tls/tls.crt;
        ssl_certificate_key /etc/tls/tls.key;
    }
}`,
	Good: `events {}
http {
    server {
        listen 443 ssl;
        ssl_certificate     /etc/tls/tls.crt;
        ssl_certificate_key /etc/tls/tls.key;
    }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		for _, l := range p.Model.Listeners {
			if len(l.Doubts) > 0 {
				continue
			}
			listens := listensOf(l)
			checkMissingTLS(pass, p, l, listens)
			checkSharedOptions(pass, p, l, listens)
			checkPlainHTTP2(pass, p, l, listens)
		}
	}),
}

// A listen is the directive by which a server joins a listener.
type listen struct {
	arg.Listen
	at     *syntax.Directive
	server *model.Server
}

func listensOf(l *model.Listener) []listen {
	var all []listen
	for _, s := range l.Servers {
		for _, d := range s.Listens {
			if parsed := listenOf(d); parsed.Addr == l.Addr && !parsed.QUIC {
				all = append(all, listen{parsed, d, s})
			}
		}
	}
	return all
}

func checkMissingTLS(pass *rule.Pass, p *probe.Prober, l *model.Listener, listens []listen) {
	if port := l.Addr.Port(); l.TLS || port != 443 && port != 8443 {
		return
	}
	for _, one := range listens {
		if one.server.Origin("ssl_certificate") == nil || lacksText(p, p.PlaceOf(one.server.Scope)) {
			continue // TLS may end at a load balancer that keeps the port.
		}
		r := pass.Report(one.at.Pos, `%s has no "ssl", so the port speaks plain HTTP and every TLS handshake fails, though the server has a certificate`, spell(one.at)).
			Fix(`write "listen %s ssl"`, one.at.Args[0])
		if lacksHTTP(p) || l.ProxyProtocol || hasTLSPort(one.server) && l.Addr.Port() != 443 {
			r.As(finding.Warning)
		}
		return
	}
}

func hasTLSPort(s *model.Server) bool {
	return slices.ContainsFunc(s.Listens, func(d *syntax.Directive) bool { return listenOf(d).SSL })
}

func checkSharedOptions(pass *rule.Pass, p *probe.Prober, l *model.Listener, listens []listen) {
	split := func(has func(listen) bool) (with, without *listen) {
		for i := range slices.Backward(listens) {
			if has(listens[i]) {
				with = &listens[i]
			} else {
				without = &listens[i]
			}
		}
		return with, without
	}
	if with, without := split(func(one listen) bool { return one.SSL }); with != nil && l.Addr.Port() == 80 {
		r := pass.Report(with.at.Pos, "%s makes port 80 speak TLS for all its servers, so plain HTTP gets 400", spell(with.at)).Fix(`remove "ssl" from it`)
		if without == nil {
			r.As(finding.Warning)
		}
	}
	if with, without := split(func(one listen) bool { return one.ProxyProtocol }); with != nil && without != nil {
		pass.Report(with.at.Pos, "proxy_protocol holds for all of port %d, so %s at %s drops the clients that send no PROXY header",
			l.Addr.Port(), p.PlaceOf(without.server.Scope), without.at.Pos).
			Fix("write it in every listen of the port, or use another port").As(finding.Warning)
	}
}

func checkPlainHTTP2(pass *rule.Pass, p *probe.Prober, l *model.Listener, listens []listen) {
	if l.TLS || l.Addr.Port() != 80 || p.Model.Version.AtLeast(http2Directive) {
		return
	}
	if i := slices.IndexFunc(listens, func(one listen) bool { return one.HTTP2 }); i >= 0 {
		pass.Report(listens[i].at.Pos, "in nginx %s, %s makes the port speak only HTTP/2, which no browser does without TLS", p.Model.Version, spell(listens[i].at)).
			Fix(`remove "http2" from it`).As(finding.Warning)
	}
}

// http2Directive is the release from which a plain port tells HTTP/2 from HTTP/1.1 by itself.
var http2Directive = catalog.V(1, 25, 1)
