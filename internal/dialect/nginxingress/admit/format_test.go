package admit

import "testing"

func TestFormatsReadAsTheControllerDoes(t *testing.T) {
	for _, test := range []struct {
		name string
		format
		// want is the spelling, or "" if the value is refused.
		value, want string
	}{
		{"a bare number is seconds", duration, "90", "90s"},
		{"units may have spaces between them", duration, "1h 5 20ms", "1h5s20ms"},
		{"units go from large to small", duration, "5s1m", ""},
		{"a time has no fraction", duration, "1.5s", ""},
		{"a body may have gigabytes", offset, " 1G ", "1G"},
		{"a buffer may not", size, "1g", ""},
		{"a boolean is Go's", boolean, "T", "true"},
		{"and not nginx's", boolean, "on", ""},
		{"a hash needs a key", balancing, "hash", ""},
		{"a retry is listed once", retries, "error timeout error", ""},
		{"a path does not climb", plainPath, "/a/../b", ""},
		{"a path may have dots in a name", plainPath, "/a..b", "/a..b"},
		{"a variable needs braces", withVariables("host"), "$host", ""},
		{"a family of variables", withVariables("host http_"), "${host}/${http_x_a}", "${host}/${http_x_a}"},
		{"a variable of no family", withVariables("host http_"), "${arg_a}", ""},
		{"a placeholder is not judged", boolean, "${SWITCH}", "${SWITCH}"},
	} {
		got := ""
		if test.takes(test.value) {
			got = test.spelling(test.value)
		}
		if got != test.want {
			t.Errorf("%s: %q gives %q, want %q", test.name, test.value, got, test.want)
		}
	}
}
