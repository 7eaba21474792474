package trace

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"text/template/parse"

	"github.com/ngxproof/ngxproof/internal/render/helm/gotpl"
	"github.com/ngxproof/ngxproof/internal/render/helm/values"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A role says what a site does with its result.
type role int

const (
	plainText role = iota
	printing
	// binding gives it to a variable, or to the dot of a with.
	binding
	testing
	ranging
	// passing gives it to a template action.
	passing
)

// A site is a piece of text or an action in a template.
type site struct {
	file   *gotpl.File
	role   role
	offset parse.Pos
	at     source.Pos
	// code is its source line, trimmed.
	code string
	// opens says that it is the first thing that its source line prints. If the output is in the middle of a
	// line then, the trim marker at seam has taken the line break.
	opens bool
	seam  source.Pos
	// guarded says that it is the first thing in an if, with or range.
	guarded bool

	text  string
	split []Line
	ran   bool

	// roots are the dot and the variables that the reads start from.
	roots []string
	reads []read
	// bare says that the pipeline is one read and nothing else.
	bare bool
	// functions are those that the pipeline calls, and fileName the constant that it gives .Files.Get.
	functions []string
	fileName  string
	// items are the values that a running range has yet to visit.
	items []*values.Value
}

// A read is a selection from a root.
type read struct {
	root int
	keys []string
	// context says that it is the data of an include or tpl, and not itself printed.
	context bool
	// fallback is the constant that a default puts in its place.
	fallback parse.Node
}

// lineStart matches what may stand before the first output of a source line.
var lineStart = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*(\{\{-\s*(if|with|range|else)\b[^}]*\}\}\s*)?(\{\{-?\s*)?$`)
})

func newSite(file *gotpl.File, role role, offset parse.Pos) *site {
	number, before, after := file.Line(offset)
	s := &site{file: file, role: role, offset: offset, at: file.Text.Locate(number, 0)}
	if role != plainText {
		s.code = strings.TrimSpace(before + after)
	}
	s.opens, s.seam = file.Standing == gotpl.Own && role <= printing && lineStart().MatchString(before), s.at
	if role == plainText && strings.TrimSpace(before) == "" {
		s.seam = file.At(parse.Pos(len(strings.TrimRight(file.Text.Data[:offset], " \t\r\n"))))
	}
	return s
}

// rank gives the rank of what the site makes itself.
func (s *site) rank() rank {
	switch {
	case s.file.Standing == gotpl.Packaged:
		return foreign
	case s.role == plainText:
		return literal
	}
	return computed
}

// lines gives a piece of text line by line.
func (s *site) lines() []Line {
	if s.split == nil {
		number, before, _ := s.file.Line(s.offset)
		column := len(before) + 1
		for text := range strings.SplitSeq(s.text, "\n") {
			s.split = append(s.split, Line{Text: text, At: s.file.Text.Locate(number, column), rank: s.rank()})
			number, column = number+1, 1
		}
	}
	return s.split
}

func (s *site) calls(functions ...string) bool {
	return slices.ContainsFunc(s.functions, func(name string) bool { return slices.Contains(functions, name) })
}

// study notes what an action's pipeline reads and calls.
func (s *site) study(pipe *parse.PipeNode) {
	_, s.bare = gotpl.ChainOf(pipe)
	s.studyNode(pipe, read{context: s.role == passing})
}

// studyNode visits part of a pipeline. Any read in it is like the one given.
func (s *site) studyNode(n parse.Node, like read) {
	if chain, ok := gotpl.ChainOf(n); ok {
		if !slices.Contains(s.roots, chain.Root) {
			s.roots = append(s.roots, chain.Root)
		}
		like.root, like.keys = slices.Index(s.roots, chain.Root), chain.Keys
		s.reads = append(s.reads, like)
		return
	}
	switch n := n.(type) {
	case *parse.IdentifierNode:
		s.functions = append(s.functions, n.Ident)
	case *parse.ChainNode:
		s.studyNode(n.Node, read{context: like.context})
	case *parse.PipeNode:
		for i, command := range n.Cmds {
			if like.fallback = nil; i+1 < len(n.Cmds) {
				like.fallback = fallbackOf(n.Cmds[i+1])
			}
			s.studyNode(command, like)
		}
	case *parse.CommandNode:
		s.studyCommand(n, like.context)
	}
}

func (s *site) studyCommand(command *parse.CommandNode, context bool) {
	name := gotpl.Function(command)
	if readsFile(command) && len(command.Args) == 2 {
		s.fileName, _ = gotpl.Literal(command.Args[1])
	}
	for i, arg := range command.Args {
		like := read{context: context || i == 2 && (name == "include" || name == "tpl")}
		if i == 2 {
			like.fallback = fallbackOf(command)
		}
		s.studyNode(arg, like)
	}
}

// fallbackOf gives the constant of a call of default, or nil.
func fallbackOf(command *parse.CommandNode) parse.Node {
	if gotpl.Function(command) == "default" && len(command.Args) > 1 {
		switch n := command.Args[1]; n.(type) {
		case *parse.StringNode, *parse.NumberNode, *parse.BoolNode:
			return n
		}
	}
	return nil
}

// readsFile reports whether a command calls a method of .Files that gives content.
func readsFile(command *parse.CommandNode) bool {
	chain, ok := gotpl.ChainOf(command.Args[0])
	return ok && len(chain.Keys) > 0 && slices.Contains([]string{"Get", "GetBytes", "Lines", "Glob"}, chain.Keys[len(chain.Keys)-1])
}
