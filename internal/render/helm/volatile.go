package helm

import (
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// markVolatile marks the fields that are otherwise in a render with other random answers, and reports the
// calls behind them. Other is empty if that render failed.
func (e *execution) markVolatile(outputs []*output, other map[string]string) {
	for _, o := range outputs {
		text, rendered := other[o.file.Name]
		draws := slices.DeleteFunc(slices.Clone(e.draws), func(d draw) bool { return d.Template != o.file.Name })
		if text == o.text || !rendered && len(draws) == 0 {
			continue
		}
		changed := o.mark(text)
		for _, d := range draws {
			// A template that is included for its checksum reports its draws itself.
			local := d.At.File == o.file.Text.Start.File || strings.HasPrefix(path.Base(d.At.File), "_") || !strings.Contains(d.At.File, "templates/")
			if changed != nil && d.Own && local {
				e.reportUnstable(d, changed)
			}
		}
	}
}

// mark compares the objects with those of another text, and gives the first that differs and is no hook.
// A hook is made anew each time on purpose.
func (o *output) mark(text string) (changed *kube.Object) {
	var others []*kube.Object
	for _, manifest := range split(text) {
		objects, _ := parse(manifest) // An object that is missing differs throughout.
		others = append(others, objects...)
	}
	for _, d := range o.documents {
		for _, object := range d.objects {
			var other *kube.Node
			if len(others) > 0 {
				other, others = others[0].Node, others[1:]
			}
			if markDifferences(object.Node, other) && changed == nil && object.Get("metadata", "annotations", "helm.sh/hook") == nil {
				changed = object
			}
		}
	}
	return changed
}

func markDifferences(n, other *kube.Node) (differs bool) {
	if n.Type != kube.Map && n.Type != kube.List {
		n.Volatile = other == nil || n.Value != other.Value
		return n.Volatile
	}
	for i, child := range n.Children {
		var twin *kube.Node
		if other != nil && i < len(other.Children) && other.Children[i].Key == child.Key {
			twin = other.Children[i]
		} else {
			twin = other.Field(child.Key)
		}
		differs = markDifferences(child, twin) || differs
	}
	return differs
}

func (e *execution) reportUnstable(d draw, changed *kube.Object) {
	switch {
	case d.function == "keys" || d.function == "values":
		if !strings.Contains(d.Code, "sortAlpha") {
			e.reportOnce(RuleUnstable, finding.Warning, d.At, "add sortAlpha, or range over the map itself",
				"%s gives a map's entries in no fixed order, so %s differs from one render to the next", d.function, changed.ID())
		}
	case e.lookups[d.Template]:
		e.reportOnce(RuleUnstable, finding.Info, d.At, "take the value from an existing Secret",
			"%s gives a new value wherever lookup sees no cluster, as under Argo CD, so %s then differs in each render", d.function, changed.ID())
	default:
		e.reportOnce(RuleUnstable, finding.Warning, d.At, "take the value from the values or from an existing Secret; to roll pods, use a checksum of their config",
			"%s gives a new value in each render, so every upgrade changes %s", d.function, changed.ID())
	}
}
