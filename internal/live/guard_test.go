package live_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ngxproof/ngxproof/internal/kube/kubetest"
)

func TestWhatIsRefusedBeforeAnyCall(t *testing.T) {
	// Nothing listens at this server, so a run that got as far as a call would say so instead.
	server, kubeconfig := "https://127.0.0.1:"+kubetest.FreePorts(t, 1)[0], filepath.Join(t.TempDir(), "kubeconfig")
	must(0, os.WriteFile(kubeconfig, []byte(`{apiVersion: v1, kind: Config, current-context: live,
  contexts: [{name: live, context: {cluster: live}}], clusters: [{name: live, cluster: {server: "`+server+`"}}]}`), 0o600))
	t.Setenv("KUBECONFIG", kubeconfig)
	named := func(more ...string) []string {
		return append([]string{"--context=live", "--stub-address", stubAddress}, more...)
	}
	allowed := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ingress-nginx-controller}\ndata: {allow-snippet-annotations: 'true', annotations-risk-level: Critical}"

	for _, tt := range []struct {
		name             string
		manifests, flags []string
		want             string
	}{
		{"the current context is never used", shop(), []string{"--stub-address", stubAddress}, "name it with --context"},
		{"a context must exist", shop(), named("--context=lvie"), `no context "lvie", only ["live"]`},
		{"--offline forbids a cluster", shop(), named("--offline"), "--offline forbids"},
		{"stubs must be chosen", shop(), []string{"--context=live"}, "either --stub-address"},
		{"stubs are of one kind", shop(), named("--stub-image=registry.example/nginx"), "either --stub-address"},
		{"no endpoint is on loopback", shop(), named("--stub-address=127.0.0.1"), "a loopback one is not"},
		{"an address with a port says which port it is for", shop(), named("--address=127.0.0.1:8080"), "PORT=HOST:PORT"},
		{"a pod has a namespace", shop(), named("--controller-pod=controller"), "is not namespace/name"},
		{"a cluster's flags are not ignored on the model", shop(), []string{"--against=model", "--keep"}, "--keep is for --against controller"},
		{"a rule without a host would take all hosts", shop(ingress("shop/all", "", "/", "")), named(), "manifests.yaml:19: Ingress/shop/all has a backend without a host"},
		{"an alias can be a regex", shop(ingress("shop/all", "a.example", "/", "", "server-alias: '~.*'")), named(), `has the alias "~.*"`},
		{"a snippet can do anything", shop(allowed, ingress("shop/raw", "a.example", "/", "", "server-snippet: 'return 204;'")), named(), "Ingress/shop/raw has a snippet"},
		{"all else reaches the server", shop(), named(), "list namespaces"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			r := test(t.Context(), t, tt.manifests, home, tt.flags...)
			r.want(t, 2, "")
			contains(t, r.stderr, tt.want)
		})
	}
}
