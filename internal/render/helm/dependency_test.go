package helm

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	ociserver "github.com/google/go-containerregistry/pkg/registry"
	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/registry"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/render/job"
	"github.com/ngxproof/ngxproof/internal/source"
)

const webTemplate = `apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  version: {{ .Chart.Version }}
  color: {{ .Values.color }}
`

// packaged gives the archive of the chart "web".
func packaged(t *testing.T, version string) []byte {
	name, err := chartutil.Save(&chart.Chart{
		Metadata:  &chart.Metadata{APIVersion: "v2", Name: "web", Version: version},
		Raw:       []*common.File{{Name: valuesFile, Data: []byte("color: red\nport: 80\n")}},
		Templates: []*common.File{{Name: "templates/web.yaml", Data: []byte(webTemplate)}},
	}, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// helmHome gives the test a Helm configuration of its own, and returns its folder.
func helmHome(t *testing.T) string {
	dir := t.TempDir()
	for _, name := range []string{"HELM_CONFIG_HOME", "HELM_CACHE_HOME", "HELM_DATA_HOME", "DOCKER_CONFIG"} {
		t.Setenv(name, dir)
	}
	t.Setenv("HELM_REPOSITORY_CONFIG", filepath.Join(dir, "repositories.yaml"))
	t.Setenv("HELM_REGISTRY_CONFIG", filepath.Join(dir, "login.json"))
	return dir
}

func write(t *testing.T, name, text string) {
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// serve starts a server that needs a login, and counts its requests.
func serve(t *testing.T, handler http.Handler) (*httptest.Server, *atomic.Int32) {
	requests := new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if user, password, _ := r.BasicAuth(); user != "ci" || password != "hunter2" {
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server, requests
}

// chartRepository serves web 1.0.0, 1.1.0 and 2.0.0, and adds itself to Helm as "team".
func chartRepository(t *testing.T) (url string, requests *atomic.Int32) {
	index := &fstest.MapFile{Data: []byte("apiVersion: v1\nentries:\n  web:\n")}
	files := fstest.MapFS{"index.yaml": index}
	for _, version := range []string{"1.0.0", "2.0.0", "1.1.0"} {
		files[version+"/web-"+version+".tgz"] = &fstest.MapFile{Data: packaged(t, version)}
		index.Data = fmt.Appendf(index.Data, "  - {apiVersion: v2, name: web, version: %[1]s, urls: [%[1]s/web-%[1]s.tgz]}\n", version)
	}
	server, requests := serve(t, http.FileServerFS(files))
	write(t, filepath.Join(helmHome(t), "repositories.yaml"), fmt.Sprintf("repositories: [{name: team, url: %q, username: ci, password: hunter2}]", server.URL))
	return server.URL, requests
}

func dependent(repository, version string) fstest.MapFS {
	return tree(manifest(fmt.Sprintf("dependencies:\n- {name: web, version: %q, repository: %q, condition: web.enabled}", version, repository)) +
		prod("web:\n  color: blue") + configMap("x: z"))
}

func renderIn(t *testing.T, files fstest.MapFS, env job.Env, set ...string) *job.Result {
	return Render(t.Context(), source.NewRepo(files, "."), specOf(files, set...), env)
}

// web gives a field of the subchart's ConfigMap.
func web(result *job.Result, key string) *kube.Node {
	if object := kube.NewSet(result.Objects).Find("ConfigMap", "", "web"); object != nil {
		return object.Get("data", key)
	}
	return nil
}

func TestDependenciesComeFromTheUsersRepositories(t *testing.T) {
	url, _ := chartRepository(t)
	for _, tt := range []struct {
		name, repository, version, want string
		fleeting                        bool
	}{
		{"a URL", url + "/", "1.0.0", "1.0.0", false},
		{"an alias", "@team", "2.0.0", "2.0.0", true},
		{"a range", url, "^1.0.0", "1.1.0", true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			result := renderIn(t, dependent(tt.repository, tt.version), job.Env{Downloads: t.TempDir()})
			if got := web(result, "version").String(); got != tt.want || result.Fleeting != tt.fleeting {
				t.Errorf("got version %q, fleeting %t, gaps %v", got, result.Fleeting, result.Gaps)
			}
			if version, color := web(result, "version").At().String(), web(result, "color").At().String(); version != "Chart.yaml:5" || color != "prod.yaml:2" {
				t.Errorf("the fields are at %s and %s", version, color)
			}
		})
	}
}

func TestWhatHelmLocksAndPackagesRendersAlike(t *testing.T) {
	url, _ := chartRepository(t)
	files := dependent(url, "^1.0.0")
	dir := onDisk(t, files)
	runHelm(t, dir, "dependency", "update")
	vendored := mustRender(t, os.DirFS(dir))
	agree(t, dir, specOf(files), vendored)
	lock, err := os.ReadFile(filepath.Join(dir, "Chart.lock"))
	if err != nil || summary(vendored.Findings) != "" {
		t.Fatal(err, vendored.Findings)
	}
	files["Chart.lock"] = &fstest.MapFile{Data: []byte(strings.Replace(string(lock), "1.1.0", "1.0.0", 1))}
	if result := renderIn(t, files, job.Env{}); web(result, "version").String() != "1.0.0" || result.Fleeting {
		t.Errorf("the lock is not followed: %+v", result)
	}
}

func TestDownloadsAreKept(t *testing.T) {
	url, requests := chartRepository(t)
	files, env := dependent(url, "1.0.0"), job.Env{Downloads: t.TempDir(), Offline: true}
	if result := renderIn(t, files, env, "web.enabled=false"); result.Gaps != nil || result.Fleeting {
		t.Errorf("a disabled dependency is missed: %+v", result)
	}
	if result := renderIn(t, files, env); len(result.Gaps) != 1 || len(result.Objects) != 1 || !result.Fleeting || summary(result.Findings) != "" {
		t.Errorf("a missing dependency gives %+v", result)
	}
	if requests.Load() > 0 {
		t.Fatal("the network was used")
	}
	for _, env.Offline = range []bool{false, false, true} {
		if result := renderIn(t, files, env); web(result, "version") == nil || requests.Load() != 2 {
			t.Errorf("after %d requests: %+v", requests.Load(), result)
		}
	}
}

func TestAChartThatNeedsAMissingDependencyIsNobodysFault(t *testing.T) {
	for _, line := range []string{`x: {{ include "web.name" . }}`, `x: web:{{ .Values.web.port }}`} {
		files := dependent("https://charts.example", "1.0.0")
		files["templates/c.yaml"] = tree(configMap(line))["templates/c.yaml"]
		if result := render(t, files); result.Failed == nil || result.Failed.Pos.String() != "Chart.yaml:5" || summary(result.Findings) != "" {
			t.Errorf("%s gives %+v", line, result)
		}
	}
}

func TestASilentHostIsAskedOnce(t *testing.T) {
	helmHome(t)
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		<-r.Context().Done()
	}))
	defer server.Close()
	env := job.Env{Downloads: t.TempDir()}
	for _, version := range []string{"1.0.0", "2.0.0"} {
		if gaps := renderIn(t, dependent(server.URL, version), env).Gaps; len(gaps) != 1 || !strings.Contains(gaps[0].Reason, "does not answer") || requests.Load() != 1 {
			t.Errorf("after %d requests: %v", requests.Load(), gaps)
		}
	}
}

func TestRegistriesTakeTheUsersLogin(t *testing.T) {
	login := filepath.Join(helmHome(t), "login.json")
	server, _ := serve(t, ociserver.New(ociserver.Logger(log.New(io.Discard, "", 0))))
	host := strings.TrimPrefix(server.URL, "http://")
	client, err := registry.NewClient(registry.ClientOptPlainHTTP(), registry.ClientOptBasicAuth("ci", "hunter2"))
	if err != nil {
		t.Fatal(err)
	}
	for _, version := range []string{"1.0.0", "1.1.0"} {
		if _, err := client.Push(packaged(t, version), host+"/team/web:"+version); err != nil {
			t.Fatal(err)
		}
	}
	logIn := func(password string) {
		write(t, login, fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte("ci:"+password))))
	}
	logIn("mistyped")
	if gaps := renderIn(t, dependent("oci://"+host+"/team", "1.0.0"), job.Env{}).Gaps; len(gaps) != 1 || strings.Contains(gaps[0].Reason, "mistyped") {
		t.Errorf("a wrong login gives %v", gaps)
	}
	logIn("hunter2")
	for version, want := range map[string]string{"1.0.0": "1.0.0", "1.x": "1.1.0"} {
		if result := renderIn(t, dependent("oci://"+host+"/team", version), job.Env{}); web(result, "version").String() != want {
			t.Errorf("%s gives %+v", version, result)
		}
	}
}

func TestALocalDependencyNeedNotBeVendored(t *testing.T) {
	files := tree("-- web/Chart.yaml --\napiVersion: v2\nname: web\nversion: 1.0.0\n-- web/templates/web.yaml --\n" + webTemplate)
	for name, f := range dependent("file://../web", "1.x") {
		files["shop/"+name] = f
	}
	result := Render(t.Context(), source.NewRepo(files, "shop"), job.Spec{Dir: "."}, job.Env{Offline: true})
	if got := web(result, "version").At().String(); got != "../web/templates/web.yaml:5" {
		t.Errorf("got %s: %+v", got, result)
	}
}

func TestInflateMergesValuesAsKustomizeDoes(t *testing.T) {
	url, _ := chartRepository(t)
	files := tree(prod("color: blue") + "-- kustomization.yaml --\nvaluesInline:\n  color: green\n")
	entry, _ := kube.Documents(source.FileText("kustomization.yaml", files["kustomization.yaml"].Data))
	for _, tt := range []struct{ merge, file, want string }{
		{"", "prod.yaml", "green kustomization.yaml:2"},
		{"replace", "prod.yaml", "green kustomization.yaml:2"},
		{"merge", "prod.yaml", "blue prod.yaml:1"},
		{"merge", "", "red kustomization.yaml:1"},
	} {
		c := Chart{
			At: entry[0].Pos, Home: "charts", Name: "web", Version: "1.0.0", Repo: url,
			ValuesFile: tt.file, ValuesInline: entry[0].Get("valuesInline"), ValuesMerge: tt.merge,
		}
		color := web(Inflate(t.Context(), source.NewRepo(files, "."), c, job.Env{}), "color")
		if got := color.String() + " " + color.At().String(); got != tt.want {
			t.Errorf("%q with %q: got %q, want %q", tt.merge, tt.file, got, tt.want)
		}
	}
}
