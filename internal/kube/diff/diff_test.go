package diff

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

func set(t testing.TB, manifests string) *kube.Set {
	t.Helper()
	objects, findings := kube.Parse(source.FileText("a.yaml", []byte(manifests)))
	if len(findings) > 0 {
		t.Fatalf("%v in\n%s", findings, manifests)
	}
	return kube.NewSet(objects)
}

// summary gives all that an output may show of some changes.
func summary(changes []*Change) string {
	var all []string
	for _, c := range changes {
		all = append(all, strings.TrimSpace(fmt.Sprint(c.Action, " ", c.Object().ID(), " ", c.Kept)))
		for _, f := range c.Fields {
			shown := c.Show(f)
			all = append(append(all, fmt.Sprint(f.Path, " ", shown.Before, " ", shown.After)), shown.Lines...)
		}
	}
	return strings.Join(all, "; ")
}

func object(apiVersion, kind, rest string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: a}, %s}", apiVersion, kind, rest)
}

func deployment(spec, container string) string {
	return object("apps/v1", "Deployment", "spec: {"+spec+" template: {spec: {containers: [{name: web, image: 'web:1', "+container+"}]}}}")
}

func named(name, manifest string) string {
	return strings.Replace(manifest, "{name: a}", "{name: "+name+"}", 1)
}

func TestObjects(t *testing.T) {
	configMap, secret := object("v1", "ConfigMap", "data: {k: v}"), object("v1", "Secret", "stringData: {k: hunter}")
	service := func(ports string) string { return object("v1", "Service", "spec: {ports: ["+ports+"]}") }
	const env = "update Deployment/a; spec.template.spec.containers[web].env"
	for _, tt := range []struct{ name, before, after, want string }{
		{"defaults may be spelt out", deployment("", ""), deployment("replicas: 1, strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%}},", "imagePullPolicy: IfNotPresent, resources: {}, env: [], args: null"), ""},
		{"a removed field has its default", deployment("replicas: 3,", ""), deployment("", ""), "update Deployment/a; spec.replicas 3 1"},
		{"what the server owns is left out", configMap, named("a, uid: x, annotations: {kubectl.kubernetes.io/last-applied-configuration: z}", object("v1", "ConfigMap", "status: {a: b}, data: {k: v}")), ""},
		{"equal quantities are equal", deployment("", "resources: {limits: {cpu: 0.5, memory: 1Gi}}"), deployment("", "resources: {limits: {memory: 1024Mi, cpu: 500m}}"), ""},
		{"a huge exponent is only text", deployment("", "resources: {limits: {cpu: 1}}"), deployment("", "resources: {limits: {cpu: '1e999999999'}}"), `update Deployment/a; spec.template.spec.containers[web].resources.limits.cpu 1 "1e999999999"`},
		{"an empty selector is not an absent one", object("networking.k8s.io/v1", "NetworkPolicy", "spec: {ingress: [{from: [{podSelector: {}}]}]}"), object("networking.k8s.io/v1", "NetworkPolicy", "spec: {ingress: [{from: [{podSelector: {}, namespaceSelector: {}}]}]}"), "update NetworkPolicy/a; spec.ingress[0].from[0].namespaceSelector nothing {}"},
		{"an empty key is a key", configMap, object("v1", "ConfigMap", "data: {k: v, e: ''}"), `update ConfigMap/a; data.e nothing ""`},
		{"a custom resource has no defaults", object("web.example/v1", "Deployment", "spec: {}"), object("web.example/v1", "Deployment", "spec: {replicas: 1}"), "update Deployment/a; spec.replicas nothing 1"},
		{"items are matched by name", deployment("", "env: [{name: B, value: b}]"), deployment("", "env: [{name: A, value: a}, {name: B, value: b}]"), env + `[A] nothing {"name":"A","value":"a"}`},
		{"order counts in a pod", deployment("", "env: [{name: A}, {name: B}]"), deployment("", "env: [{name: B}, {name: A}]"), env + `[order] ["A","B"] ["B","A"]`},
		{"order does not count in a Service", service("{port: 80}, {port: 443}"), service("{port: 443, targetPort: 443}, {port: 80, protocol: TCP}"), ""},
		{"an edited port is the same port", service("{port: 80, targetPort: 8080}"), service("{port: 81, targetPort: 8080}"), "update Service/a; spec.ports[81].port 80 81"},
		{"data is stringData", secret, object("v1", "Secret", "type: Opaque, data: {k: aHVudGVy}"), ""},
		{"a hashed name has a successor", named("a-5g7t2bk9hm", configMap), named("a-c88fdh4m62", object("v1", "ConfigMap", "data: {k: w}")), `update ConfigMap/a-c88fdh4m62; data.k "v" "w"; metadata.name "a-5g7t2bk9hm" "a-c88fdh4m62"`},
		{"another name is another object", configMap, named("b", configMap), "delete ConfigMap/a; create ConfigMap/b"},
		{"another namespace is another object", named("a, namespace: p", configMap), named("a, namespace: q", configMap), "delete ConfigMap/p/a; create ConfigMap/q/a"},
		{"an annotation saves from pruning", named("a, annotations: {helm.sh/resource-policy: keep}", configMap), "", "delete ConfigMap/a helm.sh/resource-policy: keep"},
		{"a text has a diff", object("v1", "ConfigMap", `data: {k: "a\nb\nc\nd\n"}`), object("v1", "ConfigMap", `data: {k: "x\na\nb\nd\n"}`), `update ConfigMap/a; data.k "(4 lines)" "(4 lines)"; +x; -c`},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := summary(Objects(set(t, tt.before), set(t, tt.after))); got != tt.want {
				t.Errorf("got  %s\nwant %s", got, tt.want)
			}
		})
	}
}

func TestNoSecretIsShown(t *testing.T) {
	const was, is = "Zq8vLm2xTr9w", "Yp3kNs7cWd4h"
	for name, manifest := range map[string]string{
		"a Secret":              object("v1", "Secret", "stringData: {username: VALUE}"),
		"a Secret's file":       object("v1", "Secret", `stringData: {a.conf: "a\nVALUE\n"}`),
		"a Secret's copy":       named("a, annotations: {kubectl.kubernetes.io/last-applied-configuration: VALUE}", object("v1", "Secret", "stringData: {k: VALUE}")),
		"a variable":            deployment("", "env: [{name: DB_PASSWORD, value: VALUE}]"),
		"a new variable":        deployment("", "env: [{name: PASSWORD_LETTER, value: VALUE}]"),
		"a URL":                 deployment("", "args: ['postgres://app:VALUE@db/app']"),
		"a line of a ConfigMap": object("v1", "ConfigMap", `data: {app.ini: "a = 1\npassword = VALUE\n"}`),
		"a custom resource":     object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "spec: {values: {password: VALUE}}"),
	} {
		t.Run(name, func(t *testing.T) {
			with := func(value string) *kube.Set {
				return set(t, strings.NewReplacer("VALUE", value, "PASSWORD_LETTER", value[:1]+"_PASSWORD").Replace(manifest))
			}
			changes := Objects(with(was), with(is))
			if len(changes) != 1 {
				t.Fatalf("got %s", summary(changes))
			}
			for _, f := range changes[0].Fields {
				if shown, _ := json.Marshal(changes[0].Show(f)); strings.Contains(string(shown), was) || strings.Contains(string(shown), is) {
					t.Errorf("%s shows %s", f.Path, shown)
				}
			}
		})
	}
}

func TestARandomValueMakesNoDifference(t *testing.T) {
	drawn := func(value string) *kube.Set {
		s := set(t, object("v1", "Secret", "stringData: {k: "+value+"}"))
		s.All()[0].Get("stringData", "k").Volatile = true
		return s
	}
	if got := summary(Objects(drawn("one"), drawn("two"))); got != "" {
		t.Errorf("got %s", got)
	}
	if Objects(drawn("one"), set(t, object("v1", "Secret", "stringData: {k: two}"))) == nil {
		t.Error("a value that is no longer random is a difference")
	}
}

func TestATextDiffersAtItsOwnLine(t *testing.T) {
	const manifest = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  k: |\n    one\n    two\n    three\n"
	changes := Objects(set(t, manifest), set(t, strings.Replace(manifest, "two", "2", 1)))
	if got := changes[0].At().String(); got != "a.yaml:7" {
		t.Errorf("at %s", got)
	}
}

func FuzzObjects(f *testing.F) {
	f.Add(deployment("replicas: 2,", "ports: [{containerPort: 80}]"), deployment("", "ports: 7"))
	f.Add(object("v1", "Secret", "data: [x]"), object("v1", "Secret", "data: {k: {a: b}}"))
	f.Add(object("v1", "Pod", "spec: []"), "{apiVersion: v1, kind: Pod, metadata: {name: a, annotations: 1}, spec: {a: .inf}}")
	f.Fuzz(func(t *testing.T, a, b string) {
		was, _ := kube.Parse(source.FileText("a.yaml", []byte(a)))
		is, _ := kube.Parse(source.FileText("a.yaml", []byte(b)))
		summary(Objects(kube.NewSet(was), kube.NewSet(is)))
		if got := summary(Objects(kube.NewSet(is), kube.NewSet(is))); got != "" {
			t.Errorf("a set differs from itself: %s", got)
		}
	})
}

func BenchmarkOneEditAmong16000Objects(b *testing.B) {
	var manifests strings.Builder
	for i := range 16_000 {
		fmt.Fprintln(&manifests, "---\n"+named(fmt.Sprint("web", i), deployment("replicas: 2,", "env: [{name: A, value: a}]")))
	}
	was, is := set(b, manifests.String()), set(b, strings.Replace(manifests.String(), "replicas: 2", "replicas: 3", 1))
	for b.Loop() {
		Objects(was, is)
	}
}
