package diff

import (
	"cmp"
	"slices"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/source"
)

// doubted is the requests that one line leaves unknown.
type doubted struct {
	finding.Unknown
	where extent
}

func (c *comparison) doubt(u finding.Unknown, places ...place) {
	// The same directive is often on another line in the other config.
	i := slices.IndexFunc(c.doubts, func(d *doubted) bool {
		return d.Reason == u.Reason && d.File == u.File && (d.Line == u.Line || d.where.has(places[0]))
	})
	if i < 0 {
		i, c.doubts = len(c.doubts), append(c.doubts, &doubted{Unknown: u})
	}
	for _, p := range places {
		c.doubts[i].where.add(p)
	}
}

// finish puts the result in order.
func (c *comparison) finish() {
	first := map[source.Pos]finding.Unknown{} // One field at a place stands for all.
	for _, s := range c.unproved {
		if change := cmp.Or(s.change, c.explained[s.course], c.explained[s.field]); change != nil {
			for _, p := range s.where {
				change.where.add(p)
			}
		} else {
			first[s.unknown.Pos] = cmp.Or(first[s.unknown.Pos], s.unknown)
			c.doubt(first[s.unknown.Pos], s.where...)
		}
	}
	for _, d := range c.doubts {
		c.Unknown = append(c.Unknown, Unknown{d.where.String(), d.Unknown})
	}
	if c.opts.Unrelated {
		c.foldTopics()
	} else {
		c.foldSideEffects()
	}
	slices.SortStableFunc(c.Changes, func(a, b *Change) int {
		return cmp.Or(cmp.Compare(min(len(a.Odd), 1), min(len(b.Odd), 1)), cmp.Compare(a.kind, b.kind))
	})
	for _, change := range c.Changes {
		change.describe()
	}
}
