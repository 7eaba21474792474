package edge

import (
	"github.com/Masterminds/semver/v3"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A Product is a kind of controller, by its name on the command line.
type Product string

// The products.
const (
	IngressNginx  Product = "ingress-nginx"
	NginxIngress  Product = "nginx-ingress"
	GatewayFabric Product = "gateway-fabric"
	// GatewayAPI is any other implementation of the Gateway API, of which only the specification is known.
	GatewayAPI Product = "gateway-api"
)

// A Controller is one installation of a product.
type Controller struct {
	// Name tells it from the others of its cluster: the product and its class, as in "ingress-nginx/nginx".
	Name    string
	Product Product
	// Version is the release that is modelled. It is never nil.
	Version *semver.Version
	// Basis says what the product and the version were taken from, and Pos where that is.
	Basis string
	Pos   source.Pos
	// Namespace is the one that it runs in, if that is known.
	Namespace string
	// Flags are by name, without dashes. One that is given without a value has "true".
	Flags map[string]*kube.Node
	// Config holds the keys of its ConfigMap. ConfigOwner is that ConfigMap, or the release that makes it.
	Config      map[string]*kube.Node
	ConfigOwner *kube.Object
	// Webhook says that the repository installs its admission webhook.
	Webhook bool
	// Unseen names the settings that it has and the source does not show. Their defaults are assumed.
	Unseen []finding.Unknown
}

// Since reports whether the controller is of a release or a later one.
func (c *Controller) Since(major, minor, patch uint64) bool {
	return !c.Version.LessThan(semver.New(major, minor, patch, "", ""))
}
