package project

import (
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/render/job"
	"github.com/ngxproof/ngxproof/internal/source"
)

const (
	chartFile = "apiVersion: v2\nname: web\nversion: 1.0.0\n"
	object    = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"
)

func TestEachKindOfTargetIsFound(t *testing.T) {
	for _, tt := range []struct {
		name  string
		files files
		only  string
		opts  Options
		want  string
	}{
		{
			name:  "a chart is one target with its defaults, and one with each values file",
			files: files{"c/Chart.yaml": chartFile, "c/values.yaml": "a: 1", "c/values-prod.yaml": "a: 2", "c/ci/tls-values.yaml": "a: 3", "c/templates/a.yaml": object},
			want:  "helm c, helm c:ci/tls-values.yaml, helm c:values-prod.yaml",
		},
		{
			name:  "a chart owns its subcharts and its files",
			files: files{"Chart.yaml": chartFile, "charts/db/Chart.yaml": chartFile, "crds/a.yaml": object, "files/nginx.conf": mainFile("")},
			want:  "helm .",
		},
		{
			name:  "values on the command line replace those that were found",
			files: files{"Chart.yaml": chartFile, "values-prod.yaml": "a: 2", "x.yaml": "a: 3"},
			opts:  Options{Chart: Chart{Values: []job.Values{{Name: "x.yaml"}}}},
			want:  "helm .:x.yaml",
		},
		{
			name: "a base, a component, a patch and a generator's file are no targets",
			files: files{
				"base/kustomization.yaml": "resources: [a.yaml]\nconfigMapGenerator: [{name: b, files: [site.conf]}]", "base/a.yaml": object, "base/site.conf": site("a"),
				"prod/kustomization.yaml": "resources: [../base]", "prod/patches/unused.yaml": object,
				"tls/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component",
			},
			want: "kustomize prod",
		},
		{
			name:  "a cycle of kustomizations is still reported",
			files: files{"a/kustomization.yaml": "resources: [../b]", "b/kustomization.yaml": "resources: [../a]"},
			want:  "kustomize a",
		},
		{
			name: "manifests are grouped by folder, and other YAML is passed over",
			files: files{
				"k8s/a.yaml": object, "k8s/b.YML": "\ufeff" + object, "json/a.json": `{"apiVersion":"v1","kind":"Pod","metadata":{}}`, "broken/a.yaml": object + "\tx",
				"ci/a.yaml": "jobs: {}", "tests/a.yaml": "apiVersion: ngxproof.io/v1alpha1\nkind: Contract\nmetadata: {name: a}", "app/values.yaml": "extra:\n- apiVersion: v1\n  kind: Pod\n  metadata: {}",
			},
			want: "manifests broken, manifests json, manifests k8s",
		},
		{
			name:  "a tree that a container has whole is checked there",
			files: files{"Dockerfile": "FROM nginx:1.28.0\nCOPY conf.d /etc/nginx/conf.d", "conf.d/a.conf": site("a")},
			want:  "dockerfile Dockerfile",
		},
		{
			name:  "one that it has in part stays a target",
			files: files{"Dockerfile": "FROM nginx:1.28.0\nCOPY nginx.conf /etc/nginx/", "nginx.conf": mainFile("include conf.d/*.conf;"), "conf.d/a.conf": site("a")},
			want:  "nginx ., dockerfile Dockerfile",
		},
		{name: "a kustomization that cannot be read is still one", files: files{"k/kustomization.yaml": "-> gone", "k/a.yaml": object}, want: "kustomize k"},
		{name: "so is a manifest in UTF-16 without its mark", files: files{"a.yaml": strings.Join(strings.Split(object, ""), "\x00") + "\x00"}, want: "manifests ."},
		{name: "manifests aside in a chart are deployed some other way", files: files{"Chart.yaml": chartFile, "deploy/a.yaml": object}, want: "helm ., manifests deploy"},
		{name: "two kinds in one folder have two names", files: files{"nginx.conf": mainFile(""), "a.yaml": object}, want: "nginx ., manifests .@manifests"},
		{name: "a named values file is its chart", files: files{"Chart.yaml": chartFile, "prod.yaml": "a: 1"}, only: "prod.yaml", want: "helm .:prod.yaml"},
		{name: "a named manifest is alone", files: files{"a.yaml": object, "b.yaml": object}, only: "a.yaml", want: "manifests a.yaml"},
		{
			name: "ngxproof.yaml replaces what it lists, and hides what it ignores",
			files: files{
				"c/Chart.yaml": chartFile, "c/values-dev.yaml": "a: 1", "env/prod.yaml": "a: 2", "old/a.yaml": object, "k8s/a.yaml": object,
				"ngxproof.yaml": "ignore: {paths: [old]}\nenvironments:\n  eu: {targets: [{path: c, values: [env/prod.yaml]}]}\n  us: {targets: [{path: c, values: [env/prod.yaml]}]}",
			},
			want: "helm c:env/prod.yaml@eu, helm c:env/prod.yaml@us, manifests k8s",
		},
		{
			name:  "a star crosses slashes",
			files: files{"a/prod/a.yaml": object, "a/dev/a.yaml": object}, opts: Options{Target: "*prod"},
			want: "manifests a/prod",
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var got []string
			for _, found := range load(t, source.FromFS(tt.files.FS(), tt.only), tt.opts) {
				got = append(got, string(found.Kind)+" "+found.Name)
			}
			if strings.Join(got, ", ") != tt.want {
				t.Errorf("got %q, want %s", got, tt.want)
			}
		})
	}
}
