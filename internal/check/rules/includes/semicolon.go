package includes

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

var missingSemicolon = &rule.Rule{
	ID:       "missing-semicolon",
	Severity: finding.Error,
	Doc: `A directive has no semicolon, and takes the next directive for more of its arguments.

server_name, index, gzip_types, try_files, log_format and their like take any number of words, so nginx -t
passes and the next directive is not in force. Where nginx refuses the result, that finding names the cause.

End the line with a semicolon.`,
	Bad: `server {
    server_name photos.example
    client_max_body_size 50m;
}`,
	Good: `server {
    server_name photos.example;
    client_max_body_size 50m;
}`,
	Tree: func(pass *rule.Pass, in *dialect.Instance) {
		s := &semicolons{pass: pass, sources: newSources(pass), refused: map[source.Pos]bool{}}
		for _, f := range in.Findings {
			if f.Severity == finding.Error && strings.Contains(f.Message, "semicolon is missing") {
				s.refused[f.WholeLine()] = true
			}
		}
		s.block(in.Config.Directives, catalog.Main)
	},
}

// A semicolons searches one config for swallowed directives.
type semicolons struct {
	pass *rule.Pass
	sources
	// refused holds the lines at which validation has named a missing semicolon already.
	refused map[source.Pos]bool
}

func (s *semicolons) block(directives []*syntax.Directive, in catalog.Context) {
	for _, d := range directives {
		switch {
		case d.Name == "types" || d.Name == "split_clients":
			s.rows(d)
		case d.HasBlock:
			if inner := innerContext(d.Name, in); inner != 0 {
				s.block(d.Block, inner)
			}
		case !d.Recovered && len(d.Args) > 1 && !s.refused[d.End.WholeLine()]:
			if i := swallowedAt(d, in); i > 0 {
				s.pass.Report(s.lineBefore(d, d.Args[i]), "a semicolon is missing: %s takes the %s after it for more of its arguments, so that %s is not in force",
					d.Name, d.Args[i], d.Args[i]).Fix(`end the %s with ";"`, d.Name)
			}
		}
	}
}

// rows checks the tables whose rows may have any number of words.
func (s *semicolons) rows(table *syntax.Directive) {
	startsRow := func(word string) bool {
		return table.Name == "types" && strings.Contains(word, "/") || table.Name == "split_clients" && (word == "*" || strings.HasSuffix(word, "%"))
	}
	for _, row := range table.Block {
		if len(row.Args) < 3 || row.Recovered {
			continue
		}
		if i := slices.IndexFunc(row.Args[1:], startsRow); i >= 0 {
			s.pass.Report(s.lineBefore(row, row.Args[i+1]), "a semicolon is missing: the row %q of %s swallows the row %q", row.Name, table.Name, row.Args[i+1]).
				Fix(`end the row with ";"`)
		}
	}
}

// lineBefore gives the last line of a directive's own words, where a later line of it starts with a word.
func (s *semicolons) lineBefore(d *syntax.Directive, word string) source.Pos {
	last := d.Pos
	for n := d.Pos.Line + 1; n <= d.End.Line && d.End.File == d.Pos.File; n++ {
		switch line := s.line(d.Pos.File, n); {
		case strings.HasPrefix(line, word):
			return last
		case line != "" && line[0] != '#' && !strings.HasPrefix(line, "{{"):
			last = source.Pos{File: d.Pos.File, Line: n}
		}
	}
	return d.Pos
}

// innerContext gives the context in a block of directives, or 0 for any other block.
func innerContext(name string, outer catalog.Context) catalog.Context {
	switch {
	case name == "server" && outer == catalog.Stream:
		return catalog.StreamServer
	case name == "upstream" && outer == catalog.Stream:
		return catalog.StreamUpstream
	case name == "server" && outer == catalog.Mail:
		return catalog.MailServer
	case name == "if" && outer == catalog.Server:
		return catalog.ServerIf
	}
	return contexts[name]
}

var contexts = map[string]catalog.Context{
	"events": catalog.Events, "http": catalog.HTTP, "stream": catalog.Stream, "mail": catalog.Mail, "server": catalog.Server,
	"upstream": catalog.Upstream, "location": catalog.Location, "if": catalog.LocationIf, "limit_except": catalog.LimitExcept,
}

// swallowedAt gives the index of the argument at which another directive starts, or 0.
func swallowedAt(d *syntax.Directive, in catalog.Context) int {
	spec, known := catalog.Lookup(d.Name, in)
	if !known || len(d.Args) > spec.MaxArgs && !spec.ThirdParty {
		return 0
	}
	oneLine := d.Pos.File == d.End.File && d.Pos.Line == d.End.Line
	for i := max(1, spec.MinArgs); i < len(d.Args); i++ {
		// On one line a plain word may be a host or a file, unless a path follows it among host names.
		if oneLine && !strings.Contains(d.Args[i], "_") && (d.Name != "server_name" || !strings.Contains(d.Args[len(d.Args)-1], "/")) {
			continue
		}
		if startsDirective(d.Args[i:], in) && !spec.IsKeyword(d.Args, i) && (!oneLine || !spec.ThirdParty && i < len(d.Args)-1) {
			return i
		}
	}
	return 0
}

// startsDirective reports whether some words are a directive, which may in turn have swallowed others.
func startsDirective(words []string, in catalog.Context) bool {
	if _, known := catalog.Lookup(words[0], in); !known {
		return false
	}
	next := slices.IndexFunc(words[1:], func(word string) bool {
		_, known := catalog.Lookup(word, in)
		return known
	})
	return isDirective(words, in) || next > 0 && isDirective(words[:next+1], in)
}

// isDirective reports whether some words have the name of a directive with no block, and arguments of its forms.
func isDirective(words []string, in catalog.Context) bool {
	spec, known := catalog.Lookup(words[0], in)
	switch args := words[1:]; {
	case !known || spec.Block:
		return false
	case spec.ThirdParty:
		return len(args) > 0
	case len(args) < spec.MinArgs || len(args) > spec.MaxArgs:
		return false
	default:
		for i, word := range args {
			if _, _, ok := spec.Match(args, i); !ok && len(spec.Values(i, len(args))) > 0 && !strings.Contains(word, "$") {
				return false
			}
		}
		return true
	}
}
