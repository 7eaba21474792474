package docker

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/container"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
	"github.com/ngxproof/ngxproof/internal/source"
)

type files = nginxtest.Files

const (
	site     = "server { listen 8080; }\n"
	from     = "FROM nginx:1.28.0\n"
	copySite = "COPY site.conf /etc/nginx/conf.d/default.conf\n"
	web      = "services:\n  web:\n    image: nginx:1.28.0\n"
)

func find(tree files) (*source.Repo, []Spec) {
	repo := source.NewRepo(tree.FS(), ".")
	return repo, Find(repo, slices.Sorted(maps.Keys(tree)))
}

// loadOnly loads the one Spec of a tree.
func loadOnly(t *testing.T, tree files) Result {
	t.Helper()
	repo, specs := find(tree)
	if len(specs) != 1 {
		t.Fatalf("found %+v", specs)
	}
	return Load(t.Context(), repo, specs[0], dialect.Options{})
}

// facts spells out a container, one fact a line. "?" is unknown.
func facts(t *testing.T, result Result) []string {
	t.Helper()
	if len(result.Instances) != 1 {
		t.Fatalf("got %+v", result)
	}
	spec := result.Instances[0].Container.Spec
	all := []string{"image " + spec.Image.Text, "user " + spec.User.Text, fmt.Sprintf("command %q %q", texts(spec.Entrypoint), texts(spec.Args))}
	addFiles := func(dir string, files map[string]container.File) {
		for name, f := range files {
			from := "?"
			if !f.Unknown {
				from = f.Start.String()
			}
			all = append(all, strings.TrimSuffix(dir+name, "/.")+" from "+from)
		}
	}
	for _, v := range spec.Env {
		if v.Unknown {
			v.Text = "?"
		}
		all = append(all, v.Name+"="+v.Text, v.Name+" at "+v.Pos.String())
	}
	for _, layer := range spec.Layers {
		addFiles("", layer.Files)
		for _, name := range layer.Unknown {
			all = append(all, "more in "+name)
		}
		all = append(all, "run "+layer.Run)
	}
	for _, m := range spec.Mounts {
		if addFiles(m.At.Text+"/", m.Files); m.Unknown {
			all = append(all, "more in "+m.At.Text)
		}
		all = append(all, fmt.Sprintf("mount %s read-only %t", m.At.Text, m.ReadOnly))
	}
	for _, f := range result.Findings {
		all = append(all, fmt.Sprint(f.Severity, " ", f.Rule, " ", f.Pos))
	}
	if len(result.Findings) == 0 {
		all = append(all, "no findings")
	}
	return all
}

func texts(words []container.Word) []string {
	var all []string
	for _, w := range words {
		all = append(all, w.Text)
	}
	return all
}

// A row names facts that hold or, after "not ", that do not.
type row struct {
	name string
	tree files
	want []string
}

func run(t *testing.T, rows []row) {
	t.Helper()
	for _, row := range rows {
		t.Run(row.name, func(t *testing.T) {
			got := facts(t, loadOnly(t, row.tree))
			for _, want := range row.want {
				if fact, absent := strings.CutPrefix(want, "not "); slices.Contains(got, fact) == absent {
					t.Errorf("want %q, got\n%s", want, strings.Join(got, "\n"))
				}
			}
		})
	}
}

func TestFind(t *testing.T) {
	const built = "services:\n  web: {build: .}\n"
	for _, tc := range []struct {
		name string
		tree files
		want string
	}{
		{"other programs are passed over", files{"Dockerfile": "# not nginx\nFROM node", "compose.yaml": built}, ""},
		{"Dockerfiles have many names", files{"Containerfile": from, "a.dockerfile": from, "Dockerfile.prod": from, "Dockerfile.j2": from, "dockerfile.go": from}, "Containerfile Dockerfile.prod a.dockerfile"},
		{"a built Dockerfile is part of its project", files{"Dockerfile": from, "compose.yaml": built}, "compose.yaml"},
		{"unless that stops at an earlier stage", files{"Dockerfile": "FROM node AS dev\n" + from, "compose.yaml": "services:\n  web: {build: {target: dev}}\n"}, "Dockerfile compose.yaml"},
		{"an override is read unasked", files{"docker-compose.yml": web, "docker-compose.override.yml": "services: {web: {user: a}}"}, "docker-compose.yml+docker-compose.override.yml"},
		{"a variant goes on top", files{"compose.yaml": web, "compose.prod.yaml": "services: {web: {user: a}}"}, "compose.yaml+compose.prod.yaml compose.yaml"},
		{"a whole variant stands alone", files{"compose.yaml": web, "compose.prod.yaml": web}, "compose.prod.yaml compose.yaml"},
		{"an included file is a part", files{"compose.yaml": "include: [web/compose.yaml]", "web/compose.yaml": web}, "compose.yaml"},
		{"a broken file is found", files{"compose.yaml": web + "\tuser: a"}, "compose.yaml"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, specs := find(tc.tree)
			var got []string
			for _, spec := range specs {
				got = append(got, strings.Join(spec.Files, "+"))
			}
			if got := strings.Join(got, " "); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestWhatDockerRefusesIsAFindingAtItsLine(t *testing.T) {
	for _, tc := range []struct {
		name string
		tree files
		at   string
	}{
		{"a lost backslash", files{"Dockerfile": from + "RUN a\n  && b\n"}, "Dockerfile:3"},
		{"an open here-document", files{"Dockerfile": from + "COPY <<EOF /a\n"}, "Dockerfile:2"},
		{"UTF-16", files{"Dockerfile": "\xff\xfe" + strings.Join(strings.Split(from, ""), "\x00")}, "Dockerfile:1"},
		{"lone carriage returns", files{"Dockerfile": "# web\rFROM nginx\r"}, "Dockerfile:1"},
		{"those in .env", files{"compose.yaml": web, ".env": "A=1\rB=2\r"}, ".env:1"},
		{"a comment after FROM", files{"Dockerfile": "FROM nginx # stable\n"}, "Dockerfile:1"},
		{"a Compose file in UTF-16 with no mark", files{"compose.yaml": strings.Join(strings.Split(web, ""), "\x00")}, "compose.yaml:1"},
		{"a repeated key", files{"compose.yaml": web + "    image: a\n"}, "compose.yaml:4"},
		{"an open variable", files{"compose.yaml": web + "    user: ${A\n"}, "compose.yaml:4"},
		{"a service that extends itself", files{"compose.yaml": web + "    extends: web\n"}, "compose.yaml:4"},
		{"a file that includes itself", files{"compose.yaml": web + "include: [compose.yaml]\n"}, "compose.yaml:1"},
		{"a stage that is not there", files{"Dockerfile": "FROM a\n", "compose.yaml": web + "    build: {target: prod}\n"}, "compose.yaml:4"},
		{"a line of .env, which is not quoted", files{"compose.yaml": web, ".env": "A=1\nhunter2 ?\n"}, ".env:2"},
		{"variables that explode", files{"compose.yaml": web, ".env": "A=x\n" + strings.Repeat("A=$A$A\n", 60)}, ".env:16"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			got := loadOnly(t, tc.tree)
			if got.Failed == nil || len(got.Findings) != 1 || got.Findings[0].String() != tc.at || strings.Contains(got.Failed.Reason, "hunter2") {
				t.Errorf("got %+v, want a failure at %s", got.Findings, tc.at)
			}
		})
	}
}

func TestUsedNamesTheConfigsAndTheDockerfile(t *testing.T) {
	got := loadOnly(t, files{"compose.yaml": "services: {web: {build: web}}", "web/Dockerfile": from + copySite + "COPY . /srv", "web/site.conf": site, "web/a.txt": ""}).Used
	if want := []string{"web/Dockerfile", "web/site.conf"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// countingFS counts the files that are opened.
type countingFS struct {
	fs.FS
	opened int
}

func (c *countingFS) Open(name string) (fs.File, error) {
	c.opened++
	return c.FS.Open(name)
}

func TestALargeStaticFolderIsNotRead(t *testing.T) {
	tree := files{"Dockerfile": from + "COPY www /usr/share/nginx/html\n"}
	for i := range 3 * maxEntries {
		tree[fmt.Sprintf("www/%d/%d.html", i%6, i)] = ""
	}
	counted := &countingFS{FS: tree.FS()}
	got := facts(t, Load(t.Context(), source.NewRepo(counted, "."), Spec{Kind: Dockerfile, Files: []string{"Dockerfile"}}, dialect.Options{}))
	if !slices.Contains(got, "more in /usr/share/nginx/html/5") || counted.opened > 50 {
		t.Errorf("opened %d files, for %d facts", counted.opened, len(got))
	}
}

func FuzzLoad(f *testing.F) {
	f.Add("ARG A=1\n"+from+"ENV B=$A\nCOPY --from=0 <<EOF /etc/nginx/a.conf\n$uri\nEOF\nRUN [\"a\"]\nEXPOSE 1-2/udp\nCMD a",
		web+"    build: .\n    volumes: ['./a:/b:ro']\n    ports: ['1:2']\n    command: a '$B'\n    extends: {file: a, service: b}", "A=${B:-c}")
	f.Fuzz(func(t *testing.T, dockerfile, compose, env string) {
		repo, specs := find(files{"Dockerfile": dockerfile, "compose.yaml": compose, ".env": env})
		for _, spec := range append(specs, Spec{Kind: Dockerfile, Files: []string{"Dockerfile"}}) {
			if got := Load(t.Context(), repo, spec, dialect.Options{}); got.Failed != nil && len(got.Instances) > 0 {
				t.Errorf("%s has failed, and has instances", spec.Name)
			}
		}
	})
}
