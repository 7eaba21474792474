package container

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
)

// isScratch reports whether a mount is of a volume that starts with no files of the repository, and that
// one container may fill for another.
func isScratch(mount Mount) bool { return mount.Volume != "" && len(mount.Files) == 0 }

// sharesScratch reports whether an init container may write to a volume that another container mounts. With
// several of them, one may write what the next reads, so any scratch volume counts.
func sharesScratch(init, reader Spec) bool {
	return slices.ContainsFunc(reader.Mounts, isScratch) &&
		slices.ContainsFunc(init.Mounts, func(m Mount) bool { return isScratch(m) && !m.ReadOnly })
}

// asFirst gives an init container as it runs: before any other has written to the scratch volumes that the
// main one knows to start empty.
func asFirst(init, main Spec) Spec {
	init.Init, init.Mounts = nil, slices.Clone(init.Mounts)
	for i, mount := range init.Mounts {
		if slices.ContainsFunc(main.Mounts, func(m Mount) bool { return isScratch(m) && m.Volume == mount.Volume && !m.Unknown }) {
			init.Mounts[i].Unknown = false
		}
	}
	return init
}

// mountAll mounts the outer volumes before those inside them, as container runtimes do.
func (m *machine) mountAll() {
	var mounts []*Mount
	for i := range m.spec.Mounts {
		mounts = append(mounts, &m.spec.Mounts[i])
	}
	slices.SortStableFunc(mounts, func(a, b *Mount) int { return cmp.Compare(len(path.Clean(a.At.Text)), len(path.Clean(b.At.Text))) })
	for _, mount := range mounts {
		m.mount(mount)
	}
}

func (m *machine) mount(mount *Mount) {
	at := m.files.find("/"+mount.At.Text, true)
	if at.path == "/" {
		return
	}
	root := m.volume(mount, at)
	if at.node != nil && !at.node.vague && root.isFolder() != at.node.isFolder() {
		m.reportMismatch(mount, root)
		return
	}
	if at.node == nil {
		point := &node{}
		if root.isFolder() {
			point = newFolder()
		}
		m.files.put(at.path, point)
	}
	m.files.mounts[at.path] = &mounted{Mount: mount, root: root, hidden: at.node}
}

// volume gives what a mount puts at a place.
func (m *machine) volume(mount *Mount, at place) *node {
	if f, single := mount.Files["."]; single {
		if f.Unknown && at.node.isFolder() {
			return unknownNode("", unseenVolume(mount))
		}
		return m.supply(at.path, f, mount)
	}
	volume := &tree{root: newFolder()}
	if isScratch(*mount) {
		volume.root = cmp.Or(m.volumes[mount.Volume], volume.root)
		m.volumes[mount.Volume] = volume.root
	}
	if mount.Unknown {
		volume.root.each(func(n *node) {
			if n.isFolder() {
				n.open = unseenVolume(mount)
			}
		})
	}
	for _, name := range slices.Sorted(maps.Keys(mount.Files)) {
		volume.put("/"+name, m.supply(path.Join(at.path, name), mount.Files[name], mount))
	}
	if len(mount.Files) > 0 {
		return volume.root
	}
	return subPath(volume, mount, at)
}

// subPath gives the part of a volume without files that a mount takes. The kubelet makes a folder where
// there is nothing.
func subPath(volume *tree, mount *Mount, at place) *node {
	part := volume.find("/"+mount.SubPath, true)
	why := cmp.Or(part.above.open, part.above.doubt)
	switch {
	case why != nil && at.node.isFile() && !part.node.isFile():
		return &node{content: unknownContent(why)}
	case part.node != nil && (part.node != volume.root || why == nil || at.node != nil || len(part.node.entries) > 0):
		return part.node
	case why != nil && at.node == nil && path.Ext(at.path) == ".conf":
		return &node{content: unknownContent(why)}
	}
	return volume.makeFolder(part.path)
}

func unseenVolume(mount *Mount) *doubt {
	return &doubt{
		reason: fmt.Sprintf("the repository does not show all that is mounted at %s", mount.At.Text), at: mount.At.Pos,
		on: []string{mount.At.Text, mount.SubPath, mount.Source},
	}
}

func (m *machine) reportMismatch(mount *Mount, root *node) {
	if root.isFolder() {
		m.stop(RuleMountType, mount.At.Pos, "a folder is mounted at %s, which is a file, so the container cannot be created", mount.At.Text).
			Fix = fmt.Sprintf("mount the one file, as with subPath: %s", path.Base(mount.At.Text))
		return
	}
	m.stop(RuleMountType, mount.At.Pos, "a single file is mounted at %s, which is a folder, so the container cannot be created", mount.At.Text).
		Fix = "add the file's name to the path of the mount"
}

// hiderOf gives the mount that hides what the image has at a path, and that thing.
func (m *machine) hiderOf(at place) (*mounted, *node) {
	if at.mount == nil {
		return nil, nil
	}
	image := tree{root: m.files.root}
	under := image.find(at.path, true)
	if under.node == nil && under.above.open != nil && path.Base(path.Dir(under.path)) == "modules" {
		under.node = under.above // The modules of an image are not listed.
	}
	if under.node == nil || at.mount.hidden == nil {
		return nil, nil
	}
	return at.mount, under.node
}
