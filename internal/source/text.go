package source

// A Text is the content of a file that may have been made from others, such as a key of a ConfigMap,
// with the place that a person would edit for each of its lines.
type Text struct {
	Data string
	// Start is where the first line comes from. Unless Lines says otherwise, the others follow it, in the
	// same column. A column of 0 says that the line is not in the source as it is here.
	Start Pos
	// Lines, if not empty, is where each line comes from. Its last entry stands for any further lines.
	Lines []Pos
}

// FileText gives the Text of a file as it is in the tree.
func FileText(name string, data []byte) Text {
	return Text{Data: string(data), Start: Pos{File: name, Line: 1, Column: 1}}
}

// Locate gives the origin of a line and column of the text. Both count from 1; the column may be 0.
func (t Text) Locate(line, column int) Pos {
	pos := t.Start
	if line = max(line, 1); len(t.Lines) > 0 {
		pos = t.Lines[min(line, len(t.Lines))-1]
	} else if pos.Line > 0 {
		pos.Line += line - 1
	}
	if pos.Column == 0 || column == 0 {
		pos.Column = 0
	} else {
		pos.Column += column - 1
	}
	return pos
}
