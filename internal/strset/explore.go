package strset

import (
	"container/heap"
	"math"
	"slices"
)

const (
	// glance is how many states are explored before a smaller proof of emptiness is sought.
	glance = 256
	// maxPaired bounds the conjuncts that are tried two by two for such a proof.
	maxPaired = 24
)

// explore searches the automaton of n for a member.
func (sp *Space) explore(n *node) (w string, ok bool) {
	if w, ok = sp.bestFirst(n, glance); ok || n.empty {
		return w, ok
	}
	if n.op == opAnd && len(n.kids) > 2 && len(n.kids) <= maxPaired && sp.disjointPair(n.kids) {
		n.empty = true
		return "", false
	}
	return sp.bestFirst(n, math.MaxInt)
}

// disjointPair reports whether two of the sets are quickly seen to have
// nothing in common. That spares exploring their product with all the others.
func (sp *Space) disjointPair(sets []*node) bool {
	for i, a := range sets {
		for _, b := range sets[:i] {
			pair := sp.and(a, b)
			if sp.bestFirst(pair, 2*glance); pair.empty {
				return true
			}
		}
	}
	return false
}

// A visit is a way to a state.
type visit struct {
	state  *node
	parent int32 // in frontier.visits
	spent  cost
	via    byte
}

// A frontier is a heap of the visits yet to be made. An entry holds the
// priority in its upper half, and the index of the visit, which breaks ties.
type frontier struct {
	visits []visit
	queue  []uint64
}

func (f *frontier) Len() int           { return len(f.queue) }
func (f *frontier) Less(i, j int) bool { return f.queue[i] < f.queue[j] }
func (f *frontier) Swap(i, j int)      { f.queue[i], f.queue[j] = f.queue[j], f.queue[i] }

// Push queues the latest visit. The estimate weighs half more than the cost so
// far, so that the search goes on from a promising state rather than fanning out.
func (f *frontier) Push(any) {
	index := len(f.visits) - 1
	v := f.visits[index]
	f.queue = append(f.queue, uint64(v.spent+v.state.estimate*3/2)<<32|uint64(index))
}

// Pop drops the entry that take has read.
func (f *frontier) Pop() any {
	f.queue = f.queue[:len(f.queue)-1]
	return nil
}

// offer adds a visit, unless its state has been reached as cheaply before.
func (f *frontier) offer(v visit, stamp uint64) {
	if n := v.state; !n.empty && (n.visited != stamp || v.spent < n.reachedAt) {
		n.visited, n.reachedAt = stamp, v.spent
		f.visits = append(f.visits, v)
		heap.Push(f, nil)
	}
}

func (f *frontier) take() int32 {
	index := int32(f.queue[0] & math.MaxInt32)
	heap.Pop(f)
	return index
}

func (f *frontier) spell(index int32) string {
	var w []byte
	for ; index > 0; index = f.visits[index].parent {
		w = append(w, f.visits[index].via)
	}
	slices.Reverse(w)
	return string(w)
}

// bestFirst looks for a cheap member of root among at most limit states. If
// it runs out of states first, it marks every one of them as empty.
func (sp *Space) bestFirst(root *node, limit int) (w string, ok bool) {
	if w, ok = sp.explored[root]; ok {
		return w, true
	}
	const expanded = -1 // as reachedAt, keeps a state from being offered again
	f, stamp := &sp.frontier, sp.stamp()
	f.visits, f.queue = f.visits[:0], f.queue[:0]
	for f.offer(visit{state: root}, stamp); f.Len() > 0; {
		index := f.take()
		v := f.visits[index]
		switch {
		case v.state.nullable:
			w = f.spell(index)
			sp.explored[root] = w
			return w, true
		case v.state.reachedAt == expanded:
			continue
		case limit == 0:
			return "", false
		}
		limit--
		v.state.reachedAt = expanded
		best := sp.classes(v.state).best
		sp.spend(len(best))
		for _, b := range best {
			f.offer(visit{sp.derive(v.state, b), index, v.spent.plus(byteCost[b]), b}, stamp)
		}
	}
	for _, v := range f.visits {
		v.state.empty = true
	}
	return "", false
}
