package schema_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/kube/kubetest"
	"github.com/ngxproof/ngxproof/internal/kube/schema"
	"github.com/ngxproof/ngxproof/internal/source"
)

func newChecker(t testing.TB, minor int) *schema.Checker {
	return schema.NewChecker(schema.Version{Minor: minor}, kube.NewSet(load(t, "definition.yaml")))
}

func TestFindsTheOneFault(t *testing.T) {
	checker := newChecker(t, schema.Newest.Minor)
	for class, cases := range refused {
		for _, c := range cases {
			faults := refusalsOf(checker, kubetest.Object(t, c.manifest))
			if len(faults) != 1 || faults[0].Class != class || faults[0].Doubtful || !strings.Contains(faults[0].Message+"\n"+faults[0].Fix, c.says) {
				t.Errorf("%s: want one fault of class %d that says %q, got %+v", c.name, class, c.says, faults)
			}
		}
	}
}

func TestPassesWhatIsValidOrNotYetFilledIn(t *testing.T) {
	checker := newChecker(t, schema.Newest.Minor)
	for _, c := range append([]struct{ name, manifest string }{
		{"a number is substituted later", deployment("replicas: '${REPLICAS:=2}'")},
		{"a host is substituted later", ingress("rules: [{host: 'shop.${DOMAIN}'}]")},
		{"a whole block is substituted later", container("resources: $RESOURCES, readinessProbe: '${PROBE}'")},
		{"a custom field is substituted later", site("host: '${HOST}', replicas: {min: '${MIN}'}")},
		{"a script replaces a word", named("ConfigMap", "name: a, namespace: __NAMESPACE__", "")},
		{"another tool renders a name", named("ConfigMap", "name: 'web-{{ id }}'", "")},
		{"SOPS has encrypted it", object("v1", "Secret", "data: {a: 'ENC[AES256_GCM,data:AA==,type:str]'}\nsops: {version: 3.9.0}")},
		{"another group has a kind of the same name", object("serving.knative.dev/v1", "Service", "spec: {template: {}}")},
		{"an experiment has a kind of the same name", object("networking.x-k8s.io/v1alpha1", "NetworkPolicy", "")},
		{"a distribution has a kind in the core", object("v1", "Route", "")},
		{"a route is from an older Gateway API", object("gateway.networking.k8s.io/v1alpha2", "TCPRoute", "")},
	}, accepted...) {
		if faults := refusalsOf(checker, kubetest.Object(t, c.manifest)); len(faults) > 0 {
			t.Errorf("%s: %+v", c.name, faults)
		}
	}
}

func TestVerdictFollowsTheRelease(t *testing.T) {
	sidecar := pod("initContainers: [{name: a, image: a, restartPolicy: Always}]")
	for _, c := range []struct {
		name, manifest string
		minor          int
		class          schema.Class
		want           int
	}{
		{"deprecated before its removal", object("policy/v1beta1", "PodDisruptionBudget", ""), 24, schema.DeprecatedAPI, 1},
		{"served before its removal", object("policy/v1beta1", "PodDisruptionBudget", ""), 24, schema.RemovedAPI, 0},
		{"removed in the release named", object("policy/v1beta1", "PodDisruptionBudget", ""), 25, schema.RemovedAPI, 1},
		{"not yet introduced", scaler(""), 22, schema.UnknownAPI, 1},
		{"a field is too new", sidecar, 27, schema.UnknownField, 1},
		{"a field has come", sidecar, 28, schema.UnknownField, 0},
		{"a definition deprecates a version", object("shop.example/v1beta1", "Site", ""), 34, schema.DeprecatedAPI, 1},
		{"a kind has no schema", object("other.example/v1", "Site", ""), 34, schema.NoSchema, 1},
		{"a route is known without its definition", object("gateway.networking.k8s.io/v1", "HTTPRoute", "spec: {hostname: a}"), 34, schema.UnknownField, 1},
	} {
		if faults := newChecker(t, c.minor).Check(kubetest.Object(t, c.manifest), c.class); len(faults) != c.want {
			t.Errorf("%s: got %+v", c.name, faults)
		}
	}
}

func TestQuotesNoSecret(t *testing.T) {
	for _, manifest := range []string{
		object("v1", "Secret", "stringData: {pin: 271828}"),
		object("v1", "Secret", "data: {pin: a271828}"),
		object("v1", "Secret", "data: '271828'"),
		object("v1", "ConfigMap", "data: {db-password: 271828}"),
		container("env: [{name: DB_PASSWORD, value: 271828}]"),
		site("host: a, password: a271828"),
	} {
		faults := refusalsOf(newChecker(t, schema.Newest.Minor), kubetest.Object(t, manifest))
		if len(faults) != 1 || strings.Contains(faults[0].Message+faults[0].Fix, "271828") {
			t.Errorf("%s: got %+v", manifest, faults)
		}
	}
}

func TestParseVersion(t *testing.T) {
	for written, want := range map[string]string{
		"1.34": "1.34.0", "v1.34.2": "1.34.2", "v1.30.4-eks-1a2b3c": "1.30.4", "1.3": "", "2.20": "", "latest": "", "": "",
	} {
		if v, err := schema.ParseVersion(written); (err != nil) != (want == "") || err == nil && v.String() != want {
			t.Errorf("%q gives %s, %v", written, v, err)
		}
	}
}

func TestNewestIsThatOfTheModule(t *testing.T) {
	module, err := os.ReadFile("../../../go.mod")
	if want := fmt.Sprintf("k8s.io/api v0.%d.", schema.Newest.Minor); err != nil || !strings.Contains(string(module), want) {
		t.Errorf("go.mod lacks %q (%v): update Newest, and add the release's fields to newerFields", want, err)
	}
}

func FuzzCheck(f *testing.F) {
	for _, cases := range refused {
		for _, c := range cases {
			f.Add(c.manifest[:min(len(c.manifest), 1000)])
		}
	}
	definitions := kube.NewSet(load(f, "definition.yaml"))
	f.Fuzz(func(t *testing.T, manifest string) {
		objects, _ := kube.Parse(source.FileText("a.yaml", []byte(manifest)))
		for _, o := range objects {
			for _, fault := range refusalsOf(schema.NewChecker(schema.Newest, kube.NewSet(objects), definitions), o) {
				if fault.Pos.Line == 0 || fault.Fix == "" {
					t.Errorf("%+v lacks a line or a fix", fault)
				}
			}
		}
	})
}

func BenchmarkCheck(b *testing.B) {
	checker, objects := newChecker(b, schema.Newest.Minor), load(b, "valid.yaml")
	for b.Loop() {
		for _, o := range objects {
			refusalsOf(checker, o)
		}
	}
}
