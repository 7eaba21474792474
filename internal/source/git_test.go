package source

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// diverged gives a repository on the branch topic. Its file a is "base" where main branched off.
func diverged(t *testing.T) string {
	dir := repository(t, map[string]string{"n/a": "base"})
	runGit(t, dir, "branch", "topic")
	commit(t, dir, map[string]string{"n/a": "main"})
	runGit(t, dir, "switch", "-q", "topic")
	commit(t, dir, map[string]string{"n/a": "topic"})
	return dir
}

func TestTheBaseIsTheMergeBaseAndNothingIsTouched(t *testing.T) {
	dir := diverged(t)
	write(t, dir, map[string]string{"n/a": "edited"})
	index, err := os.ReadFile(filepath.Join(dir, ".git/index"))
	must(t, err)
	wantFile(t, open(t, dir, "main"), "n/a", "base")
	wantFile(t, open(t, dir, ""), "n/a", "edited")
	if after, _ := os.ReadFile(filepath.Join(dir, ".git/index")); !bytes.Equal(index, after) {
		t.Error("the index changed")
	}
}

func TestANewPathIsAnEmptyTree(t *testing.T) {
	dir := diverged(t)
	write(t, dir, map[string]string{"new/a": "a", "n/new": "b"})
	for _, path := range []string{"new", "new/a", "n/new"} {
		tree := open(t, filepath.Join(dir, path), "main")
		if entries, err := fs.ReadDir(tree.FS, "."); err != nil || len(entries) > 0 || tree.Only != "" {
			t.Errorf("%s: %v, %v, %q", path, entries, err, tree.Only)
		}
	}
}

func TestALinkedWorkTreeIsReadEvenFromAHook(t *testing.T) {
	dir, linked := diverged(t), filepath.Join(t.TempDir(), "linked")
	runGit(t, dir, "worktree", "add", "-q", linked, "main")
	t.Setenv("GIT_DIR", filepath.Join(dir, ".git/worktrees/linked"))
	wantFile(t, open(t, filepath.Join(linked, "n"), "topic"), "a", "base")
}

func TestLineEndsFollowTheWorkTreeOnlyWhereGitConverts(t *testing.T) {
	dir := repository(t, map[string]string{"a": "1\n2\n", "lf": "1\n", "attr": "1\n", "raw": "1\n", ".gitattributes": "attr eol=crlf\nraw -text\n"})
	write(t, dir, map[string]string{"a": "1\r\n2\r\n", "attr": "1\r\n", "raw": "1\r\n"})
	tree := open(t, dir, "main")
	wantFile(t, tree, "a", "1\n2\n")
	wantFile(t, tree, "attr", "1\r\n")
	runGit(t, dir, "config", "core.autocrlf", "true")
	wantFile(t, tree, "a", "1\r\n2\r\n")
	wantFile(t, tree, "lf", "1\n")
	wantFile(t, tree, "raw", "1\n")
}

func TestASubmoduleIsReadAtItsRecordedCommit(t *testing.T) {
	module, dir := repository(t, map[string]string{"d/a": "old"}), repository(t, map[string]string{"x": ""})
	runGit(t, dir, "-c", "protocol.file.allow=always", "submodule", "add", "-q", module, "m")
	commit(t, dir, nil)
	commit(t, filepath.Join(dir, "m"), map[string]string{"d/a": "new"})
	tree := open(t, dir, "main")
	wantFile(t, tree, "m/d/a", "old")
	if entries, err := fs.ReadDir(tree.FS, "m"); err != nil || len(entries) != 1 {
		t.Errorf("m holds %v, %v", entries, err)
	}
	runGit(t, dir, "submodule", "deinit", "-f", "m")
	if _, err := fs.ReadDir(open(t, dir, "main").FS, "m"); err == nil || !strings.Contains(err.Error(), "git submodule update") {
		t.Errorf("got %v, want advice to check it out", err)
	}
}

func clone(t *testing.T, origin string, flags ...string) string {
	dir := t.TempDir()
	runGit(t, dir, append(append([]string{"clone", "-q"}, flags...), "file://"+origin, ".")...)
	return dir
}

func TestAMissingBaseIsExplained(t *testing.T) {
	origin := diverged(t)
	unrelated := diverged(t)
	runGit(t, unrelated, "switch", "-q", "--orphan", "other")
	commit(t, unrelated, map[string]string{"b": ""})
	unborn, plain := t.TempDir(), t.TempDir()
	runGit(t, unborn, "init", "-q")
	t.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(plain))
	for _, tt := range []struct{ name, dir, rev, want string }{
		{"an option is no revision", origin, "--output=x", "is not a revision"},
		{"no repository", plain, "main", "not in a git repository"},
		{"no commit", unborn, "main", "no commits yet"},
		{"a misspelt revision", origin, "mian", `unknown revision "mian"`},
		{"a branch that only the remote has", clone(t, origin), "main", "did you mean origin/main?"},
		{"unrelated histories", unrelated, "main", "no commit in common"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if _, err := AtMergeBase(t.Context(), tt.dir, tt.rev, false); err == nil || !strings.Contains(err.Error(), tt.want) {
				t.Errorf("got %v, want %q", err, tt.want)
			}
		})
	}
}

func TestAShallowCloneIsToldAFetchThatWorks(t *testing.T) {
	origin := diverged(t)
	for _, tt := range []struct{ name, branches, rev, then string }{
		{"it lacks the branch", "--single-branch", "main", "origin/main"},
		{"it lacks the remote branch", "--single-branch", "origin/main", "origin/main"},
		{"it lacks the merge base", "--no-single-branch", "origin/main", "origin/main"},
		{"it lacks the merge base and the local branch", "--no-single-branch", "main", "origin/main"},
		{"it lacks the parent", "--single-branch", "HEAD~1", "HEAD~1"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			dir := clone(t, origin, "--depth=1", tt.branches)
			_, err := AtMergeBase(t.Context(), dir, tt.rev, false)
			if err == nil || !strings.Contains(err.Error(), "shallow") || !strings.Contains(err.Error(), tt.then) {
				t.Fatalf("got %v", err)
			}
			runGit(t, dir, strings.Fields(strings.Split(err.Error(), "`")[1])[1:]...)
			wantFile(t, open(t, dir, tt.then), "n/a", "base")
		})
	}
}
