package workload

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/container"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

const stores = `
{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {a.conf: A, PORT: "80"}, binaryData: {b.conf: Qg==}}
---
{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {TOKEN: hunter2, SEALED: "ENC[AES256_GCM,data:x]"}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: shop}, spec: {secretName: tls}}
---
{apiVersion: v1, kind: Service, metadata: {name: order-api}, spec: {ports: [{name: http, port: 9000}]}}
`

func parse(t testing.TB, manifests string) *kube.Set {
	t.Helper()
	objects, findings := kube.Parse(source.FileText("all.yaml", []byte(manifests)))
	if len(findings) > 0 {
		t.Fatal(findings)
	}
	return kube.NewSet(objects)
}

// specOf gives the first container of a pod with the given fields of its spec.
func specOf(t *testing.T, fields string) container.Spec {
	t.Helper()
	objects := parse(t, stores+"---\n{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop}, spec: {"+fields+"}}")
	pod := objects.Pods()[0]
	return kubelet{NewCluster(objects, nil), pod}.spec(Running(pod)[0])
}

// spelt writes "?" for what is unknown, and marks what is secret with "!".
func spelt(text string, unknown, secret bool) string {
	if unknown {
		return "?"
	} else if secret {
		return "!" + text
	}
	return text
}

func TestVolumes(t *testing.T) {
	for _, tc := range []struct{ name, volume, mount, want string }{
		{"each key is a file", "configMap: {name: web}", "", "PORT=80 a.conf=A b.conf=B"},
		{"items pick and rename", "configMap: {name: web, items: [{key: a.conf, path: x/y.conf}]}", "", "x/y.conf=A"},
		{"an optional key may be absent", "configMap: {name: web, optional: true, items: [{key: z, path: z}]}", "", ""},
		{"subPath picks a file", "configMap: {name: web}", "subPath: a.conf", ".=A"},
		{"subPath picks a folder", "configMap: {name: web, items: [{key: a.conf, path: x/y.conf}]}", "subPath: x", "y.conf=A"},
		{"subPathExpr takes variables", "configMap: {name: web}", "subPathExpr: $(SITE).conf", ".=A"},
		{"a missing subPath is left to its rule", "configMap: {name: web}", "subPath: z.conf", "more"},
		{"a missing ConfigMap may hold anything", "configMap: {name: other}", "", "more"},
		{"an encrypted value is unknown", "secret: {secretName: keys}", "", "SEALED=? TOKEN=!hunter2"},
		{"a Certificate names its files", "secret: {secretName: tls}", "", "ca.crt=? tls.crt=? tls.key=?"},
		{"items name the files of a missing Secret", "secret: {secretName: other, items: [{key: a, path: b}]}", "", "b=?"},
		{"a projection joins its sources", "projected: {sources: [{configMap: {name: web, items: [{key: a.conf, path: a}]}}, {downwardAPI: {items: [{path: labels}]}}]}", "", "a=A labels=?"},
		{"an emptyDir is empty", "emptyDir: {}", "", ""},
		{"a claim may hold anything", "persistentVolumeClaim: {claimName: data}", "", "more"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			m := specOf(t, "volumes: [{name: v, "+tc.volume+"}], containers: [{env: [{name: SITE, value: a}], volumeMounts: [{name: v, mountPath: /m, "+tc.mount+"}]}]").Mounts[0]
			var got []string
			for _, name := range slices.Sorted(maps.Keys(m.Files)) {
				got = append(got, name+"="+spelt(m.Files[name].Data, m.Files[name].Unknown, m.Files[name].Secret))
			}
			if m.Unknown {
				got = append(got, "more")
			}
			if got := strings.Join(got, " "); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestASidecarMayFillAVolume(t *testing.T) {
	for readOnly, want := range map[bool]bool{false: true, true: false} {
		spec := specOf(t, fmt.Sprintf("volumes: [{name: v, emptyDir: {}}], containers: [{volumeMounts: [{name: v, mountPath: /m}]}, {volumeMounts: [{name: v, mountPath: /m, readOnly: %t}]}]", readOnly))
		if got := spec.Mounts[0].Unknown; got != want {
			t.Errorf("with readOnly %t, Unknown is %t", readOnly, got)
		}
	}
}

func TestEnvironment(t *testing.T) {
	const token = "{name: T, valueFrom: {secretKeyRef: {name: keys, key: TOKEN}}}"
	for _, tc := range []struct{ name, fields, variable, want string }{
		{"envFrom has a prefix", "envFrom: [{prefix: X_, configMapRef: {name: web}}]", "X_PORT", "80"},
		{"env wins", "envFrom: [{configMapRef: {name: web}}], env: [{name: PORT, value: '81'}]", "PORT", "81"},
		{"a value takes earlier variables only", "env: [{name: A, value: a}, {name: X, value: $(A)$(B)}, {name: B, value: b}]", "X", "a$(B)"},
		{"a part makes the whole secret", "env: [" + token + ", {name: X, value: Bearer $(T)}]", "X", "!Bearer hunter2"},
		{"a part makes the whole unknown", "env: [{name: IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}, {name: X, value: '$(IP):80'}]", "X", "?"},
		{"an unseen Secret may set a part", "envFrom: [{secretRef: {name: other}}], env: [{name: X, value: $(B)}]", "X", "?"},
		{"the namespace is known", "env: [{name: X, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}]", "X", "shop"},
		{"an optional key leaves it unset", "env: [{name: X, valueFrom: {configMapKeyRef: {name: web, key: z, optional: true}}}]", "X", "unset"},
		{"a Service's port is known", "args: ['${ORDER_API_SERVICE_PORT_HTTP}']", "ORDER_API_SERVICE_PORT_HTTP", "9000"},
		{"its address is not", "args: [$ORDER_API_SERVICE_HOST]", "ORDER_API_SERVICE_HOST", "?"},
		{"another port is no link", "args: [$APP_PORT]", "APP_PORT", "unset"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			got := "unset"
			for _, v := range specOf(t, "containers: [{"+tc.fields+"}]").Env {
				if v.Name == tc.variable {
					got = spelt(v.Text, v.Unknown, v.Secret)
				}
			}
			if got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
	if got := specOf(t, "containers: [{env: ["+token+", {name: A, value: a}], args: [$(A) $(T)]}]").Args[0].Text; got != "a $(T)" {
		t.Errorf("an argument is %q: a secret has to stay out of it", got)
	}
}

func known(name string) (string, bool) { return "<" + name + ">", name == "A" }

func TestSubstituteFollowsTheKubelet(t *testing.T) {
	for text, want := range map[string]string{
		"$(A)$(A)": "<A><A>", "$$(A)": "$(A)", "$$$(A)": "$<A>", "$(B)": "$(B)", "$(A": "$(A", "$A ${A}": "$A ${A}",
		"$": "$", "$()": "$()", "$($(A))": "$($(A))", ")$(A$$": ")$(A$",
	} {
		if got := substitute(text, known); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func FuzzSubstitute(f *testing.F) {
	f.Add("a$(A)$$($(")
	f.Fuzz(func(t *testing.T, text string) {
		if got := substitute(strings.ReplaceAll(text, "$", "$$"), known); got != text {
			t.Errorf("escaped, %q gives %q", text, got)
		}
		if got := substitute(text, func(string) (string, bool) { return "", false }); !strings.Contains(text, "$$") && got != text {
			t.Errorf("with nothing set, %q gives %q", text, got)
		}
	})
}

func TestVariablesThatRepeatEachOtherStaySmall(t *testing.T) {
	var env strings.Builder
	env.WriteString("{name: V0, value: x}")
	for i := range 40 {
		fmt.Fprintf(&env, ", {name: V%d, value: $(V%d)$(V%d)}", i+1, i, i)
	}
	all := specOf(t, "containers: [{env: ["+env.String()+"]}]").Env
	if last := all[len(all)-1]; !last.Unknown || len(last.Text) > 2*maxExpansion {
		t.Errorf("the last has %d bytes, and Unknown is %t", len(last.Text), last.Unknown)
	}
}

func configMap(data string) string {
	return "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: site}, data: {" + data + "}}\n"
}

const (
	serverKey = "default.conf: 'server { listen 8080; }'"
	mounting  = `---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {template: {metadata: {labels: {app: web}}, spec: {
  volumes: [{name: v, configMap: {name: site}}],
  initContainers: [{name: test, image: "nginx:1.28.0", command: [nginx, -t]}],
  containers: [{name: nginx, image: "nginx:1.28.0", ports: [{name: http, containerPort: 8080}], volumeMounts: [{name: v, mountPath: /etc/nginx/conf.d}]},
    {name: app, image: registry.example/app, ports: [{containerPort: 9000}]}]}}}}
`
)

func TestInstances(t *testing.T) {
	for _, tc := range []struct{ name, own, others, want string }{
		{"a container that runs nginx is one", configMap(serverKey) + mounting, "", "Deployment/shop/web/nginx:8080"},
		{"another target has its ConfigMap", mounting, configMap(serverKey), "Deployment/shop/web/nginx:8080"},
		{"two targets disagree on it", mounting, configMap(serverKey) + configMap("a.conf: ''"), "Deployment/shop/web/nginx"},
		{"a ConfigMap alone is one", configMap(serverKey), "", "ConfigMap/site:8080"},
		{"unless another target mounts it", configMap(serverKey), mounting, ""},
		{"a main file takes its servers", configMap(serverKey + ", nginx.conf: 'events {} http { include /etc/nginx/conf.d/*.conf; }'"), "", "ConfigMap/site:8080"},
		{"two main files are two", configMap("a.conf: 'events {} http { server { listen 1; } }', b.conf: 'events {} http { server { listen 2; } }'"), "", "ConfigMap/site:1 ConfigMap/site/b.conf:2"},
		{"a controller's snippets are none", configMap("http-snippet: 'server { listen 18080; }', use-gzip: 'true'"), "", ""},
		{"another program's config is none", configMap(`logstash.conf: "input { http { port => 80 } }", app.conf: "server {\n port = 80\n}"`), "", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			own := parse(t, tc.own)
			var got []string
			for _, in := range Instances(own, kube.NewSet(slices.Concat(own.All(), parse(t, tc.others).All())), dialect.Options{}) {
				if in.Broken() {
					t.Fatal(in.Findings)
				}
				var name strings.Builder
				name.WriteString(in.Name)
				for _, l := range in.Model().Listeners {
					fmt.Fprint(&name, ":", l.Addr.Port())
				}
				got = append(got, name.String())
			}
			if got := strings.Join(got, " "); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestAnUnmountedConfigHasTheLinesOfItsManifest(t *testing.T) {
	objects := parse(t, "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: site}\ndata:\n  site: |\n    server {\n      lisen 80;\n      root /srv;\n    }\n")
	if found := Instances(objects, objects, dialect.Options{})[0].Findings; len(found) != 1 || found[0].String() != "all.yaml:7" {
		t.Errorf("got %+v", found)
	}
}

func TestPublishedPortsAreThoseThatLeadToTheContainer(t *testing.T) {
	objects := parse(t, configMap(serverKey)+mounting+`---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80, targetPort: http}, {port: 81}, {port: 82, targetPort: 9000}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: other}, spec: {selector: {app: web, tier: back}, ports: [{port: 83}]}}`)
	var got []string
	for _, port := range Instances(objects, objects, dialect.Options{})[0].Published {
		got = append(got, fmt.Sprint(port.By, " ", port.Outer, ":", port.Inner))
	}
	if want := []string{"Service/web 80:8080", "Service/web 81:81"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
