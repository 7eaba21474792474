// Package values ties each of a chart's merged values to the line that set it.
//
// Helm does the merging. This package only reads the same files again for their positions, and gives a
// value no position unless the file really holds it.
package values

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/yamlfile"
)

// A Kind says who gave a layer.
type Kind int

// The kinds.
const (
	// Defaults is a chart's values.yaml.
	Defaults Kind = iota
	// Override is a file given with -f.
	Override
	// Flag is --set, which has no positions.
	Flag
)

// A Layer is one source of values.
type Layer struct {
	Kind Kind
	// Scope is the path of the subchart whose defaults these are.
	Scope []string
	// Documents are merged in order.
	Documents []*kube.Node

	// written has the spelling of each unquoted scalar, and anchored the keys that others may refer to.
	written  map[source.Pos]string
	anchored map[source.Pos]bool
}

// Parse reads a values file.
func Parse(kind Kind, name string, data []byte) (*Layer, []finding.Finding) {
	l := &Layer{Kind: kind, written: map[source.Pos]string{}, anchored: map[source.Pos]bool{}}
	documents, findings := kube.Documents(source.FileText(name, data))
	if l.Documents = documents; len(documents) > 0 {
		roots, _ := yamlfile.Decode(name, data) // It has just been read.
		for _, root := range roots {
			l.spell(name, root, root)
		}
	}
	return l, findings
}

// spell records what kube.Node does not keep, at the place that it gives a node: that of its key.
func (l *Layer) spell(file string, key, n *yaml.Node) {
	at := source.Pos{File: file, Line: key.Line, Column: key.Column}
	if n.Anchor != "" {
		l.anchored[at] = true
	}
	switch target := yamlfile.Resolve(n); {
	case target.Kind == yaml.ScalarNode && target.Style == 0:
		l.written[at] = target.Value
	case n.Kind == yaml.MappingNode:
		for pair := range slices.Chunk(n.Content, 2) {
			l.spell(file, pair[0], pair[1])
		}
	case n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			l.spell(file, item, item)
		}
	}
}

// Written gives the spelling of an unquoted scalar, or nothing.
func (l *Layer) Written(n *kube.Node) string { return l.written[n.Pos] }

// Anchors reports whether a node or one below it has an anchor, and so may be used elsewhere in its file.
func (l *Layer) Anchors(n *kube.Node) (found bool) {
	n.Walk(func(n *kube.Node) { found = found || l.anchored[n.Pos] })
	return found
}

// rooted gives a document as part of the values of the top chart.
func (l *Layer) rooted(document *kube.Node) *kube.Node {
	for _, key := range slices.Backward(l.Scope) {
		field := *document
		field.Key = key
		document = &kube.Node{Type: kube.Map, Children: []*kube.Node{&field}}
	}
	return document
}
