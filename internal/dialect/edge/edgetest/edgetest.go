// Package edgetest puts requests to the config that a dialect predicts, for the tests.
package edgetest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/contract"
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/target"
)

// Main is the TestMain of a package that runs nginx.
func Main(m *testing.M) {
	sandbox.Init()
	m.Run()
}

// Site reads manifests as the file "manifests.yaml".
func Site(t testing.TB, manifests string) *edge.Site {
	t.Helper()
	objects, faults := kube.Parse(source.FileText("manifests.yaml", []byte(manifests)))
	if len(faults) > 0 {
		t.Fatalf("%s: %s", faults[0].Pos, faults[0].Message)
	}
	return &edge.Site{Objects: kube.NewSet(objects)}
}

// Recorded runs a test on each case that a pattern of folders matches, with the text of its contract.
func Recorded(t *testing.T, pattern string, test func(t *testing.T, site *edge.Site, contract string)) {
	files, err := filepath.Glob(filepath.Join(pattern, "manifests.yaml"))
	if len(files) == 0 {
		t.Fatalf("no case matches %s: %v", pattern, err)
	}
	for _, file := range files {
		dir := filepath.Dir(file)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			test(t, Site(t, read(t, file)), read(t, filepath.Join(dir, "contract.yaml")))
		})
	}
}

func read(t *testing.T, file string) string {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// Holds fails the test unless each case passes on the model. The cases are a Contract, or only its list, as in
//
//   - {request: {url: "http://shop.example/"}, expect: {backend: "shop/web:80"}}
func Holds(t *testing.T, p *edge.Proxy, cases string) {
	t.Helper()
	holds(t, p, cases, nil)
}

// HoldsOnNginx is Holds in a sandbox. It needs [Main].
func HoldsOnNginx(t *testing.T, p *edge.Proxy, cases string) {
	t.Helper()
	nginx, err := sandbox.Find(t.Context(), nginxtest.Binary(t))
	if err != nil {
		t.Fatal(err)
	}
	holds(t, p, cases, nginx)
}

func holds(t *testing.T, p *edge.Proxy, cases string, nginx *sandbox.Binary) {
	t.Helper()
	for _, r := range Run(t, p, cases, nginx) {
		for _, m := range r.Mismatches {
			t.Errorf("%s (%s): %s is %s, want %s", r.Name, r.Request, m.Field, show(m.Actual), show(m.Expected))
		}
		for _, u := range r.Unknown {
			t.Errorf("%s (%s) is unknown: %s %v", r.Name, r.Request, u, p.Findings)
		}
	}
}

func show(value *string) string {
	if value == nil {
		return "absent"
	}
	return `"` + *value + `"`
}

// Run gives the results of cases, on an nginx or, if that is nil, on the model.
func Run(t *testing.T, p *edge.Proxy, cases string, nginx *sandbox.Binary) []*contract.Result {
	t.Helper()
	if !strings.Contains(cases, "kind: Contract") {
		cases = "apiVersion: ngxproof.io/v1alpha1\nkind: Contract\nmetadata: {name: test}\nspec:\n  cases:\n  " + strings.ReplaceAll(cases, "\n", "\n  ")
	}
	contracts, err := contract.Read("contract.yaml", strings.NewReader(cases))
	if err != nil {
		t.Fatal(err)
	}
	subject := &contract.Subject{Target: &target.Target{Name: "."}, Instance: p.Instance, Proxy: p}
	results, err := contract.Run(t.Context(), contracts, []*contract.Subject{subject}, nginx)
	if err != nil || len(results) == 0 {
		t.Fatalf("no case ran: %v", err)
	}
	return results
}
