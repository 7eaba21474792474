package container

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A placeholder is $NAME or ${NAME} in a text.
type placeholder struct {
	name       string
	start, end int
	// operator says that something such as ":-default" follows the name, so that envsubst leaves it alone.
	operator bool
}

// nextPlaceholder finds the first placeholder from an offset on, as gettext's envsubst does.
func nextPlaceholder(line string, from int) (placeholder, bool) {
	for {
		i := strings.IndexByte(line[from:], '$')
		if i < 0 {
			return placeholder{}, false
		}
		p := placeholder{start: from + i}
		rest, braced := strings.CutPrefix(line[p.start+1:], "{")
		p.name = rest[:arg.NameLen(rest)]
		rest = rest[len(p.name):]
		p.end = len(line) - len(rest)
		switch {
		case p.name == "" || p.name[0] <= '9':
		case !braced:
			return p, true
		case strings.HasPrefix(rest, "}"):
			p.end++
			return p, true
		case rest != "" && strings.IndexByte(":-=?+", rest[0]) >= 0:
			p.operator = true
			return p, true
		}
		from = p.start + 1
	}
}

// A filler decides what becomes of a placeholder. It completes the use, and reports whether to put in its value.
type filler func(u *use) bool

// substitute gives a text with its placeholders filled, and the uses of those outside comments. It gives up
// if the text grows past maxText.
func substitute(text source.Text, fill filler) (_ source.Text, uses []use, ok bool) {
	var out textBuilder
	number := 0
	for line := range strings.Lines(text.Data) {
		number++
		origin, done := text.Locate(number, 1), 0
		var reader lineReader
		for p, found := nextPlaceholder(line, 0); found; p, found = nextPlaceholder(line, p.end) {
			u := use{name: p.name, written: line[p.start:p.end], at: text.Locate(number, p.start+1), operator: p.operator}
			reader.advance(line[:p.start])
			u.directive = reader.directive
			if !p.operator && fill(&u) {
				out.add(line[done:p.start]+u.value.text, origin)
				done = p.end
			} else {
				u.left = true
			}
			// Most are nginx's own variables, which stay as they should.
			ordinary := u.left && !u.operator && line[p.start+1] != '{' && isNginxVariable(u.name)
			if !ordinary && (!reader.inComment || u.value.secret) {
				uses = append(uses, u)
			}
			if out.data.Len() > maxText {
				return text, nil, false
			}
		}
		out.add(line[done:], origin)
	}
	return out.text(), uses, true
}

// Substitute fills in the variables that are given, as the official image does in a template.
func Substitute(text string, variables []Variable) string {
	values := map[string]string{}
	for _, v := range variables {
		values[v.Name] = v.Text
	}
	filled, _, _ := substitute(source.Text{Data: text}, func(u *use) (set bool) {
		u.value.text, set = values[u.name]
		return set
	})
	return filled.Data
}

// A lineReader follows one line of nginx config far enough to tell where a placeholder stands.
type lineReader struct {
	// directive is the first word of the statement, or empty if that has not ended yet.
	directive string
	inComment bool

	offset, wordStart int
	inWord            bool
	quote             byte
}

// advance reads on to the end of start, which is the start of the line.
func (r *lineReader) advance(start string) {
	for ; r.offset < len(start) && !r.inComment; r.offset++ {
		switch c := start[r.offset]; {
		case c == '\\':
			r.offset++
		case r.quote != 0:
			if c == r.quote {
				r.quote = 0
			}
		case c == ';' || c == '{' && !strings.HasSuffix(start[:r.offset], "$"):
			r.directive, r.inWord = "", false
		case c == ' ' || c == '\t':
			if r.inWord && r.directive == "" {
				r.directive = start[r.wordStart:r.offset]
			}
			r.inWord = false
		case r.inWord:
		case c == '#':
			r.inComment = true
		case c == '"' || c == '\'':
			r.quote = c
		case c != '}':
			r.inWord, r.wordStart = true, r.offset
		}
	}
}

// envsubst follows the program. Without an argument it replaces every placeholder, and with one those that
// the argument names. A variable that is not set becomes empty.
func (c *call) envsubst() status {
	var listed map[string]bool
	switch operands := c.args[1:]; {
	case len(operands) > 1, len(operands) == 1 && strings.HasPrefix(operands[0].text, "-"):
		return c.passOn(unfollowed(c.pos, "the options of envsubst are not followed"))
	case len(operands) == 1 && operands[0].listing() != nil:
		c.print(c.render(c.input(), c.fillListed(operands[0].listing(), operands[0].unknown())))
		return succeeded
	case len(operands) == 1 && operands[0].unknown() != nil:
		return c.passOn(unfollowed(c.pos, "which variables envsubst is told to fill is not known"))
	case len(operands) == 1:
		listed = listedNames(operands[0].text)
	}
	c.print(c.render(c.input(), func(u *use) bool {
		if u.tool = bareEnvsubst; listed != nil {
			u.tool = listedEnvsubst
			u.expandedList = slices.ContainsFunc(c.args[1].uses, func(inList use) bool { return inList.name == u.name })
		}
		c.meet(u)
		return listed == nil || listed[u.name]
	}))
	return succeeded
}

// listedNames gives the variables that the argument of envsubst names.
func listedNames(list string) map[string]bool {
	listed := map[string]bool{}
	for p, found := nextPlaceholder(list, 0); found; p, found = nextPlaceholder(list, p.end) {
		listed[p.name] = listed[p.name] || !p.operator
	}
	return listed
}

// render passes a content through envsubst.
func (c *call) render(in content, fill filler) content {
	isStandIn := in.standIns()
	text, uses, ok := substitute(in.Text, func(u *use) bool {
		u.by = c.pos
		return !isStandIn(*u) && fill(u)
	})
	if c.m.work += len(text.Data) / bytesPerStep; !ok {
		return unknownContent(unfollowed(c.pos, "what envsubst writes here is too large to follow"))
	}
	out := in
	out.Text, out.rendered, out.stock, out.uses = text, true, false, nil
	for _, u := range in.uses {
		if !u.left { // What an earlier run left, this one has met again.
			out.uses = append(out.uses, u)
		}
	}
	for _, u := range slices.DeleteFunc(uses, isStandIn) {
		u.environment = c.vars
		if out.uses = append(out.uses, u); !u.left {
			out.uses = append(out.uses, u.value.inherited(u.at)...)
		}
	}
	return out
}
