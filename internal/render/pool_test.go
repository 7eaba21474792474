package render

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ngxproof/ngxproof/internal/cache"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
	"github.com/ngxproof/ngxproof/internal/render/job"
	"github.com/ngxproof/ngxproof/internal/source"
)

func TestMain(m *testing.M) {
	Init()
	os.Exit(m.Run())
}

func configMap(name, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\ndata:\n  key: %q\n", name, value)
}

func chart(template string) nginxtest.Files {
	return nginxtest.Files{"Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n", "templates/a.yaml": template}
}

func newPool(t *testing.T, limits Limits, store *cache.Store) *Pool {
	pool := NewPool(job.Env{Offline: true}, limits, store)
	t.Cleanup(pool.Close)
	return pool
}

func plain(r *job.Result) (objects []any) {
	for _, o := range r.Objects {
		objects = append(objects, o.Plain())
	}
	return objects
}

func TestTheCacheNeverChangesAResult(t *testing.T) {
	files := chart(configMap("a", "{{ .Values.v }}{{ (.Files.Glob `files/*`).AsConfig | sha256sum }}"))
	files["overlay/kustomization.yaml"] = "resources: [../base]\n"
	files["base/kustomization.yaml"] = "resources: [a.yaml, b.yaml]\n"
	edits := map[string]func(string) string{
		"values.yaml":      func(v string) string { return "v: " + v },
		"files/one":        func(v string) string { return v },
		"files/two":        func(v string) string { return v },
		".helmignore":      func(v string) string { return "files/" + v },
		"templates/b.yaml": func(v string) string { return configMap("b", v) },
		"base/a.yaml":      func(v string) string { return configMap("a", v) },
		"base/b.yaml":      func(v string) string { return configMap("b", v) },
	}
	names := slices.Sorted(maps.Keys(edits))
	pool, random := newPool(t, DefaultLimits, cache.Open(t.TempDir())), rand.New(rand.NewPCG(1, 2))
	for round := range 80 {
		if name := names[random.IntN(len(names))]; random.IntN(4) == 0 {
			delete(files, name)
		} else {
			files[name] = edits[name]([]string{"one", "two"}[random.IntN(2)])
		}
		for dir, spec := range map[string]job.Spec{".": {Kind: job.Helm, Dir: "."}, "overlay": {Kind: job.Kustomize, Dir: "."}} {
			repo := source.NewRepo(files.FS(), dir)
			want := InProcess(repo, job.Env{Offline: true})(t.Context(), spec)
			for range 2 {
				got := pool.For(repo)(t.Context(), spec)
				if !reflect.DeepEqual(plain(got), plain(want)) || !reflect.DeepEqual(got.Failed, want.Failed) || len(got.Findings) != len(want.Findings) {
					t.Fatalf("round %d, %s: got %v, %v; want %v, %v", round, spec.Kind, plain(got), got.Failed, plain(want), want.Failed)
				}
			}
		}
	}
}

func TestACachedRenderNeedsNoWorker(t *testing.T) {
	store, spec := cache.Open(t.TempDir()), job.Spec{Kind: job.Helm, Dir: "."}
	repo := source.NewRepo(chart(configMap("a", "b")).FS(), ".")
	newPool(t, DefaultLimits, store).For(repo)(t.Context(), spec)
	// With no time to wait, a worker could not answer.
	if got := newPool(t, Limits{}, store).For(repo)(t.Context(), spec); len(got.Objects) != 1 {
		t.Errorf("got %v", got.Failed)
	}
}

func TestARenderPastALimitFailsAndTheNextGoesOn(t *testing.T) {
	for _, tt := range []struct {
		name, template, want string
		processor            time.Duration
	}{
		{"an endless loop", "{{ range until 9999 }}{{ range until 9999 }}{{ range until 9999 }}{{ end }}{{ end }}{{ end }}", "computes for more than 1s", time.Second},
		{"a string of gigabytes", `{{ repeat 2000000000 "ab" }}`, "more than 2048 MiB", time.Minute},
	} {
		t.Run(tt.name, func(t *testing.T) {
			pool := newPool(t, Limits{Processor: tt.processor, Wait: 5 * time.Minute, Memory: DefaultLimits.Memory}, nil)
			got := pool.For(source.NewRepo(chart(tt.template).FS(), "."))(t.Context(), job.Spec{Kind: job.Helm, Dir: "."})
			if got.Failed == nil || !strings.Contains(got.Failed.Reason, tt.want) || !finding.HasError(got.Findings) {
				t.Errorf("got %v, %v", got.Failed, got.Findings)
			}
			if next := pool.For(source.NewRepo(chart(configMap("a", "b")).FS(), "."))(t.Context(), job.Spec{Kind: job.Helm, Dir: "."}); len(next.Objects) != 1 {
				t.Errorf("the next render gives %v", next.Failed)
			}
		})
	}
}

func TestAnInterruptedRenderIsNoFaultOfTheSource(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	got := newPool(t, DefaultLimits, nil).For(source.NewRepo(chart("").FS(), "."))(ctx, job.Spec{Kind: job.Helm, Dir: "."})
	if got.Failed == nil || len(got.Findings) > 0 {
		t.Errorf("got %v, %v", got.Failed, got.Findings)
	}
}

func TestAWorkerSeesTheFilesOfItsParent(t *testing.T) {
	repo := source.NewRepo(nginxtest.Files{"a/b/one": "1", "a/two": "22", "three": ""}.FS(), "a/b")
	var remote fs.FS = remoteFS{dir: repo.Dir(), ask: func(q question) answer { return q.ask(repo) }}
	if err := fstest.TestFS(remote, "a/b/one", "a/two", "three"); err != nil {
		t.Error(err)
	}
}
