package docker

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/container"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// mounts gives all that a service mounts. Of two at one path, the later counts.
func (c composer) mounts(service *kube.Node) []container.Mount {
	var volumes []*kube.Node
	for _, from := range service.Get("volumes_from").Items() {
		name, _, _ := strings.Cut(from.Value, ":")
		volumes = append(volumes, c.project.root.Get("services", name, "volumes").Items()...)
	}
	var mounts []container.Mount
	taken := map[string]bool{}
	add := func(target string, at source.Pos, fill func(*container.Mount)) {
		m := container.Mount{At: container.Word{Text: path.Join("/", shown(target)), Pos: at}}
		if !taken[m.At.Text] {
			fill(&m)
			taken[m.At.Text], mounts = true, append(mounts, m)
		}
	}
	for _, kind := range []string{"configs", "secrets"} {
		for _, item := range slices.Backward(service.Get(kind).Items()) {
			target := cmp.Or(item.Get("target"), item.Get("source")).String()
			if kind == "secrets" && !path.IsAbs(target) {
				target = "/run/secrets/" + target
			}
			add(target, item.Nearest("target"), func(m *container.Mount) { c.fillConfig(m, kind, item) })
		}
	}
	for _, item := range slices.Backward(append(volumes, service.Get("volumes").Items()...)) {
		add(item.Get("target").String(), item.Nearest("target"), func(m *container.Mount) { c.fillVolume(m, service, item) })
	}
	for _, item := range service.Get("tmpfs").Items() {
		target, _, _ := strings.Cut(item.Value, ":")
		add(target, item.Pos, func(*container.Mount) {})
	}
	slices.SortFunc(mounts, func(a, b container.Mount) int { return strings.Compare(a.At.Text, b.At.Text) })
	return mounts
}

// anonymous gives the volumes that an image declares, which stay writable. One that holds configs is left
// out, since it starts as a copy of the image's files.
func anonymous(volumes []container.Word, own []container.Mount) []container.Mount {
	var mounts []container.Mount
	for _, at := range volumes {
		if !isConfigPath(at.Text) && !slices.ContainsFunc(own, func(m container.Mount) bool { return m.At.Text == at.Text }) {
			mounts = append(mounts, container.Mount{At: at, Unknown: true})
		}
	}
	return mounts
}

func (c composer) fillVolume(m *container.Mount, service, item *kube.Node) {
	from := item.Get("source")
	m.ReadOnly = isOn(item.Get("read_only"))
	switch item.Get("type").String() {
	case "tmpfs":
	case "bind":
		c.fillBind(m, from)
		if _, single := m.Files["."]; !single && c.othersWrite(service, from.String()) {
			m.Unknown = true
		}
	default:
		m.Unknown, m.Source = true, shown(from.String())
	}
}

// fillBind gives a mount the files at a path of the deploying machine.
func (c composer) fillBind(m *container.Mount, from *kube.Node) {
	name := from.String()
	m.Source = shown(name)
	if _, err := c.repo.Stat(name); err == nil && isLocal(name) {
		found := list(c.repo, name, m.At.Text, func(string, bool) bool { return false })
		_, single := found.files["."]
		m.Files, m.Unknown = found.files, !single && (len(found.unlisted) > 0 || mayGrow(c.repo, name))
		return
	}
	isFile := dialect.LooksLikeFile(m.At.Text)
	if isLocal(name) && !exists(c.repo, name) && isConfigPath(m.At.Text) {
		if isConfigName(m.At.Text) {
			c.reportMissing(from.Pos, name, c.dir, "Docker has no file to mount at "+m.At.Text+", and nginx does not start")
		} else if base := path.Base(m.At.Text); slices.Contains([]string{"nginx", "conf.d", "templates", "sites-enabled"}, base) {
			c.reportMissing(from.Pos, name, c.dir, "Docker mounts an empty folder over "+m.At.Text)
		}
	}
	if m.Unknown = !isFile; isFile {
		m.Files = map[string]container.File{".": {Text: source.Text{Data: m.Source}, Pos: m.At.Pos, Unknown: true}}
	}
}

// othersWrite reports whether a service that is not nginx can write to a bound folder, as certbot or docker-gen does.
func (c composer) othersWrite(service *kube.Node, dir string) bool {
	return slices.ContainsFunc(c.project.root.Get("services").Fields(), func(other *kube.Node) bool {
		return other != service && other.Get("image").String() != service.Get("image").String() &&
			slices.ContainsFunc(other.Get("volumes").Items(), func(item *kube.Node) bool {
				return item.Get("source").String() == dir && !isOn(item.Get("read_only"))
			})
	})
}

// fillConfig gives a mount one of the project's configs or secrets.
func (c composer) fillConfig(m *container.Mount, kind string, item *kube.Node) {
	name := item.Get("source").String()
	declared := c.project.root.Get(kind, name)
	file := container.File{Text: source.Text{Data: fmt.Sprint(kind, name, declared.Plain())}, Pos: item.Pos, Unknown: true}
	if content := declared.Get("content"); content != nil {
		file = c.inline(content, m.At.Text)
	}
	m.Files, m.ReadOnly = map[string]container.File{".": file}, true
	if from := declared.Get("file"); from != nil {
		c.fillBind(m, from)
	}
	for name, file := range m.Files {
		file.Secret = kind == "secrets"
		m.Files[name] = file
	}
}

// inline reads the content of a config. Compose replaces variables there too, nginx's among them.
func (c composer) inline(content *kube.Node, at string) container.File {
	file := container.File{Text: content.Text(), Pos: content.Pos}
	if isConfigPath(at) {
		file.Data = c.restoreEaten(file.Text, "write $$%s, and likewise each variable of nginx")
	}
	file.Data, file.Unknown = shown(file.Data), isUnknown(file.Data)
	return file
}
