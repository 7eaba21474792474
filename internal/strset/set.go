// Package strset decides questions about regular sets of byte strings.
//
// A Set is an immutable term, and its automaton is built on demand from its
// derivatives. Intersection, complement and the like only build a term, so
// they are cheap. Member does the search and spends a budget of steps. It
// finds a string, proves that there is none, or returns ErrBudget. A caller
// must never read ErrBudget as "empty".
//
// Every operation is exact. A regex whose language need not be regular, such
// as one with a back-reference, gives ErrUnsupported.
package strset

import "github.com/ngxproof/ngxproof/internal/strset/pcre"

var (
	// ErrBudget is given when a search stops before it has an answer.
	ErrBudget = pcre.ErrBudget
	// ErrUnsupported is given for a regex that cannot be made into a Set.
	ErrUnsupported = pcre.ErrUnsupported
)

// A Set is a set of byte strings. Equal values are the same set, but the same
// set can have values that differ. The zero value is not a set, and the
// operands of an operation must come from one Space.
type Set struct {
	sp *Space
	n  *node
}

// All returns the set of all strings.
func (sp *Space) All() Set { return Set{sp, sp.all} }

// None returns the empty set.
func (sp *Space) None() Set { return Set{sp, sp.none} }

// Literals returns the set of the given strings.
func (sp *Space) Literals(ss ...string) Set { return Set{sp, sp.words(sorted(ss), false)} }

// Prefixes returns the strings that start with one of the given strings.
func (sp *Space) Prefixes(ss ...string) Set { return Set{sp, sp.words(sorted(ss), true)} }

// Suffixes returns the strings that end with one of the given strings.
func (sp *Space) Suffixes(ss ...string) Set { return sp.All().Then(sp.Literals(ss...)) }

// Range returns the strings of the length of lo that lie from lo to hi, in
// the order of bytes. It panics if the two differ in length.
func (sp *Space) Range(lo, hi string) Set {
	if len(lo) != len(hi) {
		panic("strset: the bounds of a range differ in length")
	}
	if lo > hi {
		return sp.None()
	}
	return Set{sp, sp.ranges([]interval{{lo, hi}})}
}

// Any returns the union of the sets. Unlike a chain of Or, it merges literals,
// prefixes and ranges into tables, so it suits thousands of them.
func (sp *Space) Any(sets ...Set) Set {
	var (
		rest               []*node
		literals, prefixes []string
		byWidth            = map[int][]interval{}
	)
	for _, s := range sets {
		switch a := s.n.atom.(type) {
		case *words:
			if a.open {
				prefixes = append(prefixes, a.list...)
			} else {
				literals = append(literals, a.list...)
			}
		case *ranges:
			byWidth[a.width()] = append(byWidth[a.width()], a.list...)
		default:
			rest = append(rest, s.n)
		}
	}
	for _, list := range byWidth {
		rest = append(rest, sp.ranges(coalesce(list)))
	}
	return Set{sp, sp.or(append(rest, sp.Literals(literals...).n, sp.Prefixes(prefixes...).n)...)}
}

// And returns the intersection of s and t.
func (s Set) And(t Set) Set { return Set{s.sp, s.sp.and(s.n, t.n)} }

// Or returns the union of s and t.
func (s Set) Or(t Set) Set { return Set{s.sp, s.sp.or(s.n, t.n)} }

// Minus returns the members of s that are not in t.
func (s Set) Minus(t Set) Set { return s.And(t.Not()) }

// Not returns the complement of s.
func (s Set) Not() Set { return Set{s.sp, s.sp.not(s.n)} }

// Then returns each member of s followed by each member of t.
func (s Set) Then(t Set) Set { return Set{s.sp, s.sp.concat(s.n, t.n)} }

// After returns the strings w for which prefix+w is in s.
func (s Set) After(prefix string) Set { return Set{s.sp, s.sp.after(s.n, prefix)} }

// Before returns the strings w for which w+suffix is in s.
func (s Set) Before(suffix string) Set { return Set{s.sp, s.sp.before(s.n, suffix)} }

// Has reports whether w is in s.
func (s Set) Has(w string) bool {
	s.sp.trim()
	return s.sp.has(s.n, w)
}
