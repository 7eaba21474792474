package pcre

import "slices"

const (
	// manyBranches is the size from which an alternation is taken for a list, such as one of user agents.
	manyBranches = 32
	// manyLoops is the number of branches with a loop from which an alternation
	// is split: each, like a.*b, may double the states of an automaton.
	manyLoops = 4
	// maxCaseItems bounds the size of all cases together, were every such alternation split.
	maxCaseItems = 1 << 14
)

// Cases splits a pattern on an alternation that would make its automaton
// large. re matches a subject exactly if one of the cases does. Only that is
// promised of a case: not its captures, nor its text. Cases returns nil if
// there is no such alternation.
func (re *Regexp) Cases() []*Regexp {
	if prog, err := re.Program(); err != nil || prog.ReadsCaptures {
		return nil
	}
	items := re.tree.appendItems(nil)
	at, total := -1, len(items)
	for i, item := range items {
		if total <= maxCaseItems && item.unwieldy() {
			at, total = i, total*len(item.subs)
		}
	}
	if at < 0 || total > maxCaseItems {
		return nil
	}
	var cases []*Regexp
	for _, branch := range items[at].subs {
		subs := slices.Clone(items)
		subs[at] = branch
		cases = append(cases, &Regexp{tree: concat(subs...), groups: re.groups})
	}
	return cases
}

// appendItems appends what e matches in turn, with the groups around it taken off.
func (e *expr) appendItems(items []*expr) []*expr {
	if e.kind != exprConcat && e.kind != exprCapture {
		return append(items, e)
	}
	for _, sub := range e.subs {
		items = sub.appendItems(items)
	}
	return items
}

func (e *expr) unwieldy() bool {
	if e.kind != exprAlternate {
		return false
	}
	loops := 0
	for _, branch := range e.subs {
		if branch.width().max == wide {
			loops++
		}
	}
	return loops >= manyLoops || len(e.subs) >= manyBranches
}
