package source

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
)

func TestARepoReachesAboveItsFolder(t *testing.T) {
	for _, inGit := range []bool{true, false} {
		outer := t.TempDir()
		top := filepath.Join(outer, "repo")
		files := fstest.MapFS{
			"outside": {}, "repo/base/a": {}, "repo/overlay/b": {},
			"repo/overlay/link": {Mode: fs.ModeSymlink, Data: []byte("../base/a")}, "repo/overlay/leak": {Mode: fs.ModeSymlink, Data: []byte("../../outside")},
		}
		if inGit {
			files["repo/.git"] = &fstest.MapFile{}
		}
		if err := os.CopyFS(outer, files); err != nil {
			t.Fatal(err)
		}
		tree, err := Open(filepath.Join(top, "overlay"))
		if err != nil {
			t.Fatal(err)
		}
		defer tree.Close()
		for name, want := range map[string]bool{
			"b": true, "../base/a": true, "link": inGit, "leak": false, "../../outside": !inGit, filepath.Join(top, "base/a"): false,
		} {
			if _, err := fs.ReadFile(tree.Repo, name); (err == nil) != want {
				t.Errorf("in git %v: %s gives %v", inGit, name, err)
			}
		}
		if got := tree.Repo.Join("../overlay", "b"); got != "b" {
			t.Errorf("the file has a second name, %s", got)
		}
	}
}

func TestTextLocatesItsLines(t *testing.T) {
	at := func(line, column int) Pos { return Pos{File: "a", Line: line, Column: column} }
	for _, tt := range []struct {
		name string
		text Text
		want Pos
	}{
		{"a file is where it is", FileText("a", nil), at(3, 2)},
		{"a block adds its indent", Text{Start: at(10, 5)}, at(12, 6)},
		{"a line that was changed has no column", Text{Start: at(10, 0)}, at(12, 0)},
		{"the last entry stands for the rest", Text{Lines: []Pos{at(1, 0), at(7, 0)}}, at(7, 0)},
	} {
		if got := tt.text.Locate(3, 2); got != tt.want {
			t.Errorf("%s: got %#v", tt.name, got)
		}
	}
}
