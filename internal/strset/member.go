package strset

type answer struct {
	w   string
	ok  bool
	err error
}

// Member returns a member that a person might type: short, and made of the
// letter x, other lower-case letters and digits where it has the choice. The
// same construction gives the same member. If ok is false and there is no
// error, the set is proved empty.
func (s Set) Member() (w string, ok bool, err error) {
	s.sp.trim()
	a := s.sp.member(s.n)
	return a.w, a.ok, a.err
}

func (sp *Space) member(n *node) answer {
	if n.nullable || n.empty {
		return answer{ok: n.nullable}
	}
	a, known := sp.members[n]
	if known {
		return a
	}
	s := sp.freshSolver()
	a.err = sp.bounded(func() { a.w, a.ok = s.solveWith(sp.all, n) })
	if a.err != nil && s.branched {
		// Cases multiply where the states of one automaton may not.
		a.err = sp.bounded(func() { a.w, a.ok = sp.explore(n) })
	}
	n.empty = !a.ok && a.err == nil
	sp.members[n] = a
	return a
}

// Least returns the shortest member, and of those the first in the order of bytes.
func (s Set) Least() (w string, ok bool, err error) {
	if w, ok, err = s.Member(); !ok {
		return "", false, err
	}
	sp := s.sp
	for shorter := (answer{w: w, ok: true}); shorter.ok; {
		w = shorter.w
		if shorter = sp.member(sp.and(s.n, sp.lengths(0, len(w)-1))); shorter.err != nil {
			return "", false, shorter.err
		}
	}
	least := make([]byte, len(w))
	if err := sp.bounded(func() { sp.fillLeast(sp.and(s.n, sp.lengths(len(w), len(w))), least) }); err != nil {
		return "", false, err
	}
	return string(least), true, nil
}

// fillLeast writes to w the first member of n, all of whose members have the
// length of w. It reports whether there is one.
func (sp *Space) fillLeast(n *node, w []byte) bool {
	if len(w) == 0 || n.empty {
		return n.nullable
	}
	var tried [256]bool
	for b, class := range &sp.classes(n).of {
		if tried[class] {
			continue
		}
		sp.spend(1)
		tried[class], w[0] = true, byte(b)
		if sp.fillLeast(sp.derive(n, w[0]), w[1:]) {
			return true
		}
	}
	n.empty = true
	return false
}

// CommonPrefix returns the longest prefix that all members share, and whether
// that is the only member. For the empty set it returns "" and false.
func (s Set) CommonPrefix() (prefix string, whole bool, err error) {
	member, ok, err := s.Member()
	if !ok {
		return "", false, err
	}
	if _, others, err := s.Minus(s.sp.Literals(member)).Member(); !others {
		return member, err == nil, err
	}
	for prefix = member; ; {
		other, ok, err := s.Minus(s.sp.Prefixes(prefix)).Member()
		if !ok {
			return prefix, false, err
		}
		shared := 0
		for shared < len(other) && other[shared] == prefix[shared] {
			shared++
		}
		prefix = prefix[:shared]
	}
}
