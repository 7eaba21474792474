package controllers

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// foreignWords are in the names that other controllers give their classes, charts and images.
var foreignWords = strings.Fields(`agic alb ambassador apisix avi caddy cilium citrix cloudflare contour eg emissary envoy gce gke gloo
	haproxy higress istio kgateway kong ngrok openshift pomerium skipper tailscale traefik`)

// foreignPrefixes start the annotations that are meant for other controllers.
var foreignPrefixes = strings.Fields(`alb.ingress.kubernetes.io/ appgw.ingress.kubernetes.io/ haproxy.org/ haproxy-ingress.github.io/
	ingress.cilium.io/ ingress.gcp.kubernetes.io/ konghq.com/ kubernetes.io/ingress.global-static-ip-name networking.gke.io/
	projectcontour.io/ route.openshift.io/ tailscale.com/ traefik.`)

// isForeign reports whether a name is that of a controller that is not modelled.
func isForeign(name string) bool {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
	return !strs.Mentions(name, "nginx") && (strs.Mentions(name, "application-gateway", "aws-load-balancer") ||
		slices.ContainsFunc(words, func(word string) bool { return slices.Contains(foreignWords, word) }))
}

func isAnnotated(o *kube.Object, prefixes []string) bool {
	return slices.ContainsFunc(o.Get("metadata", "annotations").Fields(), func(n *kube.Node) bool { return strs.HasAnyPrefix(n.Key, prefixes...) })
}

// hasForeignAnnotation reports whether an object is annotated for another controller, and for no NGINX one.
func hasForeignAnnotation(o *kube.Object) bool {
	return isAnnotated(o, foreignPrefixes) && !isAnnotated(o, products[edge.IngressNginx].prefixes) && !isAnnotated(o, products[edge.NginxIngress].prefixes)
}

// assumeControllers adds a controller for each class that the source does not have and that seems to be an NGINX
// one's. The objects without a class count with those of the stock class.
func (s *survey) assumeControllers(untaken []bid) {
	groups, closed := map[string][]bid{}, map[edge.Product]bool{}
	for _, in := range s.ingressControllers() {
		closed[in.Product] = closed[in.Product] || !in.vague && (len(in.classes) > 0 || in.Product == edge.NginxIngress)
	}
	for _, b := range untaken {
		name := b.class().String()
		switch {
		case isForeign(name), s.ingressClass(name) != nil, strings.ContainsAny(name, "${"):
		case name == "" && b.isIngress() && (s.showsClasses() || hasForeignAnnotation(b.Object)):
		default:
			groups[cmp.Or(name, stockClass)] = append(groups[cmp.Or(name, stockClass)], b)
		}
	}
	for _, class := range slices.Sorted(maps.Keys(groups)) {
		bids := groups[class]
		if p, basis := s.guess(class, bids, closed); p != "" {
			s.assume(p, class, bids[0], basis).classless = class == stockClass && !s.showsClasses()
		}
		// Only F5's controller serves its own kinds, whichever has the Ingresses of their class.
		if i := slices.IndexFunc(bids, func(b bid) bool { return !b.isIngress() && len(s.takers(b)) == 0 }); i >= 0 && !closed[edge.NginxIngress] {
			s.assume(edge.NginxIngress, class, bids[i], "assumed from the kind "+bids[i].Kind()).kindsOnly = true
		}
	}
}

func (s *survey) assume(p edge.Product, class string, first bid, basis string) *installation {
	in := inferred(p, class, cmp.Or(first.class().At(), first.Pos), basis)
	in.assumed = true
	return s.install(in)
}

// showsClasses reports whether the source says which classes the cluster has.
func (s *survey) showsClasses() bool {
	installed := slices.DeleteFunc(s.ingressControllers(), func(in *installation) bool { return in.assumed })
	return !slices.ContainsFunc(installed, func(in *installation) bool { return in.vague }) &&
		len(installed)+len(s.Site.Objects.OfKind("IngressClass")) > 0
}

// guess gives the product that serves the Ingresses of a class that is not in the source, and why. It gives none
// where the source shows all the classes of a product, which is then closed, or where nothing points to NGINX.
func (s *survey) guess(class string, bids []bid, closed map[edge.Product]bool) (edge.Product, string) {
	first := slices.IndexFunc(bids, bid.isIngress)
	if first < 0 {
		return "", ""
	}
	likely, basis := likelyProduct(bids)
	chosen := slices.DeleteFunc(s.chosen(edge.IngressNginx, edge.NginxIngress), func(p edge.Product) bool { return closed[p] })
	named := slices.ContainsFunc(bids, func(b bid) bool { return b.class() != nil })
	switch {
	case slices.Contains(chosen, likely):
		return likely, "named by --controller"
	case len(chosen) > 0:
		return chosen[0], "named by --controller"
	case closed[edge.IngressNginx], closed[edge.NginxIngress], s.Site.Earlier.Find("IngressClass", "", class) != nil:
		return "", ""
	case likely != "":
		return likely, basis
	case named && (strs.Mentions(class, "nginx") || class == "webapprouting.kubernetes.azure.com"):
		return edge.IngressNginx, "assumed from the class name " + class
	case !named && !s.seesForeign():
		return edge.IngressNginx, "assumed, since no Ingress names a class and nothing points to another controller"
	}
	return "", ""
}

// likelyProduct gives the product that most of some objects are written for, if any is.
func likelyProduct(bids []bid) (edge.Product, string) {
	var community, f5 int
	for _, b := range bids {
		if isAnnotated(b.Object, products[edge.IngressNginx].prefixes) {
			community++
		}
		if !b.isIngress() || isAnnotated(b.Object, products[edge.NginxIngress].prefixes) {
			f5++
		}
	}
	switch {
	case f5 > community:
		return edge.NginxIngress, "assumed from the annotations and kinds"
	case community > 0:
		return edge.IngressNginx, "assumed from the annotations"
	}
	return "", ""
}

// showsForeign reports whether anything in a site is of another ingress controller.
func showsForeign(site *edge.Site) bool {
	isOthers := func(o *kube.Object) bool {
		switch o.Kind() {
		case "Ingress":
			return hasForeignAnnotation(o) || isForeign(cmp.Or(o.Get("spec", "ingressClassName"), o.Get("metadata", "annotations", classAnnotation)).String())
		case "IngressClass":
			return isForeign(o.Get("spec", "controller").String())
		}
		return strs.HasAnyPrefix(o.Group(), "traefik.", "configuration.konghq.com", "projectcontour.io", "networking.gke.io", "route.openshift.io")
	}
	return slices.ContainsFunc(site.Unseen, func(r edge.Release) bool { return isForeign(r.Name) }) || slices.ContainsFunc(site.Objects.All(), isOthers)
}
