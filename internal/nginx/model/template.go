package model

import (
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/strset/pcre"
)

// A Template is an argument in which nginx expands variables. Their names are in lower case.
type Template struct {
	Pieces []arg.Piece
	At     *syntax.Directive // nil for a default
}

func literal(text string) Template { return Template{Pieces: []arg.Piece{{Text: text}}} }

// Const gives the text of a template that has no variable or capture.
func (t Template) Const() (string, bool) {
	prefix := t.Prefix()
	return prefix, len(t.Pieces) == 0 || len(t.Pieces) == 1 && isText(t.Pieces[0])
}

// Prefix gives the text before the first variable or capture.
func (t Template) Prefix() string {
	if len(t.Pieces) == 0 {
		return ""
	}
	return t.Pieces[0].Text
}

func isText(p arg.Piece) bool { return p.Variable == "" && p.Group == 0 }

// template parses an argument of d. A placeholder becomes text, as it would be once filled in.
func (b *builder) template(d *syntax.Directive, s string) Template {
	t := Template{At: d}
	pieces, err := arg.ParseTemplate(s)
	if err != nil {
		pieces = []arg.Piece{{Text: s}}
		b.placeholders[d] = newDoubt(Opaque, d, d.Name+" cannot be read: "+err.Error())
	}
	for _, p := range pieces {
		if b.isPlaceholder(p.Variable) {
			p = arg.Piece{Text: "${" + p.Variable + "}"}
			b.placeholders[d] = newDoubt(placeholderKind(d), d, p.Text+" is not filled in")
		}
		p.Variable = strings.ToLower(p.Variable)
		b.noteRead(p.Variable)
		if p.Group > 0 && !b.afterMatch && d.Name != "rewrite" && !strings.HasPrefix(d.Name, "~") {
			b.ReadsOldCaptures = true
		}
		if n := len(t.Pieces); n > 0 && isText(p) && isText(t.Pieces[n-1]) {
			t.Pieces[n-1].Text += p.Text
		} else {
			t.Pieces = append(t.Pieces, p)
		}
	}
	return t
}

// placeholderKind tells a placeholder that only ends up in the outcome from one that may steer the request.
func placeholderKind(d *syntax.Directive) DoubtKind {
	for _, end := range []string{"_pass", "_header", "_param", "return", "root", "alias"} {
		if strings.HasSuffix(d.Name, end) {
			return Placeholder
		}
	}
	return Missing
}

func (b *builder) noteRead(variable string) {
	b.ReadsSNI = b.ReadsSNI || variable == "ssl_server_name"
	if name, ok := strings.CutPrefix(variable, "http_"); ok {
		b.noteRequestHeader(HeaderOf(name))
	}
	if name, ok := strings.CutPrefix(variable, "sent_http_"); ok {
		b.noteBackendHeader(HeaderOf(name))
	}
}

func (b *builder) isPlaceholder(variable string) bool {
	if variable == "" || !arg.IsPlaceholder(variable) {
		return false
	}
	name := strings.ToLower(variable)
	_, builtin := catalog.LookupVariable(name)
	return b.Variables[name] == nil && !builtin
}

// isPlaceholder reports whether a directive's name is itself a placeholder.
func isPlaceholder(name string) bool { return strings.Contains(name, "$") }

// placeholderIn gives the name of the first placeholder in the arguments of d, or "".
func (b *builder) placeholderIn(d *syntax.Directive) string {
	for _, a := range d.Args {
		for _, name := range arg.VariablesIn(a) {
			if b.isPlaceholder(name) {
				return name
			}
		}
	}
	return ""
}

// A Regex is a compiled pattern, with the table of what it matches.
type Regex struct {
	*pcre.Regexp
	Table *term.Table
}

type regexKey struct {
	pattern  string
	caseless bool
}

func (b *builder) regex(pattern string, caseless bool) (*Regex, error) {
	key := regexKey{pattern, caseless}
	if b.regexes[key] == nil {
		re, err := pcre.Compile(pattern, caseless)
		if err != nil {
			return nil, err
		}
		b.regexes[key] = &Regex{re, term.Matching(re)}
	}
	return b.regexes[key], nil
}

// after notes whether a block is entered by a regex, until the function that it gives is called.
func (b *builder) after(re *Regex) (restore func()) {
	outer := b.afterMatch
	b.afterMatch = outer || re != nil
	return func() { b.afterMatch = outer }
}
