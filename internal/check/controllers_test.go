package check

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
	"github.com/ngxproof/ngxproof/internal/project"
	"github.com/ngxproof/ngxproof/internal/source"
)

const controllerManifests = `apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: nginx}
spec: {controller: k8s.io/ingress-nginx}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: ingress-nginx-controller, namespace: ingress-nginx}
data: {allow-snippet-annotations: "true", annotations-risk-level: Critical}
`

// ingress gives one whose annotation, if it has any, starts in line 6.
func ingress(name, class, annotation string) string {
	if annotation != "" {
		annotation = "nginx.ingress.kubernetes.io/" + annotation
	}
	return fmt.Sprintf(`apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: %s
  annotations:
    %s
spec:
  ingressClassName: %s
  rules: [{host: %[1]s.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]
`, name, annotation, class)
}

func checkFiles(t *testing.T, files nginxtest.Files, opts Options) *Report {
	t.Helper()
	files["platform/controller.yaml"] = controllerManifests
	p, err := project.Load(t.Context(), source.FromFS(files.FS(), ""), project.Options{})
	if err != nil {
		t.Fatal(err)
	}
	r, err := Run(t.Context(), p, opts)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestUndecidedRoutesAreCountedAndMakeTheirTargetPartial(t *testing.T) {
	r := checkFiles(t, nginxtest.Files{
		"a/lua.yaml":     ingress("lua", "nginx", "configuration-snippet: content_by_lua_block { ngx.exit(403) }"),
		"b/plain.yaml":   ingress("plain", "nginx", ""),
		"b/traefik.yaml": ingress("other", "traefik", ""),
		"b/release.yaml": "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: wiki, namespace: wiki}\nspec: {chart: {spec: {chart: wiki}}}\n",
	}, Options{})
	if len(r.Controllers) != 1 {
		t.Fatalf("got %+v", r.Controllers)
	}
	if c := r.Controllers[0]; c.Routes != 2 || c.Decided != 1 || c.Foreign != 1 || c.Unseen != 1 || c.Undecided[0].Pos.String() != "a/lua.yaml:6" {
		t.Errorf("got %+v", c)
	}
	if a := r.Targets[0]; a.Status != Partial || !strings.HasPrefix(a.Reason, "a/lua.yaml:6") {
		t.Errorf("got %+v", a)
	}
}

func TestRulesReportOnlyTheLinesOfASnippet(t *testing.T) {
	r := checkFiles(t, nginxtest.Files{
		"a/shop.yaml":  ingress("shop", "nginx", "server-snippet: |\n      location /old {\n        return 301 https://new.example$uri;\n      }"),
		"b/plain.yaml": ingress("plain", "nginx", ""),
	}, Options{})
	var got []string
	for _, f := range r.Findings {
		if f.Rule != "missing-service" {
			got = append(got, fmt.Sprint(f.Rule, " ", f.Pos, " ", f.Target, " ", f.Object))
		}
	}
	if want := "response-splitting a/shop.yaml:8 a Ingress/shop"; strings.Join(got, "\n") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRealNginxTestsOnlyAControllerWithSnippets(t *testing.T) {
	nginx, err := sandbox.Find(t.Context(), nginxtest.Binary(t))
	if err != nil {
		t.Fatal(err)
	}
	for annotation, want := range map[string]TestResult{
		"proxy-body-size: 8m":                            "",
		"configuration-snippet: proxy_set_header X-A b;": Accepted,
	} {
		r := checkFiles(t, nginxtest.Files{"a/shop.yaml": ingress("shop", "nginx", annotation)}, Options{Nginx: nginx})
		if got := r.Controllers[0]; got.Test != want {
			t.Errorf("%s: got %q (%s), want %q", annotation, got.Test, got.Untested, want)
		}
	}
}
