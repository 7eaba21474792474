package plan

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/delta"
	"github.com/ngxproof/ngxproof/internal/kube"
	objects "github.com/ngxproof/ngxproof/internal/kube/diff"
	"github.com/ngxproof/ngxproof/internal/nginx/diff"
	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// maxEdits is how many edited fields a change names when its directives lead to none.
const maxEdits = 3

// An edit is the change of one object of a cluster.
type edit struct {
	*objects.Change
	target string
}

func (e *edit) sides() [2]*kube.Object { return [2]*kube.Object{e.Before, e.After} }

// edits leads from the lines of a predicted config to the fields that a person changed.
type edits struct {
	all []*edit
	// moved has the creations and deletions that are one object going to another target. A creation
	// leads to what changes on the way, if anything does.
	moved map[*objects.Change]*objects.Change
	// holders has the edits by each line of their objects. edited has the lines of the fields that differ,
	// each with the place that its field has after the change, if it still has one.
	holders map[diff.Cause][]*edit
	edited  map[diff.Cause]source.Pos
	byHost  map[string][]*edit
}

func lineOf(side int, at source.Pos) diff.Cause {
	return diff.Cause{Side: sideNames[side], Pos: at.WholeLine()}
}

func lineOfCause(c diff.Cause) diff.Cause { return lineOf(slices.Index(sideNames[:], c.Side), c.Pos) }

func newEdits(targets []*targetPair) *edits {
	x := &edits{moved: map[*objects.Change]*objects.Change{}, holders: map[diff.Cause][]*edit{}, edited: map[diff.Cause]source.Pos{}, byHost: map[string][]*edit{}}
	deleted := map[[2]string]*objects.Change{}
	for _, t := range targets {
		for _, c := range t.delta.Objects {
			if c.After == nil {
				deleted[[2]string{c.Before.Group(), c.Before.ID()}] = c
			}
		}
	}
	for _, t := range targets {
		for _, c := range t.delta.Objects {
			if old := deleted[[2]string{c.Object().Group(), c.Object().ID()}]; c.Before == nil && old != nil {
				x.moved[old], x.moved[c] = nil, objects.Between(old.Before, c.After)
			}
		}
	}
	for _, t := range targets {
		for _, c := range t.delta.Objects {
			if c = x.net(c); c != nil {
				x.add(&edit{c, t.name})
			}
		}
	}
	return x
}

// net gives what a change of a target is to its cluster, or nil if it is none.
func (x *edits) net(c *objects.Change) *objects.Change {
	if net, moves := x.moved[c]; moves {
		return net
	}
	return c
}

func (x *edits) add(e *edit) {
	x.all = append(x.all, e)
	for _, host := range delta.Hosts(e.Before, e.After) {
		x.byHost[host] = append(x.byHost[host], e)
	}
	for side, o := range e.sides() {
		if o == nil {
			continue
		}
		eachLine(side, o.Node, func(line diff.Cause) {
			if list := x.holders[line]; len(list) == 0 || list[len(list)-1] != e {
				x.holders[line] = append(list, e)
			}
			if len(e.Fields) == 0 {
				x.edited[line] = source.Pos{}
			}
		})
		for _, f := range e.Fields {
			eachLine(side, [2]*kube.Node{f.Before, f.After}[side], func(line diff.Cause) { x.edited[line] = f.After.At() })
		}
	}
}

func eachLine(side int, n *kube.Node, visit func(diff.Cause)) {
	n.Walk(func(n *kube.Node) {
		if n.Pos.File != "" { // A default that was filled in has no place.
			visit(lineOf(side, n.Pos))
		}
		for line := range strings.Count(n.Value, "\n") + min(len(n.Value), 1) {
			if at := n.Text().Locate(line+1, 0); at.File != "" {
				visit(lineOf(side, at))
			}
		}
	})
}

// holding gives the edit of the object that has a line, or nil. Of several from one template, it takes one with the host.
func (x *edits) holding(side int, at source.Pos, host string) *edit {
	holders := x.holders[lineOf(side, at)]
	for _, e := range holders {
		if len(holders) == 1 || slices.Contains(x.byHost[host], e) {
			return e
		}
	}
	if len(holders) > 0 {
		return holders[0]
	}
	return nil
}

// attribute gives the edited fields behind the lines that differ on a request's way. One field can change
// directives that come from others, as a regex does with the paths of all Ingresses of its host.
func (x *edits) attribute(req traffic.Request, runs [2]*eval.Result, lines []diff.Cause) []diff.Cause {
	var direct []diff.Cause
	for _, c := range lines {
		now, edited := x.edited[lineOfCause(c)]
		if direct == nil && c.Side == sideNames[before] && now.File != "" { // Its new value writes no directive.
			direct = append(direct, diff.Cause{Side: sideNames[after], Pos: now})
		}
		if edited {
			direct = append(direct, c)
		}
	}
	host, near := diff.HostOf(req), slices.Clone(lines)
	if direct != nil {
		return append(x.values(direct[0], host), direct...)
	}
	for side, run := range slices.Backward(runs[:]) {
		for _, s := range run.Steps {
			near = append(near, lineOf(side, s.Pos))
		}
	}
	for _, line := range near {
		side := slices.Index(sideNames[:], line.Side)
		if e := x.holding(side, line.Pos, host); e != nil {
			return e.nearest(side, line.Pos)[:1]
		}
	}
	_, parent, _ := strings.Cut(host, ".")
	suspects := slices.Concat(x.byHost[host], x.byHost["*."+parent])
	for _, likely := range []func(*kube.Object) bool{
		func(o *kube.Object) bool { return mayRoute(o) || o.Kind() == "ConfigMap" },
		func(o *kube.Object) bool {
			return o.IsSecret() || kube.PodOf(o) != nil && delta.IsController(kube.PodOf(o))
		},
	} {
		if len(suspects) == 0 {
			suspects = slices.DeleteFunc(slices.Clone(x.all), func(e *edit) bool { return !likely(e.Object()) })
		}
	}
	var causes []diff.Cause
	for _, e := range suspects[:min(len(suspects), maxEdits)] {
		causes = append(causes, e.nearest(after, source.Pos{})...)
	}
	if causes == nil {
		return lines
	}
	return causes[:min(len(causes), maxEdits)]
}

// values gives the lines of a chart's values that make a line of its template print something else.
func (x *edits) values(c diff.Cause, host string) (causes []diff.Cause) {
	e := x.holding(after, c.Pos, host)
	if c.Side != sideNames[after] || e == nil || e.Before == nil {
		return nil
	}
	for _, fill := range e.After.Fills {
		stays := func(old kube.Fill) bool { return old.At == fill.At && old.Text == fill.Text }
		if lineOf(after, fill.At) == lineOfCause(c) && !slices.ContainsFunc(e.Before.Fills, stays) {
			causes = append(causes, diff.Cause{Side: c.Side, Pos: fill.From})
		}
	}
	return causes
}

// nearest gives the places of the edited fields, from that which is closest to a line. Labels come last.
func (e *edit) nearest(side int, at source.Pos) (causes []diff.Cause) {
	if len(e.Fields) == 0 {
		if side = after; e.After == nil {
			side = before
		}
		return []diff.Cause{{Side: sideNames[side], Pos: cmp.Or(at, e.At())}}
	}
	fields := slices.Clone(e.Fields)
	distance := func(f objects.Field) int {
		if f.Path.In("metadata.labels") {
			return math.MaxInt
		}
		line := cmp.Or([2]*kube.Node{f.Before, f.After}[side].At().Line, f.At.Line)
		return max(line-at.Line, at.Line-line)
	}
	slices.SortStableFunc(fields, func(a, b objects.Field) int { return cmp.Compare(distance(a), distance(b)) })
	for _, f := range fields {
		if f.After == nil && f.Before.At().File != "" {
			causes = append(causes, diff.Cause{Side: sideNames[before], Pos: f.Before.Pos})
		} else {
			causes = append(causes, diff.Cause{Side: sideNames[after], Pos: f.At})
		}
	}
	return causes
}
