package strset

import (
	"errors"
	"testing"

	"github.com/ngxproof/ngxproof/internal/strset/pcre"
)

// A kit builds sets from patterns that are known to be good.
type kit struct {
	*Space
	tb testing.TB
}

func newKit(tb testing.TB) kit { return kit{NewSpace(), tb} }

func (k kit) compile(pattern string) *pcre.Regexp {
	re, err := pcre.Compile(pattern, false)
	if err != nil {
		k.tb.Fatal(err)
	}
	return re
}

func (k kit) re(pattern string) Set {
	s, err := k.Matching(k.compile(pattern))
	if err != nil {
		k.tb.Fatal(err)
	}
	return s
}

func (k kit) group1(pattern string, text Set) Set {
	s, err := k.Capturing(k.compile(pattern), 1, text)
	if err != nil {
		k.tb.Fatal(err)
	}
	return s
}

// paths are absolute and have no empty, "." or ".." segment.
func (k kit) paths() Set { return k.All().Preimage(normalised) }

var normalised = func() *Transducer {
	const start, slash, dot, dots, name = 0, 1, 2, 3, 4
	return &Transducer{
		Step: func(state int, b byte) (int, string, bool) {
			switch {
			case b == '/':
				return slash, "", state == start || state == name
			case b == '.' && (state == slash || state == dot):
				return state + 1, "", true
			}
			return name, "", state != start && b != 0
		},
		End: func(state int) (string, bool) { return "", state != start && state != dot && state != dots },
	}
}()

func TestMemberIsWhatAPersonWouldType(t *testing.T) {
	k := newKit(t)
	for _, tc := range []struct {
		name string
		set  Set
		want string
	}{
		{"x fills a gap", k.paths().And(k.re(`^/api/.+\.json$`)), "/api/x.json"},
		{"then another letter", k.re(`^[^x]$`), "a"},
		{"1 is the first digit", k.re(`^/v\d+$`), "/v1"},
		{"a caseless regex gives lower case", k.re(`(?i)GoogleBot`), "googlebot"},
		{"upper case comes when it must", k.re(`(?i)^ab`).Minus(k.re(`^.b`)), "aB"},
		{"a longer word beats a control byte", k.re(`^(\x01|index)$`), "index"},
		{"also across a union", k.Prefixes("\n").Or(k.re(`a-rather-long-but-readable-text`)), "a-rather-long-but-readable-text"},
		{"an odd byte comes when it must", k.re(`a$`).Minus(k.Suffixes("a")), "a\n"},
		{"earlier locations are avoided", k.paths().Minus(k.Literals("/")).Minus(k.Prefixes("/x", "/a")), "/b"},
		{"a prefix and a regex share their bytes", k.Prefixes("/api/").And(k.re(`^/\w+/users$`)), "/api/users"},
		{"a greedy capture is the last segment", k.group1(`^.*/(.*)`, k.Literals("b")).And(k.Prefixes("/b/")), "/b/b"},
		{"a long count is met", k.re(`^\d{1,255}$`).Minus(k.re(`^.{0,4}$`)), "11111"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got, ok, err := tc.set.Member(); got != tc.want || !ok || err != nil {
				t.Errorf("got %q, %t, %v; want %q", got, ok, err, tc.want)
			}
		})
	}
}

func TestIdentitiesHoldOnConstruction(t *testing.T) {
	k := newKit(t)
	x, y := k.re(`a+`), k.Prefixes("b")
	for name, pair := range map[string][2]Set{
		"x and not x":          {x.Minus(x), k.None()},
		"compound and not it":  {x.And(y).Minus(x.And(y)), k.None()},
		"x or not x":           {x.Or(x.Not()), k.All()},
		"x and all":            {x.And(k.All()), x},
		"x or x":               {x.Or(x), x},
		"not not x":            {x.Not().Not(), x},
		"order":                {x.And(y), y.And(x)},
		"spelling":             {k.re(`[0-9]`), k.re(`\d`)},
		"a prefix is consumed": {y.After("bc"), k.All()},
		"no sets":              {k.Any(), k.None()},
		"literals merge":       {k.Any(k.Literals("a"), k.Literals("b")), k.Literals("b", "a", "b")},
		"ranges merge":         {k.Any(k.Range("a", "c"), k.Range("b", "e")), k.Range("a", "e")},
	} {
		if pair[0] != pair[1] {
			t.Errorf("%s: the values differ", name)
		}
	}
}

func TestWhatIsNotRegularIsUnsupported(t *testing.T) {
	k := newKit(t)
	for _, pattern := range []string{`(a*)\1`, `(a)?(?(1)b)`, `(a(?1)?b)`, `(?<=(a))b`} {
		if _, err := k.Capturing(k.compile(pattern), 1, k.Literals("a")); !errors.Is(err, ErrUnsupported) {
			t.Errorf("%s: got %v", pattern, err)
		}
	}
}

func TestAGroupThatDoesNotExistIsEmpty(t *testing.T) {
	k := newKit(t)
	if !k.group1(`a`, k.Literals("")).Has("a") || !isEmpty(t, k.group1(`a`, k.Literals("a"))) {
		t.Error("the group is not the empty string")
	}
}

func TestAnExplosionIsNeverCalledEmpty(t *testing.T) {
	k := newKit(t)
	hard := k.re(`a.{40}b`).Minus(k.re(`a.{40}[bc]`))
	if _, ok, err := hard.Member(); ok || !errors.Is(err, ErrBudget) {
		t.Errorf("got %t, %v", ok, err)
	}
	if w, _, err := k.re(`a.{3}b`).Member(); w != "axxxb" || err != nil {
		t.Errorf("the next search gives %q, %v", w, err)
	}
}

func TestResidualsAreFewAndLimited(t *testing.T) {
	k := newKit(t)
	parts, err := k.re(`^(a+|b)/$`).Residuals(k.re(`^[a-z]+\z`), 3)
	if err != nil || len(parts) != 3 || parts[0].Rest != k.None() {
		t.Errorf("got %d parts, %v; want one with no rest, one for a+ and one for b", len(parts), err)
	}
	if _, err := k.Literals("abcdef").Residuals(k.All(), 3); !errors.Is(err, ErrBudget) {
		t.Errorf("above the limit: got %v", err)
	}
}
