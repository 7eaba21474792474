package explore

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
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
	rest := set.After(prefix)
	suffix := strings.ToLower(c.member(rest).text)
	for suffix != "" && !c.member(rest.Minus(c.space.Suffixes(suffix).Preimage(term.Lower.Machine))).empty {
		suffix = suffix[1:]
	}
	return eval.EscapePath.Apply(prefix) + "**" + eval.EscapePath.Apply(suffix)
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
