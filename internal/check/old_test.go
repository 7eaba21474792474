package check

import (
	"slices"
	"testing"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/source"
)

func TestAFindingThatMovedIsNotNew(t *testing.T) {
	at := func(file string, line int, text, message string) Finding {
		f := Finding{Finding: finding.Finding{Rule: "r", Message: message, Pos: source.Pos{File: file, Line: line}}, Text: text}
		f.Place = placeOf(f)
		return f
	}
	olds := []Finding{at("a.conf", 5, "root /a;", "duplicate; the first is at a.conf:2")}
	for _, tt := range []struct {
		name string
		news []Finding
		want []int
	}{
		{"its lines shift", []Finding{at("a.conf", 7, "  root /a;", "duplicate; the first is at a.conf:4")}, nil},
		{"its file is renamed", []Finding{at("b.conf", 5, "root /a;", "duplicate; the first is at b.conf:2")}, nil},
		{"a twin above it is new", []Finding{at("a.conf", 3, "root /b;", olds[0].Message), at("a.conf", 6, "root /a;", olds[0].Message)}, []int{3}},
		{"another fault on its line is new", []Finding{at("a.conf", 5, "root /a;", "not allowed here")}, []int{5}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var lines []int
			for _, f := range Subtract(tt.news, olds) {
				lines = append(lines, f.Line)
			}
			if !slices.Equal(lines, tt.want) {
				t.Errorf("new on lines %v, want %v", lines, tt.want)
			}
		})
	}
}
