package model

import (
	"cmp"
	"crypto/sha256"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
)

// fileIndex digests the files of the tree that a config names, each at most once.
type fileIndex struct {
	syntax.Files
	isConfig                  func(name string) bool
	contents, listings, below map[string]Digest
	// folders are those that were listed, as the config writes them.
	folders []string
}

func newFileIndex(tree *syntax.Config) *fileIndex {
	return &fileIndex{
		Files: tree.Files, isConfig: func(name string) bool { return slices.Contains(tree.Sources, name) },
		contents: map[string]Digest{}, listings: map[string]Digest{}, below: map[string]Digest{},
	}
}

// content covers what a file holds. It reports false if the word names no file of the tree.
func (x *fileIndex) content(word string) (Digest, bool) {
	digest, ok := x.contents[word]
	if name, inTree := x.Resolve(word); !ok && inTree {
		digest = x.read(name)
		x.contents[word] = digest
	}
	return digest, digest != Digest{}
}

func (x *fileIndex) read(name string) Digest {
	if info, err := fs.Stat(x.FS, name); err != nil || !info.Mode().IsRegular() {
		return Digest{}
	}
	f, err := x.FS.Open(name)
	if err != nil {
		return Digest{}
	}
	defer f.Close()
	h := sha256.New()
	if _, err := io.Copy(h, f); err != nil {
		return Digest{}
	}
	return Digest(h.Sum(nil))
}

// listing covers which files exist at and below a path, of which the part from the first variable on is ignored.
func (x *fileIndex) listing(word string) Digest {
	if fixed, _, varies := strings.Cut(word, "$"); varies {
		if word = fixed[:strings.LastIndexByte(fixed, '/')+1]; word == "" {
			return Digest{}
		}
	}
	word = cmp.Or(strings.TrimRight(word, "/"), "/")
	digest, ok := x.listings[word]
	if !ok {
		if names := List(x.Files, word); names != nil {
			digest, x.folders = digestStrings(names...), append(x.folders, word)
		}
		x.listings[word] = digest
	}
	return digest
}

// candidates covers the files that a path with variables may name. It is zero if the tree has none.
func (x *fileIndex) candidates(word string) Digest {
	if fixed, _, varies := strings.Cut(word, "$"); varies && fixed != "" {
		return x.contentsBelow(path.Dir(fixed + "x"))
	}
	return Digest{}
}

// contentsBelow covers what the files below a folder hold, but for those that the config is read from.
func (x *fileIndex) contentsBelow(folder string) Digest {
	digest, ok := x.below[folder]
	if root, inTree := x.Resolve(folder); !ok && inTree {
		var digests []Digest
		walkFiles(x.FS, root, func(name string) {
			if !strings.HasSuffix(name, "/") && !x.isConfig(name) {
				digests = append(digests, digestStrings(name), x.read(name))
			}
		})
		if digests != nil {
			digest = sum(digests...)
		}
		x.below[folder] = digest
	}
	return digest
}

// scripts covers the files of the tree that have one of the extensions, since a script can load others.
func (x *fileIndex) scripts(extensions []string) Digest {
	var digests []Digest
	if len(extensions) > 0 && x.FS != nil {
		walkFiles(x.FS, ".", func(name string) {
			if slices.Contains(extensions, path.Ext(name)) {
				digests = append(digests, digestStrings(name), x.read(name))
			}
		})
	}
	return sum(digests...)
}

// List gives the files and folders of the tree at and below a path, which is written as in the config
// and so are they. A folder's name ends in a slash.
func List(files syntax.Files, at string) []string {
	root, ok := files.Resolve(at)
	if !ok {
		return nil
	}
	var names []string
	walkFiles(files.FS, root, func(name string) {
		if root == "." {
			name = "/" + strings.TrimPrefix(name, "./")
		} else {
			name = strings.TrimPrefix(name, root)
		}
		names = append(names, strings.TrimSuffix(at, "/")+name)
	})
	return names
}

// walkFiles visits what can be read, with a slash after each folder.
func walkFiles(fsys fs.FS, root string, visit func(name string)) {
	_ = fs.WalkDir(fsys, root, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.Name() == ".git":
			if entry.IsDir() {
				return fs.SkipDir
			}
		case entry.IsDir():
			visit(name + "/")
		default:
			visit(name)
		}
		return nil
	})
}

// Stat says what the tree has at a path that is written as in the config.
func (c *Config) Stat(file string) term.FileKind {
	name, ok := c.Tree.Files.Resolve(file)
	if !ok {
		return term.Absent
	}
	switch info, err := fs.Stat(c.Tree.Files.FS, name); {
	case err != nil:
		return term.Absent
	case info.IsDir():
		return term.Folder
	default:
		return term.Regular
	}
}
