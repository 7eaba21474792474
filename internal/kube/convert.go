package kube

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/yamlfile"
)

// A reader turns the YAML library's nodes into ours.
type reader struct {
	text     source.Text
	lines    []string
	findings []finding.Finding
}

func (r *reader) node(written *yaml.Node) *Node {
	n := &Node{Pos: r.text.Locate(written.Line, written.Column)}
	switch y := yamlfile.Resolve(written); y.Kind {
	case yaml.MappingNode:
		n.Type, n.Children = Map, r.fields(y)
	case yaml.SequenceNode:
		n.Type = List
		for _, item := range y.Content {
			n.Children = append(n.Children, r.node(item))
		}
	default:
		if n.Type, n.Value = scalar(y); n.Type == String {
			n.Start, n.Lines = r.place(y)
		} else if n.Type == Float && slices.Contains([]string{"NaN", "+Inf", "-Inf"}, n.Value) {
			r.refuse(n.Pos, "YAML reads this value as a number that JSON does not have", "put it in quotes")
			n.Type, n.Value = String, y.Value
		}
	}
	return n
}

// A mapping collects fields. The last of two with one key wins, in the place of the first.
type mapping struct {
	fields []*Node
	index  map[string]int
	// merged has the keys whose field came from a merge, which the mapping may override.
	merged map[string]bool
}

// set adds a field, and gives the one that it replaces if that was written in the mapping itself.
func (m *mapping) set(field *Node, merged bool) (lost *Node) {
	if i, seen := m.index[field.Key]; !seen {
		m.index[field.Key], m.fields = len(m.fields), append(m.fields, field)
	} else if lost, m.fields[i] = m.fields[i], field; m.merged[field.Key] {
		lost = nil
	}
	if merged || m.merged[field.Key] {
		m.merged[field.Key] = merged
	}
	return lost
}

func (r *reader) fields(y *yaml.Node) []*Node {
	m := mapping{index: map[string]int{}, merged: map[string]bool{}}
	var repeats [][2]*Node
	for pair := range slices.Chunk(y.Content, 2) {
		field := r.node(pair[1])
		field.Pos = r.text.Locate(pair[0].Line, pair[0].Column)
		if pair[0].ShortTag() == "!!merge" {
			r.merge(&m, field)
			continue
		}
		field.Key = r.key(yamlfile.Resolve(pair[0]), field.Pos)
		if lost := m.set(field, false); lost != nil {
			repeats = append(repeats, [2]*Node{lost, field})
		}
	}
	r.reportRepeats(repeats)
	return m.fields
}

// key gives the empty key for one that JSON cannot have.
func (r *reader) key(y *yaml.Node, at source.Pos) string {
	if y.Kind != yaml.ScalarNode {
		r.refuse(at, "a key here is a mapping or a list, as YAML takes {{ x }} to be", "put the value in quotes, or render the template first")
		return ""
	}
	kind, key := scalar(y)
	if kind == Null {
		r.refuse(at, "a key here is null or empty", "give it a name, in quotes if that is null")
	}
	return key
}

// merge follows kubectl and Helm, for which a merge overrides the keys above it, against YAML's own rule.
func (r *reader) merge(m *mapping, from *Node) {
	sources := []*Node{from}
	if from.Is(List) {
		sources = from.Children
	}
	for _, merged := range slices.Backward(sources) {
		if !merged.Is(Map) {
			r.refuse(from.Pos, "<< merges only a mapping, or a list of them", "give it an alias of a mapping")
		}
		for _, field := range merged.Fields() {
			if lost := m.set(field, true); lost != nil && !Equal(lost, field) {
				r.findings = append(r.findings, finding.Finding{
					Rule: RuleDuplicateKey, Severity: finding.Warning, Pos: lost.Pos, Fix: "move the merge above the key",
					Message: fmt.Sprintf("the merge at %s also has the key %q: kubectl and Helm take the merged value, and Kustomize this one", from.Pos, lost.Key),
				})
			}
		}
	}
}

func (r *reader) refuse(at source.Pos, cause, fix string) {
	r.findings = append(r.findings, finding.Finding{Rule: RuleYAML, Severity: finding.Error, Pos: at, Message: cause + ", so kubectl refuses the file", Fix: fix})
}

// reportRepeats reports the keys that a mapping has twice. Two objects that run together are one fault.
func (r *reader) reportRepeats(repeats [][2]*Node) {
	repeated := func(key string) bool {
		return slices.ContainsFunc(repeats, func(pair [2]*Node) bool { return pair[1].Key == key })
	}
	joined := repeated("apiVersion") && repeated("kind")
	for _, pair := range repeats {
		first, second := pair[0], pair[1]
		f := finding.Finding{Rule: RuleDuplicateKey, Severity: finding.Error, Pos: second.Pos, Fix: "keep one of the two"}
		switch f.Message = fmt.Sprintf("the key %q is also at %s", second.Key, first.Pos); {
		case joined:
			f.Message, f.Fix = f.Message+": two objects run together without ---, and the first is lost", "put --- above this line"
			r.findings = append(r.findings, f)
			return
		case Equal(first, second):
			f.Message, f.Severity = f.Message+", with the same value: strict readers such as Kustomize refuse the file", finding.Warning
		default:
			f.Message += ": that value is lost, and strict readers such as Kustomize refuse the file"
		}
		r.findings = append(r.findings, f)
	}
}

// scalar types a value as Kubernetes does, which is by YAML 1.1: a bare "on" or "no" is a boolean.
func scalar(y *yaml.Node) (Type, string) {
	switch tag := y.ShortTag(); {
	case tag == "!!null":
		return Null, ""
	case tag == "!!bool", tag == "!!str" && y.Style == 0 && len(y.Value) <= len("yes"):
		var b bool
		if untagged := (yaml.Node{Kind: yaml.ScalarNode, Value: y.Value}); untagged.Decode(&b) == nil {
			return Bool, strconv.FormatBool(b)
		}
	case tag == "!!int", tag == "!!float":
		var i int64
		var f float64
		switch {
		case tag == "!!int" && y.Decode(&i) == nil:
			return Int, strconv.FormatInt(i, 10)
		case y.Decode(&f) != nil:
			return String, y.Value
		case f == math.Trunc(f) && math.Abs(f) < math.MaxInt64: // JSON has no 2.0.
			return Int, strconv.FormatInt(int64(f), 10)
		}
		return Float, strconv.FormatFloat(f, 'g', -1, 64)
	case tag == "!!binary":
		var decoded string
		if y.Decode(&decoded) == nil {
			return String, decoded
		}
	}
	return String, y.Value
}
