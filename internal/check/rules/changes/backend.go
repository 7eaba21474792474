package changes

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/delta"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/kube/diff"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/strs"
)

var backendChanged = &rule.Rule{
	ID:       "backend-changed",
	Severity: finding.Warning,
	Doc: `A route sends its requests to another Service or port, or in other shares.

They move at once, whether or not the new backend is ready. For nginx config, the traffic shows this.

Release the new backend first, and move the route when it answers.`,
	Good: anIngress,
	Bad:  edited(anIngress, "number: 80", "number: 8080"),
	Change: on(func(p change) {
		for c := range p.updated() {
			fields := slices.DeleteFunc(having(c, "backend", "backendRefs", "upstreams", "splits", "pass"), func(f diff.Field) bool {
				return f.Path.In("spec.backend") || strs.HasAnySuffix(f.Path.Last(), "-timeout", "-body-size")
			})
			if delta.IsRoute(c.After) && len(fields) > 0 {
				p.flag(c, fields, "requests to "+hostsOf(c.After)+" go to another backend")
			}
		}
		p.flagSettings("other requests to %s go to its backend, or go there in another way", "canary", "canary-weight", "canary-weight-total", "canary-by-header",
			"canary-by-header-value", "canary-by-header-pattern", "canary-by-cookie", "backend-protocol", "ssl-services", "grpc-services", "websocket-services", "ssl-passthrough", "affinity")
	}),
}

var routeActionChanged = &rule.Rule{
	ID:       "route-action-changed",
	Severity: finding.Warning,
	Doc: `A route rewrites, redirects or filters its requests in another way.

The backend then gets other paths or headers, or clients are sent elsewhere. Browsers keep a permanent redirect
after it is reverted. The traffic shows the requests.

See that the backend serves the new paths, and try a new redirect as a temporary one first.`,
	Good: anIngress,
	Bad:  edited(anIngress, "proxy-body-size: 8m", "rewrite-target: /"),
	Change: on(func(p change) {
		const consequence = "requests to %s are treated in another way"
		p.flagSettings(consequence, "rewrite-target", "rewrites", "use-regex", "path-regex", "app-root", "permanent-redirect", "temporal-redirect",
			"from-to-www-redirect", "upstream-vhost", "x-forwarded-prefix", "server-alias", "enable-cors", "cors-allow-origin")
		for c := range p.updated("HTTPRoute", "GRPCRoute", "VirtualServer", "VirtualServerRoute") {
			if fields := having(c, "filters", "rewritePath", "redirect", "return", "requestHeaders", "responseHeaders"); len(fields) > 0 && lostGuards(c) == nil {
				p.flag(c, fields, fmt.Sprintf(consequence, hostsOf(c.After)))
			}
		}
	}),
}

// flagSettings reports the first change to some annotations of each route. The consequence takes its hosts.
func (p change) flagSettings(consequence string, names ...string) {
	told := map[*kube.Object]bool{}
	for _, s := range p.settings() {
		if slices.Contains(names, s.name) && !s.created && !told[s.owner] && delta.IsRoute(s.owner) {
			told[s.owner] = true
			p.Report(s.at, "in %s, %s changes from %s to %s: %s", s.owner.ID(), s.key, orDefault(s.was), orDefault(s.is), fmt.Sprintf(consequence, hostsOf(s.owner))).In(s.owner)
		}
	}
}

var defaultBackendChanged = &rule.Rule{
	ID:       "default-backend-changed",
	Severity: finding.Warning,
	Doc: `The requests that no rule or server name matches go somewhere else.

That is an Ingress's or a controller's default backend, or nginx's default server, which without
default_server is the first on its port.

See that the new one may be reached under any name. In nginx, mark the one that you mean.`,
	Good: aServer,
	Bad:  edited(aServer, "server {", "server { listen 443 ssl; server_name admin.example; ssl_reject_handshake on; }\nserver {"),
	Change: on(func(p change) {
		const consequence = "the requests that no rule matches go somewhere else"
		for c := range p.updated() {
			fields := slices.Concat(c.Under("spec.defaultBackend"), c.Under("spec.backend"), c.Under("metadata.annotations.nginx.ingress.kubernetes.io/default-backend"))
			if c.After.Kind() == "Ingress" && len(fields) > 0 {
				p.flag(c, fields, consequence)
			}
		}
		p.flagControllerFlag("-default-backend-service", consequence)
	}, func(p change) {
		for was, is := range p.configs() {
			olds, told := defaultServers(was), map[*model.Server]bool{}
			for address, s := range sorted(defaultServers(is)) {
				from := olds[address]
				if from != nil && from.Name != s.Name && !told[s] && slices.ContainsFunc(is.Model().Servers, func(other *model.Server) bool { return other.Name == from.Name }) {
					told[s] = true
					p.Report(s.Block.Pos, "the default server of %s is now %q, and was %q: it gets the requests for all names that no server has", address, s.Name, from.Name)
				}
			}
		}
	}),
}

func defaultServers(in *dialect.Instance) map[string]*model.Server {
	servers := map[string]*model.Server{}
	for _, l := range in.Model().Listeners {
		servers[l.Addr.String()] = l.Default
	}
	return servers
}

func sorted[V any](m map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}

// flagControllerFlag reports a change to a command-line flag of a controller.
func (p change) flagControllerFlag(name, consequence string) {
	value := func(pod *kube.Pod) *kube.Node {
		for _, c := range pod.Containers() {
			for _, word := range slices.Concat(c.Get("command").Items(), c.Get("args").Items()) {
				if strings.Contains(word.Value, name+"=") {
					return word
				}
			}
		}
		return nil
	}
	for c := range p.updated() {
		from, to := kube.PodOf(c.Before), kube.PodOf(c.After)
		if from == nil || to == nil || !delta.IsController(to) {
			continue
		}
		if was, is := value(from), value(to); was.String() != is.String() {
			p.Report(cmp.Or(is.At(), c.At()), "in %s, the flag %q becomes %q: %s", c.After.ID(), was.String(), is.String(), consequence).In(c.After)
		}
	}
}

var limitChanged = &rule.Rule{
	ID:       "limit-changed",
	Severity: finding.Warning,
	Doc: `A timeout, a body size or a rate limit of a route or a controller changes.

A lower one cuts off requests that work today. A higher one lets slow or large requests hold more of the
proxy, and is only a note. For nginx config, the traffic shows this.

Compare it with the limits of the load balancer in front and of the backend behind.`,
	Good: anIngress,
	Bad:  edited(anIngress, "8m", "1m"),
	Change: on(func(p change) {
		for _, s := range p.settings() {
			if strs.ContainsAny(s.name, "timeout", "body-size", "limit-r", "limit-conn") && !s.created {
				p.Report(s.at, "in %s, %s changes from %s to %s", s.owner.ID(), s.key, orDefault(s.was), orDefault(s.is)).In(s.owner).As(gradeOfLimit(s.was, s.is))
			}
		}
		for c := range p.updated() {
			if fields := having(c, "maxSize", "rateLimit"); len(fields) > 0 && strings.HasSuffix(c.After.Kind(), "Policy") {
				p.flag(c, fields, "other requests of its routes are cut off").As(gradeOfLimit(fields[0].Before, fields[0].After))
			}
			if fields := having(c, "timeouts", "read-timeout", "send-timeout", "connect-timeout", "client-max-body-size"); len(fields) > 0 && delta.IsRoute(c.After) {
				p.flag(c, fields, "other requests to "+hostsOf(c.After)+" are cut off").As(gradeOfLimit(fields[0].Before, fields[0].After))
			}
		}
	}),
}

// gradeOfLimit gives a warning for a limit that is lowered or left to its default, and else a note.
func gradeOfLimit(was, is *kube.Node) finding.Severity {
	sizeOf := func(n *kube.Node) (int64, error) {
		size, err := arg.Size(n.String())
		return cmp.Or(size, math.MaxInt64), err // Zero is no limit.
	}
	if was == nil {
		return finding.Info
	}
	from, errFrom := sizeOf(was)
	to, errTo := sizeOf(is)
	if errFrom != nil || errTo != nil {
		before, _ := arg.Duration(was.String())
		after, _ := arg.Duration(is.String())
		from, to = int64(before), int64(after)
	}
	if is == nil || to < from {
		return finding.Warning
	}
	return finding.Info
}

func orDefault(n *kube.Node) string {
	if n == nil {
		return "the default"
	}
	return strconv.Quote(n.Value)
}
