package kube

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/yamlfile"
)

// The rules of the findings of reading.
const (
	// RuleYAML is a file that is not YAML, or a document that is not an object.
	RuleYAML = "invalid-yaml"
	// RuleDuplicateKey is a key that a mapping has twice.
	RuleDuplicateKey = "duplicate-key"
)

// MaxFileSize is several times what kubectl prints for a large cluster's routes and workloads.
const MaxFileSize = 64 << 20

// Parse reads the objects of a stream of manifests. It opens lists, and passes over empty documents.
func Parse(text source.Text) ([]*Object, []finding.Finding) {
	documents, findings := Documents(text)
	var objects []*Object
	for _, document := range documents {
		for _, n := range unlisted(document) {
			if IsObject(n) {
				objects = append(objects, &Object{Node: n})
			} else {
				findings = append(findings, finding.Finding{
					Rule: RuleYAML, Severity: finding.Error, Pos: n.Pos, Fix: "add them, or remove the stray ---",
					Message: "this document lacks an apiVersion or a kind, so it cannot be applied",
				})
			}
		}
	}
	return objects, findings
}

// IsObject reports whether a document has an apiVersion and a kind.
func IsObject(n *Node) bool {
	return n.Get("apiVersion").String() != "" && n.Get("kind").String() != ""
}

func unlisted(n *Node) []*Node {
	if !strings.HasSuffix(n.Get("kind").String(), "List") || n.Field("items") == nil {
		return []*Node{n}
	}
	var items []*Node
	for _, item := range n.Get("items").Items() {
		items = append(items, unlisted(item)...)
	}
	return items
}

// Documents reads any YAML, such as values or a patch, and gives the documents that are not empty.
func Documents(text source.Text) ([]*Node, []finding.Finding) {
	fail := func(line int, message string) ([]*Node, []finding.Finding) {
		return nil, []finding.Finding{{Rule: RuleYAML, Severity: finding.Error, Pos: text.Locate(line, 0), Message: message}}
	}
	if len(text.Data) > MaxFileSize {
		return fail(1, fmt.Sprintf("the file is larger than %d MiB", MaxFileSize>>20))
	}
	roots, err := yamlfile.Decode("", []byte(text.Data))
	if fault, ok := errors.AsType[*source.Error](err); ok {
		return fail(fault.Pos.Line, fault.Message)
	}
	r := reader{text: text}
	var documents []*Node
	for _, root := range roots {
		if n := r.node(root); n.Type != Null && (n.Type != Map || len(n.Children) > 0) {
			documents = append(documents, n)
		}
	}
	return documents, finding.Sort(r.findings)
}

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
		}
	}
	return n
}

// fields gives the fields of a mapping. The last of two with one key wins, and then what is merged in.
func (r *reader) fields(y *yaml.Node) []*Node {
	var fields, merged []*Node
	index := map[string]int{}
	for pair := range slices.Chunk(y.Content, 2) {
		field := r.node(pair[1])
		if pair[0].ShortTag() == "!!merge" {
			for _, from := range append([]*Node{field}, field.Items()...) {
				merged = append(merged, from.Fields()...)
			}
			continue
		}
		_, field.Key = scalar(yamlfile.Resolve(pair[0]))
		field.Pos = r.text.Locate(pair[0].Line, pair[0].Column)
		if i, seen := index[field.Key]; seen {
			r.reportDuplicate(fields[i], field)
			fields[i] = field
		} else {
			index[field.Key], fields = len(fields), append(fields, field)
		}
	}
	for _, field := range merged {
		if _, seen := index[field.Key]; !seen {
			index[field.Key], fields = len(fields), append(fields, field)
		}
	}
	return fields
}

func (r *reader) reportDuplicate(first, second *Node) {
	f := finding.Finding{
		Rule: RuleDuplicateKey, Severity: finding.Error, Pos: second.Pos, Fix: "keep one of the two",
		Message: fmt.Sprintf("the key %q is also at %s: that value is lost, and strict readers such as Kustomize refuse the file", second.Key, first.Pos),
	}
	if Equal(first, second) {
		f.Severity = finding.Warning
		f.Message = fmt.Sprintf("the key %q is also at %s, with the same value: strict readers such as Kustomize refuse the file", second.Key, first.Pos)
	}
	r.findings = append(r.findings, f)
}

// Equal reports whether two nodes hold the same, in whatever order their keys are.
func Equal(a, b *Node) bool {
	switch {
	case a == nil || b == nil:
		return a == b
	case a.Type != b.Type || a.Value != b.Value || len(a.Children) != len(b.Children):
		return false
	case a.Type != Map:
		return slices.EqualFunc(a.Children, b.Children, Equal)
	}
	byKey := func(n *Node) []*Node {
		return slices.SortedFunc(slices.Values(n.Children), func(x, y *Node) int { return strings.Compare(x.Key, y.Key) })
	}
	return slices.EqualFunc(byKey(a), byKey(b), func(x, y *Node) bool { return x.Key == y.Key && Equal(x, y) })
}

// scalar types a value as Kubernetes does, which is by YAML 1.1: a bare "on" or "no" is a boolean.
func scalar(y *yaml.Node) (Type, string) {
	switch tag := y.ShortTag(); {
	case tag == "!!null":
		return Null, ""
	case tag == "!!bool", tag == "!!str" && y.Style == 0 && len(y.Value) <= len("yes"):
		var b bool
		if y.Decode(&b) == nil {
			return Bool, strconv.FormatBool(b)
		}
	case tag == "!!int", tag == "!!float":
		var i int64
		var f float64
		if tag == "!!int" && y.Decode(&i) == nil {
			return Int, strconv.FormatInt(i, 10)
		} else if y.Decode(&f) != nil {
			break
		} else if f == math.Trunc(f) && math.Abs(f) < math.MaxInt64 { // JSON has no 2.0.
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
