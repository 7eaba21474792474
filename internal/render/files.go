package render

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"time"

	"github.com/ngxproof/ngxproof/internal/cache"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A question is what a worker asks about a name of the repository.
type question struct{ Op, Name string }

// The operations.
const (
	opOpen     = "open"
	opStat     = "stat"
	opLstat    = "lstat"
	opReadLink = "readlink"
)

// An answer holds all that a render can learn from one question, and nothing, such as a time, that it
// must not depend on.
type answer struct {
	Info info
	// Data is the content of a file or a link, and Entries that of a folder.
	Data    []byte
	Entries []info
	Err     string
	Missing bool
}

func (q question) ask(repo *source.Repo) answer {
	a, err := q.try(repo)
	if err != nil {
		return answer{Err: source.Cause(err).Error(), Missing: errors.Is(err, fs.ErrNotExist)}
	}
	return a
}

func (q question) try(repo *source.Repo) (a answer, err error) {
	stat := repo.Stat
	switch q.Op {
	case opReadLink:
		target, err := repo.ReadLink(q.Name)
		return answer{Data: []byte(target)}, err
	case opLstat:
		stat = repo.Lstat
	}
	found, err := stat(q.Name)
	if err != nil {
		return a, err
	}
	switch a.Info = infoOf(found); {
	case q.Op != opOpen:
	case found.IsDir():
		a.Entries, err = list(repo, q.Name)
	case found.Size() > kube.MaxFileSize:
		err = fmt.Errorf("the file is larger than %d MiB", kube.MaxFileSize>>20)
	default:
		a.Data, err = readFile(repo, q.Name)
	}
	return a, err
}

func list(repo *source.Repo, name string) ([]info, error) {
	entries, err := fs.ReadDir(repo, name)
	infos := make([]info, len(entries))
	for i, entry := range entries {
		infos[i] = info{Base: entry.Name(), Type: entry.Type()}
	}
	return infos, err
}

func (a answer) digest() cache.Key {
	return cache.KeyOf(a.Info.Type, a.Info.Length, sha256.Sum256(a.Data), a.Entries, a.Err)
}

// info is an fs.FileInfo as plain data.
type info struct {
	Base   string
	Type   fs.FileMode
	Length int64
}

func infoOf(found fs.FileInfo) info {
	i := info{Base: found.Name(), Type: found.Mode().Type()}
	if i.Type.IsRegular() {
		i.Length = found.Size()
	}
	return i
}

func (i info) Name() string       { return i.Base }
func (i info) Size() int64        { return i.Length }
func (i info) Mode() fs.FileMode  { return i.Type | 0o555 }
func (i info) ModTime() time.Time { return time.Time{} }
func (i info) IsDir() bool        { return i.Type.IsDir() }
func (i info) Sys() any           { return nil }

// remoteFS is the top of the repository as a worker sees it.
type remoteFS struct {
	// dir is the folder that the names in questions start from.
	dir string
	ask func(question) answer
}

func (r remoteFS) do(op, name string) (answer, error) {
	if !fs.ValidPath(name) {
		return answer{}, &fs.PathError{Op: op, Path: name, Err: fs.ErrInvalid}
	}
	rel, _ := filepath.Rel(r.dir, name) // Both are below the top.
	switch a := r.ask(question{op, filepath.ToSlash(rel)}); {
	case a.Missing:
		return a, &fs.PathError{Op: op, Path: name, Err: fs.ErrNotExist}
	case a.Err != "":
		return a, &fs.PathError{Op: op, Path: name, Err: errors.New(a.Err)}
	default:
		return a, nil
	}
}

func (r remoteFS) Stat(name string) (fs.FileInfo, error) {
	a, err := r.do(opStat, name)
	return a.Info, err
}

func (r remoteFS) Lstat(name string) (fs.FileInfo, error) {
	a, err := r.do(opLstat, name)
	return a.Info, err
}

func (r remoteFS) ReadLink(name string) (string, error) {
	a, err := r.do(opReadLink, name)
	return string(a.Data), err
}

func (r remoteFS) Open(name string) (fs.File, error) {
	a, err := r.do(opOpen, name)
	if err != nil {
		return nil, err
	}
	f := &remoteFile{Reader: bytes.NewReader(a.Data), info: a.Info}
	for _, entry := range a.Entries {
		f.entries = append(f.entries, remoteEntry{entry, r, path.Join(name, entry.Base)})
	}
	return f, nil
}

type remoteFile struct {
	*bytes.Reader
	info    info
	entries []fs.DirEntry
}

func (f *remoteFile) Stat() (fs.FileInfo, error) { return f.info, nil }

func (f *remoteFile) Close() error { return nil }

func (f *remoteFile) Read(p []byte) (int, error) {
	if f.info.IsDir() {
		return 0, errors.New("it is a folder")
	}
	return f.Reader.Read(p)
}

func (f *remoteFile) ReadDir(n int) ([]fs.DirEntry, error) {
	switch {
	case !f.info.IsDir():
		return nil, errors.New("it is not a folder")
	case n > 0 && len(f.entries) == 0:
		return nil, io.EOF
	}
	n = min(cmp.Or(max(n, 0), len(f.entries)), len(f.entries))
	taken := f.entries[:n:n]
	f.entries = f.entries[n:]
	return taken, nil
}

// A remoteEntry asks for its details only if they are wanted, so that a render does not depend on the
// size of every file in a folder that it lists.
type remoteEntry struct {
	listed info
	fsys   remoteFS
	name   string
}

func (e remoteEntry) Name() string               { return e.listed.Base }
func (e remoteEntry) IsDir() bool                { return e.listed.IsDir() }
func (e remoteEntry) Type() fs.FileMode          { return e.listed.Type }
func (e remoteEntry) Info() (fs.FileInfo, error) { return e.fsys.Lstat(e.name) }
