package explore

import (
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/strset"
)

// The path and the target as sent are separate dimensions, because resolving ".." takes a stack and so
// no automaton ties them. Only a witness has to make them agree.

// decoder gives the path of a target, but leaves dot segments as they are.
func decoder(merge bool) *strset.Transducer {
	const (
		afterSlash = 1 << iota
		inQuery
		percent
		digit // and the digit's value times 16
	)
	return &strset.Transducer{
		End: func(int) (string, bool) { return "", true },
		Step: func(state int, b byte) (int, string, bool) {
			value, err := strconv.ParseUint(term.Byte(b), 16, 8)
			switch {
			case state == inQuery:
				return inQuery, "", true
			case state&percent != 0:
				return state&afterSlash | digit | int(value)<<4, "", err == nil
			case state&digit != 0 && err != nil:
				return 0, "", false
			case state&digit != 0:
				b = byte(state&0xf0 | int(value))
			case b == '%':
				return state | percent, "", true
			case b == '?' || b == '#':
				return inQuery, "", true
			}
			switch {
			case b != '/':
				return 0, term.Byte(b), true
			case merge && state&afterSlash != 0:
				return afterSlash, "", true
			}
			return afterSlash, "/", true
		},
	}
}

var (
	decoders     = map[bool]*strset.Transducer{true: decoder(true), false: decoder(false)}
	dotSegments  = term.Pattern(`(?i)^[^?#]*(?:/|%2f)(?:\.|%2e){1,2}(?:[/?#]|%2f|\z)`)
	plainTargets = []*term.Table{
		term.Pattern(`^[\w./-]*(?:\?\w+=[\w.-]+(?:&\w+=[\w.-]+)*)?\z`), term.Pattern(`^[\w./%-]*(?:\?[\w=&.-]+)?\z`),
		term.Pattern(`^[!"$-~]*\z`),
	}
)

// spellings gives the targets that have one of some paths, and no dot segment.
func (c *Class) spellings(paths strset.Set) strset.Set {
	return paths.Preimage(decoders[!c.scenario.Unmerged])
}

// maxClimb is how many ".." a witness tries, to get from what its target must show to what its path must be.
const maxClimb = 4

// pickTarget finds a target that is in its own set, and whose path is in the path's.
func (c *Class) pickTarget() (string, bool) {
	paths, targets := c.boundOf(c.path().Atom()).set, c.boundOf(target.Atom()).set
	path, ok := c.pick(c.path().Atom().(*term.Input).Dim)
	if !ok {
		return "", false
	}
	spelled := eval.EscapePath.Apply(path)
	if targets.Has(spelled) {
		return spelled, true
	}
	for _, candidates := range []strset.Set{
		c.space.Prefixes(spelled + "?"), c.spellings(paths.And(c.setOf(plainPaths[0]))), c.spellings(paths),
	} {
		if text, ok := c.best(targets.And(candidates), plainTargets...); ok {
			return text, true
		}
	}
	for climb := range maxClimb + 1 {
		end := "/." + strings.Repeat("/..", climb) + spelled
		ending := c.space.Suffixes(end).Then(c.setOf(optionalQuery)).Minus(c.setOf(queryBeforeDots))
		if text, ok := c.best(targets.And(ending), plainTargets...); ok && paths.Has(eval.Normalize(text, !c.scenario.Unmerged)) {
			return text, true
		}
	}
	return "", false
}

var (
	optionalQuery   = term.Pattern(`^(?:\?.*)?\z`)
	queryBeforeDots = term.Pattern(`[?#].*/\./`)
)

// Unspellable reports whether it is proved that no target of the class has one of its paths, or no Host
// header one of its hosts.
func (c *Class) Unspellable() bool {
	if c.find(hostHeader.Atom()) >= 0 && c.member(c.hostHeaders()).empty {
		return true
	}
	if c.find(target.Atom()) < 0 {
		return false
	}
	paths, targets := c.boundOf(c.path().Atom()).set, c.boundOf(target.Atom()).set
	if !c.member(targets.And(c.spellings(paths))).empty {
		return false
	}
	if c.member(targets.And(c.setOf(dotSegments))).empty {
		return true
	}
	// Dot segments only take segments away, so the last one that stays was decoded from the target. With
	// no escape there, a byte that needs one cannot be in the path.
	return c.member(targets.And(c.setOf(escapes))).empty && c.member(paths.Minus(c.setOf(needsEscape))).empty
}

var (
	escapes     = term.Pattern(`^[^?#]*%`)
	needsEscape = term.Pattern(`[\x00-\x20\x7f%?#]`)
)
