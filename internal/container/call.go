package container

import (
	"cmp"
	"maps"
	"path"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	shsyntax "mvdan.cc/sh/v3/syntax"

	"github.com/ngxproof/ngxproof/internal/source"
)

// A call is one simple command, with its words expanded.
type call struct {
	*shell
	args []value
	pos  source.Pos
	io   streams
}

func (sh *shell) call(args []value, pos source.Pos, io streams) *call {
	return &call{sh, args, pos, io}
}

// next follows the command that this one starts.
func (c *call) next(args []value) status {
	if len(args) == 0 {
		return succeeded
	}
	pos := c.pos
	if args[0].pos != c.m.spec.Image.Pos {
		pos = cmp.Or(args[0].pos, pos)
	}
	return c.call(args, pos, c.io).run()
}

func (c *call) run() status {
	m := c.m
	m.depth++
	defer func() { m.depth-- }()
	if m.work++; m.depth > maxDepth {
		c.giveUp(c.pos)
		return presumed
	}
	if c.args[0].unknown() != nil {
		return c.unknownProgram("which program this command runs is not known")
	}
	name := c.args[0].text
	if f, ok := c.functions[name]; ok {
		return c.function(f)
	}
	if result, ok := c.builtin(name); ok {
		return result
	}
	if at := c.executable(); at.node.isFile() && (at.node.builtin || !at.node.unknown) {
		return c.execute(at)
	}
	return c.program(path.Base(name))
}

func (c *call) function(f function) status {
	args, script, mayHaveLeft, branches := c.shell.args, c.script, c.mayHaveLeft, c.branches
	c.shell.args, c.script = c.args[1:], f.script
	result := c.statement(f.body, c.io)
	if c.flow == returned {
		c.flow = running
	}
	if c.mayHaveLeft != mayHaveLeft {
		result = undecided
	}
	c.shell.args, c.script, c.mayHaveLeft, c.branches = args, script, mayHaveLeft, branches
	return result
}

// builtin follows a command that works on the shell itself.
func (c *call) builtin(name string) (status, bool) {
	operands := c.args[1:]
	switch name {
	case "exec":
		result := c.next(operands)
		if len(operands) > 0 && c.branches == 0 {
			c.flow, c.last = exited, result
		}
		return result, true
	case "exit", "return":
		c.end(name, operands)
	case "break":
		c.leave(broke, succeeded)
	case "continue":
		c.leave(continued, succeeded)
	case ".", "source":
		return c.source(), true
	case "eval":
		return c.inline(c.shell, joined(operands)), true
	case "cd":
		c.cd(operands)
	case "set":
		c.setOptions(operands)
	case "shift":
		c.shift(operands)
	case "unset":
		c.vars = maps.Clone(c.vars)
		for _, v := range operands {
			delete(c.vars, v.text)
		}
	case "read", "getopts":
		c.readVariables(operands)
		return undecided, true
	default:
		return succeeded, false
	}
	return succeeded, true
}

func (c *call) end(name string, operands []value) {
	result := c.last
	if len(operands) > 0 {
		result = compare(operands[0], "=", value{text: "0"})
	}
	if name == "return" {
		c.leave(returned, result)
		return
	}
	if result == failed && len(c.m.failures) == 0 {
		c.fail(c.pos, "the script exits here with an error")
	}
	c.exit(result)
}

func (c *call) cd(operands []value) {
	_, operands = splitOptions(operands)
	if len(operands) != 1 {
		c.dir.doubt = unfollowed(c.pos, "which folder this command goes to is not known")
		return
	}
	at, why := c.find(operands[0], true)
	if c.dir = (value{text: at.path, doubt: why}); c.branches > 0 {
		c.dir.doubt = c.unsure
	}
}

func (c *call) setOptions(operands []value) {
	for i := 0; i < len(operands); i++ {
		text := operands[i].text
		on := strings.HasPrefix(text, "-")
		if text == "--" || !on && !strings.HasPrefix(text, "+") {
			if text == "--" {
				i++
			}
			c.setArguments(operands[i:])
			return
		}
		if strings.HasSuffix(text, "o") && i+1 < len(operands) {
			i++
			text += optionLetters[operands[i].text]
		}
		c.setLetters(text, on)
	}
}

var optionLetters = map[string]string{"errexit": "e", "allexport": "a", "nounset": "u"}

// setLetters switches the options of the shell that are followed.
func (sh *shell) setLetters(letters string, on bool) {
	for letter, option := range map[string]*bool{"e": &sh.errexit, "a": &sh.allExport, "u": &sh.noUnset} {
		if strings.Contains(letters, letter) {
			*option = on
		}
	}
}

func (c *call) setArguments(args []value) {
	if c.shell.args = args; c.branches > 0 {
		c.shell.args = []value{{text: commandOutput, pos: c.pos, doubt: c.unsure}}
	}
}

func (c *call) shift(operands []value) {
	count := 1
	if len(operands) > 0 {
		count, _ = strconv.Atoi(operands[0].text) // The shell shifts nothing for another word.
	}
	c.setArguments(c.shell.args[max(0, min(count, len(c.shell.args))):])
}

func (c *call) readVariables(operands []value) {
	why := unfollowed(c.pos, "what this command reads into variables is not followed")
	for _, v := range operands {
		if shsyntax.ValidName(v.text) {
			c.assign(v.text, value{text: standIn(v.text), pos: c.pos, doubt: why})
		}
	}
}

// input gives the standard input.
func (c *call) input() content {
	if c.io.in == nil {
		return content{}
	}
	return *c.io.in
}

// print adds to the standard output.
func (c *call) print(more content) {
	out := c.io.out
	if out == nil {
		return
	}
	if c.branches > 0 {
		more.doubt = cmp.Or(more.doubt, c.unsure)
	}
	c.m.work += (len(out.Data)+len(more.Data))/bytesPerStep + len(out.uses) + len(more.uses) + len(out.from) + len(more.from)
	switch {
	case len(out.Data)+len(more.Data) > maxText || c.m.work > maxWork:
		*out = unknownContent(unfollowed(c.pos, "what this command prints is too large to follow"))
	case out.Data == "" && out.doubt == nil && out.from == nil && out.uses == nil:
		*out = more
	default:
		*out = out.then(more)
	}
}

// passOn prints the input as it is, in doubt.
func (c *call) passOn(why *doubt) status {
	in := c.input()
	in.doubt = why
	c.print(in)
	return presumed
}

// echo follows the echo of dash, which resolves escapes, or that of BusyBox, which has to be told to.
func (c *call) echo() status {
	operands, end := c.args[1:], "\n"
	escapes := !strings.Contains(c.m.spec.Image.Text, "alpine") && c.m.ref.name != "busybox"
	for len(operands) > 0 && among(operands[0].text, "-n -e -E -ne -en") {
		if strings.Contains(operands[0].text, "n") {
			end = ""
		}
		escapes, operands = escapes || strings.Contains(operands[0].text, "e"), operands[1:]
	}
	v := joined(operands)
	if v.pos = c.pos; escapes {
		v.text = strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\\`, `\`).Replace(v.text)
	}
	c.print(contentOf(v, v.text+end))
	return succeeded
}

func (c *call) printf() status {
	operands := c.args[1:]
	if len(operands) > 0 && operands[0].text == "--" {
		operands = operands[1:]
	}
	if len(operands) == 0 {
		return failed
	}
	v := joined(operands)
	v.pos = c.pos
	var out strings.Builder
	for rest := texts(operands[1:]); ; {
		text, taken, err := expand.Format(&expand.Config{}, operands[0].text, rest)
		if err != nil || out.Len() > maxText {
			c.print(unknownContent(unfollowed(c.pos, "the format of this printf is not followed")))
			return presumed
		}
		out.WriteString(text)
		if rest = rest[taken:]; taken == 0 || len(rest) == 0 {
			break
		}
	}
	c.print(contentOf(v, out.String()))
	return succeeded
}

// splitOptions gives the letters of the short options with the names of the long ones, and the operands.
func splitOptions(args []value) (options string, operands []value) {
	for i, v := range args {
		switch {
		case v.text == "--":
			return options, append(operands, args[i+1:]...)
		case strings.HasPrefix(v.text, "--"):
			name, _, _ := strings.Cut(v.text[2:], "=")
			options += cmp.Or(longOptions[name], "?")
		case len(v.text) > 1 && v.text[0] == '-':
			options += v.text[1:]
		default:
			operands = append(operands, v)
		}
	}
	return options, operands
}

var longOptions = map[string]string{
	"recursive": "r", "force": "f", "archive": "a", "parents": "p", "preserve": "p", "no-preserve": "p", "symbolic": "s", "append": "a",
	"no-clobber": "n", "verbose": "v", "dereference": "L",
}
