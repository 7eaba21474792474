package routes

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// A reader is the controller that reads an Ingress. The zero value is one that is not known.
type reader struct {
	name string
	// product and prefix are empty for one that is not modelled.
	product edge.Product
	prefix  string
	// certain says that the source has its class, so that it was not concluded from names and annotations.
	certain bool
}

// deafControllers are words in the names of the controllers, and of their classes, that read no annotation of nginx's.
var deafControllers = []string{"traefik", "alb", "gce", "haproxy", "kong", "contour", "istio", "cilium", "azure", "tailscale", "caddy"}

func readerOf(pass *rule.Pass, o *kube.Object) (r reader) {
	name := cmp.Or(o.Get("spec", "ingressClassName"), o.Get("metadata", "annotations", "kubernetes.io/ingress.class")).String()
	for _, c := range pass.Clusters {
		objects, controller := c.Edge().Site.Objects, name
		class := classOf(objects, name)
		if proxies := c.ProxiesOf(o); proxies != nil {
			product, prefix := proxies[0].Controller.Product, f5Prefix
			if product == edge.IngressNginx {
				prefix = cmp.Or(proxies[0].Controller.Flags["annotations-prefix"].String(), communityPrefix)
			}
			return reader{string(product), product, prefix, class != nil}
		}
		if class != nil {
			controller = class.Get("spec", "controller").String()
		}
		words := strings.FieldsFunc(controller, func(r rune) bool { return r < 'a' || r > 'z' })
		isDeaf := !strings.Contains(controller, "nginx") && slices.ContainsFunc(words, func(w string) bool { return slices.Contains(deafControllers, w) })
		if isDeaf && (!slices.Contains(words, "traefik") || !bool(kube.Derived(objects, hasNginxProvider))) {
			r = reader{name: controller, certain: class != nil}
		}
	}
	return r
}

// classOf gives the IngressClass with a name, or the default one for none. It may be nil.
func classOf(objects *kube.Set, name string) *kube.Object {
	for _, class := range objects.OfKind("IngressClass") {
		if class.Name() == name || name == "" && class.Get("metadata", "annotations", "ingressclass.kubernetes.io/is-default-class").String() == "true" {
			return class
		}
	}
	return nil
}

// nginxProvider says that Traefik may have been told to read the annotations of ingress-nginx.
type nginxProvider bool

func hasNginxProvider(objects *kube.Set) (found nginxProvider) {
	for _, o := range objects.All() {
		o.Walk(func(n *kube.Node) {
			found = found || nginxProvider(strs.Mentions(n.Key+n.Value, "kubernetesingressnginx"))
		})
	}
	return found
}
