package source

import (
	"cmp"
	"strconv"
)

// A Pos is the place that a person would edit. File is slash-separated and relative to the path
// that the user gave. Line and Column count from 1; zero means that they are not known.
type Pos struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column,omitempty"`
}

// String gives "file:line", or just the file when there is no line.
func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

// WholeLine gives the place without its column.
func (p Pos) WholeLine() Pos { return Pos{File: p.File, Line: p.Line} }

// Compare orders positions by file, line and column.
func (p Pos) Compare(q Pos) int {
	return cmp.Or(cmp.Compare(p.File, q.File), cmp.Compare(p.Line, q.Line), cmp.Compare(p.Column, q.Column))
}

// An Error is a fault in a file that keeps it from being used.
type Error struct {
	Pos     Pos
	Message string
}

func (e *Error) Error() string { return e.Pos.String() + ": " + e.Message }
