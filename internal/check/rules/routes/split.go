package routes

import (
	"strconv"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
)

var splitRule = &rule.Rule{
	ID:       "split-route-rule",
	Severity: finding.Warning,
	Doc: `A stray dash makes two rules of one: the first has a host or matches and no backend, and the second a backend for everything.

The requests that were meant get 404 or 500, and the backend gets those of every other host or path.

Remove the dash.`,
	Bad:  edit(shopIngress, "      http:", "    - http:"),
	Good: shopIngress,
	Target: func(pass *rule.Pass) {
		for _, o := range pass.Objects.All() {
			if keys, ok := ruleHalves[o.Kind()]; ok {
				rules := o.Get("spec", "rules").Items()
				for i := 1; i < len(rules); i++ {
					if first, second := rules[i-1], rules[i]; hasOnly(first, keys[0]) && second.Get(keys[0]) == nil && second.Get(keys[1]) != nil {
						pass.Report(second.Pos, "in %s, the dash before %s starts a new rule, so the rule with %s has no backend, and this one takes all other requests",
							o.ID(), keys[1], describeKey(first.Get(keys[0]))).In(o).Fix("remove the dash, and indent %s like %s", keys[1], keys[0])
					}
				}
			}
		}
	},
}

// ruleHalves gives, for each kind, the keys of a rule that say which requests it takes and where they go.
var ruleHalves = map[string][2]string{"Ingress": {"host", "http"}, "HTTPRoute": {"matches", "backendRefs"}, "GRPCRoute": {"matches", "backendRefs"}}

func hasOnly(n *kube.Node, key string) bool { return len(n.Fields()) == 1 && n.Get(key) != nil }

func describeKey(n *kube.Node) string {
	if n.Is(kube.String) {
		return "the " + n.Key + " " + strconv.Quote(n.Value)
	}
	return "the " + n.Key
}
