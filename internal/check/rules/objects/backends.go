package objects

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/target"
)

var missingService = &rule.Rule{
	ID:       "missing-service",
	Severity: finding.Error,
	Doc: `An Ingress, a route or a StatefulSet names a Service that no target has.

Requests for it get 503, and the pods of a StatefulSet get no DNS names. It is an error
only if the target has the Service that was evidently meant. Correct the name, or put
the Service in the same namespace.`,
	Bad:  webService + edit(webIngress, "{name: web, port", "{name: web-svc, port"),
	Good: webService + webIngress,
	Target: inScene(func(s *scene) {
		used, wanted := map[string]bool{}, map[[2]string]bool{}
		for _, b := range s.routes() {
			used[b.name.Value] = true
		}
		for _, b := range s.routes() {
			s.checkReference(reference{by: b.by, kind: "Service", namespace: b.namespace, name: b.name, harm: "its requests fail", taken: used, wanted: wanted})
		}
		for _, o := range ofKind(s.Objects, "apps", "StatefulSet") {
			s.checkReference(reference{
				by: o, kind: "Service", namespace: o.Namespace(), name: o.Get("spec", "serviceName"), harm: "its pods get no DNS names", mild: true,
			})
		}
	}),
}

var missingServicePort = &rule.Rule{
	ID:       "missing-service-port",
	Severity: finding.Error,
	Doc: `An Ingress, a route or a ServiceMonitor names a port that its Service does not have.

Requests for it get 503, or nothing is scraped. Name the Service's own port, not the
targetPort of its pods, which only ingress-nginx takes too.`,
	Bad:  webService + edit(webIngress, "number: 80", "number: 8080"),
	Good: webService + webIngress,
	Target: inScene(func(s *scene) {
		for _, b := range s.routes() {
			if service := s.find("Service", b.namespace, b.name.Value); service != nil && service.Group() == "" {
				s.checkServicePort(b.by, b.port, []bearer{{owner: service}}, "its requests fail")
			}
		}
		if monitors := s.Objects.OfKind("ServiceMonitor"); len(monitors) > 0 {
			services := indexServices(s.Objects)
			for _, o := range monitors {
				for _, endpoint := range o.Get("spec", "endpoints").Items() {
					s.checkServicePort(o, endpoint.Get("port"), services.selected(kube.SelectorOf(o.Get("spec", "selector")), monitoredNamespace(o)), "nothing is scraped")
				}
			}
		}
	}),
}

// checkServicePort reports a port that none of some Services has.
func (s *scene) checkServicePort(by *kube.Object, wanted *kube.Node, services []bearer, harm string) {
	if !says(wanted) || len(services) == 0 || unsettled(wanted) || slices.ContainsFunc(services, func(b bearer) bool {
		spec := b.owner.Get("spec")
		return portOf(b.owner, wanted) != nil || spec.Get("type").String() == "ExternalName" || unsettled(spec.Get("ports"))
	}) {
		return
	}
	service := services[0].owner
	ports, at, fix := service.Get("spec", "ports"), wanted.Pos, "name one of the Service's ports"
	lenient := false
	if port := ports.Find("targetPort", wanted.Value); port != nil {
		fix = "write " + port.Get("port").String() + ": " + wanted.Value + " is the port of the pods"
		if lenient = s.isServedBy(edge.IngressNginx, by); lenient {
			harm = "ingress-nginx falls back on the targetPort, but with another controller " + harm
		}
	}
	if all := ports.Items(); len(all) == 1 {
		if all[0].Get("name") == nil && wanted.Is(kube.Int) && s.isServedBy(edge.NginxIngress, by) {
			lenient, harm = true, "F5's controller takes a port with no name for any number, but with another controller "+harm
		}
		at = s.blame(at, all[0].Nearest(portKey(wanted)))
	}
	r := s.Report(at, "%s names the port %s of %s, which has %s: %s", title(by), wanted.Value, title(service), listPorts(ports.Items()), harm).In(by).Fix("%s", fix)
	if !s.together(by, service) || lenient {
		r.As(finding.Warning)
	}
}

func (s *scene) isServedBy(product edge.Product, o *kube.Object) bool {
	return slices.ContainsFunc(s.Clusters, func(c *target.Cluster) bool {
		return slices.ContainsFunc(c.ProxiesOf(o), func(p *edge.Proxy) bool { return p.Controller.Product == product })
	})
}

func portKey(wanted *kube.Node) string {
	if wanted.Is(kube.Int) {
		return "port"
	}
	return "name"
}

// portOf gives the port of a Service with a number or a name, or nil.
func portOf(service *kube.Object, wanted *kube.Node) *kube.Node {
	return service.Get("spec", "ports").Find(portKey(wanted), wanted.String())
}

// A backend is a port of a Service that an Ingress or a route sends requests to.
type backend struct {
	by         *kube.Object
	namespace  string
	name, port *kube.Node
}

func backendsOf(set *kube.Set) (all []backend) {
	for _, o := range set.All() {
		add := func(namespace string, name, port *kube.Node) {
			// The AWS controller reads such a name as that of an annotation.
			if says(name) && port.String() != "use-annotation" {
				all = append(all, backend{by: o, namespace: cmp.Or(namespace, o.Namespace()), name: name, port: port})
			}
		}
		switch group := o.Group(); {
		case o.Kind() == "Ingress" && group == "networking.k8s.io":
			if fallback := o.Get("metadata", "annotations", "nginx.ingress.kubernetes.io/default-backend"); !strings.Contains(fallback.String(), "/") {
				add("", fallback, nil)
			}
			o.Get("spec").Walk(func(n *kube.Node) {
				if n.Key == "service" {
					add("", n.Get("name"), cmp.Or(n.Get("port", "number"), n.Get("port", "name")))
				}
			})
		case group == "gateway.networking.k8s.io":
			for _, rule := range o.Get("spec", "rules").Items() {
				refs := slices.Clone(rule.Get("backendRefs").Items())
				for _, filter := range rule.Get("filters").Items() {
					refs = append(refs, filter.Get("requestMirror", "backendRef"))
				}
				for _, ref := range refs {
					if ref.Get("group").String() == "" && cmp.Or(ref.Get("kind").String(), "Service") == "Service" && ref.Get("weight").String() != "0" {
						add(ref.Get("namespace").String(), ref.Get("name"), ref.Get("port"))
					}
				}
			}
		case group == "k8s.nginx.org":
			for _, upstream := range o.Get("spec", "upstreams").Items() {
				name := upstream.Get("service")
				namespace, bare, qualified := strings.Cut(name.String(), "/")
				if !qualified {
					namespace = ""
				} else {
					name = &kube.Node{Type: kube.String, Value: bare, Pos: name.Pos}
				}
				add(namespace, name, upstream.Get("port"))
			}
		}
	}
	return all
}
