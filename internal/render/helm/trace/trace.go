// Package trace finds where each line of a chart's output comes from.
//
// It rewrites the templates so that they print the same, but tell a Tracer of each piece of text and of
// each action, with the data that the action reads. Nothing is added to the output, so checksums, trunc
// and fromYaml see what they always see. The lines that an action prints are then aligned with those that
// went into it: the text of the helpers it included, of values, and of files.
package trace

import (
	"iter"
	"slices"
	"strings"
	"text/template"

	"github.com/ngxproof/ngxproof/internal/render/helm/gotpl"
	"github.com/ngxproof/ngxproof/internal/render/helm/values"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A Tracer follows one render.
type Tracer struct {
	// Notes are what the templates of the repository's own charts did that deserves a look.
	Notes []Note

	sites []*site
	// outputs has the lines of each template, by Helm's name for it, and current is the one being rendered.
	outputs map[string]*frame
	current string
	// stack has the template, and then each action that has begun and not ended.
	stack []*frame
	// looping is a range that has its subject, and has done nothing with it yet.
	looping *frame
	memory
	// files has the charts' other files by their content, and read those that a template took.
	files map[string]*gotpl.File
	read  map[string]bool
	// rewritten has the strings that tpl was given.
	rewritten map[tplKey]string
	outlined  int
}

type tplKey struct {
	text string
	at   source.Pos
}

// New gives a Tracer for a render with some values. The files are those that .Files offers.
func New(root *values.Value, files []*gotpl.File) *Tracer {
	t := &Tracer{
		outputs: map[string]*frame{}, memory: newMemory(root),
		files: map[string]*gotpl.File{}, read: map[string]bool{}, rewritten: map[tplKey]string{},
	}
	for _, f := range files {
		t.files[f.Text.Data] = f
	}
	return t
}

// Funcs gives the functions that rewritten templates call.
func (t *Tracer) Funcs() template.FuncMap {
	return template.FuncMap{
		"traceFile": t.file, "traceText": t.text, "traceBegin": t.begin, "traceEnd": t.end,
		"traceNext": t.next, "traceRead": t.readFile, "traceTpl": t.tpl,
	}
}

// Lines gives the lines that a template printed.
func (t *Tracer) Lines(name string) []Line {
	if f := t.outputs[name]; f != nil {
		return f.finish()
	}
	return nil
}

// Origins gives the lines of a string that the render handled whole, such as a file that it quoted or
// encoded, or nil.
func (t *Tracer) Origins(text string) []Line {
	if f := t.files[text]; f != nil && t.read[text] {
		return fileLines(f)
	}
	return t.recall(text, "").lines()
}

// A Place is an action that is running.
type Place struct {
	// Template is Helm's name for the template being rendered.
	Template string
	// At is the innermost action that has a line to edit, and Own says that it is the repository's own.
	At  source.Pos
	Own bool
	// Code is the source line of the innermost action.
	Code string
}

// Running gives the action that is running, or that was when the render failed.
func (t *Tracer) Running() Place {
	p := Place{Template: t.current}
	for _, f := range append(slices.Clip(t.stack), t.looping) {
		if f != nil && f.site != nil {
			s := f.site
			if p.Code = s.code; s.file.Standing != gotpl.Packaged || p.At.File == "" {
				p.At, p.Own = s.at, s.file.Standing == gotpl.Own
			}
		}
	}
	return p
}

// Texts gives each line of plain text in the repository's own templates, and whether it was printed.
func (t *Tracer) Texts() iter.Seq2[Line, bool] {
	return func(yield func(Line, bool) bool) {
		for _, s := range t.sites {
			if s.role != plainText || s.file.Standing != gotpl.Own || s.file.Name == tplName {
				continue
			}
			for _, line := range s.lines() {
				if !yield(line, s.ran) {
					return
				}
			}
		}
	}
}

// Read reports whether a template took a file.
func (t *Tracer) Read(f *gotpl.File) bool { return t.read[f.Text.Data] }

func (t *Tracer) top() *frame { return t.stack[len(t.stack)-1] }

// file starts a template, unless another has included it.
func (t *Tracer) file(name string) string {
	if len(t.stack) <= 1 {
		t.current, t.outputs[name] = name, new(frame)
		t.stack = []*frame{t.outputs[name]}
	}
	return ""
}

func (t *Tracer) text(id int) string {
	s := t.sites[id]
	s.ran, t.looping = true, nil
	t.top().print(s, s.lines())
	return s.text
}

func (t *Tracer) begin(id int, roots ...any) int {
	f := &frame{site: t.sites[id]}
	for _, r := range f.site.reads {
		f.inputs = append(f.inputs, t.follow(roots[r.root], r))
	}
	t.stack, t.looping = append(t.stack, f), nil
	return id
}

func (t *Tracer) end(_ int, result any) any {
	f := t.top()
	t.stack, t.looping = t.stack[:len(t.stack)-1], nil
	if f.site.file.Standing == gotpl.Own {
		t.Notes = append(t.Notes, f.doubts(result)...)
	}
	if f.site.calls("fromYaml", "fromYamlArray") {
		t.keepParsed(f)
	}
	switch text, isText := result.(string); {
	case f.site.role == printing:
		t.top().print(f.site, t.explain(f, result))
	case f.site.role == ranging:
		f.site.items, t.looping = t.itemsOf(f, result), f
	case f.site.role == binding && isText && text != "" && !f.site.bare:
		t.made[text] = t.explain(f, result)
	}
	return result
}

// next starts a round of a range.
func (t *Tracer) next(id int) string {
	if s := t.sites[id]; len(s.items) > 0 {
		t.touch(s.items[0])
		s.items = s.items[1:]
	}
	return ""
}

// readFile takes what a method of .Files gives.
func (t *Tracer) readFile(result any) any {
	for _, text := range contents(result) {
		if f := t.files[text]; f != nil && text != "" {
			t.read[text], t.made[text] = true, fileLines(f)
			t.top().inputs = append(t.top().inputs, input{data: text, made: t.made[text]})
			if lines, split := result.([]string); split {
				for i := range lines {
					t.made[lines[i]] = t.made[text][i : i+1]
				}
			}
		} else if text == "" {
			t.top().emptyFile = true
		}
	}
	return result
}

// tplName names the strings that tpl is given.
const tplName = "tpl"

// tpl rewrites a string on its way to tpl.
func (t *Tracer) tpl(text string) string {
	if !strings.Contains(text, "{{") {
		return text
	}
	f := t.top()
	file := &gotpl.File{Name: tplName, Text: source.Text{Data: text}}
	for _, line := range t.explain(f, text) {
		if file.Text.Lines = append(file.Text.Lines, line.At); line.rank > foreign {
			file.Standing = gotpl.Own
		}
	}
	f.printed = nil // What made the string is not what tpl prints.
	key := tplKey{text, file.Text.Lines[0]}
	if _, done := t.rewritten[key]; !done {
		t.rewritten[key] = t.Rewrite(file)
	}
	return t.rewritten[key]
}
