package explore

import "github.com/ngxproof/ngxproof/internal/nginx/term"

func (c *Class) withJoinedCaptures(a, b term.Value) (term.Value, term.Value) {
	return c.joined(a), c.joined(b)
}

// joined makes one capture of "$1/$2" where the regex has "(…)/(…)", at any depth.
func (c *Class) joined(v term.Value) term.Value {
	var parts []term.Part
	for _, p := range v.Parts() {
		if call, ok := p.Atom.(*term.Call); ok && call.Func != opaque {
			parts = append(parts, call.Rebuild(c.joined).Parts()...)
		} else {
			parts = append(parts, p)
		}
		for _, n := range []int{2, 3} { // without and with text between
			if start := len(parts) - n; start >= 0 {
				if whole := c.join(parts[start:]); whole != nil {
					parts = append(parts[:start], term.Part{Atom: whole})
					break
				}
			}
		}
	}
	return term.FromParts(parts)
}

// join gives the one atom that two captures and any text between them are, or nil.
func (c *Class) join(parts []term.Part) term.Atom {
	first, last, between := parts[0].Atom, parts[len(parts)-1].Atom, ""
	if len(parts) == 3 {
		if between = parts[1].Text; between == "" {
			return nil
		}
	}
	// Escaping each on its own is escaping the whole, if the text between needs none.
	if x, ok := first.(*term.Call); ok {
		y, ok := last.(*term.Call)
		if !ok || x.Func != y.Func || !x.Func.IsBytewise() || x.Func.Apply(between) != between {
			return nil
		}
		if inner := term.Concat(x.Arg, term.Text(between), y.Arg).Parts(); len(inner) == len(parts) {
			if whole := c.join(inner); whole != nil {
				return x.Func.Call(term.Of(whole)).Atom()
			}
		}
		return nil
	}
	x, okX := first.(*term.Capture)
	y, okY := last.(*term.Capture)
	if !okX || !okY || !x.Regex.Extends(y.Regex) || !x.Subject.Identical(y.Subject) {
		return nil
	}
	re := x.Regex.Joined(x.Group, between, y.Group)
	if re == nil {
		return nil
	}
	if matching, err := c.space.Matching(x.Regex); err != nil || !c.Always(x.Subject, matching) {
		return nil
	}
	return term.Group(re, re.Groups(), x.Subject).Atom()
}
