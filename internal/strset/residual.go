package strset

import "slices"

const (
	// maxGuideClauses is how many clauses a set may have for its whole automaton to be followed.
	maxGuideClauses = 8
	// spareParts allows for parts that prove empty once the rest of a larger set is applied.
	spareParts = 64
)

// A Residual says that u+v is in a set, for u in Inputs, exactly if v is in Rest.
type Residual struct{ Inputs, Rest Set }

type residualQuery struct{ set, within *node }

// Residuals partitions within by what may follow each of its members for the
// whole to be in s. No Inputs is empty, and no two Rest are the same set; a
// Rest that has every string or none is All or None. It returns ErrBudget
// if there are more than limit parts.
func (s Set) Residuals(within Set, limit int) ([]Residual, error) {
	sp, query := s.sp, residualQuery{s.n, within.n}
	sp.trim()
	parts, known := sp.residuals[query]
	if !known {
		if err := sp.bounded(func() { parts = sp.findResiduals(query, limit+spareParts) }); err != nil {
			return nil, err
		}
		sp.residuals[query] = parts
	}
	if len(parts) > limit {
		return nil, ErrBudget
	}
	return slices.Clone(parts), nil
}

// inhabited is member for use inside bounded.
func (sp *Space) inhabited(n *node) (string, bool) {
	a := sp.member(n)
	if a.err != nil {
		panic(exhausted{})
	}
	return a.w, a.ok
}

func (sp *Space) findResiduals(query residualQuery, limit int) []Residual {
	g := graph{index: map[[2]*node]int32{}}
	rests := classifier{sp: sp, classes: []*node{sp.none, sp.all}, of: map[*node]int{}}
	var ends [][]int32 // for each class of rests, the states at which an input can end
	g.state(sp.guide(query.within), query.set)
	for i := int32(0); int(i) < len(g.states); i++ {
		if st := g.states[i]; st.guide.nullable {
			class := rests.classify(st.rest)
			if class > limit {
				panic(exhausted{})
			}
			ends = append(ends, make([][]int32, len(rests.classes)-len(ends))...)
			ends[class] = append(ends[class], i)
		}
		g.expand(sp, i)
	}
	var parts []Residual
	for class, states := range ends {
		r := g.region(states, mix(seedRegion, query.set.hash, query.within.hash, uint64(class)))
		inputs := sp.and(query.within, r.from(sp, 0))
		if _, ok := sp.inhabited(inputs); ok {
			parts = append(parts, Residual{Set{sp, inputs}, Set{sp, rests.classes[class]}})
		}
	}
	if len(parts) == 1 {
		parts[0].Inputs.n = query.within
	}
	return parts
}

// guide returns a superset of n whose automaton is likely to be small.
func (sp *Space) guide(n *node) *node {
	s := sp.freshSolver()
	if !s.assume(n) {
		return sp.none
	}
	if len(s.clauses) <= maxGuideClauses {
		return n
	}
	var atoms []*node
	for _, c := range s.clauses {
		if c.n.op == opAtom {
			atoms = append(atoms, c.n)
		}
	}
	return sp.and(atoms...)
}

// A classifier sorts nodes by the set that they stand for.
type classifier struct {
	sp      *Space
	classes []*node
	of      map[*node]int
	probes  []string // strings that have told two sets apart
}

func (c *classifier) classify(n *node) int {
	class, known := c.of[n]
	if !known {
		if class = slices.IndexFunc(c.classes, func(m *node) bool { return c.same(n, m) }); class < 0 {
			class, c.classes = len(c.classes), append(c.classes, n)
		}
		c.of[n] = class
	}
	return class
}

func (c *classifier) same(a, b *node) bool {
	sp := c.sp
	if slices.ContainsFunc(c.probes, func(w string) bool { return sp.has(a, w) != sp.has(b, w) }) {
		return false
	}
	w, differ := sp.inhabited(sp.and(a, sp.not(b)))
	if !differ {
		w, differ = sp.inhabited(sp.and(b, sp.not(a)))
	}
	if differ {
		c.probes = append(c.probes, w)
	}
	return !differ
}

// A graph is the product of the automata of two sets, written out.
type graph struct {
	states []graphState
	index  map[[2]*node]int32
}

type graphState struct {
	guide, rest *node
	classes     *partition
	next        []int32 // by class; offGraph where the guide has no member
	sources     []int32
}

const offGraph = -1

func (g *graph) state(guide, rest *node) int32 {
	i, known := g.index[[2]*node{guide, rest}]
	if !known {
		i = int32(len(g.states))
		g.index[[2]*node{guide, rest}] = i
		g.states = append(g.states, graphState{guide: guide, rest: rest})
	}
	return i
}

func (g *graph) expand(sp *Space, i int32) {
	guide, rest := g.states[i].guide, g.states[i].rest
	classes := sp.meet(sp.classes(guide), sp.classes(rest))
	sp.spend(nodeSteps * len(classes.best))
	next := make([]int32, len(classes.best))
	for class, b := range classes.best {
		next[class] = offGraph
		if d := sp.derive(guide, b); d != sp.none {
			j := g.state(d, sp.derive(rest, b))
			next[class], g.states[j].sources = j, append(g.states[j].sources, i)
		}
	}
	g.states[i].classes, g.states[i].next = classes, next
}

// A region is a graph with some of its states chosen as ends.
type region struct {
	states   []graphState
	distance []cost // to the nearest end
	hash     uint64
}

func (g *graph) region(ends []int32, hash uint64) *region {
	r := &region{states: g.states, distance: slices.Repeat([]cost{far}, len(g.states)), hash: hash}
	for _, i := range ends {
		r.distance[i] = 0
	}
	for queue := ends; len(queue) > 0; queue = queue[1:] {
		for _, source := range g.states[queue[0]].sources {
			if r.distance[source] == far {
				r.distance[source] = r.distance[queue[0]].plus(costOfX)
				queue = append(queue, source)
			}
		}
	}
	return r
}

// route is the set of strings that lead from a state to an end of a region.
type route struct {
	region *region
	state  int32
}

func (r *region) from(sp *Space, state int32) *node {
	if state == offGraph || r.distance[state] == far {
		return sp.none
	}
	return sp.leaf(route{r, state})
}

func (a route) hash() uint64 { return mix(a.region.hash, uint64(a.state)) }

func (a route) facts(*Space) facts {
	distance := a.region.distance[a.state]
	return unsized(distance == 0, distance)
}

func (a route) classes(*Space) *partition { return a.region.states[a.state].classes }

func (a route) derive(sp *Space, b byte) *node {
	st := &a.region.states[a.state]
	return a.region.from(sp, st.next[st.classes.of[b]])
}
