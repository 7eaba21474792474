package container

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// maxLinks is how many links Linux follows in one path.
const maxLinks = 40

// writers says who may write a file or folder, besides root.
type writers int

const (
	rootOnly writers = iota
	// imageUser is the user of the image, and anyone in group 0.
	imageUser
	anyone
	unknownWriters
)

// A node is a file, a folder or a link.
type node struct {
	// entries is not nil for a folder, and link not empty for a link.
	entries map[string]*node
	link    string
	// content is that of a file. The doubt of a folder says that a command may have added to it.
	content
	// open says why a folder may have more entries.
	open *doubt
	// vague says that what is taken for a folder may be a file.
	vague   bool
	writers writers
	noExec  bool
	// builtin says that it is a script of the image which this package models.
	builtin bool
	// input is set while the file is as the Spec supplied it.
	input *input
}

func newFolder() *node { return &node{entries: map[string]*node{}} }

func (n *node) isFolder() bool { return n != nil && n.entries != nil }
func (n *node) isFile() bool   { return n != nil && n.entries == nil && n.link == "" }
func (n *node) names() []string {
	return slices.Sorted(maps.Keys(n.entries))
}

// each visits n and all below it in the same file system.
func (n *node) each(visit func(*node)) {
	visit(n)
	for _, entry := range n.entries {
		entry.each(visit)
	}
}

// A tree is the files of a container.
type tree struct {
	root *node
	// mounts are by their paths without links.
	mounts map[string]*mounted
}

// A mounted is a volume in a tree.
type mounted struct {
	*Mount
	root *node
	// hidden is what was at its path before, or nil.
	hidden *node
}

// A place is where a path leads.
type place struct {
	// path has no links in it.
	path string
	// node is nil if nothing is there. above is the nearest thing above it that exists, and missing counts
	// the names that do not.
	node, above *node
	missing     int
	mount       *mounted
}

// find resolves an absolute path. It follows a link at the end only if follow is set.
func (t *tree) find(name string, follow bool) place {
	stack := []place{{path: "/", node: t.root, above: t.root}}
	rest := strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		element, here := rest[0], stack[len(stack)-1]
		rest = rest[1:]
		switch element {
		case "", ".":
			continue
		case "..":
			stack = stack[:max(len(stack)-1, 1)]
			continue
		}
		next := t.step(here, element)
		if next.node == nil || next.node.link == "" || !follow && len(rest) == 0 {
			stack = append(stack, next)
			continue
		}
		if links++; links > maxLinks {
			next.node, next.missing = nil, 1
			return next
		}
		if path.IsAbs(next.node.link) {
			stack = stack[:1]
		}
		rest = append(strings.Split(next.node.link, "/"), rest...)
	}
	return stack[len(stack)-1]
}

// step gives an entry of a folder.
func (t *tree) step(from place, name string) place {
	next := place{path: strings.TrimSuffix(from.path, "/") + "/" + name, above: from.above, missing: from.missing + 1, mount: from.mount}
	if from.node != nil {
		next.above, next.node = from.node, from.node.entries[name]
	}
	if m := t.mounts[next.path]; m != nil {
		next.node, next.mount = m.root, m
	}
	if next.node != nil {
		next.missing = 0
	}
	return next
}

// walk visits a place and all below it, in order and across mounts. It follows no link.
func (t *tree) walk(from place, visit func(place)) {
	if from.node == nil {
		return
	}
	visit(from)
	for _, name := range from.node.names() {
		t.walk(t.step(from, name), visit)
	}
}

// makeFolder gives the folder at a path. It makes what is missing, and replaces a file that is in the way.
func (t *tree) makeFolder(name string) *node {
	here := place{path: "/", node: t.root}
	for element := range strings.SplitSeq(t.find(name, true).path[1:], "/") {
		if element == "" {
			continue
		}
		next := t.step(here, element)
		if !next.node.isFolder() {
			next.node = newFolderIn(here.node)
			here.node.entries[element] = next.node
		}
		here = next
	}
	here.node.vague = false
	return here.node
}

// newFolderIn makes a folder that, in one whose entries are unknown, may have been there before.
func newFolderIn(parent *node) *node {
	folder := newFolder()
	if folder.doubt = parent.doubt; parent.open != nil && !parent.open.system {
		folder.open, folder.writers = parent.open, unknownWriters
	}
	return folder
}

// put replaces whatever is at a path. A mount point keeps its node, which other containers may share.
func (t *tree) put(name string, n *node) {
	at := t.find(name, false)
	switch {
	case at.path == "/":
	case t.mounts[at.path] != nil:
		*at.node = *n
	default:
		t.makeFolder(path.Dir(at.path)).entries[path.Base(at.path)] = n
	}
}

// within reports whether a clean path is a folder or lies below it.
func within(name, folder string) bool {
	return strings.HasPrefix(name+"/", strings.TrimSuffix(folder, "/")+"/")
}
