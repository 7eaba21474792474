package ingressnginx_test

import (
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/dialect/controllers"
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/edge/edgetest"
)

func TestMain(m *testing.M) { edgetest.Main(m) }

func TestRecordedCases(t *testing.T) {
	edgetest.Recorded(t, "../../../testdata/cases/ingress-nginx/*", func(t *testing.T, site *edge.Site, contract string) {
		for _, p := range controllers.Build(site, controllers.Options{}).Proxies {
			if strings.HasPrefix(p.Name, string(edge.IngressNginx)) {
				edgetest.Holds(t, p, contract)
				t.Run("on nginx", func(t *testing.T) { edgetest.HoldsOnNginx(t, p, contract) })
				return
			}
		}
		t.Fatal("no controller was found")
	})
}
