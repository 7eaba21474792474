package source

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync"
)

// maxLinks is how many links one name may pass through, as on Linux. It ends a loop of links.
const maxLinks = 40

var (
	// ErrIrregular is the answer for a FIFO, a socket or a device: reading one might never end.
	ErrIrregular = errors.New("not a regular file")
	// ErrLinkLoop is the answer for links that lead back to themselves.
	ErrLinkLoop = errors.New("too many levels of symbolic links")
)

// An OutsideError says that a link leads out of the tree.
type OutsideError struct {
	// Link is the name of the link in the tree, and Target what it holds.
	Link, Target string
}

func (e *OutsideError) Error() string {
	return fmt.Sprintf("the link %q leaves the tree: it points to %q", e.Link, e.Target)
}

// Follow resolves every link in name, and gives the name of what it leads to and that file's
// details. The absolute target of a link is handed to place, which gives its name in fsys or reports
// false. With a nil place, every absolute link leaves the tree.
func Follow(fsys fs.FS, name string, place func(link, target string) (string, bool)) (string, fs.FileInfo, error) {
	var (
		done  = "."
		rest  = strings.Split(name, "/")
		info  fs.FileInfo
		last  = &OutsideError{Link: name, Target: ".."}
		links int
		err   error
	)
	for len(rest) > 0 {
		next := path.Join(done, rest[0])
		rest = rest[1:]
		if next == ".." {
			return "", nil, last
		}
		if info, err = fs.Lstat(fsys, next); err != nil {
			return "", nil, err
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			if len(rest) > 0 && !info.IsDir() {
				return "", nil, fs.ErrNotExist
			}
			done = next
			continue
		}
		if links++; links > maxLinks {
			return "", nil, ErrLinkLoop
		}
		target, err := fs.ReadLink(fsys, next)
		if err != nil {
			return "", nil, err
		}
		last = &OutsideError{Link: next, Target: target}
		if path.IsAbs(target) {
			inside := false
			if place != nil {
				target, inside = place(next, target)
			}
			if !inside {
				return "", nil, last
			}
			done = "."
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return done, info, nil
}

// confined gives both kinds of tree one behaviour. It resolves links itself, so its store is only
// asked for names whose folders are real.
type confined struct {
	store fs.ReadLinkFS
	// folders maps the name of a folder to its name without links. Most names share a few folders.
	folders sync.Map
}

// locate resolves the links in all but the last element of name.
func (c *confined) locate(name string) (string, error) {
	if !fs.ValidPath(name) {
		return "", fs.ErrInvalid
	}
	dir := path.Dir(name)
	if known, ok := c.folders.Load(dir); ok {
		return path.Join(known.(string), path.Base(name)), nil
	}
	resolved, info, err := Follow(c.store, dir, nil)
	if err != nil {
		return "", err
	}
	if !info.IsDir() {
		return "", fs.ErrNotExist
	}
	c.folders.Store(dir, resolved)
	return path.Join(resolved, path.Base(name)), nil
}

func (c *confined) follow(name string) (string, fs.FileInfo, error) {
	name, err := c.locate(name)
	if err != nil {
		return "", nil, err
	}
	info, err := c.store.Lstat(name)
	if err != nil || info.Mode()&fs.ModeSymlink == 0 {
		return name, info, err
	}
	return Follow(c.store, name, nil)
}

func (c *confined) Open(name string) (fs.File, error) {
	resolved, info, err := c.follow(name)
	if err != nil {
		return nil, pathError("open", name, err)
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return nil, pathError("open", name, ErrIrregular)
	}
	f, err := c.store.Open(resolved)
	return f, pathError("open", name, err)
}

func (c *confined) Stat(name string) (fs.FileInfo, error) {
	_, info, err := c.follow(name)
	return info, pathError("stat", name, err)
}

func (c *confined) Lstat(name string) (fs.FileInfo, error) {
	located, err := c.locate(name)
	if err != nil {
		return nil, pathError("lstat", name, err)
	}
	info, err := c.store.Lstat(located)
	return info, pathError("lstat", name, err)
}

func (c *confined) ReadLink(name string) (string, error) {
	located, err := c.locate(name)
	if err != nil {
		return "", pathError("readlink", name, err)
	}
	target, err := c.store.ReadLink(located)
	return target, pathError("readlink", name, err)
}

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: Cause(err)}
}
