package fabric

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/strset/pcre"
)

// FuzzPatternFindsWhatTheRegexFinds holds each spelling to the regex itself, run on the parts of a header and on the
// decoded value of a parameter.
func FuzzPatternFindsWhatTheRegexFinds(f *testing.F) {
	for _, regex := range []string{`^v\d+$`, `a.b`, `(?i)^(?!beta)[^x]+$`, `\bb`, `20|%`, `^$`, `a{2,}|[ +]`, `(?<n>a)\$`} {
		for _, value := range []string{"v12", "x,v1", "a,b", "a+b", "a%20b", "a%2Cb", "Beta", "%2520", "a,,", "aa$"} {
			f.Add(regex, value)
		}
	}
	plain := regexp.MustCompile(`^[ -~]*$`)
	f.Fuzz(func(t *testing.T, regex, value string) {
		decoded, err := url.QueryUnescape(value)
		if err != nil || !utf8.ValidString(regex) || !plain.MatchString(value+decoded) {
			return
		}
		finds := func(pattern, subject string) bool {
			re, err := pcre.Compile(pattern, false)
			if err != nil {
				t.Fatalf("%q: %v", pattern, err)
			}
			found, err := re.Match(subject)
			if err != nil {
				t.Skip(err)
			}
			return found != nil
		}
		for _, c := range []struct {
			spelling
			texts []string
		}{{inHeader, strings.Split(value, ",")}, {inQuery, []string{decoded}}} {
			pattern, err := c.pattern(gateway.Condition{Value: regex, Regex: true})
			if err == nil && finds(pattern, value) != slices.ContainsFunc(c.texts, func(text string) bool { return finds(regex, text) }) {
				t.Errorf("%q on %q and %q on %q differ", pattern, value, regex, c.texts)
			}
		}
	})
}
