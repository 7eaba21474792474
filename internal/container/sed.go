package container

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/container/sed"
)

// A sedCall is the arguments of sed.
type sedCall struct {
	scripts, files    []value
	inPlace, extended bool
	// foreign says that it has an option that is not followed.
	foreign bool
}

func parseSedCall(args []value) sedCall {
	var s sedCall
	for i := 0; i < len(args); i++ {
		text := args[i].text
		letters, _, edits := strings.Cut(text, "i") // What follows the "i" names a backup.
		switch {
		case !strings.HasPrefix(text, "-") || text == "-":
			s.files = append(s.files, args[i])
		case text == "--":
		case strings.HasPrefix(text, "--"):
			s.inPlace = s.inPlace || strings.HasPrefix(text, "--in-place")
			s.extended = s.extended || text == "--regexp-extended"
			s.foreign = s.foreign || !among(text, "--in-place --regexp-extended")
		default:
			s.inPlace, s.extended = s.inPlace || edits, s.extended || strings.ContainsAny(letters, "Er")
			s.foreign = s.foreign || strings.Trim(letters, "-Ere") != ""
			if !edits && strings.HasSuffix(text, "e") && i+1 < len(args) {
				i++
				s.scripts = append(s.scripts, args[i])
			}
		}
	}
	if len(s.scripts) == 0 && len(s.files) > 0 && !s.foreign {
		s.scripts, s.files = s.files[:1], s.files[1:]
	}
	return s
}

func (c *call) sed() status {
	s := parseSedCall(c.args[1:])
	script, err := sed.Parse(strings.Join(texts(s.scripts), "\n"), s.extended)
	words := joined(s.scripts)
	edit := func(in content) content {
		if err != nil || s.foreign || words.unknown() != nil && script.Looks("${") {
			in.doubt = unfollowed(c.pos, "this sed script is not followed")
			return in
		}
		return c.edit(in, script, words)
	}
	if len(s.files) == 0 {
		c.print(edit(c.input()))
		return succeeded
	}
	return forEach(s.files, func(name value) status {
		at, why := c.find(name, false)
		if s.foreign && at.node == nil {
			return presumed // It is the script.
		}
		in, result := c.read(name, c.pos)
		switch {
		case result == failed:
		case !s.inPlace:
			c.print(edit(in))
		case why != nil:
			c.touch(name, in.doubt)
		case at.node != nil:
			if result = c.mayChangeEntry(at); result == succeeded { // sed writes a new file, and renames it.
				c.store(at, edit(in))
			} else if result == failed {
				c.m.failures[len(c.m.failures)-1].lost = in
			}
		}
		return result
	})
}

// edit applies a script to a content. The image's own files are recorded without their comments, so a script
// that finds nothing in one, or counts its lines, may do something else to the real one.
func (c *call) edit(in content, script *sed.Script, words value) content {
	if in.doubt != nil && in.doubt.listing != nil {
		return c.editListing(in.doubt.listing, script, words)
	}
	if in.unknown {
		return in
	}
	if c.m.work += len(in.Data) * script.Len() / bytesPerStep; c.m.work > maxWork {
		in.doubt = unfollowed(c.pos, "this sed script takes too many steps to follow")
		return in
	}
	result, ok := script.Apply(in.Data, maxText)
	if !ok || in.stock && (result.Missed || script.CountsLines()) {
		in.doubt = cmp.Or(in.doubt, unfollowed(c.pos, "what this sed script does to the image's file is not known"))
	}
	if !ok || !result.Changed {
		return in
	}
	var b textBuilder
	for _, line := range result.Lines {
		origin := in.Locate(line.Number, 1)
		if line.Added || line.Changed && in.stock {
			origin = c.pos
		} else if line.Changed {
			origin.Column = 0
		}
		b.add(line.Text, origin)
	}
	in.Text, in.doubt = b.text(), cmp.Or(in.doubt, words.doubt)
	in.uses = slices.Concat(in.uses, words.uses)
	return in
}

func (c *call) editListing(list *listing, script *sed.Script, words value) content {
	out := c.edit(content{Text: textAt(list.text, c.pos)}, script, words)
	if out.doubt != nil || words.unknown() != nil || script.CountsLines() {
		return unknownContent(unfollowed(c.pos, "this sed script is not followed"))
	}
	return c.listed(out.Data)
}
