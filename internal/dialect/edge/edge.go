// Package edge holds what the dialects of ingress controllers and gateways share: the controller that is
// modelled, the objects that it sees, and the draft in which its nginx config is predicted.
//
// A predicted config does to requests what the controller's own would. It is not that config: what the
// controller does in Lua or njs is spelt in plain directives, so that any nginx can run it.
package edge

import (
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// An Edge is all the ways into one cluster. It never changes once built.
type Edge struct {
	Site *Site
	// Proxies are in order of name.
	Proxies []*Proxy
	// Findings are about objects that no proxy serves. Each names its object.
	Findings []finding.Finding
	// Foreign are the routes that go, or may go, to a controller that is not modelled.
	Foreign []Foreign
}

// A Foreign is a route that no proxy serves, through no fault of its own. What it does is unknown.
type Foreign struct {
	Object *kube.Object
	finding.Unknown
}

// A Proxy is one ingress controller or one Gateway, with the config that is predicted for it.
type Proxy struct {
	// Instance is named after the controller, or "Gateway/namespace/name". It is broken if nginx would
	// refuse the config, so that the controller serves whatever it loaded last.
	*dialect.Instance
	Controller *Controller
	// Routes are the claims of its objects, those that are not served too.
	Routes []*Route
	// Faults are what is wrong with its objects. Each names its object.
	Faults []finding.Finding
	// Assumptions are what was taken for granted because the source does not show it.
	Assumptions []finding.Unknown
	// Backends holds the Services that it sends requests to, by their labels.
	Backends map[string]Backend
	// Modelled holds the objects that do nothing to requests but what the config says. What is not modelled
	// of them is marked in the config, so two equal configs prove that an edit of one changed nothing.
	Modelled map[*kube.Object]bool

	// written holds the headers that its filters decide, once [Proxy.Unspecified] has looked for them.
	written   map[string]bool
	filtering sync.Once
}

// A Route is one object's claim to a path of a host.
type Route struct {
	Object *kube.Object
	// Host is empty for any. Path is as it is written.
	Host, Path string
	Pos        source.Pos
	// Locations are the blocks at which its requests arrive. It has none if it is not served.
	Locations []*syntax.Directive
}

// IsRoute reports whether an object is one that a controller serves: a route or a Gateway.
func IsRoute(o *kube.Object) bool {
	switch o.Kind() {
	case "Ingress":
		return o.Group() == "networking.k8s.io"
	case "VirtualServer", "VirtualServerRoute":
		return o.Group() == "k8s.nginx.org"
	case "Gateway", "HTTPRoute", "GRPCRoute":
		return o.Group() == "gateway.networking.k8s.io"
	}
	return false
}

// WildcardOf gives the wildcard that covers a host with one label, as that of a certificate or an Ingress does.
func WildcardOf(host string) string {
	_, parent, _ := strings.Cut(host, ".")
	return "*." + parent
}
