package printer

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/sandbox/stage"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

const (
	defaultRoot = "html"
	// maxServed is how many placeholders the folders that a config names may need. Each takes a page of memory.
	maxServed = 50_000
	// maxOthers is how many more are made for the rest of the tree, which only a path with ".." reaches.
	maxOthers = 500
	// maxLinks is how many links to folders are followed within each other, since they can form a cycle.
	maxLinks = 2
	// maxPasswordFile is room for some hundred thousand users.
	maxPasswordFile = 16 << 20
)

var errTooManyFiles = errors.New("too many files")

// path prints a path that nginx will serve or test. Without namespaces it comes out relative, whatever its variables hold.
func (out *Printout) path(name string) string {
	if name == "" {
		name = "." // With the empty prefix, the URI would follow nothing and be absolute.
	}
	underRoot := slices.ContainsFunc([]string{"document_root", "request_filename"}, func(variable string) bool {
		return strings.HasPrefix(name, "$"+variable) || strings.HasPrefix(name, "${"+variable+"}")
	})
	if !underRoot {
		out.paths = append(out.paths, name)
	}
	switch {
	case out.layout.Isolated:
	case path.IsAbs(name):
		return out.layout.Top() + name
	case name[0] == '$':
		if !underRoot {
			out.refuse("a path cannot start with a variable")
		}
		return "./" + name
	}
	return name
}

// passwordFile gives nginx a copy of a password file, to which a probe can add users.
func (out *Printout) passwordFile(d *syntax.Directive) *syntax.Directive {
	name := d.Args[0]
	i := slices.IndexFunc(out.Passwords, func(p stage.PasswordFile) bool { return p.Name == name })
	if i < 0 {
		i = len(out.Passwords)
		p := stage.PasswordFile{Name: name, Copy: out.layout.Own("users" + strconv.Itoa(i))}
		p.Content, p.InTree = readFile(out.printer.cfg.Files, name)
		out.Passwords = append(out.Passwords, p)
	}
	if strings.Contains(name, "$") {
		out.omit(d, "names its file by a variable")
	}
	return withArgs(d, path.Base(out.Passwords[i].Copy)) // It is relative to the config.
}

func readFile(files syntax.Files, name string) ([]byte, bool) {
	name, ok := files.Resolve(name)
	if !ok {
		return nil, false
	}
	if info, err := fs.Stat(files.FS, name); err != nil || !info.Mode().IsRegular() {
		return nil, false
	}
	f, err := files.FS.Open(name)
	if err != nil {
		return nil, false
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, maxPasswordFile))
	return content, err == nil
}

// listFiles lists the placeholders: for all that lies under a path that the config names, and for the rest if there is little.
func (out *Printout) listFiles() error {
	files := out.printer.cfg.Files
	if files.FS == nil {
		return nil
	}
	l := lister{Files: files, out: out, seen: map[string]bool{}, room: maxServed}
	for _, name := range out.paths {
		for _, start := range l.starts(name) {
			if l.list(start, 0) != nil {
				return fmt.Errorf("the config serves over %d files of the tree, which is more than the sandbox lays out", maxServed)
			}
		}
	}
	l.room = maxOthers
	out.Partial = l.list(".", 0) != nil
	return nil
}

type lister struct {
	syntax.Files
	out  *Printout
	seen map[string]bool
	room int
}

// starts gives the places in the tree below which a path of the config's can lead.
func (l *lister) starts(name string) []string {
	if fixed, _, varies := strings.Cut(name, "$"); varies {
		if fixed == "" {
			return []string{"."}
		}
		name = path.Dir(fixed + "x")
	}
	var starts []string
	if start, ok := l.Resolve(name); ok {
		starts = append(starts, start)
	}
	for _, m := range l.Mounts {
		if _, ok := below(path.Clean(m.At), path.Clean(name)); ok {
			starts = append(starts, m.Dir)
		}
	}
	return starts
}

// below gives the rest of a clean path after a folder that holds it.
func below(name, folder string) (string, bool) {
	if folder == "." {
		return name, !path.IsAbs(name)
	}
	return strings.CutPrefix(name+"/", strings.TrimSuffix(folder, "/")+"/")
}

// list adds a file, or a folder and all in it. What cannot be read does not exist.
func (l *lister) list(name string, links int) error {
	if l.seen[name] || path.Base(name) == ".git" || links > maxLinks {
		return nil
	}
	l.seen[name] = true
	info, err := fs.Stat(l.FS, name)
	if err != nil {
		return nil
	}
	if l.room--; l.room < 0 {
		return errTooManyFiles
	}
	l.add(name, info)
	if !info.IsDir() {
		return nil
	}
	entries, _ := fs.ReadDir(l.FS, name)
	for _, entry := range entries {
		inner := links
		if entry.Type() == fs.ModeSymlink {
			inner++
		}
		if err := l.list(path.Join(name, entry.Name()), inner); err != nil {
			return err
		}
	}
	return nil
}

// add places a file where a relative path finds it, and under each absolute folder that holds it.
func (l *lister) add(name string, info fs.FileInfo) {
	places := []string{path.Join(l.out.layout.Token, name)}
	for _, m := range l.Mounts {
		if rest, ok := below(name, path.Clean(m.Dir)); ok {
			absolute := path.Join(m.At, rest)
			if back, _ := l.Resolve(absolute); back == name {
				places = append(places, l.out.layout.Place(absolute))
			}
		}
	}
	for _, place := range places {
		l.out.Files = append(l.out.Files, stage.File{Place: place, Folder: info.IsDir(), Executable: info.Mode()&0o100 != 0})
	}
}
