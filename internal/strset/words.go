package strset

import (
	"slices"
	"strings"
)

// words is a finite set of strings or, if open, whatever starts with one of them.
type words struct {
	list []string // sorted and distinct; if open, none starts with another
	open bool
}

func sorted(ss []string) []string { return slices.Compact(slices.Sorted(slices.Values(ss))) }

// words takes over a sorted list of distinct strings.
func (sp *Space) words(list []string, open bool) *node {
	switch {
	case len(list) == 0:
		return sp.none
	case open && list[0] == "":
		return sp.all
	case open:
		list = withoutExtensions(list)
	}
	sp.spend(len(list))
	return sp.leaf(&words{list, open})
}

func withoutExtensions(list []string) []string {
	kept := list[:1]
	for _, w := range list[1:] {
		if !strings.HasPrefix(w, kept[len(kept)-1]) {
			kept = append(kept, w)
		}
	}
	return kept
}

func (sp *Space) word(w string) *node { return sp.words([]string{w}, false) }

// listed returns the members of n if it is a list of literals, and otherwise nil.
func listed(n *node) []string {
	if a, ok := n.atom.(*words); ok && !a.open {
		return a.list
	}
	return nil
}

func (a *words) equal(other atom) bool {
	b, ok := other.(*words)
	return ok && a.open == b.open && slices.Equal(a.list, b.list)
}

func (a *words) hash() uint64 {
	hash := mix(seedWords, bit(a.open))
	for _, w := range a.list {
		hash = mixString(hash, w)
	}
	return hash
}

func (a *words) facts(*Space) facts {
	f := facts{estimate: far, shortest: endless}
	for _, w := range a.list {
		f = f.combine(opOr, facts{w == "", costOf(w), len(w), len(w)})
	}
	if a.open {
		f.longest = endless
	}
	return f
}

func (a *words) classes(sp *Space) *partition {
	if len(a.list) == 1 && a.list[0] != "" {
		return sp.isolate(a.list[0][0])
	}
	var label [256]int
	for _, w := range a.list {
		if w != "" {
			label[w[0]] = int(w[0]) + 1
		}
	}
	return sp.partitionBy(len(label)+1, func(b byte) int { return label[b] })
}

func (a *words) derive(sp *Space, b byte) *node {
	var rests []string
	first, _ := slices.BinarySearch(a.list, string([]byte{b}))
	for _, w := range a.list[first:] {
		if w[0] != b {
			break
		}
		rests = append(rests, w[1:])
	}
	return sp.words(rests, a.open)
}

func (a *words) has(_ *Space, w string) bool {
	i, found := slices.BinarySearch(a.list, w)
	return found || a.open && i > 0 && strings.HasPrefix(w, a.list[i-1])
}
