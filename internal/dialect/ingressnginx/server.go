package ingressnginx

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// A site is one server block as it is being written.
type site struct {
	*server
	// served is the certificate of its names, or nil.
	served *certificate
	// snippet is that of its oldest Ingress with one.
	snippet directives
	// inherits says that its locations get the hoisted lines, which a snippet must not see.
	inherits bool
	outer    inherited
	mentions mentions
	// helpers are the internal locations that its locations need, and named those of which it has one for all.
	helpers directives
	named   map[string]bool
}

// wwwServer gives the server that redirects from the other spelling of a host, if it has one.
func (t *translator) wwwServer(s *server, taken map[string]bool) directives {
	i := slices.IndexFunc(s.locations, func(l *location) bool { return l.claim != nil && l.steering().get("from-to-www-redirect").on() })
	if i < 0 {
		return nil
	}
	in := s.locations[i].in
	from, found := strings.CutPrefix(s.host, "www.")
	if !found {
		from = "www." + s.host
	}
	if t.servers[from] != nil {
		t.idle(in, "from-to-www-redirect", "an Ingress has a rule for %s", from)
		return nil
	}
	taken[from] = true
	at := in.get("from-to-www-redirect").at
	body, _ := t.lowerServer(slices.Concat(t.listens, directives{edge.Line(at, "server_name", from)}, t.serverCertificate(t.certificateOf(s, from)),
		t.blocked(), directives{edge.Line(at, "return", t.key("http-redirect-code").text, t.toWWW(s.host))}))
	return directives{edge.Block(at, []string{"server"}, body...)}
}

// aliasesOf gives the further names of a server that nothing else has. Those that hinge on an unknown age become marks.
func (t *translator) aliasesOf(s *server, taken map[string]bool) (aliases []string, cause value) {
	first, rival := t.oldestWith(s.members, "server-alias")
	cause = first.get("server-alias")
	own, others := split(cause.text), split(rival.get("server-alias").text)
	for _, name := range slices.Sorted(slices.Values(slices.Concat(own, others))) {
		switch other := t.servers[name]; {
		case other != nil && len(other.members) > 0 && !slices.Contains(other.members, first) && slices.Contains(own, name):
			f := t.Report(edge.Conflict, first.Object, cause.at, "the alias %q is a host of Ingress %s, which wins, so it does not lead to %q", name, other.members[0].key, s.host)
			f.Severity, f.Rival = finding.Warning, other.members[0].ID()
		case other != nil || taken[name]:
		case rival != nil && slices.Contains(own, name) != slices.Contains(others, name):
			t.hostDoubts[name] = directives{ageMark(cause.at, first, rival, "gives the host its aliases")}
		default:
			aliases = append(aliases, name)
		}
		taken[name] = true
	}
	return aliases, cause
}

// serverBlocks writes a host. An alias that has another certificate, and so may not be redirected, gets a block of its own.
func (t *translator) serverBlocks(s *server, taken map[string]bool) (blocks directives) {
	certificates := []*certificate{t.certificateOf(s, s.host)}
	names := []directives{{edge.Line(s.at, "server_name", hostPattern(s.host))}}
	aliases, cause := t.aliasesOf(s, taken)
	for _, alias := range aliases {
		c := t.certificateOf(s, alias)
		if !slices.Contains(certificates, c) {
			certificates, names = append(certificates, c), append(names, nil)
		}
		i := slices.Index(certificates, c)
		names[i] = append(names[i], edge.Line(cause.at, "server_name", alias))
	}
	blocks = t.passthroughServer(s) // Of two servers with one name and port, nginx takes the first.
	for i, c := range certificates {
		listens := choose(s.host == catchAll && i == 0, t.listen("default_server"), t.listens)
		w := &site{server: s, served: c, named: map[string]bool{}}
		body := t.serverBody(w)
		if i > 0 && t.readsServerName(s) { // nginx ignores a name that it has, and still calls the server by it.
			names[i] = slices.Concat(names[0][:1], names[i])
		}
		blocks = append(blocks, edge.Block(s.at, []string{"server"}, slices.Concat(listens, names[i], body)...))
	}
	return blocks
}

func (t *translator) readsServerName(s *server) bool {
	return t.mentions["server_name"] || slices.ContainsFunc(s.members, func(in *ingress) bool { return mentionsOf(in)["server_name"] })
}

// hostPattern makes a wildcard a regex for one label.
func hostPattern(host string) string {
	parent, isWildcard := strings.CutPrefix(host, "*.")
	if !isWildcard {
		return host
	}
	return `~^(?<subdomain>[\w-]+)\.` + regexp.QuoteMeta(parent) + "$"
}

func (t *translator) serverBody(w *site) directives {
	body := slices.Concat(t.serverCertificate(w.served), t.hostDoubts[w.host], t.blocked(), t.handshake(w), t.clientTLS(w.server))
	w.mentions = mentions{}.with(t.mentions)
	if i := slices.IndexFunc(w.users, func(in *ingress) bool { return in.lockout != nil }); i >= 0 {
		body = append(body, edge.Line(w.users[i].lockout.Pos, "return", "403"))
	} else {
		body = append(body, t.ownLines(w)...)
	}
	body = append(body, t.snippets["server-snippet"]...)
	if w.inherits = len(w.snippet)+len(t.snippets["server-snippet"]) == 0; !w.inherits {
		body = t.unhoist(w.at, slices.Concat(t.serverVariables(w), body))
	}
	own, nested := splitLocations(body)
	own, w.outer = t.lowerServer(own)
	for i, l := range nested {
		nested[i] = t.lowerLocation(l, w.outer)
	}
	// The regexes of the annotation's snippet come before the controller's, and those of the ConfigMap's after.
	_, early := splitLocations(w.snippet)
	var locations directives
	for _, l := range w.locations {
		locations = append(locations, t.locationBlock(w, l))
	}
	t.addErrorLocations(w, t.key("custom-http-errors"), t.fallback)
	if w.host == catchAll {
		locations = append(locations, t.probes(w)...)
	}
	return slices.Concat(own, nested[:len(early)], w.helpers, locations, nested[len(early):])
}

func splitLocations(body directives) (own, locations directives) {
	for _, d := range body {
		if d.Name == "location" {
			locations = append(locations, d)
		} else {
			own = append(own, d)
		}
	}
	return own, locations
}

// handshake gives the lines of a server that act on TLS connections.
func (t *translator) handshake(w *site) (lines directives) {
	if v := t.key("ssl-reject-handshake"); v.on() && w.host == catchAll {
		lines = append(lines, edge.Line(v.at, "ssl_reject_handshake", "on"))
	}
	if first, _ := t.oldestWith(w.members, "ssl-ciphers"); first != nil {
		lines = append(lines, t.raw(first.get("ssl-ciphers").at, "ssl_ciphers", first.get("ssl-ciphers").text)...)
	}
	if first, _ := t.oldestWith(w.members, "ssl-prefer-server-ciphers"); first != nil {
		v := first.get("ssl-prefer-server-ciphers")
		lines = append(lines, edge.Line(v.at, "ssl_prefer_server_ciphers", onOrOff(v)))
	}
	return lines
}

// passthroughServer gives a server that takes the TLS connections of a host which never reach nginx, if there are any.
func (t *translator) passthroughServer(s *server) directives {
	for _, in := range s.members {
		counts := t.release.has(anyPassthrough) || in == s.members[0] || !t.Site.Dated(in.Object, s.members[0].Object)
		if v := in.get("ssl-passthrough"); v.on() && t.passthrough && counts && s.host != catchAll && !strings.HasPrefix(s.host, "*") {
			root := s.first["/"]
			mark := edge.Unknown(v.at, "TLS is passed through to the backend, and not read by nginx", v.node, root.claimNode(), root.in.Get("spec", "defaultBackend"))
			all := edge.Block(v.at, []string{"location", "/"}, mark)
			root.enlist(all)
			secure := slices.DeleteFunc(slices.Clone(t.listens), func(d *syntax.Directive) bool { return !slices.Contains(d.Args, "ssl") })
			return directives{edge.Block(v.at, []string{"server"}, append(secure, edge.Line(v.at, "server_name", s.host), all)...)}
		}
	}
	return nil
}

// ownLines gives what the Ingresses of a server add to it outside their locations.
func (t *translator) ownLines(w *site) (lines directives) {
	if i := slices.IndexFunc(w.users, func(in *ingress) bool { return in.backendCA != "" }); i >= 0 && !t.key("proxy-ssl-location-only").on() {
		lines = t.backendTLS(w.users[i], true)
	}
	if first, rival := t.oldestWith(w.members, "server-snippet"); first != nil {
		v := first.get("server-snippet")
		w.snippet = t.snippetOf(first, "server-snippet")
		w.mentions.scan(v.text)
		if lines = append(lines, w.snippet...); rival != nil {
			lines = append(lines, ageMark(v.at, first, rival, "gives the host its server-snippet"))
		}
	}
	if i := slices.IndexFunc(w.locations, func(l *location) bool { return l.steering().get("app-root").set() }); i >= 0 {
		v := w.locations[i].in.get("app-root")
		lines = append(lines, edge.If(v.at, []string{"$uri", "=", "/"}, t.raw(v.at, "return 302", "$scheme://$http_host"+v.text)...))
	}
	return lines
}

// probes gives the locations that the catch-all server has for health checks.
func (t *translator) probes(w *site) directives {
	health, at := t.flag("health-check-path", "/healthz"), t.Controller.Pos
	var status directives
	for _, name := range []string{"nginx-status-ipv4-whitelist", "nginx-status-ipv6-whitelist"} {
		for _, network := range split(t.key(name).text) {
			status = append(status, t.raw(t.key(name).at, "allow", network)...)
		}
	}
	status = append(status, edge.Line(at, "deny", "all"), edge.Line(at, "stub_status"))
	return directives{
		t.lowerLocation(edge.Block(health.at, []string{"location", health.text}, edge.Line(health.at, "return", "200")), w.outer),
		t.lowerLocation(edge.Block(at, []string{"location", "/nginx_status"}, status...), w.outer),
	}
}

// addHelper gives a server an internal location. One with a name is added once.
func (t *translator) addHelper(w *site, l *location, block *syntax.Directive) {
	name := block.Args[len(block.Args)-1]
	if w.named[name] {
		return
	}
	w.named[name] = !strings.HasPrefix(name, authPrefix) // nginx refuses two of these, and so the controller's config.
	if w.inherits && named(block.Block, "proxy_pass") != nil {
		block = withBody(block, t.unhoist(block.Pos, block.Block))
	}
	block = t.lowerLocation(block, w.outer)
	w.helpers = append(w.helpers, block)
	if l != nil && strings.HasPrefix(name, authPrefix) && slices.ContainsFunc(block.Block, isMark) {
		l.enlist(block)
	}
}

func isMark(d *syntax.Directive) bool { return d.Remark == syntax.UnknownRemark }
