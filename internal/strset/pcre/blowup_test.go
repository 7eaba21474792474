package pcre

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
)

func TestBlowupFindsWhatPCRE2GivesUpOn(t *testing.T) {
	var script strings.Builder
	found := 0
	for pattern, slow := range map[string]bool{
		`^(a+)+$`:                 true,
		`^/(\w+/?)*$`:             true,
		`^/(.*/)*x\.php$`:         true,
		`^(a|ab|b)*c$`:            true,
		`^([a-z0-9]+\.?)+\.test$`: true,
		`^/(\d|\w)+$`:             true,
		`^([a-z]+\.)+test$`:       false,
		`^/([^/]+/)*[^/]+$`:       false,
		`^(.*)/(.*)/(.*)/(.*)x$`:  false,
		`^(\w++/?)+$`:             false,
		`(a+)+`:                   false,
		`\.(css|js)$`:             false,
	} {
		re, err := Compile(pattern, false)
		if err != nil {
			t.Fatal(err)
		}
		if subject, got := re.Blowup(); got != slow {
			t.Errorf("%s: got %t, on %q", pattern, got, subject)
		} else if got {
			found++
			fmt.Fprintf(&script, "\"%s\"\n%s\\=match_limit=1000000\n\n", pattern, strings.ReplaceAll(subject, "\n", `\n`))
		}
	}
	cmd := exec.CommandContext(t.Context(), nginxtest.Program(t, "pcre2test"))
	cmd.Stdin = strings.NewReader(script.String())
	if out, err := cmd.Output(); err != nil || strings.Count(string(out), "match limit exceeded") != found {
		t.Errorf("pcre2test: %v\n%s", err, out)
	}
}

func TestVariantsMatchTheirPattern(t *testing.T) {
	for _, pattern := range []string{`^/(a|bc|d{2})/\d+(\.x)?$`, `(?i)\.(css|js)$`, `^[^/]+/.*$`, `^(?:a{0}|(b*)*)c$`} {
		re, err := Compile(pattern, false)
		if err != nil {
			t.Fatal(err)
		}
		for n := range 6 {
			text, ok := re.Variant(n)
			if m, _ := re.Match(text); m == nil || !ok {
				t.Errorf("%s does not match its variant %q", pattern, text)
			}
		}
	}
}
