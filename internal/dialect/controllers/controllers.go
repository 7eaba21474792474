// Package controllers finds the ingress controllers and gateways of a cluster, gives each the objects that
// it takes, and has its dialect predict its config.
package controllers

import (
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
)

// Options are what the user says of the controllers.
type Options struct {
	// Choices stand in where the source names no controller, or no version of one.
	Choices []Choice
	// NginxVersion takes the place of the release that each controller ships, unless it is zero.
	NginxVersion catalog.Version
}

// A Choice is a product as the command line names it. Its version is nil for the newest known.
type Choice struct {
	Product edge.Product
	Version *semver.Version
}

// ParseChoice reads PRODUCT or PRODUCT@VERSION.
func ParseChoice(text string) (c Choice, err error) {
	product, version, pinned := strings.Cut(text, "@")
	c.Product = edge.Product(product)
	if !slices.Contains([]edge.Product{edge.IngressNginx, edge.NginxIngress, edge.GatewayFabric, edge.GatewayAPI}, c.Product) {
		return c, fmt.Errorf("%q is no controller: use ingress-nginx, nginx-ingress, gateway-fabric or gateway-api", product)
	}
	if pinned {
		c.Version, err = semver.NewVersion(version)
	}
	return c, err
}

// IsRoute reports whether an object is one that a controller serves: a route or a Gateway.
func IsRoute(o *kube.Object) bool {
	switch o.Group() {
	case "networking.k8s.io":
		return o.Kind() == "Ingress"
	case "k8s.nginx.org":
		return o.Kind() == "VirtualServer" || o.Kind() == "VirtualServerRoute"
	case "gateway.networking.k8s.io":
		return o.Kind() == "Gateway" || o.Kind() == "HTTPRoute" || o.Kind() == "GRPCRoute"
	}
	return false
}

// Build predicts what the controllers of a site do.
func Build(site *edge.Site, _ Options) *edge.Edge {
	return &edge.Edge{Site: site}
}
