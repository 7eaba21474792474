package container

import (
	"cmp"
	"regexp"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/pattern"
	shsyntax "mvdan.cc/sh/v3/syntax"
)

// command follows a statement without its redirections.
func (sh *shell) command(command shsyntax.Command, io streams) status {
	switch c := command.(type) {
	case nil:
		return succeeded
	case *shsyntax.CallExpr:
		return sh.simple(c, io)
	case *shsyntax.BinaryCmd:
		return sh.binary(c, io)
	case *shsyntax.Block:
		return sh.statements(c.Stmts, io)
	case *shsyntax.Subshell:
		return sh.fork().statements(c.Stmts, io)
	case *shsyntax.IfClause:
		return sh.ifClause(c, io)
	case *shsyntax.CaseClause:
		return sh.caseClause(sh.word(c.Word, expand.Literal), c.Items, io)
	case *shsyntax.ForClause:
		return sh.forClause(c, io)
	case *shsyntax.WhileClause:
		return sh.whileClause(c, io)
	case *shsyntax.DeclClause:
		return sh.declare(c)
	case *shsyntax.TestClause:
		return sh.testExpression(c.X)
	case *shsyntax.FuncDecl:
		if c.Name != nil {
			sh.define(c.Name.Value, c.Body)
		}
		return succeeded
	}
	sh.m.lose(unfollowed(sh.pos(command), "this kind of shell command is not followed"))
	return undecided
}

func (sh *shell) define(name string, body *shsyntax.Stmt) {
	if sh.functions == nil {
		sh.functions = map[string]function{}
	}
	sh.functions[name] = function{body, sh.script}
}

// simple follows assignments, or a command with assignments for its own environment.
func (sh *shell) simple(c *shsyntax.CallExpr, io streams) status {
	args := sh.fields(c.Args)
	if len(args) == 0 {
		for _, a := range c.Assigns {
			sh.assign(a.Name.Value, sh.assignment(a))
		}
		return presumed
	}
	if sh.flow != running {
		return sh.last
	}
	if len(c.Assigns) > 0 {
		outer := sh.vars
		defer func() { sh.vars = outer }()
	}
	for _, a := range c.Assigns {
		sh.set(a.Name.Value, variable{sh.assignment(a), true})
	}
	return sh.call(args, sh.pos(c), io).run()
}

// perhaps follows statements that may not be run, because of the test at a node.
func (sh *shell) perhaps(test shsyntax.Node, run func() status) status {
	outer := sh.unsure
	sh.unsure = cmp.Or(outer, unfollowed(sh.pos(test), "which way this test goes is only known at run time"))
	sh.branches++
	run()
	sh.branches--
	sh.unsure = outer
	return presumed
}

func (sh *shell) binary(c *shsyntax.BinaryCmd, io streams) status {
	if c.Op == shsyntax.Pipe || c.Op == shsyntax.PipeAll {
		var pipe content
		sh.fork().statement(c.X, streams{io.in, &pipe})
		if sh.stopped() {
			return presumed
		}
		return sh.fork().statement(c.Y, streams{&pipe, io.out})
	}
	second := func() status { return sh.statement(c.Y, io) }
	if c.Op == shsyntax.AndStmt {
		return sh.and(c, io, second)
	}
	switch first := sh.test(func() status { return sh.statement(c.X, io) }); {
	case first == succeeded, sh.flow != running, sh.m.launch != nil:
		return first
	case first == failed:
		return second()
	}
	if sh.perhaps(c.X, second); sh.testing {
		return undecided
	}
	return presumed
}

// and follows "a && b". A failure of a stays on record, since it keeps b from running.
func (sh *shell) and(c *shsyntax.BinaryCmd, io streams, second func() status) status {
	outer := sh.errexit
	sh.errexit = false
	first := sh.statement(c.X, io)
	switch sh.errexit = outer || sh.errexit; {
	case sh.stopped(), first == failed:
		return first
	case first == undecided:
		sh.perhaps(c.X, second)
		return undecided
	}
	if result := second(); result != succeeded {
		return result
	}
	return first
}

func (sh *shell) ifClause(c *shsyntax.IfClause, io streams) status {
	then := func() status { return sh.statements(c.Then, io) }
	otherwise := func() status {
		if c.Else == nil || sh.m.launch != nil {
			return succeeded
		}
		return sh.ifClause(c.Else, io)
	}
	switch sh.test(func() status { return sh.statements(c.Cond, io) }) {
	case succeeded:
		return then()
	case failed:
		return otherwise()
	}
	sh.perhaps(c, then)
	return sh.perhaps(c, otherwise)
}

func (sh *shell) caseClause(subject value, items []*shsyntax.CaseItem, io streams) status {
	for i, item := range items {
		body := func() status { return sh.statements(item.Stmts, io) }
		result := failed
		for _, word := range item.Patterns {
			if s := matches(subject, sh.word(word, expand.Pattern)); s != failed && result != succeeded {
				result = s
			}
		}
		switch {
		case result == succeeded && item.Op == shsyntax.Break:
			return body()
		case result != failed:
			sh.perhaps(item, body)
			return sh.perhaps(item, func() status { return sh.caseClause(subject, items[i+1:], io) })
		}
	}
	return succeeded
}

// matches compares a value with a pattern of the shell.
func matches(subject, glob value) status {
	if glob.text == "*" {
		return succeeded
	}
	expression, err := pattern.Regexp(glob.text, pattern.EntireString)
	if err != nil || subject.unknown() != nil || glob.unknown() != nil {
		return undecided
	}
	matched, err := regexp.MatchString(expression, subject.text)
	if err != nil {
		return undecided
	}
	return statusOf(matched)
}

func statusOf(ok bool) status {
	if ok {
		return succeeded
	}
	return failed
}

func (sh *shell) forClause(c *shsyntax.ForClause, io streams) status {
	loop, ok := c.Loop.(*shsyntax.WordIter)
	if !ok {
		return sh.repeat(c, c.Do, io)
	}
	items := sh.args
	if loop.InPos.IsValid() {
		items = sh.fields(loop.Items)
	}
	defer sh.afterLoop(c.Do, sh.mayHaveLeft)
	for _, item := range items {
		sh.set(loop.Name.Value, variable{value: item})
		if item.unknown() != nil {
			sh.repeat(c, c.Do, io)
		} else {
			sh.statements(c.Do, io)
		}
		if sh.flow == continued {
			sh.flow = running
		}
		if sh.stopped() {
			break
		}
	}
	if sh.flow == broke {
		sh.flow = running
	}
	return presumed
}

func (sh *shell) whileClause(c *shsyntax.WhileClause, io streams) status {
	result := sh.test(func() status { return sh.statements(c.Cond, io) })
	if c.Until {
		result = negate(result)
	}
	if result == failed {
		return succeeded
	}
	return sh.repeat(c, c.Do, io)
}

// repeat follows the body of a loop that runs an unknown number of times. Once is enough, since all that it
// changes is then in doubt.
func (sh *shell) repeat(loop shsyntax.Node, body []*shsyntax.Stmt, io streams) status {
	defer sh.afterLoop(body, sh.mayHaveLeft)
	sh.perhaps(loop, func() status { return sh.statements(body, io) })
	if l := sh.m.launch; l != nil {
		l.followed = true
	}
	return presumed
}

// afterLoop ends the doubt that a break may have brought, which is about the loop alone.
func (sh *shell) afterLoop(body []*shsyntax.Stmt, before *doubt) {
	if sh.mayHaveLeft != before && !leavesScript(body) {
		sh.mayHaveLeft = before
	}
}

// leavesScript reports whether statements hold an exit or a return, and not merely a break.
func leavesScript(body []*shsyntax.Stmt) (leaves bool) {
	for _, s := range body {
		shsyntax.Walk(s, func(n shsyntax.Node) bool {
			if c, ok := n.(*shsyntax.CallExpr); ok && len(c.Args) > 0 && among(c.Args[0].Lit(), "exit return") {
				leaves = leaves || len(c.Args) == 1 || c.Args[1].Lit() == "0"
			}
			return !leaves
		})
	}
	return leaves
}
