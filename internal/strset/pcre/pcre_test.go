package pcre

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
)

func mustCompile(tb testing.TB, pattern string) *Regexp {
	tb.Helper()
	re, err := Compile(pattern, false)
	if err != nil {
		tb.Fatalf("%q: %v", pattern, err)
	}
	return re
}

func TestMatch(t *testing.T) {
	for _, tc := range []struct {
		name, pattern, subject string
		want                   []int
	}{
		{"the leftmost match wins", `b+`, "abbcbbb", []int{1, 3}},
		{"a greedy group takes the last slash", `(.*)(/.*)`, "/a/b", []int{0, 4, 0, 2, 2, 4}},
		{"a lazy group takes the first", `(.*?)(/.*)`, "/a/b", []int{0, 4, 0, 0, 0, 4}},
		{"a group that is not reached is unset", `(a)|(b)`, "b", []int{0, 1, -1, -1, 0, 1}},
		{"dollar matches before a final newline", `\.php$`, "a.php\n", []int{1, 5}},
		{"a dot does not match a newline", `^a.b`, "a\nb", nil},
		{"an empty iteration is the last", `(a*)*`, "aa", []int{0, 2, 2, 2}},
		{"a possessive repeat gives nothing back", `a++a`, "aaa", nil},
		{"a branch reset shares a number", `(?|(a)|(b))`, "b", []int{0, 1, 0, 1}},
		{"K moves the start", `a\Kb`, "ab", []int{1, 2}},
		{"a back-reference can ignore case", `(?i)(a)\1`, "aA", []int{0, 2, 0, 1}},
		{"a byte is a character", `^..$`, "é", []int{0, 2}},
		{"a long subject needs no deep stack", `^(?:a|b)*$`, strings.Repeat("ab", 500_000), []int{0, 1_000_000}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got, err := mustCompile(t, tc.pattern).Match(tc.subject); err != nil || !slices.Equal(got, tc.want) {
				t.Errorf("got %v, %v; want %v", got, err, tc.want)
			}
		})
	}
}

func TestMatchSaysWhenItCannotAnswer(t *testing.T) {
	for _, tc := range []struct {
		name, pattern string
		want          error
	}{
		{"nested repeats", `^(a+)+[bc]`, ErrBudget},
		{"an explosion with a back-reference", `^(a+)+\1b`, ErrBudget},
		{"recursion", `a(?R)?b`, ErrUnsupported},
		{"a verb", `a(*SKIP)b`, ErrUnsupported},
		{"UTF mode", `(*UTF8)[а-я]`, ErrUnsupported},
		{"a count that old releases take as text", `a{,3}`, ErrUnsupported},
		{"a look-behind that old releases refuse", `(?<=ab?)c`, ErrUnsupported},
		{"counts that multiply", `(?:a{60000}){1000}`, ErrUnsupported},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if _, err := mustCompile(t, tc.pattern).Match(strings.Repeat("a", 50)); !errors.Is(err, tc.want) {
				t.Errorf("got %v, want %v", err, tc.want)
			}
		})
	}
}

func TestErrorsGiveTheCauseAndThePlace(t *testing.T) {
	for pattern, want := range map[string]string{
		`^/(a`:                           "missing closing parenthesis at offset 4",
		`*.php`:                          "quantifier does not follow a repeatable item at offset 1",
		`[\w-.]`:                         "invalid range in character class at offset 3",
		`(a)\2b`:                         "reference to non-existent subpattern at offset 5",
		`(?<=a+)b`:                       "lookbehind assertion is not fixed length at offset 7",
		strings.Repeat("(", 1_000_000):   "parentheses are too deeply nested at offset 251",
		strings.Repeat("(?(", 1_000_000): "subpattern name expected at offset 3",
	} {
		if _, err := Compile(pattern, false); err == nil || err.Error() != want {
			t.Errorf("%.20q: got %v, want %s", pattern, err, want)
		}
	}
}

func TestNamesInEverySpelling(t *testing.T) {
	re := mustCompile(t, `(?<a>.)(.)(?'b'.)(?P<c>.)(?J)(?<a>.)`)
	want := []Name{{"a", 1}, {"b", 3}, {"c", 4}, {"a", 5}}
	if !slices.Equal(re.Names(), want) || re.Groups() != 5 {
		t.Errorf("got %v of %d groups, want %v of 5", re.Names(), re.Groups(), want)
	}
}

func TestKey(t *testing.T) {
	for _, tc := range []struct {
		name, a, b string
		equal      bool
	}{
		{"names do not count", `(?<id>a)\k<id>`, `(a)\1`, true},
		{"needless escapes do not count", `\/a\-b[.]`, `/a-b\.`, true},
		{"a class has one spelling", `[0-9][[:alnum:]_]`, `\d\w`, true},
		{"plain groups do not count", `(?:a(?:b))(?:c|(?:d|e))(?:f)+`, `ab(?:c|d|e)f+`, true},
		{"a count has one spelling", `a{1}b{0,1}c{1,}`, `ab?c+`, true},
		{"case is folded into the bytes", `(?i)a/`, `[aA]/`, true},
		{"laziness counts", `(.*)/`, `(.*?)/`, false},
		{"the order of branches counts", `(a|ab)`, `(ab|a)`, false},
		{"a capture counts", `(a)`, `(?:a)`, false},
		{"what a repeat covers counts", `ab+`, `(?:ab)+`, false},
		{"a final newline counts", `a$`, `a\z`, false},
		{"unsupported patterns stay apart", `a(*SKIP)`, `a(*PRUNE)`, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if a, b := mustCompile(t, tc.a).Key(), mustCompile(t, tc.b).Key(); (a == b) != tc.equal {
				t.Errorf("the keys are %q and %q", a, b)
			}
		})
	}
}

func TestRegexpIsSafeToShare(t *testing.T) {
	re := mustCompile(t, `^/(\w+)`)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			if got, _ := re.Match("/ab"); !slices.Equal(got, []int{0, 3, 1, 3}) || re.Key() == "" {
				t.Errorf("got %v", got)
			}
		})
	}
	wg.Wait()
}

func FuzzCompile(f *testing.F) {
	for _, fragment := range fragments {
		f.Add("(a|b*)+"+fragment, "aab")
	}
	f.Fuzz(func(t *testing.T, pattern, subject string) {
		re, err := Compile(pattern, false)
		if err != nil {
			if syntax, ok := errors.AsType[*SyntaxError](err); !ok || syntax.Offset > len(pattern) {
				t.Fatalf("bad error %v", err)
			}
			return
		}
		spans, _ := re.Match(subject)
		if spans != nil && len(spans) != 2*(re.Groups()+1) {
			t.Fatalf("%v for %d groups of %s", spans, re.Groups(), re.Key())
		}
		for span := range slices.Chunk(spans, 2) {
			if span[0] > span[1] || span[1] > len(subject) {
				t.Fatalf("bad span %v", span)
			}
		}
	})
}

const typical = `^/api/(?<version>v[0-9]+)/users/([^/]+)/(.*)\.(?:json|xml)$`

func BenchmarkCompile(b *testing.B) {
	for b.Loop() {
		mustCompile(b, typical)
	}
}

func BenchmarkMatch(b *testing.B) {
	re := mustCompile(b, typical)
	for b.Loop() {
		if spans, _ := re.Match("/api/v2/users/1234/orders/recent.json"); spans == nil {
			b.Fatal("no match")
		}
	}
}
