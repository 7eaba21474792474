package explore

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/strset"
)

// Paths describes the paths of the class for people, as in /api/**.json. It may say too much.
func (c *Class) Paths() string {
	b := c.boundOf(c.path().Atom())
	// Paths that end in a newline, which "$" lets through, would hide what the others share.
	set := b.set.And(c.setOf(printable))
	if !c.member(set).found {
		set = b.set
	}
	prefix, whole, err := set.CommonPrefix()
	if err != nil || !c.member(set).found {
		return "/**"
	}
	if whole {
		return eval.EscapePath.Apply(prefix)
	}
	return eval.EscapePath.Apply(prefix) + "**" + c.endings(set.After(prefix))
}

// maxExtensions is how many extensions a description lists.
const maxExtensions = 6

// endings describes how the members of a set end, whatever their case: ".json", ".{css,js}" or "".
func (s *Solver) endings(set strset.Set) string {
	without := func(set strset.Set, suffix string) strset.Set {
		return set.Minus(s.space.Suffixes(suffix).Preimage(term.Lower.Machine))
	}
	var extensions []string
	for rest := set; len(extensions) <= maxExtensions; {
		m := s.member(rest)
		if m.empty && len(extensions) > 1 {
			slices.Sort(extensions)
			return ".{" + strings.Join(extensions, ",") + "}"
		}
		ext := strings.ToLower(path.Ext(m.text))
		if len(ext) < 2 {
			break
		}
		extensions, rest = append(extensions, ext[1:]), without(rest, ext)
	}
	member, n := strings.ToLower(s.member(set).text), 0
	for n < len(member) && s.member(without(set, member[len(member)-n-1:])).empty {
		n++
	}
	return eval.EscapePath.Apply(member[len(member)-n:])
}

// KeyBeside identifies the class for runs that go on with a state and never look at the path again,
// unless the state holds it.
func (c *Class) KeyBeside(state term.Value) string {
	path := c.path().Atom()
	usesPath := slices.ContainsFunc(inputsOf(state), func(in *term.Input) bool { return in.Key() == path.Key() })
	keys := []string{state.Key()}
	for _, b := range c.bounds {
		if usesPath || b.atom.Key() != path.Key() {
			if c.setIDs[b.set] == 0 {
				c.setIDs[b.set] = len(c.setIDs) + 1
			}
			keys = append(keys, b.atom.Key()+"="+strconv.Itoa(c.setIDs[b.set]))
		}
	}
	slices.Sort(keys)
	return strings.Join(keys, "\n")
}

// Sample gives a value that a term has in the class.
func (c *Class) Sample(v term.Value) string {
	text, _ := assignment{c, map[term.Dim]string{}}.value(v)
	return text
}
