package printer

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox/stage"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// protocols are those that a stub speaks, by the prefix of their directives.
var protocols = []string{"proxy", "grpc", "fastcgi", "uwsgi", "scgi"}

// keepaliveByDefault is the first release that keeps connections to an upstream unless told not to.
var keepaliveByDefault = catalog.V(1, 29, 7)

// protocolOf gives the protocol of a pass, and "" for any other directive.
func protocolOf(d *syntax.Directive) string {
	if protocol, ok := strings.CutSuffix(d.Name, "_pass"); ok && slices.Contains(protocols, protocol) {
		return protocol
	}
	return ""
}

// upstream prints an upstream with one stub in place of its members. How they are chosen no probe shows.
func (out *Printout) upstream(d *syntax.Directive) *syntax.Directive {
	members, down := 0, 0
	for _, member := range d.Block {
		if member.Name == "server" {
			if members++; slices.Contains(member.Args, "down") {
				down++
			}
		} else if out.admit(member, catalog.Upstream) != nil && member.Name == "sticky" {
			out.omit(member, "needs the real members")
		}
	}
	upstream := out.stubUpstream(out.upstreamAlias(d.Args[0]), out.printer.cfg.BackendOf(d.Args[0]))
	if members > 0 && down == members {
		upstream.Block[0].Args = append(upstream.Block[0].Args, "down")
	}
	upstream.Pos = d.Pos
	return upstream
}

func (out *Printout) stubUpstream(name, backend string) *syntax.Directive {
	socket := out.layout.Own("stub" + strconv.Itoa(len(out.Upstreams)) + ".sock")
	out.Upstreams[socket] = backend
	out.Aliases = append(out.Aliases, "unix:"+socket, backend)
	body := one(line("server", "unix:"+socket, "max_fails=0"))
	if out.printer.version.AtLeast(keepaliveByDefault) {
		body = append(body, line("keepalive", "0"))
	}
	return withBlock(line("upstream", name), body)
}

// splitURL splits the argument of a pass after its scheme, if it has one.
func splitURL(url string) (scheme, rest string) {
	if i := strings.Index(url, "://"); i >= 0 && arg.NameLen(url) == i {
		return url[:i+len("://")], url[i+len("://"):]
	}
	return "", url
}

// pass prints a pass. In namespaces it stays as it is, since every name and address there leads to a stub.
func (out *Printout) pass(d *syntax.Directive) *syntax.Directive {
	if !out.layout.Isolated {
		return withArgs(d, out.aliasURL(d))
	}
	_, rest := splitURL(d.Args[0])
	a, err := arg.ParseAddress(rest, true)
	isName := err == nil && a.Host != "" && !a.IP.IsValid() && !strings.ContainsAny(a.Host, "$# \t\r\n")
	if isName && !out.upstreams[strings.ToLower(a.Host)] {
		out.Hosts = append(out.Hosts, a.Host)
	}
	return d
}

// announcements has nginx log each call that a location makes to a backend. See stage.Layout.Announce.
func (out *Printout) announcements(location []*syntax.Directive) []*syntax.Directive {
	urls := map[string][]string{}
	var collect func([]*syntax.Directive)
	collect = func(directives []*syntax.Directive) {
		for _, d := range directives {
			if protocol := protocolOf(d); protocol != "" {
				urls[protocol] = append(urls[protocol], d.Args[0])
			} else if d.Name != "location" {
				collect(d.Block)
			}
		}
	}
	collect(location)

	var binds []*syntax.Directive
	for _, protocol := range protocols {
		candidates := urls[protocol]
		if len(candidates) == 0 {
			continue
		}
		if len(candidates) > 1 { // To work out the URL of a pass that is not taken could fix a map's value too early.
			for i, url := range candidates {
				candidates[i], _, _ = strings.Cut(url, "$")
			}
		}
		binds = append(binds, line(protocol+"_bind", out.layout.Announce(protocol, candidates)))
	}
	return binds
}

func (out *Printout) resolver(d *syntax.Directive) []*syntax.Directive {
	if !out.layout.Isolated {
		return nil
	}
	return one(withArgs(d, stage.Resolver.String(), "ipv6=off"))
}
