package explore

import (
	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/strset"
)

// largeTable is the size from which two tables are compared by where they differ, not arm by arm.
const largeTable = 16

// aligned gives b with the large tables of a in the place of its own, if the class lies where they
// agree. So an edit of one line in a map of thousands makes two classes, not thousands.
func (c *Class) aligned(a, b term.Value) term.Value {
	var ours []*term.Select
	for atom := range a.Atoms() {
		if sel, ok := atom.(*term.Select); ok && len(sel.Table.Entries) >= largeTable {
			ours = append(ours, sel)
		}
	}
	if ours == nil {
		return b
	}
	var align func(term.Atom) (term.Value, bool)
	align = func(atom term.Atom) (term.Value, bool) {
		theirs, ok := atom.(*term.Select)
		if !ok || len(theirs.Table.Entries) < largeTable {
			return term.Value{}, false
		}
		subject, otherwise := theirs.Subject.Replace(align), theirs.Else.Replace(align)
		for _, sel := range ours {
			if sel.Subject.Identical(subject) && sel.Table.Sort() == theirs.Table.Sort() && !c.In(subject, c.disagreement(sel.Cases, theirs.Cases)) {
				return sel.Select(subject, otherwise), true
			}
		}
		return theirs.Select(subject, otherwise), true
	}
	return b.Replace(align)
}

// disagreement gives a set outside which two tables give a string the same value, or both none.
func (s *Solver) disagreement(a, b *term.Cases) strset.Set {
	key := [2]*term.Cases{a, b}
	if _, ok := s.disagreements[key]; !ok {
		rules := func(c *term.Cases) []term.Rule {
			rules := make([]term.Rule, len(c.Table.Entries))
			for i, e := range c.Table.Entries {
				rules[i] = term.Rule{Entry: e, Result: c.Arms[e.Arm].Key()}
			}
			return rules
		}
		s.disagreements[key] = s.Patterns(term.Differing(rules(a), rules(b))...)
	}
	return s.disagreements[key]
}
