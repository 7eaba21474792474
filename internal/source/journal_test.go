package source

import (
	"errors"
	"io/fs"
	"os"
	"testing"
	"testing/fstest"
)

func TestAJournalHoldsUntilWhatWasReadChanges(t *testing.T) {
	write := func(name, text string) func() error {
		return func() error { return os.WriteFile(name, []byte(text), 0o644) }
	}
	for _, tt := range []struct {
		name  string
		edit  func() error
		holds bool
	}{
		{"a file is saved as it was", write("app/a", "one"), true},
		{"a file that was only listed is edited", write("app/unread", "other"), true},
		{"a file gets other bytes of the same length", write("app/a", "two"), false},
		{"a file grows", write("app/a", "one more"), false},
		{"a file becomes a program", func() error { return os.Chmod("app/a", 0o755) }, false},
		{"a file joins a listed folder", write("app/new", ""), false},
		{"a file that was missed appears", write("base/missed", ""), false},
		{"a file above the folder is edited", write("base/b", "two"), false},
		{"a link leads elsewhere", func() error { return errors.Join(os.Remove("app/link"), os.Symlink("b", "app/link")) }, false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			one := &fstest.MapFile{Data: []byte("one")}
			if err := os.CopyFS(".", fstest.MapFS{"app/a": one, "app/unread": one, "base/b": one, "app/link": {Mode: fs.ModeSymlink, Data: []byte("a")}}); err != nil {
				t.Fatal(err)
			}
			watch := func() (*Tree, *Journal) {
				tree, journal, err := Watch("app")
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { tree.Close() })
				return tree, journal
			}
			tree, journal := watch()
			_, _ = fs.ReadDir(tree.FS, ".")
			for _, name := range []string{"link", "../base/b", "../base/missed"} {
				_, _ = fs.ReadFile(tree.Repo, name)
			}
			seen, whole := journal.Sightings()
			if err := tt.edit(); err != nil || !whole {
				t.Fatal(err, whole)
			}
			if _, later := watch(); later.Holds(seen) != tt.holds {
				t.Errorf("want %v", tt.holds)
			}
		})
	}
}
