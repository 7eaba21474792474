package syntax

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/source"
)

// confRoots are the folders in which the usual packages and images keep nginx.conf.
var confRoots = []string{
	"/usr/local/openresty/nginx/conf",
	"/opt/bitnami/nginx/conf",
	"/opt/homebrew/etc/nginx",
	"/usr/local/nginx/conf",
	"/usr/local/etc/nginx",
	"/etc/openresty",
	"/etc/nginx",
}

// IsDropIn reports whether a folder of this name is by convention included whole by a main file
// in the folder above it.
func IsDropIn(folder string) bool {
	switch folder {
	case "conf.d", "http.d", "stream.d", "streams.d", "vhosts.d", "sites.d", "sites-enabled", "streams-enabled", "site-confs", "templates":
		return true
	}
	return false
}

// A layout works out where the paths that a config names lie in the tree.
type layout struct {
	Files
	// home is the folder of the files that were asked for. For a main file it is Dir.
	home string
	// roots names those files. No path is ever inferred to lead back to them.
	roots    []string
	fragment bool
}

func newLayout(fsys fs.FS, roots []string, fragment bool) *layout {
	home := path.Dir(roots[len(roots)-1])
	dir := home
	if base := path.Base(home); fragment && (IsDropIn(base) || base == "sites-available") {
		dir = path.Dir(home)
	}
	l := &layout{Files: Files{FS: fsys, Dir: dir}, home: home, roots: roots, fragment: fragment}
	for _, at := range confRoots {
		l.Mounts = append(l.Mounts, Mount{At: at, Dir: dir})
	}
	return l
}

// follow resolves the links in a name. An absolute link leads where an include of its target would.
func (l *layout) follow(name string) (string, fs.FileInfo, error) {
	return source.Follow(l.FS, name, l.placeLink)
}

func (l *layout) placeLink(link, target string) (string, bool) {
	// Wherever a site was enabled, sites-available was next to sites-enabled.
	if _, site, ok := strings.Cut(path.Clean(target), "/sites-available/"); ok && path.Base(path.Dir(link)) == "sites-enabled" {
		return path.Join(path.Dir(link), "../sites-available", site), true
	}
	return l.Resolve(target)
}

// exists reports whether there is something at name, even a link that leads nowhere.
func (l *layout) exists(name string) bool {
	dir, _, err := l.follow(path.Dir(name))
	if err == nil {
		_, err = fs.Lstat(l.FS, path.Join(dir, path.Base(name)))
	}
	return !errors.Is(err, fs.ErrNotExist)
}

// place gives the name in the tree of a file or, if folder is set, of the folder of a glob. It
// reports false for a path outside the tree. The name need not exist.
func (l *layout) place(written string, folder bool) (string, bool) {
	name, inside := l.Resolve(written)
	if inside && (l.exists(name) || !folder && l.exists(name+templateSuffix)) {
		return name, true
	}
	if !path.IsAbs(written) {
		if !l.fragment || !inside {
			return name, inside
		}
		written = path.Join("/etc/nginx", written) // Where a fragment's relative paths start is a guess.
	}
	// A file that is missing from a folder that the tree does have is just missing.
	if inside && !folder && path.Dir(name) != l.Dir && l.exists(path.Dir(name)) {
		return name, true
	}
	if found, ok := l.infer(path.Clean(written), folder); ok {
		return found, true
	}
	return name, inside
}

// infer looks for the longest end of an absolute path that exists near the config.
func (l *layout) infer(abs string, folder bool) (string, bool) {
	bases := l.bases()
	for i := range len(abs) - 1 {
		if abs[i] != '/' {
			continue
		}
		for _, base := range bases {
			if name, ok := l.try(abs[:i], abs[i+1:], base, folder); ok {
				return name, true
			}
		}
	}
	return "", false
}

// try checks whether the path prefix/suffix can be base/suffix in the tree, and records it if so.
func (l *layout) try(prefix, suffix, base string, folder bool) (string, bool) {
	name := path.Join(base, suffix)
	if !l.exists(name) || slices.Contains(l.roots, name) || folder && name == l.home {
		return "", false
	}
	// One name in common is weak evidence, unless the path says that it is nginx's.
	strong := strings.Contains(suffix, "/") || path.Base(prefix) == "nginx" || IsDropIn(suffix)
	switch {
	case strong && base == l.Dir && prefix != "" && !l.mounted(prefix):
		l.mount(prefix, base)
	case strong, folder && base == l.Dir, strings.Contains(prefix, "nginx"), strings.Contains(prefix, "openresty"):
		l.mount(prefix+"/"+suffix, name)
	default:
		return "", false
	}
	return name, true
}

// bases gives the folders under which infer looks, nearest first. The files around an nginx.conf
// further up belong to that one: a fragment may share them, but another main file does not.
func (l *layout) bases() []string {
	bases := slices.Compact([]string{l.Dir, l.home})
	for dir, owned := l.Dir, false; dir != "." && !owned; {
		dir = path.Dir(dir)
		if owned = l.exists(path.Join(dir, "nginx.conf")); !owned || l.fragment {
			bases = append(bases, dir)
		}
	}
	return bases
}

func (l *layout) mounted(abs string) bool {
	_, ok := l.Resolve(abs)
	return ok
}

func (l *layout) mount(at, dir string) {
	if slices.ContainsFunc(l.Mounts, func(m Mount) bool { return m.At == at }) {
		return
	}
	l.Mounts = append(l.Mounts, Mount{At: at, Dir: dir})
	slices.SortStableFunc(l.Mounts, func(a, b Mount) int { return cmp.Compare(len(b.At), len(a.At)) })
}
