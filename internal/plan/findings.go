package plan

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/check"
	"github.com/ngxproof/ngxproof/internal/target"
)

// lineReference matches where a message points to another line, as that of a duplicate does.
var lineReference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\bline \d+|[^\s"]+:\d+(?:$|[\s,;)])`) })

// newFindings gives the findings that the change brings.
func newFindings(pairs []*targetPair, trees ...fs.FS) []check.Finding {
	all := []check.Finding{}
	for _, p := range pairs {
		var findings [2][]check.Finding
		for side, t := range p.targets {
			if t != nil {
				findings[side] = check.Findings(trees[side], []*target.Target{t})
			}
		}
		all = append(all, subtract(findings[after], findings[before])...)
	}
	return all
}

// subtract lets each old finding cancel one new finding that says the same, wherever it has moved to.
// Those that stayed closest pair first, so that of two alike the one that is left is the new one.
func subtract(news, olds []check.Finding) []check.Finding {
	what := func(f check.Finding) string {
		return f.Rule + "\x00" + string(f.Severity) + "\x00" + lineReference().ReplaceAllString(f.Message, "")
	}
	inFile := func(f check.Finding) string { return what(f) + "\x00" + f.File }
	inText := func(f check.Finding) string { return inFile(f) + "\x00" + strings.TrimSpace(f.Text) }
	inContext := func(f check.Finding) string { return inText(f) + "\x00" + strings.TrimSpace(f.Previous) }
	for _, key := range []func(check.Finding) string{inContext, inText, inFile, what} {
		news, olds = unmatched(news, olds, key), unmatched(olds, news, key)
	}
	return news
}

// unmatched gives the findings that are left once each of the others has taken one with its key.
func unmatched(findings, others []check.Finding, key func(check.Finding) string) []check.Finding {
	count := map[string]int{}
	for _, f := range others {
		count[key(f)]++
	}
	return slices.DeleteFunc(slices.Clone(findings), func(f check.Finding) bool {
		k := key(f)
		count[k]--
		return count[k] >= 0
	})
}
