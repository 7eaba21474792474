// Package gotpl parses a chart's templates, and answers the questions about their syntax that tracing and
// the analysis of values share.
package gotpl

import (
	"slices"
	"sort"
	"strings"
	"text/template/parse"

	"github.com/ngxproof/ngxproof/internal/source"
)

// A Standing says how far a file is the repository's business.
type Standing int

// The standings.
const (
	// Packaged is in an archive: there is no line to edit.
	Packaged Standing = iota
	// Vendored is an unpacked copy of another's chart: it has lines, but its style is not judged.
	Vendored
	// Own is written in the repository.
	Own
)

// A File is a template, or any text that may be given to tpl.
type File struct {
	// Name is what Helm calls it, as in "shop/templates/service.yaml".
	Name     string
	Text     source.Text
	Standing Standing

	trees  map[string]*parse.Tree
	starts []int
}

// Trees gives the file's own tree, under its name, and one for each define. It gives none if the file does
// not parse, which Helm will report.
func (f *File) Trees() map[string]*parse.Tree {
	if f.trees == nil {
		f.trees = map[string]*parse.Tree{}
		tree := parse.New(f.Name)
		tree.Mode = parse.SkipFuncCheck
		if _, err := tree.Parse(f.Text.Data, "", "", f.trees); err != nil {
			clear(f.trees)
		}
	}
	return f.trees
}

// Line gives the number of the line that holds an offset, and its text before and from that offset.
func (f *File) Line(offset parse.Pos) (number int, before, after string) {
	if f.starts == nil {
		end := 0
		for line := range strings.SplitSeq(f.Text.Data, "\n") {
			f.starts, end = append(f.starts, end), end+len(line)+1
		}
	}
	number = sort.SearchInts(f.starts, int(offset)+1)
	after, _, _ = strings.Cut(f.Text.Data[offset:], "\n")
	return number, f.Text.Data[f.starts[number-1]:offset], after
}

// At gives the line to edit for an offset.
func (f *File) At(offset parse.Pos) source.Pos {
	number, _, _ := f.Line(offset)
	return f.Text.Locate(number, 0)
}

// Function gives the name of the function that a command calls, or nothing.
func Function(command *parse.CommandNode) string {
	if name, ok := command.Args[0].(*parse.IdentifierNode); ok {
		return name.Ident
	}
	return ""
}

// Literal gives the text of a string constant.
func Literal(n parse.Node) (string, bool) {
	if s, ok := n.(*parse.StringNode); ok {
		return s.Text, true
	}
	return "", false
}

// A Chain is a selection that involves no computing, such as `$.Values.a` or `(index .b "c").d`.
type Chain struct {
	// Root is "." or a variable.
	Root string
	Keys []string
}

// ChainOf gives the chain that a node is, if it is one.
func ChainOf(n parse.Node) (Chain, bool) {
	switch n := n.(type) {
	case *parse.DotNode:
		return Chain{Root: "."}, true
	case *parse.FieldNode:
		return Chain{".", n.Ident}, true
	case *parse.VariableNode:
		return Chain{n.Ident[0], n.Ident[1:]}, true
	case *parse.ChainNode:
		c, ok := ChainOf(n.Node)
		return Chain{c.Root, slices.Concat(c.Keys, n.Field)}, ok
	case *parse.PipeNode:
		if len(n.Cmds) == 1 {
			return ChainOf(n.Cmds[0])
		}
	case *parse.CommandNode:
		if len(n.Args) == 1 {
			return ChainOf(n.Args[0])
		} else if name := Function(n); name == "index" || name == "get" {
			return indexed(n.Args[1], n.Args[2:])
		}
	}
	return Chain{}, false
}

func indexed(from parse.Node, keys []parse.Node) (Chain, bool) {
	c, ok := ChainOf(from)
	for _, n := range keys {
		key, constant := Literal(n)
		c.Keys, ok = append(slices.Clip(c.Keys), key), ok && constant
	}
	return c, ok
}
