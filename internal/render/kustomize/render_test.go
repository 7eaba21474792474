package kustomize_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
	"github.com/ngxproof/ngxproof/internal/render/job"
	"github.com/ngxproof/ngxproof/internal/render/kustomize"
	"github.com/ngxproof/ngxproof/internal/source"
)

const deprecated = `
bases: []
commonLabels:
  env: prod
patchesStrategicMerge:
  - scale.yaml
  - |
    apiVersion: v1
    kind: Service
    metadata: {name: web}
    spec:
      type: NodePort
patchesJson6902:
  - target: {group: apps, version: v1, kind: Deployment, name: web}
    path: ops.json
vars:
  - {name: SERVICE, objref: {apiVersion: v1, kind: Service, name: web}}
  - {name: UNUSED, objref: {apiVersion: v1, kind: Service, name: web}}
-- prod/scale.yaml --
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 4
-- prod/ops.json --
[
	{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "$(SERVICE)"}
]`

// Each case is built by the real kustomize too. An origin is a file and the text of a line of it.
func TestObjectsAreKustomizesAndKnowTheirLines(t *testing.T) {
	const here = "prod/kustomization.yaml: "
	for _, test := range []struct {
		name, archive string
		origins       map[string]string
	}{
		{"fields of the kustomization", overlay(`
namespace: shop
namePrefix: prod-
labels:
  - includeSelectors: true
    pairs:
      env: prod
commonAnnotations:
  owner: edge
images:
  - name: nginx
    newTag: 1.29.0
replicas:
  - name: web
    count: 3`), map[string]string{
			"Deployment metadata name":                 "base/web.yaml: name: web",
			"Deployment metadata namespace":            here + "namespace: shop",
			"Deployment spec selector matchLabels env": here + "env: prod",
			"Service metadata annotations owner":       here + "owner: edge",
			"Deployment POD containers 0 image":        here + "newTag: 1.29.0",
			"Deployment spec replicas":                 here + "count: 3",
			"Deployment POD volumes 0 configMap name":  "base/web.yaml: configMap: {name: web-conf}",
			"ConfigMap metadata name":                  "base/kustomization.yaml: - name: web-conf",
			"ConfigMap data MODE":                      "base/kustomization.yaml: - MODE=plain",
		}},
		{"a strategic merge", overlay(`
patches:
  - path: web.yaml
-- prod/web.yaml --
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  template:
    spec:
      containers:
        - name: nginx
          args: [second]
          env:
            - {name: C, value: c}
            - {name: A, $patch: delete}`), map[string]string{
			"Deployment":                              "base/web.yaml: apiVersion: apps/v1",
			"Deployment spec replicas":                "prod/web.yaml: replicas: 1",
			"Deployment POD containers 0 name":        "base/web.yaml: - name: nginx",
			"Deployment POD containers 0 args 0":      "prod/web.yaml: args: [second]",
			"Deployment POD containers 0 env 0 name":  "prod/web.yaml: - {name: C, value: c}",
			"Deployment POD containers 0 env 1 value": "base/web.yaml: - {name: B, value: b}",
		}},
		{"a JSON patch that moves items", overlay(`
patches:
  - target: {labelSelector: tier=front}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/0
        value: zeroth
      - {op: remove, path: /spec/template/spec/containers/0/env/0}
      - op: add
        path: /metadata/annotations/a~1b
        value: noted`), map[string]string{
			"Deployment POD containers 0 args 0":     here + "value: zeroth",
			"Deployment POD containers 0 args 2":     "base/web.yaml: - second",
			"Deployment POD containers 0 env 0 name": "base/web.yaml: - {name: B, value: b}",
			"Deployment metadata annotations a/b":    here + "value: noted",
		}},
		{"deprecated fields", overlay(deprecated), map[string]string{
			"Deployment spec replicas":           "prod/scale.yaml: replicas: 4",
			"Service spec type":                  here + "type: NodePort",
			"Service spec selector env":          here + "env: prod",
			"Deployment POD containers 0 args 2": `prod/ops.json: {"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "$(SERVICE)"}`,
		}},
		{"generators that merge", overlay(`
configMapGenerator:
  - {name: web-conf, behavior: merge, envs: [prod.env]}
secretGenerator:
  - name: key
    files:
      - tls.key=key.pem
-- prod/key.pem --
made up
-- prod/prod.env --
` + "\ufeff# The mode.\r\nMODE=fast\r"), map[string]string{
			"ConfigMap data MODE":         "prod/prod.env: MODE=fast",
			"ConfigMap data default.conf": "base/kustomization.yaml: - default.conf",
			"Secret data tls.key":         here + "- tls.key=key.pem",
		}},
		{"a component and replacements", overlay(`
components: [../tls]
replacements:
  - path: copy.yaml
-- prod/copy.yaml --
- source: {kind: ConfigMap, name: web-conf, fieldPath: data.MODE}
  targets:
    - select: {kind: Deployment}
      fieldPaths: ["spec.template.spec.containers.[name=nginx].env.[name=A].value"]
-- tls/kustomization.yaml --
kind: Component
patches:
  - target: {kind: Service}
    patch: '- {op: replace, path: /spec/ports/0/port, value: 443}'`), map[string]string{
			"Deployment POD containers 0 env 0 value": "base/kustomization.yaml: - MODE=plain",
			"Service spec ports 0 port":               "tls/kustomization.yaml: patch: '- {op: replace, path: /spec/ports/0/port, value: 443}'",
		}},
		{"built-in plugins", overlay(`
generators: [extra.yaml]
transformers:
  - plugins
  - |
    apiVersion: builtin
    kind: LabelTransformer
    metadata: {name: labels}
    labels:
      team: edge
    fieldSpecs: [{path: metadata/labels, create: true}]
-- prod/extra.yaml --
apiVersion: builtin
kind: SecretGenerator
metadata: {name: extra}
literals:
  - A=b
-- prod/plugins/kustomization.yaml --
resources: [patch.yaml]
-- prod/plugins/patch.yaml --
apiVersion: builtin
kind: PatchTransformer
metadata: {name: patch}
target: {kind: Deployment}
path: scale.yaml
-- prod/scale.yaml --
- {op: replace, path: /spec/replicas, value: 9}`), map[string]string{
			"Service metadata labels team": here + "team: edge",
			"Deployment spec replicas":     "prod/scale.yaml: - {op: replace, path: /spec/replicas, value: 9}",
			"Secret data A":                "prod/extra.yaml: - A=b",
		}},
		{"one base twice", shop + `
-- prod/kustomization.yaml --
resources: [a, b]
sortOptions: {order: fifo}
-- prod/a/kustomization.yaml --
resources: [../../base]
nameSuffix: -a
-- prod/b/kustomization.yaml --
resources: [../../base]
nameSuffix: -b
`, map[string]string{"Service spec ports 0 port": "base/web.yaml: - port: 80"}},
		{"links, lists, anchors and odd scalars", shop + `
-- prod/Kustomization --
Resources: [linked, list.yaml]
-- prod/linked --
-> sub
-- prod/sub/kustomization.yml --
resources: [../../base]
buildMetadata: []
-- prod/list.yaml --
apiVersion: v1
kind: List
items:
  - apiVersion: example.com/v1
    kind: Thing
    metadata: {name: odd}
    spec:
      flag: on
      day: &day 2020-01-02
      again: *day
      numbers: [0x10, 1.0, 1e3, 1.5, "010"]
`, map[string]string{"Thing spec flag": "prod/list.yaml: flag: on"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			c := write(t, test.archive)
			result := c.agree(t, "prod")
			for path, want := range test.origins {
				if got := c.line(find(result, path).At()); got != want {
					t.Errorf("%s is at %q, want %q", path, got, want)
				}
			}
			if finding.HasError(result.Findings) || len(result.Gaps) > 0 || result.Fleeting {
				t.Errorf("findings %v, gaps %v, fleeting %t", result.Findings, result.Gaps, result.Fleeting)
			}
		})
	}
}

func TestFilesAsWindowsSavesThemGiveTheSameLines(t *testing.T) {
	for name, save := range map[string]func(string) string{
		"CRLF":  func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"a BOM": func(text string) string { return "\ufeff" + text },
	} {
		t.Run(name, func(t *testing.T) {
			archive := txtar.Parse([]byte(overlay(deprecated)))
			for i, f := range archive.Files {
				if strings.HasSuffix(f.Name, ".yaml") {
					archive.Files[i].Data = []byte(save(string(f.Data)))
				}
			}
			result := write(t, string(txtar.Format(archive))).agree(t, "prod")
			if got := fmt.Sprint(find(result, "Deployment spec replicas").Pos, find(result, "Service spec type").Pos); got != "prod/scale.yaml:5 prod/kustomization.yaml:12" {
				t.Errorf("the fields are at %s", got)
			}
		})
	}
}

func TestOriginAnnotationsNameTheRealFiles(t *testing.T) {
	write(t, overlay("buildMetadata: [originAnnotations]")).agree(t, "prod")
}

func TestLinesOfAFileKeepTheirOrigin(t *testing.T) {
	c := write(t, overlay(`
patches:
  - patch: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: web-conf}
      data:
        extra.conf: |
          gzip on;
          gzip_vary on;
  - target: {kind: ConfigMap}
    patch: '- {op: add, path: /data/x, value: "y"}'`))
	result := c.mustRender(t, "prod")
	for key, want := range map[string]source.Pos{
		"default.conf": {File: "base/default.conf", Line: 2, Column: 3},
		"extra.conf":   {File: "prod/kustomization.yaml", Line: 10, Column: 13},
	} {
		if got := find(result, "ConfigMap data "+key).Text().Locate(2, 3); got != want {
			t.Errorf("%s:2:3 comes from %#v, want %#v", key, got, want)
		}
	}
	if want := []string{"base/default.conf", "base/kustomization.yaml", "base/web.yaml", "prod/kustomization.yaml"}; !slices.Equal(result.Used, want) {
		t.Errorf("used %q", result.Used)
	}
}

func TestAnOverlayCanBeTheRootOfTheTree(t *testing.T) {
	c := open(t, filepath.Join(write(t, overlay("namespace: shop")).dir, "prod"))
	if got := find(c.agree(t, "."), "Service").Pos.File; got != "../base/web.yaml" {
		t.Errorf("the Service is in %q", got)
	}
}

func TestASchemaLastsOneBuild(t *testing.T) {
	const files = `
patches:
  - patch: '{apiVersion: example.com/v1, kind: Thing, metadata: {name: a}, spec: {items: [{name: two}]}}'
-- DIR/thing.yaml --
{apiVersion: example.com/v1, kind: Thing, metadata: {name: a}, spec: {items: [{name: one}]}}
`
	c := write(t, "-- own/kustomization.yaml --\nopenapi: {path: schema.json}\nresources: [thing.yaml]"+strings.ReplaceAll(files, "DIR", "own")+
		"-- stock/kustomization.yaml --\nresources: [thing.yaml]"+strings.ReplaceAll(files, "DIR", "stock")+`-- own/schema.json --
{"definitions": {"Thing": {"x-kubernetes-group-version-kind": [{"group": "example.com", "version": "v1", "kind": "Thing"}],
 "properties": {"spec": {"properties": {"items": {"type": "array", "items": {"type": "object"},
 "x-kubernetes-patch-merge-key": "name", "x-kubernetes-patch-strategy": "merge"}}}}}}}
`)
	for _, build := range []struct {
		dir   string
		items int
	}{{"own", 2}, {"stock", 1}} {
		if got := len(find(c.agree(t, build.dir), "Thing spec items").Items()); got != build.items {
			t.Errorf("%s has %d items", build.dir, got)
		}
	}
}

func TestNothingIsPrinted(t *testing.T) {
	c := write(t, overlay(deprecated))
	out, err := os.Create(filepath.Join(t.TempDir(), "out"))
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	stderr := os.Stderr
	os.Stderr = out
	log.SetOutput(out)
	c.render(t, "prod")
	os.Stderr = stderr
	log.SetOutput(stderr)
	if printed, _ := os.ReadFile(out.Name()); len(printed) > 0 {
		t.Errorf("printed %q", printed)
	}
}

const chart = `
-- prod/charts/site/Chart.yaml --
{apiVersion: v2, name: site, version: 1.0.0}
-- prod/charts/site/values.yaml --
port: 80
-- prod/charts/site/templates/service.yaml --
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
spec:
  type: ClusterIP
  ports:
    - port: {{ .Values.port }}
`

func TestChartsAreInflated(t *testing.T) {
	c := write(t, `-- prod/kustomization.yaml --
namespace: shop
helmCharts:
  - name: site
    releaseName: front
    valuesInline: {port: 81}
patches:
  - target: {name: front}
    patch: '- {op: add, path: /spec/clusterIP, value: None}'`+chart)
	result := c.agree(t, "prod", "--enable-helm", "--helm-command", nginxtest.Program(t, "helm"))
	if got := c.line(find(result, "Service spec type").At()); got != "prod/charts/site/templates/service.yaml: type: ClusterIP" {
		t.Errorf("the type is at %q", got)
	}
	if outline, _ := kustomize.Inspect(c.repo, "prod"); !slices.Equal(outline.Charts, []string{"prod/charts/site"}) {
		t.Errorf("the charts are %q", outline.Charts)
	}
}

func TestPostRenderKeepsWhatTheChartKnows(t *testing.T) {
	for name, resources := range map[string]string{"in place of the absent file": "resources: [all.yaml]\n", "added": ""} {
		t.Run(name, func(t *testing.T) {
			objects, _ := kube.Parse(source.FileText("chart/secret.yaml", []byte("apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {key: x}\n")))
			objects[0].DefaultNamespace, objects[0].Get("stringData", "key").Volatile = "default", true
			c := write(t, "-- post/kustomization.yaml --\n"+resources+"patches:\n  - target: {kind: Secret}\n    patch: '- {op: add, path: /type, value: Opaque}'\n")
			result := kustomize.PostRender(t.Context(), c.repo, "post", &job.Result{Objects: objects, Used: []string{"chart"}}, job.Env{})
			key := find(result, "Secret stringData key")
			if key == nil || !key.Volatile || key.Pos.String() != "chart/secret.yaml:4" || result.Objects[0].Namespace() != "default" {
				t.Fatalf("the key is %+v in %+v", key, result)
			}
			if find(result, "Secret type").At().File != "post/kustomization.yaml" || !slices.Equal(result.Used, []string{"chart", "post/kustomization.yaml"}) {
				t.Errorf("the type is %+v, and used are %q", find(result, "Secret type"), result.Used)
			}
		})
	}
}

func TestInspect(t *testing.T) {
	c := write(t, overlay(`
kind: Component
components: [https://git.example/a/b]
patches: [{path: gone.yaml}, {patch: inline}]
secretGenerator: [{name: a, files: [key=../base/default.conf]}]`))
	got, ok := kustomize.Inspect(c.repo, "prod")
	if want := "{prod/kustomization.yaml true [base base/default.conf prod/gone.yaml] [prod/gone.yaml] []}"; !ok || fmt.Sprint(got) != want {
		t.Errorf("the outline is %v", got)
	}
	if _, ok := kustomize.Inspect(c.repo, "."); ok {
		t.Error("a folder without a kustomization has an outline")
	}
}

func BenchmarkRender(b *testing.B) {
	c := write(b, overlay("namespace: shop\nimages: [{name: nginx, newTag: 1.29.0}]"+deprecated))
	for b.Loop() {
		c.mustRender(b, "prod")
	}
}
