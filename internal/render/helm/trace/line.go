package trace

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/render/helm/gotpl"
	"github.com/ngxproof/ngxproof/internal/render/helm/values"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A Line is a line of output, or the part of one that a site printed.
type Line struct {
	Text string
	// At is the line to edit. It has a column if the text is there as it is here.
	At source.Pos
	// Via is the outermost action that printed the line, if it starts with what an action printed.
	Via *Action
	// Values are those that show in it.
	Values []*values.Value
	Notes  []Note

	rank rank
}

// An Action is one printing by an action.
type Action struct {
	At source.Pos
	// Own says that it is in one of the repository's own charts, and Indents that it calls indent or nindent.
	Own, Indents bool
	// Guarded says that it is the first thing in an if, with or range.
	Guarded bool
}

// FromValue reports whether the line is in a values file as a whole, with no text of a template around it.
func (l Line) FromValue() bool { return l.rank == given && len(l.Values) > 0 }

// A rank orders the parts of a line: the first of the highest rank gives the line its origin.
type rank int

const (
	blank rank = iota
	// foreign comes from a packaged chart, and has only the line of the dependency.
	foreign
	// computed has only the line of the action.
	computed
	// given comes from a values file.
	given
	literal
)

// A frame collects what is printed by a template, or by the helpers that an action includes.
type frame struct {
	// site is nil for a template.
	site   *site
	inputs []input
	// emptyFile says that .Files gave the action nothing.
	emptyFile bool

	// printed ends with the line that is still open, whose text is in open.
	printed []Line
	open    []byte
	joints  []joint
}

// A joint is a place in the open line where a trim marker took a line break.
type joint struct {
	offset int
	at     source.Pos
}

// print adds what a site printed. The first of its lines continues the open one.
func (f *frame) print(s *site, lines []Line) {
	var via *Action
	if s.role == printing {
		via = &Action{At: s.at, Guarded: s.guarded, Own: s.file.Standing == gotpl.Own, Indents: s.calls("indent", "nindent")}
	}
	for i, part := range lines {
		if i > 0 || len(f.printed) == 0 {
			f.finish()
			f.printed, f.open = append(f.printed, Line{}), f.open[:0]
		}
		if part.Via = via; strings.TrimSpace(part.Text) == "" {
			part.rank = blank
		}
		line := &f.printed[len(f.printed)-1]
		if i == 0 && s.opens && part.rank > blank && line.rank > blank {
			f.joints = append(f.joints, joint{len(f.open), s.seam})
		}
		line.extend(part, len(f.open) == 0)
		f.open = append(f.open, part.Text...)
	}
}

func (l *Line) extend(part Line, first bool) {
	if l.rank == blank {
		l.Via = part.Via
	}
	if first || part.rank > l.rank {
		l.At, l.rank = part.At, part.rank
	}
	if !first && part.rank > blank {
		l.At.Column = 0
	}
	l.Values, l.Notes = append(l.Values, part.Values...), append(l.Notes, part.Notes...)
}

// finish completes the open line, and gives all the lines.
func (f *frame) finish() []Line {
	if len(f.printed) > 0 {
		line := &f.printed[len(f.printed)-1]
		line.Text = string(f.open)
		for _, j := range f.joints {
			line.Notes = append(line.Notes, Note{Kind: Joined, At: j.at, Before: line.Text[:j.offset], Text: line.Text[j.offset:]})
		}
		f.joints = nil
	}
	return f.printed
}

// moved gives the line as it is after indent, quote or the like has changed its text.
func (l Line) moved(text string) Line {
	if l.At.Column > 0 && strings.TrimSpace(text) == strings.TrimSpace(l.Text) {
		l.At.Column = max(l.At.Column+Indent(l.Text)-Indent(text), 0)
	} else {
		l.At.Column = 0
	}
	l.Text, l.Values, l.Notes = text, slices.Clip(l.Values), slices.Clip(l.Notes)
	return l
}

// Indent counts the spaces that a line starts with.
func Indent(text string) int { return len(text) - len(strings.TrimLeft(text, " ")) }

func fileLines(f *gotpl.File) []Line {
	if f.Standing == gotpl.Packaged {
		return textLines(f.Text, foreign)
	}
	return textLines(f.Text, literal)
}

func textLines(text source.Text, rank rank) []Line {
	var lines []Line
	for line := range strings.SplitSeq(text.Data, "\n") {
		lines = append(lines, Line{Text: line, At: text.Locate(len(lines)+1, 1), rank: rank})
	}
	return lines
}
