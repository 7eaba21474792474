package container

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/likeness"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A content is what a file or a pipe holds, with all that went into it.
type content struct {
	source.Text
	// unknown says that Text is not it.
	unknown bool
	// doubt, if not nil, is why it is unknown or may differ from Text.
	doubt *doubt
	// stock says that it is wholly the image's, and secret that some of it comes from a secret file.
	stock, secret bool
	// from holds the files that it was made of, and uses the variables that were met in making it.
	from []*input
	uses []use
	// rendered says that it has been through envsubst.
	rendered bool
}

// An input is a file that the Spec supplies.
type input struct {
	Input
	// step is the step of a build that copies it.
	step source.Pos
	// opened says that a command has read it.
	opened bool
	// shape is the scope of its directives, once it is needed.
	shape *syntax.Scope
}

// scope tells which block the file is for, if it is nginx config or a template of it.
func (in *input) scope() syntax.Scope {
	if in.shape == nil {
		in.shape = new(syntax.ScopeUnknown)
		if !in.File.Unknown {
			*in.shape = scopeOf(in.File.Data)
		}
	}
	return *in.shape
}

// scopeOf tells which block a text is for, if it starts as nginx config does.
func scopeOf(text string) syntax.Scope {
	const head = 16 << 10
	word, _ := syntax.FirstWord([]byte(text[:min(len(text), head)]))
	if !likeness.IsDirective(word) && !strings.HasPrefix(word, "$") {
		return syntax.ScopeUnknown
	}
	directives, _ := syntax.Parse("", []byte(text)) // A text with faults still shows its shape.
	if scope := syntax.ScopeOf(directives); scope != syntax.ScopeUnknown || strings.HasPrefix(word, "$") || !strings.Contains(text, ";") {
		return scope
	}
	return syntax.ScopeLocation
}

// textAt gives a text all of whose lines come from one place.
func textAt(data string, at source.Pos) source.Text {
	at.Column = 0
	return source.Text{Data: data, Start: at, Lines: []source.Pos{at}}
}

func unknownContent(why *doubt) content { return content{unknown: true, doubt: why} }

// isUntouched reports whether it is a file of the image that nothing has edited, and so still has one origin.
func (c content) isUntouched() bool { return c.stock && len(c.Lines) == 1 }

// standIns gives a test for the placeholders that stand for unknown values in it, and so are not the user's.
func (c content) standIns() func(use) bool {
	names := map[string]bool{commandOutput: true}
	for _, u := range c.uses {
		if u.value.doubt != nil && !u.left {
			names[standIn(u.name)] = true
		}
	}
	return func(u use) bool { return names[u.written] }
}

// then gives c followed by next.
func (c content) then(next content) content {
	var b textBuilder
	b.copy(c.Text)
	b.copy(next.Text)
	why := cmp.Or(c.doubt, next.doubt)
	if why != nil && why.listing != nil {
		why = unfollowed(why.at, "%s", why.reason) // The listing is no longer all of it.
	}
	return content{
		Text: b.text(), unknown: c.unknown || next.unknown, doubt: why, secret: c.secret || next.secret,
		from: slices.Concat(c.from, next.from), uses: slices.Concat(c.uses, next.uses), rendered: c.rendered || next.rendered,
	}
}

// A textBuilder joins pieces of text. A line comes from where its first piece does.
type textBuilder struct {
	data  strings.Builder
	lines []source.Pos
	// inLine says that the last line has no end yet.
	inLine bool
}

// add appends text that comes from the place at, however many lines it has.
func (b *textBuilder) add(text string, at source.Pos) {
	for line := range strings.Lines(text) {
		if !b.inLine {
			b.lines = append(b.lines, at)
		}
		b.data.WriteString(line)
		b.inLine = !strings.HasSuffix(line, "\n")
		at.Column = 0
	}
}

func (b *textBuilder) copy(text source.Text) {
	number := 0
	for line := range strings.Lines(text.Data) {
		number++
		b.add(line, text.Locate(number, 1))
	}
}

func (b *textBuilder) text() source.Text {
	text := source.Text{Data: b.data.String(), Lines: b.lines}
	if len(b.lines) > 0 {
		text.Start = b.lines[0]
	}
	return text
}
