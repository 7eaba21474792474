// Package pcre reads and runs PCRE2 patterns the way nginx uses them: on
// bytes, with the tables of the C locale, and with LF as the newline.
//
// Compile refuses what PCRE2 refuses, and Match finds the match and the
// captures that PCRE2 finds. Valid syntax that has no counterpart here
// (recursion, backtracking verbs, UTF mode), or whose meaning depends on the
// PCRE2 release, compiles and then gives ErrUnsupported. Match remembers its
// failures, so it answers some patterns on which PCRE2 would hit its own limit.
package pcre

import (
	"errors"
	"fmt"
	"slices"
	"sync"
)

var (
	// ErrUnsupported is given for a valid pattern that cannot be evaluated.
	ErrUnsupported = errors.New("unsupported regular expression")
	// ErrBudget is given when work stops at its step limit. It never means "no match".
	ErrBudget = errors.New("step budget exhausted")
)

// A SyntaxError says why PCRE2 refuses a pattern.
type SyntaxError struct {
	Reason string
	Offset int // in bytes, from the start of the pattern
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("%s at offset %d", e.Reason, e.Offset)
}

// A Name ties the name of a capture group to its number.
type Name struct {
	Name  string
	Group int
}

// A Regexp is a parsed pattern. It is safe for concurrent use.
type Regexp struct {
	pattern     string
	caseless    bool
	tree        *expr
	groups      int
	names       []Name
	unsupported string // the first construct that cannot be run

	// base is the pattern that Joined made this one from.
	base *Regexp

	keyOnce sync.Once
	key     string

	programOnce sync.Once
	program     *Program
	programErr  error
}

// Compile parses a pattern. The error, if any, is a *SyntaxError.
func Compile(pattern string, caseless bool) (*Regexp, error) {
	p := parser{src: pattern, flags: flags{caseless: caseless}}
	tree := p.parse()
	if p.err != nil {
		return nil, p.err
	}
	return &Regexp{
		pattern:     pattern,
		caseless:    caseless,
		tree:        tree,
		groups:      p.groups,
		names:       p.names,
		unsupported: p.unsupported,
	}, nil
}

// String returns the pattern as it was written.
func (re *Regexp) String() string { return re.pattern }

// Groups returns the number of capture groups.
func (re *Regexp) Groups() int { return re.groups }

// Names returns the named groups in the order of the pattern.
func (re *Regexp) Names() []Name { return slices.Clone(re.names) }

// Key returns a canonical text. Patterns with equal keys have the same matches
// and the same numbered captures.
func (re *Regexp) Key() string {
	re.keyOnce.Do(func() {
		if re.unsupported != "" {
			re.key = fmt.Sprintf("(*caseless=%t)%s", re.caseless, re.pattern)
			return
		}
		re.key = string(re.tree.appendKey(nil))
	})
	return re.key
}

// Program returns the compiled form, which the caller must not change, or ErrUnsupported.
func (re *Regexp) Program() (*Program, error) {
	re.programOnce.Do(func() {
		if re.unsupported != "" {
			re.programErr = fmt.Errorf("%w: %s", ErrUnsupported, re.unsupported)
			return
		}
		re.program, re.programErr = compile(re.tree, re.groups)
	})
	return re.program, re.programErr
}

// Match searches s. It returns nil if there is no match, and otherwise the
// start and end of groups 0 to Groups(), with -1 for a group that is unset.
func (re *Regexp) Match(s string) ([]int, error) {
	prog, err := re.Program()
	if err != nil {
		return nil, err
	}
	return prog.match(s)
}
