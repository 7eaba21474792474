package container

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	shsyntax "mvdan.cc/sh/v3/syntax"
)

// commandOutput stands for what a command prints, where that is not known.
const commandOutput = "${COMMAND_OUTPUT}"

// An expansion is the work on one word. It is the environment in which the expand package does that.
type expansion struct {
	sh  *shell
	out value
	// defaulted holds the variables that the word gives a default for.
	defaulted map[string]bool
}

// fields expands the words of a command.
func (sh *shell) fields(words []*shsyntax.Word) []value {
	var values []value
	for _, word := range words {
		if isAllArguments(word) {
			values = append(values, sh.args...)
			continue
		}
		x := sh.newExpansion(word)
		var texts []string
		for text, err := range expand.FieldsSeq(x.config(), word) {
			if sh.m.work += 1 + len(text)/bytesPerStep; err != nil || sh.m.work > maxWork {
				texts = []string{x.failed(err)}
				break
			}
			texts = append(texts, text)
		}
		for _, x.out.text = range texts {
			values = append(values, x.out)
		}
	}
	return values
}

func isAllArguments(word *shsyntax.Word) bool {
	parts := word.Parts
	if quoted, ok := parts[0].(*shsyntax.DblQuoted); ok && len(parts) == 1 {
		parts = quoted.Parts
	}
	if len(parts) != 1 {
		return false
	}
	p, ok := parts[0].(*shsyntax.ParamExp)
	return ok && isPlain(p) && p.Param.Value == "@"
}

func isPlain(p *shsyntax.ParamExp) bool {
	return p.Param != nil && p.Exp == nil && p.Repl == nil && p.Slice == nil && p.Index == nil && !p.Length && !p.Excl
}

// word expands a word that is not split, by one of the functions of the expand package.
func (sh *shell) word(word *shsyntax.Word, how func(*expand.Config, *shsyntax.Word) (string, error)) value {
	if word == nil {
		return value{}
	}
	x := sh.newExpansion(word)
	text, err := how(x.config(), word)
	if sh.m.work += len(text) / bytesPerStep; err != nil || sh.m.work > maxWork {
		text = x.failed(err)
	}
	x.out.text = text
	return x.out
}

// newExpansion notes the variables that a word uses.
func (sh *shell) newExpansion(word *shsyntax.Word) *expansion {
	x := &expansion{sh: sh, out: value{pos: sh.pos(word)}, defaulted: map[string]bool{}}
	shsyntax.Walk(word, func(n shsyntax.Node) bool {
		if p, ok := n.(*shsyntax.ParamExp); ok && p.Param != nil {
			x.note(p)
		}
		_, isCommand := n.(*shsyntax.CmdSubst)
		return !isCommand
	})
	if sh.noUnset && !sh.m.building {
		sh.require(word.Parts)
	}
	return x
}

// require follows "set -u", under which a variable that is not set ends the script. If only an unseen source
// could set it, or the command may not be run, the start of nginx depends on it.
func (sh *shell) require(parts []shsyntax.WordPart) {
	for _, part := range parts {
		if quoted, ok := part.(*shsyntax.DblQuoted); ok {
			sh.require(quoted.Parts)
		}
		p, ok := part.(*shsyntax.ParamExp)
		if !ok || !isPlain(p) || !shsyntax.ValidName(p.Param.Value) || isSetByShell(p.Param.Value) || sh.flow != running {
			continue
		}
		name, m := p.Param.Value, sh.m
		switch _, set := sh.vars[name]; {
		case set || isSetByRuntime(name):
		case sh.unseen != nil || sh.inDoubt() != nil || m.lost != nil || m.base != official && m.base != unprivileged:
			reason := fmt.Sprintf(`under "set -u" the script ends here unless %s is set at run time`, name)
			m.required = append(m.required, &doubt{reason: reason, at: sh.pos(p), on: []string{"required", name}})
		default:
			sh.fail(sh.pos(p), `the script reads the variable %s, which is not set, under "set -u"`, name)
			sh.exit(failed)
		}
	}
}

// isSetByShell reports whether a shell, or the official image, has a variable by itself.
func isSetByShell(name string) bool {
	return strings.HasPrefix(name, "BASH") || strings.HasSuffix(name, "_RELEASE") ||
		among(name, "_ FUNCNAME HOSTTYPE IFS LINENO OLDPWD OPTARG OPTIND OSTYPE PIPESTATUS PPID PS4 PWD REPLY SECONDS SHELL SHLVL TERM")
}

func (x *expansion) note(p *shsyntax.ParamExp) {
	sh, name := x.sh, p.Param.Value
	if p.Exp != nil && p.Exp.Op >= shsyntax.DefaultUnset && p.Exp.Op <= shsyntax.AssignUnsetOrNull &&
		p.Exp.Op != shsyntax.ErrorUnset && p.Exp.Op != shsyntax.ErrorUnsetOrNull {
		x.defaulted[name] = true
	}
	u := use{name: name, written: "${" + name + "}", at: sh.pos(p), by: sh.pos(p), tool: theShell, environment: sh.vars}
	if p.Short {
		u.written = "$" + name
	}
	u.value, u.set = sh.parameter(name)
	u.defaulted = x.defaulted[name] && u.value.doubt == sh.unseen
	if isPlain(p) && shsyntax.ValidName(name) || u.value.doubt != nil || u.value.secret {
		x.out.uses = append(x.out.uses, u)
	}
	x.out.uses = append(x.out.uses, u.value.inherited(u.at)...)
}

// parameter gives a variable, an argument or a special parameter.
func (sh *shell) parameter(name string) (value, bool) {
	n, err := strconv.Atoi(name)
	switch {
	case err == nil && n == 0:
		return value{text: sh.name}, true
	case err == nil && n <= len(sh.args):
		return sh.args[n-1], true
	case err == nil:
		return value{}, false
	case name == "#":
		return value{text: strconv.Itoa(len(sh.args))}, true
	case name == "PWD":
		return sh.dir, true
	case name == "@" || name == "*":
		return joined(sh.args), true
	case !shsyntax.ValidName(name):
		return value{text: commandOutput, doubt: unfollowed(sh.script.Start, "the state of the shell in $%s is not followed", name)}, true
	}
	return sh.lookUp(name)
}

// joined gives values with a space between each two.
func joined(values []value) value {
	var out value
	for _, v := range values {
		out.pos, out.doubt, out.secret = cmp.Or(out.pos, v.pos), cmp.Or(out.doubt, v.doubt), out.secret || v.secret
		out.uses = append(out.uses, v.uses...)
	}
	out.text = strings.Join(texts(values), " ")
	return out
}

func texts(values []value) []string {
	var out []string
	for _, v := range values {
		out = append(out, v.text)
	}
	return out
}

func (x *expansion) config() *expand.Config {
	return &expand.Config{Env: x, CmdSubst: x.substitute, ReadDir2: x.readDir, ProcSubst: func(*shsyntax.ProcSubst) (string, error) {
		return "", fs.ErrInvalid
	}}
}

func (x *expansion) failed(err error) string {
	x.out.doubt = unfollowed(x.out.pos, "a word of this command is not followed")
	if unset, ok := err.(expand.UnsetParameterError); ok { //nolint:errorlint // The package returns it as it is.
		x.sh.fail(x.out.pos, "the script requires the variable %s, which has no value", unset.Node.Param.Value)
		x.sh.exit(failed)
	}
	return commandOutput
}

// Get implements expand.Environ.
func (x *expansion) Get(name string) expand.Variable {
	switch {
	case name == "@" || name == "*":
		return expand.Variable{Set: true, Kind: expand.Indexed, List: append([]string{}, texts(x.sh.args)...)}
	case strings.HasPrefix(name, "HOME "): // Otherwise ~user would be looked up on this machine.
		x.out.doubt = unfollowed(x.out.pos, "the home folder of a user is not known")
		return expand.Variable{Set: true, Kind: expand.String, Str: standIn("HOME")}
	}
	v, set := x.sh.parameter(name)
	// What only an unseen source could set takes its default. The use still says that this is in doubt.
	if !set || v.doubt != nil && v.doubt == x.sh.unseen && (x.defaulted[name] || name == "IFS") {
		return expand.Variable{}
	}
	if x.sh.m.work += len(v.text) / bytesPerStep; x.sh.m.work > maxWork {
		v.text = ""
	}
	return expand.Variable{Set: true, Kind: expand.String, Str: v.text}
}

// Each implements expand.Environ. Only ${!prefix*} asks for it.
func (x *expansion) Each(func(string, expand.Variable) bool) {
	x.out.doubt = unfollowed(x.out.pos, "the names of all variables are not known")
}

// Set implements expand.WriteEnviron, for ${NAME:=default}.
func (x *expansion) Set(name string, v expand.Variable) error {
	x.sh.assign(name, value{text: v.String(), pos: x.out.pos, uses: slices.Clone(x.out.uses)})
	return nil
}

func (x *expansion) substitute(w io.Writer, command *shsyntax.CmdSubst) error {
	var out content
	x.sh.fork().statements(command.Stmts, streams{out: &out})
	for _, u := range out.uses {
		if u.value.doubt != nil || u.value.secret || u.tool != theShell {
			x.out.uses = append(x.out.uses, u)
		}
	}
	if x.out.doubt = cmp.Or(x.out.doubt, out.doubt); out.unknown {
		out.Data = commandOutput
	}
	if out.secret {
		x.out.uses = append(x.out.uses, use{name: "a secret file", at: x.out.pos, set: true, value: value{text: strings.TrimSpace(out.Data), secret: true}})
	}
	_, err := io.WriteString(w, out.Data)
	return err
}

func (x *expansion) readDir(name string) ([]fs.DirEntry, error) {
	m := x.sh.m
	at := m.files.find(name, true)
	if at.node == nil {
		x.out.doubt = cmp.Or(x.out.doubt, m.unseenAt(at))
	} else if at.node.open != nil && !at.node.open.system {
		x.out.doubt = cmp.Or(x.out.doubt, at.node.open)
	}
	entries, err := fs.ReadDir(system{m}, cmp.Or(path.Clean(at.path)[1:], "."))
	if m.work += 1 + len(entries); m.work > maxWork {
		return nil, fs.ErrInvalid
	}
	return entries, err
}
