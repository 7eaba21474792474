package strset

import (
	"slices"
	"sort"
	"strings"
)

// An interval holds the strings from lo to hi that have their length.
type interval struct{ lo, hi string }

// ranges is a union of intervals of one width.
type ranges struct {
	list []interval // sorted and disjoint
}

func (sp *Space) ranges(list []interval) *node {
	switch {
	case len(list) == 0:
		return sp.none
	case list[0].lo == "":
		return sp.word("")
	}
	sp.spend(len(list))
	return sp.leaf(&ranges{list})
}

// coalesce sorts intervals in place and joins those that overlap.
func coalesce(list []interval) []interval {
	slices.SortFunc(list, func(a, b interval) int { return strings.Compare(a.lo, b.lo) })
	joined := list[:1]
	for _, r := range list[1:] {
		if last := &joined[len(joined)-1]; r.lo <= last.hi {
			last.hi = max(last.hi, r.hi)
		} else {
			joined = append(joined, r)
		}
	}
	return joined
}

func (a *ranges) width() int { return len(a.list[0].lo) }

func (a *ranges) equal(other atom) bool {
	b, ok := other.(*ranges)
	return ok && slices.Equal(a.list, b.list)
}

func (a *ranges) hash() uint64 {
	hash := seedRanges
	for _, r := range a.list {
		hash = mixString(mixString(hash, r.lo), r.hi)
	}
	return hash
}

func (a *ranges) facts(*Space) facts {
	// A generous estimate makes the search finish one member before it begins another.
	return facts{estimate: costOfLength(2 * a.width()), shortest: a.width(), longest: a.width()}
}

// classes sets apart the first byte of each bound, and what lies between the two.
func (a *ranges) classes(sp *Space) *partition {
	var label [256]int
	for _, r := range a.list {
		lo, hi := int(r.lo[0]), int(r.hi[0])
		for b := lo + 1; b < hi; b++ {
			label[b] = len(label) + 1
		}
		label[lo], label[hi] = lo+1, hi+1
	}
	return sp.partitionBy(len(label)+2, func(b byte) int { return label[b] })
}

func (a *ranges) derive(sp *Space, b byte) *node {
	var rests []interval
	first := sort.Search(len(a.list), func(i int) bool { return a.list[i].hi[0] >= b })
	for _, r := range a.list[first:] {
		if r.lo[0] > b {
			break
		}
		rest := interval{r.lo[1:], r.hi[1:]}
		if r.lo[0] < b {
			rest.lo = strings.Repeat("\x00", len(rest.lo))
		}
		if r.hi[0] > b {
			rest.hi = strings.Repeat("\xff", len(rest.hi))
		}
		rests = append(rests, rest)
	}
	return sp.ranges(rests)
}

func (a *ranges) has(_ *Space, w string) bool {
	i := sort.Search(len(a.list), func(i int) bool { return a.list[i].hi >= w })
	return len(w) == a.width() && i < len(a.list) && a.list[i].lo <= w
}

// lengths is the set of strings whose length lies between two bounds.
type lengths struct{ shortest, longest int }

func (sp *Space) lengths(shortest, longest int) *node {
	if longest < 0 {
		return sp.none
	}
	return sp.leaf(lengths{max(shortest, 0), longest})
}

func (a lengths) hash() uint64 { return mix(seedLengths, uint64(a.shortest), uint64(a.longest)) }

func (a lengths) facts(*Space) facts {
	return facts{a.shortest == 0, costOfLength(a.shortest), a.shortest, a.longest}
}

func (lengths) classes(sp *Space) *partition { return sp.oneClass }

func (a lengths) derive(sp *Space, _ byte) *node { return sp.lengths(a.shortest-1, a.longest-1) }
