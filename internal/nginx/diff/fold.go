package diff

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/source"
)

// oddKey is shared by the changes that only the same odd requests see.
func (c *Change) oddKey() string {
	if c.kind < otherHeaders {
		return c.Odd
	}
	return "headers " + c.Odd
}

// foldTopics leaves one change for each topic, each set of marks that the same routes have, and each oddity.
func (r *Result) foldTopics() {
	slices.SortStableFunc(r.Changes, func(a, b *Change) int { return cmp.Compare(a.rarity, b.rarity) })
	var kept, marked []*Change
	plain := map[string]bool{}
	for _, c := range r.Changes {
		for _, m := range c.topic.marks {
			plain[m.key] = plain[m.key] || c.Odd == ""
		}
	}
	for _, c := range r.Changes {
		c.topic.marks = slices.DeleteFunc(c.topic.marks, func(m mark) bool { return c.Odd != "" && plain[m.key] })
		switch into, like := r.byKey[c.oddKey()], r.byKey[c.topic.key]; {
		case c.kind >= otherHeaders && len(c.topic.marks) == 0: // Plain requests show all that it does.
			delete(r.byKey, c.key())
		case c.Odd != "" && c.kind < otherHeaders && like != nil && like.where.hasHostsOf(c.where):
			r.byKey[c.key()] = like
		case c.Odd != "" && into != nil:
			r.byKey[c.key()] = into
			into.merge(c)
		case c.Odd != "":
			r.byKey[c.oddKey()], kept = c, append(kept, c)
			c.Fields = slices.DeleteFunc(c.Fields, func(field string) bool {
				return c.topic.marks != nil && !slices.ContainsFunc(c.topic.marks, func(m mark) bool { return m.field == field })
			})
		case c.topic.marks != nil:
			delete(r.byKey, c.key())
			marked = append(marked, c)
		default:
			kept = append(kept, c)
		}
	}
	for _, c := range r.Changes { // Where no witness was plain, an odd one stands for the topic.
		r.byKey[c.topic.key] = cmp.Or(r.byKey[c.topic.key], r.byKey[c.key()])
	}
	r.Changes = slices.Concat(kept, r.regroup(marked))
	for _, c := range r.Changes {
		c.Causes = c.topic.causes()
	}
}

func (c *Change) merge(other *Change) {
	c.topic.addRoutes(other.topic.routes...)
	for _, p := range other.where {
		c.where.add(p)
	}
}

// regroup gives each mark to one change, with the other marks that the same witness and the same routes have.
// The widest come first.
func (r *Result) regroup(changes []*Change) (groups []*Change) {
	holders, reach := map[string][]*Change{}, map[string]map[[2]source.Pos]bool{}
	for _, c := range changes {
		for _, m := range c.topic.marks {
			if holders[m.key] = append(holders[m.key], c); reach[m.key] == nil {
				reach[m.key] = map[[2]source.Pos]bool{}
			}
			for _, route := range c.topic.routes {
				reach[m.key][route] = true
			}
		}
	}
	for _, c := range changes {
		start := len(groups)
		for _, m := range c.topic.marks {
			if r.byKey[m.key] != nil {
				continue
			}
			i := slices.IndexFunc(groups[start:], func(g *Change) bool { return maps.Equal(reach[g.topic.key], reach[m.key]) })
			if i < 0 {
				g := *c
				g.Fields, g.where, g.topic = nil, nil, &topic{key: m.key, own: c.topic.own}
				g.kind, g.Summary = sameRoute(eval.ParseField(m.field).Group)
				for _, holder := range holders[m.key] {
					g.merge(holder)
				}
				i, groups = len(groups)-start, append(groups, &g)
			}
			g := groups[start+i]
			r.byKey[m.key], g.Fields, g.topic.marks = g, append(g.Fields, m.field), append(g.topic.marks, m)
		}
	}
	slices.SortStableFunc(groups, func(a, b *Change) int { return cmp.Compare(len(b.topic.routes), len(a.topic.routes)) })
	return groups
}

// closestTopic gives the change for the same routes, that for the narrowest of a request's marks, or that for its oddity.
func (r *Result) closestTopic(c *Change) (closest *Change) {
	for _, m := range c.topic.marks {
		if g := r.byKey[m.key]; g != nil && (closest == nil || len(g.topic.routes) < len(closest.topic.routes)) {
			closest = g
		}
	}
	return cmp.Or(closest, r.byKey[fmt.Sprint(c.topic.anyCase, !c.topic.byCase)], r.byKey[c.oddKey()], r.byKey[c.topic.key])
}
