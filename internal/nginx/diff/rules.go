package diff

import (
	"slices"

	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/strset"
)

// A rule is one entry of a table of servers or locations, with the digest of what it leads to.
//
// A string that no differing rule of either table matches meets the same rules in the same order in
// both, and so it is led to equal digests.
type rule struct {
	term.Entry
	digest model.Digest
}

type ruleKey struct {
	entry, text string
	digest      model.Digest
}

func (r rule) key() ruleKey { return ruleKey{r.Key(), r.Text, r.digest} }

// unmatched gives the rules that only one of two unordered tables has.
func unmatched(before, after []rule) []rule {
	sides := map[ruleKey]int{}
	for _, r := range before {
		sides[r.key()] |= 1
	}
	for _, r := range after {
		sides[r.key()] |= 2
	}
	return slices.DeleteFunc(slices.Concat(before, after), func(r rule) bool { return sides[r.key()] == 3 })
}

// reordered gives the rules that only one of two ordered tables has, and those that may have moved.
func reordered(before, after []rule) []rule {
	differing := unmatched(before, after)
	lone := map[ruleKey]bool{}
	for _, r := range differing {
		lone[r.key()] = true
	}
	isLone := func(r rule) bool { return lone[r.key()] }
	b, a := slices.DeleteFunc(slices.Clone(before), isLone), slices.DeleteFunc(slices.Clone(after), isLone)
	for len(b) > 0 && len(a) > 0 && b[0].key() == a[0].key() {
		b, a = b[1:], a[1:]
	}
	for len(b) > 0 && len(a) > 0 && b[len(b)-1].key() == a[len(a)-1].key() {
		b, a = b[:len(b)-1], a[:len(a)-1]
	}
	return slices.Concat(differing, b, a)
}

// patterns gives the strings that any of the rules matches.
func (c *comparison) patterns(rules []rule) strset.Set {
	entries := make([]term.Entry, len(rules))
	for i, r := range rules {
		entries[i] = r.Entry
	}
	return c.solver.Patterns(entries...)
}
