package container

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A machine is one container, from its image to the start of nginx.
type machine struct {
	spec Spec
	ref  reference
	// base is the image, if it is known. nginx is that or the package that a layer installed, or nil.
	base, nginx *image
	// custom is the doubt about an image that is not known, or nil.
	custom *doubt
	files  *tree
	// volumes are the scratch volumes of the pod, by name.
	volumes map[string]*node
	inputs  []*input
	user    Word

	// building says that the layers are being applied, by root and with nothing mounted.
	building bool
	// isInit says that it is an init container.
	isInit bool
	// clutter is a command that may have made files anywhere but among nginx's config.
	clutter *doubt
	// lost is a command that may have done anything, and supervised one that starts others.
	lost, supervised *doubt
	// required holds the variables without which a script may end before nginx starts.
	required []*doubt
	// mayHaveRead says that a command has read files of which it is not known which.
	mayHaveRead bool
	// work counts steps and bytes against maxWork, and depth nested scripts and functions against maxDepth.
	work, depth int
	spent       bool
	// scripts holds the text of all that was followed since the layers.
	scripts []string
	// upstreamRepo says that a layer has named nginx.org, whose packages differ from a distribution's.
	upstreamRepo bool
	// otherPackage says that a layer has installed a package of nginx whose files are not known.
	otherPackage bool

	templates templateRun
	failures  []failure
	launch    *launch
	// result is how the command ends.
	result status
	// failed says that the command certainly ends before nginx starts.
	failed bool
	// findings and faults are those of Started.
	findings, faults []finding.Finding
}

// boot builds and mounts the files of a container, and follows its command.
func boot(spec Spec, volumes map[string]*node, isInit bool) *machine {
	m := &machine{spec: spec, isInit: isInit, ref: parseReference(spec.Image.Text), volumes: volumes, files: &tree{root: newFolder(), mounts: map[string]*mounted{}}}
	m.build()
	for _, init := range spec.Init {
		if sharesScratch(init, spec) {
			m.adopt(boot(asFirst(init, spec), volumes, true))
		}
	}
	m.mountAll()
	m.runCommand()
	return m
}

func (m *machine) build() {
	m.user = m.spec.User
	if m.base = m.ref.image(); m.base != nil {
		m.nginx = m.base
		m.unpack(m.base, m.spec.Image.Pos)
		if m.user.Text == "" {
			m.user = Word{Text: m.base.user, Pos: m.spec.Image.Pos}
		}
	} else {
		m.custom = &doubt{reason: fmt.Sprintf("what the image %q holds and does at its start is not known", m.spec.Image.Text), at: m.spec.Image.Pos, unread: true}
		m.files.root.open, m.files.root.writers = m.custom, unknownWriters
	}
	m.building = true
	for _, layer := range m.spec.Layers {
		m.apply(layer)
	}
	m.building, m.scripts, m.failures, m.launch = false, nil, nil, nil
}

func (m *machine) apply(layer Layer) {
	for _, name := range layer.Unknown {
		m.putUnknown(name, &doubt{reason: fmt.Sprintf("the repository does not show what this step puts at %s", name), at: layer.Pos, on: []string{name, layer.Source}})
	}
	for _, name := range slices.Sorted(maps.Keys(layer.Files)) {
		n := m.supply(name, layer.Files[name], nil)
		n.input.step = layer.Pos
		if m.files.find(name, true).node.isFolder() || among(path.Base(name), "bin sbin") { // COPY puts a file into a folder that is there.
			name = path.Join(name, path.Base(cmp.Or(n.Start.File, "file")))
			n.input.Path = name
		}
		if layer.Owned {
			m.files.makeFolder(path.Dir(name)).writers, n.writers, n.noExec = unknownWriters, unknownWriters, false
		}
		m.files.put(m.files.find(name, true).path, n)
	}
	if layer.Run != "" {
		arguments := &doubt{reason: "the arguments of the build are not known", at: layer.Pos}
		sh := m.newShell(layer.Env, arguments, layer.WorkDir)
		sh.runScript(scriptOf(Word{Text: layer.Run, Pos: layer.Pos, Origin: layer.Origin}), streams{})
		m.launch = nil
	}
}

// supply gives the node of a file of the Spec.
func (m *machine) supply(name string, f File, mount *Mount) *node {
	in := &input{Input: Input{Path: name, File: f, Mount: mount}}
	m.inputs = append(m.inputs, in)
	n := &node{input: in, noExec: f.NoExec, content: content{Text: f.Text, secret: f.Secret, from: []*input{in}}}
	if f.Unknown {
		n.Text, n.unknown = source.Text{}, true
		n.doubt = &doubt{reason: fmt.Sprintf("the repository does not show the content of %s", name), at: in.pos(), on: []string{name, f.Data}}
	}
	return n
}

// pos gives where an input is declared.
func (in *input) pos() source.Pos {
	if in.File.Pos.File == "" && in.File.Start.File == "" && in.Mount != nil {
		return in.Mount.At.Pos
	}
	return cmp.Or(in.File.Pos, in.File.Start)
}

// putUnknown notes that a file or folder of unknown content is copied to a path.
func (m *machine) putUnknown(name string, why *doubt) {
	at := m.files.find(name, true)
	if at.node == nil {
		m.files.put(at.path, unknownNode(name, why))
		return
	}
	at.node.each(func(n *node) {
		switch {
		case n.isFolder():
			n.open = why
		case n.isFile() && !n.builtin:
			n.content, n.input = unknownContent(why), nil
		}
	})
}

// unknownNode gives what may be a file or a folder. Its name is all that tells which.
func unknownNode(name string, why *doubt) *node {
	if ext := path.Ext(name); ext != "" && ext != ".d" {
		return &node{content: unknownContent(why), writers: unknownWriters}
	}
	return &node{entries: map[string]*node{}, open: why, vague: true, writers: unknownWriters}
}

// adopt takes over what an init container found.
func (m *machine) adopt(init *machine) {
	m.failed = init.reportFailure() || m.failed
	m.findings, m.faults = append(m.findings, init.findings...), append(m.faults, init.faults...)
	m.failures = append(m.failures, init.failures...)
}

// runCommand follows the entrypoint and its arguments.
func (m *machine) runCommand() {
	command := m.command()
	sh := m.newShell(m.spec.Env, m.unseenEnv(), m.spec.WorkDir)
	switch {
	case m.base == nil && m.spec.Entrypoint == nil && m.nginx == nil && !m.ref.isPlainSystem():
		sh.runCustomImage(command)
	case len(command) > 0:
		m.result = sh.call(command, command[0].pos, streams{}).run()
	}
}

// command gives the words that the container's first process is started with, as far as they are known.
func (m *machine) command() []value {
	var command []value
	add := func(words []Word, defaults []string) {
		for _, w := range words {
			command = append(command, value{text: w.Text, pos: w.Pos, lines: scriptOf(w)})
		}
		for _, text := range defaults {
			command = append(command, value{text: text, pos: m.spec.Image.Pos})
		}
	}
	base := cmp.Or(m.base, &image{})
	switch {
	case m.spec.Entrypoint != nil:
		add(slices.Concat(m.spec.Entrypoint, m.spec.Args), nil)
	case m.spec.Args != nil:
		add(nil, base.entrypoint)
		add(m.spec.Args, nil)
	default:
		add(nil, slices.Concat(base.entrypoint, base.cmd))
	}
	return command
}

// unseenEnv says why the container may have more variables than its Spec lists, or gives nil.
func (m *machine) unseenEnv() *doubt {
	if m.spec.UnseenEnv.File == "" {
		return m.custom
	}
	return &doubt{reason: "the container gets variables that the repository does not show", at: m.spec.UnseenEnv, on: []string{m.spec.UnseenSource}}
}

// unseenAt says why there may be something at a place where the tree has nothing, or gives nil.
func (m *machine) unseenAt(at place) *doubt {
	switch {
	case at.above.open != nil || at.above.doubt != nil:
		return cmp.Or(at.above.open, at.above.doubt)
	case at.mount != nil || m.isConfig(at.path):
		return nil
	case m.clutter == nil && len(m.spec.Mounts) == 0 && m.spec.UnseenEnv.File != "" && !m.building:
		return &doubt{reason: "what is mounted when the image is run is not known", at: m.spec.UnseenEnv}
	}
	return m.clutter
}

// isConfig reports whether a path lies where nginx's config, or the scripts that make it, are kept.
func (m *machine) isConfig(name string) bool {
	return within(name, "/etc/nginx") || within(name, scriptFolder) || m.nginx != nil && within(name, path.Dir(m.nginx.main))
}

func (m *machine) isRoot() Answer {
	switch name, _, _ := strings.Cut(m.user.Text, ":"); {
	case name == "" || strings.Contains(name, "$"):
		return Maybe
	case name == "0" || name == "root":
		return Yes
	}
	return No
}

// writable implements Started.Writable.
func (m *machine) writable(at place) Fact {
	switch {
	case m.building:
		return Fact{Answer: Yes}
	case at.mount != nil:
		return m.writableIn(at.mount)
	case within(at.path, "/dev"), within(at.path, "/proc"):
		return Fact{Answer: Yes, At: m.spec.Image.Pos}
	case at.node == nil && at.above.open != nil && !at.above.open.system: // It may be a link, or a volume of the image.
		return Fact{At: at.above.open.at}
	case m.spec.ReadOnlyRoot.File != "":
		return Fact{Answer: No, At: m.spec.ReadOnlyRoot}
	case m.isRoot() != No:
		return Fact{Answer: m.isRoot(), At: m.user.Pos}
	case at.node == nil && (at.above.open != nil || at.missing > 1 && m.unseenAt(at) != nil):
		return Fact{At: m.spec.Image.Pos}
	}
	return Fact{Answer: m.mayWrite(cmp.Or(at.node, at.above)), At: m.user.Pos}
}

func (m *machine) writableIn(mount *mounted) Fact {
	fact := Fact{Answer: Yes, At: mount.At.Pos, Mount: mount.Mount}
	switch {
	case mount.ReadOnly:
		fact.Answer = No
	case m.isRoot() != Yes && (mount.Unknown || len(mount.Files) > 0):
		fact.Answer = Maybe
	}
	return fact
}

// mayWrite says whether a user other than root may write a node. Without a group, a user is in group 0.
func (m *machine) mayWrite(n *node) Answer {
	name, group, _ := strings.Cut(m.user.Text, ":")
	switch {
	case n.writers == anyone:
		return Yes
	case n.writers == unknownWriters, n.doubt != nil && !n.doubt.system:
		return Maybe
	case n.writers == imageUser && (among(group, "0 root") || group == "" || name == "nginx" || name == m.base.user):
		return Yes
	}
	return No
}

// cause words why a path cannot be written.
func (m *machine) cause(denied Fact) string {
	switch {
	case denied.Mount != nil:
		return fmt.Sprintf("the mount at %s is read-only", denied.Mount.At.Text)
	case m.spec.ReadOnlyRoot.File != "":
		return "the root file system is read-only"
	}
	return fmt.Sprintf("user %s may not write there", m.user.Text)
}
