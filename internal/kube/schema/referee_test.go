package schema_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/kube/kubetest"
	"github.com/ngxproof/ngxproof/internal/kube/schema"
	"github.com/ngxproof/ngxproof/internal/source"
)

// minCaught is the share of the server's refusals, among the changed objects, that must be found offline.
const minCaught = 0.95

func TestAgreesWithTheServer(t *testing.T) {
	server, definitions := kubetest.Start(t), load(t, "definition.yaml")
	if err := server.Apply(t.Context(), definitions[0]); err != nil {
		t.Fatal(err)
	}
	version, err := schema.ParseVersion(server.Version)
	if err != nil {
		t.Fatal(err)
	}
	checker := schema.NewChecker(version, kube.NewSet(definitions))

	t.Run("on the table", func(t *testing.T) {
		for _, cases := range refused {
			for _, c := range cases {
				if o := kubetest.Object(t, c.manifest); server.DryRun(t.Context(), o) == nil {
					t.Errorf("%s: the server accepts it", c.name)
				}
			}
		}
		for _, c := range accepted {
			if err := server.DryRun(t.Context(), kubetest.Object(t, c.manifest)); err != nil {
				t.Errorf("%s: %v", c.name, err)
			}
		}
	})
	t.Run("on each change of one field", func(t *testing.T) {
		changes, refusals, caught := 0, 0, 0
		for _, valid := range load(t, "valid.yaml") {
			if err := server.DryRun(t.Context(), valid); err != nil {
				t.Fatal(err)
			}
			mutate(valid.Node, "", func(change string, root *kube.Node) {
				o := &kube.Object{Node: root}
				faults, err := refusalsOf(checker, o), server.DryRun(t.Context(), o)
				if changes++; err != nil {
					refusals++
				}
				switch sure := slices.IndexFunc(faults, func(f schema.Fault) bool { return !f.Doubtful }); {
				case err == nil && sure >= 0:
					t.Errorf("%s: %s: the server accepts it, but: %s", valid.ID(), change, faults[sure].Message)
				case err != nil && len(faults) == 0:
					t.Logf("%s: %s: missed: %.200s", valid.ID(), change, err)
				case err != nil:
					caught++
				}
			})
		}
		t.Logf("%s refuses %d of %d changed objects, and %d of those are caught", server.Version, refusals, changes, caught)
		if float64(caught) < minCaught*float64(refusals) {
			t.Error("too few are caught")
		}
	})
}

// mutate gives each tree that differs from one in a field that is gone, or has an odd value.
func mutate(n *kube.Node, path string, visit func(change string, changed *kube.Node)) {
	for i, child := range n.Children {
		if path == "" && (child.Key == "apiVersion" || child.Key == "kind") {
			continue
		}
		with := func(change string, children ...*kube.Node) {
			changed := *n
			changed.Children = slices.Concat(n.Children[:i], children, n.Children[i+1:])
			visit(change, &changed)
		}
		at := fmt.Sprintf("%s.%s", path, child.Key)
		with(at + " is gone")
		for _, odd := range oddValues[child.Type] {
			odd.Key = child.Key
			with(fmt.Sprintf("%s is %#v", at, odd.Plain()), &odd)
		}
		mutate(child, at, func(change string, changed *kube.Node) { with(change, changed) })
	}
}

var oddValues = map[kube.Type][]kube.Node{
	kube.String: {{Type: kube.String}, {Type: kube.String, Value: "Odd value"}, {Type: kube.Int, Value: "7"}},
	kube.Int:    {{Type: kube.Int, Value: "0"}, {Type: kube.Int, Value: "-1"}, {Type: kube.Int, Value: "70000"}, {Type: kube.String, Value: "7"}},
	kube.Bool:   {{Type: kube.String, Value: "true"}},
	kube.List:   {{Type: kube.List}},
	kube.Map:    {{Type: kube.Map}, {Type: kube.Null}},
}

func load(t testing.TB, name string) []*kube.Object {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	objects, findings := kube.Parse(source.FileText(name, data))
	if len(findings) > 0 {
		t.Fatal(findings)
	}
	return objects
}

// refusalsOf gives the faults of every class that keeps an object from being applied.
func refusalsOf(c *schema.Checker, o *kube.Object) (all []schema.Fault) {
	for _, class := range []schema.Class{schema.UnknownAPI, schema.RemovedAPI, schema.UnknownField, schema.WrongType, schema.InvalidField} {
		all = append(all, c.Check(o, class)...)
	}
	return all
}
