package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/target"
)

// allRequests is the class of an Unknown that cannot be narrowed.
const allRequests = "all requests"

// A targetPair is one target before and after the change.
type targetPair struct {
	name string
	// targets has a nil on the side where the target does not exist.
	targets [2]*target.Target
	// pairs has its instances. It is empty if a side could not be rendered.
	pairs []*pair
	// unknown is what keeps the target as a whole from being decided.
	unknown []Unknown
}

// pairUp pairs targets by name, and a lone one with a lone one.
func pairUp(olds, news []*target.Target) []*targetPair {
	if len(olds) == 1 && len(news) == 1 {
		return []*targetPair{{name: news[0].Name, targets: [2]*target.Target{olds[0], news[0]}}}
	}
	byName := map[string]*targetPair{}
	for side, targets := range [2][]*target.Target{olds, news} {
		for _, t := range targets {
			if byName[t.Name] == nil {
				byName[t.Name] = &targetPair{name: t.Name}
			}
			byName[t.Name].targets[side] = t
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *targetPair) int { return cmp.Compare(a.name, b.name) })
}

// side gives the target of one side, or an empty one.
func (t *targetPair) side(side int) *target.Target {
	return cmp.Or(t.targets[side], &target.Target{Name: t.name})
}

// prepare pairs the instances, and notes what is unknown whatever their configs say.
func (t *targetPair) prepare() {
	for _, side := range []int{after, before} {
		if failed := t.side(side).Failed; failed != nil {
			reason := fmt.Sprintf("the target cannot be rendered %s the change: %s", sideNames[side], failed.Reason)
			t.doubt(allRequests, finding.Unknown{Reason: reason, Pos: failed.Pos})
			return
		}
	}
	for _, instances := range dialect.Match(t.side(before).Instances, t.side(after).Instances) {
		t.pairs = append(t.pairs, newPair(t.name, instances))
	}
}

func (t *targetPair) doubt(requests string, u finding.Unknown) {
	t.unknown = append(t.unknown, Unknown{Target: t.name, Requests: requests, Unknown: u})
}
