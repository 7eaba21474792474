package helm

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/tools/txtar"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
	"github.com/ngxproof/ngxproof/internal/render/job"
	"github.com/ngxproof/ngxproof/internal/source"
)

const kubeVersion = "1.34.0"

// tree reads a txtar archive, and adds a Chart.yaml if it has none at the top.
func tree(archive string) fstest.MapFS {
	files := fstest.MapFS{chartFile: {Data: []byte("apiVersion: v2\nname: shop\nversion: 1.0.0\n")}}
	for _, f := range txtar.Parse([]byte(archive)).Files {
		files[f.Name] = &fstest.MapFile{Data: f.Data}
	}
	return files
}

// specOf gives prod.yaml to the chart at the top, if there is such a file.
func specOf(files fs.FS, set ...string) job.Spec {
	spec := job.Spec{Kind: job.Helm, Dir: ".", KubeVersion: kubeVersion, Set: set}
	if _, err := fs.Stat(files, "prod.yaml"); err == nil {
		spec.Values = []job.Values{{Name: "prod.yaml"}}
	}
	return spec
}

func render(t testing.TB, files fs.FS, set ...string) *job.Result {
	return Render(t.Context(), source.NewRepo(files, "."), specOf(files, set...), job.Env{Offline: true})
}

func mustRender(t testing.TB, files fs.FS, set ...string) *job.Result {
	t.Helper()
	result := render(t, files, set...)
	if result.Failed != nil {
		t.Fatalf("%s: %s", result.Failed.Pos, result.Failed.Reason)
	}
	return result
}

func onDisk(t *testing.T, files fs.FS) string {
	dir := t.TempDir()
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	return dir
}

// runHelm runs the real helm in a folder.
func runHelm(t *testing.T, dir string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), nginxtest.Program(t, "helm"), args...)
	command.Dir, command.Stderr = dir, &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("helm %s: %v\n%s", args[0], err, &stderr)
	}
	return out
}

// agree holds a result to helm template.
func agree(t *testing.T, dir string, spec job.Spec, result *job.Result) {
	t.Helper()
	args := []string{"template", spec.Dir, "--kube-version", spec.KubeVersion, "--namespace", "default"}
	for _, file := range spec.Values {
		args = append(args, "-f", file.Name)
	}
	for _, set := range spec.Set {
		args = append(args, "--set", set)
	}
	want, _ := kube.Parse(source.FileText("helm", runHelm(t, dir, args...)))
	if len(want) != len(result.Objects) || len(want) == 0 {
		t.Fatalf("helm gives %d objects, and we %d: %+v", len(want), len(result.Objects), result.Failed)
	}
	for i, object := range result.Objects {
		if at := difference(object.Node, want[i].Node); at != nil {
			t.Errorf("%s differs from helm's %s at %s, %s: %q", object.ID(), want[i].ID(), at.Pos, at.Key, at.Value)
		}
	}
}

// difference gives the first of our fields that is not volatile, and differs.
func difference(ours, theirs *kube.Node) *kube.Node {
	if ours.Volatile {
		return nil
	} else if ours.Key != theirs.Key || ours.Type != theirs.Type || ours.Value != theirs.Value || len(ours.Children) != len(theirs.Children) {
		return ours
	}
	for i, child := range ours.Children {
		if at := difference(child, theirs.Children[i]); at != nil {
			return at
		}
	}
	return nil
}

func readFixture(t testing.TB, name string) fstest.MapFS {
	data, err := os.ReadFile("testdata/" + name + ".txtar")
	if err != nil {
		t.Fatal(err)
	}
	return tree(string(data))
}

func TestObjectsAreThoseOfHelmTemplate(t *testing.T) {
	for name, set := range map[string][]string{
		"umbrella": {"replicas=7,tags.extra=true", "global.domain=set.example", "list[1]=b"},
		"origins":  nil,
		"volatile": nil,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			files := readFixture(t, name)
			agree(t, onDisk(t, files), specOf(files, set...), mustRender(t, files, set...))
		})
	}
}

func TestFilesAsWindowsSavesThem(t *testing.T) {
	files := readFixture(t, "origins")
	for _, f := range files {
		f.Data = append([]byte("\ufeff"), bytes.ReplaceAll(f.Data, []byte("\n"), []byte("\r\n"))...)
	}
	result := mustRender(t, files)
	checkOrigins(t, files, result)
	agree(t, onDisk(t, files), specOf(files), result)
}

func TestAFileThatIsSavedWronglyIsRefusedByName(t *testing.T) {
	const wide = "\xff\xfea\x00:\x00 \x001\x00\r\x00\n\x00"
	for _, c := range []struct{ file, data, want, cause string }{
		{"prod.yaml", wide, "error invalid-yaml prod.yaml:1", "UTF-16"},
		{"prod.yaml", "# a\na:\u00a01\n", "error invalid-yaml prod.yaml:2", "no-break space"},
		{"templates/_a.tpl", wide, "error render-failed templates/_a.tpl:1", "UTF-16"},
	} {
		files := tree(configMap("x: z"))
		files[c.file] = &fstest.MapFile{Data: []byte(c.data)}
		if result := render(t, files); summary(result.Findings) != c.want || !strings.Contains(result.Failed.Reason, c.cause) {
			t.Errorf("%s with %q: got %+v", c.file, c.data, result)
		}
	}
}

func TestDefinitionsAreNotObjects(t *testing.T) {
	result := mustRender(t, readFixture(t, "umbrella"))
	if len(result.Definitions) != 1 || result.Definitions[0].Pos.File != "crds/widget.yaml" || kube.NewSet(result.Objects).OfKind("CustomResourceDefinition") != nil {
		t.Errorf("got the definitions %v", result.Definitions)
	}
}

func TestReleaseAndNamespace(t *testing.T) {
	files := tree(configMap(`a: {{ .Release.Name }}.{{ .Release.Namespace }}`))
	plain := mustRender(t, files).Objects[0]
	named := Render(t.Context(), source.NewRepo(files, "."), job.Spec{Dir: ".", Release: "web", Namespace: "shop"}, job.Env{}).Objects[0]
	got := []string{plain.Get("data", "a").Value, plain.Namespace(), named.Get("data", "a").Value, named.Namespace()}
	if want := []string{"release-name.default", "", "web.shop", "shop"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// configMap gives a template whose data has some lines, from line 5 on.
func configMap(lines ...string) string {
	return "-- templates/c.yaml --\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n  " + strings.Join(lines, "\n  ") + "\n"
}

// summary gives the findings of some rules, or of all but the advice, as "severity rule file:line".
func summary(findings []finding.Finding, rules ...string) string {
	var lines []string
	for _, f := range findings {
		if slices.Contains(rules, f.Rule) || f.Severity != finding.Info {
			lines = append(lines, fmt.Sprintf("%s %s %s", f.Severity, f.Rule, f.Pos))
		}
	}
	return strings.Join(lines, ", ")
}

func BenchmarkRender(b *testing.B) {
	files := readFixture(b, "origins")
	for b.Loop() {
		mustRender(b, files)
	}
}
