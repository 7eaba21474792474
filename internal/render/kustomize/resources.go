package kustomize

import (
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// addResources adds the kustomization's resources to m, and gives those that are other kustomizations.
func (l *layer) addResources(m resmap.ResMap) (bases []base) {
	l.k.Resources = keep(l.k.Resources, func(i int, written *string) bool {
		named, before := entry(l.written, i, "resources", "bases"), m.Size()
		if l.piped != nil && l.isLocal() && !isRemote(*written) && isManifest(*written) && !exists(l.repo, l.resolve(*written)) {
			*written = l.addPiped(m, named.Pos)
			return true
		}
		layers := l.layers
		kept := l.addResource(m, written, named.Pos)
		if l.layers > layers {
			bases = append(bases, l.newBase(named, m.Resources()[before:]))
		}
		return kept
	})
	if l.piped != nil && l.parent == nil {
		l.k.Resources = append(l.k.Resources, l.addPiped(m, l.written.Pos))
	}
	return bases
}

// addResource adds the objects of a file or a folder. It reports false if the build goes without it.
func (l *layer) addResource(m resmap.ResMap, written *string, at source.Pos) bool {
	if l.isFolder(*written) {
		return l.addFolder(m, written, at, false)
	}
	if !l.obtain(written, at) {
		return false
	}
	l.try(at, func() error {
		documents, err := l.documents(*written, at)
		if err != nil {
			return err
		}
		return l.addObjects(m, []byte(l.texts[*written].Data), documents)
	})
	// If Kustomize fails on a file, it tries the name as a repository, which this one can never be.
	if !path.IsAbs(*written) {
		*written = "./" + *written
	}
	return true
}

func (l *layer) isFolder(written string) bool {
	if isURL(written) {
		_, isGit := parseGitURL(written)
		return isGit && !isManifest(written)
	}
	info, err := fs.Stat(l.repo, l.resolve(written))
	return err == nil && info.IsDir() && written != "" || err != nil && isRemote(written)
}

// addFolder adds a base, or applies a component. It reports false if the build goes without it.
func (l *layer) addFolder(m resmap.ResMap, written *string, at source.Pos, isComponent bool) bool {
	s, dir, ok := l.locateFolder(*written, at)
	if !ok {
		return false
	}
	named := *written
	*written = l.madeUp() // Kustomize fails on this, as it would on a folder that cannot be entered.
	below := l.enter(l, s, dir, at)
	if below == nil {
		return true
	}
	relative, _ := filepath.Rel(l.root, below.root) // Both are absolute.
	*written = "./" + relative
	if below.isComponent() != isComponent {
		l.note(at, misplaced(at, redactURL(named), below.k.Kind))
	}
	if isComponent || m.Size() == 0 {
		below.accumulate(m)
		return true
	}
	own := resmap.New()
	below.accumulate(own)
	for _, res := range own.Resources() {
		l.try(at, func() error { return l.appendOnce(m, res, at) })
	}
	return true
}

func misplaced(at source.Pos, written, kind string) error {
	list := "resources"
	if kind == types.ComponentKind {
		list = "components"
	}
	return refuse(at, "list it under "+list, "%q is a %s, and belongs under %s", written, kind, list)
}

// locateFolder gives the folder that an entry names, fetching it if need be.
func (l *layer) locateFolder(written string, at source.Pos) (s store, dir string, ok bool) {
	if base, isGit := parseGitURL(written); isGit {
		return l.fetchBase(base, written, at)
	}
	dir = l.resolve(written)
	if len(kustomizationFiles(l.repo, dir)) == 0 {
		if why := l.excuse(dir); why != "" {
			l.gap(at, "the build goes without %q, which %s", written, why)
			return s, "", false
		}
	}
	if _, err := fs.Stat(l.repo, dir); err != nil {
		l.note(at, l.unreadable(written, at, source.Cause(err)).stop())
		return s, "", false
	}
	return l.store, dir, true
}

// obtain sees to it that a path names a file to read, and reports false if the build goes without it.
// It fetches a URL, and puts a path in its place.
func (l *layer) obtain(written *string, at source.Pos) bool {
	if isURL(*written) {
		data, ok := l.fetchFile(*written, at)
		if *written = l.madeUp(); ok {
			l.provide(*written, textAt(at, data))
		}
		return ok
	}
	if name := l.resolve(*written); *written != "" && !exists(l.repo, name) {
		if why := l.excuse(name); why != "" {
			l.gap(at, "the build goes without %q, which %s", *written, why)
			return false
		}
	}
	return true
}

func isManifest(name string) bool {
	name, _, _ = strings.Cut(name, "?")
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}

// describe names an object in a message.
func describe(n *kube.Node) string {
	return fmt.Sprintf("%s %q", n.Get("kind").String(), n.Get("metadata", "name").String())
}
