package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/ngxproof/ngxproof/internal/delta"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/project"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/target"
)

// allRequests is the class of an Unknown that cannot be narrowed.
const allRequests = "all requests"

// A targetPair is one target before and after the change.
type targetPair struct {
	name string
	// targets has an empty one on the side where the target does not exist.
	targets [2]*target.Target
	// delta and pairs are empty if a side could not be rendered.
	delta *delta.Delta
	pairs []*pair
	// unknown is what no comparison of its instances covers.
	unknown []Unknown
	// unchosen says that the command line leaves it out. It then has no more than the changes of its objects.
	unchosen bool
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
				byName[t.Name] = &targetPair{name: t.Name, targets: [2]*target.Target{{Name: t.Name}, {Name: t.Name}}}
			}
			byName[t.Name].targets[side] = t
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *targetPair) int { return cmp.Compare(a.name, b.name) })
}

// prepare pairs the instances, and notes what is unknown whatever their configs say.
func (t *targetPair) prepare(projects [2]*project.Project) {
	for _, side := range []int{after, before} {
		if failed := t.targets[side].Failed; failed != nil {
			t.delta = new(delta.Delta)
			t.doubt(failed.Pos, fmt.Sprintf("the target cannot be rendered %s the change: %s", sideNames[side], failed.Reason))
			return
		}
	}
	t.delta = delta.Of(t.targets[before], t.targets[after])
	for _, instances := range t.delta.Instances {
		t.pairs = append(t.pairs, newPair(t.name, instances))
	}
	t.doubtGaps(projects)
}

func (t *targetPair) failsOnOneSide() bool {
	return (t.targets[before].Failed == nil) != (t.targets[after].Failed == nil)
}

// doubtGaps reports what a render lacks, unless nothing that goes into it was edited: any value or
// patch may be meant for the part that is missing.
func (t *targetPair) doubtGaps(projects [2]*project.Project) {
	gaps := slices.Concat(t.targets[after].Gaps, t.targets[before].Gaps)
	if len(gaps) == 0 || len(t.delta.Objects) == 0 && t.sameSource(projects) {
		return
	}
	told := map[string]bool{}
	for _, gap := range gaps {
		if !told[gap.Reason] {
			told[gap.Reason] = true
			t.doubt(gap.Pos, "the edit may reach what the render lacks: "+gap.Reason)
		}
	}
}

func (t *targetPair) sameSource(projects [2]*project.Project) bool {
	used := t.targets[after].Used
	if len(used) == 0 || !slices.Equal(used, t.targets[before].Used) {
		return false
	}
	return !slices.ContainsFunc(used, func(name string) bool {
		was, oldErr := fs.ReadFile(projects[before].Repo, name) // A folder fails on both sides.
		is, err := fs.ReadFile(projects[after].Repo, name)
		return (oldErr == nil) != (err == nil) || !bytes.Equal(was, is)
	})
}

func (t *targetPair) doubt(at source.Pos, reason string) {
	t.unknown = append(t.unknown, Unknown{Target: t.name, Requests: allRequests, Unknown: finding.Unknown{Reason: reason, Pos: at}})
}
