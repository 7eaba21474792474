package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/kube/diff"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// A coverage says which changes to objects the comparison of the proxies answers for.
type coverage struct {
	// objects holds those of either side that are modelled in every cluster that knows of them.
	objects map[*kube.Object]bool
	// settings holds the keys of the controllers' ConfigMaps, and flags the places of their flags on each side.
	settings map[*kube.Node]bool
	flags    [2]map[source.Pos]edge.Product
	// backends holds the Services, by "namespace/name", that the proxies of each side send requests to.
	backends [2]map[string]bool
	moved    map[*diff.Change]*diff.Change
	// unseen says that some cluster had routes that are not compared.
	unseen bool
}

func newCoverage(clusters []*clusterPair) coverage {
	c := coverage{objects: map[*kube.Object]bool{}, settings: map[*kube.Node]bool{}, backends: [2]map[string]bool{{}, {}}, moved: map[*diff.Change]*diff.Change{}}
	c.flags = [2]map[source.Pos]edge.Product{{}, {}}
	for _, cluster := range clusters {
		maps.Copy(c.moved, cluster.edits.moved)
		c.unseen = c.unseen || len(cluster.edges[before].Site.Unseen)+len(cluster.edges[before].Foreign) > 0
		for side, e := range cluster.edges {
			for o, covered := range cluster.covered(side) {
				elsewhere, known := c.objects[o]
				c.objects[o] = covered && (elsewhere || !known)
			}
			for _, p := range e.Proxies {
				for _, b := range p.Backends {
					c.backends[side][b.Namespace+"/"+b.Name] = true
				}
				for _, key := range p.Controller.Config {
					c.settings[key] = cluster.compared
				}
				for _, flag := range p.Controller.Flags {
					if cluster.compared {
						c.flags[side][flag.Pos] = p.Controller.Product
					}
				}
			}
		}
	}
	return c
}

// covers reports whether an object is modelled on each side that has it.
func (c coverage) covers(change *diff.Change) bool {
	return (change.Before == nil || c.objects[change.Before]) && (change.After == nil || c.objects[change.After])
}

// isSetting reports whether a field holds nothing but settings that a dialect reads.
func (c coverage) isSetting(f diff.Field) bool {
	var read func(n *kube.Node) bool
	read = func(n *kube.Node) bool {
		return n == nil || c.settings[n] || len(n.Children) > 0 && !slices.ContainsFunc(n.Children, func(n *kube.Node) bool { return !read(n) })
	}
	return len(c.settings) > 0 && read(f.Before) && read(f.After)
}

// modelledFlags are those whose whole effect on requests is in the predicted config, or that have none.
var modelledFlags = map[edge.Product][]string{
	edge.IngressNginx: {
		"deep-inspect", "default-backend-service", "default-ssl-certificate", "disable-catch-all", "disable-svc-external-name",
		"enable-annotation-validation", "watch-ingress-without-class", "v", "enable-metrics", "election-id",
	},
	edge.NginxIngress: {
		"default-server-tls-secret", "wildcard-tls-secret", "enable-snippets", "health-status", "health-status-uri",
		"log-level", "log-format", "enable-prometheus-metrics",
	},
	edge.GatewayFabric: {"snippets", "snippets-filters"},
}

// onlyFlags reports whether a field of a pod is the arguments of a modelled controller, and they differ in
// nothing but modelled flags.
func (c coverage) onlyFlags(pods [2]*kube.Pod, inner diff.Path) bool {
	var rest [2][]string
	for side, pod := range pods {
		known := false
		for _, word := range pod.Spec.Get("containers").Find("name", inner.Next("containers")).Get("args").Items() {
			name, _, _ := strings.Cut(strings.TrimLeft(word.Value, "-"), "=")
			product, isRead := c.flags[side][word.Pos]
			if known = known || isRead; !slices.Contains(modelledFlags[product], name) {
				rest[side] = append(rest[side], word.Value)
			}
		}
		if !known {
			return false
		}
	}
	return inner.In("spec.containers.args") && slices.Equal(rest[before], rest[after])
}

// isModelledController reports whether a workload that comes or goes is the controller of some proxies. One that
// goes must have served nothing else: no port of its own, and no route that is out of sight.
func (c coverage) isModelledController(change *diff.Change, pod *kube.Pod) (modelled bool) {
	side := after
	if change.After == nil {
		side = before
	}
	var words []*kube.Node
	for _, container := range pod.Containers() {
		words = append(words, container.Get("args").Items()...)
	}
	for _, word := range words {
		if side == before && (c.unseen || strs.ContainsAny(word.Value, "-services-configmap", "global-configuration")) {
			return false
		}
		modelled = modelled || c.flags[side][word.Pos] != ""
	}
	return modelled
}

// onlyBackend reports whether a Service that comes or goes matters to no requests but those of modelled routes.
func (s *sifter) onlyBackend(c *diff.Change) bool {
	o := c.Object()
	isNamed := func(side int) bool {
		return slices.ContainsFunc(s.passedTo[side]()[o.Name()], func(namespace string) bool { return kube.MayShare(namespace, o.Namespace()) })
	}
	switch key := edge.Key(o); {
	case c.Before != nil && c.After != nil || !isInternal(o) || s.named[o.Name()]:
		return false
	case c.Before == nil: // No request went there before, unless it was taken to exist out of sight.
		return !s.backends[before][key] && !isNamed(before)
	default:
		return s.backends[before][key] && !s.backends[after][key] && !isNamed(after)
	}
}

// hostsIn reads each word of some configs that may be the host of a backend as a Service's, and gives the namespaces by name.
func hostsIn(configs []*syntax.Config) map[string][]string {
	namespaces := map[string][]string{}
	add := func(d *syntax.Directive) {
		for word := range strings.FieldsFuncSeq(strings.Join(d.Args, " "), func(r rune) bool { return strings.ContainsRune(" :/$", r) }) {
			name, rest, _ := strings.Cut(word, ".")
			namespace, _, _ := strings.Cut(rest, ".")
			namespaces[name] = append(namespaces[name], namespace)
		}
	}
	for _, cfg := range configs {
		for d := range syntax.Walk(cfg.Directives) {
			if strings.HasSuffix(d.Name, "_pass") || d.Name == "server" || d.Name == "set" {
				add(d)
			} else if d.Name == "map" {
				for _, row := range d.Block {
					add(row)
				}
			}
		}
	}
	return namespaces
}
