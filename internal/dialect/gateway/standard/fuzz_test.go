package standard

import (
	"fmt"
	"testing"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/edge/edgetest"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

func FuzzTranslate(f *testing.F) {
	for _, scene := range scenes {
		f.Add(scene.manifests)
	}
	f.Fuzz(func(t *testing.T, text string) {
		objects, _ := kube.Parse(source.FileText("manifests.yaml", []byte(text)))
		site := &edge.Site{Objects: kube.NewSet(objects)}
		again := translate(site)
		for i, p := range translate(site) {
			if fingerprint(p.Config.Directives...) != fingerprint(again[i].Config.Directives...) {
				t.Error("the config differs from one run to the next")
			}
			if p.Broken() {
				t.Errorf("nginx refuses the config: %v", p.Findings)
			}
		}
	})
}

// TestEveryFieldMayBeWrong gives each field in turn a value of another type, or text that nginx reads specially.
func TestEveryFieldMayBeWrong(t *testing.T) {
	for _, scene := range scenes {
		site := edgetest.Site(t, scene.manifests)
		for _, o := range site.Objects.All() {
			o.Get("spec").Walk(func(n *kube.Node) {
				kept := *n
				for _, odd := range []kube.Node{{Type: kube.Null}, {Type: kube.String}, {Type: kube.String, Value: `/$x (%00`}, {Type: kube.Int, Value: "-1"}} {
					n.Type, n.Value, n.Children = odd.Type, odd.Value, nil
					for _, p := range translate(&edge.Site{Objects: kube.NewSet(site.Objects.All())}) {
						if p.Broken() {
							t.Errorf("%s: with %s: %q, %v", scene.name, n.Key, n.Value, p.Findings)
						}
					}
				}
				*n = kept
			})
		}
	}
}

func BenchmarkTranslate(b *testing.B) {
	var routes []string
	for i := range 10000 {
		routes = append(routes, route(fmt.Sprint("r", i), fmt.Sprintf("h%d.example", i%5000), fmt.Sprintf("{matches: [{path: {value: /p%d}}], TO_a}", i)))
	}
	site := edgetest.Site(b, manifests(plainListener, routes...))
	for b.Loop() {
		translate(site)
	}
}
