package controllers

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway/fabric"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway/standard"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// serveGateways gives each Gateway that has a controller its proxy.
func (s *survey) serveGateways() {
	graph := gateway.Resolve(s.Site)
	s.Findings = append(s.Findings, graph.Findings...)
	s.readGatewayClasses()
	for _, gw := range graph.Gateways {
		in := s.gatewayController(gw)
		if in == nil {
			continue
		}
		s.christen(in)
		switch {
		case in.Product == edge.GatewayAPI:
			s.add(in, standard.Translate(s.Site, in.Controller, gw, s.NginxVersion))
		case gw.Object != nil && !in.watches(s.Site, gw.Object):
			s.reportUnwatched(in, gw.Object)
		default:
			s.trust(in, slices.Concat(s.Site.Objects.OfKind("SnippetsFilter"), s.Site.Objects.OfKind("SnippetsPolicy")))
			s.add(in, fabric.Translate(s.Site, in.Controller, s.asSeenBy(in, gw), s.NginxVersion))
		}
	}
}

// readGatewayClasses ties each GatewayClass to its controller. NGINX Gateway Fabric takes only one of those that name it.
func (s *survey) readGatewayClasses() {
	for _, class := range s.classes("GatewayClass") {
		controller := class.Get("spec", "controllerName").String()
		in := s.fabric(func(in *installation) bool { return in.controller() == controller })
		switch at, basis := class.Nearest("spec", "controllerName"), "GatewayClass "+class.Name(); {
		case productOf(controller) != edge.GatewayFabric:
			in = s.install(inferred(edge.GatewayAPI, class.Name(), at, basis+" of "+controller+", by the specification alone"))
		case in == nil:
			in = s.install(inferred(edge.GatewayFabric, class.Name(), at, basis))
			in.setFlag(products[in.Product].controllerFlag, controller, at)
			in.cannotSee(at, "the flags of %s, which the source does not show, change no default", in.Product)
		}
		if in.class() == class.Name() || in.vague {
			in.classes = append(in.classes, class)
		}
	}
}

// fabric gives the first installation of NGINX Gateway Fabric that passes a test, or nil.
func (s *survey) fabric(test func(*installation) bool) *installation {
	for _, in := range s.installations {
		if in.Product == edge.GatewayFabric && test(in) {
			return in
		}
	}
	return nil
}

// gatewayController gives the controller of a Gateway. If there is none it reports that, and gives nil.
func (s *survey) gatewayController(gw *gateway.Gateway) *installation {
	var known []string
	for _, in := range s.installations {
		if in.servesGateways() && (in.hasClass(gw.ClassName) || gw.Class == nil && in.class() == gw.ClassName) {
			return in
		} else if in.servesGateways() && !in.assumed && !in.vague {
			known = append(known, in.class())
		}
	}
	installed := s.fabric(func(in *installation) bool { return !in.assumed })
	switch name := gw.ClassName; {
	case gw.Class != nil && name != "":
		in := s.fabric(func(in *installation) bool { return in.controller() == gw.Class.Get("spec", "controllerName").String() })
		s.unclaimed(gw.Object, gw.Object.Nearest("spec", "gatewayClassName"), in.owner != nil, "write gatewayClassName: "+in.class(),
			"its class is %q, and %s takes only the one that its flag --gatewayclass names, %q", name, in.Product, in.class())
		return nil
	case name == "" && installed != nil && len(known) <= 1:
		return installed
	case name == "", isForeign(name), strings.ContainsAny(name, "${"):
	case nearClass(name, known) != "", installed != nil && !installed.vague:
		s.reportMissingClass(gw.Object, gw.Object.Get("spec", "gatewayClassName"), "GatewayClass", known)
		return nil
	}
	return s.assumeGatewayController(gw)
}

// assumeGatewayController gives a controller to a Gateway whose class the source does not have.
func (s *survey) assumeGatewayController(gw *gateway.Gateway) *installation {
	p, basis := edge.GatewayAPI, "the source does not show the class, so by the specification alone"
	chosen := s.chosen(edge.GatewayFabric, edge.GatewayAPI)
	switch {
	case isForeign(gw.ClassName):
	case len(chosen) == 1:
		p, basis = chosen[0], "named by --controller"
	case strs.Mentions(gw.ClassName, "nginx", "ngf"):
		p, basis = edge.GatewayFabric, "assumed from the class name "+gw.ClassName
	case slices.ContainsFunc(s.Site.Objects.All(), func(o *kube.Object) bool { return o.Group() == "gateway.nginx.org" }):
		p, basis = edge.GatewayFabric, "assumed from the objects of gateway.nginx.org"
	}
	in := inferred(p, gw.ClassName, gw.Pos, basis)
	if in.assumed = true; p == edge.GatewayFabric {
		in.cannotSee(gw.Pos, "the flags of %s, which the source does not show, change no default", p)
	}
	if gw.ClassName == "" { // It must not pass for the controller of the stock class.
		in.setFlag(products[p].classFlag, "unknown", gw.Pos)
	}
	return s.install(in)
}

// asSeenBy gives a Gateway without the routes in namespaces that its controller does not watch, and reports those.
func (s *survey) asSeenBy(in *installation, gw *gateway.Gateway) *gateway.Gateway {
	unwatched := map[*kube.Object]bool{}
	for _, r := range gw.Routes {
		if !in.watches(s.Site, r.Object) {
			unwatched[r.Object] = true
			s.reportUnwatched(in, r.Object)
		}
	}
	if len(unwatched) == 0 {
		return gw
	}
	seen := *s.Site
	seen.Objects = kube.NewSet(slices.DeleteFunc(slices.Clone(seen.Objects.All()), func(o *kube.Object) bool { return unwatched[o] }))
	for _, again := range gateway.Resolve(&seen).Gateways {
		if again.ID() == gw.ID() {
			return again
		}
	}
	return &gateway.Gateway{Namespace: gw.Namespace, Name: gw.Name, Pos: gw.Pos} // Only those routes made it be assumed.
}
