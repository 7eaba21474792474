package behaviour

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/strs"
)

var staleBackendAddress = &rule.Rule{
	ID:       "stale-backend-address",
	Severity: finding.Warning,
	Doc: `A backend's addresses change, and nginx looks its name up only once.

A name that is written out is resolved at the start or a reload. The load balancers and CDNs of cloud
providers move within hours, and requests then time out or reach a stranger.

Put the name in a variable and add a resolver, or from nginx 1.27.3 give the upstream's server "resolve".`,
	Bad: `server { location / { proxy_pass http://shop-1.eu-west-1.elb.amazonaws.com; } }`,
	Good: `server {
    resolver 10.0.0.2;
    set $shop shop-1.eu-west-1.elb.amazonaws.com;
    location / { proxy_pass http://$shop; }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		check := func(d *syntax.Directive, authority string) {
			if host := hostOf(authority); isMoving(host) {
				pass.Report(d.Pos, "nginx looks %q up only when it starts, and the addresses of that name change", host).
					Fix(`use a resolver, with the name in a variable or with "resolve" on an upstream's server`)
			}
		}
		for b := range backends(p) {
			if b.Fixed != nil && p.Model.Upstreams.Find(b.Fixed.Authority) == nil {
				check(b.at, b.Fixed.Authority)
			}
		}
		for _, u := range p.Model.Upstreams.All {
			for _, d := range u.Block.Block {
				if d.Name == "server" && !slices.Contains(d.Args, "resolve") {
					check(d, d.Args[0])
				}
			}
		}
	}),
}

func isMoving(host string) bool {
	return strs.HasAnySuffix(host, ".elb.amazonaws.com", ".cloudfront.net", ".elasticbeanstalk.com", ".herokuapp.com", ".azurefd.net", ".trafficmanager.net") ||
		strings.HasSuffix(host, ".amazonaws.com") && strs.ContainsAny(host, ".execute-api.", ".s3.", ".s3-", ".es.")
}

// hostOf gives the host of an authority in lower case, or "" if that is an address or a socket.
func hostOf(authority string) string {
	a, err := arg.ParseAddress(authority, false)
	if err != nil || a.IP.IsValid() {
		return ""
	}
	return strings.ToLower(a.Host)
}

var missingBackendSNI = &rule.Rule{
	ID:       "missing-backend-sni",
	Severity: finding.Warning,
	Doc: `nginx opens TLS to a public host without naming it in the handshake.

A host that shares its address then refuses the handshake or shows another certificate, and the client
gets 502. Behind an upstream block, the name that nginx sends is that of the block.

Write "proxy_ssl_server_name on", and for an upstream block proxy_ssl_name too.`,
	Bad: `events {}
http { server { location / { proxy_pass https://api.partner.example; } } }`,
	Good: `events {}
http {
    proxy_ssl_server_name on;
    server { location / { proxy_pass https://api.partner.example; } }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		for b := range backends(p, model.Proxy, model.GRPC) {
			u, prefix := writtenURL(p.Model, b), b.Protocol.String()+"_ssl_"
			if u.Scheme != "https" && u.Scheme != "grpcs" || lacksText(p, b.place) || lacksHTTP(p) {
				continue
			}
			host, upstream := hostOf(u.Authority), p.Model.Upstreams.Find(u.Authority)
			if upstream != nil {
				host = firstHost(upstream)
			}
			switch {
			case !isPublic(host):
			case setting(b.scope, prefix+"server_name") != "on":
				pass.Report(b.at.Pos, "%s sends no server name (SNI) to %s, so a host that shares its address fails the TLS handshake", spell(b.at), host).
					Fix(`add "%sserver_name on"`, prefix)
			case upstream != nil && !isPublic(upstream.Name) && b.scope.Origin(prefix+"name") == nil:
				pass.Report(b.at.Pos, "%s sends the upstream's name %q as the server name (SNI), and not %s", spell(b.at), upstream.Name, host).
					Fix(`add "%sname %s"`, prefix, host)
			}
		}
	}),
}

// writtenURL gives the URL of a pass as far as it is written out, in the pass or in a set of its location.
func writtenURL(m *model.Config, b backend) model.URL {
	var text strings.Builder
	for _, piece := range b.URL.Pieces {
		value := piece.Text
		for _, statement := range slices.Concat(b.place.Server.Script, b.place.Script) {
			if set, ok := statement.(*model.Set); ok && set.Variable == piece.Variable {
				value = secondArgument(set.Directive())
			}
		}
		if value == "" && piece.Variable == "request_uri" {
			break
		}
		text.WriteString(cmp.Or(value, "$"))
	}
	if m.Placeholder(b.at) != nil {
		return model.URL{}
	}
	return model.ParseURL(text.String())
}

func firstHost(u *model.Upstream) string {
	for _, d := range u.Block.Block {
		if d.Name == "server" {
			return hostOf(d.Args[0])
		}
	}
	return ""
}

// isPublic reports whether a host looks like one on the internet.
func isPublic(host string) bool {
	return strings.Contains(host, ".") && !strings.Contains(host, "$") && !strs.HasAnySuffix(host, ".svc", ".local", ".internal", ".lan", ".localhost", ".consul")
}

var backendProtocolMismatch = &rule.Rule{
	ID:       "backend-protocol-mismatch",
	Severity: finding.Warning,
	Doc: `A pass speaks another protocol than its port, or its clients, do.

The scheme alone decides whether nginx uses TLS. The servers of an upstream block have port 80 unless
they name one, even behind "https://". gRPC clients need HTTP/2 on the way in.

Make the scheme and the port agree, and switch HTTP/2 on for grpc_pass.`,
	Bad:  `server { location / { proxy_pass http://10.0.0.5:443; } }`,
	Good: `server { location / { proxy_pass https://10.0.0.5:443; } }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		var http2 map[*model.Server]bool
		told := once{}
		for b := range backends(p, model.Proxy, model.GRPC) {
			if b.Protocol == model.Proxy {
				checkBackendPort(pass, p.Model, b)
				checkForwardedScheme(pass, b, told)
				continue
			}
			if http2 == nil {
				http2 = serversWithHTTP2(p.Model)
			}
			if s := b.place.Server; !http2[s] && !lacksHTTP(p) && !lacksText(p, b.place.Top()) && !b.place.Internal {
				http2[s] = true // Once for a server is enough.
				pass.Report(b.at.Pos, "%s has grpc_pass but does not speak HTTP/2, without which no gRPC client connects", b.place.Top()).
					Fix(`add "http2 on", or before nginx %s "http2" to its listen`, http2Directive)
			}
		}
	}),
}

// checkForwardedScheme reports a server that has only TLS, and tells its backend otherwise.
func checkForwardedScheme(pass *rule.Pass, b backend, told once) {
	f, listens := b.sent(forwardedProto), b.place.Server.Listens
	if f == nil || len(listens) == 0 || slices.ContainsFunc(listens, func(d *syntax.Directive) bool { return !slices.Contains(d.Args, "ssl") }) {
		return
	}
	if text, _ := f.Value.Const(); text == "http" && told.first(f.Value.At) {
		pass.Report(f.Value.At.Pos, `%s says "http" for requests that came over TLS, so the backend writes http links, or redirects to https in a loop`, forwardedProto).
			Fix("send $scheme")
	}
}

func serversWithHTTP2(m *model.Config) map[*model.Server]bool {
	has := map[*model.Server]bool{}
	for _, s := range m.Servers {
		has[s] = setting(s.Scope, "http2") == "on" || slices.ContainsFunc(s.Listens, func(d *syntax.Directive) bool { return slices.Contains(d.Args, "http2") })
	}
	for _, l := range m.Listeners {
		for _, s := range l.Servers {
			has[s] = has[s] || slices.Contains(l.Options, "http2")
		}
	}
	return has
}

func checkBackendPort(pass *rule.Pass, m *model.Config, b backend) {
	u := writtenURL(m, b)
	address, port := u.Authority, model.UsualPort(u.Scheme)
	if upstream := m.Upstreams.Find(u.Authority); upstream != nil {
		i := slices.IndexFunc(upstream.Block.Block, func(d *syntax.Directive) bool { return d.Name == "server" })
		if i < 0 {
			return
		}
		address, port = upstream.Block.Block[i].Args[0], "80"
	}
	a, err := arg.ParseAddress(address, false)
	if a.Port != 0 {
		port = strconv.Itoa(int(a.Port))
	}
	switch {
	case err != nil || a.Unix != "" || strings.Contains(address, "$"):
	case u.Scheme == "http" && port == "443":
		pass.Report(b.at.Pos, "%s speaks plain HTTP to port 443 of %s, which expects TLS", spell(b.at), a.Host).Fix(`write "https://"`)
	case u.Scheme == "https" && port == "80":
		pass.Report(b.at.Pos, "%s speaks TLS to port 80 of %s, which expects plain HTTP", spell(b.at), a.Host).Fix(`name port 443 in the server's address, or write "http://"`)
	}
}
