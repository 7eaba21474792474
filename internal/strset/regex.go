package strset

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ngxproof/ngxproof/internal/strset/pcre"
)

// Matching returns the subjects in which re finds a match.
func (sp *Space) Matching(re *pcre.Regexp) (Set, error) {
	m, err := sp.machine(re)
	if err != nil {
		return Set{}, err
	}
	return Set{sp, m.matching}, nil
}

// Capturing returns the subjects that re matches with a member of text in the
// group. The match is the one that PCRE finds, and an unset group is empty.
func (sp *Space) Capturing(re *pcre.Regexp, group int, text Set) (Set, error) {
	n, err := sp.tracking(re, group, tracker{want: text.n, good: text.n.nullable})
	if err != nil {
		return Set{}, err
	}
	return Set{sp, n}, nil
}

// CapturingAt returns the subjects that re matches with the group set to all
// but the first skip and the last drop bytes.
func (sp *Space) CapturingAt(re *pcre.Regexp, group, skip, drop int) (Set, error) {
	n, err := sp.tracking(re, group, tracker{})
	if err != nil {
		return Set{}, err
	}
	return Set{sp, sp.beforeSpan(n, skip, sp.lengths(drop, drop))}, nil
}

// SameCapture returns the subjects that both a and b match, with group ga of
// the one at the same span as group gb of the other, or with both empty.
func (sp *Space) SameCapture(a *pcre.Regexp, ga int, b *pcre.Regexp, gb int) (Set, error) {
	if a.Key() == b.Key() && ga == gb {
		return sp.Matching(a)
	}
	blank := tracker{want: sp.word(""), good: true}
	spanA, errSpanA := sp.tracking(a, ga, tracker{})
	spanB, errSpanB := sp.tracking(b, gb, tracker{})
	blankA, errBlankA := sp.tracking(a, ga, blank)
	blankB, errBlankB := sp.tracking(b, gb, blank)
	if err := cmp.Or(errSpanA, errSpanB, errBlankA, errBlankB); err != nil {
		return Set{}, err
	}
	return Set{sp, sp.or(sp.and(blankA, blankB), sp.beforeSpan(sp.and(spanA, spanB), anywhere, sp.all))}, nil
}

// tracking returns the subjects that re matches with the group as t wants it.
func (sp *Space) tracking(re *pcre.Regexp, group int, t tracker) (*node, error) {
	m, err := sp.machine(re)
	switch {
	case err != nil:
		return nil, err
	case t.want == sp.all:
		return m.matching, nil
	case t.want == sp.none:
		return sp.none, nil
	}
	t.group = m.group(group)
	if slices.ContainsFunc(m.Behind, func(body int32) bool { return t.group.ahead[body] }) {
		return nil, fmt.Errorf("%w: group %d is inside a look-behind", ErrUnsupported, group)
	}
	return sp.thread(thread{machine: m, context: m.origin, task: task{pc: m.Start, tracker: t}}), nil
}
