package cache

import (
	"bytes"
	"os"
	"testing"
	"time"
)

func TestAnEntryComesBackOnlyUnderItsKey(t *testing.T) {
	s := Open(t.TempDir())
	Put(s, KeyOf("a", "b"), []string{"value"})
	if got, ok := Get[[]string](s, KeyOf("a", "b")); !ok || got[0] != "value" {
		t.Errorf("got %q, %v", got, ok)
	}
	if _, ok := Get[[]string](s, KeyOf("ab")); ok {
		t.Error("inputs that are split otherwise have the same key")
	}
	other := &Store{dir: s.dir, build: KeyOf("another build")}
	if _, ok := Get[[]string](other, KeyOf("a", "b")); ok {
		t.Error("another build reads the entry")
	}
}

func TestAnEntryIsUnreadableAndDamageIsAMiss(t *testing.T) {
	s, key := Open(t.TempDir()), KeyOf(1)
	Put(s, key, "a password")
	file, _ := s.entry(key)
	data, err := os.ReadFile(file)
	if err != nil || bytes.Contains(data, []byte("password")) {
		t.Fatalf("got %q, %v", data, err)
	}
	for size := range data {
		if err := os.WriteFile(file, data[:size], 0o600); err != nil {
			t.Fatal(err)
		}
		if got, ok := Get[string](s, key); ok {
			t.Fatalf("%d of %d bytes give %q", size, len(data), got)
		}
	}
}

func TestAFolderThatCannotBeWrittenKeepsNothing(t *testing.T) {
	for _, s := range []*Store{nil, Open(os.DevNull)} {
		Put(s, KeyOf(1), "value")
		if _, ok := Get[string](s, KeyOf(1)); ok {
			t.Error("got an entry")
		}
	}
}

func TestOldEntriesAreRemoved(t *testing.T) {
	dir := t.TempDir()
	s := Open(dir)
	Put(s, KeyOf("old"), 1)
	Put(s, KeyOf("recent"), 2)
	old, _ := s.entry(KeyOf("old"))
	for _, file := range []string{old, s.dir + "/trimmed"} {
		if err := os.Chtimes(file, time.Time{}, time.Now().Add(-2*maxAge)); err != nil {
			t.Fatal(err)
		}
	}
	Put(Open(dir), KeyOf("new"), 3)
	_, hasOld := Get[int](s, KeyOf("old"))
	if _, hasRecent := Get[int](s, KeyOf("recent")); hasOld || !hasRecent {
		t.Errorf("old: %v, recent: %v", hasOld, hasRecent)
	}
}
