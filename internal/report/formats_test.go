package report

import (
	"encoding/json"
	"encoding/xml"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/check"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/redact"
	"github.com/ngxproof/ngxproof/internal/source"
)

func TestUsersTextStaysTextAndSecretsStayOut(t *testing.T) {
	const secret = `pa"ss<w0rd>`
	r := &check.Report{
		Targets: []check.Target{{Name: "web", Status: check.Checked}},
		Findings: []check.Finding{{Finding: finding.Finding{
			Rule: "syntax", Severity: finding.Error, Target: "web", Pos: source.Pos{File: "a,b c.conf", Line: 2},
			Message: "100%\n::error::</failure>\x00 " + secret,
		}}},
	}
	for format, wellFormed := range map[Format]func(string) bool{
		Text: func(out string) bool { return !strings.Contains(out, "\n::") },
		JSON: func(out string) bool { return json.Valid([]byte(out)) && strings.Contains(out, `"severity": "error"`) },
		SARIF: func(out string) bool {
			return json.Valid([]byte(out)) && strings.Contains(out, `"uri": "dir/a,b%20c.conf"`)
		},
		JUnit: func(out string) bool {
			var suites junitSuites
			return xml.Unmarshal([]byte(out), &suites) == nil && suites.Failures == 1
		},
		GitHub: func(out string) bool {
			return strings.Count(out, "\n") == 2 && strings.HasPrefix(out, "::error file=dir/a%2Cb c.conf,line=2,title=syntax::100%25")
		},
	} {
		var out strings.Builder
		// A password that is one of our own words must not cost a script its fields.
		err := Printer{Out: &out, Format: format, Dir: "dir", Secrets: redact.Values{secret, "error"}}.Check(r)
		if got := out.String(); err != nil || !wellFormed(got) || strings.Contains(got, "w0rd") || !strings.Contains(got, redact.Hidden) {
			t.Errorf("%s: %v\n%s", format, err, got)
		}
	}
}
