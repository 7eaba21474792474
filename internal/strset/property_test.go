package strset

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// rounds is the number of random cases for each property.
const rounds = 600

func TestMatchingAgreesWithTheMatcher(t *testing.T) {
	g := newSampler(t, 1)
	for i := range rounds {
		g.check(g.matching(1 + i%3))
	}
}

func TestAPatternEqualsTheUnionOfItsCases(t *testing.T) {
	g := newSampler(t, 10)
	for range rounds / 4 {
		pattern := "(" + g.regex(1).String() + ")(" + g.regex(1).String() + `|a+/|\nb*A|^/+|bb+$)(?:` + g.regex(0).String() + ")"
		re := kit{g.sp, t}.compile(pattern)
		whole := g.must(g.sp.Matching(re))
		g.check(sample{Set{g.sp, g.sp.unfold(whole.n)}, fmt.Sprintf("%q", re), whole.Has})
		if re.Cases() == nil {
			t.Fatalf("%q is not split", re)
		}
	}
}

func TestCapturingFollowsThePriorityOfPaths(t *testing.T) {
	g := newSampler(t, 2)
	for i := range rounds {
		g.check(g.capturing(1+i%3, g.set(0)))
	}
}

func TestCapturingAtFindsTheSpan(t *testing.T) {
	g := newSampler(t, 3)
	for i := range rounds {
		re, group := g.grouped(1 + i%3)
		skip, drop := g.IntN(3), g.IntN(3)
		name := fmt.Sprintf("CapturingAt(%q, %d, %d, %d)", re, group, skip, drop)
		g.check(sample{g.must(g.sp.CapturingAt(re, group, skip, drop)), name, func(w string) bool {
			start, end, _ := g.span(re, group, w)
			return start == skip && end == len(w)-drop
		}})
	}
}

func TestSameCaptureComparesSpans(t *testing.T) {
	g := newSampler(t, 4)
	for i := range rounds {
		a, ga := g.grouped(1 + i%2)
		b, gb := g.grouped(1)
		name := fmt.Sprintf("SameCapture(%q, %d, %q, %d)", a, ga, b, gb)
		g.check(sample{g.must(g.sp.SameCapture(a, ga, b, gb)), name, func(w string) bool {
			startA, endA, matchedA := g.span(a, ga, w)
			startB, endB, matchedB := g.span(b, gb, w)
			return matchedA && matchedB && (startA == startB && endA == endB || startA == endA && startB == endB)
		}})
	}
}

func TestOperationsAgreeWithTheirDefinitions(t *testing.T) {
	g := newSampler(t, 5)
	for i := range 2 * rounds {
		g.check(g.set(1 + i%4))
	}
}

func TestSetsOutliveTheCaches(t *testing.T) {
	g := newSampler(t, 6)
	for range rounds / 4 {
		a := g.set(2)
		g.check(a)
		g.sp.dropCaches()
		b := g.set(2)
		g.check(sample{a.Minus(b.Set), a.name + " minus " + b.name, func(w string) bool { return a.has(w) && !b.has(w) }})
	}
}

func TestMemberDoesNotDependOnEarlierWork(t *testing.T) {
	used := NewSpace()
	for seed := range uint64(rounds) {
		var members []string
		for _, sp := range []*Space{used, NewSpace()} {
			g := newSampler(t, seed)
			g.sp = sp
			w, _, _ := g.set(3).Member()
			members = append(members, w)
		}
		if members[0] != members[1] {
			t.Fatalf("seed %d: a used space and a new one give %q", seed, members)
		}
	}
}

func TestNoMemberIsBelowLeast(t *testing.T) {
	g := newSampler(t, 7)
	for i := range rounds {
		s := g.set(i % 3)
		least, ok, err := s.Least()
		if err != nil || ok && !s.has(least) {
			t.Fatalf("%s: Least gives %q, %v", s.name, least, err)
		}
		for _, w := range g.short {
			if s.has(w) && (!ok || len(w) < len(least) || len(w) == len(least) && w < least) {
				t.Fatalf("%s: Least gives %q, %t, but %q is a member", s.name, least, ok, w)
			}
		}
	}
}

func TestCommonPrefixIsSharedAndLongest(t *testing.T) {
	g := newSampler(t, 8)
	for i := range rounds {
		s := g.set(i % 3)
		prefix, whole, err := s.CommonPrefix()
		member, ok, _ := s.Member()
		if err != nil || !strings.HasPrefix(member, prefix) {
			t.Fatalf("%s: CommonPrefix gives %q, %v", s.name, prefix, err)
		}
		for _, w := range g.short {
			if s.has(w) && (!strings.HasPrefix(w, prefix) || whole && w != prefix) {
				t.Fatalf("%s: CommonPrefix gives %q, %t, but %q is a member", s.name, prefix, whole, w)
			}
		}
		if ok && member != prefix && isEmpty(t, s.Minus(g.sp.Prefixes(member[:len(prefix)+1]))) {
			t.Fatalf("%s: the members share more than %q", s.name, prefix)
		}
	}
}

func TestResidualsPartitionTheInputs(t *testing.T) {
	g := newSampler(t, 9)
	tails := shortStrings(2)
	for i := range rounds / 2 {
		s, within := g.set(i%3), g.set(i%2)
		parts, err := s.Residuals(within.Set, 500)
		if err != nil || slices.ContainsFunc(parts, func(p Residual) bool { return isEmpty(t, p.Inputs) }) {
			t.Fatalf("%s within %s: an empty part, or %v", s.name, within.name, err)
		}
		for _, u := range shortStrings(3) {
			holding := slices.DeleteFunc(slices.Clone(parts), func(p Residual) bool { return !p.Inputs.Has(u) })
			if len(holding) != int(bit(within.has(u))) {
				t.Fatalf("%s within %s: %q is in %d parts", s.name, within.name, u, len(holding))
			}
			for _, v := range tails {
				if len(holding) == 1 && holding[0].Rest.Has(v) != s.has(u+v) {
					t.Fatalf("%s within %s: wrong on %q then %q", s.name, within.name, u, v)
				}
			}
		}
	}
}

func isEmpty(tb testing.TB, s Set) bool {
	tb.Helper()
	_, ok, err := s.Member()
	if err != nil {
		tb.Fatal(err)
	}
	return !ok
}
