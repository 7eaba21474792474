package diff

import (
	"slices"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/explore"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

const (
	// maxSearches bounds the classes of one suspect in which a witness, or a plainer one, is looked for.
	maxSearches = 4
	// maxMisses bounds the thorough searches that may fail in one pair.
	maxMisses = 8
)

// A suspect is two unequal terms for one field, at the end of one course through each config. Many
// classes can share it, and one witness does for all.
type suspect struct {
	// course ends with the field.
	course, field string
	unknown       finding.Unknown
	where         extent
	searches      int
	change        *Change
}

func (c *comparison) suspect(course string, f eval.Field, before, after term.Value, effects ...*eval.Effect) *suspect {
	course += f.String()
	key := course + before.Key() + after.Key()
	if c.suspects[key] == nil {
		c.suspects[key] = &suspect{course: course, field: f.String(), unknown: finding.Unknown{
			Reason: "the model can neither prove that " + f.String() + " stays the same nor find a request where it does not",
			Pos:    lastBlock(effects),
		}}
	}
	return c.suspects[key]
}

func lastBlock(effects []*eval.Effect) source.Pos {
	for _, e := range effects {
		if n := len(e.Scopes); n > 0 {
			return e.Scopes[n-1].Block.Pos
		}
	}
	return source.Pos{}
}

// pursue looks in one class for a witness of a suspect, unless it has a good one.
func (c *comparison) pursue(p *pair, s *suspect, class *explore.Class, where place) {
	if s.searches < maxSearches && (s.change == nil || s.change.rarity > 1) {
		thorough := c.explained[s.course] == nil && p.misses < maxMisses
		if found := c.search(s, class, thorough); found != nil {
			s.searches++
			if found = c.record(found); s.change == nil || found.rarity < s.change.rarity {
				s.change, c.explained[s.course] = found, found
			}
			if c.opts.Unrelated && found.kind >= otherHeaders { // It is likely to be so on every course.
				c.explained[s.field] = found
			}
			found.where.add(where)
			return
		}
		if class.Unspellable() {
			return
		}
		if s.searches++; thorough {
			p.misses++
		}
	}
	switch {
	case s.change != nil:
		s.change.where.add(where)
	case !class.Unspellable():
		if len(s.where) == 0 {
			c.unproved = append(c.unproved, s)
		}
		s.where.add(where)
	}
}

// search finds a request that shows a suspect: a member of the class, or another that takes the same
// course and differs in the same field.
func (c *comparison) search(s *suspect, class *explore.Class, thorough bool) (found *Change) {
	class.Witness(thorough, func(req traffic.Request, isMember bool) bool {
		if change := c.evaluate(req); change != nil && (isMember || slices.Contains(change.Fields, s.field) && change.course+s.field == s.course) {
			found = c.capitalised(change)
		}
		return found != nil
	})
	return found
}
