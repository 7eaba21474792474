package nginxingress

import (
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/edge/edgetest"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/source"
)

func TestMain(m *testing.M) { edgetest.Main(m) }

// translate stands in for the package that finds controllers. The flags and the release are those of the
// Deployment of a site, and the settings those of its ConfigMap.
func translate(site *edge.Site) *edge.Proxy {
	c := &edge.Controller{
		Name: "nginx-ingress/nginx", Product: edge.NginxIngress, Version: Newest(), Pos: source.Pos{File: "controller.yaml", Line: 1},
		Flags: map[string]*kube.Node{}, Config: map[string]*kube.Node{},
	}
	var routes []*kube.Object
	for _, o := range site.Objects.All() {
		switch class := o.Get("spec", "ingressClassName").String(); {
		case edge.IsRoute(o) && (class == "nginx" || class == "" && o.Kind() != "Ingress"):
			routes = append(routes, o)
		case o.Kind() == "ConfigMap":
			c.ConfigOwner = o
			for _, n := range o.Get("data").Fields() {
				c.Config[n.Key] = n
			}
		case o.Kind() == "Deployment":
			for _, container := range o.Get("spec", "template", "spec", "containers").Items() {
				if _, tag, ok := strings.Cut(container.Get("image").String(), ":"); ok {
					if version, err := semver.NewVersion(tag); err == nil {
						c.Version = version
					}
				}
				for _, n := range container.Get("args").Items() {
					name, text, _ := strings.Cut(strings.TrimLeft(n.Value, "-")+"=true", "=")
					c.Flags[name] = &kube.Node{Key: name, Type: kube.String, Value: strings.TrimSuffix(text, "=true"), Pos: n.Pos}
				}
			}
		}
	}
	return Translate(site, c, routes, catalog.Version{})
}

// eachRecorded runs a test on the cases that all dialects share, and on those of this one.
func eachRecorded(t *testing.T, holds func(*testing.T, *edge.Proxy, string)) {
	for _, pattern := range []string{"../../../testdata/cases/nginx-ingress/*", "testdata/recorded/*"} {
		edgetest.Recorded(t, pattern, func(t *testing.T, site *edge.Site, contract string) { holds(t, translate(site), contract) })
	}
}

func TestModelGivesRecordedAnswers(t *testing.T) { eachRecorded(t, edgetest.Holds) }
func TestNginxGivesRecordedAnswers(t *testing.T) { eachRecorded(t, edgetest.HoldsOnNginx) }
