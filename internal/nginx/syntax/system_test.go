package syntax

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A manifest is a System each of whose files starts at line 11 and column 5 of one source file. It shows
// all but the folder "data".
type manifest struct{ fs.FS }

func (m manifest) Text(name string) (source.Text, error) {
	data, err := fs.ReadFile(m, name)
	return source.Text{Data: string(data), Start: source.Pos{File: "web.yaml", Line: 11, Column: 5}}, err
}

func (manifest) Hides(name string) bool { return strings.HasPrefix(name, "data") }

func (manifest) Refusal(name string, at source.Pos) finding.Finding {
	return newError("absent", at, name, "")
}

func loadManifest(f files) (*Config, []finding.Finding) {
	return LoadSystem(manifest{f.FS()}, "/etc/nginx/nginx.conf", source.Text{Data: "daemon off;"}, source.Pos{File: "web.yaml", Line: 2})
}

func TestASystemHasExactPaths(t *testing.T) {
	for include, want := range map[string]string{
		"a.conf":            "",
		"/etc/nginx/*.none": "",
		"/etc/a.conf":       "absent",
		"mime.types":        "absent",
		"/etc":              "absent",
		"/data/a.conf":      RuleMissingInclude,
		"/data/*.conf":      RuleMissingInclude,
		"/data/mime.types":  "",
	} {
		_, findings := loadManifest(files{"etc/nginx/nginx.conf": "http { include " + include + "; }", "etc/nginx/a.conf": "gzip on;"})
		if want == "" && len(findings) > 0 || want != "" && (len(findings) != 1 || findings[0].Rule != want) {
			t.Errorf("%s: got %+v, want %q", include, findings, want)
		}
	}
}

func TestASystemsPositionsAreInTheSource(t *testing.T) {
	cfg, findings := loadManifest(files{"etc/nginx/nginx.conf": "events {\n  accept_mutex on\n}"})
	events := cfg.Directives[1]
	if got, want := events.Block[0].Pos, (source.Pos{File: "web.yaml", Line: 12, Column: 7}); got != want || events.CloseLine != 13 {
		t.Errorf("got %+v in a block that ends on line %d, want %+v", got, events.CloseLine, want)
	}
	if len(findings) != 1 || findings[0].Line != 13 || !strings.Contains(findings[0].Fix, "line 12") {
		t.Errorf("got %+v", findings)
	}
	if got := cfg.Files.Origin("etc/nginx/nginx.conf", 2).String(); got != "web.yaml:12" {
		t.Errorf("the second line comes from %s", got)
	}
}

func TestIncludesAreListedForEachKindOfBlock(t *testing.T) {
	cfg, _ := Load(files{
		"nginx.conf": "http {\ninclude s;\nserver { include s; }\nserver { include s; include none; } }", "s": "include t/*;", "t/a": "", "t/b": "",
	}.FS(), "nginx.conf")
	var got []string
	for _, in := range cfg.Includes {
		got = append(got, fmt.Sprint(in.At, " ", in.Path, " ", in.In, " ", in.Files))
	}
	want := []string{
		"nginx.conf:2 s http [s]", "s:1 t/* http [t/a t/b]", "nginx.conf:3 s server [s]", "s:1 t/* server [t/a t/b]",
		"nginx.conf:4 s server [s]", "nginx.conf:4 none server []",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
