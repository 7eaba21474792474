package trace

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template/parse"

	"github.com/ngxproof/ngxproof/internal/render/helm/gotpl"
)

// Rewrite gives a template that prints what a file does, and reports to the Tracer meanwhile.
func (t *Tracer) Rewrite(file *gotpl.File) string {
	trees := file.Trees()
	if len(trees) == 0 {
		return file.Text.Data
	}
	w := &rewriter{Tracer: t, file: file}
	for _, name := range slices.Sorted(maps.Keys(trees)) {
		switch {
		case name != file.Name:
			w.printf("{{define %q}}", name)
			w.tree(trees[name], "")
			w.printf("{{end}}")
		case name == tplName:
			w.tree(trees[name], "")
		default:
			w.tree(trees[name], fmt.Sprintf("{{traceFile %q}}", name))
		}
	}
	return w.out.String()
}

type rewriter struct {
	*Tracer
	file *gotpl.File
	out  strings.Builder
	// first is the number of the first site of the tree being written.
	first int
}

func (w *rewriter) printf(format string, args ...any) { fmt.Fprintf(&w.out, format, args...) }

func (w *rewriter) tree(tree *parse.Tree, prologue string) {
	if parse.IsEmptyTree(tree.Root) { // An empty define does not replace another, so it has to stay empty.
		w.out.WriteString(tree.Root.String())
		return
	}
	w.out.WriteString(prologue)
	w.first = len(w.sites)
	w.list(tree.Root)
}

func (w *rewriter) list(list *parse.ListNode) {
	for _, n := range list.Nodes {
		switch n := n.(type) {
		case *parse.TextNode:
			s := w.site(plainText, n.Pos)
			s.text = string(n.Text)
			w.printf("{{traceText %d}}", len(w.sites)-1)
		case *parse.ActionNode:
			if len(n.Pipe.Decl) > 0 {
				w.action("", binding, n.Pipe)
			} else {
				w.action("", printing, n.Pipe)
			}
		case *parse.IfNode:
			w.branch("if ", testing, &n.BranchNode)
		case *parse.WithNode:
			w.branch("with ", binding, &n.BranchNode)
		case *parse.RangeNode:
			w.branch("range ", ranging, &n.BranchNode)
		case *parse.TemplateNode:
			if n.Pipe == nil {
				w.out.WriteString(n.String())
			} else {
				w.action(fmt.Sprintf("template %q ", n.Name), passing, n.Pipe)
			}
		default:
			w.out.WriteString(n.String())
		}
	}
}

func (w *rewriter) site(role role, offset parse.Pos) *site {
	s := newSite(w.file, role, offset)
	if len(w.sites) == w.first { // A helper starts wherever it is called.
		s.opens = false
	}
	w.sites = append(w.sites, s)
	return s
}

func (w *rewriter) branch(keyword string, role role, n *parse.BranchNode) {
	if w.action(keyword, role, n.Pipe); role == ranging {
		w.printf("{{traceNext %d}}", len(w.sites)-1)
	}
	first := len(w.sites)
	w.list(n.List)
	if i := slices.IndexFunc(w.sites[first:], func(s *site) bool { return s.role != plainText || strings.TrimSpace(s.text) != "" }); i >= 0 {
		w.sites[first+i].guarded = true
	}
	if n.ElseList != nil {
		w.printf("{{else}}")
		w.list(n.ElseList)
	}
	w.printf("{{end}}")
}

// action writes `{{keyword $x := traceEnd (traceBegin id roots...) (pipeline)}}`.
func (w *rewriter) action(keyword string, role role, pipe *parse.PipeNode) {
	s := w.site(role, pipe.Pos)
	s.study(pipe)
	w.printf("{{%s", keyword)
	w.declaration(pipe)
	w.printf("traceEnd (traceBegin %d %s) (", len(w.sites)-1, strings.Join(s.roots, " "))
	w.commands(pipe)
	w.printf(")}}")
}

func (w *rewriter) declaration(pipe *parse.PipeNode) {
	for i, variable := range pipe.Decl {
		switch {
		case i < len(pipe.Decl)-1:
			w.printf("%s, ", variable)
		case pipe.IsAssign:
			w.printf("%s = ", variable)
		default:
			w.printf("%s := ", variable)
		}
	}
}

func (w *rewriter) commands(pipe *parse.PipeNode) {
	for i, command := range pipe.Cmds {
		if i > 0 {
			w.out.WriteString("| ")
		}
		for j, arg := range command.Args {
			if j == 1 && gotpl.Function(command) == "tpl" {
				w.out.WriteString("(traceTpl ")
				w.argument(arg)
				w.out.WriteString(")")
			} else {
				w.argument(arg)
			}
			w.out.WriteByte(' ')
		}
		if readsFile(command) {
			w.out.WriteString("| traceRead ")
		}
	}
}

func (w *rewriter) argument(n parse.Node) {
	switch n := n.(type) {
	case *parse.PipeNode:
		w.out.WriteByte('(')
		w.declaration(n)
		w.commands(n)
		w.out.WriteByte(')')
	case *parse.ChainNode:
		w.argument(n.Node)
		w.out.WriteString("." + strings.Join(n.Field, "."))
	default:
		w.out.WriteString(n.String())
	}
}
