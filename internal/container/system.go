package container

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/ngxproof/ngxproof/internal/source"
)

// errUnknown is the answer for a file that exists, but whose content is not known.
var errUnknown = errors.New("the repository does not show its content")

// A system is the files of a machine as a syntax.System.
type system struct{ *machine }

func (s system) lookUp(op, name string) (place, error) {
	if !fs.ValidPath(name) {
		return place{}, &fs.PathError{Op: op, Path: name, Err: fs.ErrInvalid}
	}
	at := s.files.find("/"+name, true)
	if at.node == nil {
		return at, &fs.PathError{Op: op, Path: name, Err: fs.ErrNotExist}
	}
	return at, nil
}

// Open implements fs.FS. A file whose content is unknown or in doubt opens, but cannot be read.
func (s system) Open(name string) (fs.File, error) {
	at, err := s.lookUp("open", name)
	if err != nil {
		return nil, err
	}
	f := &openFile{info: info{path.Base(name), at.node}, data: strings.NewReader(at.node.Data)}
	for _, entry := range at.node.names() {
		f.entries = append(f.entries, fs.FileInfoToDirEntry(info{entry, s.files.step(at, entry).node}))
	}
	return f, nil
}

// Stat implements fs.StatFS.
func (s system) Stat(name string) (fs.FileInfo, error) {
	at, err := s.lookUp("stat", name)
	if err != nil {
		return nil, err
	}
	return info{path.Base(name), at.node}, nil
}

// Text implements syntax.System.
func (s system) Text(name string) (source.Text, error) {
	at, err := s.lookUp("open", name)
	switch {
	case err != nil:
		return source.Text{}, err
	case at.node.unknown:
		return source.Text{}, errUnknown
	}
	return at.node.Text, nil
}

// Hides implements syntax.System. A folder that a command may have added to counts as it is, unless it
// is empty: the Gap says that there may be more, and what is there can still be judged.
func (s system) Hides(name string) bool {
	at := s.files.find("/"+name, true)
	if at.node.isFolder() {
		return at.node.open != nil || at.node.doubt != nil && len(at.node.entries) == 0
	}
	return at.node == nil && s.unseenAt(at) != nil
}

type info struct {
	name string
	node *node
}

func (i info) Name() string       { return i.name }
func (i info) Size() int64        { return int64(len(i.node.Data)) }
func (i info) ModTime() time.Time { return time.Time{} }
func (i info) IsDir() bool        { return i.node.isFolder() }
func (i info) Sys() any           { return nil }

func (i info) Mode() fs.FileMode {
	switch {
	case i.node.isFolder():
		return fs.ModeDir | 0o755
	case i.node.link != "":
		return fs.ModeSymlink | 0o777
	}
	return 0o644
}

type openFile struct {
	info    info
	data    *strings.Reader
	entries []fs.DirEntry
}

func (f *openFile) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f *openFile) Close() error               { return nil }

func (f *openFile) Read(p []byte) (int, error) {
	if f.info.node.doubt != nil || f.info.node.unknown || f.info.IsDir() {
		return 0, &fs.PathError{Op: "read", Path: f.info.name, Err: errUnknown}
	}
	return f.data.Read(p)
}

func (f *openFile) ReadDir(count int) ([]fs.DirEntry, error) {
	if count > 0 && len(f.entries) == 0 {
		return nil, io.EOF
	}
	if count <= 0 || count > len(f.entries) {
		count = len(f.entries)
	}
	entries := f.entries[:count:count]
	f.entries = f.entries[count:]
	return entries, nil
}
