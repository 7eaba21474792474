package project

import (
	"io/fs"
	"testing/fstest"

	"github.com/ngxproof/ngxproof/internal/container"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// filled reads a tree again, with variables in place of its placeholders.
func (u *unit) filled(fsys fs.FS, variables []container.Variable) *unit {
	if len(variables) == 0 {
		return u
	}
	again := new(*u).read(syntax.NewReader(filledFS{fsys, variables}))
	again.config.Files.FS = fsys
	return again
}

// filledFS gives files as envsubst would leave them.
type filledFS struct {
	fs.FS
	variables []container.Variable
}

func (f filledFS) Open(name string) (fs.File, error) {
	if info, err := f.Stat(name); err != nil || !info.Mode().IsRegular() || info.Size() > syntax.MaxFileSize {
		return f.FS.Open(name)
	}
	data, err := fs.ReadFile(f.FS, name)
	if err != nil {
		return nil, err
	}
	return fstest.MapFS{name: {Data: []byte(container.Substitute(string(data), f.variables))}}.Open(name)
}

func (f filledFS) Stat(name string) (fs.FileInfo, error)  { return fs.Stat(f.FS, name) }
func (f filledFS) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(f.FS, name) }
func (f filledFS) ReadLink(name string) (string, error)   { return fs.ReadLink(f.FS, name) }
