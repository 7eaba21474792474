package docker

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/container"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
	"github.com/ngxproof/ngxproof/internal/source"
)

// withWeb gives a project whose service has more lines.
func withWeb(lines string, more files) files {
	tree := files{"compose.yaml": web + "    " + lines + "\n", "site.conf": site}
	maps.Copy(tree, more)
	return tree
}

func TestCompose(t *testing.T) {
	const (
		target  = "/etc/nginx/conf.d/default.conf"
		mounted = target + " from site.conf:1"
		config  = "configs: [{source: site, target: " + target + "}]\nconfigs:\n  site:\n    "
	)
	run(t, []row{
		{"a short mount", withWeb("volumes: ['${PWD}/site.conf:"+target+":ro,z']", nil), []string{mounted, "mount " + target + " read-only true"}},
		{"a config from a file", withWeb(config+"file: site.conf", nil), []string{mounted}},
		{"a config with content", withWeb(config+"content: |\n      server { return 200 $$host; }", nil), []string{target + " from compose.yaml:8", "no findings"}},
		{"what the host has is unknown", withWeb("volumes: [/etc/certs:/certs, 'data:/data', '${DIR}/a.conf:"+target+"']", nil), []string{"more in /certs", "more in /data", target + " from ?", "no findings"}},
		{"another service may write to a folder", withWeb("volumes: [./c:/c]\n  gen: {image: gen, volumes: ['./c:/out']}", files{"c/a": ""}), []string{"more in /c"}},
		{"a file that has an example is made first", withWeb("volumes: [./a.conf:"+target+"]", files{"a.conf.example": site}), []string{"no findings"}},
		{"a misspelt folder", withWeb("volumes: [./ngnix/conf.d:/etc/nginx/conf.d]", files{"nginx/conf.d/a.conf": site}), []string{"error missing-docker-source compose.yaml:4"}},
		{"only the deploying shell sets these", withWeb("environment: [A, 'B=x$SHELL', 'C=${D:?needed}', 'E=${F:-}']", nil), []string{"A=?", "B=?", "C=?", "E=?"}},
		{"a variable is set where its value is", withWeb("environment: {A: $B}", files{".env": "# b\r\nB=1\r\n"}), []string{"A=1", "A at .env:2", "not B=1"}},
		{"a command's variable is Compose's", withWeb("environment: {P: 1}\n    command: sh -c 'echo $P; nginx'", nil), []string{"error unescaped-docker-variable compose.yaml:5"}},
		{"a build has arguments and a target", withWeb("build: {dockerfile: d/Dockerfile, target: a, args: [V=1.22]}\n    environment: {E: 2}", files{"d/Dockerfile": "ARG V\nFROM nginx:$V AS a\nENV E=1 F=1\n" + copySite}), []string{"image nginx:1.22", mounted, "E=2", "F=1"}},
		{"an entrypoint drops the image's command", withWeb("build: .\n    entrypoint: nginx", files{"Dockerfile": from + "CMD x"}), []string{`command ["nginx"] []`}},
	})
}

func TestGivenVariablesWinOverTheEnvFile(t *testing.T) {
	repo, specs := find(withWeb("user: $U", files{".env": "U=1"}))
	given := dialect.Options{Variables: []container.Variable{{Name: "U", Word: container.Word{Text: "2"}}}}
	if got := Load(t.Context(), repo, specs[0], given).Instances[0].Container.Spec.User.Text; got != "2" {
		t.Errorf("the user is %q", got)
	}
}

// A reading is what is compared of a service.
type reading struct {
	Image, User         string
	Entrypoint, Command []string
	Environment         map[string]string
	// Mounts gives the source and "ro" by target, and Ports the published port by the container's.
	Mounts, Ports map[string]string
}

func TestReadingAgreesWithCompose(t *testing.T) {
	program := nginxtest.Program(t, "docker-compose")
	for name, tree := range map[string]files{
		"variables": withWeb(`env_file: [a.env, {path: b.env}]
    user: "${U:-7}:${G-8}"
    command: nginx -g 'daemon off;' "$$A ${B:+set}"
    environment: {GZIP: on, N: 010, F: 1.50, T: true, B: , NESTED: "${X:-${B}}", OWN: own}`, files{
			".env":  "\ufeffexport B=b # note\r\nC='$B'\r\nG=\r\n",
			"a.env": "A=\"x\\ny\"\nOWN=lost\nD=$B$C\nE=1\nH=${E}${NO:-2}\n", "b.env": "E: 2\nI=$H\n",
		}),
		"override": withWeb(`volumes: [./site.conf:/a, "./site.conf:/b:ro"]
    ports: ["80:8080"]
    command: [a, no]
    user: a
    environment: [A=1, B=1]`, files{"compose.override.yaml": `services:
  web:
    volumes: [{type: bind, source: c/../d, target: /a, read_only: true}]
    ports: ["127.0.0.1:81-82:91-92", {target: 93, published: "83"}, "[::1]:84:94", 95]
    command: [nginx, -e, off]
    user: !reset null
    environment: {B: 2}`}),
		"tags": withWeb("ports: ['80:80']\n    volumes: [./site.conf:/a]", files{"compose.override.yaml": "services:\n  web:\n    ports: !override ['81:81']\n    volumes: !reset []\n"}),
		"extends": withWeb("extends: {file: lib/base.yaml, service: b}\n    environment: {B: 2}", files{"lib/base.yaml": `x-all: &all {environment: {A: yes, B: 1}}
services:
  a: {<<: *all, image: a, volumes: ["./x:/x"], entrypoint: nginx -q}
  b: {extends: a, user: b}`}),
		"include": {"compose.yaml": "include: [web/compose.yaml]", "web/compose.yaml": web + "    user: $U\n    volumes: [../a:/a, ./b:/b]", "web/.env": "U=1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, err := filepath.EvalSymlinks(t.TempDir())
			if err == nil {
				err = os.CopyFS(dir, tree.FS())
			}
			if err != nil {
				t.Fatal(err)
			}
			repo, specs := find(tree)
			if got, want := ourReading(t, repo, specs[0])["web"], composeReading(t, program, dir, specs[0])["web"]; !reflect.DeepEqual(got, want) || want.Image == "" {
				t.Errorf("got  %+v\nwant %+v", got, want)
			}
		})
	}
}

func ourReading(t *testing.T, repo *source.Repo, spec Spec) map[string]reading {
	t.Helper()
	all := map[string]reading{}
	for _, in := range Load(t.Context(), repo, spec, dialect.Options{}).Instances {
		s := in.Container.Spec
		r := reading{s.Image.Text, s.User.Text, texts(s.Entrypoint), texts(s.Args), map[string]string{}, map[string]string{}, map[string]string{}}
		for _, v := range s.Env {
			r.Environment[v.Name] = v.Text
		}
		for _, m := range s.Mounts {
			r.Mounts[m.At.Text] = m.Source + " " + strconv.FormatBool(m.ReadOnly)
		}
		for _, port := range in.Published {
			r.Ports[strconv.Itoa(port.Inner)] = strings.TrimPrefix(strconv.Itoa(port.Outer), "0")
		}
		all[in.Name] = r
	}
	return all
}

func composeReading(t *testing.T, program, dir string, spec Spec) map[string]reading {
	t.Helper()
	args := []string{"--project-name", "test"}
	for _, name := range spec.Files {
		args = append(args, "--file", name)
	}
	cmd := exec.CommandContext(t.Context(), program, append(args, "config", "--format", "json")...)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + t.TempDir()}
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %s", cmd, err)
	}
	var project struct {
		Services map[string]struct {
			reading
			Volumes []struct {
				Source, Target string
				ReadOnly       bool `json:"read_only"`
			}
			Ports []struct {
				Target    int
				Published string
			}
		}
	}
	if err := json.Unmarshal([]byte(strings.ReplaceAll(string(out), "$$", "$")), &project); err != nil { // It prints a file to be read again.
		t.Fatal(err)
	}
	all := map[string]reading{}
	for name, s := range project.Services {
		r := reading{s.Image, s.User, s.Entrypoint, s.Command, map[string]string{}, map[string]string{}, map[string]string{}}
		maps.Copy(r.Environment, s.Environment)
		for _, v := range s.Volumes {
			r.Mounts[v.Target] = strings.TrimPrefix(v.Source, dir+"/") + " " + strconv.FormatBool(v.ReadOnly)
		}
		for _, port := range s.Ports {
			r.Ports[strconv.Itoa(port.Target)] = port.Published
		}
		all[name] = r
	}
	return all
}
