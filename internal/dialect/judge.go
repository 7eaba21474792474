package dialect

import (
	"path"
	"slices"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/nginx/validate"
)

// judge gives the findings of a config: those of reading it, and those of validation that are
// not mere echoes of them.
func judge(cfg *syntax.Config, reading []finding.Finding, version catalog.Version) []finding.Finding {
	findings := slices.Clone(reading)
	unbalanced := map[string]bool{}
	complete := true
	for _, f := range findings {
		switch f.Rule {
		case syntax.RuleBraces:
			unbalanced[f.File] = true
		case syntax.RuleLimit, syntax.RuleTemplate:
			complete = false
		}
	}
	if complete {
		findings = append(findings, withoutEchoes(validate.Config(cfg, version), cfg, unbalanced)...)
	}
	assumed := finding.HasRule(findings, syntax.RuleAssumed)
	for i := range findings {
		f := &findings[i]
		if assumed && f.Rule == "duplicate" && path.Base(path.Dir(f.File)) == "sites-available" {
			f.Fix += "; if not all sites are enabled, commit the links in sites-enabled"
		}
	}
	return finding.Sort(findings)
}

// withoutEchoes drops the findings that come from directives being in the wrong block, in files with
// a brace too many or too few. The first directive out of place in such a file stays: that is where
// nginx stops, and it is usually next to the fault. The findings must be sorted.
func withoutEchoes(findings []finding.Finding, cfg *syntax.Config, unbalanced map[string]bool) []finding.Finding {
	if len(unbalanced) == 0 {
		return findings
	}
	doubtful := map[string]bool{}
	markDoubtful(cfg.Directives, unbalanced, doubtful, false)
	var kept []finding.Finding
	stopped := map[string]bool{}
	for _, f := range findings {
		switch {
		case !doubtful[f.File] && !unbalanced[f.File], holdsInAnyBlock(f.Rule):
			stopped[f.File] = stopped[f.File] || f.Rule == syntax.RuleSyntax
		case f.Rule == "wrong-context" && unbalanced[f.File] && !stopped[f.File]:
			stopped[f.File] = true
		default:
			continue
		}
		kept = append(kept, f)
	}
	return kept
}

// markDoubtful finds the files that are included in a block of an unbalanced file.
func markDoubtful(directives []*syntax.Directive, unbalanced, doubtful map[string]bool, inside bool) {
	for _, d := range directives {
		if inside {
			doubtful[d.Pos.File] = true
		}
		markDoubtful(d.Block, unbalanced, doubtful, inside || d.Pos.Line > 0 && unbalanced[d.Pos.File])
	}
}

// holdsInAnyBlock reports whether a rule of the validate package looks at one directive alone.
func holdsInAnyBlock(rule string) bool {
	switch rule {
	case syntax.RuleSyntax, "unknown-directive", "invalid-arguments", "invalid-regex", "wrong-version", "read-only-variable":
		return true
	}
	return false
}
