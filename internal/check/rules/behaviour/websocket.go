package behaviour

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

var brokenWebSocket = &rule.Rule{
	ID:       "broken-websocket",
	Severity: finding.Error,
	Doc: `A backend gets only a part of a WebSocket handshake, and refuses it.

nginx passes on neither Upgrade nor Connection unless it is told to. Before 1.29.7 it also speaks
HTTP/1.0 to backends, which has no upgrades.

Set both headers in the same block, and "proxy_http_version 1.1".`,
	Bad: `server {
    location /chat/ {
        proxy_http_version 1.1;
        proxy_set_header Upgrade $http_upgrade;
        proxy_pass http://chat;
    }
}`,
	Good: `server {
    location /chat/ {
        proxy_http_version 1.1;
        proxy_set_header Upgrade $http_upgrade;
        proxy_set_header Connection upgrade;
        proxy_pass http://chat;
    }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		reported := once{}
		for b := range backends(p, model.Proxy) {
			upgrade, connection := b.sent("Upgrade"), b.sent("Connection")
			switch {
			case lacksText(p, b.place):
			case isSent(upgrade):
				if !reported[upgrade.Value.At] {
					reported[upgrade.Value.At] = checkConnection(pass, p, b) || checkUpgradeVersion(pass, p, b)
				}
			case connection != nil && asksUpgrade(connection.Value):
				if reported.first(connection.Value.At) {
					reportNoUpgrade(pass, p, b, connection.Value.At)
				}
			case isForWebSockets(b.place) && (!lacksHTTP(p) || b.scope.Backends[model.Proxy].Send != nil):
				r := pass.Report(b.at.Pos, "%s looks like a WebSocket endpoint, but passes on neither Upgrade nor Connection, so no handshake succeeds", b.place).
					Fix(`add "proxy_set_header Upgrade $http_upgrade" and "proxy_set_header Connection upgrade"`)
				prove(r, p, handshake(p, b), showHandshake).As(finding.Warning)
			}
		}
	}),
}

func isSent(f *model.Field) bool {
	if f == nil {
		return false
	}
	text, fixed := f.Value.Const()
	return !fixed || text != ""
}

func asksUpgrade(t model.Template) bool {
	return strings.Contains(strings.ToLower(t.Prefix()), "upgrade") || reads(t, "connection_upgrade")
}

func isForWebSockets(pl *probe.Place) bool {
	words := strings.FieldsFunc(strings.ToLower(pl.Location.Path), func(r rune) bool { return r < 'a' || r > 'z' })
	return overlaps(words, []string{"websocket", "websockets", "socket", "sockjs", "cable", "wss"}) || len(words) > 0 && words[len(words)-1] == "ws"
}

// handshake gives what becomes of a WebSocket handshake that reaches a backend, or nil.
func handshake(p *probe.Prober, b backend) *probe.Answer {
	return trial{
		Request: traffic.Request{Headers: map[string]string{"Upgrade": "websocket", "Connection": "Upgrade"}},
		meets:   b.at, shows: func(a *probe.Answer) bool { return a.Outcome.Backend != "" },
	}.at(p, b.place)
}

func showHandshake(a *probe.Answer) string {
	var parts []string
	for _, name := range []string{"Upgrade", "Connection"} {
		if value := a.Outcome.UpstreamHeaders.Get(name); value != "" {
			parts = append(parts, name+": "+value)
		} else {
			parts = append(parts, "no "+name)
		}
	}
	return fmt.Sprintf("reaches %s with %s", a.Outcome.Backend, list(parts))
}

func checkConnection(pass *rule.Pass, p *probe.Prober, b backend) (reported bool) {
	at, connection := b.sent("Upgrade").Value.At, b.sent("Connection")
	if connection != nil && strings.Contains(strings.ToLower(connection.Value.Prefix()), "upgrade") {
		return false
	}
	a := handshake(p, b)
	if connection != nil {
		at = connection.Value.At
		if _, fixed := connection.Value.Const(); !fixed && (a == nil || !p.Sure(a) || !isDefined(p.Model, connection.Value)) {
			return false
		}
	}
	if a != nil && strings.Contains(strings.ToLower(a.Outcome.UpstreamHeaders.Get("Connection")), "upgrade") || p.Model.Placeholder(at) != nil {
		return false
	}
	r := pass.Report(at.Pos, `%s sends Upgrade to the backend without "Connection: upgrade", so every WebSocket handshake is refused`, b.place).
		Fix(`write "proxy_set_header Connection upgrade" beside the Upgrade header, or set it from a map of $http_upgrade`)
	// Headers that are shared, or copied with "keep-alive", are often there with no WebSocket to serve.
	if prove(r, p, a, showHandshake); !isForWebSockets(b.place) && (connection != nil || !slices.Contains(b.place.Block.Block, at)) {
		r.As(finding.Warning)
	}
	return true
}

// isDefined reports whether each variable of a template is nginx's, or is defined where we can see it.
func isDefined(m *model.Config, t model.Template) bool {
	return !slices.ContainsFunc(t.Pieces, func(piece arg.Piece) bool {
		_, builtin := catalog.LookupVariable(piece.Variable)
		return piece.Variable != "" && !builtin && m.Variables[piece.Variable] == nil
	})
}

// keepsAliveByDefault is the release from which nginx speaks HTTP/1.1 to backends, and sends no "Connection: close".
var keepsAliveByDefault = catalog.V(1, 29, 7)

// speaksHTTP10 reports whether a proxy is known to use HTTP/1.0.
func speaksHTTP10(p *probe.Prober, b backend) bool {
	version := setting(b.scope, "proxy_http_version")
	return version == "1.0" || version == "" && !p.Model.Version.AtLeast(keepsAliveByDefault) && !lacksHTTP(p)
}

func checkUpgradeVersion(pass *rule.Pass, p *probe.Prober, b backend) (reported bool) {
	at, fix := b.sent("Upgrade").Value.At.Pos, `add "proxy_http_version 1.1"`
	switch {
	case speaksHTTP10(p, b):
		pass.Report(at, "%s sends Upgrade over HTTP/1.0, since nginx %s has no proxy_http_version 1.1 here, and many backends refuse such a WebSocket handshake",
			b.place, p.Model.Version).Fix("%s", fix).As(finding.Warning)
	case setting(b.scope, "proxy_http_version") == "" && p.Model.Version == catalog.Newest && !lacksHTTP(p):
		// The newest release is also what is assumed where nothing names one.
		r := pass.Report(at, "%s has no proxy_http_version, so any nginx before %s sends this WebSocket handshake over HTTP/1.0", b.place, keepsAliveByDefault).
			Fix("%s", fix).As(finding.Info)
		if isForWebSockets(b.place) {
			r.As(finding.Warning)
		}
	default:
		return false
	}
	return true
}

func reportNoUpgrade(pass *rule.Pass, p *probe.Prober, b backend, at *syntax.Directive) {
	r := pass.Report(at.Pos, `%s sends "Connection: upgrade" to the backend without Upgrade, so every WebSocket handshake is refused`, b.place).
		Fix(`write "proxy_set_header Upgrade $http_upgrade" beside it`)
	if prove(r, p, handshake(p, b), showHandshake); !isForWebSockets(b.place) {
		r.As(finding.Warning)
	}
}
