// Package ruletest runs rules on small repositories, for the tests.
package ruletest

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/tools/txtar"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/project"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/target"
)

// Now is the day on which the tests' certificates are judged.
var Now = time.Date(2026, time.June, 1, 0, 0, 0, 0, time.UTC)

// Load reads an example as rule.Rule describes one. Bare nginx config is the file "site.conf".
func Load(t testing.TB, example string) (rule.World, []*target.Target) {
	t.Helper()
	archive, tree := txtar.Parse([]byte(example)), new(source.Tree)
	if len(archive.Files) == 0 {
		tree.Only = "site.conf"
		archive.Files = []txtar.File{{Name: tree.Only, Data: archive.Comment}}
	}
	var err error
	if tree.FS, err = txtar.FS(archive); err != nil {
		t.Fatal(err)
	}
	return LoadTree(t, tree.FS, tree.Only)
}

// LoadTree reads a repository, or only one file of it.
func LoadTree(t testing.TB, fsys fs.FS, only string) (rule.World, []*target.Target) {
	t.Helper()
	tree := source.FromFS(fsys, only)
	p, err := project.Load(t.Context(), tree, project.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if len(p.Targets) == 0 {
		t.Fatal("the example holds no target")
	}
	return rule.World{Repo: tree.Repo, Known: p.Known, Now: Now}, p.Targets
}

// Run gives the findings of one rule on an example. It fails the test if the example has an error of
// another rule from being read, since the rule might then be silent for that reason alone.
func Run(t testing.TB, r *rule.Rule, example string) []finding.Finding {
	t.Helper()
	world, targets := Load(t, example)
	var all, others []finding.Finding
	for _, tg := range targets {
		for _, f := range slices.Concat(tg.AllFindings(), r.Run(world, tg)) {
			if f.Rule == r.ID {
				all = append(all, f)
			} else if f.Severity == finding.Error {
				others = append(others, f)
			}
		}
	}
	if len(all) == 0 && len(others) > 0 {
		t.Fatalf("the example cannot be read: %s: %s [%s]", others[0].Pos, others[0].Message, others[0].Rule)
	}
	return finding.Sort(all)
}

// Compare gives the findings of one rule on a change between two examples with the same targets.
func Compare(t testing.TB, r *rule.Rule, before, after string) []finding.Finding {
	t.Helper()
	_, olds := Load(t, before)
	world, news := Load(t, after)
	if len(olds) != len(news) {
		t.Fatalf("the examples have %d and %d targets", len(olds), len(news))
	}
	var all []finding.Finding
	for i := range news {
		all = append(all, r.Compare(world, olds[i], news[i])...)
	}
	return finding.Sort(all)
}

// Expect holds findings to being the one that "severity file:line part of the message or the fix" describes, or none for "".
func Expect(t testing.TB, findings []finding.Finding, want string) {
	t.Helper()
	var got []string
	for _, f := range findings {
		got = append(got, fmt.Sprintf("%s %s:%d %s; %s", f.Severity, f.File, f.Line, f.Message, f.Fix))
	}
	parts := append(strings.SplitN(want, " ", 3), "", "")
	if want == "" && len(got) == 0 || len(got) == 1 && strings.HasPrefix(got[0], parts[0]+" "+parts[1]+" ") && strings.Contains(got[0], parts[2]) {
		return
	}
	t.Errorf("want %q, got %q", want, got)
}

// Examples holds each rule of a family to its two examples.
func Examples(t *testing.T, family rule.Family) {
	for _, r := range family.Rules {
		t.Run(r.ID, func(t *testing.T) {
			t.Parallel()
			if !strings.Contains(r.Doc, "\n\n") || r.Bad == "" || r.Good == "" {
				t.Fatal("a rule needs a summary, a paragraph on the fix, and both examples")
			}
			findings := func(example string) []finding.Finding {
				if r.Change != nil {
					return Compare(t, r, r.Good, example)
				}
				return Run(t, r, example)
			}
			bad := findings(r.Bad)
			if !slices.ContainsFunc(bad, func(f finding.Finding) bool { return f.Severity == r.Severity && f.Line > 0 }) {
				t.Errorf("the bad example gives no %s with a line, but %+v", r.Severity, bad)
			}
			for _, f := range findings(r.Good) {
				t.Errorf("the good example gives %s: %s", f.Pos, f.Message)
			}
		})
	}
}
