package model

import (
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// A Root is a root or an alias.
type Root struct {
	Path Template
	// Replaces is how many bytes of the URI the path stands for: 0 for a root, and [WholeURI] for an
	// alias in a regex location.
	Replaces int
}

// WholeURI is the [Root.Replaces] of an alias that names the file itself.
const WholeURI = -1

func readRoot(b *builder, s *Scope, directives []*syntax.Directive) error {
	d := directives[0]
	if d.Name == "root" {
		s.Root = &Root{Path: b.template(d, strings.TrimSuffix(argument(d, 0), "/"))}
		return nil
	}
	loc, err := arg.ParseLocation(s.Block.Args)
	s.Root = &Root{Path: b.template(d, argument(d, 0)), Replaces: len(loc.Path)}
	if loc.Kind == arg.LocationRegex {
		s.Root.Replaces = WholeURI
	}
	return err
}

func readIndex(b *builder, s *Scope, directives []*syntax.Directive) error {
	s.Index = nil
	for _, d := range directives {
		for _, name := range d.Args {
			b.IndexReadsVariables = b.IndexReadsVariables || strings.Contains(name, "$")
			s.Index = append(s.Index, b.template(d, name))
		}
	}
	return nil
}

// TryFiles is a try_files directive.
type TryFiles struct {
	At    *syntax.Directive
	Files []TryFile
	// Status is the code after "=" in the last argument. If it is 0, Fallback is where the request goes.
	Status   int
	Fallback Template
}

// A TryFile is one of the names that try_files looks for.
type TryFile struct {
	Name   Template
	Folder bool
}

func readTryFiles(b *builder, s *Scope, directives []*syntax.Directive) error {
	d := directives[0]
	if len(d.Args) < 2 {
		return errArguments
	}
	try := &TryFiles{At: d}
	for _, name := range d.Args[:len(d.Args)-1] {
		name, folder := strings.CutSuffix(name, "/")
		try.Files = append(try.Files, TryFile{b.template(d, name), folder})
	}
	last := d.Args[len(d.Args)-1]
	if code, ok := strings.CutPrefix(last, "="); ok {
		var err error
		if try.Status, err = strconv.Atoi(code); err != nil {
			return err
		}
	}
	try.Fallback = b.template(d, last)
	s.TryFiles = try
	return nil
}
