// Package ingressnginx predicts the config that ingress-nginx makes of Ingresses.
package ingressnginx

import (
	"github.com/Masterminds/semver/v3"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// Newest gives the last release of the controller.
func Newest() *semver.Version { return semver.New(1, 15, 1, "", "") }

// Translate predicts what a controller does with the Ingresses that it takes, which may be in any order.
// A zero nginx version stands for the one that its release ships.
func Translate(site *edge.Site, c *edge.Controller, ingresses []*kube.Object, nginx catalog.Version) *edge.Proxy {
	d := edge.NewDraft(site, c)
	d.Cover(ingresses...)
	var causes []*kube.Node
	for _, o := range ingresses {
		causes = append(causes, o.Node)
	}
	server := edge.Block(c.Pos, []string{"server"}, edge.Line(c.Pos, "listen", "80"), edge.Unknown(c.Pos, "Ingresses are not modelled", causes...))
	return d.Finish(c.Name, nginx, []*syntax.Directive{server})
}
