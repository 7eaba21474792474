package behaviour

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe/probetest"
	"github.com/ngxproof/ngxproof/internal/check/ruletest"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	os.Exit(m.Run())
}

func TestExamples(t *testing.T) { ruletest.Examples(t, Family) }

func TestNginxAgreesWithTheWitnesses(t *testing.T) { probetest.Witnesses(t, Family) }

// A row is the inside of an http block, and the one finding that a rule gives for it.
type row struct {
	name, http string
	// want is a severity and, after ": ", a part of the message or of the witness. It is empty for no finding.
	want string
}

// check holds a rule to its rows. A row may start with "@VERSION ", or with "@fragment " to have no main file.
func check(t *testing.T, r *rule.Rule, rows []row) {
	for _, tc := range rows {
		t.Run(tc.name, func(t *testing.T) {
			var got []string
			for _, f := range run(t, r, tc.http) {
				text := fmt.Sprintf("%s: %s", f.Severity, f.Message)
				if f.Witness != nil {
					text += fmt.Sprintf(" | %s %s", f.Witness, f.Shows)
				}
				got = append(got, text)
			}
			severity, part, _ := strings.Cut(tc.want, ": ")
			if tc.want == "" && got != nil || tc.want != "" && (len(got) != 1 || !strings.HasPrefix(got[0], severity) || !strings.Contains(got[0], part)) {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func run(t *testing.T, r *rule.Rule, http string) []finding.Finding {
	var version catalog.Version
	text, fragment := strings.CutPrefix(http, "@fragment ")
	if rest, ok := strings.CutPrefix(text, "@"); ok {
		number, rest, _ := strings.Cut(rest, " ")
		version, _ = catalog.ParseVersion(number)
		text = rest
	}
	if !fragment {
		text = "events {}\nhttp {\n" + text + "\n}"
	}
	world, targets := ruletest.Load(t, strings.ReplaceAll(text, "TLS;", "ssl_certificate a.crt; ssl_certificate_key a.key;"))
	in := dialect.New(targets[0].Instances[0].Config, nil, version)
	if in.Broken() {
		t.Fatalf("nginx would refuse it: %v", in.Findings)
	}
	targets[0].Instances = []*dialect.Instance{in}
	return finding.Sort(r.Run(world, targets[0]))
}

func TestRecordedFaults(t *testing.T) {
	for _, tc := range []struct {
		name    string
		line    int
		mention string
	}{
		{"cache-header-drops-security-headers", 20, "X-Frame-Options"},
		{"canonical-host-redirects-to-itself", 16, "www.news.example"},
		{"websocket-without-connection-header", 12, "Connection"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if good := runFamily(t, tc.name+"/good"); finding.HasError(good) {
				t.Errorf("the good twin gives %v", good)
			}
			bad := runFamily(t, tc.name+"/bad")
			if !slices.ContainsFunc(bad, func(f finding.Finding) bool {
				return f.Severity == finding.Error && f.Line == tc.line && strings.Contains(f.Message, tc.mention) && f.Witness != nil
			}) {
				t.Errorf("got %v", bad)
			}
		})
	}
}

func runFamily(t *testing.T, dir string) (all []finding.Finding) {
	world, targets := ruletest.LoadTree(t, os.DirFS("../../../../testdata/cases/faults/"+dir), "")
	for _, r := range Family.Rules {
		all = append(all, r.Run(world, targets[0])...)
	}
	return all
}

func TestNoRuleFailsOnTheExamplesOfAnother(t *testing.T) {
	for _, example := range Family.Rules {
		world, targets := ruletest.Load(t, example.Good)
		for _, r := range Family.Rules {
			if found := r.Run(world, targets[0]); finding.HasError(found) {
				t.Errorf("the good example of %s gives %v", example.ID, found)
			}
		}
	}
}

func BenchmarkFamily(b *testing.B) {
	for _, servers := range []int{1, 2000} {
		b.Run(fmt.Sprint(servers, " servers"), func(b *testing.B) {
			var text strings.Builder
			for i := range servers {
				fmt.Fprintf(&text, `server { server_name s%d.example; root /srv; location / { try_files $uri /index.html; }
					location /api/ { proxy_pass http://10.0.0.1/; } location = /old { return 301 /new; } location ~ \.css$ { expires 1d; } }`, i)
			}
			world, targets := ruletest.Load(b, text.String())
			for b.Loop() {
				for _, r := range Family.Rules {
					r.Run(world, targets[0])
				}
			}
		})
	}
}
