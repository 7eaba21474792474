package kustomize_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
	"github.com/ngxproof/ngxproof/internal/render/job"
	"github.com/ngxproof/ngxproof/internal/render/kustomize"
	"github.com/ngxproof/ngxproof/internal/source"
)

// shop is a base that most cases put an overlay on, in the folder prod.
const shop = `
-- base/kustomization.yaml --
resources: [web.yaml]
configMapGenerator:
  - name: web-conf
    files:
      - default.conf
    literals:
      - MODE=plain
-- base/default.conf --
server {
    listen 8080;
}
-- base/web.yaml --
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {tier: front}
spec:
  replicas: 1
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: nginx
          image: nginx:1.28.0
          args:
            - first
            - second
          env:
            - {name: A, value: a}
            - {name: B, value: b}
      volumes:
        - name: conf
          configMap: {name: web-conf}
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: web}
  ports:
    - port: 80
`

// overlay gives shop with an overlay, from the lines after its resources. They may go on to other files.
func overlay(rest string) string {
	return shop + "-- prod/kustomization.yaml --\nresources: [../base]\n" + strings.TrimPrefix(rest, "\n") + "\n"
}

// A checkout is an archive on disk. Of two files of one name the later counts, and "-> target" makes a link.
type checkout struct {
	dir  string
	repo *source.Repo
}

func write(t testing.TB, archive string) checkout {
	t.Helper()
	dir := t.TempDir()
	for _, f := range txtar.Parse([]byte(archive + "-- .git/HEAD --\n")).Files {
		name := filepath.Join(dir, f.Name)
		err := os.MkdirAll(filepath.Dir(name), 0o755)
		if target, isLink := strings.CutPrefix(string(f.Data), "-> "); err == nil && isLink {
			err = os.Symlink(strings.TrimSpace(target), name)
		} else if err == nil {
			err = os.WriteFile(name, f.Data, 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return open(t, dir)
}

func open(t testing.TB, dir string) checkout {
	t.Helper()
	tree, err := source.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { tree.Close() })
	return checkout{dir, tree.Repo}
}

func (c checkout) render(t testing.TB, dir string) *job.Result {
	return kustomize.Render(t.Context(), c.repo, job.Spec{Kind: job.Kustomize, Dir: dir}, job.Env{Offline: true})
}

func (c checkout) mustRender(t testing.TB, dir string) *job.Result {
	t.Helper()
	result := c.render(t, dir)
	if result.Failed != nil {
		t.Fatalf("%s: %s", result.Failed.Pos, result.Failed.Reason)
	}
	return result
}

// referee runs the real kustomize build.
func (c checkout) referee(t testing.TB, dir string, flags ...string) ([]*kube.Object, error) {
	t.Helper()
	args := slices.Concat([]string{"build", "--load-restrictor=LoadRestrictionsNone", filepath.Join(c.dir, dir)}, flags)
	output, err := exec.CommandContext(t.Context(), nginxtest.Program(t, "kustomize"), args...).Output()
	objects, _ := kube.Parse(source.FileText("output", output))
	return objects, err
}

func (c checkout) agree(t *testing.T, dir string, flags ...string) *job.Result {
	t.Helper()
	result := c.mustRender(t, dir)
	want, err := c.referee(t, dir, flags...)
	if err != nil || len(want) != len(result.Objects) {
		t.Fatalf("%d objects, and kustomize gives %d (%v)", len(result.Objects), len(want), err)
	}
	for i, o := range result.Objects {
		if !kube.Equal(o.Node, want[i].Node) {
			t.Errorf("object %d is\n%v\nand kustomize gives\n%v", i, o.Plain(), want[i].Plain())
		}
		o.Walk(func(n *kube.Node) {
			if c.line(n.Pos) == "" {
				t.Errorf("%s: the field %q is at %s, which is no line", o.ID(), n.Key, n.Pos)
			}
		})
	}
	return result
}

// line gives "file: text" for a place, or "".
func (c checkout) line(at source.Pos) string {
	data, _ := fs.ReadFile(c.repo, at.File)
	if lines := strings.Split(string(data), "\n"); at.Line >= 1 && at.Line <= len(lines) {
		return at.File + ": " + strings.TrimSpace(lines[at.Line-1])
	}
	return ""
}

// find follows a path such as "Deployment spec replicas" or "Service spec ports 0" to a field.
func find(result *job.Result, path string) *kube.Node {
	parts := strings.Fields(strings.ReplaceAll(path, "POD", "spec template spec"))
	objects := kube.NewSet(result.Objects).OfKind(parts[0])
	if len(objects) == 0 {
		return nil
	}
	n := objects[0].Node
	for _, part := range parts[1:] {
		if i := int(part[0] - '0'); n.Is(kube.List) && i < len(n.Children) {
			n = n.Children[i]
		} else {
			n = n.Get(part)
		}
	}
	return n
}
