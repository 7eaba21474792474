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
	case strings.Contains(y.Value, "\n"):
		return start, r.placeFlow(y)
	}
	return start, nil
}

// line gives a line of the source, counting from 1.
func (r *reader) line(number int) string {
	if r.lines == nil {
		r.lines = strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(r.text.Data), "\n")
	}
	if number > len(r.lines) {
		return ""
	}
	return r.lines[number-1]
}

// header gives the line of a block's "|" or ">". The library gives that of its anchor or tag, which may be above.
func (r *reader) header(y *yaml.Node) int {
	if (y.Anchor != "" || y.Style&yaml.TaggedStyle != 0) && !strings.ContainsAny(r.line(y.Line), "|>") {
		return y.Line + 1
	}
	return y.Line
}

// placeLiteral handles "|", whose lines are those of the source less one indent.
func (r *reader) placeLiteral(y *yaml.Node) (start source.Pos, lines []source.Pos) {
	first, column := r.header(y)+1, 0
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
	number, left := r.header(y), 0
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

// maxFlowMargin is how much more than a string its first line may hold. Past that the line is a whole
// document of JSON, and to search it for each string would be quadratic.
const maxFlowMargin = 1 << 10

// placeFlow handles a plain or quoted string that is wrapped, as kubectl prints a file with trailing
// spaces. A line of it starts after each blank line, and after each \n between double quotes.
func (r *reader) placeFlow(y *yaml.Node) (lines []source.Pos) {
	if len(r.line(y.Line)) > 2*len(y.Value)+maxFlowMargin {
		return nil
	}
	starts, count := []int{y.Line}, strings.Count(strings.TrimSuffix(y.Value, "\n"), "\n")+1
	for number := y.Line; len(starts) < count && number <= len(r.lines); number++ {
		line := strings.TrimRight(r.line(number), " \t")
		if runes := []rune(line); number == y.Line {
			line = string(runes[min(y.Column-1, len(runes)):])
		} else if line == "" {
			starts = append(starts, number+1)
		}
		if y.Style&yaml.DoubleQuotedStyle != 0 {
			for _, piece := range strings.Split(strings.ReplaceAll(line, `\\`, "x"), `\n`)[1:] {
				starts = append(starts, number)
				if (piece == "" || piece == `\`) && strings.HasSuffix(line, `\n`+piece) {
					starts[len(starts)-1]++
				}
			}
		}
	}
	if starts = starts[:min(count, len(starts))]; starts[len(starts)-1] == y.Line {
		return nil
	}
	for _, number := range starts {
		lines = append(lines, r.text.Locate(number, 0))
	}
	return lines
}
