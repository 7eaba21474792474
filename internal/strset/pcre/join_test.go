package pcre

import "testing"

func TestJoined(t *testing.T) {
	for _, tc := range []struct {
		name, pattern, between, subject, want string
	}{
		{"groups with text between become one", `^/r/(\w+)/(\d+)$`, "/", "/r/ab/12", "ab/12"},
		{"groups that touch become one", `^(a*?)(a+)b`, "", "aaab", "aaa"},
		{"other text between does not join", `^(\w+)-(\d+)$`, "/", "", ""},
		{"a class between does not join", `^(\w+)[/-](\d+)$`, "/", "", ""},
		{"a group that may be unset does not join", `^(\w+)/(\d+)?$`, "/", "", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			joined := mustCompile(t, tc.pattern).Joined(1, tc.between, 2)
			if (joined == nil) != (tc.want == "") {
				t.Fatalf("got %v, want a regex only for a group of %q", joined, tc.want)
			}
			if joined == nil {
				return
			}
			if m, err := joined.Match(tc.subject); err != nil || m == nil || tc.subject[m[6]:m[7]] != tc.want {
				t.Errorf("got %v, %v; want group 3 to be %q", m, err, tc.want)
			}
		})
	}
}
