package kustomize_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/render/job"
	"github.com/ngxproof/ngxproof/internal/render/kustomize"
	"github.com/ngxproof/ngxproof/internal/source"
)

const secret = "hunter2"

// withResource gives an overlay that has one more file among its resources.
func withResource(content string) string {
	return shop + "-- prod/kustomization.yaml --\nresources:\n  - ../base\n  - more.yaml\n-- prod/more.yaml --\n" + content + "\n"
}

// The real kustomize refuses each case too. The line to blame ends in "# here".
func TestARefusedBuildIsOneErrorAtItsLine(t *testing.T) {
	for _, test := range []struct{ name, archive, want, rule string }{
		{name: "a missing file", archive: overlay("patches:\n  - path: Scale.yaml # here\n-- prod/scale.yaml --\n[]"), want: `did you mean "scale.yaml"`},
		{name: "a missing base", archive: overlay("bases:\n  - ../bsae # here"), want: `"../bsae" does not exist`},
		{name: "a folder with no kustomization", archive: overlay("bases:\n  - plain # here\n-- prod/plain/a.txt --"), want: "no kustomization.yaml"},
		{name: "a cycle", archive: overlay("-- base/kustomization.yaml --\nresources:\n  - ../prod # here"), want: "cycle"},
		{name: "a component among resources", archive: overlay("bases:\n  - ../c # here\n-- c/kustomization.yaml --\nkind: Component\nnamespace: a"), want: "under components"},
		{name: "an unknown field", archive: overlay("images:\n  - name: nginx\n    newTags: a # here"), want: `did you mean "newTag"`},
		{name: "a field in the wrong place", archive: overlay("namespace: a\nimages:\n  - name: nginx\n    namespace: a # here"), want: `no field "namespace"`},
		{name: "a tag that is a number", archive: overlay("images:\n  - {name: a, newTag: b}\n  - name: nginx\n    newTag: 1.28 # here"), want: "in quotes"},
		{name: "a wrong kind", archive: overlay("kind: Kustomize # here"), want: `"Kustomize"`},
		{name: "an env file in UTF-16", archive: overlay("secretGenerator: [{name: a, envs: [a.env]}]\n-- prod/a.env --\n\xff\xfeA=" + secret + " # here"), want: "UTF-8"},
		{name: "an empty kustomization", archive: "-- prod/kustomization.yaml --\nkind: Kustomization # here\n", want: "is empty"},
		{name: "a resource twice", archive: withResource("apiVersion: v1 # here\nkind: Service\nmetadata: {name: web}"), want: "base/web.yaml:27"},
		{name: "a document without a name", archive: withResource("apiVersion: v1 # here\nkind: Secret\nstringData: {a: " + secret + "}"), want: "metadata.name"},
		{name: "a JSON patch that is not JSON", archive: overlay("patches:\n  - patch: '[{op: remove, path: /a}]' # here"), want: "must be JSON"},
		{name: "bad YAML", archive: withResource("kind: A\n\tb: c # here"), want: "YAML", rule: kube.RuleYAML},
		{name: "a key twice", archive: withResource("kind: A\nmetadata: {name: a}\nspec: 1\nspec: 1 # here"), want: `"spec"`, rule: kube.RuleDuplicateKey},
		{name: "a patch for no object", archive: overlay("patches:\n  - patch: |\n      apiVersion: apps/v1\n      kind: Deployment\n      metadata:\n        name: webb # here"), want: `"webb"`},
		{name: "a patch in a namespace too early", archive: overlay("namespace: a\npatches:\n  - patch: |\n      apiVersion: v1\n      kind: Service\n      metadata:\n        name: web\n        namespace: a # here"), want: "remove the namespace"},
		{name: "a path that is not there", archive: overlay("patches:\n  - target: {kind: Service}\n    patch: |\n      - {op: add, path: /spec/type, value: a}\n      - {op: add, path: /spec/a/b, value: " + secret + "} # here"), want: "/spec/a/b"},
		{name: "a JSON patch without a target", archive: overlay("patches:\n  - patch: '- {op: add, path: /a, value: " + secret + "}' # here"), want: "must specify a target"},
		{name: "no patch at all", archive: overlay("patches:\n  - patch: 'stringData: {a: " + secret + "}' # here"), want: "unable to parse"},
		{name: "a generator without a behavior", archive: overlay("configMapGenerator:\n  - name: web-conf # here"), want: "behavior: merge"},
		{name: "a merge with nothing", archive: overlay("configMapGenerator:\n  - behavior: merge\n    name: web-cnof # here"), want: `did you mean "web-conf"`},
		{name: "a literal without a key", archive: overlay("secretGenerator:\n  - name: a\n    literals:\n      - " + secret + " # here"), want: "KEY=VALUE"},
		{name: "a key twice in a generator", archive: overlay("secretGenerator:\n  - name: a\n    literals:\n      - A=" + secret + "\n      - A=b # here"), want: `"A" twice`},
		{name: "an env file that is not ignored", archive: overlay("secretGenerator:\n  - name: a\n    envs:\n      - .env # here\n-- .gitignore --\n*.env\n!/prod/.env"), want: `".env" does not exist`},
		{name: "replicas of nothing", archive: overlay("replicas:\n  - count: 2\n    name: www # here"), want: `"www"`},
		{name: "a replacement without its source", archive: overlay("replacements:\n  - targets: [{select: {kind: Service}}]\n    source: {kind: Job} # here"), want: "nothing selected"},
		{name: "a replacement without its field", archive: overlay("replacements:\n  - source: {kind: Service}\n    targets:\n      - select: {kind: Service}\n        fieldPaths: [spec.gone] # here"), want: "spec.gone"},
		{name: "a reference of the wrong shape", archive: withResource("apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  volumes: [conf] # here"), want: "name reference"},
		{name: "a var of nothing", archive: overlay("vars:\n  - {name: HOST, objref: {apiVersion: v1, kind: Service, name: gone}} # here"), want: `"HOST"`},
		{name: "a namespace that makes twins", archive: strings.Replace(withResource("{apiVersion: v1, kind: Service, metadata: {name: web, namespace: b}, spec: {a: "+secret+"}}"), "  - more.yaml\n", "  - more.yaml\nnamespace: a # here\n", 1), want: "base/web.yaml:27 and prod/more.yaml:1"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			c := write(t, test.archive)
			result := c.render(t, "prod")
			if result.Failed == nil || len(result.Objects) > 0 || len(result.Findings) != 1 {
				t.Fatalf("the result is %+v", result)
			}
			f, all := result.Findings[0], result.Findings[0].Message+" "+result.Findings[0].Fix+" "+result.Failed.Reason
			if test.rule == "" {
				test.rule = job.RuleFailed
			}
			if f.Rule != test.rule || f.Severity != finding.Error || !strings.HasSuffix(c.line(f.Pos), "# here") || !strings.Contains(all, test.want) {
				t.Errorf("got %s at %q, want %q", all, c.line(f.Pos), test.want)
			}
			if strings.Contains(all, secret) || strings.Contains(all, "/0/") || strings.Contains(all, c.dir) {
				t.Errorf("%s shows a value or a path of ours", all)
			}
			if _, err := c.referee(t, "prod"); err == nil {
				t.Error("kustomize builds it")
			}
		})
	}
}

func TestWhatOnlyTheRealBuildHasIsAGap(t *testing.T) {
	const generator = "secretGenerator: [{name: key, envs: [secrets/prod.env]}]\n"
	for _, test := range []struct {
		name, archive, want string
		fails               bool
	}{
		{name: "an ignored env file", archive: overlay(generator + "-- .gitignore --\n*.env\r"), want: "git ignores"},
		{name: "a file in an ignored folder", archive: overlay(generator + "-- prod/.gitignore --\n/secrets/"), want: "git ignores"},
		{name: "a file with a pattern beside it", archive: overlay(generator + "-- prod/secrets/prod.env.example --"), want: "prod.env.example"},
		{name: "an ignored resource", archive: overlay("bases: [secret.yaml]\n-- .gitignore --\nsecret.yaml"), want: "git ignores"},
		{name: "a submodule", archive: overlay("bases: [../vendor/a/deploy]\n-- .gitmodules --\n[submodule \"a\"]\n\tpath = vendor/a"), want: "submodule"},
		{name: "a plugin", archive: overlay("generators: [ksops.yaml]\n-- prod/ksops.yaml --\n{apiVersion: viaduct.ai/v1, kind: ksops, metadata: {name: a}}"), want: `ksops "a"`},
		{name: "a remote base", archive: overlay("bases: ['https://me:" + secret + "@git.example/a/b?ref=v1.0.0']\nimages: [{name: far, newTag: a}]"), want: "https://git.example/a/b?ref=v1.0.0"},
		{name: "a patch for a remote base", archive: overlay("bases: ['git@git.example:a/b?ref=v1.0.0']\nreplicas: [{name: far, count: 2}]"), want: "needs it", fails: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			result := write(t, test.archive).render(t, "prod")
			if len(result.Gaps) != 1 || result.Gaps[0].Line == 0 || len(result.Findings) > 0 || !strings.Contains(cmp.Or(result.Failed, &result.Gaps[0]).Reason, test.want) {
				t.Errorf("the result is %+v", result)
			}
			if (result.Failed != nil) != test.fails || !test.fails && len(result.Objects) != 3 {
				t.Errorf("there are %d objects, and the failure is %v", len(result.Objects), result.Failed)
			}
		})
	}
}

func TestNothingOutsideTheRepositoryIsRead(t *testing.T) {
	outside := write(t, "-- key --\n"+secret+"\n").dir + "/key"
	for name, file := range map[string]string{"an absolute path": outside, "a path that climbs": strings.Repeat("../", 20) + outside, "a link": "link"} {
		result := write(t, overlay("configMapGenerator: [{name: a, files: ["+file+"]}]\n-- prod/link --\n-> "+outside)).render(t, "prod")
		if result.Failed == nil || !finding.HasError(result.Findings) {
			t.Errorf("%s gives %+v", name, result)
		}
	}
}

func TestInputWithoutEndIsRefused(t *testing.T) {
	aliases := []byte("a0: &a0 [x, x]\n")
	for i := range 40 {
		aliases = fmt.Appendf(aliases, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	result := write(t, withResource("kind: A\nmetadata: {name: a}\n"+string(aliases))).render(t, "prod")
	if result.Failed == nil || !finding.HasRule(result.Findings, kube.RuleYAML) {
		t.Errorf("aliases give %+v", result)
	}
	bases := []byte("-- 40/kustomization.yaml --\nresources: []\n")
	for i := range 40 {
		bases = fmt.Appendf(bases, "-- %d/kustomization.yaml --\nresources: [../%d, ../%[2]d]\n", i, i+1)
	}
	if result := write(t, string(bases)).render(t, "0"); result.Failed == nil || !strings.Contains(result.Failed.Reason, "more than") {
		t.Errorf("bases give %+v", result.Failed)
	}
}

func FuzzRender(f *testing.F) {
	f.Add("resources: [a.yaml]\nnamePrefix: a\npatches: [{path: b.yaml, target: {kind: A}}]", "- {op: move, from: /spec/0, path: /spec/-}")
	f.Add("resources: [a.yaml, 'git@git.example:a/b//c?ref=v1']\nreplacements: [{path: b.yaml}]", "{source: {kind: A}, targets: [{select: {name: a}}]}")
	f.Add("transformers: [b.yaml]\nsecretGenerator: [{name: a, envs: [a.yaml]}]", "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}}")
	f.Fuzz(func(t *testing.T, kustomization, other string) {
		repo := source.NewRepo(fstest.MapFS{
			"kustomization.yaml": {Data: []byte(kustomization)}, "b.yaml": {Data: []byte(other)},
			"a.yaml": {Data: []byte("{apiVersion: v1, kind: A, metadata: {name: a}, spec: [1, {name: b}]}")},
		}, ".")
		result := kustomize.Render(t.Context(), repo, job.Spec{Dir: "."}, job.Env{Offline: true})
		if result.Failed != nil && !finding.HasError(result.Findings) && len(result.Gaps) == 0 {
			t.Errorf("it fails with neither an error nor a gap: %v", result.Failed)
		}
	})
}
