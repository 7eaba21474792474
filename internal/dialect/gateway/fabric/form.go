package fabric

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/kube"
)

// A form is the values that the controller takes for a field.
type form struct {
	// what completes "it is not".
	what  string
	takes func(string) bool
}

var (
	size       = matching("a size of at most four digits and k, m or g, such as 512k", `\d{1,4}[kmg]?`)
	duration   = matching("a duration of at most four digits and ms, s, m or h, such as 30s", `\d{1,4}(ms|s|m|h)?`)
	number     = matching("a whole number", `\d{1,10}`)
	rate       = matching("a rate such as 10r/s or 600r/m", `\d+r/[sm]`)
	limitKey   = matching("a key of variables and text with no space, ;, #, { or }", `([^ \t\r\n;{}#$]+|\$\w+)+`)
	aVariable  = matching("one variable, such as $remote_addr", `\$([a-z][a-z0-9_]*|\{[a-z][a-z0-9_]*\})`)
	quotable   = matching(`text with no $, line break or bare "`, `([^"$\\\r\n]|\\[^$\r\n])*`)
	aPath      = matching("a path that starts with / and has no space, {, } or ;", `/[^\s{};]*`)
	headerName = matching("a header name of letters, digits and hyphens", `[-A-Za-z0-9]{1,256}`)
	ciphers    = matching("a list of ciphers", `!?[-+\w]+(:!?[-+\w]+)*`)
	protocols  = matching("a list of SSL and TLS versions", `\s*((SSLv[23]|TLSv1(\.[123])?)(\s+|$))+`)
)

func matching(what, pattern string) form {
	re := compiled(`^(?:` + pattern + `)$`)
	return form{what, func(value string) bool { return re().MatchString(value) }}
}

// compiled gives a regex that is compiled when it is first used.
func compiled(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

func oneOf(values ...string) form {
	return form{"one of " + strings.Join(values, ", "), func(value string) bool { return slices.Contains(values, value) }}
}

// fault gives nil for a field that is absent or has the form.
func (f form) fault(n *kube.Node) *fault {
	if n == nil || f.takes(n.Value) {
		return nil
	}
	return faultAt(n.Pos, "the %s %q is not %s", cmp.Or(n.Key, "value"), n.Value, f.what)
}
