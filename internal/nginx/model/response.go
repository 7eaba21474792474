package model

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// A Header is an add_header directive.
type Header struct {
	Name   string
	Value  Template
	Always bool
}

func readHeaders(b *builder, s *Scope, directives []*syntax.Directive) error {
	s.Headers = nil
	for _, d := range directives {
		s.Headers = append(s.Headers, Header{traffic.HeaderName(argument(d, 0)), b.template(d, argument(d, 1)), argument(d, 2) == "always"})
	}
	return nil
}

// inheritHeaders applies add_header_inherit, once the block's own directives are read.
func (b *builder) inheritHeaders(s, parent *Scope) {
	if s.HeaderInheritance == "" {
		return
	}
	switch own := slices.ContainsFunc(s.Block.Block, named("add_header")); {
	case s.HeaderInheritance == "off" && !own:
		s.Headers = nil
	case s.HeaderInheritance == "merge" && own:
		s.Headers = slices.Concat(s.Headers, parent.Headers)
	}
}

// Expires is an expires directive.
type Expires struct {
	Modified bool
	Value    Template
}

func readExpires(b *builder, s *Scope, directives []*syntax.Directive) error {
	d := directives[0]
	s.Expires = &Expires{len(d.Args) == 2, b.template(d, argument(d, len(d.Args)-1))}
	return nil
}

// ErrorPages are the error_page directives of one block.
type ErrorPages struct {
	ByStatus map[int]*ErrorPage
	// Table gives each status that has a page an arm with its own number.
	Table *term.Table
}

// LetsIn reports whether a backend's failure can end in another status than its own.
func (p *ErrorPages) LetsIn() bool {
	return slices.ContainsFunc([]*ErrorPage{p.ByStatus[502], p.ByStatus[504]}, func(page *ErrorPage) bool {
		return page != nil && page.Status != KeepStatus
	})
}

// An ErrorPage is one error_page directive.
type ErrorPage struct {
	URI Template
	// Status is what the client gets: a code, [KeepStatus], or 0 for that of the page.
	Status int
}

// KeepStatus is the [ErrorPage.Status] of a page that leaves the status of the error.
const KeepStatus = -1

func readErrorPages(b *builder, s *Scope, directives []*syntax.Directive) error {
	pages := &ErrorPages{ByStatus: map[int]*ErrorPage{}}
	var entries []term.Entry
	for _, d := range directives {
		page := &ErrorPage{URI: b.template(d, argument(d, len(d.Args)-1)), Status: KeepStatus}
		for _, word := range d.Args[:max(0, len(d.Args)-1)] {
			code, override := strings.CutPrefix(word, "=")
			status, err := strconv.Atoi(code)
			switch {
			case err != nil && word != "=":
				return err
			case override:
				page.Status = status
			case pages.ByStatus[status] == nil:
				pages.ByStatus[status] = page
				entries = append(entries, term.Entry{Text: strconv.Itoa(status), Arm: status})
			}
		}
	}
	pages.Table = term.NewTable(entries...)
	s.ErrorPages = pages
	return nil
}

func readTypes(_ *builder, s *Scope, directives []*syntax.Directive) error {
	types := map[string]string{}
	for _, d := range directives {
		for _, line := range d.Block {
			if line.Name == "include" {
				s.doubt(newDoubt(Missing, line, "the included "+argument(line, 0)+" is not in the tree"))
				continue
			}
			for _, ext := range line.Args {
				types[term.Lower.Apply(ext)] = line.Name
			}
		}
	}
	s.Types = typeCases(types)
	return nil
}

// typeCases sorts the extensions, so that the order of the lines makes no difference to the term.
func typeCases(types map[string]string) *term.Cases {
	var entries []term.Entry
	var values []term.Value
	arms := map[string]int{}
	for _, ext := range slices.Sorted(maps.Keys(types)) {
		if _, ok := arms[types[ext]]; !ok {
			arms[types[ext]] = len(values)
			values = append(values, term.Text(types[ext]))
		}
		if ext != "" {
			entries = append(entries, term.Entry{Text: ext, Arm: arms[types[ext]]})
		}
	}
	return term.NewCases(term.NewTable(entries...), values...)
}

func readCharsetTypes(_ *builder, s *Scope, directives []*syntax.Directive) error {
	types := []string{"text/html"}
	for _, d := range directives {
		for _, t := range d.Args {
			types = append(types, term.Lower.Apply(t))
		}
	}
	slices.Sort(types)
	s.CharsetTypes = term.OneOf(slices.Compact(types)...)
	if slices.Contains(types, "*") {
		s.CharsetTypes = term.StartsWith("")
	}
	return nil
}
