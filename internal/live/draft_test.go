package live

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

func fixedNames() *names {
	return &names{token: "t0ken", home: "ngxproof-t0ken", domain: ".ngxproof-t0ken.test", sources: map[string]string{}}
}

// drafted gives what would be applied for some manifests, but for Secrets, which are random.
func drafted(manifests string) (*draft, []*kube.Object) {
	objects, _ := kube.Parse(source.FileText("manifests.yaml", []byte(manifests)))
	d := &draft{names: fixedNames(), site: &edge.Site{Objects: kube.NewSet(objects)}, selected: map[string]bool{}, words: map[string]bool{}}
	var routes []*kube.Object
	for _, o := range objects {
		if edge.IsRoute(o) {
			routes = append(routes, o)
		}
	}
	d.copyAll(routes)
	d.addServices()
	newPodStubs(d.ports, nil)
	for _, wire := range d.wiring {
		wire("192.0.2.10")
	}
	applied := d.namespaceObjects()
	for _, s := range d.services {
		applied = append(applied, d.serviceObjects(s, netip.MustParseAddr("192.0.2.10"))...)
	}
	for _, c := range d.copies {
		applied = append(applied, c.Object)
	}
	return d, applied
}

// spell gives objects as JSON without quotes, with "~" for the run's name.
func spell(objects []*kube.Object) string {
	var out strings.Builder
	for _, o := range objects {
		_ = json.NewEncoder(&out).Encode(o.Plain())
	}
	return strings.NewReplacer(`"`, "", "ngxproof-t0ken", "~").Replace(out.String())
}

const (
	anIngress = "apiVersion: networking.k8s.io/v1\nkind: Ingress\n"
	aGateway  = "apiVersion: gateway.networking.k8s.io/v1\nkind: Gateway\nmetadata: {name: main}\n"
	aServer   = "apiVersion: k8s.nginx.org/v1\nkind: VirtualServer\nmetadata: {name: shop}\n"
	aService  = "\n---\napiVersion: v1\nkind: Service\n"
)

var drafts = []struct {
	name, manifests string
	has, lacks      []string
	secrets         string
}{
	{
		name: "no URL of the source is called",
		manifests: anIngress + `metadata: {name: a, annotations: {nginx.ingress.kubernetes.io/auth-url: "https://$host/check?a",
  nginx.ingress.kubernetes.io/mirror-target: "https://live.example$request_uri"}}`,
		has: []string{"auth-url:http://192.0.2.10:20000/check?a", "mirror-target:http://192.0.2.10:20001$request_uri"},
	},
	{
		name: "a reference never leads to a real namespace",
		manifests: anIngress + `metadata: {name: a, annotations: {nginx.ingress.kubernetes.io/auth-tls-secret: system/ca, nginx.org/policies: "a, system/b",
  nginx.ingress.kubernetes.io/custom-headers: system/headers}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: system, name: headers}, data: {X-A: b, namespace: c}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: system, name: unrelated}}`,
		has:   []string{"auth-tls-secret:~-system/ca", "policies:a,~-system/b", "custom-headers:~-system/headers", "data:{X-A:b,namespace:c}"},
		lacks: []string{"unrelated"}, secrets: "~-system/ca[]",
	},
	{
		name: "policies come from each namespace that is named, and bring their Secrets",
		manifests: aServer + `spec: {host: a.example, tls: {secret: tls, cert-manager: {issuer: public}}, policies: [{name: users, namespace: security}], externalDNS: {enable: true}}
---
{apiVersion: k8s.nginx.org/v1, kind: Policy, metadata: {namespace: security, name: users}, spec: {basicAuth: {secret: users}}}
---
{apiVersion: k8s.nginx.org/v1, kind: Policy, metadata: {namespace: unrelated, name: users}}`,
		has:   []string{"policies:[{name:users,namespace:~-security}]", "kind:Policy"},
		lacks: []string{"unrelated", "cert-manager", "externalDNS"}, secrets: "~-default/tls[a.example.~.test] ~-security/users[]",
	},
	{
		name: "a selector still selects, and no other label is copied",
		manifests: aGateway + `spec: {listeners: [{protocol: HTTPS, tls: {certificateRefs: [{name: tls, namespace: certs}]}, allowedRoutes: {namespaces: {selector: {
  matchLabels: {namespace: open, kubernetes.io/metadata.name: default}, matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [shop]}]}}}}]}
---
{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {namespace: open, trusted: "true"}}}`,
		has:   []string{"hostname:*.~.test", "{kubernetes.io/metadata.name:~-default,namespace:open}", "values:[~-shop]", "labels:{namespace:open,"},
		lacks: []string{"trusted"}, secrets: "~-certs/tls[*.~.test]",
	},
	{
		name: "a Service of any type leads only to stubs, also by its targetPort",
		manifests: anIngress + "metadata: {name: a}\nspec: {defaultBackend: {service: {name: web, port: {number: 8080}}}}" +
			aService + "metadata: {name: web}\nspec: {type: ExternalName, externalName: live.example, ports: [{port: 80, targetPort: 8080}]}" +
			aService + "metadata: {name: unrelated}\nspec: {ports: [{port: 80}]}",
		has:   []string{"port:{number:20000}", "ports:[{port:80,protocol:TCP,targetPort:20000}]", "addresses:[192.0.2.10]"},
		lacks: []string{"live.example", "unrelated"},
	},
}

func TestWhatIsApplied(t *testing.T) {
	for _, tt := range drafts {
		t.Run(tt.name, func(t *testing.T) {
			d, applied := drafted(tt.manifests)
			got := spell(applied)
			for _, part := range tt.has {
				if !strings.Contains(got, part) {
					t.Errorf("%s is not in\n%s", part, got)
				}
			}
			for _, part := range tt.lacks {
				if strings.Contains(got, part) {
					t.Errorf("%s is in\n%s", part, got)
				}
			}
			var secrets []string
			for _, s := range d.secrets {
				secrets = append(secrets, strings.ReplaceAll(s.namespace+"/"+s.name+"["+strings.Join(s.hosts, " ")+"]", d.home, "~"))
			}
			if got := strings.Join(secrets, " "); got != tt.secrets {
				t.Errorf("the Secrets are %s, want %s", got, tt.secrets)
			}
		})
	}
}

func TestNamesComeBack(t *testing.T) {
	n, long := fixedNames(), strings.Repeat("a", 63)
	for _, host := range []string{"shop.example", "Shop.example.:8080", "[2001:db8::1]:80", "192.0.2.1"} {
		if got := n.restore(n.host(host)); got != host {
			t.Errorf("%s comes back as %s", host, got)
		}
	}
	for _, namespace := range []string{"shop", "shop-eu", long, "${TEAM}"} {
		if name := n.namespace(namespace); len(name) > len(long) || n.restore(name) != namespace {
			t.Errorf("%s becomes %s, and comes back as %s", namespace, name, n.restore(name))
		}
	}
}

func TestAConfigShowsNoCredentialAndNoOtherServer(t *testing.T) {
	config := `http { server { server_name live.example; }
  server { server_name a.ngxproof-t0ken.test; proxy_set_header X-Api-Key "xK3vQ9pLm2Zr7TfW"; rewrite_by_lua_block { f("}") } } }`
	got := hideCredentials(strings.Join(fixedNames().ownBlocks([]byte(config)), ""))
	if !strings.Contains(got, "X-Api-Key (hidden);") || strings.Contains(got, "live.example") {
		t.Error(got)
	}
}

// FuzzDraft holds that a draft is deterministic, stays in its namespaces and leaves the source as it is.
func FuzzDraft(f *testing.F) {
	for _, tt := range drafts {
		f.Add(tt.manifests)
	}
	f.Fuzz(func(t *testing.T, manifests string) {
		d, applied := drafted(manifests)
		if _, again := drafted(manifests); spell(again) != spell(applied) {
			t.Error("two drafts differ")
		}
		for _, o := range applied {
			if !strings.HasPrefix(o.ID(), o.Kind()+"/"+d.home) {
				t.Errorf("%s is outside the run's namespaces", o.ID())
			}
		}
		if read, _ := kube.Parse(source.FileText("manifests.yaml", []byte(manifests))); spell(read) != spell(d.site.Objects.All()) {
			t.Error("the source was changed")
		}
	})
}
