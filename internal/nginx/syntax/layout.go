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
	roots []string
}

func newLayout(fsys fs.FS, roots []string, fragment bool) *layout {
	home := path.Dir(roots[len(roots)-1])
	dir := home
	if base := path.Base(home); fragment && (IsDropIn(base) || base == "sites-available") {
		dir = path.Dir(home)
	}
	l := &layout{Files: Files{FS: fsys, Dir: dir}, home: home, roots: roots}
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
func (l *layout) place(written string, folder, fragment bool) (string, bool) {
	name, inside := l.Resolve(written)
	if inside && (l.exists(name) || !folder && l.exists(name+templateSuffix)) {
		return name, true
	}
	if !path.IsAbs(written) {
		if !fragment || !inside {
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

// infer looks for the longest end of an absolute path that exists near the config, and records
// where the start of the path must then be mounted.
func (l *layout) infer(abs string, folder bool) (string, bool) {
	bases := l.bases()
	for i := range len(abs) - 1 {
		if abs[i] != '/' {
			continue
		}
		prefix, suffix := abs[:i], abs[i+1:]
		for _, base := range bases {
			name := path.Join(base, suffix)
			if !l.exists(name) || slices.Contains(l.roots, name) || folder && name == l.home {
				continue
			}
			// One name in common is weak evidence, unless the path says that it is nginx's.
			alone := !strings.Contains(suffix, "/")
			if alone && !strings.Contains(prefix, "nginx") && !strings.Contains(prefix, "openresty") && (!folder || base != l.Dir) {
				continue
			}
			if base == l.Dir && prefix != "" && !l.mounted(prefix) && (!alone || path.Base(prefix) == "nginx") {
				l.mount(prefix, base)
			} else {
				l.mount(abs, name)
			}
			return name, true
		}
	}
	return "", false
}

// bases gives the folders under which infer looks, nearest first. It stops below a folder with an
// nginx.conf of its own, whose files belong to that one.
func (l *layout) bases() []string {
	bases := slices.Compact([]string{l.Dir, l.home})
	for dir := l.Dir; dir != "."; {
		if dir = path.Dir(dir); l.exists(path.Join(dir, "nginx.conf")) {
			break
		}
		bases = append(bases, dir)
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

// glob gives the names under dir that match pattern, in the order of glob(3). Folders that do not
// exist hold no match; any other failure is an error.
func (l *layout) glob(dir, pattern string) ([]string, error) {
	names := []string{dir}
	for element := range strings.SplitSeq(pattern, "/") {
		var next []string
		for _, parent := range names {
			matches, err := l.matchIn(parent, element)
			if err != nil {
				return nil, err
			}
			next = append(next, matches...)
		}
		if names = next; len(names) > maxMatches {
			return nil, errTooManyMatches
		}
	}
	slices.Sort(names)
	return names, nil
}

// maxMatches bounds a glob such as */*/*/*, which links to folders can make exponential.
const maxMatches = 100_000

var errTooManyMatches = errors.New("it matches more than 100,000 names, which is the limit")

func (l *layout) matchIn(parent, element string) ([]string, error) {
	dir, info, err := l.follow(parent)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if element == "" || element == "." || element == ".." {
		return []string{parent + "/" + element}, nil
	}
	entries, err := fs.ReadDir(l.FS, dir)
	var matches []string
	for _, entry := range entries {
		if matchName(element, entry.Name()) {
			matches = append(matches, parent+"/"+entry.Name())
		}
	}
	return matches, err
}
