package plan

import (
	"github.com/ngxproof/ngxproof/internal/delta"
	"github.com/ngxproof/ngxproof/internal/kube/diff"
	"github.com/ngxproof/ngxproof/internal/source"
)

// An Object is what happens to one Kubernetes object. It holds no secret value.
type Object struct {
	Target string      `json:"target"`
	Object string      `json:"object"`
	Action diff.Action `json:"action"`
	// Previous is the object that it succeeds, if that has another hash in its name.
	Previous string `json:"previous,omitempty"`
	// Kept names the annotation that saves a deleted object from pruning.
	Kept   string  `json:"kept,omitempty"`
	Fields []Field `json:"fields"`
	// Pos is in the source before the change if the object is deleted.
	source.Pos
}

// A Field is one difference in an object.
type Field struct {
	Path string `json:"path"`
	diff.Shown
	Immutable bool `json:"immutable,omitempty"`
	source.Pos
}

// Pods says what happens to the running pods of a workload.
type Pods struct {
	Target   string       `json:"target"`
	Workload string       `json:"workload"`
	Effect   delta.Effect `json:"effect"`
	Reason   string       `json:"reason"`
	source.Pos
}

func (t *targetPair) objects() []Object {
	var all []Object
	for _, c := range t.delta.Objects {
		o := Object{Target: t.name, Object: c.Object().ID(), Action: c.Action, Kept: c.Kept, Fields: []Field{}, Pos: c.Object().Nearest("kind")}
		if c.Renamed() {
			o.Previous = c.Before.ID()
		}
		for _, f := range c.Fields {
			o.Fields = append(o.Fields, Field{Path: f.Path.String(), Shown: c.Show(f), Immutable: f.Immutable, Pos: f.At})
		}
		all = append(all, o)
	}
	return all
}

func (t *targetPair) pods() []Pods {
	var all []Pods
	for _, r := range t.delta.Rollouts {
		all = append(all, Pods{Target: t.name, Workload: r.Workload.ID(), Effect: r.Effect, Reason: r.Reason, Pos: r.At})
	}
	return all
}
