package container

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/validate"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A part adds to a Spec. Each kind has a file of its own name for its position, and a file that it supplies
// is at the last element of its path.
type part func(*Spec)

func at(file string) source.Pos { return source.Pos{File: file, Line: 1} }

func specOf(parts ...part) Spec {
	spec := Spec{Image: Word{Text: "nginx:1.28.0", Pos: at("image")}}
	for _, p := range parts {
		p(&spec)
	}
	return spec
}

func from(image string) part { return func(s *Spec) { s.Image.Text = image } }
func user(name string) part  { return func(s *Spec) { s.User = Word{Text: name, Pos: at("user")} } }
func readOnly(s *Spec)       { s.ReadOnlyRoot = at("readonly") }
func unseenEnv(s *Spec)      { s.UnseenEnv = at("unseen") }

func env(pairs ...string) part {
	return func(s *Spec) {
		for _, pair := range pairs {
			name, text, known := strings.Cut(pair, "=")
			name, secret := strings.CutPrefix(name, "secret ")
			s.Env = append(s.Env, Variable{Name: name, Word: Word{Text: text, Pos: at("env")}, Unknown: !known, Secret: secret})
		}
	}
}

func words(texts []string) []Word {
	out := []Word{}
	for _, text := range texts {
		out = append(out, Word{Text: text, Pos: at("command"), Origin: &source.Text{Start: at("command")}})
	}
	return out
}

func command(texts ...string) part { return func(s *Spec) { s.Entrypoint = words(texts) } }
func args(texts ...string) part    { return func(s *Spec) { s.Args = words(texts) } }

const serve = "exec nginx -g 'daemon off;'"

// script runs some lines, and then nginx.
func script(lines string) part { return command("sh", "-c", lines+"\n"+serve) }

func filesOf(pairs []string) map[string]File {
	files := map[string]File{}
	for pair := range slices.Chunk(pairs, 2) {
		name := path.Base(pair[0])
		files[pair[0]] = File{Text: source.FileText(name, []byte(pair[1])), Pos: at("key " + name)}
	}
	return files
}

func mountOf(m Mount, name string) part {
	m.At = Word{Text: name, Pos: at("mount " + path.Base(name))}
	return func(s *Spec) { s.Mounts = append(s.Mounts, m) }
}

// mount is a read-only folder of names and contents, and mountFile a single file.
func mount(name string, pairs ...string) part {
	return mountOf(Mount{Files: filesOf(pairs), ReadOnly: true}, name)
}

func mountFile(name, data string) part {
	return mountOf(Mount{Files: map[string]File{".": filesOf([]string{name, data})[name]}, ReadOnly: true}, name)
}

func scratch(name, subPath string) part {
	return mountOf(Mount{Volume: "scratch", SubPath: subPath}, name)
}

func copied(pairs ...string) part {
	return func(s *Spec) { s.Layers = append(s.Layers, Layer{Pos: at("copy"), Files: filesOf(pairs)}) }
}

func run(lines string) part {
	return func(s *Spec) { s.Layers = append(s.Layers, Layer{Pos: at("run"), Run: lines}) }
}

func initial(parts ...part) part {
	return func(s *Spec) { s.Init = append(s.Init, specOf(parts...)) }
}

func template(text string) part { return mount(templateFolder, "default.conf.template", text) }

// A startCase is a container and all that is reported about it.
type startCase struct {
	name string
	spec []part
	// want has "position severity rule: part of the message" for each finding, those of validation included.
	want []string
	// gaps has the position of each Gap.
	gaps []string
	// files has what some files of the container must contain.
	files map[string]string
}

func runCases(t *testing.T, cases []startCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			s := Start(specOf(c.spec...))
			if s == nil {
				t.Fatal("the container runs no nginx")
			}
			got := describe(s)
			if !slices.EqualFunc(got, c.want, func(got, want string) bool {
				head, message, _ := strings.Cut(want, ": ")
				return strings.HasPrefix(got, head+":") && strings.Contains(got, message)
			}) {
				t.Errorf("got findings\n\t%s\nwant\n\t%s", strings.Join(got, "\n\t"), strings.Join(c.want, "\n\t"))
			}
			if !slices.EqualFunc(s.Gaps, c.gaps, func(g Gap, want string) bool { return g.Pos.String() == want }) {
				t.Errorf("got gaps %q, want them at %q", reasons(s), c.gaps)
			}
			for _, name := range slices.Sorted(maps.Keys(c.files)) {
				if data, err := fs.ReadFile(s.Config.Files.FS, name[1:]); err != nil || !strings.Contains(string(data), c.files[name]) {
					t.Errorf("%s holds %q (%v), want %q in it", name, data, err, c.files[name])
				}
			}
		})
	}
}

func describe(s *Started) []string {
	var lines []string
	for _, f := range findingsOf(s) {
		lines = append(lines, fmt.Sprintf("%s %s %s: %s; %s", f.Pos, f.Severity, f.Rule, f.Message, f.Fix))
	}
	return lines
}

func findingsOf(s *Started) []finding.Finding {
	return s.Explain(slices.Concat(s.Findings, s.Faults, validate.Config(s.Config, cmp.Or(s.Version, catalog.Newest))))
}

func reasons(s *Started) []string {
	var lines []string
	for _, g := range s.Gaps {
		lines = append(lines, g.Pos.String()+" "+g.Reason)
	}
	return lines
}

const (
	defaultConf = "/etc/nginx/conf.d/default.conf"
	site        = "server {\n    listen 8080;\n}\n"
	proxy       = "server {\n    location / {\n        proxy_pass http://${BACKEND};\n        proxy_set_header Host $host;\n    }\n}\n"
	mainFile    = "events {}\nhttp {\n    include mime.types;\n    include conf.d/*.conf;\n}\n"
)
