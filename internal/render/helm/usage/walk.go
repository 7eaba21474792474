package usage

import (
	"slices"
	"strings"
	"text/template/parse"

	"github.com/ngxproof/ngxproof/internal/render/helm/gotpl"
)

// A scope is a place in a template that is being followed.
type scope struct {
	*analysis
	file      *gotpl.File
	dot       set
	variables []*variable
}

type variable struct {
	name string
	is   set
}

func (s *scope) variable(name string) *variable {
	for _, v := range slices.Backward(s.variables) {
		if v.name == name {
			return v
		}
	}
	return new(variable) // The parser has refused a template that gets here.
}

func (s *scope) list(list *parse.ListNode) {
	if list == nil {
		return
	}
	for _, n := range list.Nodes {
		if s.steps++; s.steps > maxSteps {
			return
		}
		switch n := n.(type) {
		case *parse.ActionNode:
			if result := s.pipe(n.Pipe); len(n.Pipe.Decl) == 0 {
				result.readWhole()
			}
		case *parse.IfNode:
			s.branch(&n.BranchNode)
		case *parse.WithNode:
			s.branch(&n.BranchNode)
		case *parse.RangeNode:
			s.branch(&n.BranchNode)
		case *parse.TemplateNode:
			s.include(n.Name, s.pipe(n.Pipe))
		}
	}
}

func (s *scope) branch(n *parse.BranchNode) {
	defer func(outer []*variable) { s.variables = outer }(s.variables)
	s.variables = slices.Clip(s.variables)
	result := s.pipe(n.Pipe)
	body := *s
	switch n.NodeType {
	case parse.NodeWith:
		body.dot = result
	case parse.NodeRange:
		body.dot = result.field(Any)
		for i, name := range n.Pipe.Decl {
			if body.variable(name.Ident[0]).is = unknown; i == len(n.Pipe.Decl)-1 {
				body.variable(name.Ident[0]).is = body.dot
			}
		}
	}
	body.variables = slices.Clip(body.variables)
	body.repeat(n)
	s.list(n.ElseList)
}

// maxRounds bounds the rounds of a range whose variables keep changing, as when it walks down a path.
const maxRounds = 3

// repeat follows the body of a branch: that of a range until the next round would see nothing new.
func (s *scope) repeat(n *parse.BranchNode) {
	for round := 1; ; round++ {
		before, body := s.places(), *s
		body.list(n.List)
		after := s.places()
		if n.NodeType != parse.NodeRange || len(after) == len(before) {
			return
		} else if round == maxRounds {
			after.readWhole()
			return
		}
	}
}

// places gives the values that the variables can be.
func (s *scope) places() (all set) {
	for _, v := range s.variables {
		for _, t := range v.is {
			if t.kind == value {
				all = append(all, t)
			}
		}
	}
	return all
}

func (s *scope) pipe(pipe *parse.PipeNode) (result set) {
	if pipe == nil {
		return nil
	}
	for i, command := range pipe.Cmds {
		var args []set
		for _, arg := range command.Args[1:] {
			args = append(args, s.operand(arg))
		}
		if i > 0 {
			args = append(args, result)
		}
		if name := gotpl.Function(command); name != "" {
			result = s.call(name, args, command)
		} else if result = s.operand(command.Args[0]); len(args) > 0 { // A method, such as .Files.Get.
			result = consume(args)
		}
	}
	for _, name := range pipe.Decl {
		if pipe.IsAssign {
			v := s.variable(name.Ident[0])
			v.is = union(v.is, result)
		} else {
			s.variables = append(s.variables, &variable{name.Ident[0], result})
		}
	}
	return result
}

func (s *scope) operand(n parse.Node) set {
	switch n := n.(type) {
	case *parse.DotNode:
		return s.dot
	case *parse.FieldNode:
		return s.fields(s.dot, n.Ident, n)
	case *parse.VariableNode:
		return s.fields(s.variable(n.Ident[0]).is, n.Ident[1:], n)
	case *parse.ChainNode:
		return s.fields(s.operand(n.Node), n.Field, n)
	case *parse.PipeNode:
		return s.pipe(n)
	case *parse.StringNode:
		if strings.Contains(n.Text, "{{") && strings.Contains(n.Text, ".") {
			s.inline, s.inlineValues = true, s.inlineValues || strings.Contains(n.Text, ".Values")
		}
		return set{{kind: text, text: n.Text}}
	case *parse.NumberNode:
		return set{{kind: text, text: n.Text}}
	case *parse.IdentifierNode:
		return s.call(n.Ident, nil, &parse.CommandNode{Pos: n.Pos})
	}
	return unknown
}

func (s *scope) fields(from set, names []string, n parse.Node) set {
	for _, name := range names {
		exact := len(from) == 1
		from = from.field(name)
		s.steps += len(from)
		if exact && len(from) == 1 && from[0].kind == value && from[0].key.At.File == "" && s.file.Standing == gotpl.Own {
			from[0].key.At = s.file.At(n.Position())
		}
	}
	return from
}
