package report

import (
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/check"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/diff"
	"github.com/ngxproof/ngxproof/internal/plan"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

func TestEscapeLeavesOnlyWhatPrints(t *testing.T) {
	for _, tt := range []struct{ name, text, want string }{
		{"text and regexes stay as they are", `café ~ "\.json$"`, `café ~ "\.json$"`},
		{"a line break cannot start a line", "a\r\nb", `a\r\nb`},
		{"an escape sequence is inert", "\x1b[2J\u009b", `\x1b[2J\u009b`},
		{"text cannot be reversed or hidden", "\u202ea\ufeff", `\u202ea\ufeff`},
		{"a byte that is not UTF-8 is shown", "caf\xe9 \ufffd", "caf\\xe9 \ufffd"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := Escape(tt.text); got != tt.want {
				t.Errorf("got %s, want %s", got, tt.want)
			}
		})
	}
}

func TestTheCaretStandsUnderTheWord(t *testing.T) {
	for _, tt := range []struct{ name, text, word, want string }{
		{"after a tab", "\tgzip maybe;", "maybe", "    1 |     gzip maybe;\n      |          ^^^^^\n"},
		{"after wide and escaped text", "a 日本\x01 b;", "b", "    1 | a 日本\\x01 b;\n      |            ^\n"},
		{"under all of a quoted word", `return "a b" c;`, `"a`, "    1 | return \"a b\" c;\n      |        ^^^^^\n"},
		{"under the directive that ends there", "a { b c; }", ";", "    1 | a { b c; }\n      |     ^^^^\n"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var p page
			at := strings.Index(tt.text, tt.word)
			p.excerpt(check.Finding{Finding: finding.Finding{Pos: source.Pos{Line: 1, Column: at + 1}}, Text: tt.text, Offset: at}, bad)
			if got := p.text.String(); !strings.HasSuffix(got, tt.want) {
				t.Errorf("got\n%swant\n%s", got, tt.want)
			}
		})
	}
}

var samplePlan = &plan.Report{
	Verdict: plan.Changed, Nginx: "1.28.0",
	Traffic: []plan.Change{{
		Requests: "shop.example  /api/**.json", Summary: "now served from disk, was proxied",
		Witness: traffic.Request{URL: "https://shop.example/api/x.json"},
		Before:  traffic.Outcome{Status: 200, Backend: "api", UpstreamURI: "/x.json", UpstreamHeaders: traffic.Headers{"Host": "api"}},
		After:   traffic.Outcome{Status: 404, File: "/srv/api/x.json"},
		Fields:  []string{"status", "backend", "upstreamURI", "file", "upstreamHeaders.Host"},
		Causes:  []diff.Cause{{Side: "after", Pos: source.Pos{File: "conf.d/shop.conf", Line: 14}}}, Confirmation: plan.Confirmed,
	}, {
		Requests: "shop.example  /up", Summary: "headers only", Odd: "only when the backend fails",
		Witness: traffic.Request{
			URL: "http://shop.example/up", Method: "PUT", Headers: map[string]string{"X-A": "\x1b"}, BodySize: 9,
			ClientIP: netip.MustParseAddr("10.0.0.1"), Given: traffic.Given{BackendStatus: 500, Users: []string{"ann:hunter2"}},
		},
		Before: traffic.Outcome{Status: 500, Backend: "api", UpstreamURI: "/up", ResponseHeaders: traffic.Headers{"X-B": "1", "X-C": "1"}},
		After:  traffic.Outcome{Status: 500, Backend: "api", UpstreamURI: "/up", ResponseHeaders: traffic.Headers{"X-C": "1"}},
		Fields: []string{"responseHeaders.X-B"},
		Causes: []diff.Cause{{Side: "before", Pos: source.Pos{File: "a.conf", Line: 3}}}, Confirmation: plan.NoNginx,
	}},
	Unknown: []plan.Unknown{{Requests: "shop.example  /lua", Unknown: finding.Unknown{Reason: "Lua runs", Pos: source.Pos{File: "a.conf", Line: 9}}}},
}

const samplePlanText = `shop.example  /api/**.json      now served from disk, was proxied                conf.d/shop.conf:14
    GET https://shop.example/api/x.json
    before  200  api  /x.json
    after   404                                                       confirmed on nginx 1.28.0

shop.example  /up               headers only                                     a.conf:3 (before)
    odd: only when the backend fails
    PUT http://shop.example/up
      X-A: \x1b
      from 10.0.0.1
      with a body of 9 bytes
      given that the password file has the user ann
      given that the backend answers 500
    before  500  api  /up
    after   500  api  /up                                             not confirmed: no nginx
    client gets X-B  1  ->  (absent)

shop.example  /lua              unknown                                          a.conf:9
    Lua runs

2 changes to traffic. 1 class of requests is unknown, and may have changed.
`

func TestAnEntryThatReroutesLeavesSharedLinesToOthers(t *testing.T) {
	change := func(uri, b string, fields ...string) plan.Change {
		return plan.Change{
			Before: traffic.Outcome{Status: 200, Backend: "api", UpstreamURI: "/"}, Fields: fields,
			After: traffic.Outcome{Status: 200, Backend: "api", UpstreamURI: uri, ResponseHeaders: traffic.Headers{"X-A": "1", "X-B": b}},
		}
	}
	const a, b = "responseHeaders.X-A", "responseHeaders.X-B"
	var out strings.Builder
	if err := (Printer{Out: &out}).Plan(&plan.Report{Traffic: []plan.Change{
		change("/x", "2", "upstreamURI", a, b), change("/y", "2", "upstreamURI", a, b), change("/", "3", a, b),
	}}); err != nil {
		t.Fatal(err)
	}
	for _, once := range []string{"X-A  (absent)  ->  1", "X-B  (absent)  ->  2", "X-B  (absent)  ->  3", "also 1 difference ", "also 2 differences "} {
		if n := strings.Count(out.String(), once); n != 1 {
			t.Errorf("%q is there %d times, want once:\n%s", once, n, out.String())
		}
	}
}

func TestColourAddsNothingButStyleToAPlan(t *testing.T) {
	styles := regexp.MustCompile("\x1b\\[[0-9;]*m")
	for _, colour := range []bool{false, true} {
		var out strings.Builder
		if err := (Printer{Out: &out, Colour: colour}).Plan(samplePlan); err != nil {
			t.Fatal(err)
		}
		if styles.MatchString(out.String()) != colour || styles.ReplaceAllString(out.String(), "") != samplePlanText {
			t.Errorf("with colour %t, got\n%s\nwant\n%s", colour, &out, samplePlanText)
		}
	}
}
