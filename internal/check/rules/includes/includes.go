// Package includes holds the rules about how a config is put together: text that nginx reads as other
// than it looks, and files that it reads twice, by accident or not at all.
//
// It also documents the rules of the syntax and validate packages, which report what nginx -t refuses.
// Files that are mounted in a container and never read are the container package's to report.
package includes

import (
	"io/fs"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// Family is the rules about files and their text.
var Family = rule.Family{Name: "Includes", Rules: []*rule.Rule{
	missingSemicolon, swallowedByComment, orphanFile, includedTwice, backupIncluded, duplicateServer,
}}

// isAssumed reports whether some of the files that were read are only taken to be deployed.
func isAssumed(in *dialect.Instance) bool { return finding.HasRule(in.Findings, syntax.RuleAssumed) }

// A sources gives the lines of a repository's files, each of which it reads once.
type sources struct {
	repo  fs.FS
	lines map[string][]string
}

func newSources(pass *rule.Pass) sources { return sources{pass.Repo, map[string][]string{}} }

// line gives a line of a file without the space around it, or "" if there is none.
func (s sources) line(file string, n int) string {
	lines, ok := s.lines[file]
	if !ok {
		data, _ := fs.ReadFile(s.repo, file) // What came from standard input has no file.
		lines = strings.Split(string(data), "\n")
		s.lines[file] = lines
	}
	if n < 1 || n > len(lines) {
		return ""
	}
	return strings.TrimSpace(lines[n-1])
}
