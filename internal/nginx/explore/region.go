package explore

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/strset"
	"github.com/ngxproof/ngxproof/internal/strset/pcre"
)

type regionKey struct{ table, arms string }

// Region gives the strings that a table sends to some of its arms, of which [term.NoArm] may be one.
// It fails for a regex that is not regular.
func (s *Solver) Region(t *term.Table, arms ...int) (strset.Set, bool) {
	key := regionKey{t.Key(), fmt.Sprint(arms)}
	if set, ok := s.regions[key]; ok {
		return set, true
	}
	wanted := make(map[int]bool, len(arms))
	for _, arm := range arms {
		wanted[arm] = true
	}
	// With NoArm the region is what is left of the other arms, which is the smaller term.
	complement := wanted[term.NoArm]
	takes := func(arm int) bool { return wanted[arm] != complement }
	set, ok := s.space.None(), true
	switch t.Sort() {
	case term.Regex:
		set, ok = s.regexRegion(t, takes)
	case term.Range:
		set = s.rangeRegion(t, takes)
	default:
		set = s.nameRegion(t, takes)
	}
	if complement {
		set = set.Not()
	}
	if ok {
		s.regions[key] = set
	}
	return set, ok
}

// Pattern gives the strings that an entry matches, whatever else is in its table. For a regex that is
// not regular it gives all strings.
func (s *Solver) Pattern(e term.Entry) strset.Set {
	switch e.Match {
	case term.Exact:
		return s.space.Literals(e.Text)
	case term.Prefix:
		return s.space.Prefixes(e.Text)
	case term.Suffix:
		return s.space.Suffixes(e.Text)
	case term.Range:
		return s.space.Range(e.Text, e.High)
	default:
		return s.matching(e.Regex)
	}
}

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

func (s *Solver) rangeRegion(t *term.Table, takes func(arm int) bool) strset.Set {
	var sets []strset.Set
	for _, e := range t.Entries {
		if takes(e.Arm) {
			sets = append(sets, s.Pattern(e))
		}
	}
	return s.space.Any(sets...)
}

func (s *Solver) nameRegion(t *term.Table, takes func(arm int) bool) strset.Set {
	var exact []string
	var others []term.Entry
	for i, e := range t.Entries {
		if !takes(e.Arm) && !t.Shadowed(i) {
			others = append(others, e)
		}
	}
	// Wildcards that lose nothing to another arm share a term.
	var whole [term.Prefix + 1][]string
	var sets []strset.Set
	for i, e := range t.Entries {
		switch {
		case !takes(e.Arm) || t.Shadowed(i):
		case e.Match == term.Exact:
			exact = append(exact, e.Text)
		default:
			if lost := s.winnersOver(e, others); lost != s.space.None() {
				sets = append(sets, s.Pattern(e).Minus(lost))
			} else {
				whole[e.Match] = append(whole[e.Match], e.Text)
			}
		}
	}
	whole[term.Exact] = exact
	return s.space.Any(append(sets, s.names(whole))...)
}

func (s *Solver) names(texts [term.Prefix + 1][]string) strset.Set {
	return s.space.Any(s.space.Literals(texts[term.Exact]...), s.space.Suffixes(texts[term.Suffix]...), s.space.Prefixes(texts[term.Prefix]...))
}

// winnersOver gives the strings that other entries take from a prefix or suffix entry.
func (s *Solver) winnersOver(e term.Entry, others []term.Entry) strset.Set {
	var texts [term.Prefix + 1][]string
	for _, o := range others {
		wins := o.Match != term.Prefix && strings.HasSuffix(o.Text, e.Text)
		if e.Match == term.Prefix {
			wins = o.Match == term.Suffix || strings.HasPrefix(o.Text, e.Text)
		}
		if wins {
			texts[o.Match] = append(texts[o.Match], o.Text)
		}
	}
	return s.names(texts)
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
