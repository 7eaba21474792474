package live_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/ngxproof/ngxproof/internal/cli"
	"github.com/ngxproof/ngxproof/internal/cluster"
	"github.com/ngxproof/ngxproof/internal/contract"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/kube/kubetest"
	"github.com/ngxproof/ngxproof/internal/live"
	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
	"github.com/ngxproof/ngxproof/internal/render"
)

const (
	gatewayAPI = "gateway.networking.k8s.io/v1"
	// stubAddress is only ever written down: the stubs listen on loopback, and the controller goes there.
	stubAddress = "192.0.2.10"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == asController {
		runController(os.Args[2:])
		return
	}
	render.Init()
	dir, err := os.MkdirTemp("", "ngxproof-cache")
	if err = errors.Join(err, os.Setenv("NGXPROOF_CACHE", dir)); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	m.Run()
}

// A world is an API server with a controller.
type world struct {
	*kubetest.Server
	client *cluster.Client
	raw    dynamic.Interface
	// config is the file that the controller writes, and http and https are its ports.
	nginx, config, http, https string
	// lenient has the webhook allow everything.
	lenient atomic.Bool
}

func startWorld(t *testing.T) *world {
	ports, dir := kubetest.FreePorts(t, 2), t.TempDir()
	w := &world{nginx: nginxtest.Binary(t), Server: kubetest.Start(t), config: filepath.Join(dir, "nginx.conf"), http: ports[0], https: ports[1]}
	w.client, w.raw = must(cluster.Connect(w.Kubeconfig, "test")), rawClient(w.Kubeconfig)
	for kind, plural := range map[string]string{"Gateway": "gateways", "HTTPRoute": "httproutes", "ReferenceGrant": "referencegrants"} {
		w.apply(t, fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: %[2]s.gateway.networking.k8s.io, annotations: {api-approved.kubernetes.io: unapproved}},
  spec: {group: gateway.networking.k8s.io, scope: Namespaced, names: {kind: %[1]s, plural: %[2]s}, versions: [{name: v1, served: true, storage: true,
    subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, kind, plural))
	}
	cmd := exec.CommandContext(t.Context(), must(os.Executable()), asController, w.Kubeconfig, w.nginx, dir, w.http, w.https)
	cmd.Stderr, cmd.Cancel = t.Output(), func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	must(0, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	w.startKubelet(t)
	w.startWebhook(t)
	return w
}

func (w *world) apply(t *testing.T, manifest string) *kube.Object {
	t.Helper()
	o := kubetest.Object(t, manifest)
	if err := w.Apply(t.Context(), o); err != nil {
		t.Fatal(err)
	}
	return o
}

// left gives all that runs have made and not deleted. No controller finishes off a namespace here.
func (w *world) left(t *testing.T) (objects []*kube.Object) {
	for version, kinds := range map[string]string{
		"v1": "Namespace Service Secret ConfigMap Pod", "discovery.k8s.io/v1": "EndpointSlice", "networking.k8s.io/v1": "Ingress", gatewayAPI: "Gateway HTTPRoute ReferenceGrant",
	} {
		for kind := range strings.FieldsSeq(kinds) {
			for _, o := range must(w.client.List(context.WithoutCancel(t.Context()), cluster.Ref{APIVersion: version, Kind: kind}, "", 0)) {
				if strings.Contains(o.ID(), "/ngxproof-") && o.Get("metadata", "deletionTimestamp") == nil {
					objects = append(objects, o)
				}
			}
		}
	}
	return objects
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	if err := wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return holds(), nil }); err != nil {
		t.Error("what the test waits for did not happen")
	}
}

// A result is what a command gave.
type result struct {
	exitCode       int
	stdout, stderr string
	Cases          []*contract.Result
	Controller     live.Report
}

// test runs ngxproof test --against controller on some manifests and cases, with JSON as the default format.
func test(ctx context.Context, t *testing.T, manifests []string, cases string, flags ...string) *result {
	t.Helper()
	dir := t.TempDir()
	cases = "apiVersion: ngxproof.io/v1alpha1\nkind: Contract\nmetadata: {name: shop}\nspec:\n  cases:" + strings.ReplaceAll(cases, "\n", "\n  ")
	must(0, os.WriteFile(filepath.Join(dir, "contract.yaml"), []byte(cases), 0o600))
	must(0, os.WriteFile(filepath.Join(dir, "manifests.yaml"), []byte(strings.Join(manifests, "\n---\n")), 0o600))
	var stdout, stderr strings.Builder
	r := &result{exitCode: cli.Run(ctx, append([]string{"test", dir, "--against=controller", "--format=json"}, flags...), nil, &stdout, &stderr)}
	if r.stdout, r.stderr = stdout.String(), stderr.String(); strings.HasPrefix(r.stdout, "{") {
		must(0, json.Unmarshal([]byte(r.stdout), r))
	}
	return r
}

// want fails the test unless a run has an exit code, and its cases have some verdicts.
func (r *result) want(t *testing.T, exitCode int, verdicts string) {
	t.Helper()
	var got []string
	for _, c := range r.Cases {
		got = append(got, string(c.Verdict))
	}
	if r.exitCode != exitCode || strings.Join(got, " ") != verdicts {
		t.Fatalf("exit code %d and %q, want %d and %q\n%s%s", r.exitCode, got, exitCode, verdicts, r.stderr, r.stdout)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}

const ingressClass = "apiVersion: networking.k8s.io/v1\nkind: IngressClass\nmetadata: {name: nginx}\nspec: {controller: k8s.io/ingress-nginx}"

func service(namespace, name string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Service\nmetadata: {namespace: %s, name: %s}\nspec: {type: LoadBalancer, ports: [{port: 80, targetPort: http}]}", namespace, name)
}

// ingress routes a prefix of a host to the Service web. Annotations are without their prefix, and more goes in its spec.
func ingress(key, host, path, more string, annotations ...string) string {
	namespace, name, _ := strings.Cut(key, "/")
	for i := range annotations {
		annotations[i] = "nginx.ingress.kubernetes.io/" + annotations[i]
	}
	return fmt.Sprintf(`apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: %s, name: %s, annotations: {%s}}
spec: {ingressClassName: nginx, rules: [{host: %q, http: {paths: [{path: %s, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}], %s}`,
		namespace, name, strings.Join(annotations, ", "), host, path, more)
}
