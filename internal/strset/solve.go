package strset

import (
	"cmp"
	"slices"
)

// maxOddMembers is how many cases of a union may give a member with an odd
// byte before the search stops hoping for a readable one.
const maxOddMembers = 3

// A solver finds a member of a boolean combination without building the
// product of all its atoms. It explores the intersection of a few, tests the
// candidate against the rest, and takes in only what the candidate violates.
// A violated union is split into cases.
type solver struct {
	sp       *Space
	stamp    uint64
	assumed  []*node  // every node that carries the stamp
	clauses  []clause // what a member must satisfy
	branched bool
}

// A clause is an atom, the complement of one, or a union.
type clause struct {
	n     *node
	taken bool // it is implied by the intersection being explored, or by later clauses
}

// freshSolver returns the one solver of the Space, with nothing assumed.
func (sp *Space) freshSolver() *solver {
	s := &sp.solver
	*s = solver{sp: sp, stamp: sp.stamp(), assumed: s.assumed[:0], clauses: s.clauses[:0]}
	return s
}

// refuted reports whether n is plainly at odds with what is assumed.
func (s *solver) refuted(n *node) bool {
	return n.empty || n.complement != nil && n.complement.assumed == s.stamp
}

// assume adds the clauses of n. It reports false if that is plainly contradictory.
func (s *solver) assume(n *node) bool {
	s.sp.spend(1)
	if n.assumed == s.stamp {
		return true
	}
	if s.refuted(n) {
		return false
	}
	n.assumed = s.stamp
	s.assumed = append(s.assumed, n)
	if parts := s.sp.unfold(n); parts != n {
		return s.assume(parts)
	}
	if n.op != opAnd {
		s.clauses = append(s.clauses, clause{n: n})
		return true
	}
	for _, kid := range n.kids {
		if !s.assume(kid) {
			return false
		}
	}
	return true
}

// solveWith finds a member of core, of n and of every clause, and leaves the assumptions as they were.
func (s *solver) solveWith(core, n *node) (w string, ok bool) {
	assumed, clauses := len(s.assumed), len(s.clauses)
	if s.assume(n) {
		w, ok = s.solve(core)
	}
	for _, n := range s.assumed[assumed:] {
		n.assumed = 0
	}
	s.assumed, s.clauses = s.assumed[:assumed], s.clauses[:clauses]
	return w, ok
}

func (s *solver) solve(core *node) (string, bool) {
	w, ok := s.sp.explore(core)
	if !ok {
		return "", false
	}
	violated := s.violated(w)
	if len(violated) == 0 {
		return w, true
	}
	kids := []*node{core}
	for _, i := range violated {
		if list := listed(s.clauses[i].n); list != nil {
			return s.firstOf(list)
		}
		kids = append(kids, s.clauses[i].n)
	}
	s.setTaken(violated, true)
	defer s.setTaken(violated, false)
	if union := kids[1]; union.op == opOr {
		return s.branch(core, union)
	}
	return s.solve(s.sp.and(kids...))
}

func (s *solver) setTaken(indices []int, taken bool) {
	for _, i := range indices {
		s.clauses[i].taken = taken
	}
}

// violated picks the clauses to take in next, of those that w violates: all
// the atoms, or else one complement, or else the union with the fewest cases.
func (s *solver) violated(w string) []int {
	var picked []int
	violates := func(c clause, o op) bool { return !c.taken && c.n.op == o && !s.sp.has(c.n, w) }
	for i, c := range s.clauses {
		if violates(c, opAtom) {
			picked = append(picked, i)
		}
	}
	if picked != nil {
		return picked
	}
	if i := slices.IndexFunc(s.clauses, func(c clause) bool { return violates(c, opNot) }); i >= 0 {
		return []int{i}
	}
	fewest := endless
	for i, c := range s.clauses {
		if !violates(c, opOr) {
			continue
		}
		if count := len(s.cases(c.n)); count < fewest {
			picked, fewest = []int{i}, count
		}
	}
	return picked
}

func (s *solver) cases(union *node) []*node {
	return slices.DeleteFunc(slices.Clone(union.kids), func(n *node) bool {
		return n.complement != nil && n.complement.assumed == s.stamp
	})
}

func (s *solver) branch(core, union *node) (w string, ok bool) {
	s.branched = true
	cases, odd := s.cases(union), 0
	slices.SortStableFunc(cases, func(a, b *node) int { return cmp.Compare(a.estimate, b.estimate) })
	for _, n := range cases {
		found, solved := s.solveWith(core, n)
		if !solved {
			continue
		}
		if readable(found) {
			return found, true
		}
		if !ok || costOf(found) < costOf(w) {
			w, ok = found, true
		}
		if odd++; odd == maxOddMembers {
			break
		}
	}
	return w, ok
}

// firstOf returns the cheapest of the words that satisfies every clause.
func (s *solver) firstOf(list []string) (w string, ok bool) {
	least := far
	for _, candidate := range list {
		violated := func(c clause) bool { return !s.sp.has(c.n, candidate) }
		if c := costOf(candidate); c < least && !slices.ContainsFunc(s.clauses, violated) {
			w, ok, least = candidate, true, c
		}
	}
	return w, ok
}
