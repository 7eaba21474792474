package kustomize

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/ngxproof/ngxproof/internal/check/ruletest"
	"github.com/ngxproof/ngxproof/internal/render/job"
	"github.com/ngxproof/ngxproof/internal/render/kustomize"
	"github.com/ngxproof/ngxproof/internal/source"
)

func TestExamples(t *testing.T) { ruletest.Examples(t, Family) }

const scale = "\n    patch: '- {op: add, path: /spec/replicas, value: 8}'"

// merge gives a patch of web's pods.
func merge(lines string) string {
	return "\npatches:\n  - path: patch.yaml\n-- patch.yaml --\napiVersion: apps/v1\nkind: Deployment\nmetadata: {name: storefront}\nspec:\n  template:\n    spec:\n      " + lines
}

// beside gives a kustomization of one file, with a ConfigMap "conf" and a Secret "key" from generators.
func beside(object string) string {
	return `-- kustomization.yaml --
resources: [object.yaml]
generatorOptions: {labels: {shared: "yes"}}
configMapGenerator: [{name: conf, literals: [A=b]}]
secretGenerator: [{name: key, literals: [A=b]}]
-- object.yaml --
metadata: {name: a}
` + object + "\n"
}

const pod = "apiVersion: v1\nkind: Pod\nspec:\n  containers:\n    - name: conf\n      image: a\n      "

// renamed gives an overlay that changes the Service "api" of the namespace "base", beside a file of nginx config.
func renamed(change, conf string) string {
	return "-- kustomization.yaml --\nresources: [api.yaml]\n" + change + "\nconfigMapGenerator: [{name: conf, namespace: base, files: [a.conf]}]\n" +
		"-- api.yaml --\n{apiVersion: v1, kind: Service, metadata: {name: api, namespace: base}}\n-- a.conf --\n" + conf + "\n"
}

// A line that ends in "# severity rule words" must have that finding, with those words. There must be no others.
func TestVariants(t *testing.T) {
	for name, example := range map[string]string{
		"a target in the namespace that is set later": onWeb("\nnamespace: shop\npatches:\n  - target:\n      name: storefront\n      namespace: shop # error unmatched-patch remove the namespace" + scale),
		"a target by the name that is set later":      onWeb("\nnamePrefix: prod-\npatches:\n  - target:\n      kind: Deployment\n      name: prod-storefront # error unmatched-patch \"storefront\"" + scale),
		"a target of the wrong version":               onWeb("\npatchesJson6902:\n  - target:\n      name: storefront\n      version: v1beta1 # error unmatched-patch \"v1\"" + scale),
		"a target of a misspelt kind":                 onWeb("\npatches:\n  - target:\n      kind: deployment # error unmatched-patch \"Deployment\"" + scale),
		"a target by a label that none has":           onWeb("\npatches:\n  - target:\n      kind: Deployment\n      labelSelector: app=shop # warning unmatched-patch app=shop" + scale),
		"a target that is long gone":                  onWeb("\npatches:\n  - target:\n      kind: Deployment\n      name: billing # warning unmatched-patch billing" + scale),
		"a target by pattern":                         onWeb("\npatches:\n  - target: {name: store.*}" + scale),
		"a component for any Ingress":                 onWeb("\ncomponents: [c]\n-- c/kustomization.yaml --\nkind: Component\npatches:\n  - target: {kind: Ingress}" + scale),
		"a patch that deletes":                        onWeb("\npatches:\n  - target: {name: storefront}\n    patch: '{$patch: delete, kind: A, metadata: {name: a}}'"),
		"a target in a base that is not here":         onWeb("\nbases: ['https://git.example/a/b?ref=0123abc']\npatches:\n  - target: {name: storefronts}" + scale),

		"an image that has its tag already": onWeb("\nimages: [{name: registry.example/shop, newTag: 1.4.2}]"),
		"an image that was renamed before":  onWeb("\nimages:\n  - {name: registry.example/shop, newName: b}\n  - {name: registry.example/shop, newTag: c} # warning unmatched-image registry.example/shop"),
		"an image in a custom resource": "-- kustomization.yaml --\nresources: [a.yaml]\nimages:\n  - {name: a, newTag: b} # warning unmatched-image does not rewrite\n" +
			"-- a.yaml --\n{apiVersion: example.com/v1, kind: A, metadata: {name: a}, spec: {image: 'a:1'}}\n",

		"a second copy of a container":   onWeb(merge("containers:\n        - name: shop # warning patch-adds-container \"app\"\n          image: registry.example/shop:1.5.0")),
		"a sidecar":                      onWeb(merge("containers: [{name: log, image: registry.example/log:1}]")),
		"a worker of the same image":     onWeb(merge("containers: [{name: worker, image: registry.example/shop:1.4.2, args: [work]}]")),
		"an init container with no base": onWeb(merge("initContainers:\n        - name: app # error patch-adds-container no image\n          args: [a]")),
		"a host in place of a whole rule": `-- kustomization.yaml --
resources: [a.yaml]
patches:
  - patch: |
      apiVersion: networking.k8s.io/v1
      kind: Ingress
      metadata: {name: a}
      spec:
        rules:
          - host: shop.example # warning patch-drops-fields "http"
-- a.yaml --
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a}, spec: {rules: [{host: a.example, http: {paths: []}}]}}
`,
		"an add of a list that is not there": onWeb("\npatches:\n  - target: {kind: Deployment}\n    patch: '- {op: add, path: /spec/template/spec/volumes, value: []}'"),

		"a generator outside the workload's namespace": strings.NewReplacer("{name: a}", "{name: a, namespace: shop}", "literals: [A=b]}]\nsecret", "literals: [A=b]}] # error stale-generated-name \"conf\"\nsecret").
			Replace(beside(pod + "envFrom: [configMapRef: {name: conf}]")),
		"a name in a flag":            beside(pod + "args:\n        - --configmap=$(NS)/conf # warning stale-generated-name conf-<hash>\n      env: [{name: NS, value: a}]"),
		"a name in a variable":        beside(pod + "env:\n        - {name: TLS_SECRET, value: key} # warning stale-generated-name \"key\""),
		"a name that is another word": beside(pod + "args: [conf, --secret-file=/etc/key]\n      env: [{name: MODE, value: key}]"),
		"a name in a Rollout":         beside("apiVersion: argoproj.io/v1alpha1\nkind: Rollout\nspec:\n  template:\n    spec:\n      volumes:\n        - secret: {secretName: key} # error stale-generated-name Rollout"),
		"a name beside its kind":      beside("apiVersion: example.com/v1\nkind: A\nspec:\n  valuesFrom:\n    - {kind: Secret, name: key} # error stale-generated-name \"key\"\n    - {kind: Issuer, name: key}"),
		"a key of another Secret":     beside("apiVersion: example.com/v1\nkind: A\nspec:\n  secretKeyRef: {name: other, key: key}\n  secretKey: key"),

		"a backend with a prefix":         renamed("namePrefix: prod-", "# http://api\nproxy_pass http://api:80; # warning stale-service-name \"prod-api\""),
		"a member of an upstream":         renamed("nameSuffix: -v2", "upstream api {\n  server api:80; # warning stale-service-name \"api-v2\"\n}\nproxy_pass http://api;"),
		"a backend in the old namespace":  renamed("namespace: prod", "proxy_pass http://api.base.svc.cluster.local; # warning stale-service-name \"api.prod.svc.cluster.local\""),
		"a backend that moves along":      renamed("namespace: prod", "proxy_pass http://api;"),
		"a host that is not a Service":    renamed("namePrefix: prod-", "proxy_pass http://api.example.com; proxy_pass http://api.example; root /srv/api;"),
		"a var in a field that is missed": onWeb("\nvars: [{name: APP, objref: {apiVersion: apps/v1, kind: Deployment, name: storefront}}]" + merge("hostname: $(APP) # warning unreplaced-var only in the fields")),
		"a command of a shell":            onWeb(merge(`containers: [{name: app, args: ["echo $(hostname) $$(LATER)"]}]`)),

		"a manifest among others in a folder": "-- kustomization.yaml --\nresources: [app/web.yaml] # warning unlisted-manifest ServiceAccount\n" +
			strings.ReplaceAll(web+account, "-- ", "-- app/"),
		"a comment after a variable":           withEnv + "A=1 # warning quoted-env-value comment\n",
		"variables with lone carriage returns": withEnv + "#a\rA=1 # warning quoted-env-value carriage\n",
		"variables from Windows":               withEnv + "\ufeffA=1\r\n\r\nB=#fff\r\n",
		"a manifest that a comment names":      onWeb("\n# - account.yaml") + account,
		"files that are not for a cluster": onWeb("") + strings.Replace(account, "account", "account.example", 1) +
			"-- skaffold.yaml --\n{apiVersion: skaffold/v4beta1, kind: Config, metadata: {name: a}}\n-- settings.json --\n{}\n",
	} {
		t.Run(name, func(t *testing.T) {
			archive := txtar.Parse([]byte(example))
			want := map[string]string{}
			for _, file := range archive.Files {
				for i, line := range strings.Split(string(file.Data), "\n") {
					if _, mark, ok := strings.Cut(line, " # "); ok {
						words := strings.SplitN(mark, " ", 3)
						want[fmt.Sprintf("%s:%d %s %s", file.Name, i+1, words[0], words[1])] = words[2]
					}
				}
			}
			fsys, err := txtar.FS(archive)
			if err != nil {
				t.Fatal(err)
			}
			for _, f := range kustomize.Render(t.Context(), source.NewRepo(fsys, "."), job.Spec{Dir: "."}, job.Env{Offline: true}).Findings {
				key := fmt.Sprintf("%s %s %s", f.Pos, f.Severity, f.Rule)
				if words, ok := want[key]; !ok || !strings.Contains(f.Message+" "+f.Fix, words) {
					t.Errorf("%s: %s; fix: %s", key, f.Message, f.Fix)
				}
				delete(want, key)
			}
			if len(want) > 0 {
				t.Errorf("missing: %q", slices.Sorted(maps.Keys(want)))
			}
		})
	}
}
