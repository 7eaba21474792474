package validate_test

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/nginx/validate"
)

// A snippet is one row of a file in testdata: "VERDICT TEXT", and any indented lines after it.
//
// The [heading] above it names the blocks around it. The verdict is "ok" or the rule of its one
// finding, with a severity before it ("warning:") unless that is error, and "@SINCE-UNTIL" after it
// if it holds for some releases only. The finding is on the line marked "#!", or else on the last.
type snippet struct {
	name, verdict, heading string
	lines                  []string
	since, until           catalog.Version
}

// wrappers holds the first and the last line of the config around a snippet.
var wrappers = map[string][2]string{
	"file":     {"", ""},
	"main":     {"events {}", ""},
	"http":     {"events {} http {", "}"},
	"server":   {"events {} http { server {", "}}"},
	"location": {"events {} http { server { location / {", "}}}"},
	"stream":   {"events {} stream {", "}"},
	"mail":     {"events {} mail {", "}"},
}

func (s snippet) config() string {
	w := wrappers[s.heading]
	return w[0] + "\n" + strings.Join(s.lines, "\n") + "\n" + w[1]
}

func (s snippet) line() int {
	if i := slices.IndexFunc(s.lines, func(l string) bool { return strings.HasSuffix(l, "#!") }); i >= 0 {
		return i + 2
	}
	return len(s.lines) + 1
}

func (s snippet) holdsFor(v catalog.Version) bool {
	return v.AtLeast(s.since) && (s.until == catalog.Version{} || !v.AtLeast(s.until))
}

func readSnippets(t testing.TB, file string) []snippet {
	t.Helper()
	data, err := os.ReadFile("testdata/" + file)
	if err != nil {
		t.Fatal(err)
	}
	version := func(s string) catalog.Version {
		v, err := catalog.ParseVersion(cmp.Or(s, "0.0"))
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
	var snippets []snippet
	var heading string
	for i, line := range strings.Split(string(data), "\n") {
		switch {
		case line == "" || line[0] == '#':
		case line[0] == '[':
			heading = strings.Trim(line, "[]")
		case line[0] == ' ':
			last := &snippets[len(snippets)-1]
			last.lines = append(last.lines, strings.TrimSpace(line))
		default:
			verdict, text, _ := strings.Cut(line, " ")
			verdict, versions, _ := strings.Cut(verdict, "@")
			since, until, _ := strings.Cut(versions, "-")
			name := fmt.Sprintf("%s:%d", file, i+1)
			snippets = append(snippets, snippet{name, verdict, heading, []string{strings.TrimSpace(text)}, version(since), version(until)})
		}
	}
	return snippets
}

// check gives the findings of validate alone for the text of a main file.
func check(text string, v catalog.Version) []finding.Finding {
	directives, _ := syntax.Parse("nginx.conf", []byte(text))
	return validate.Config(&syntax.Config{Directives: directives}, v)
}

// load gives the findings of the parser and of validate for a tree.
func load(files map[string]string, main string) []finding.Finding {
	fsys := fstest.MapFS{}
	for name, text := range files {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	cfg, findings := syntax.Load(fsys, main)
	return finding.Sort(append(findings, validate.Config(cfg, catalog.Newest)...))
}

func show(findings []finding.Finding) string {
	var text strings.Builder
	for _, f := range findings {
		fmt.Fprintf(&text, "\n%s: %s: %s [%s] %s", f.Pos, f.Severity, f.Message, f.Rule, f.Fix)
	}
	return text.String()
}

func TestEachSnippetHasItsOneFinding(t *testing.T) {
	versions := []catalog.Version{catalog.Oldest, catalog.V(1, 22, 1), catalog.V(1, 26, 3), catalog.V(1, 28, 0), catalog.Newest}
	for _, s := range append(readSnippets(t, "refereed.txt"), readSnippets(t, "unrefereed.txt")...) {
		var want []string
		if s.verdict != "ok" {
			want = []string{fmt.Sprintf("%s at line %d", s.verdict, s.line())}
		}
		for _, v := range versions {
			if !s.holdsFor(v) {
				continue
			}
			findings := check(s.config(), v)
			var got []string
			for _, f := range findings {
				got = append(got, fmt.Sprintf("%s at line %d", strings.TrimPrefix(string(f.Severity)+":"+f.Rule, "error:"), f.Line))
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s: %q on %s: want %q, got %v", s.name, s.lines, v, want, show(findings))
				break
			}
		}
	}
}
