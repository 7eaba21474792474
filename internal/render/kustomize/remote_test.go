package kustomize_test

import (
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
	"github.com/ngxproof/ngxproof/internal/render/job"
	"github.com/ngxproof/ngxproof/internal/render/kustomize"
)

// serve serves shop as the repository /team/shop with the tag v1.0.0, and its files under /raw/v1.0.0.
func serve(t *testing.T) (url, dir string, requests *atomic.Int32) {
	git, dir := nginxtest.Program(t, "git"), write(t, shop).dir
	if err := os.RemoveAll(filepath.Join(dir, ".git")); err != nil {
		t.Fatal(err)
	}
	for _, command := range []string{"init", "add .", "-c user.name=test -c user.email=test@example.com commit -m shop", "tag v1.0.0"} {
		if output, err := exec.CommandContext(t.Context(), git, append([]string{"-C", dir}, strings.Fields(command)...)...).CombinedOutput(); err != nil {
			t.Fatalf("git %s: %s", command, output)
		}
	}
	mux := http.NewServeMux()
	mux.Handle("/team/shop/", &cgi.Handler{Path: git, Args: []string{"http-backend"}, Root: "/team/shop", Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"}})
	mux.Handle("/raw/v1.0.0/", http.StripPrefix("/raw/v1.0.0", http.FileServer(http.Dir(dir))))
	requests = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, dir, requests
}

func TestRemoteInputsAreFetchedOnce(t *testing.T) {
	url, _, requests := serve(t)
	for _, test := range []struct {
		name, resource string
		unpinned       bool
	}{
		{name: "a base at a tag", resource: "/team/shop//base?ref=v1.0.0"},
		{name: "a base at no ref", resource: "/team/shop/base", unpinned: true},
		{name: "a file", resource: "/raw/v1.0.0/base/web.yaml"},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := write(t, "-- kustomization.yaml --\nnamespace: shop\nresources:\n  - "+url+test.resource+"\n")
			env := job.Env{Downloads: t.TempDir()}
			kustomize.Render(t.Context(), c.repo, job.Spec{Dir: "."}, env)
			before := requests.Load()
			env.Offline = true
			result := kustomize.Render(t.Context(), c.repo, job.Spec{Dir: "."}, env)
			if got := find(result, "Service spec ports").At().String(); got != "kustomization.yaml:3" || requests.Load() != before {
				t.Errorf("the ports are at %q after %d requests offline: %+v", got, requests.Load()-before, result)
			}
			if result.Fleeting != test.unpinned || finding.HasRule(result.Findings, kustomize.RuleUnpinnedBase) != test.unpinned || len(result.Used) != 1 {
				t.Errorf("the result is %+v", result)
			}
		})
	}
}

func TestWhatMustNotBeFetchedIsAGap(t *testing.T) {
	url, dir, requests := serve(t)
	for _, test := range []struct {
		name, kustomization, want string
		offline                   bool
	}{
		{name: "a repository on this machine", kustomization: "resources: ['file://" + dir + "//base?ref=v1.0.0']", want: "not allowed"},
		{name: "a patch, offline", kustomization: "patches: [{path: " + url + "/raw/v1.0.0/a.yaml}]", offline: true, want: "network is off"},
		{name: "a URL in a plugin", kustomization: "transformers: ['{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, PATH: \"" + url + "/a\"}']", want: "reads a URL"},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := write(t, "-- kustomization.yaml --\n"+test.kustomization+"\n")
			result := kustomize.Render(t.Context(), c.repo, job.Spec{Dir: "."}, job.Env{Downloads: t.TempDir(), Offline: test.offline})
			if len(result.Gaps) != 1 || !strings.Contains(result.Gaps[0].Reason, test.want) || finding.HasError(result.Findings) || requests.Load() > 0 {
				t.Errorf("after %d requests the result is %+v", requests.Load(), result)
			}
		})
	}
}
