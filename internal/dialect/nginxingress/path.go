package nginxingress

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/nginxingress/admit"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// A path is one that an Ingress serves.
type path struct {
	of *ingress
	// node is its entry in a rule, or the defaultBackend.
	node    *kube.Node
	service *kube.Node
	// text is as the controller keeps it, with "= " before an exact path.
	text string
	// doubt is set if it is not known what the path does.
	doubt *syntax.Directive
}

func newPath(in *ingress, entry *kube.Node) path {
	p := path{of: in, node: entry, service: cmp.Or(entry.Get("backend", "service"), entry.Get("service")), text: or(entry.Get("path"), "/")}
	if entry.Get("pathType").String() == "Exact" {
		p.text = "= " + p.text
	}
	return p
}

// listedIn gives the annotation of a name if that lists the Service of the path.
func (p path) listedIn(name string) *kube.Node {
	if n := p.of.own[name]; n != nil && slices.Contains(strings.Split(n.Value, ","), p.service.Get("name").String()) {
		return n
	}
	return nil
}

func (p path) isGRPC() bool { return p.listedIn("grpc-services") != nil && p.of.options.on("http2") }

func (s *server) ownPaths(in *ingress) (paths []path) {
	for _, entry := range pathsOf(s.rule) {
		paths = append(paths, newPath(in, entry))
	}
	if backend := in.spec.Get("defaultBackend"); backend != nil && in.role() == "" && !slices.ContainsFunc(paths, func(p path) bool { return p.text == "/" }) {
		s.claims[backend] = s.Claim(in.Object, s.name, "/", backend.Pos)
		paths = append(paths, newPath(in, backend))
	}
	return paths
}

// minionPaths gives each path, whatever its type, to the oldest minion that has it.
func (s *server) minionPaths(master *ingress) (paths []path) {
	var all []path
	winners := map[string]path{}
	for _, r := range s.dependants {
		if !r.accepted || r.Kind() != "Ingress" {
			continue
		}
		r.explained = true
		in, unfilled := s.newMinion(r, master)
		for _, entry := range pathsOf(r.rules()[0]) {
			p, key := newPath(in, entry), entry.Get("path").String()
			p.doubt = unfilled
			if all = append(all, p); winners[key].of == nil || s.Site.CompareAge(r.Object, winners[key].of.Object) < 0 {
				winners[key] = p
			}
		}
	}
	lost, open := map[string]bool{}, map[string]*syntax.Directive{}
	for _, p := range all {
		key, at := p.node.Get("path").String(), p.node.Nearest("path")
		switch winner := winners[key]; {
		case p.node == winner.node:
		case p.of == winner.of:
			lost[key] = true
			s.Report(edge.Conflict, p.of.Object, at, "the minion %s has the path %q twice, and the controller then serves neither", edge.Key(p.of.Object), key)
		case s.lose(p.of.resource, winner.of.resource, at, "the path "+quoted(key)+" of the host "+quoted(s.name)):
			open[key] = edge.Unknown(at, "the path goes to the older of two minions, and the source does not show which that is", s.content(s.host)...)
		}
	}
	written := map[string]bool{}
	for _, p := range all {
		key := p.node.Get("path").String()
		shape := p.of.own["path-regex"].String() + " " + p.text
		if p.doubt = cmp.Or(open[key], p.doubt); !lost[key] && !written[shape] && (p.node == winners[key].node || open[key] != nil) {
			paths, written[shape] = append(paths, p), true
		}
	}
	return paths
}

// newMinion gives a minion, and a mark in place of its annotations if one of them is not known yet.
func (s *server) newMinion(r *resource, master *ingress) (*ingress, *syntax.Directive) {
	n := firstUnfilled(r.own)
	if n == nil {
		return s.newIngress(r, master), nil
	}
	bare := &resource{Object: r.Object, spec: r.spec, own: admit.Options{admit.Role: r.own[admit.Role], "path-regex": r.own["path-regex"]}}
	return &ingress{resource: bare, master: master}, edge.Unknown(n.Pos, unfilledReason(n), s.content(s.host)...)
}
