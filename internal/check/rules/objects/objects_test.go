package objects

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/ruletest"
	"github.com/ngxproof/ngxproof/internal/kube"
)

func TestExamples(t *testing.T) { ruletest.Examples(t, Family) }

// A variant is a repository, and the one finding that a rule has on it as "severity file:line part of the message".
type variant struct{ name, repository, want string }

const silent = ""

func hold(t *testing.T, r *rule.Rule, variants []variant) {
	t.Helper()
	for _, v := range variants {
		t.Run(v.name, func(t *testing.T) { ruletest.Expect(t, ruletest.Run(t, r, v.repository), v.want) })
	}
}

// in moves the files of an example to a folder.
func in(folder, example string) string { return edit(example, "-- ", "-- "+folder+"/", " --", " --") }

// within gives the objects of an example a namespace.
func within(namespace, example string) string {
	return edit(example, "\nmetadata: {", "\nmetadata: {namespace: "+namespace+", ")
}

// overlay is a base, and an overlay of it with a patch.
func overlay(base, patch string) string {
	var files []string
	for line := range strings.Lines(base) {
		if name, ok := strings.CutPrefix(line, "-- "); ok {
			files = append(files, strings.TrimSuffix(name, " --\n"))
		}
	}
	return in("base", base+"-- kustomization.yaml --\nresources: ["+strings.Join(files, ", ")+"]\n") +
		in("dev", "-- kustomization.yaml --\nresources: [../base]\n") +
		in("prod", "-- kustomization.yaml --\nresources: [../base]\npatches: [{path: patch.yaml}]\n-- patch.yaml --\n"+patch)
}

const operator = "-- cache.yaml --\napiVersion: cache.example/v1\nkind: Cache\nmetadata: {name: cache}\n"

func TestNoRuleFailsOnFieldsOfAnyType(t *testing.T) {
	var all strings.Builder
	for _, example := range []string{policyShutsBackend.Bad, ineffectivePolicyRule.Bad, webIngress, webAutoscaler, edit(webBudget, "budget", "b"), shortGracePeriod.Bad} {
		all.WriteString(example)
	}
	world, targets := ruletest.Load(t, all.String())
	for _, o := range targets[0].Objects.All() {
		o.Walk(func(n *kube.Node) {
			saved := *n
			for _, odd := range []kube.Node{{}, {Type: kube.String, Value: "x"}, {Type: kube.Map}, {Type: kube.List, Children: []*kube.Node{{Pos: n.Pos}}}} {
				if n == o.Node {
					break
				}
				n.Type, n.Value, n.Children = odd.Type, odd.Value, odd.Children
				for _, r := range Family.Rules {
					for _, f := range r.Run(world, targets[0]) {
						if f.Line == 0 || strings.Contains(f.Message+f.Fix, "%!") {
							t.Errorf("with %s at %s changed, %s gives %s: %s", n.Key, n.Pos, r.ID, f.Pos, f.Message)
						}
					}
				}
			}
			*n = saved
		})
	}
}

func BenchmarkRules(b *testing.B) {
	for _, apps := range []int{1, 3000} {
		var all strings.Builder
		for i := range apps {
			app := webDeployment + webService + webIngress + webBudget + webPolicy + "  ingress: [{ports: [{port: http}]}]\n"
			all.WriteString(edit(app, "web", fmt.Sprint("web", i), ".yaml", fmt.Sprint(i, ".yaml")))
		}
		world, targets := ruletest.Load(b, all.String())
		b.Run(fmt.Sprint(apps*5, "objects"), func(b *testing.B) {
			for b.Loop() {
				for _, r := range Family.Rules {
					r.Run(world, targets[0])
				}
			}
		})
	}
}
