package source

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/fstest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// write makes files in dir. The content "-> target" makes a link.
func write(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		name = filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			must(t, os.Symlink(target, name))
		} else {
			must(t, os.WriteFile(name, []byte(text), 0o644))
		}
	}
}

func runGit(t *testing.T, dir string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, out)
	}
}

func commit(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	write(t, dir, files)
	runGit(t, dir, "add", "-A")
	runGit(t, dir, "commit", "-qm", "change")
}

// repository makes one with a single commit on main, and keeps the user's git settings out.
func repository(t *testing.T, files map[string]string) string {
	t.Helper()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	dir := t.TempDir()
	runGit(t, dir, "init", "-qb", "main")
	commit(t, dir, files)
	return dir
}

// open gives path at the merge base with rev or, if that is empty, in the work tree.
func open(t *testing.T, path, rev string) *Tree {
	t.Helper()
	tree, err := Open(path)
	if rev != "" {
		must(t, errors.Join(err, tree.Close()))
		tree, err = AtMergeBase(t.Context(), path, rev, false)
	}
	must(t, err)
	t.Cleanup(func() { must(t, tree.Close()) })
	return tree
}

func wantFile(t *testing.T, tree *Tree, name, want string) {
	t.Helper()
	if got, err := fs.ReadFile(tree.FS, name); err != nil || string(got) != want {
		t.Errorf("%s holds %q, %v; want %q", name, got, err, want)
	}
}

func bothKinds(t *testing.T, path string, test func(*testing.T, *Tree)) {
	t.Run("work tree", func(t *testing.T) { test(t, open(t, path, "")) })
	t.Run("revision", func(t *testing.T) { test(t, open(t, path, "main")) })
}

func TestTreesAreProperFileSystems(t *testing.T) {
	dir := repository(t, map[string]string{"n/a": "a", "n/d/e/b c\té": "b", "n/d.x": "", "n/link": "-> a", "other": "o"})
	bothKinds(t, filepath.Join(dir, "n"), func(t *testing.T, tree *Tree) {
		must(t, fstest.TestFS(tree.FS, "a", "d/e/b c\té", "d.x", "link"))
		if tree.Folder != "n" || tree.Only != "" {
			t.Errorf("got %+v", tree)
		}
	})
}

func TestLinksAreFollowedOnlyInsideTheTree(t *testing.T) {
	dir := repository(t, map[string]string{
		"secret": "s", "n/d/e/f": "f", "n/d/g": "g",
		"n/file": "-> d/e/f", "n/folder": "-> d/e", "n/up": "-> folder/../g", "n/dangling": "-> none", "n/loop": "-> loop",
		"n/out": "-> ../secret", "n/parent": "-> ..", "n/round": "-> ../n/file", "n/absolute": "-> /",
	})
	bothKinds(t, filepath.Join(dir, "n"), func(t *testing.T, tree *Tree) {
		wantFile(t, tree, "file", "f")
		wantFile(t, tree, "folder/f", "f")
		wantFile(t, tree, "up", "g")
		for name, want := range map[string]error{"dangling": fs.ErrNotExist, "file/x": fs.ErrNotExist, "loop": ErrLinkLoop, "../secret": fs.ErrInvalid} {
			if _, err := fs.Stat(tree.FS, name); !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", name, err, want)
			}
		}
		for _, name := range []string{"out", "parent/secret", "round", "absolute"} {
			_, err := fs.ReadFile(tree.FS, name)
			if _, ok := errors.AsType[*OutsideError](err); !ok {
				t.Errorf("%s: got %v, want it to leave the tree", name, err)
			}
		}
	})
}

func TestAFileStandsForItsFolder(t *testing.T) {
	dir := repository(t, map[string]string{"n/a": "a", "n/b": "b"})
	bothKinds(t, filepath.Join(dir, "n/a"), func(t *testing.T, tree *Tree) {
		if tree.Only != "a" {
			t.Errorf("Only is %q", tree.Only)
		}
		wantFile(t, tree, "b", "b")
	})
}

func TestTreesCanBeReadConcurrently(t *testing.T) {
	files := map[string]string{"d/a": "a", "d/b": strings.Repeat("b", 100_000), "c": ""}
	bothKinds(t, repository(t, files), func(t *testing.T, tree *Tree) {
		var readers sync.WaitGroup
		for range 10 {
			for name, text := range files {
				readers.Go(func() { wantFile(t, tree, name, text) })
			}
		}
		readers.Wait()
	})
}

func TestAFIFOIsNeverOpened(t *testing.T) {
	dir := t.TempDir()
	must(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	if _, err := fs.ReadFile(open(t, dir, "").FS, "pipe"); !errors.Is(err, ErrIrregular) {
		t.Errorf("in a tree: %v", err)
	}
	if _, err := Open(filepath.Join(dir, "pipe")); !errors.Is(err, ErrIrregular) {
		t.Errorf("as the path: %v", err)
	}
}

func TestOpenNamesAMissingPath(t *testing.T) {
	if _, err := Open("no/such"); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "no/such") {
		t.Errorf("got %v", err)
	}
}
