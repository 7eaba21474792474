package eval

import (
	"testing"

	"github.com/ngxproof/ngxproof/internal/nginx/term"
)

func TestNormalize(t *testing.T) {
	const refused = ""
	for _, tt := range []struct{ name, target, merged, unmerged string }{
		{"the query is no part of the path", "/a?b/../%zz", "/a", "/a"},
		{"nor is a fragment", "/a#b", "/a", "/a"},
		{"escapes are decoded once", "/%41%2541", "/A%41", "/A%41"},
		{"an encoded question mark starts no query", "/a%3Fb", "/a?b", "/a?b"},
		{"a plus is no space", "/a+b", "/a+b", "/a+b"},
		{"an encoded slash ends a segment", "/x/..%2fapi/y", "/api/y", "/api/y"},
		{"encoded dots are dots", "/a/%2e%2E/b", "/b", "/b"},
		{"three dots are a name", "/.../a", "/.../a", "/.../a"},
		{"a final dot leaves a slash", "/a/.", "/a/", "/a/"},
		{"so do two", "/a/b/..", "/a/", "/a/"},
		{"slashes are merged, unless that is off", "//a///b//", "/a/b/", "//a///b//"},
		{"without merging, two dots undo an empty segment", "/a//../b", "/b", "/a/b"},
		{"climbing above the root is refused", "/a/../../b", refused, refused},
		{"so is an encoded NUL", "/a%00", refused, refused},
		{"and half an escape", "/a%4", refused, refused},
		{"and a space, even in the query", "/a?b c", refused, refused},
		{"and a target with no slash", "a", refused, refused},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if merged, unmerged := Normalize(tt.target, true), Normalize(tt.target, false); merged != tt.merged || unmerged != tt.unmerged {
				t.Errorf("%q gives %q and, unmerged, %q; want %q and %q", tt.target, merged, unmerged, tt.merged, tt.unmerged)
			}
		})
	}
}

func TestTextFunctions(t *testing.T) {
	for _, tt := range []struct {
		name       string
		apply      func(string) string
		text, want string
	}{
		{"a path keeps its slashes and sub-delimiters", EscapePath.Apply, "/a&b+c;d=e", "/a&b+c;d=e"},
		{"what would end a path is escaped", EscapePath.Apply, "/a b?c#d%", "/a%20b%3Fc%23d%25"},
		{"so is each byte outside ASCII", EscapePath.Apply, "/é\n", "/%C3%A9%0A"},
		{"and quotes and brackets", EscapePath.Apply, `/"<{|`, "/%22%3C%7B%7C"},
		{"which old releases leave", oldEscaping.path.Apply, `/"<{|`, `/"<{|`},
		{"an argument also loses its separators", newEscaping.arg.Apply, "a&b+c;d=e", "a%26b%2Bc%3Bd=e"},
		{"unescaping decodes once", unescape.Apply, "/%41%2541", "/A%41"},
		{"and drops the percent sign of a bad escape", unescape.Apply, "/%zz", "/zz"},
		{"a redirect keeps the escapes that a URL needs", unescapeRedirect.Apply, "/%41%20%25%C3", "/A%20%25%C3"},
		{"and all those of its query", unescapeRedirect.Apply, "/%41?%41", "/A?%41"},
		{"a host loses its case, its final dot and its port", HostOf.Apply, "Shop.Example.:8080", "shop.example"},
		{"an IPv6 host keeps its colons", HostOf.Apply, "[2001:DB8::1]:80", "[2001:db8::1]"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := tt.apply(tt.text); got != tt.want {
				t.Errorf("%q gives %q, want %q", tt.text, got, tt.want)
			}
		})
	}
}

// Proofs skip a function wherever its Fixed table holds the argument.
func TestAFunctionLeavesItsFixedArguments(t *testing.T) {
	for _, f := range []*term.Func{oldEscaping.path, oldEscaping.arg, newEscaping.path, newEscaping.arg, unescape, unescapeRedirect} {
		for b := range 256 {
			if text := "a" + term.Byte(byte(b)) + "41"; f.Fixed.Has(text) && f.Apply(text) != text {
				t.Errorf("%s turns %q into %q", f.Name, text, f.Apply(text))
			}
		}
	}
}
