// Package nginxingress predicts the config of the F5 NGINX Ingress Controller.
package nginxingress

import (
	"github.com/Masterminds/semver/v3"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
)

// Newest gives the release whose answers were recorded.
func Newest() *semver.Version { return semver.New(5, 5, 4, "", "") }

// Translate predicts what a controller does with the Ingresses, VirtualServers and VirtualServerRoutes that it takes.
func Translate(site *edge.Site, c *edge.Controller, routes []*kube.Object, nginx catalog.Version) *edge.Proxy {
	server := edge.Block(c.Pos, []string{"server"}, edge.Line(c.Pos, "listen", "80"), edge.Unknown(c.Pos, "this controller is not modelled"))
	return edge.NewDraft(site, c).Finish(c.Name, nginx, append(server.Block[:0:0], server))
}
