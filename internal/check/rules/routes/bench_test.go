package routes

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/check/ruletest"
)

// BenchmarkProxyRules runs each rule of a proxy on 10,000 Ingresses, of which a tenth have a regex and a tenth a redirect.
func BenchmarkProxyRules(b *testing.B) {
	var repository strings.Builder
	repository.WriteString(nginxClass)
	for i := range 10_000 {
		host := fmt.Sprintf("h%d.example", i/5)
		ingress := another(fmt.Sprint("a", i), "shop.example", host, "/api", fmt.Sprint("/p", i)) + "  tls: [{hosts: [" + host + "], secretName: tls}]\n"
		switch i % 10 {
		case 0:
			ingress = annotated(edit(ingress, "\n            pathType: Prefix", "(/|$)(.*)\n            pathType: ImplementationSpecific"), "rewrite-target: /$2")
		case 5:
			ingress = annotated(ingress, "temporal-redirect: https://elsewhere.example/")
		}
		repository.WriteString(ingress)
	}
	world, targets := ruletest.Load(b, repository.String())
	targets[0].AllFindings()
	for _, r := range Family.Rules {
		if r.Proxy == nil {
			continue
		}
		b.Run(r.ID, func(b *testing.B) {
			for b.Loop() {
				fresh := *r // A cluster runs each rule once.
				if found := fresh.Run(world, targets[0]); len(found) > 0 {
					b.Fatal(found[0].Message)
				}
			}
		})
	}
}
