package config

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
	"github.com/ngxproof/ngxproof/internal/source"
)

func find(text string) (*Config, error) {
	return Find(source.NewRepo(nginxtest.Files{"ngxproof.yaml": text, "chart/Chart.yaml": "", "chart/prod.yaml": ""}.FS(), "."))
}

const full = `apiVersion: ngxproof.io/v1alpha1
kind: Project
kubeVersion: 1.30
variables: {PORT: 080, DEBUG: no}
ignore:
  paths: [examples/, "**/*.old.conf"]
environments:
  prod:
    nginxVersion: 1.28.0
    variables: {PORT: 443}
    targets:
      - {path: ./chart/, values: [chart/prod.yaml], variables: {DEBUG: "1.10"}}
`

func TestSettingsAreInheritedAndReadAsWritten(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(full)
	for name, text := range map[string]string{
		"clean": full, "CRLF": strings.ReplaceAll(full, "\n", "\r\n"), "BOM": "\ufeff" + full, "UTF-16": utf16, "empty documents": "---\n---\n" + full + "---\n",
	} {
		t.Run(name, func(t *testing.T) {
			c, err := find(text)
			if err != nil {
				t.Fatal(err)
			}
			show := func(s Settings) string {
				return fmt.Sprint(s.KubeVersion, " ", s.NginxVersion, " ", s.Variables[0].Text, " ", s.Variables[1].Text)
			}
			prod := c.Targets[0]
			if got, want := show(c.Defaults)+", "+show(prod.Settings), "1.30.0 0.0.0 no 080, 1.30.0 1.28.0 1.10 443"; got != want {
				t.Errorf("got %s, want %s", got, want)
			}
			if prod.Path.Text != "chart" || prod.Environment != "prod" || !c.Ignores("examples") || !c.Ignores("a/b.old.conf") || c.Ignores("chart") {
				t.Errorf("got %+v", c)
			}
		})
	}
}

func TestAFaultHasItsLine(t *testing.T) {
	for _, tt := range []struct{ name, old, new, want string }{
		{"a misspelt key", "    variables: {PORT: 443}", "    Variables: {}", `ngxproof.yaml:10: unknown key "Variables"`},
		{"a key twice", "kind: Project", "kubeVersion: 1.31", "ngxproof.yaml:3: the key"},
		{"a list that is not one", "[chart/prod.yaml]", "chart/prod.yaml", "ngxproof.yaml:12: environments.prod.targets.0.values: got string"},
		{"a path that is not there", "chart/prod.yaml", "prod.yaml", `ngxproof.yaml:12: the repository has no "prod.yaml"`},
		{"a version that is none", "1.28.0", "latest", "ngxproof.yaml:9: nginxVersion:"},
		{"another format", "v1alpha1", "v2", "ngxproof.yaml:1: apiVersion:"},
		{"a bad glob", "examples/", `"[a"`, "ngxproof.yaml:6: "},
		{"a second document", "environments:", "---\nenvironments:", "ngxproof.yaml:8: this is a second document"},
		{"a tab", "  paths", "\tpaths", "ngxproof.yaml:6: not valid YAML"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if _, err := find(strings.Replace(full, tt.old, tt.new, 1)); err == nil || !strings.HasPrefix(err.Error(), tt.want) {
				t.Errorf("got %v, want %s", err, tt.want)
			}
		})
	}
}

func FuzzFind(f *testing.F) {
	f.Add(full)
	f.Fuzz(func(t *testing.T, text string) {
		if c, err := find(text); c == nil && err == nil {
			t.Error("neither a config nor an error")
		}
	})
}
