package configmaps

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/dialect/workload"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/strs"
)

func proxying(address string) string {
	return configMap("server { listen 8080; location / { proxy_pass http://"+address+"; } }") + pod("") + service("orders", "{port: 80, targetPort: 9000}")
}

var wrongBackendPort = &rule.Rule{
	ID:       "wrong-backend-port",
	Severity: finding.Error,
	Doc: `nginx passes requests to a Service on a port that the Service does not have, so they get 502 or 504.

A Service answers on its port, not on its targetPort; a headless one is the other way round. In Compose a
service answers on the container's port, not on the published one. For those two it is a warning.

Use the port that the Service has.`,
	Bad:  proxying("orders:9000"),
	Good: proxying("orders:80"),
	Nginx: func(p *rule.Pass, in *dialect.Instance) {
		if p.Objects == nil && in.Service == nil {
			return
		}
		for _, b := range backendsOf(in) {
			switch {
			case b.port == 0:
			case in.Service != nil:
				checkPeerPort(p, in, b)
			default:
				checkServicePort(p, in, b)
			}
		}
	},
}

// serviceName splits a host that a pod's DNS may take for a Service. The namespace may be empty.
func serviceName(in *dialect.Instance, host string) (name, namespace string, ok bool) {
	labels := strings.Split(strings.TrimSuffix(strings.TrimSuffix(host, ".cluster.local"), ".svc"), ".")
	if len(labels) == 2 {
		return labels[0], labels[1], true
	}
	return labels[0], namespaceOf(in), len(labels) == 1 && !isLoopback(host)
}

func checkServicePort(p *rule.Pass, in *dialect.Instance, b backend) {
	name, namespace, ok := serviceName(in, b.host)
	service, own := p.Objects.Find("Service", namespace, name), true
	if others := p.Known.Named("Service", name); service == nil && len(others) == 1 {
		service, own = p.Known.Find("Service", namespace, name), false
	}
	// In "api.example", only a Service that names that namespace says that it is one.
	if !ok || service == nil || service.Group() != "" || service.Get("spec", "type").String() == "ExternalName" ||
		strings.Count(b.host, ".") == 1 && service.Namespace() == "" {
		return
	}
	var outer, inner []int
	for _, port := range service.Get("spec", "ports").Items() {
		number, _ := port.Get("port").Int()
		target, _ := cmp.Or(port.Get("targetPort"), port.Get("port")).Int()
		outer, inner = append(outer, int(number)), append(inner, int(target))
	}
	if service.Get("spec", "clusterIP").String() != "None" {
		if !slices.Contains(outer, b.port) {
			p.Report(b.pos, "requests go to %s:%d, but the Service %q (%s) has only port %s, so they get 502 or 504", b.host, b.port, name, service.Nearest("spec", "ports"), listedPorts(outer)).
				Fix("use the Service's port, not the pod's").As(errorIf(own && !b.spare && len(p.Gaps) == 0))
		}
	} else if i := slices.Index(outer, b.port); i >= 0 && inner[i] != 0 && !slices.Contains(inner, b.port) {
		p.Report(b.pos, "the Service %q is headless, so %s:%d goes straight to the pods, whose port is %d", name, b.host, b.port, inner[i]).
			Fix("use port %d", inner[i]).As(finding.Warning)
	}
}

// peerNamed gives the service of a Compose project that a host leads to, or nil.
func peerNamed(from *dialect.Service, host string) *dialect.Service {
	for _, link := range from.Get("links").Items() {
		if name, alias, _ := strings.Cut(link.Value, ":"); strings.EqualFold(alias, host) {
			host = name
		}
	}
	for _, peer := range from.Project {
		if slices.ContainsFunc(peer.Names(), func(name string) bool { return strings.EqualFold(name, host) }) {
			return peer
		}
	}
	return nil
}

func checkPeerPort(p *rule.Pass, in *dialect.Instance, b backend) {
	peer := peerNamed(in.Service, b.host)
	if peer == nil {
		return
	}
	var inner []int
	for _, port := range peer.Published {
		inner = append(inner, port.Inner)
	}
	for _, exposed := range peer.Get("expose").Items() {
		number, err := strconv.Atoi(strings.TrimSuffix(exposed.Value, "/tcp"))
		if inner = append(inner, number); err != nil {
			return
		}
	}
	if slices.Contains(inner, b.port) {
		return
	}
	if i := slices.IndexFunc(peer.Published, func(port dialect.Port) bool { return port.Outer == b.port }); i >= 0 {
		p.Report(b.pos, "requests go to %s:%d, but that is the port published on the host (%s): between containers %q answers on %d, so they get 502", b.host, b.port, peer.Published[i].Pos, peer.Key, peer.Published[i].Inner).
			Fix("use %s:%d", b.host, peer.Published[i].Inner).As(finding.Warning)
	} else if expose := peer.Get("expose"); expose != nil {
		p.Report(b.pos, "requests go to %s:%d, but the service %q (%s) has only port %s", b.host, b.port, peer.Key, expose.Pos, listedPorts(inner)).
			Fix("use the port that it listens on").As(finding.Warning)
	}
}

var unknownBackend = &rule.Rule{
	ID:       "unknown-backend",
	Severity: finding.Warning,
	Doc: `A backend's name is not that of a Service in reach, so nginx exits with "host not found in upstream".

In Kubernetes this is reported only if the repository has a Service of nearly that name, or one of that
name in another namespace. In Compose it is any single word that no service on a shared network has.
Elsewhere it is a word that is nearly the name of an upstream.

Use the name of the Service, with its namespace if that is another.`,
	Bad:  proxying("order:80"),
	Good: proxying("orders:80"),
	Nginx: func(p *rule.Pass, in *dialect.Instance) {
		if in.Pod == nil && in.Service == nil {
			checkUpstreamNames(p, in)
			return
		}
		if in.Config.Fragment || len(in.Gaps()) > 0 { // An unseen upstream may have the name.
			return
		}
		seen := map[string]bool{}
		for _, b := range backendsOf(in) {
			if seen[b.host] || len(seen) > maxBackends || strings.Contains(b.host, open) || isLoopback(b.host) {
				continue
			}
			if seen[b.host] = true; in.Service != nil {
				checkPeerName(p, in, b)
			} else {
				checkServiceName(p, in, b)
			}
		}
	},
}

// maxBackends bounds the names of one config that are compared with those of all Services.
const maxBackends = 200

// checkUpstreamNames reports the passes that just miss the name of an upstream block.
func checkUpstreamNames(p *rule.Pass, in *dialect.Instance) {
	upstreams, compared := in.Model().Upstreams, 0
	for d := range syntax.Walk(in.Config.Directives) {
		if len(upstreams.All) == 0 || compared > maxBackends {
			return
		}
		if !strings.HasSuffix(d.Name, "_pass") || len(d.Args) != 1 {
			continue
		}
		host := cmp.Or(model.ParseURL(d.Args[0]).Authority, d.Args[0])
		if strings.ContainsAny(host, ".:$") || isLoopback(host) || upstreams.Find(host) != nil {
			continue
		}
		compared++
		if i := slices.IndexFunc(upstreams.All, func(u *model.Upstream) bool {
			return isSlip(host, u.Name) || strs.IsAffixed(u.Name, host) || strs.IsAffixed(host, u.Name)
		}); i >= 0 {
			p.Report(d.Pos, "no upstream is called %q, so nginx looks for a host of that name; the config has %q (%s)", host, upstreams.All[i].Name, upstreams.All[i].Block.Pos).
				Fix("use the upstream's name")
		}
	}
}

func checkServiceName(p *rule.Pass, in *dialect.Instance, b backend) {
	name, namespace, ok := serviceName(in, b.host)
	if !ok || p.Known.Find("Service", namespace, name) != nil || strings.Count(b.host, ".") == 1 && !isNamespace(p, in, name, namespace) {
		return
	}
	if elsewhere := p.Objects.Named("Service", name); len(elsewhere) > 0 {
		p.Report(b.pos, "%q is looked for in the namespace %q, but the Service is in %q, so nginx does not find the host", b.host, namespace, elsewhere[0].Namespace()).
			Fix("write %s.%s.svc.cluster.local", name, elsewhere[0].Namespace())
		return
	}
	for _, service := range p.Objects.OfKind("Service") {
		if other := service.Name(); kube.MayShare(service.Namespace(), namespace) && (isSlip(name, other) || strs.IsAffixed(other, name)) {
			p.Report(b.pos, "no Service is called %q, so nginx does not find the host; the repository has %q (%s)", name, other, service.Nearest("metadata", "name")).
				Fix("use the Service's name")
			return
		}
	}
}

func checkPeerName(p *rule.Pass, in *dialect.Instance, b backend) {
	own := in.Service
	if strings.ContainsAny(b.host, ".:") || own.Get("network_mode") != nil || own.Get("extra_hosts") != nil || own.Get("external_links") != nil {
		return
	}
	peer := peerNamed(own, b.host)
	switch {
	case peer == nil && own.Get("networks") == nil, peer == nil && slices.ContainsFunc(own.Project, func(s *dialect.Service) bool { return isSlip(s.Key, b.host) }):
		var names []string
		for _, s := range own.Project {
			if names = append(names, s.Key); strings.Contains(b.host, "_"+s.Key+"_") || strings.Contains(b.host, "-"+s.Key+"-") { // The name of one replica.
				return
			}
		}
		p.Report(b.pos, "no service of the Compose project is called %q, so nginx does not find the host", b.host).Fix("its services are %s", listed(names))
	case peer != nil && peer.Get("network_mode") == nil && !slices.ContainsFunc(networksOf(own), func(name string) bool { return slices.Contains(networksOf(peer), name) }):
		p.Report(b.pos, "%q is on the network %s and %q on %s, so nginx does not find the host", peer.Key, listed(networksOf(peer)), own.Key, listed(networksOf(own))).
			Fix("put both services on one network")
	}
}

func networksOf(s *dialect.Service) []string {
	if len(s.Get("networks").Fields()) == 0 {
		return []string{"default"}
	}
	return slices.Sorted(maps.Keys(s.Get("networks").Strings()))
}

var unservedLocalhost = &rule.Rule{
	ID:       "unserved-localhost",
	Severity: finding.Error,
	Doc: `nginx passes requests to localhost, where nothing listens, so they get 502.

In a container, localhost is that container and the others of its pod. If the pod has others and they
declare different ports, it is a warning.

Name the Service, or use the port of the container beside nginx.`,
	Bad:  proxying("localhost:9000"),
	Good: proxying("orders:80"),
	Nginx: func(p *rule.Pass, in *dialect.Instance) {
		if in.Pod == nil && in.Service == nil || in.Pod != nil && hasUnseenNeighbours(in) {
			return
		}
		own, reported := socketsOf(in), map[int]bool{}
		neighbours, allDeclare := neighbourPorts(in)
		for _, b := range backendsOf(in) {
			if !isLoopback(b.host) && b.host != "0.0.0.0" || b.port == 0 || b.spare || reported[b.port] || len(own.on(b.port, false))+len(own.on(b.port, true)) > 0 {
				continue
			}
			reported[b.port] = true
			if alone := !sharesNetwork(in); alone && own.complete && runsAlone(in) {
				r := p.Report(b.pos, "requests go to %s:%d, but that is nginx's own container, where nothing listens on that port, so they get 502", b.host, b.port).
					Fix("name the service that answers them")
				// Nobody writes 127.1.0.7 by mistake. It may be the listener of a mesh that admission adds.
				if strings.HasPrefix(b.host, "127.") && b.host != "127.0.0.1" {
					r.As(finding.Warning)
				}
			} else if !alone && allDeclare && !slices.Contains(neighbours, b.port) {
				p.Report(b.pos, "requests go to %s:%d, but the pod's other containers declare only port %s", b.host, b.port, listedPorts(neighbours)).
					Fix("use the port that the container listens on").As(finding.Warning)
			}
		}
	},
}

// neighbourPorts gives the ports that the other containers of a pod declare or are probed on, and reports
// whether each has one.
func neighbourPorts(in *dialect.Instance) (numbers []int, all bool) {
	if in.Pod == nil {
		return nil, false
	}
	all = true
	for _, c := range workload.Running(in.Pod) {
		if c == in.PodContainer {
			continue
		}
		before := len(numbers)
		for _, port := range c.Get("ports").Items() {
			number, _ := port.Get("containerPort").Int()
			numbers = append(numbers, int(number))
		}
		for _, pr := range probesOf(in.Pod, c) {
			if number, ok := pr.number.Int(); ok && pr.owner != in.PodContainer {
				numbers = append(numbers, int(number))
			}
		}
		all = all && len(numbers) > before
	}
	return numbers, all
}

// proxiesTo reports whether nginx passes requests to a port of localhost, which is then another program's.
func proxiesTo(in *dialect.Instance, port int) bool {
	return slices.ContainsFunc(backendsOf(in), func(b backend) bool { return b.port == port && isLoopback(b.host) })
}
