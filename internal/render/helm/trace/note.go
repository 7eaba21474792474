package trace

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"text/template/parse"

	"github.com/ngxproof/ngxproof/internal/render/helm/gotpl"
	"github.com/ngxproof/ngxproof/internal/render/helm/values"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A Kind is a kind of Note.
type Kind int

// The kinds that stay with a line of output, since their harm depends on where it ends up.
const (
	// Joined: a trim marker put Text on one line with Before.
	Joined Kind = iota
	// Absent: an action printed nothing for the key Text, which the map Value lacks.
	Absent
	// Garbled: an action printed Text, which is how fmt starts to show nil or a wrong verb.
	Garbled
	// Collection: an action printed Value, a list or a map, in Go's notation, as Text.
	Collection
)

// The kinds in Tracer.Notes.
const (
	// Swallowed: default put Text in the place of Value, which is false or 0.
	Swallowed Kind = iota + Collection + 1
	// Truthy: a condition took Value, a string such as "false", for true.
	Truthy
	// Zeroed: int, or the like, printed 0 for Value, a string that is no whole number.
	Zeroed
	// NoFile: .Files gave nothing to print for the name Text.
	NoFile
)

// A Note is something that a template did at a place, and that may be a mistake.
type Note struct {
	Kind         Kind
	At           source.Pos
	Value        *values.Value
	Before, Text string
}

// doubts gives the notes on an action that has ended.
func (f *frame) doubts(result any) []Note {
	var notes []Note
	s := f.site
	for _, in := range f.inputs {
		if in.value == nil {
			continue
		}
		if text, ok := in.data.(string); ok && strings.EqualFold(text, "false") && s.role == testing && s.onlyCalls("not", "and", "or") {
			notes = append(notes, Note{Kind: Truthy, At: s.at, Value: in.value})
		}
		if text, ok := in.data.(string); ok && len(f.inputs) == 1 && s.role == printing && s.calls("int", "int64", "atoi") &&
			s.onlyCalls("int", "int64", "atoi", "quote", "default") && strings.ContainsAny(text, "123456789") && strings.Trim(fmt.Sprint(result), `"`) == "0" {
			notes = append(notes, Note{Kind: Zeroed, At: s.at, Value: in.value})
		}
		if in.fallback != nil && (in.data == false || in.data == 0.0 || in.data == int64(0)) && !meansZero(in.fallback) && (len(f.inputs) == 1 || !s.calls("ternary")) {
			notes = append(notes, Note{Kind: Swallowed, At: s.at, Value: in.value, Text: in.fallback.String()})
		}
	}
	if text, ok := result.(string); ok && f.emptyFile && s.fileName != "" && s.role == printing && !s.calls("default", "coalesce", "or") &&
		strings.Trim(text, " \n\"'") == "" {
		notes = append(notes, Note{Kind: NoFile, At: s.at, Text: s.fileName})
	}
	return notes
}

func (s *site) onlyCalls(functions ...string) bool {
	for _, name := range s.functions {
		if !slices.Contains(functions, name) {
			return false
		}
	}
	return true
}

// meansZero reports whether a constant says the same as false or 0.
func meansZero(constant parse.Node) bool {
	text := strings.ToLower(strings.Trim(constant.String(), "\"`"))
	return slices.Contains([]string{"", "0", "0.0", "0s", "0%", "false", "off", "no", "none", "disabled"}, text)
}

var garbled = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`%![a-z]?\((<nil>\)|\w+)|<nil>`) })

// misprints gives the notes on the result of an action.
func (f *frame) misprints(result any) []Note {
	s := f.site
	if text, ok := result.(string); ok && s.file.Standing == gotpl.Own && s.calls("printf", "print", "toString") {
		mark := garbled().FindString(Reveal(text))
		if mark != "" && !slices.ContainsFunc(f.printed, func(l Line) bool { return strings.Contains(l.Text, mark) }) {
			return []Note{{Kind: Garbled, At: s.at, Text: mark}}
		}
	}
	if s.file.Standing != gotpl.Own || s.role != printing || len(f.inputs) != 1 ||
		!s.onlyCalls("quote", "squote", "indent", "nindent", "toString") {
		return nil
	}
	in := f.inputs[0]
	if in.lacking != nil {
		return []Note{{Kind: Absent, At: s.at, Value: in.lacking, Text: in.keys[len(in.keys)-1]}}
	} else if in.value != nil && len(in.value.Children) > 0 && result != nil {
		return []Note{{Kind: Collection, At: s.at, Value: in.value, Text: fmt.Sprint(in.data)}}
	}
	return nil
}
