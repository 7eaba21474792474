package kube

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ngxproof/ngxproof/internal/source"
)

// place says where the lines of a string are. A string that is one line in the source needs no more than
// the place of its key.
func (r *reader) place(y *yaml.Node) (start source.Pos, lines []source.Pos) {
	switch {
	case y.Style&yaml.LiteralStyle != 0:
		return r.placeLiteral(y)
	case y.Style&yaml.FoldedStyle != 0:
		return start, r.placeFolded(y)
	}
	return start, nil
}

// line gives a line of the source, counting from 1.
func (r *reader) line(number int) string {
	if r.lines == nil {
		r.lines = strings.Split(r.text.Data, "\n")
	}
	if number > len(r.lines) {
		return ""
	}
	return strings.TrimSuffix(r.lines[number-1], "\r")
}

// placeLiteral handles "|", whose lines are those of the source less one indent.
func (r *reader) placeLiteral(y *yaml.Node) (start source.Pos, lines []source.Pos) {
	first, column := y.Line+1, 0
	values := strings.Split(strings.TrimSuffix(y.Value, "\n"), "\n")
	for i, value := range values {
		if indent, ok := strings.CutSuffix(r.line(first+i), value); ok && value != "" {
			column = len(indent) + 1
			break
		}
	}
	if r.text.Lines == nil {
		return r.text.Locate(first, column), nil
	}
	for i := range values {
		lines = append(lines, r.text.Locate(first+i, column))
	}
	return start, lines
}

// placeFolded handles ">", which joins lines. It counts words, since folding changes only white space.
func (r *reader) placeFolded(y *yaml.Node) (lines []source.Pos) {
	r.line(1)
	number, left := y.Line, 0
	take := func() {
		for left == 0 && number < len(r.lines) {
			number++
			left = len(strings.Fields(r.line(number)))
		}
		left = max(left-1, 0)
	}
	for value := range strings.Lines(y.Value) {
		at := number
		for i := range strings.Fields(value) {
			if take(); i == 0 {
				at = number
			}
		}
		lines = append(lines, r.text.Locate(at, 0))
	}
	return lines
}
