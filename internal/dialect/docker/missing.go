package docker

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/bmatcuk/doublestar/v4"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/source"
)

const (
	// maxSlip is the most edits that a slip of the hand makes in a name.
	maxSlip = 2
	// maxSearched bounds the folders that are searched for a file that has moved.
	maxSearched = 200
)

// reportMissing reports the source of an nginx file that is not in the repository. A script may make it
// before Docker runs, so it is an error only if the file is there under another name.
func (l *loader) reportMissing(at source.Pos, name, root, consequence string) {
	if mayBeMade(l.repo, name) {
		return
	}
	f := finding.Finding{
		Rule: RuleMissingSource, Severity: finding.Warning, Pos: at,
		Message: fmt.Sprintf("%q is not in the repository, so %s", name, consequence),
		Fix:     "correct the path, or commit it",
	}
	meant := cmp.Or(respelt(l.repo, name), moved(l.repo, name, root))
	text, _ := readFile(l.repo, at.File) // It has just been read.
	// A neighbour that is copied or mounted itself is not what was meant.
	if isTaken := path.Base(meant) != path.Base(name) && slices.Contains(strings.FieldsFunc(text, isSeparator), path.Base(meant)); meant != "" && !isTaken {
		f.Severity, f.Fix = finding.Error, fmt.Sprintf("the repository has %q: correct the path", meant)
	}
	l.pending = append(l.pending, f)
}

func isSeparator(r rune) bool { return strings.ContainsRune(" \t\r\n/:,\"'", r) }

// mayBeMade reports whether a file is one that each deployment supplies: git ignores it, or there is a
// pattern for it, as nginx.conf.example is for nginx.conf.
func mayBeMade(repo *source.Repo, name string) bool {
	entries, _ := fs.ReadDir(repo, path.Dir(name)) // Without the folder there is no pattern in it.
	return isIgnored(repo, name) || slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return slices.ContainsFunc([]string{"example", "sample", "dist", "template", "tmpl", "tpl", "j2", "in"}, func(word string) bool {
			return e.Name() != path.Base(name) && strings.NewReplacer("."+word, "", "-"+word, "", "_"+word, "").Replace(e.Name()) == path.Base(name)
		})
	})
}

// isIgnored reports whether a .gitignore names a path, a folder above it or something in it. Exceptions are not weighed.
func isIgnored(repo *source.Repo, name string) bool {
	for dir, below := path.Dir(name), path.Base(name); ; dir, below = path.Dir(dir), path.Join(path.Base(dir), below) {
		text, _ := readFile(repo, path.Join(dir, ".gitignore")) // Most folders have none.
		for line := range strings.Lines(text) {
			pattern := strings.TrimSuffix(strings.TrimSpace(line), "/")
			if !strings.Contains(pattern, "/") {
				pattern = "**/" + pattern
			}
			pattern = strings.TrimPrefix(pattern, "/")
			if doublestar.MatchUnvalidated(pattern, below) || doublestar.MatchUnvalidated(pattern+"/**", below) || strings.HasPrefix(pattern, below+"/") {
				return true
			}
		}
		if dir == "." || path.Base(dir) == ".." {
			return false
		}
	}
}

// respelt gives the path that exists and differs from name by a slip in one of its parts, or "".
func respelt(repo *source.Repo, name string) string {
	dir, rest := name, ""
	for dir != "." && dir != "/" && !exists(repo, path.Dir(dir)) {
		dir, rest = path.Dir(dir), path.Join(path.Base(dir), rest)
	}
	entries, _ := fs.ReadDir(repo, path.Dir(dir)) // What cannot be listed offers no name.
	for _, e := range entries {
		meant := path.Join(path.Dir(dir), e.Name(), rest)
		if len(e.Name()) > 2*maxSlip && levenshtein.ComputeDistance(strings.ToLower(e.Name()), strings.ToLower(path.Base(dir))) <= maxSlip && exists(repo, meant) {
			return meant
		}
	}
	return ""
}

// moved gives a config of the same name elsewhere below root, or else the only one in its folder, or "".
func moved(repo *source.Repo, name, root string) string {
	var beside []string
	queue := []string{root}
	for i := 0; i < len(queue) && i < maxSearched; i++ {
		entries, _ := fs.ReadDir(repo, queue[i]) // What cannot be listed offers no name.
		for _, e := range entries {
			switch found := path.Join(queue[i], e.Name()); {
			case e.Name() == path.Base(name) && (isConfigName(name) || e.Name() == "conf.d" || e.Name() == "templates" && path.Base(queue[i]) == "nginx"):
				return found
			case e.IsDir() && e.Name() != "node_modules" && !strings.HasPrefix(e.Name(), "."):
				queue = append(queue, found)
			case queue[i] == path.Dir(name) && isConfigName(name) && isConfigName(found):
				beside = append(beside, found)
			}
		}
	}
	if len(beside) == 1 {
		return beside[0]
	}
	return ""
}

// mayGrow reports whether a folder is meant to hold more than the repository does.
func mayGrow(repo *source.Repo, dir string) bool {
	for _, name := range []string{".gitignore", ".gitkeep", ".keep"} {
		if exists(repo, path.Join(dir, name)) {
			return true
		}
	}
	return dir != "." && (isIgnored(repo, dir) || isIgnored(repo, path.Join(dir, "site.conf")))
}
