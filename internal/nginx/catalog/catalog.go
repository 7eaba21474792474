// Package catalog knows nginx's directives and built-in variables: where each may stand, what it
// takes, what it defaults to, which releases have it and whether it can matter to a request.
//
// It holds every directive of the official modules from Oldest to Newest. It also names those of
// NGINX Plus and of well-known third-party modules, but not their syntax. A caller must treat a
// name that is not here as Opaque. Defaults that depend on the machine are those of 64-bit Linux.
//
// The facts are the text files under table/, which docs/check.md describes. They are read on first
// use and never change afterwards, so everything here is safe to share and must not be modified.
package catalog

import (
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// An Effect says how a directive can matter to a request.
type Effect uint8

// The effects.
const (
	Request Effect = iota // It can change what a client or a backend sees, timing included.
	None                  // It cannot: logs, worker counts, hash sizes, temporary paths.
	Opaque                // It runs code or rules that we cannot read on the requests of its block.
	Defines               // It gives a variable an opaque value.
	Support               // It matters only to opaque code.
)

// Inheritance says how a directive reaches the blocks inside its own.
type Inheritance uint8

// The kinds of inheritance.
const (
	Replace      Inheritance = iota // Inherited unless the inner block has the directive too. Lists are not merged.
	NotInherited                    // It holds for its own block alone.
)

// Unlimited is the MaxArgs of a directive that takes any number of arguments.
const Unlimited = math.MaxInt

// A Directive describes one directive of one module.
type Directive struct {
	Name string
	// Module is nginx's name without "ngx_" and "_module", such as "http_proxy", or a third party's, such as "lua".
	Module   string
	Contexts Context
	// Since is the first release that has the directive, and Until the first that no longer does.
	Since, Until Version
	// Ignored, unless zero, is the first release that still takes the directive but does nothing with it.
	Ignored Version
	Effect  Effect
	Inherit Inheritance

	MinArgs, MaxArgs int
	// Block says that a block follows the arguments.
	Block bool
	// Repeatable says that one block may hold it more than once.
	Repeatable bool
	// Unordered says that its arguments are a set. If it is Repeatable too, its uses in one block add up.
	Unordered bool
	// ThirdParty says that open source nginx does not ship it, and that its syntax is not recorded.
	ThirdParty bool
	// Files says that its arguments name files whose content matters.
	Files bool
	// Variables says that nginx expands variables in its arguments.
	Variables bool
	// Harmless says that it names no file or socket, resolves no name and loads no code.
	Harmless bool

	slots    []slot
	caseless bool // Keywords match in any case.
	params   bool // The arguments of the last slot may come in any order.
	defaults []versioned
}

// versioned is a default and the release from which it holds.
type versioned struct {
	since Version
	args  []string
}

// Lookup finds the directive of that name, in any release, that may stand in one of the contexts.
func Lookup(name string, in Context) (*Directive, bool) {
	t := directives()
	known := t.byName[name]
	for _, d := range known {
		if d.Contexts&in != 0 {
			return d, true
		}
	}
	if len(known) > 0 {
		return nil, false
	}
	for _, p := range t.patterns {
		if p.Contexts&in != 0 && matchPattern(p.Name, name) {
			d := *p
			d.Name = name
			return &d, true
		}
	}
	return nil, false
}

// matchPattern matches a name against a pattern with one "*", which stands for at least one byte.
func matchPattern(pattern, name string) bool {
	prefix, suffix, _ := strings.Cut(pattern, "*")
	return len(name) >= len(pattern) && strings.HasPrefix(name, prefix) && strings.HasSuffix(name, suffix)
}

// All yields every directive that the catalog knows by name, in a fixed order.
func All() iter.Seq[*Directive] { return slices.Values(directives().all) }

// In reports whether the release has the directive.
func (d *Directive) In(v Version) bool { return v.within(d.Since, d.Until) }

// Default gives the arguments that hold where the directive is absent, or nil if there are none.
func (d *Directive) Default(v Version) []string {
	for _, def := range slices.Backward(d.defaults) {
		if v.AtLeast(def.since) {
			return slices.Clone(def.args)
		}
	}
	return nil
}

// Defined gives the variables, without "$", that this use of the directive defines. The named
// groups of a regular expression are variables too, but are not among them.
func (d *Directive) Defined(use *syntax.Directive) []string {
	var names []string
	add := func(s string) {
		if name, ok := strings.CutPrefix(s, "$"); ok && name != "" {
			names = append(names, name)
		}
	}
	for i, a := range use.Args {
		if values := d.Values(i, len(use.Args)); len(values) > 0 && values[0].Kind == Target {
			add(a)
		}
	}
	if d.Effect == Defines && len(names) == 0 { // As in geoip2, each line of the block names one.
		for _, line := range use.Block {
			add(line.Name)
		}
	}
	return names
}
