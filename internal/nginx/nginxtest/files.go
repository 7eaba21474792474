package nginxtest

import (
	"io/fs"
	"strings"
	"testing/fstest"
)

// Files maps names to contents. "-> target" makes a link.
type Files map[string]string

// FS gives the files as a tree.
func (f Files) FS() fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, text := range f {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			fsys[name] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
		}
	}
	return fsys
}
