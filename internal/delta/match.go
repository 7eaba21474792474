package delta

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

const (
	// minLikeness is the share of their directives that two instances must have in common to be one.
	minLikeness = 0.5
	// maxCandidates bounds the pairs that are weighed for likeness, which is quadratic.
	maxCandidates = 10_000
)

// match pairs the instances of a target before and after a change: by name, then by name in another
// namespace, then a lone one with a lone one, then by likeness. One without a partner is paired with nil.
func match(olds, news []*dialect.Instance) [][2]*dialect.Instance {
	m := matcher{left: [2][]*dialect.Instance{slices.Clone(olds), slices.Clone(news)}}
	m.byKey(func(in *dialect.Instance) string { return in.Name })
	m.byKey(func(in *dialect.Instance) string {
		if in.Pod == nil {
			return in.Name
		}
		return in.Pod.Owner.Name() + "/" + in.PodContainer.Get("name").String()
	})
	if len(m.left[0]) == 1 && len(m.left[1]) == 1 {
		m.byKey(func(*dialect.Instance) string { return "" })
	}
	if n := len(m.left[0]) * len(m.left[1]); n > 0 && n <= maxCandidates {
		m.byLikeness()
	}
	for side, instances := range m.left {
		for _, in := range instances {
			var lone [2]*dialect.Instance
			lone[side] = in
			m.pairs = append(m.pairs, lone)
		}
	}
	slices.SortStableFunc(m.pairs, func(a, b [2]*dialect.Instance) int {
		return cmp.Compare(cmp.Or(a[1], a[0]).Name, cmp.Or(b[1], b[0]).Name)
	})
	return m.pairs
}

// A matcher moves instances from left to pairs.
type matcher struct {
	left  [2][]*dialect.Instance
	pairs [][2]*dialect.Instance
}

func (m *matcher) byKey(key func(*dialect.Instance) string) {
	waiting := map[string][]*dialect.Instance{}
	for _, old := range m.left[0] {
		waiting[key(old)] = append(waiting[key(old)], old)
	}
	var candidates [][2]*dialect.Instance
	for _, in := range m.left[1] {
		if olds := waiting[key(in)]; len(olds) > 0 {
			candidates, waiting[key(in)] = append(candidates, [2]*dialect.Instance{olds[0], in}), olds[1:]
		}
	}
	m.take(candidates)
}

func (m *matcher) byLikeness() {
	lines := map[*dialect.Instance]map[string]bool{}
	for _, in := range slices.Concat(m.left[0], m.left[1]) {
		lines[in] = map[string]bool{}
		collectLines(in.Config.Directives, lines[in])
	}
	var candidates [][2]*dialect.Instance
	scores := map[[2]*dialect.Instance]float64{}
	for _, old := range m.left[0] {
		for _, in := range m.left[1] {
			if score := likeness(lines[old], lines[in]); score >= minLikeness {
				candidates, scores[[2]*dialect.Instance{old, in}] = append(candidates, [2]*dialect.Instance{old, in}), score
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b [2]*dialect.Instance) int { return cmp.Compare(scores[b], scores[a]) })
	m.take(candidates)
}

// take accepts, in order, each candidate whose two instances are still free.
func (m *matcher) take(candidates [][2]*dialect.Instance) {
	taken := [2]map[*dialect.Instance]bool{{}, {}}
	for _, c := range candidates {
		if !taken[0][c[0]] && !taken[1][c[1]] {
			taken[0][c[0]], taken[1][c[1]], m.pairs = true, true, append(m.pairs, c)
		}
	}
	for side := range m.left {
		m.left[side] = slices.DeleteFunc(m.left[side], func(in *dialect.Instance) bool { return taken[side][in] })
	}
}

// collectLines leaves out the media types, which nearly all configs share.
func collectLines(directives []*syntax.Directive, lines map[string]bool) {
	for _, d := range directives {
		if d.Name != "types" {
			lines[d.Name+" "+strings.Join(d.Args, " ")] = true
			collectLines(d.Block, lines)
		}
	}
}

// likeness is the Jaccard index.
func likeness(a, b map[string]bool) float64 {
	shared := 0
	for line := range a {
		if b[line] {
			shared++
		}
	}
	return float64(shared) / float64(max(1, len(a)+len(b)-shared))
}
