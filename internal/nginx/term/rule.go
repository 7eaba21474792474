package term

import "slices"

// A Rule is an entry of a table, with a text that stands for what it leads to.
type Rule struct {
	Entry
	Result string
}

func (r Rule) key() [2]string { return [2]string{r.Key(), r.Result} }

// Differing gives the entries in which two tables of one sort differ. A string that none of them
// matches meets the same rules in the same order in both, and so it gets the same result.
func Differing(a, b []Rule) []Entry {
	sides := make(map[[2]string]int, len(a))
	for side, rules := range [][]Rule{a, b} {
		for _, r := range rules {
			sides[r.key()] |= 1 << side
		}
	}
	var entries []Entry
	var shared [2][]Rule // the regexes that both have, for which the order counts
	for side, rules := range [][]Rule{a, b} {
		for _, r := range rules {
			if sides[r.key()] != 3 {
				entries = append(entries, r.Entry)
			} else if r.Match == Regex {
				shared[side] = append(shared[side], r)
			}
		}
	}
	x, y := shared[0], shared[1]
	for len(x) > 0 && len(y) > 0 && x[0].key() == y[0].key() {
		x, y = x[1:], y[1:]
	}
	for len(x) > 0 && len(y) > 0 && x[len(x)-1].key() == y[len(y)-1].key() {
		x, y = x[:len(x)-1], y[:len(y)-1]
	}
	for _, r := range slices.Concat(x, y) {
		entries = append(entries, r.Entry)
	}
	return entries
}
