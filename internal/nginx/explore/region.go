package explore

import (
	"encoding/binary"
	"slices"

	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/strset"
	"github.com/ngxproof/ngxproof/internal/strset/pcre"
)

type regionKey struct{ table, arms string }

// Region gives the strings that a table sends to some of its arms, of which [term.NoArm] may be one.
// It fails for a regex that is not regular.
func (s *Solver) Region(t *term.Table, arms ...int) (strset.Set, bool) {
	var key []byte
	for _, arm := range arms {
		key = binary.AppendVarint(key, int64(arm))
	}
	if set, ok := s.regions[regionKey{t.Key(), string(key)}]; ok {
		return set, true
	}
	wanted := make(map[int]bool, len(arms))
	for _, arm := range arms {
		wanted[arm] = true
	}
	// With NoArm the region is what is left of the other arms, which is the smaller term.
	complement := wanted[term.NoArm]
	takes := func(arm int) bool { return wanted[arm] != complement }
	if complement {
		arms = slices.DeleteFunc(slices.Clone(s.indexOf(t).arms), func(arm int) bool { return wanted[arm] })
	}
	var set strset.Set
	ok := true
	if t.Sort() == term.Regex {
		set, ok = s.regexRegion(t, takes)
	} else {
		set = s.plainRegion(t, arms, takes)
	}
	if complement {
		set = set.Not()
	}
	if ok {
		s.regions[regionKey{t.Key(), string(key)}] = set
	}
	return set, ok
}

// An index lets the region of an arm be built in time proportional to that arm.
type index struct {
	arms    []int
	entries map[int][]int // by arm
	// inside lists, for a suffix or prefix entry, the entries directly inside it. They win over it.
	inside map[int][]int
	// suffixes lists the suffix entries, which win over every prefix.
	suffixes []int
	places   map[strset.Set]int
}

func (s *Solver) indexOf(t *term.Table) *index {
	if x, ok := s.indexes[t.Key()]; ok {
		return x
	}
	x := &index{entries: map[int][]int{}, inside: map[int][]int{}}
	for i, e := range t.Entries {
		if e.Match <= term.Prefix && t.Shadowed(i) {
			continue
		}
		if x.entries[e.Arm] == nil {
			x.arms = append(x.arms, e.Arm)
		}
		x.entries[e.Arm] = append(x.entries[e.Arm], i)
		switch e.Match {
		case term.Exact:
			for _, m := range []term.Match{term.Suffix, term.Prefix} {
				outer := t.Longest(m, e.Text, len(e.Text))
				x.inside[outer] = append(x.inside[outer], i)
			}
		case term.Suffix, term.Prefix:
			outer := t.Longest(e.Match, e.Text, len(e.Text)-1)
			if x.inside[outer] = append(x.inside[outer], i); e.Match == term.Suffix {
				x.suffixes = append(x.suffixes, i)
			}
		}
	}
	s.indexes[t.Key()] = x
	return x
}

// plainRegion gives the region of some arms of a table of names or ranges.
func (s *Solver) plainRegion(t *term.Table, arms []int, takes func(arm int) bool) strset.Set {
	x := s.indexOf(t)
	var losses func(inside []int) []term.Entry
	losses = func(inside []int) (lost []term.Entry) {
		for _, i := range inside {
			if takes(t.Entries[i].Arm) {
				lost = append(lost, losses(x.inside[i])...)
			} else {
				lost = append(lost, t.Entries[i])
			}
		}
		return lost
	}
	var whole []term.Entry // those that lose nothing, and can share a term
	var sets []strset.Set
	for _, arm := range arms {
		for _, i := range x.entries[arm] {
			e, lost := t.Entries[i], losses(x.inside[i])
			if e.Match == term.Prefix {
				lost = append(lost, losses(x.suffixes)...)
			}
			if lost == nil {
				whole = append(whole, e)
			} else {
				sets = append(sets, s.Patterns(e).Minus(s.Patterns(lost...)))
			}
		}
	}
	return s.space.Any(append(sets, s.Patterns(whole...))...)
}

// Patterns gives the strings that any of the entries matches, whatever else is in their table. A regex
// that is not regular counts as matching everything.
func (s *Solver) Patterns(entries ...term.Entry) strset.Set {
	var texts [term.Prefix + 1][]string
	var sets []strset.Set
	for _, e := range entries {
		switch e.Match {
		case term.Range:
			sets = append(sets, s.space.Range(e.Text, e.High))
		case term.Regex:
			sets = append(sets, s.matching(e.Regex))
		default:
			texts[e.Match] = append(texts[e.Match], e.Text)
		}
	}
	names := []strset.Set{s.space.Literals(texts[term.Exact]...), s.space.Suffixes(texts[term.Suffix]...), s.space.Prefixes(texts[term.Prefix]...)}
	return s.space.Any(append(sets, names...)...)
}

// Disjoint reports whether two sets are proved to share no string.
func (s *Solver) Disjoint(a, b strset.Set) bool { return s.member(a.And(b)).empty }

// matching gives what a regex matches, or all strings if it is nil or not regular.
func (s *Solver) matching(re *pcre.Regexp) strset.Set {
	if re != nil {
		if set, err := s.space.Matching(re); err == nil {
			return set
		}
	}
	return s.space.All()
}

// setOf gives the strings of one of this program's own tables with one arm.
func (s *Solver) setOf(t *term.Table) strset.Set {
	set, _ := s.Region(t, 0)
	return set
}

// A regexRun is neighbouring regexes of one arm.
type regexRun struct {
	arm int
	set strset.Set
	// free stands in for a regex that is not regular: it gives "1" where that matches.
	free *term.Func
}

func (s *Solver) regexRuns(t *term.Table) []regexRun {
	if runs, ok := s.runsOf[t.Key()]; ok {
		return runs
	}
	var runs []regexRun
	var sets []strset.Set
	for i, e := range t.Entries {
		set, err := s.space.Matching(e.Regex)
		if err == nil {
			sets = append(sets, set)
		}
		if len(sets) > 0 && (err != nil || i == len(t.Entries)-1 || t.Entries[i+1].Arm != e.Arm) {
			runs, sets = append(runs, regexRun{arm: e.Arm, set: s.space.Any(sets...)}), nil
		}
		if err != nil {
			runs = append(runs, regexRun{arm: e.Arm, free: matches(e.Regex)})
		}
	}
	s.runsOf[t.Key()] = runs
	return runs
}

// placesOf gives the first place of each set among the runs of a table.
func (s *Solver) placesOf(t *term.Table) map[strset.Set]int {
	x := s.indexOf(t)
	if x.places == nil {
		x.places = map[strset.Set]int{}
		for i, run := range slices.Backward(s.regexRuns(t)) {
			x.places[run.set] = i
		}
	}
	return x.places
}

func matches(re *pcre.Regexp) *term.Func {
	return &term.Func{Name: "matches " + re.Key(), Results: boolean, Eval: func(s string) string {
		if m, _ := re.Match(s); m != nil {
			return "1"
		}
		return ""
	}}
}

var boolean = term.MustRegex(`^1?\z`)

func isFree(r regexRun) bool { return r.free != nil }

func (s *Solver) regexRegion(t *term.Table, takes func(arm int) bool) (strset.Set, bool) {
	runs := s.regexRuns(t)
	region := s.space.None()
	if slices.ContainsFunc(runs, isFree) {
		return region, false
	}
	for _, run := range slices.Backward(runs) {
		if takes(run.arm) {
			region = region.Or(run.set)
		} else {
			region = region.Minus(run.set)
		}
	}
	return region, true
}
