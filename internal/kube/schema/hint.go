package schema

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// maxMisplaced is how many levels a field is searched for below a place: from a Deployment's spec to a container.
const maxMisplaced = 3

// renamed has the fields that stayed behind when a manifest was moved to a newer apiVersion.
var renamed = map[string]string{
	"serviceName": "service.name", "servicePort": "service.port.number",
	"targetAverageUtilization": "target.averageUtilization", "targetAverageValue": "target.averageValue",
	"targetCPUUtilizationPercentage": "metrics",
}

// explain gives what an unknown field was probably meant to be, as a clause of the message, and the fix.
func explain(f *field) (hint, fix string) {
	var free []string
	for _, name := range slices.Sorted(maps.Keys(f.parent.shape.fields)) {
		if f.parent.Field(name) == nil {
			free = append(free, name)
		}
	}
	meant := strs.Nearest(f.key, free)
	if now, _, _ := strings.Cut(renamed[f.key], "."); f.parent.shape.fields[now] != nil {
		meant = renamed[f.key]
	}
	if meant == "" {
		meant = qualified(f, free)
	}
	if meant != "" {
		return fmt.Sprintf(", which should be %q", meant), "write " + meant
	}
	for around := f.parent; around != nil; around = around.parent {
		if home := homeBelow(around, f); home != "" {
			return ", which belongs under " + home, "move it there, and mind the indent"
		}
	}
	if f.parent.key == "metadata" {
		return "", "remove it, or move it under labels or annotations"
	}
	return "", "remove it"
}

// qualified gives the only free field whose name ends in that of an unknown one, as secretName does in name.
func qualified(f *field, free []string) string {
	free = slices.DeleteFunc(slices.Clone(free), func(name string) bool {
		return !strings.HasSuffix(strings.ToLower(name), strings.ToLower(f.key)) || !takes(f.parent.shape.fields[name], f)
	})
	if len(free) != 1 {
		return ""
	}
	return free[0]
}

// homeBelow gives the path of the nearest record at or below a place that has room for a field, or "".
// It goes only where the object has something, but for the last step.
func homeBelow(start, f *field) string {
	level := []*field{start}
	for range maxMisplaced + 1 {
		var next []*field
		for _, at := range level {
			if s := at.shape.fields[f.key]; s != nil && at.Field(f.key) == nil && takes(s, f) {
				if at.parent == nil {
					return "the top level"
				}
				return at.path()
			}
			next = append(next, recordsIn(at)...)
		}
		level = next
	}
	return ""
}

func takes(s *shape, f *field) bool {
	return s.form == anything || f.Is(kube.Null) || misfit(&field{Node: f.Node, shape: s}) == ""
}

// recordsIn gives the records directly below one, those that are written first. A list stands for its first item.
func recordsIn(at *field) []*field {
	var written, absent []*field
	for _, name := range slices.Sorted(maps.Keys(at.shape.fields)) {
		child := at.get(name)
		if child.shape = at.shape.fields[name]; child.shape.form == list && len(child.Items()) > 0 {
			child = &field{Node: child.Children[0], parent: child, shape: child.shape.item}
		}
		switch {
		case child.shape.form != record || name == "status":
		case child.Node != nil:
			written = append(written, child)
		case at.Node != nil && at.shape.fields["hostPath"] == nil: // A volume has one source, and no room for another.
			absent = append(absent, child)
		}
	}
	return append(written, absent...)
}
