package changes

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/delta"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/target"
)

// A host is a name that a route takes or, with no owner, a server.
type host struct {
	name  string
	at    source.Pos
	owner *kube.Object
}

func hostsIn(t *target.Target) []host {
	var all []host
	for _, o := range t.Objects.All() {
		for _, n := range delta.HostFields(o) {
			all = append(all, host{n.Value, n.Pos, o})
		}
	}
	for _, in := range t.Instances {
		for _, d := range find(in.Config.Directives, named("server_name")) {
			for _, name := range d.Args {
				all = append(all, host{name: name, at: d.Pos})
			}
		}
	}
	return all
}

// newHosts gives the first place of each host that the target did not take before.
func (p change) newHosts() []host {
	seen := map[string]bool{}
	for _, h := range hostsIn(p.before) {
		seen[strings.ToLower(h.name)] = true
	}
	return slices.DeleteFunc(hostsIn(p.Target), func(h host) bool {
		name := strings.ToLower(h.name)
		old := seen[name]
		seen[name] = true
		return old
	})
}

func isWildcard(host string) bool {
	return strings.Contains(host, "*") || strings.HasPrefix(host, ".") || strings.HasPrefix(host, "~")
}

var hostAdded = &rule.Rule{
	ID:       "host-added",
	Severity: finding.Info,
	Doc: `A route takes a host that the target did not serve.

See that the name is yours, and that DNS and a certificate are ready for it.`,
	Good: anIngress,
	Bad:  edited(anIngress, "  rules:\n", "  rules:\n    - host: store.example\n"),
	Change: on(func(p change) {
		for _, h := range p.newHosts() {
			if h.owner != nil && !isWildcard(h.name) { // The traffic shows a new server.
				p.Report(h.at, "%s now takes the host %q", h.owner.ID(), h.name).In(h.owner)
			}
		}
	}),
}

var wildcardHostAdded = &rule.Rule{
	ID:       "wildcard-host-added",
	Severity: finding.Warning,
	Doc: `A route or a server takes a new wildcard or pattern for its host.

It gets the requests for every matching name that nothing else claims, such as those of other teams.

List the hosts, or have whoever owns the domain review it.`,
	Good: aServer,
	Bad:  edited(aServer, "shop.example;", "shop.example *.example;"),
	Change: on(func(p change) {
		for _, h := range p.newHosts() {
			if !isWildcard(h.name) {
				continue
			}
			if r := p.Report(h.at, "the host %q is new: it takes every matching name that nothing else claims", h.name); h.owner != nil {
				r.In(h.owner)
			}
		}
	}),
}
