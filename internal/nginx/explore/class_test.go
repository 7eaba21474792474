package explore

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
)

// ample is a budget that no test here comes near.
const ample = 10_000_000

var requestPath = term.In(term.Path.Dim())

func allRequests(ctx context.Context, steps int) *Class {
	s := NewSolver(ctx)
	s.Steps = steps
	return s.All(&Scenario{Socket: eval.Socket{Port: 80, IPv4: true}})
}

// shortTexts gives every text of at most n of the letters.
func shortTexts(letters string, n int) []string {
	texts := []string{""}
	for i := 0; len(texts[i]) < n; i++ {
		for _, letter := range letters {
			texts = append(texts, texts[i]+string(letter))
		}
	}
	return texts
}

func randomTable(rng *rand.Rand) *term.Table {
	patterns, words := []string{`^/a`, `b$`, `a/b`, `^/(a|b)+/`, `^[^b]*$`, `aa|bb`}, shortTexts("ab/", 2)
	entries, regexes := make([]term.Entry, 1+rng.IntN(6)), rng.IntN(3) == 0
	for i := range entries {
		e := term.Entry{Match: term.Match(rng.IntN(3)), Text: words[rng.IntN(len(words))], Arm: rng.IntN(3)}
		if regexes {
			e = term.Entry{Match: term.Regex, Regex: term.MustRegex(patterns[rng.IntN(len(patterns))]), Arm: e.Arm}
		}
		entries[i] = e
	}
	return term.NewTable(entries...)
}

func TestARegionHoldsJustWhatItsTableSendsThere(t *testing.T) {
	texts := shortTexts("ab/", 4)
	for seed := range uint64(300) {
		table, c := randomTable(rand.New(rand.NewPCG(seed, 0))), allRequests(t.Context(), ample)
		for _, arms := range [][]int{{0}, {1, 2}, {term.NoArm}, {0, term.NoArm}} {
			region, ok := c.Region(table, arms...)
			if !ok {
				t.Fatalf("seed %d: no region", seed)
			}
			for _, text := range texts {
				if arm, _ := table.Arm(text); region.Has(text) != slices.Contains(arms, arm) {
					t.Fatalf("seed %d: %q goes to arm %d of %v, and the region of %v disagrees", seed, text, arm, table.Entries, arms)
				}
			}
		}
	}
}

// This is the rule that proofs rest on: a part may be too large, but no request may be in none.
func TestEveryPathIsInAPartThatGotItsAnswers(t *testing.T) {
	subjects := []term.Value{
		requestPath, term.Trim(requestPath, 2, 0), term.Concat(term.Text("a"), requestPath, term.Text("b")),
		term.Lower.Call(requestPath), term.Group(term.MustRegex(`^/(a*)(.*)`), 2, requestPath), term.Concat(requestPath, requestPath),
	}
	paths := slices.DeleteFunc(shortTexts("aAb/", 4), func(p string) bool { return p == "" || eval.Normalize(p, true) != p })
	for seed := range uint64(150) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var questions [3]match
		for i := range questions {
			questions[i] = match{value: subjects[rng.IntN(len(subjects))], table: randomTable(rng)}
		}
		missed := slices.Clone(paths)
		err := allRequests(t.Context(), ample).Split(func(part *Class) bool {
			for i, q := range questions {
				questions[i].arm, _ = part.Choose(q.value, q.table)
			}
			held := part.boundOf(requestPath.Atom()).set
			missed = slices.DeleteFunc(missed, func(p string) bool { return !part.Impossible() && held.Has(p) && getsAnswers(p, questions[:]) })
			return true
		})
		if err != nil || len(missed) > 0 {
			t.Fatalf("seed %d: %v; no part has %q", seed, err, missed)
		}
	}
}

func getsAnswers(path string, questions []match) bool {
	return !slices.ContainsFunc(questions, func(q match) bool {
		text, _ := q.value.Replace(func(a term.Atom) (term.Value, bool) { return term.Text(path), a.Key() == requestPath.Key() }).Const()
		arm, _ := q.table.Arm(text)
		return arm != q.arm
	})
}

func TestASplitLeavesOutAnswersThatNoRequestGives(t *testing.T) {
	for _, tt := range []struct {
		name      string
		questions []*term.Table
		parts     int
	}{
		{"a path always starts with a slash", []*term.Table{term.StartsWith("/")}, 1},
		{"and has no dot segment", []*term.Table{term.Pattern(`/\.\./`)}, 1},
		{"a question that is asked again splits nothing", []*term.Table{term.StartsWith("/a"), term.Pattern(`^/a`)}, 2},
		{"a longer prefix splits only the shorter one", []*term.Table{term.StartsWith("/a"), term.StartsWith("/ab")}, 3},
		{"a prefix and an ending are independent", []*term.Table{term.StartsWith("/a"), term.Pattern(`\.php$`)}, 4},
	} {
		t.Run(tt.name, func(t *testing.T) {
			parts := 0
			err := allRequests(t.Context(), ample).Split(func(part *Class) bool {
				for _, table := range tt.questions {
					part.choose(requestPath, table)
				}
				parts++
				return true
			})
			if err != nil || parts != tt.parts {
				t.Errorf("got %d parts, %v; want %d", parts, err, tt.parts)
			}
		})
	}
}

func TestASplitThatGivesUpSaysSo(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for want, class := range map[error]*Class{ErrBudget: allRequests(t.Context(), 1000), context.Canceled: allRequests(cancelled, ample)} {
		err := class.Split(func(part *Class) bool {
			for _, name := range "ABCDEFGHIJKLMNOPQRST" {
				part.choose(term.In(term.Header.Named(string(name))), term.Empty)
			}
			return true
		})
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestPathsAreDescribedAsGlobs(t *testing.T) {
	for want, questions := range map[string][]*term.Table{
		"/**":          nil,
		"/health":      {term.OneOf("/health")},
		"/api/**":      {term.StartsWith("/api/")},
		"/api/**.json": {term.StartsWith("/api/"), term.Pattern(`\.json$`)},
	} {
		got := ""
		err := allRequests(t.Context(), ample).Split(func(part *Class) bool {
			if !slices.ContainsFunc(questions, func(table *term.Table) bool { return part.choose(requestPath, table) == term.NoArm }) {
				got = part.Paths()
			}
			return true
		})
		if err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}
