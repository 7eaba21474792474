package kustomize

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ngxproof/ngxproof/internal/source"
)

// standInMarks are what a file's name gains when it is a pattern for the real one, or its encrypted form.
var standInMarks = []string{".example", ".sample", ".template", ".dist", ".enc", ".sops", ".gpg", ".age"}

// excuse says why a file or folder that is absent here will be there when the build really runs, or gives "".
func (l *layer) excuse(name string) string {
	if path.IsAbs(name) {
		return ""
	}
	ext := path.Ext(name)
	for _, mark := range standInMarks {
		for _, other := range []string{name + mark, strings.TrimSuffix(name, ext) + mark + ext} {
			if exists(l.repo, other) {
				return "is made from " + path.Base(other)
			}
		}
	}
	full := path.Join(l.repo.Dir(), name)
	switch {
	case isIgnored(l.repo, full):
		return "git ignores and this checkout lacks"
	case inSubmodule(l.repo, full):
		return "is in a submodule that is not checked out"
	}
	return ""
}

// settingsOf gives the lines of a file of git's, in the folder that has a path from the top.
func settingsOf(repo *source.Repo, folder, file string) []string {
	toTop := strings.Repeat("../", strings.Count(path.Join("/", repo.Dir(), "x"), "/")-1)
	data, _ := read(repo, repo.Join(toTop, folder, file)) // Most folders have none.
	return strings.Split(strings.TrimPrefix(string(data), "\ufeff"), "\n")
}

// isIgnored reports whether the .gitignore files above a path from the top exclude it, or a folder that holds it.
// What is absent may be a file or a folder, so a pattern for folders counts for both.
func isIgnored(repo *source.Repo, full string) bool {
	type pattern struct {
		folder, glob string
		excludes     bool
	}
	var patterns []pattern
	folder := "."
	for part := range strings.SplitSeq(full, "/") {
		for _, line := range settingsOf(repo, folder, ".gitignore") {
			glob, negated := strings.CutPrefix(strings.TrimSuffix(strings.TrimRight(line, " \r"), "/"), "!")
			if glob == "" || line[0] == '#' {
				continue
			} else if !strings.Contains(glob, "/") {
				glob = "**/" + glob
			}
			patterns = append(patterns, pattern{folder, strings.TrimPrefix(glob, "/"), !negated})
		}
		folder = path.Join(folder, part)
		for _, p := range slices.Backward(patterns) {
			if doublestar.MatchUnvalidated(p.glob, strings.TrimPrefix(folder, p.folder+"/")) {
				if p.excludes {
					return true
				}
				break
			}
		}
	}
	return false
}

func inSubmodule(repo *source.Repo, full string) bool {
	return slices.ContainsFunc(settingsOf(repo, ".", ".gitmodules"), func(line string) bool {
		key, value, _ := strings.Cut(line, "=")
		return strings.TrimSpace(key) == "path" && strings.HasPrefix(full+"/", strings.TrimSpace(value)+"/")
	})
}
