package fabric

import (
	"testing"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/edge/edgetest"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
)

func TestMain(m *testing.M) { edgetest.Main(m) }

// predict translates the first Gateway of a site, for a controller that reads snippets if the site has one that does.
func predict(site *edge.Site) *edge.Proxy {
	c := &edge.Controller{Product: edge.GatewayFabric, Version: Newest(), Flags: map[string]*kube.Node{}}
	for _, o := range site.Objects.OfKind("Deployment") {
		o.Walk(func(n *kube.Node) {
			if n.Value == "--snippets" {
				c.Flags["snippets"] = &kube.Node{Value: "true"}
			}
		})
	}
	return Translate(site, c, gateway.Resolve(site).Gateways[0], catalog.Version{})
}

var recorded = []string{"../../../../testdata/cases/gateway-fabric/*", "testdata/*"}

func TestRecordedAnswersHoldOnTheModel(t *testing.T) {
	for _, pattern := range recorded {
		edgetest.Recorded(t, pattern, func(t *testing.T, site *edge.Site, contract string) { edgetest.Holds(t, predict(site), contract) })
	}
}

func TestRecordedAnswersHoldOnNginx(t *testing.T) {
	for _, pattern := range recorded {
		edgetest.Recorded(t, pattern, func(t *testing.T, site *edge.Site, contract string) {
			edgetest.HoldsOnNginx(t, predict(site), contract)
		})
	}
}
