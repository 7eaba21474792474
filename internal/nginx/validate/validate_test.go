package validate_test

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/nginx/validate"
)

var cases = os.DirFS("../../../testdata/cases")

func loadCase(t *testing.T, name string) []finding.Finding {
	t.Helper()
	folder, err := fs.Sub(cases, path.Dir(name))
	if err != nil {
		t.Fatal(err)
	}
	cfg, findings := syntax.Load(folder, path.Base(name))
	return append(findings, validate.Config(cfg, catalog.Newest)...)
}

func TestRecordedConfigsThatWorkHaveNoError(t *testing.T) {
	for _, pattern := range []string{"syntax/accepted/*.conf", "nginx/*/nginx.conf", "pairs/*/*/nginx.conf"} {
		names, _ := fs.Glob(cases, pattern)
		if len(names) == 0 {
			t.Errorf("no case matches %s", pattern)
		}
		for _, name := range names {
			if findings := loadCase(t, name); finding.HasError(findings) {
				t.Errorf("%s: %v", name, show(findings))
			}
		}
	}
}

func TestRecordedFaultsAreAtTheLineThatNginxNames(t *testing.T) {
	data, err := fs.ReadFile(cases, "syntax/expected.tsv")
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range strings.Split(strings.TrimSpace(string(data)), "\n")[1:] {
		fields := strings.Split(row, "\t")
		line, _ := strconv.Atoi(fields[1])
		findings := loadCase(t, "syntax/"+fields[0])
		if !slices.ContainsFunc(findings, func(f finding.Finding) bool {
			return f.Severity == finding.Error && (f.Line == line || line == 0 && f.Line > 0)
		}) {
			t.Errorf("%s: want an error at line %d, got %v", fields[0], line, show(findings))
		}
	}
}

func TestMessageNamesTheCause(t *testing.T) {
	tests := []struct{ name, text, message, fix string }{
		{"a typo", "proxy_set_heder A b;", `did you mean "proxy_set_header"`, `write "proxy_set_header"`},
		{"swapped letters", "retrun 204;", `did you mean "return"`, ""},
		{"the wrong case", "Root /a;", "case-sensitive", `write "root"`},
		{"a no-break space before the name", "\u00a0\u00a0root /a;", "no-break space", `retype it as "root"`},
		{"a no-break space after the name", "root\u00a0/a;", "no-break space", `plain space after "root"`},
		{"a byte order mark inside a file", "\ufeffroot /a;", "byte order mark", `"root"`},
		{"a zero-width space", "ro\u200bot /a;", "U+200B", `"root"`},
		{"a Cyrillic letter", "r\u043eot /a;", "U+043E", `"root"`},
		{"typographic quotes around a name", "“root” /a;", "typographic quote", `"root"`},
		{"typographic quotes around a value", "return 200 “a b”;", "takes 1 to 2, and has 3", "typographic quotes"},
		{"an if that touches its condition", "if($uri) {}", `did you mean "if"`, `space after "if"`},
		{"a missing semicolon", "root /a\nindex b;", "invalid number of arguments", `end the "root" of line 2 with ";" before "index"`},
		{"a missing semicolon before a block", "root /a\nlocation /b {}", `not terminated by ";"`, `before "location"`},
		{"a semicolon is named", "listen 80\nserver_name a;", `semicolon is missing, so the "listen" of line 2 swallows "server_name"`, ""},
		{"two directives on one line", "root /a client_max_body_size 5m;", "semicolon is missing", `before "client_max_body_size"`},
		{"a removed directive", "ssl on;", "removed in nginx 1.25.1", "--nginx-version"},
		{"a misspelt keyword", "rewrite ^ /a permanentt;", `"redirect" or "permanent"`, `write "permanent"`},
		{"a misspelt variable", "return 200 $remote_adr;", `unknown variable "$remote_adr"`, `write "$remote_addr"`},
		{"a value out of range", "gzip_comp_level 11;", "from 1 to 9", ""},
		{"the first of two duplicates", "root /a;\nroot /b;", "the first is at nginx.conf:2", "remove"},
		{"the contexts of a misplaced directive", "map $uri $a {}", `not allowed in the "server" context`, "one of: http"},
		{"a parameter of NGINX Plus", "resolver 127.0.0.1 status_zone=a;", "only in NGINX Plus", ""},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			findings := check("events {} http { server {\n"+tt.text+"\n}}", catalog.Newest)
			if !slices.ContainsFunc(findings, func(f finding.Finding) bool {
				return f.Severity == finding.Error && strings.Contains(f.Message, tt.message) && strings.Contains(f.Fix, tt.fix)
			}) {
				t.Errorf("want an error with %q and a fix with %q, got %v", tt.message, tt.fix, show(findings))
			}
		})
	}
}

func TestEveryFaultIsReportedInOneRun(t *testing.T) {
	findings := check(`events {} http {
		gzip maybe;
		location /a {
			root /$nothing;
		}
		server {
			listen 0;
			retrun 204;
		}
	}`, catalog.Newest)
	var lines []int
	for _, f := range findings {
		lines = append(lines, f.Line)
	}
	if want := []int{2, 3, 4, 7, 8}; !slices.Equal(lines, want) {
		t.Errorf("want findings at lines %v, got %v", want, show(findings))
	}
}

func TestPlaceholderHidesOnlyTheFaultsThatItCouldCause(t *testing.T) {
	findings := check("events {} http { server { set $host ${A}; rewrite ( ${B}; alias ${C}; } }", catalog.Newest)
	var errors []string
	for _, f := range findings {
		if f.Severity == finding.Error {
			errors = append(errors, f.Rule)
		}
	}
	if want := []string{"read-only-variable", "invalid-regex", "wrong-context"}; !slices.Equal(errors, want) {
		t.Errorf("want the errors %v, got %v", want, show(findings))
	}
}

func TestFragmentMayRelyOnItsMainFile(t *testing.T) {
	findings := load(map[string]string{"site.conf": `server {
		listen 443 ssl;
		access_log a.log main;
		location / { limit_req zone=a; proxy_set_header Connection $connection_upgrade; }
	}`}, "site.conf")
	if len(findings) != 4 || finding.HasError(findings) {
		t.Errorf("want four warnings, got %v", show(findings))
	}
}

func TestFileIncludedTwiceIsNamedAsTheCause(t *testing.T) {
	findings := load(map[string]string{"nginx.conf": "events {} http { include a.conf; include a.conf; }", "a.conf": "gzip on;\nsendfile on;"}, "nginx.conf")
	if len(findings) != 1 || findings[0].File != "a.conf" || !strings.Contains(findings[0].Message, "included twice") {
		t.Errorf("got %v", show(findings))
	}
}

func TestMisplacedDirectiveNamesItsInclude(t *testing.T) {
	findings := load(map[string]string{
		"nginx.conf": "events {} http {\ninclude b.conf;\nserver {\ninclude a.conf;\n}\n}", "a.conf": "\ninclude b.conf;", "b.conf": "map_hash_max_size 4096;",
	}, "nginx.conf")
	if len(findings) != 1 || findings[0].File != "b.conf" || !strings.Contains(findings[0].Message, `"include b.conf" at a.conf:2`) {
		t.Errorf("got %v", show(findings))
	}
}

func TestMessagesDoNotRepeatSecrets(t *testing.T) {
	findings := check(`events {} http {
		map $arg_key $ok { hunter2 1; hunter2 1; }
		server { location / {
			proxy_pass http://admin:hunter2@127.0.0.1;
			proxy_set_header Authorization "Bearer hunter2$";
			proxy_set_header Authorization Bearer hunter2;
		} }
	}`, catalog.Newest)
	if len(findings) != 4 || strings.Contains(show(findings), "hunter2") {
		t.Errorf("want four findings without the password, got %v", show(findings))
	}
}

func TestTooManyUnknownNamesAreOneError(t *testing.T) {
	var text strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&text, "z%dz a;\n", i)
	}
	errors := slices.DeleteFunc(check(text.String()+"events {}", catalog.Newest), func(f finding.Finding) bool { return f.Severity != finding.Error })
	if len(errors) != 1 || errors[0].Rule != "input-limit" || errors[0].Line != 2001 {
		t.Errorf("got %v", show(errors))
	}
}

// TestNoDirectivePanics tries each directive in each context, with each number of odd arguments.
func TestNoDirectivePanics(t *testing.T) {
	around := []string{"%s", "events { %s }", "http { %s }", "http { upstream a { %s } }", "http { server { %s } }",
		"http { server { location / { %s } } }", "stream { server { %s } }", "stream { upstream a { %s } }", "mail { server { %s } }"}
	for d := range catalog.All() {
		var uses strings.Builder
		for _, a := range []string{` ""`, " $", " ~", " ="} {
			for n := range 4 {
				fmt.Fprintf(&uses, "%s%s; %[1]s%[2]s { a; }\n", d.Name, strings.Repeat(a, n))
			}
		}
		for _, format := range around {
			if findings := check(fmt.Sprintf(format, uses.String()), catalog.Newest); !d.ThirdParty && d.Name != "sticky" && !finding.HasError(findings) {
				t.Errorf("%s in %q: no error, although it has a block and has none", d.Name, format)
			}
		}
	}
}

func FuzzConfig(f *testing.F) {
	for _, s := range append(readSnippets(f, "refereed.txt"), readSnippets(f, "unrefereed.txt")...) {
		f.Add(s.config())
	}
	f.Fuzz(func(t *testing.T, text string) {
		findings := check(text, catalog.Newest)
		for _, f := range findings {
			if f.Line < 1 || f.File == "" || f.Rule == "" || f.Message == "" {
				t.Errorf("incomplete finding %+v", f)
			}
		}
		if again := check(text, catalog.Newest); !slices.Equal(findings, again) {
			t.Errorf("two runs differ:\n%v\n%v", show(findings), show(again))
		}
	})
}

// BenchmarkConfig checks 100,000 lines.
func BenchmarkConfig(b *testing.B) {
	var text strings.Builder
	text.WriteString("events {} http { proxy_buffers 8 16k;\n")
	for i := range 5000 {
		fmt.Fprintf(&text, `upstream app%d {
			server 10.0.0.1:8080 max_fails=3;
		}
		server {
			listen 80;
			server_name site%[1]d.example;
			add_header X-Frame-Options DENY always;
			location /api/ {
				proxy_pass http://app%[1]d/;
				proxy_set_header Host $host;
				proxy_read_timeout 30s;
			}
			location ~ ^/v%[1]d/(.*)\.css$ {
				expires 1h;
				try_files $uri =404;
			}
			location = /health {
				return 204;
			}
		}
		`, i)
	}
	text.WriteString("}")
	directives, _ := syntax.Parse("nginx.conf", []byte(text.String()))
	for b.Loop() {
		if findings := validate.Config(&syntax.Config{Directives: directives}, catalog.Newest); len(findings) > 0 {
			b.Fatal(show(findings))
		}
	}
}
