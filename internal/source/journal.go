package source

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sync"
)

// A Sighting is one thing that was read from a tree, with a digest of the answer.
type Sighting struct {
	// Above says that Name starts at the top of the repository.
	Above    bool
	Op, Name string
	// Length is how much of a file was read.
	Length int64
	Digest [sha256.Size]byte
}

// The operations.
const (
	opLstat    = "lstat"
	opReadLink = "readlink"
	opRead     = "read"
	opList     = "list"
)

// A Journal notes all that is read from a folder of this machine, as it is read. Work that depends on
// nothing else gives the same result for as long as the sightings hold.
type Journal struct {
	// folder is the tree's store, and top that of the repository once it is open.
	folder, top fs.ReadLinkFS
	repo        *Repo

	mu   sync.Mutex
	seen map[Sighting]bool
	// open counts the files whose reading is not yet noted.
	open int
}

// Sightings gives all that has been read. It reports false while a file is still open.
func (j *Journal) Sightings() ([]Sighting, bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Collect(maps.Keys(j.seen)), j.open == 0
}

// Holds reports whether the tree still gives the answers that an earlier journal of it noted.
func (j *Journal) Holds(sightings []Sighting) bool {
	return !slices.ContainsFunc(sightings, func(old Sighting) bool {
		again := watched{&Journal{seen: map[Sighting]bool{}}, j.folder, old.Above}
		if old.Above {
			if _, err := j.repo.outer(); err != nil {
				return true
			}
			again.store = j.top
		}
		again.repeat(old)
		return !again.seen[old]
	})
}

// watch gives a store whose reads are noted, if there is a journal.
func (j *Journal) watch(store fs.ReadLinkFS, above bool) fs.ReadLinkFS {
	switch {
	case j == nil:
		return store
	case above:
		j.top = store
	default:
		j.folder = store
	}
	return watched{j, store, above}
}

type watched struct {
	*Journal
	store fs.ReadLinkFS
	above bool
}

func (w watched) repeat(old Sighting) {
	switch old.Op {
	case opLstat:
		_, _ = w.Lstat(old.Name)
	case opReadLink:
		_, _ = w.ReadLink(old.Name)
	case opList:
		_, _ = fs.ReadDir(w, old.Name)
	case opRead:
		if f, err := w.Open(old.Name); err == nil {
			_, _ = io.CopyN(io.Discard, f, old.Length)
			f.Close()
		}
	}
}

func (w watched) note(op, name string, length int64, answer ...any) {
	s := Sighting{w.above, op, name, length, sha256.Sum256(fmt.Appendf(nil, "%q", answer))}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen[s] = true
}

func (w watched) count(files int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open += files
}

func (w watched) Lstat(name string) (fs.FileInfo, error) {
	info, err := w.store.Lstat(name)
	switch {
	case err != nil:
		w.note(opLstat, name, 0, err)
	case info.IsDir():
		w.note(opLstat, name, 0, info.Mode())
	default:
		w.note(opLstat, name, info.Size(), info.Mode())
	}
	return info, err
}

func (w watched) ReadLink(name string) (string, error) {
	target, err := w.store.ReadLink(name)
	w.note(opReadLink, name, 0, target, err)
	return target, err
}

func (w watched) Open(name string) (fs.File, error) {
	f, err := w.store.Open(name)
	if err != nil {
		w.note(opRead, name, 0, err)
		return nil, err
	}
	w.count(1)
	return &watchedFile{File: f, in: w, name: name, content: sha256.New()}, nil
}

type watchedFile struct {
	fs.File
	in      watched
	name    string
	content hash.Hash
	length  int64
}

func (f *watchedFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	f.content.Write(p[:n])
	f.length += int64(n)
	return n, err
}

func (f *watchedFile) Close() error {
	if f.content != nil {
		f.in.note(opRead, f.name, f.length, f.content.Sum(nil))
		f.in.count(-1)
		f.content = nil
	}
	return f.File.Close()
}

// ReadDir notes a whole listing. One that is read in parts never holds again.
func (f *watchedFile) ReadDir(n int) ([]fs.DirEntry, error) {
	entries, err := f.File.(fs.ReadDirFile).ReadDir(n)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i], entries[i] = entry.Type().String()+entry.Name(), watchedEntry{entry, f.in, path.Join(f.name, entry.Name())}
	}
	slices.Sort(names)
	f.in.note(opList, f.name, 0, names, err, n > 0)
	return entries, err
}

type watchedEntry struct {
	fs.DirEntry
	in   watched
	name string
}

func (e watchedEntry) Info() (fs.FileInfo, error) { return e.in.Lstat(e.name) }
