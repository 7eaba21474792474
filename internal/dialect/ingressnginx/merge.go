package ingressnginx

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// catchAll names the server of the requests whose host no rule has.
const catchAll = "_"

// merged is what the Ingresses come to together.
type merged struct {
	servers   map[string]*server
	upstreams map[string]*upstream
	// fallback is the controller's default backend.
	fallback *upstream
	// listed gives the hosts that tls sections name for each Secret.
	listed map[secret][]string
}

// A server is one host.
type server struct {
	host string
	at   source.Pos
	// members are the Ingresses that name it and are no canaries, from the oldest.
	members []*ingress
	// users are those with paths on it, which alone can give it certificates of clients and backends.
	users     []*ingress
	locations []*location
	// first leads from a path to the first location that has it.
	first map[string]*location
	// regex is the annotation that makes all its paths regexes.
	regex       value
	regexOwner  *ingress
	certificate *certificate
}

// A location is one path of a server.
type location struct {
	path  string
	exact bool
	// in is nil for the catch-all's own root.
	in *ingress
	// claim is nil for a root that nobody claims.
	claim    *path
	upstream *upstream
	// bare says that the Ingress's redirects and rewrites do not apply.
	bare bool
	// guests are the routes that arrive at it beside its claim: canaries, and a host's defaultBackend.
	guests []*edge.Route
	doubts directives
}

// An upstream is a Service and a port as an Ingress spells them. The first to name it says how it is balanced.
type upstream struct {
	name    string
	creator *ingress
	backend edge.Backend
	// ready says that it has endpoints. The default backend without is the controller's own 404.
	ready bool
	// sticky is the Ingress whose affinity it has.
	sticky *ingress
	// canary is the upstream that takes some of its requests.
	canary *upstream
	// removed says that a canary with no primary has named it, for which the controller deletes it.
	removed bool
	doubts  directives
}

func (l *location) at() source.Pos {
	if l.claim != nil {
		return l.claim.node.Nearest("path")
	}
	return source.Pos{}
}

// steering gives the Ingress whose redirects and rewrites apply, or nil.
func (l *location) steering() *ingress { return choose(l.bare, nil, l.in) }

func (t *translator) merge(all []*ingress) {
	t.servers, t.upstreams = map[string]*server{}, map[string]*upstream{}
	t.fallback = &upstream{name: "upstream-default-backend"}
	if namespace, name := t.flagRef("default-backend-service"); name != "" {
		t.fallback.backend, t.fallback.ready = t.firstPort(t.flag("default-backend-service", "").at, namespace, name)
	}
	t.addServer(catchAll, t.Controller.Pos, &location{path: "/", upstream: t.fallback})
	for _, in := range all {
		t.addUpstreams(in)
	}
	for _, in := range all {
		if !in.canary() {
			t.addServers(in)
		}
	}
	for _, in := range all {
		t.addLocations(in)
	}
	for _, in := range all {
		if in.canary() {
			t.attachCanary(in)
		}
	}
	t.assignCertificates(all)
	for _, s := range t.servers {
		s.arrange()
	}
}

// firstPort finds a Service that is named without a port.
func (t *translator) firstPort(at source.Pos, namespace, name string) (edge.Backend, bool) {
	port := "80"
	if service := t.Site.Find("Service", namespace, name); service != nil {
		ports := service.Get("spec", "ports").Items()
		if len(ports) == 0 {
			return edge.Backend{}, false
		}
		port = ports[0].Get("port").String()
	}
	return t.Backend(at, namespace, name, port)
}

func portOf(service *kube.Node) string {
	return cmp.Or(service.Get("port", "number").String(), service.Get("port", "name").String())
}

func upstreamName(in *ingress, service *kube.Node) string {
	return in.namespace + "-" + service.Get("name").String() + "-" + portOf(service)
}

func (t *translator) addUpstreams(in *ingress) {
	if p := in.fallback; p != nil && p.service != nil { // It replaces one of the same name.
		t.addUpstream(in, p.service)
	}
	for _, r := range in.rules {
		for _, p := range r.paths {
			if p.service != nil && t.upstreams[upstreamName(in, p.service)] == nil {
				t.addUpstream(in, p.service)
			}
		}
	}
}

func (t *translator) addUpstream(in *ingress, ref *kube.Node) {
	u := &upstream{name: upstreamName(in, ref), creator: in}
	t.upstreams[u.name] = u
	name, port := ref.Get("name").String(), portOf(ref)
	if edge.Unfilled(name + port) {
		u.doubts = directives{edge.Unknown(ref.Pos, "the backend"+notFilled, ref)}
		return
	}
	if service := t.Site.Find("Service", in.namespace, name); service != nil {
		if service.Get("spec", "type").String() == "ExternalName" {
			if t.flag("disable-svc-external-name", "").on() {
				return
			}
		} else if i := slices.IndexFunc(service.Get("spec", "ports").Items(), func(p *kube.Node) bool {
			return p.Get("port").String() == port || p.Get("targetPort").String() == port || p.Get("name").String() == port
		}); i >= 0 {
			port = service.Get("spec", "ports").Items()[i].Get("port").String()
		}
	}
	u.backend, u.ready = t.Backend(ref.Nearest("name"), in.namespace, name, port)
}

func (t *translator) addServer(host string, at source.Pos, root *location) {
	t.servers[host] = &server{host: host, at: at, locations: []*location{root}, first: map[string]*location{"/": root}}
}

// defaultOf gives the upstream of the requests that no path of an Ingress takes.
func (t *translator) defaultOf(in *ingress) *upstream {
	if in.fallback == nil || in.fallback.service == nil {
		return t.fallback
	}
	return t.upstreams[upstreamName(in, in.fallback.service)]
}

func (t *translator) addServers(in *ingress) {
	if u := t.defaultOf(in); u != t.fallback && len(in.rules) == 0 {
		if root := t.servers[catchAll].first["/"]; root.claim == nil {
			*root = location{path: "/", in: in, claim: in.fallback, upstream: u, bare: true}
		} else {
			t.lose(catchAll, occupant{in, in.fallback}, root)
		}
	}
	for _, r := range in.rules {
		if t.servers[r.host] == nil {
			t.addServer(r.host, r.node.Nearest("host"), &location{path: "/", in: in, upstream: t.defaultOf(in), guests: []*edge.Route{r.route}})
		}
		s := t.servers[r.host]
		s.members = appendOnce(s.members, in)
	}
}

func appendOnce(list []*ingress, in *ingress) []*ingress {
	if len(list) > 0 && list[len(list)-1] == in {
		return list
	}
	return append(list, in)
}

func (t *translator) addLocations(in *ingress) {
	for _, r := range in.rules {
		s := cmp.Or(t.servers[r.host], t.servers[catchAll])
		if r.node.Get("http") != nil || r.host == catchAll {
			s.users = appendOnce(s.users, in)
		}
		for _, p := range r.paths {
			if p.service == nil {
				if resource := p.node.Get("backend", "resource"); resource != nil {
					t.Report(edge.Rejected, in.Object, resource.Pos, "ingress-nginx serves only Services, so it skips the path %q, whose backend is a resource", p.text)
				}
				continue
			}
			if u := t.upstreams[upstreamName(in, p.service)]; t.maySend(in, p, u) {
				t.addLocation(s, &location{path: p.text, exact: p.exact, in: in, claim: p, upstream: u})
			}
		}
	}
}

// addLocation compares a location with only the first of its path, as the controller does. So a third can repeat the second.
func (t *translator) addLocation(s *server, l *location) {
	if u := l.upstream; l.in.get("affinity").set() {
		u.sticky = l.in
	}
	switch first := s.first[l.path]; {
	case first == nil:
		s.first[l.path], s.locations = l, append(s.locations, l)
	case first.exact != l.exact:
		s.locations = append(s.locations, l)
	case first.claim == nil:
		*first = *l
	default:
		t.lose(s.host, occupant{l.in, l.claim}, first)
	}
}

func withSlash(path string) string { return strings.TrimSuffix(path, "/") + "/" }

// arrange orders the locations, and splits each prefix into its exact path and what lies below it.
func (s *server) arrange() {
	slices.SortStableFunc(s.locations, func(a, b *location) int {
		return cmp.Or(cmp.Compare(len(b.path), len(a.path)), cmp.Compare(b.path, a.path))
	})
	hasExact := map[string]bool{}
	for _, l := range s.locations {
		hasExact[l.path] = hasExact[l.path] || l.exact
	}
	var all []*location
	for _, l := range s.locations {
		if l.exact || l.path == "/" || l.steering().asksRegex(l.path).set() {
			all = append(all, l)
			continue
		}
		below, exact := *l, *l
		below.path, exact.exact = withSlash(l.path), true
		if all = append(all, &below); !hasExact[l.path] {
			all = append(all, &exact)
		}
	}
	s.locations = all
	for _, l := range all {
		if v := l.steering().asksRegex(l.path); v.set() && (!s.regex.set() || l.claim != nil) {
			s.regex, s.regexOwner = v, l.in
		}
	}
}
