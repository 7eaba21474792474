// Package pcretest makes random patterns and subjects for tests that hold one
// regex engine to another. The alphabet is small, so that matches are common.
// A pattern is well formed as a rule, but not always.
package pcretest

import (
	"math/rand/v2"
	"strings"
)

// Alphabet has a byte of each kind that the patterns tell apart.
const Alphabet = "abA/\n"

var (
	atoms = []string{
		"a", "a", "a", "b", "b", "A", "/", `\n`, ".", ".", "[ab]", "[^a]", "[^/]", `\w`, `\W`, `\s`, `\N`, `\R`, "[[:upper:]]", "ab",
	}
	assertions  = []string{"^", "$", "^", "$", `\b`, `\B`, `\A`, `\z`, `\Z`, "(?i)", "(?m)", "(?s)", "(?U)", `\K`}
	openings    = []string{"(", "(", "(", "(", "(?:", "(?:", "(?>", "(?=", "(?!", "(?|", "(?i:", "(?m:"}
	quantifiers = []string{"*", "*", "+", "+", "?", "?", "{2}", "{0,2}", "{1,2}", "{2,}", "{0}"}
	modifiers   = []string{"", "", "", "?", "?", "+"}
	references  = []string{`\1`, `\2`, `\g{-1}`, "(?(1)a|b)", "(?(2)/)"}
)

// A Generator makes the same sequence for the same seed.
type Generator struct {
	*rand.Rand
	// References allows back-references and conditions on groups.
	References bool
}

// New returns a Generator of patterns whose languages are regular.
func New(seed uint64) *Generator { return &Generator{Rand: rand.New(rand.NewPCG(seed, 0))} }

// Pick returns one of the options.
func (g *Generator) Pick(options ...string) string { return options[g.IntN(len(options))] }

// Subject returns at most limit bytes of Alphabet.
func (g *Generator) Subject(limit int) string {
	subject := make([]byte, g.IntN(limit+1))
	for i := range subject {
		subject[i] = (Alphabet + "aab")[g.IntN(len(Alphabet)+3)]
	}
	return string(subject)
}

// Pattern returns a pattern with groups nested at most depth deep.
func (g *Generator) Pattern(depth int) string {
	branches := []string{g.sequence(depth)}
	for g.IntN(4) == 0 {
		branches = append(branches, g.sequence(depth))
	}
	return strings.Join(branches, "|")
}

func (g *Generator) sequence(depth int) string {
	var b strings.Builder
	for range (g.IntN(6) + 1) / 2 {
		b.WriteString(g.item(depth))
	}
	return b.String()
}

func (g *Generator) item(depth int) string {
	var item string
	switch n := g.IntN(20); {
	case n < 3:
		return g.Pick(assertions...)
	case n == 3 && depth > 0:
		return g.lookbehind(depth)
	case n == 4 && g.References:
		item = g.Pick(references...)
	case n == 5 && depth > 0:
		item = "(?" + g.Pick("(?=a)", "(?!.b)", "(?<=a)", "(?=(a|/))") + g.sequence(depth-1) + "|" + g.sequence(depth-1) + ")"
	case n < 13 && depth > 0:
		item = g.Pick(openings...) + g.Pattern(depth-1) + ")"
	default:
		item = g.Pick(atoms...)
	}
	if g.IntN(2) == 0 {
		item += g.Pick(quantifiers...) + g.Pick(modifiers...)
	}
	return item
}

func (g *Generator) lookbehind(depth int) string {
	var body strings.Builder
	for range 1 + g.IntN(3) {
		switch g.IntN(8) {
		case 0:
			body.WriteString(g.lookbehind(0))
		case 1:
			body.WriteString("(?=" + g.Pattern(max(depth-1, 0)) + ")")
		default:
			body.WriteString(g.Pick("a", "b", ".", "/", `\w`, "^", "$", `\b`, "|", "(a|b)", "a{2}", "(?>a|/)"))
		}
	}
	return g.Pick("(?<=", "(?<!") + body.String() + ")"
}
