package container

import (
	"cmp"
	"fmt"
	"path"
	"strings"
)

// fileProgram follows the programs that copy, make and remove files.
func (c *call) fileProgram(name string) (status, bool) {
	options, operands := splitOptions(c.args[1:])
	switch name {
	case "cat":
		return c.cat(options, operands), true
	case "cp", "mv", "ln":
		return c.transfer(name, options, operands), true
	case "tee":
		c.print(c.input())
		return forEach(operands, func(v value) status { return c.write(v, c.open(v, options == "a").then(c.input()), c.pos) }), true
	case "rm", "rmdir", "unlink":
		return forEach(operands, func(v value) status { return c.remove(v, strings.Contains(options, "f")) }), true
	case "mkdir":
		if strings.HasSuffix(options, "m") && len(operands) > 0 {
			operands = operands[1:]
		}
		return forEach(operands, c.mkdir), true
	case "touch":
		return forEach(operands, c.create), true
	case "mktemp":
		return c.mktemp(options), true
	case "chown", "chgrp", "chmod":
		return forEach(operands, func(v value) status { return c.changeMode(v, strings.ContainsAny(options, "Rr")) }), true
	case "dos2unix":
		return forEach(operands, c.dos2unix), true
	}
	return succeeded, false
}

func forEach(operands []value, do func(value) status) status {
	result := succeeded
	for _, v := range operands {
		if s := do(v); s != succeeded && result != failed {
			result = s
		}
	}
	return result
}

func (c *call) cat(options string, operands []value) status {
	if options != "" {
		return c.reader("cat")
	}
	if len(operands) == 0 {
		operands = []value{{text: "-"}}
	}
	return forEach(operands, func(v value) status {
		in, result := c.input(), succeeded
		if v.text != "-" {
			in, result = c.read(v, c.pos)
		}
		c.print(in)
		return result
	})
}

func (c *call) basename() status {
	if len(c.args) < 2 || len(c.args) > 3 || strings.HasPrefix(c.args[1].text, "-") {
		return c.reader("basename")
	}
	name := path.Base(c.args[1].text)
	if len(c.args) == 3 {
		name = strings.TrimSuffix(name, c.args[2].text)
	}
	c.print(contentOf(joined(c.args[1:]), name+"\n"))
	return succeeded
}

func (c *call) mktemp(options string) status {
	name := value{text: fmt.Sprintf("/tmp/tmp.%d", c.m.work), pos: c.pos}
	c.print(contentOf(name, name.text+"\n"))
	if strings.Contains(options, "d") {
		return c.mkdir(name)
	}
	return c.create(name)
}

// transfer follows cp, mv and ln.
func (c *call) transfer(name, options string, operands []value) status {
	if len(operands) < 2 || strings.Trim(options, "aRrfpvLPHdnsT") != "" || name == "cp" && strings.Contains(options, "s") {
		return c.pathWriter(name)
	}
	sources, destination := operands[:len(operands)-1], operands[len(operands)-1]
	to, unknown := c.find(destination, true)
	into := !strings.Contains(options, "T") && (to.node.isFolder() && !to.node.vague || len(sources) > 1 || strings.HasSuffix(destination.text, "/"))
	return forEach(sources, func(from value) status {
		if unknown != nil || from.unknown() != nil {
			c.m.mayHaveRead = true
			c.touch(destination, unfollowed(c.pos, "which files %s is given is not known", name))
			return presumed
		}
		target := value{text: to.path}
		if into {
			target.text = path.Join(to.path, path.Base(from.text))
		}
		if name == "ln" && strings.Contains(options, "s") {
			if !into {
				target = destination
			}
			return c.link(from.text, target)
		}
		result := c.copy(from, target, name == "cp" && strings.Contains(options, "n"))
		if name == "mv" && result != failed {
			return c.remove(from, true)
		}
		return result
	})
}

// copy copies a file, or a folder with all in it.
func (c *call) copy(from, to value, keep bool) status {
	at, _ := c.find(from, true)
	target, _ := c.find(to, true)
	if !at.node.isFolder() {
		in, result := c.read(from, c.pos)
		switch {
		case result == failed, keep && target.node != nil:
			return result
		case at.node == nil && !target.node.isFile() && c.m.writable(target).Answer != No: // It may be a folder.
			c.m.putUnknown(target.path, in.doubt)
			return presumed
		}
		return c.write(to, in, c.pos)
	}
	if result := c.mayChange(target, c.pos); result != succeeded || within(target.path, at.path) {
		return result
	}
	var places []place
	c.m.files.walk(at, func(p place) { places = append(places, p) })
	for _, p := range places {
		if c.m.work += statementWork; c.m.work > maxWork {
			c.giveUp(c.pos)
			break
		}
		c.copyEntry(p, path.Join(target.path, strings.TrimPrefix(p.path, at.path)), keep)
	}
	return succeeded
}

func (c *call) copyEntry(from place, to string, keep bool) {
	n, target := from.node, c.m.files.find(to, from.node.link == "")
	switch {
	case c.m.writable(target).Answer == No, keep && target.node.isFile():
	case n.isFolder():
		folder := c.m.files.makeFolder(to)
		folder.open, folder.doubt = cmp.Or(folder.open, n.open), cmp.Or(folder.doubt, n.doubt)
		if target.node == nil {
			folder.writers, folder.vague = unknownWriters, n.vague
		}
	case n.link != "":
		c.m.files.put(to, &node{link: n.link})
	default:
		in, _ := c.read(value{text: from.path}, c.pos)
		c.store(target, in)
	}
}

func (c *call) link(target string, name value) status {
	at, _ := c.find(name, false)
	if result := c.mayChangeEntry(at); result != succeeded || target == "" {
		return result
	}
	if c.m.files.put(at.path, &node{link: target}); c.inDoubt() != nil {
		c.m.files.makeFolder(path.Dir(at.path)).doubt = c.inDoubt()
	}
	return succeeded
}

// mayChangeEntry fails if a name certainly cannot be made, replaced or removed.
func (c *call) mayChangeEntry(at place) status {
	if c.m.files.mounts[at.path] != nil {
		return c.fail(c.pos, "%s cannot be replaced or removed, because it is a mount point", at.path)
	}
	at.node = nil
	return c.mayChange(at, c.pos)
}

func (c *call) remove(name value, force bool) status {
	at, why := c.find(name, false)
	switch {
	case why != nil:
		if known := strings.TrimRight(name.text, "*"); name.doubt == nil || c.m.isConfig(path.Clean(known)) || !path.IsAbs(known) {
			c.touch(name, unfollowed(c.pos, "which files this command removes is not known"))
		}
		return presumed
	case at.node == nil && (force || c.m.unseenAt(at) != nil), at.path == "/":
		return presumed
	case at.node == nil:
		return c.fail(c.pos, "%s cannot be removed, because the container has no such file", at.path)
	case c.inDoubt() != nil:
		c.m.cast(c.inDoubt(), c.m.files.find(at.path, true))
		return presumed
	}
	result := c.mayChangeEntry(at)
	if result == succeeded {
		c.mayRead(value{text: at.path})
		delete(at.above.entries, path.Base(at.path))
	}
	return result
}

func (c *call) mkdir(name value) status {
	at, why := c.find(name, true)
	if why != nil || at.node != nil {
		return presumed
	}
	result := c.mayChange(at, c.pos)
	if result == succeeded {
		c.m.files.makeFolder(at.path).writers = unknownWriters
	} else if c.m.unseenAt(at) != nil && result == failed { // It may be there already.
		c.m.failures, result = c.m.failures[:len(c.m.failures)-1], presumed
	}
	return result
}

func (c *call) create(name value) status {
	if at, why := c.find(name, true); why != nil || at.node != nil {
		return presumed
	}
	return c.write(name, c.open(name, true), c.pos)
}

// changeMode follows chown and chmod, after which anyone may be allowed anything.
func (c *call) changeMode(name value, recursive bool) status {
	at, why := c.find(name, true)
	if why != nil && path.IsAbs(name.text) {
		known, _, _ := strings.Cut(name.text, "$")
		at, recursive = c.m.files.find(path.Dir(known+"x"), true), true
	}
	change := func(at place) {
		c.m.work++
		at.node.writers, at.node.noExec = unknownWriters, false
	}
	if recursive {
		c.m.files.walk(at, change)
	} else if at.node != nil {
		change(at)
	}
	return presumed
}

func (c *call) dos2unix(name value) status {
	in, result := c.read(name, c.pos)
	if result != succeeded {
		return result
	}
	in.Data = strings.ReplaceAll(strings.TrimPrefix(in.Data, byteOrderMark), "\r\n", "\n")
	return c.write(name, in, c.pos)
}
