package kube

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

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
	if len(documents) > 1 && strings.Contains(text.Data, "\r---") {
		findings = append(findings, finding.Finding{
			Rule: RuleYAML, Severity: finding.Error, Pos: documents[1].Pos, Fix: "save the file with LF or CRLF line ends",
			Message: "the line before a --- ends in a lone carriage return, so kubectl drops the documents after it without a word",
		})
	}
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
		if kind := *n.Get("kind"); item.Is(Map) && item.Field("kind") == nil && item.Field("apiVersion") == nil && n.Field("apiVersion") != nil {
			kind.Value = strings.TrimSuffix(kind.Value, "List") // The server prints a PodList without the kind of each pod.
			item.Children = append(item.Children, n.Field("apiVersion"), &kind)
		}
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
	text.Data, _, _ = transform.String(unicode.BOMOverride(transform.Nop), text.Data) // It replaces what it cannot decode.
	if values := splitJSON(text); len(values) > 1 {
		var documents []*Node
		var findings []finding.Finding
		for _, value := range values {
			more, faults := Documents(value)
			documents, findings = append(documents, more...), append(findings, faults...)
		}
		return documents, findings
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

// splitJSON gives the values of a stream of JSON objects, as jq prints one, or nil for any other text.
func splitJSON(text source.Text) (values []source.Text) {
	if !strings.HasPrefix(strings.TrimSpace(text.Data), "{") || text.Lines != nil {
		return nil
	}
	decoder, start, line := json.NewDecoder(strings.NewReader(text.Data)), 0, 1
	for {
		if err := decoder.Decode(new(json.RawMessage)); errors.Is(err, io.EOF) {
			return values
		} else if err != nil {
			return nil
		}
		value := text.Data[start:decoder.InputOffset()]
		values = append(values, source.Text{Data: value, Start: text.Locate(line, 1)})
		start, line = start+len(value), line+strings.Count(value, "\n")
	}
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
