package live_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/cluster"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/kube/kubetest"
	"github.com/ngxproof/ngxproof/internal/live"
)

const (
	password = "xK3vQ9pLm2Zr7TfW"
	home     = `
- {request: {url: "http://shop.example/a"}, expect: {status: 200, backend: "shop/web:80"}}`
)

func shop(more ...string) []string {
	return append([]string{ingressClass, service("shop", "web"), ingress("shop/web", "shop.example", "/a", "")}, more...)
}

func TestOnARealAPIServer(t *testing.T) {
	w := startWorld(t)
	for _, tt := range []struct {
		name string
		run  func(*testing.T, *world)
	}{
		{"cases pass in the names of the source", passes},
		{"a failure shows the config and what the model predicted", fails},
		{"refusals and events are reported at their objects", refusals},
		{"what cannot be staged is unknown", unstageable},
		{"a controller that never answers makes the cases unknown", neverAnswers},
		{"an interrupted run cleans up", interrupted},
		{"what is kept is a copy without secrets, and the next run names it", kept},
		{"what cannot be deleted is named", stuck},
		{"the routes of others get no request, and stay out of the report", neighbours},
		{"a dedicated controller takes rules without a host", dedicated},
		{"a pod is reached through the API server", throughPod},
		{"stubs run in a pod", stubPod},
		{"a Gateway is reached at the address in its status", gateway},
	} {
		t.Run(tt.name, func(t *testing.T) {
			tt.run(t, w)
			for _, o := range w.left(t) {
				t.Errorf("%s is left", o.ID())
			}
		})
	}
}

func (w *world) flags(more ...string) []string {
	return append([]string{"--kubeconfig", w.Kubeconfig, "--context=test", "--timeout=30s"}, more...)
}

func (w *world) addresses(more ...string) []string {
	return w.flags(append([]string{"--address=80=127.0.0.1:" + w.http, "--address=443=127.0.0.1:" + w.https}, more...)...)
}

func (w *world) test(t *testing.T, manifests []string, cases string, more ...string) *result {
	return test(t.Context(), t, manifests, cases, w.addresses(append(more, "--stub-address", stubAddress, "--controller-config", w.config)...)...)
}

func (w *world) deleteAll(t *testing.T, objects ...*kube.Object) {
	for _, o := range objects {
		if err := w.client.Delete(t.Context(), cluster.RefOf(o)); err != nil {
			t.Error(err)
		}
	}
}

func passes(t *testing.T, w *world) {
	r := w.test(t, shop(service("team", "web"),
		ingress("team/web", `*.team.example`, "/", "tls: [{hosts: ['*.team.example'], secretName: tls}]"),
		ingress("shop/admin", "admin.example", "/", "", "auth-type: basic", "auth-secret: users"),
		ingress("shop/sso", "sso.example", "/", "", `auth-url: "https://auth.example/check"`),
	), `
- request: {url: "http://shop.example/a/../a/%41?x", method: POST, bodySize: 1000}
  expect: {status: 200, backend: "shop/web:80", upstreamURI: "/a/../a/%41?x", upstreamHeaders: {Host: shop.example, X-Forwarded-For: 192.0.2.1}}
- {request: {url: "https://x.team.example/"}, expect: {backend: "team/web:80"}}
- {request: {url: "http://nobody.example/"}, expect: {status: 404, backend: null, body: null}}
- {request: {url: "http://shop.example/a"}, expect: {settings: {proxy_read_timeout: 60s}}}
- request: {url: "http://shop.example/a", given: {backendStatus: 302, backendHeaders: {Location: "http://shop.example/b"}}}
  expect: {status: 302, redirect: "http://shop.example/b"}
- {request: {url: "http://shop.example/a", given: {failure: 502}}, expect: {status: 502, backend: null}}
- {request: {url: "http://admin.example/"}, expect: {status: 401}}
- {request: {url: "http://admin.example/", headers: {Authorization: Basic YW5uOm9wZW4=}, given: {users: ["ann:open"]}}, expect: {status: 200}}
- {request: {url: "http://sso.example/"}, expect: {backend: "shop/web:80"}}
- {request: {url: "http://sso.example/", given: {authStatus: 403}}, expect: {status: 403, backend: null}}`)
	r.want(t, 0, strings.TrimSpace(strings.Repeat("pass ", 10)))
	contains(t, r.Controller.Config, "server_name *.team.example;")
	lacks(t, r.stdout, "ngxproof-")
	if r.stderr != "" || len(r.Controller.Notices) != 4 || slices.ContainsFunc(r.Controller.Notices, func(n live.Notice) bool { return n.Trouble }) {
		t.Errorf("want one plain event for each Ingress, and no warning:\n%s%+v", r.stderr, r.Controller.Notices)
	}
}

func fails(t *testing.T, w *world) {
	r := w.test(t, shop(), `
- {name: a prefix ends at a slash, request: {url: "http://shop.example/ab"}, expect: {status: 404}}`, "--format=text")
	r.want(t, 1, "")
	contains(t, strings.Join(strings.Fields(r.stdout), " "), "server_name shop.example;", "NOT AS PREDICTED shop: a prefix ends at a slash contract.yaml:6",
		"status model 404 controller 200", "status expected 404 actual 200", "1 case against the controller of test: 0 passed, 1 failed")
}

func refusals(t *testing.T, w *world) {
	r := w.test(t, shop(ingress("shop/unwanted", "a.example", "/", ""), ingress("shop/typo", "b.example", "/", "tsl: []"),
		ingress("shop/rewrites", "c.example", "/", "", "rewrite-target: /x"), ingress("shop/a/b", "d.example", "/", "")), home+`
- {request: {url: "http://a.example/"}, expect: {status: 200}}`)
	r.want(t, 1, "pass fail")
	var troubles strings.Builder
	for _, n := range r.Controller.Notices {
		if n.Trouble {
			fmt.Fprintln(&troubles, n.File, n.Line, n.Object, n.Kind, n.Message)
		}
	}
	contains(t, troubles.String(), `manifests.yaml 18 Ingress/shop/unwanted refusal admission webhook "hook.test.example" denied the request: not in shop`,
		"23 Ingress/shop/typo refusal", ".spec.tsl: field not declared", "28 Ingress/shop/rewrites event this controller cannot rewrite for shop/rewrites",
		`refusal "a/b" cannot be the name`)
}

func unstageable(t *testing.T, w *world) {
	r := w.test(t, shop(ingress("shop/office", "office.example", "/", "", "whitelist-source-range: 192.0.2.0/24"),
		ingress("shop/admin", "admin.example", "/", "", "auth-type: basic", "auth-secret: users")), `
- {request: {url: "http://shop.example/a", clientIP: 203.0.113.9}, expect: {status: 200}}
- {request: {url: "http://office.example/"}, expect: {status: 200}}
- {request: {url: "http://shop.example:8080/a"}, expect: {status: 444}}
- {request: {url: "http://shop.example/a", given: {failure: 504}}, expect: {status: 504}}
- {request: {url: "http://198.51.100.1/"}, expect: {status: 404}}
- {request: {url: "http://admin.example/", headers: {Authorization: Basic YW5uOm9wZW4=}}, expect: {status: 401}}
- {request: {url: "http://admin.example/", given: {users: ["ann:open"]}}, expect: {status: 401}}`)
	r.want(t, 3, "unknown unknown unknown unknown unknown unknown pass")
	for i, reason := range []string{"cannot be chosen", "client's address", "none for port 8080", "504 cannot be staged", "--dedicated", "only another case"} {
		contains(t, r.Cases[i].Unknown[0].Reason, reason)
	}
}

// ignored gives the shop under a class that the controller does not take.
func ignored() []string {
	return strings.Split(strings.ReplaceAll(strings.Join(shop(), "\x00"), "ame: nginx", "ame: idle"), "\x00")
}

func neverAnswers(t *testing.T, w *world) {
	r := w.test(t, ignored(), home, "--timeout=1s")
	r.want(t, 3, "unknown")
	contains(t, r.Cases[0].Unknown[0].Reason, "did not serve the routes within 1s")

	r = test(t.Context(), t, ignored(), home, w.flags("--timeout=300ms", "--stub-address", stubAddress)...)
	r.want(t, 3, "unknown")
	contains(t, r.Cases[0].Unknown[0].Reason, "no address in a status")

	r = test(t.Context(), t, shop(), home, w.addresses("--timeout=300ms", "--stub-image=registry.example/nginx")...)
	r.want(t, 2, "")
	contains(t, r.stderr, "--stub-image registry.example/nginx is not ready")
}

func interrupted(t *testing.T, w *world) {
	for _, after := range []cluster.Ref{{APIVersion: "discovery.k8s.io/v1", Kind: "EndpointSlice"}, {APIVersion: "networking.k8s.io/v1", Kind: "Ingress", Name: "sentinel-0"}} {
		ctx, interrupt := context.WithCancel(t.Context())
		go func() {
			defer interrupt()
			_, _ = w.client.Await(ctx, after, func(*kube.Object) bool { return true })
		}()
		r := test(ctx, t, ignored(), home, w.addresses("--stub-address", stubAddress)...)
		if interrupt(); r.exitCode != 2 || r.stdout != "" || r.stderr != "ngxproof: interrupted\n" {
			t.Errorf("after the first %s: exit code %d\n%s%s", after.Kind, r.exitCode, r.stdout, r.stderr)
		}
	}
}

func kept(t *testing.T, w *world) {
	admin := strings.Replace(ingress("shop/admin", "admin.example", "/", "", "auth-type: basic", "auth-secret: users"), "annotations: {", "annotations: {cert-manager.io/issuer: public, ", 1)
	r := w.test(t, shop(admin, "apiVersion: v1\nkind: Secret\nmetadata: {namespace: shop, name: users}\nstringData: {auth: 'ann:{PLAIN}"+password+"'}",
		"apiVersion: v1\nkind: Pod\nmetadata: {namespace: shop, name: web}\nspec: {containers: [{name: app, image: registry.example/app}]}"), home, "--keep")
	r.want(t, 0, "pass")
	left, all := w.left(t), ""
	defer w.deleteAll(t, left...)
	for _, o := range left {
		all += string(must(json.Marshal(o.Plain())))
		for _, entry := range o.Entries() {
			all += entry.Text.Data
		}
		contains(t, r.stderr, "kubectl delete namespace -l ngxproof.io/run="+o.Get("metadata", "labels", "ngxproof.io/run").String()+"\n")
	}
	contains(t, all, `"host":"admin.example.ngxproof-`, "{SHA}")
	lacks(t, all, password, base64.StdEncoding.EncodeToString([]byte(password)), `"Pod"`, "LoadBalancer", "cert-manager")

	r = w.test(t, shop(), home)
	r.want(t, 0, "pass")
	contains(t, r.stderr, "-shop is from another run")
}

func stuck(t *testing.T, w *world) {
	r := w.test(t, shop(ingress("shop/stuck", "stuck.example", "/", "")), home)
	r.want(t, 2, "pass")
	left := w.left(t)
	if len(left) != 1 {
		t.Fatalf("%d objects are left, want the one that is stuck", len(left))
	}
	contains(t, r.stderr, "left behind: "+left[0].ID()+";", "kubectl delete namespace -l", "could not clean up")
	w.lenient.Store(true)
	defer w.lenient.Store(false)
	w.deleteAll(t, left...)
}

func neighbours(t *testing.T, w *world) {
	defer w.deleteAll(t, w.apply(t, ingress("live/shop", "shop.example", "/live", "")), w.apply(t, ingress("live/rest", "", "/", "")))
	r := w.test(t, shop(), home+`
- {request: {url: "http://nobody.example/", method: DELETE}, expect: {status: 404}}`)
	r.want(t, 3, "pass unknown")
	contains(t, r.Cases[1].Unknown[0].Reason, "is not sent")
	lacks(t, r.Controller.Config, "/live")

	r = w.test(t, shop(), home, "--dedicated")
	r.want(t, 2, "")
	contains(t, r.stderr, "this one has Ingress/live/rest")
}

func dedicated(t *testing.T, w *world) {
	w.test(t, shop(ingress("shop/rest", "", "/", "")), home+`
- {request: {url: "http://198.51.100.1/"}, expect: {backend: "shop/web:80"}}`, "--dedicated").want(t, 0, "pass pass")
}

func throughPod(t *testing.T, w *world) {
	r := test(t.Context(), t, shop(ingress("shop/tls", "tls.example", "/", "tls: [{hosts: [tls.example], secretName: tls}]")), home+`
- {request: {url: "https://tls.example/", method: PUT, bodySize: 200000}, expect: {backend: "shop/web:80"}}`,
		w.flags("--controller-pod=system/controller", "--stub-address", stubAddress)...)
	r.want(t, 0, "pass pass")
	contains(t, r.Controller.Config, "server_name tls.example;")

	r = w.test(t, shop(), home, "--controller-pod=system/typo")
	r.want(t, 2, "")
	contains(t, r.stderr, "the cluster has no Pod/system/typo")
}

func stubPod(t *testing.T, w *world) {
	w.apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: restricted, labels: {pod-security.kubernetes.io/enforce: restricted}}}")
	ctx, stop := context.WithCancel(t.Context())
	ended, dir := make(chan error), t.TempDir()
	go func() { ended <- w.runStubPod(ctx, dir) }()
	r := test(ctx, t, shop(), `
- request: {url: "http://shop.example/a/%41?x", method: HEAD, headers: {X-Team: blue}}
  expect: {backend: "shop/web:80", upstreamURI: "/a/%41?x", upstreamHeaders: {Host: shop.example, X-Team: blue, X-None: null}}
- {request: {url: "http://shop.example/a", method: PUT, bodySize: 200000}, expect: {status: 200, backend: "shop/web:80", upstreamMethod: null}}
- {request: {url: "http://shop.example/a", given: {backendStatus: 500}}, expect: {status: 500}}`, w.addresses("--stub-image=registry.example/nginx")...)
	stop()
	if err := <-ended; err != nil {
		t.Error(err)
	}
	r.want(t, 3, "pass pass unknown")
	lacks(t, r.stdout, "Ngxproof-Stub")
}

func gateway(t *testing.T, w *world) {
	port, head := kubetest.FreePorts(t, 1)[0], "apiVersion: "+gatewayAPI+"\nkind: "
	r := test(t.Context(), t, []string{
		service("store", "web"),
		head + "GatewayClass\nmetadata: {name: other}\nspec: {controllerName: gateway.example/controller}",
		head + "Gateway\nmetadata: {namespace: edge, name: main}\nspec: {gatewayClassName: other, addresses: [{value: 198.51.100.1}],\n" +
			"  listeners: [{name: http, protocol: HTTP, port: " + port + ", allowedRoutes: {namespaces: {from: All}}}]}",
		head + "HTTPRoute\nmetadata: {namespace: shop, name: web}\nspec: {parentRefs: [{namespace: edge, name: main}], hostnames: [shop.example],\n" +
			"  rules: [{backendRefs: [{namespace: store, name: web, port: 80}]}]}",
		head + "ReferenceGrant\nmetadata: {namespace: store, name: shop}\n" +
			"spec: {from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: shop}], to: [{group: '', kind: Service}]}",
	}, `
- {request: {url: "http://shop.example:`+port+`/"}, expect: {backend: "store/web:80", upstreamHeaders: {Host: "shop.example:`+port+`"}}}`,
		w.flags("--stub-address", stubAddress, "--format=text")...)
	r.want(t, 0, "")
	contains(t, strings.Join(strings.Fields(r.stdout), " "), "LEFT-OUT Gateway/edge/main spec.addresses", "CONDITION HTTPRoute/shop/web PartiallyInvalid=True", "1 passed")
	lacks(t, r.stdout, "Programmed")
}
