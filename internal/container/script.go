package container

import (
	"cmp"
	"path"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
)

const shells = "sh bash ash dash"

// executable gives the place of the program that a command names, if the tree shows it.
func (c *call) executable() place {
	name := c.args[0]
	if strings.Contains(name.text, "/") {
		at, _ := c.find(name, true)
		return at
	}
	for folder := range strings.FieldsSeq("/usr/local/sbin /usr/local/bin /usr/sbin /usr/bin /sbin /bin") {
		if at := c.m.files.find(folder+"/"+name.text, true); at.node != nil {
			return at
		}
	}
	return place{}
}

// execute follows a file that is run as a program.
func (c *call) execute(at place) status {
	if at.node.builtin {
		return c.imageScript(at.path)
	}
	if at.node.noExec && at.node.doubt == nil {
		f := c.m.fault(RuleCommand, c.pos, "%s is run, but is not executable", at.path)
		f.Severity, f.Fix = finding.Warning, "give the file the mode 0755"
	}
	first, _, _ := strings.Cut(strings.TrimPrefix(at.node.Data, byteOrderMark), "\n")
	interpreter, named := strings.CutPrefix(first, "#!")
	words := strings.Fields(interpreter)
	if named && len(words) > 1 && path.Base(words[0]) == "env" {
		words = words[1:]
	}
	if named && (len(words) == 0 || !among(path.Base(words[0]), shells+" with-contenv")) {
		return c.unknownProgram(at.path + " is not a shell script, and is not followed")
	}
	child := c.child(c.args[0].text, c.args[1:])
	if named && len(words) > 1 && strings.HasPrefix(words[1], "-") && !strings.HasPrefix(words[1], "--") {
		child.setLetters(words[1], true)
	}
	return c.runFile(child, value{text: at.path, pos: c.pos}, at)
}

const byteOrderMark = "\xef\xbb\xbf"

// runFile follows a script that is a file.
func (c *call) runFile(sh *shell, name value, at place) status {
	if at.node != nil && at.node.builtin {
		return sh.call(append([]value{name}, sh.args...), c.pos, c.io).imageScript(at.path)
	}
	script, result := c.read(name, c.pos)
	switch {
	case result == failed:
		return failed
	case script.unknown:
		sh.unseen = cmp.Or(sh.unseen, script.doubt)
		return c.unknownProgram("the repository does not show the script " + name.text)
	case script.doubt != nil && script.input() == nil:
		sh.unsure = cmp.Or(sh.unsure, script.doubt)
	}
	text := script.Text
	text.Data = c.withUnixLines(script, at.path)
	result = sh.runScript(text, c.io)
	if sh.flow == returned {
		sh.flow = running
	}
	return result
}

// withUnixLines gives the text of a script as it was meant, and reports one that was saved for Windows.
func (c *call) withUnixLines(script content, name string) string {
	const fix = `save it as UTF-8 without a byte order mark and with LF line ends, and add "*.sh text eol=lf" to .gitattributes`
	text, marked := strings.CutPrefix(script.Data, byteOrderMark)
	first, _, _ := strings.Cut(text, "\n")
	switch at := script.Locate(1, 0); {
	case script.doubt != nil:
	case strings.HasSuffix(first, "\r"):
		c.m.stop(RuleCRLF, at, "the script %s has CRLF line ends: the shell takes the carriage return for part of each line's last word, so the script fails", name).Fix = fix
	case marked:
		f := c.m.fault(RuleCRLF, at, "the script %s starts with a byte order mark, which hides its \"#!\" line from the system", name)
		f.Severity, f.Fix = finding.Warning, fix
	}
	return strings.ReplaceAll(text, "\r\n", "\n")
}

func (c *call) source() status {
	if len(c.args) < 2 {
		return failed
	}
	at, why := c.find(c.args[1], true)
	if why == nil && at.node == nil && at.above.open != nil && at.above.open.system { // A library of the image.
		c.unseen = cmp.Or(c.unseen, unfollowed(c.pos, "the variables that %s sets are not known", at.path))
		return presumed
	}
	mayHaveLeft, unsure := c.mayHaveLeft, c.unsure
	defer func() { c.mayHaveLeft, c.unsure = mayHaveLeft, unsure }()
	return c.runFile(c.shell, c.args[1], at)
}

// inline follows a script that is one word.
func (c *call) inline(sh *shell, script value) status {
	if script.unknown() != nil {
		sh.unseen = cmp.Or(sh.unseen, script.unknown())
		return c.unknownProgram("the script that this command runs is not known")
	}
	text := script.lines
	if text.Data != script.text {
		text = textAt(script.text, cmp.Or(script.pos, c.pos))
	}
	return sh.runScript(text, c.io)
}

// shellProgram follows sh and its like.
func (c *call) shellProgram() status {
	args, options := c.args[1:], ""
	for len(args) > 0 && strings.HasPrefix(args[0].text, "-") {
		option := args[0].text
		if args = args[1:]; strings.HasPrefix(option, "--") {
			continue
		}
		if options += option; strings.HasSuffix(option, "o") && len(args) > 0 {
			options += optionLetters[args[0].text]
			args = args[1:]
		}
	}
	child := c.child("sh", nil)
	child.setLetters(options, true)
	switch {
	case len(args) == 0 && c.io.in == nil:
		return succeeded
	case len(args) == 0:
		return c.inline(child, value{text: c.io.in.Data, lines: c.io.in.Text, doubt: c.io.in.doubt})
	case strings.Contains(options, "c"):
		if len(args) > 1 {
			child.name, child.args = args[1].text, args[2:]
		}
		return c.inline(child, args[0])
	}
	child.name, child.args = args[0].text, args[1:]
	at, _ := c.find(args[0], true)
	return c.runFile(child, args[0], at)
}

// wrapped follows a program that only starts the rest of its arguments, after its options and skip others.
func (c *call) wrapped(skip int) status {
	args := c.args[1:]
	for len(args) > 0 && strings.HasPrefix(args[0].text, "-") {
		args = args[1:]
	}
	return c.next(args[min(skip, len(args)):])
}

// asUser follows gosu and its like.
func (c *call) asUser() status {
	outer := c.m.user
	if len(c.args) > 1 {
		c.m.user = Word{Text: c.args[1].text, Pos: c.pos}
	}
	result := c.wrapped(1)
	if c.m.launch == nil {
		c.m.user = outer
	}
	return result
}

func (c *call) env() status {
	child, args := c.child(c.name, nil), c.args[1:]
	for ; len(args) > 0 && strings.Contains(args[0].text, "="); args = args[1:] {
		child.declareWord(args[0], true)
	}
	switch {
	case len(args) == 0:
		return c.reader("env")
	case strings.HasPrefix(args[0].text, "-"):
		return c.unknownProgram("the options of env are not followed")
	}
	return child.call(args, c.pos, c.io).run()
}

// waitFor follows the scripts that wait for a port, and then start what follows "--".
func (c *call) waitFor() status {
	for i, v := range c.args {
		if v.text == "--" {
			return c.next(c.args[i+1:])
		}
	}
	return presumed
}

// supervisor follows a program that starts others. The command for nginx is looked for in its files.
func (c *call) supervisor(name string) status {
	c.m.supervised = unfollowed(c.pos, "how %s starts nginx is not followed", name)
	for _, in := range c.m.inputs {
		if !strings.Contains(in.Path, "supervisor") {
			continue
		}
		number := 0
		for line := range strings.Lines(in.File.Data) {
			number++
			key, command, _ := strings.Cut(line, "=")
			if strings.TrimSpace(key) == "command" && mentionsNginx(command) && c.m.launch == nil {
				c.child(name, nil).runScript(textAt(strings.TrimSpace(command), in.File.Locate(number, 0)), streams{})
			}
		}
	}
	if l := c.m.launch; l != nil {
		l.followed = true
	}
	return presumed
}

// input gives the file of the Spec that a content is a plain copy of, or nil.
func (c content) input() *input {
	if len(c.from) == 1 && c.from[0].File.Data == c.Data {
		return c.from[0]
	}
	return nil
}
