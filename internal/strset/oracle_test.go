package strset

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/strset/pcre"
	"github.com/ngxproof/ngxproof/internal/strset/pcre/pcretest"
)

// shortStrings has every string over the alphabet up to a length, the shortest first.
func shortStrings(limit int) []string {
	all := []string{""}
	for i := 0; len(all[i]) < limit; i++ {
		for _, b := range pcretest.Alphabet {
			all = append(all, all[i]+string(b))
		}
	}
	return all
}

// A sample is a set beside a plain definition of it.
type sample struct {
	Set
	name string
	has  func(w string) bool
}

// A sampler builds random sets.
type sampler struct {
	*pcretest.Generator
	t     *testing.T
	sp    *Space
	short []string

	undecided int
}

// maxUndecided is how many searches of one test may run out of budget: random patterns can be monstrous.
const maxUndecided = rounds / 200

func newSampler(t *testing.T, seed uint64) *sampler {
	return &sampler{Generator: pcretest.New(seed), t: t, sp: NewSpace(), short: shortStrings(4)}
}

// check holds a set to its definition: on the short strings, on some longer
// ones, and on the members that the search finds for it and its complement.
func (g *sampler) check(s sample) {
	g.t.Helper()
	subjects := slices.Clip(g.short)
	for range 40 {
		subjects = append(subjects, g.Subject(10))
	}
	seen := map[bool]bool{}
	for _, w := range subjects {
		want := s.has(w)
		seen[want] = true
		if got, derived := s.Has(w), s.After(w).Has(""); got != want || derived != want {
			g.t.Fatalf("%s on %q: Has is %t, by derivatives %t, want %t", s.name, w, got, derived, want)
		}
	}
	for i, set := range []Set{s.Set, s.Not()} {
		want := i == 0
		w, ok, err := set.Member()
		if errors.Is(err, ErrBudget) && g.undecided < maxUndecided {
			g.undecided++
			continue
		}
		if err != nil || ok && s.has(w) != want || !ok && seen[want] {
			g.t.Fatalf("%s: the search for a string that gives %t found %q, %t, %v", s.name, want, w, ok, err)
		}
	}
}

func (g *sampler) regex(depth int) *pcre.Regexp {
	for {
		re, err := pcre.Compile(g.Pattern(depth), g.IntN(8) == 0)
		if err != nil {
			continue
		}
		if _, err := re.Program(); err == nil && !explodes(re) {
			return re
		}
	}
}

// explodes reports whether the matcher, which is the oracle here, may give up on a pattern.
func explodes(re *pcre.Regexp) bool {
	for _, unit := range []string{"a", "b", "aA", "ab", "a/"} {
		if _, err := re.Match(strings.Repeat(unit, 12) + "\n\n"); err != nil {
			return true
		}
	}
	return false
}

// grouped returns a regex and one of its groups, a numbered one as a rule.
func (g *sampler) grouped(depth int) (*pcre.Regexp, int) {
	for {
		re := g.regex(depth)
		group := g.IntN(re.Groups() + 1)
		if _, err := g.sp.CapturingAt(re, group, 0, 0); !errors.Is(err, ErrUnsupported) && (group > 0 || g.IntN(20) == 0) {
			return re, group
		}
	}
}

// span returns where a group lies, which is -1 to -1 if it is unset.
func (g *sampler) span(re *pcre.Regexp, group int, w string) (start, end int, matched bool) {
	spans, err := re.Match(w)
	if err != nil {
		g.t.Fatalf("%q on %q: %v", re, w, err)
	}
	if spans == nil {
		return -1, -1, false
	}
	return spans[2*group], spans[2*group+1], true
}

func (g *sampler) must(s Set, err error) Set {
	if err != nil {
		g.t.Fatal(err)
	}
	return s
}

func (g *sampler) matching(depth int) sample {
	re := g.regex(depth)
	return sample{g.must(g.sp.Matching(re)), fmt.Sprintf("Matching(%q)", re), func(w string) bool {
		_, _, matched := g.span(re, 0, w)
		return matched
	}}
}

func (g *sampler) capturing(depth int, text sample) sample {
	re, group := g.grouped(depth)
	name := fmt.Sprintf("Capturing(%q, %d, %s)", re, group, text.name)
	return sample{g.must(g.sp.Capturing(re, group, text.Set)), name, func(w string) bool {
		start, end, matched := g.span(re, group, w)
		return matched && text.has(w[max(start, 0):max(end, 0)])
	}}
}

func (g *sampler) table() sample {
	list := []string{g.Subject(3), g.Subject(2) + "a", g.Subject(2) + "b"}[:1+g.IntN(3)]
	build := func(name string, s Set, test func(w, entry string) bool) sample {
		return sample{s, fmt.Sprintf("%s(%q)", name, list), func(w string) bool {
			return slices.ContainsFunc(list, func(entry string) bool { return test(w, entry) })
		}}
	}
	switch g.IntN(4) {
	case 0:
		return build("Literals", g.sp.Literals(list...), func(w, entry string) bool { return w == entry })
	case 1:
		return build("Prefixes", g.sp.Prefixes(list...), strings.HasPrefix)
	case 2:
		return build("Suffixes", g.sp.Suffixes(list...), strings.HasSuffix)
	}
	width := g.IntN(4)
	lo, hi := (g.Subject(3) + "///")[:width], (g.Subject(3) + "bbb")[:width]
	return sample{g.sp.Range(lo, hi), fmt.Sprintf("Range(%q, %q)", lo, hi), func(w string) bool {
		return len(w) == width && lo <= w && w <= hi
	}}
}

// unescape lowers A, turns "/b" into a newline and drops "/a". Any other "/" is an error, except at the end.
var unescape = &Transducer{
	Step: func(state int, b byte) (int, string, bool) {
		switch {
		case state == 1:
			return 0, map[byte]string{'b': "\n"}[b], b == 'a' || b == 'b'
		case b == '/':
			return 1, "", true
		case b == 'A':
			return 0, "a", true
		}
		return 0, string([]byte{b}), true
	},
	End: func(state int) (string, bool) { return strings.Repeat("//", state), true },
}

func rewrite(t *Transducer, w string) (string, bool) {
	state, output := 0, ""
	for _, b := range []byte(w) {
		next, out, ok := t.Step(state, b)
		if !ok {
			return "", false
		}
		state, output = next, output+out
	}
	out, ok := t.End(state)
	return output + out, ok
}

// set returns a random term that may use any operation.
func (g *sampler) set(depth int) sample {
	if depth == 0 {
		if g.IntN(3) == 0 {
			return g.matching(1)
		}
		return g.table()
	}
	a, b, text := g.set(depth-1), g.set(g.IntN(depth)), g.Subject(2)
	binary := func(name string, s Set, has func(string) bool) sample {
		return sample{s, fmt.Sprintf("%s(%s, %s)", name, a.name, b.name), has}
	}
	unary := func(name string, s Set, has func(string) bool) sample {
		return sample{s, fmt.Sprintf("%s(%s)", name, a.name), has}
	}
	switch g.IntN(13) {
	case 0, 1:
		return binary("And", a.And(b.Set), func(w string) bool { return a.has(w) && b.has(w) })
	case 2:
		return binary("Or", a.Or(b.Set), func(w string) bool { return a.has(w) || b.has(w) })
	case 3:
		return binary("Any", g.sp.Any(a.Set, b.Set), func(w string) bool { return a.has(w) || b.has(w) })
	case 4, 5:
		return binary("Minus", a.Minus(b.Set), func(w string) bool { return a.has(w) && !b.has(w) })
	case 6:
		return g.then(a, b)
	case 7:
		literal := sample{g.sp.Literals(text), fmt.Sprintf("%q", text), func(w string) bool { return w == text }}
		return []sample{g.then(literal, a), g.then(a, literal)}[g.IntN(2)]
	case 8:
		return unary("Not", a.Not(), func(w string) bool { return !a.has(w) })
	case 9:
		return unary(fmt.Sprintf("After[%q]", text), a.After(text), func(w string) bool { return a.has(text + w) })
	case 10:
		return unary(fmt.Sprintf("Before[%q]", text), a.Before(text), func(w string) bool { return a.has(w + text) })
	case 11:
		return g.capturing(1, a)
	default:
		return unary("Preimage", a.Preimage(unescape), func(w string) bool {
			out, ok := rewrite(unescape, w)
			return ok && a.has(out)
		})
	}
}

func (g *sampler) then(a, b sample) sample {
	return sample{a.Then(b.Set), fmt.Sprintf("Then(%s, %s)", a.name, b.name), func(w string) bool {
		for i := range len(w) + 1 {
			if a.has(w[:i]) && b.has(w[i:]) {
				return true
			}
		}
		return false
	}}
}
