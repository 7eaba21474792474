package container

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"strings"

	shsyntax "mvdan.cc/sh/v3/syntax"

	"github.com/ngxproof/ngxproof/internal/source"
)

const (
	// maxWork bounds the steps spent on the commands of one container. A statement is a step, as are a file
	// visited and bytesPerStep bytes copied. Real entrypoints take a few hundred.
	maxWork      = 2_000_000
	bytesPerStep = 32
	// statementWork is what a statement costs, so that a loop ends long before a large copy has to.
	statementWork = 50
	// maxDepth bounds scripts, functions and wrappers that call one another.
	maxDepth = 40
	// maxScript is far more than an entrypoint that a person wrote, and maxText than any config that one makes.
	maxScript = 256 << 10
	maxText   = 32 << 20
)

// A status is how a command ends.
type status int

const (
	succeeded status = iota
	failed
	// undecided is the status of a test whose answer is not known.
	undecided
	// presumed is that of a command that may fail, but is there to succeed.
	presumed
)

// A flow says why a shell is skipping statements.
type flow int

const (
	running flow = iota
	exited
	returned
	broke
	continued
)

// A shell follows scripts as sh would run them, on values and files that may be unknown. Where a test
// cannot be decided it goes through every branch, and all that those change is in doubt.
type shell struct {
	m *machine
	// vars never changes once a use may refer to it: an assignment replaces it.
	vars      map[string]variable
	functions map[string]function
	// unseen says why there may be more variables, or is nil.
	unseen *doubt
	name   string
	args   []value
	dir    value
	script source.Text

	// unsure says why the current statement may not be run, and mayHaveLeft why the rest of the script may not.
	unsure, mayHaveLeft *doubt
	// branches counts the undecided branches of this shell that the current statement is in.
	branches int
	// toExport holds the names that were exported before they were set.
	toExport []string
	// testing says that a failure is expected, as in the condition of an "if".
	testing                     bool
	errexit, allExport, noUnset bool
	flow                        flow
	last                        status
}

type function struct {
	body   *shsyntax.Stmt
	script source.Text
}

// streams are the standard input and output of a command. Either may be nil.
type streams struct{ in, out *content }

// A failure is a command that certainly fails.
type failure struct {
	at      source.Pos
	message string
	// lost is what it would have written.
	lost content
}

func (m *machine) newShell(env []Variable, unseen *doubt, dir string) *shell {
	if dir == "" && m.base != nil {
		dir = m.base.workDir
	}
	sh := &shell{m: m, vars: map[string]variable{}, unseen: unseen, dir: value{text: path.Join("/", dir)}}
	for _, v := range env {
		sh.vars[v.Name] = variable{valueOf(v, unseen), true}
	}
	return sh
}

// fork gives a subshell.
func (sh *shell) fork() *shell {
	child := *sh
	child.functions, child.unsure, child.mayHaveLeft = maps.Clone(sh.functions), sh.inDoubt(), nil
	child.branches = 0
	return &child
}

// child gives the shell that a script is run in.
func (sh *shell) child(name string, args []value) *shell {
	child := &shell{m: sh.m, vars: maps.Clone(sh.vars), unseen: sh.unseen, name: name, args: args, dir: sh.dir, unsure: sh.inDoubt()}
	maps.DeleteFunc(child.vars, func(_ string, v variable) bool { return !v.exported })
	return child
}

func (sh *shell) inDoubt() *doubt { return cmp.Or(sh.unsure, sh.mayHaveLeft) }

func (sh *shell) pos(n shsyntax.Node) source.Pos { return sh.script.Locate(int(n.Pos().Line()), 0) }

// scriptOf gives a script that is one word of a Spec.
func scriptOf(w Word) source.Text {
	if w.Origin == nil {
		return textAt(w.Text, w.Pos)
	}
	return source.Text{Data: w.Text, Start: w.Origin.Start, Lines: w.Origin.Lines}
}

// runScript follows a script in this shell.
func (sh *shell) runScript(script source.Text, io streams) status {
	m := sh.m
	m.scripts = append(m.scripts, script.Data)
	m.upstreamRepo = m.upstreamRepo || strings.Contains(script.Data, "nginx.org/")
	if m.work += len(script.Data); len(script.Data) > maxScript || m.work > maxWork {
		m.lose(unfollowed(script.Locate(1, 0), "this script is too long to follow"))
		return presumed
	}
	file, err := shsyntax.NewParser().Parse(strings.NewReader(script.Data), "")
	if err != nil {
		m.lose(unfollowed(script.Locate(1, 0), "this script could not be parsed"))
		return presumed
	}
	outer := sh.script
	defer func() { sh.script = outer }()
	sh.script = script
	return sh.statements(file.Stmts, io)
}

// stopped reports whether the next statement is skipped. Nothing is followed once nginx has started.
func (sh *shell) stopped() bool {
	if l := sh.m.launch; l != nil && sh.flow == running {
		l.followed = true
	}
	return sh.flow != running || sh.m.launch != nil
}

func (sh *shell) statements(list []*shsyntax.Stmt, io streams) status {
	sh.last = succeeded
	for _, s := range list {
		if sh.stopped() {
			break
		}
		sh.statement(s, io)
	}
	return sh.last
}

func (sh *shell) statement(s *shsyntax.Stmt, io streams) status {
	m := sh.m
	m.depth++
	defer func() { m.depth-- }()
	if m.work += statementWork; m.work > maxWork || m.depth > maxDepth {
		sh.giveUp(sh.pos(s))
		return presumed
	}
	var result status
	switch {
	case s.Background:
		sh.background(s, io)
	case s.Negated:
		result = negate(sh.test(func() status { return sh.redirected(s, io) }))
	default:
		result = sh.redirected(s, io)
	}
	if sh.flow != running {
		return sh.last
	}
	if _, simple := s.Cmd.(*shsyntax.CallExpr); simple && result == failed && sh.errexit && !sh.testing && !s.Negated {
		sh.exit(failed)
	}
	sh.last = result
	return result
}

// giveUp ends a script that takes too much work.
func (sh *shell) giveUp(at source.Pos) {
	if m := sh.m; !m.spent {
		m.spent, m.work = true, maxWork+1
		m.lose(unfollowed(at, "this script takes too many steps to follow"))
	}
	sh.flow, sh.last = exited, presumed
}

// background follows a statement that runs beside those after it, and may not be done when nginx starts.
func (sh *shell) background(s *shsyntax.Stmt, io streams) {
	child := sh.fork()
	child.unsure = cmp.Or(child.unsure, unfollowed(sh.pos(s), "this command runs in the background"))
	child.redirected(s, io)
	if l := sh.m.launch; l != nil {
		l.followed, l.doubt = true, sh.inDoubt()
	}
}

func negate(s status) status {
	switch s {
	case succeeded:
		return failed
	case failed:
		return succeeded
	}
	return undecided
}

// test runs a command whose failure is looked for.
func (sh *shell) test(run func() status) status {
	outer, known := sh.testing, len(sh.m.failures)
	sh.testing = true
	result := run()
	if sh.testing = outer; sh.flow == running {
		sh.m.failures = sh.m.failures[:known]
	}
	return result
}

// fail notes a command that cannot succeed. In a build it is taken to, since the image does get built.
func (sh *shell) fail(at source.Pos, format string, args ...any) status {
	if sh.m.building || sh.inDoubt() != nil {
		return presumed
	}
	sh.m.failures = append(sh.m.failures, failure{at: at, message: fmt.Sprintf(format, args...)})
	return failed
}

// exit ends the script. One that only may end in failure goes on, since otherwise there is no nginx to judge.
func (sh *shell) exit(result status) {
	if result != failed || sh.branches == 0 {
		sh.leave(exited, result)
	}
}

func (sh *shell) leave(how flow, result status) {
	if sh.branches > 0 {
		sh.mayHaveLeft = sh.unsure
		return
	}
	sh.flow, sh.last = how, result
}
