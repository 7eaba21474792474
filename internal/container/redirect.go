package container

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	shsyntax "mvdan.cc/sh/v3/syntax"

	"github.com/ngxproof/ngxproof/internal/source"
)

// redirected follows a statement with its redirections. As in a shell, a file is emptied before the command runs.
func (sh *shell) redirected(s *shsyntax.Stmt, io streams) status {
	var (
		target  *value
		output  content
		read    *node
		opening = succeeded
	)
	for _, r := range s.Redirs {
		if r.N != nil && r.N.Value != "0" && r.N.Value != "1" {
			continue
		}
		switch r.Op {
		case shsyntax.RdrIn:
			name := sh.word(r.Word, expand.Literal)
			in, result := sh.read(name, sh.pos(r))
			if result == failed {
				return failed
			}
			at, _ := sh.find(name, true)
			io.in, read = &in, at.node
		case shsyntax.Hdoc, shsyntax.DashHdoc, shsyntax.WordHdoc:
			io.in = new(sh.hereDocument(r))
		case shsyntax.RdrOut, shsyntax.RdrClob, shsyntax.RdrAll, shsyntax.AppOut, shsyntax.AppAll:
			target, io.out = new(sh.word(r.Word, expand.Literal)), &output
			output, opening = sh.open(*target, r.Op == shsyntax.AppOut || r.Op == shsyntax.AppAll), succeeded
		case shsyntax.DplOut:
			io.out = nil
		}
	}
	if target == nil {
		return sh.command(s.Cmd, io)
	}
	if at, _ := sh.find(*target, true); read != nil && at.node == read && output.Data == "" {
		sh.emptied(*target, sh.pos(s))
	}
	result := sh.command(s.Cmd, io)
	if sh.m.launch == nil {
		opening = sh.write(*target, output, sh.pos(s))
	}
	if opening == failed {
		return failed
	}
	return result
}

// emptied reports a command that reads the file which its output has just emptied.
func (sh *shell) emptied(name value, at source.Pos) {
	if place, _ := sh.find(name, true); sh.m.isConfig(place.path) && sh.m.writable(place).Answer != No {
		sh.m.fault(RuleCommand, at, "%s is both read and written here: the shell empties it first, so nginx gets an empty file", place.path).
			Fix = "read from a template with another name"
	}
}

// open gives what a file holds once it is opened for writing.
func (sh *shell) open(name value, appending bool) content {
	at, why := sh.find(name, true)
	switch {
	case !appending || why != nil:
		return content{}
	case at.node.isFile():
		return at.node.content
	case at.node == nil && at.above.open != nil && !at.above.open.system:
		return unknownContent(at.above.open)
	}
	return content{}
}

func (sh *shell) hereDocument(r *shsyntax.Redirect) content {
	if r.Op == shsyntax.WordHdoc {
		v := sh.word(r.Word, expand.Literal)
		return contentOf(v, v.text+"\n")
	}
	if r.Hdoc == nil {
		return content{}
	}
	v := value{text: r.Hdoc.Lit()}
	if delimiter := r.Word.Lit(); delimiter != "" && !strings.Contains(delimiter, `\`) {
		v = sh.word(r.Hdoc, expand.Document)
	}
	first, last := int(r.Hdoc.Pos().Line()), int(r.Hdoc.End().Line())
	var b textBuilder
	for line := range strings.Lines(v.text) {
		if r.Op == shsyntax.DashHdoc {
			line = strings.TrimLeft(line, "\t")
		}
		b.add(line, sh.script.Locate(min(first+len(b.lines), last), 0))
	}
	out := contentOf(v, "")
	out.Text, out.uses = b.text(), sh.outsideComments(r.Hdoc, out.uses)
	return out
}

// outsideComments drops the uses of a here-document that stand in comments of the config.
func (sh *shell) outsideComments(document *shsyntax.Word, uses []use) []use {
	inConfig := map[string]bool{}
	for _, part := range document.Parts {
		if p, ok := part.(*shsyntax.ParamExp); ok && p.Param != nil {
			before := sh.script.Data[:min(int(p.Pos().Offset()), len(sh.script.Data))]
			var reader lineReader
			reader.advance(before[strings.LastIndexByte(before, '\n')+1:])
			sh.m.work += reader.offset / bytesPerStep
			inConfig[p.Param.Value] = inConfig[p.Param.Value] || !reader.inComment
		}
	}
	return slices.DeleteFunc(slices.Clone(uses), func(u use) bool {
		used, met := inConfig[u.name]
		return met && !used && !u.value.secret
	})
}

// contentOf gives a text that a command has made from a value.
func contentOf(v value, text string) content {
	return content{Text: textAt(text, v.pos), doubt: v.doubt, uses: v.uses}
}

// find gives the place that a word names, or why that is not known.
func (sh *shell) find(name value, follow bool) (place, *doubt) {
	why, full := name.unknown(), name.text
	if !path.IsAbs(full) {
		why, full = cmp.Or(why, sh.dir.unknown()), sh.dir.text+"/"+full
	}
	if len(full) > maxPath {
		why, full = unfollowed(name.pos, "a path of this command is too long"), "/"
	}
	return sh.m.files.find(full, follow), why
}

// maxPath is PATH_MAX of Linux.
const maxPath = 4096

// read gives what a file holds.
func (sh *shell) read(name value, at source.Pos) (content, status) {
	place, why := sh.find(name, true)
	switch n := place.node; {
	case why != nil:
		sh.m.mayHaveRead = true
		return unknownContent(unfollowed(at, "which file this command reads is not known")), presumed
	case place.path == "/dev/null":
		return content{}, succeeded
	case n.isFile():
		for _, in := range n.from {
			in.opened = true
		}
		return n.content, succeeded
	case n == nil && sh.m.unseenAt(place) != nil, n != nil && n.vague, sh.m.building, sh.inDoubt() != nil:
		return unknownContent(unfollowed(at, "the repository does not show %s, which this command reads", place.path)), presumed
	case n != nil:
		return content{}, sh.fail(at, "%s is a folder, and cannot be read as a file", place.path)
	}
	if mount, _ := sh.m.hiderOf(place); mount != nil {
		return content{}, sh.fail(at, "%s cannot be read, because the mount at %s hides it", place.path, mount.At.Text)
	}
	return content{}, sh.fail(at, "%s cannot be read, because the container has no such file", place.path)
}

// write replaces what a file holds.
func (sh *shell) write(name value, c content, at source.Pos) status {
	place, why := sh.find(name, true)
	if why != nil {
		sh.touch(name, unfollowed(at, "which file this command writes is not known"))
		return presumed
	}
	if within(place.path, "/dev") || within(place.path, "/proc") {
		return succeeded
	}
	if place.node.isFolder() && !place.node.vague {
		return sh.fail(at, "%s is a folder, and cannot be written as a file", place.path)
	}
	result := sh.mayChange(place, at)
	if result == succeeded && place.missing > 1 && sh.m.unseenAt(place) == nil {
		result = sh.fail(at, "%s cannot be written, because the folder %s does not exist", place.path, path.Dir(place.path))
	}
	if result == failed {
		sh.m.failures[len(sh.m.failures)-1].lost = c
		return failed
	}
	if sh.m.writable(place).Answer != No {
		sh.store(place, c)
	}
	return result
}

// store puts a content in a file, which keeps its permissions.
func (sh *shell) store(at place, c content) {
	n := &node{content: c, writers: anyone}
	if sh.m.building {
		n.writers = unknownWriters
	}
	if at.node.isFile() {
		n.writers, n.noExec = at.node.writers, at.node.noExec
	}
	n.doubt = cmp.Or(n.doubt, sh.inDoubt())
	sh.m.work += len(c.Data)/bytesPerStep + len(c.uses) + len(c.from)
	sh.m.files.put(at.path, n)
}

// mayChange fails if a place certainly cannot be written.
func (sh *shell) mayChange(place place, at source.Pos) status {
	if fact := sh.m.writable(place); fact.Answer == No {
		return sh.fail(at, "%s cannot be written, because %s (%s)", place.path, sh.m.cause(fact), fact.At)
	}
	return succeeded
}

// touch puts in doubt what a word may name. Of a path with an unknown part, the folder before that counts.
func (sh *shell) touch(name value, why *doubt) {
	if name.unknown() != nil {
		known, _, _ := strings.Cut(name.text, "${")
		if known = path.Dir(known + "x"); !path.IsAbs(known) || name.doubt != nil && !strings.ContainsAny(name.text, "$*") {
			known = "/"
		}
		name = value{text: known}
	}
	at, unknown := sh.find(name, true)
	switch {
	case unknown != nil:
		sh.m.cast(why, sh.m.files.find("/", true))
	case at.node != nil:
		sh.m.cast(why, at)
	case sh.m.writable(at).Answer != No:
		sh.m.files.put(at.path, unknownNode(at.path, why))
	}
}
