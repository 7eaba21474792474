// Package standard predicts what any implementation of the Gateway API does, from the specification alone.
package standard

import (
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// Translate predicts the proxy of a Gateway.
func Translate(site *edge.Site, c *edge.Controller, gw *gateway.Gateway, nginx catalog.Version) *edge.Proxy {
	at := gw.Pos
	server := edge.Block(at, []string{"server"}, edge.Line(at, "listen", "80"), edge.Unknown(at, "the Gateway is not modelled"))
	return gw.Draft(site, c).Finish(gw.ID(), nginx, []*syntax.Directive{server})
}
