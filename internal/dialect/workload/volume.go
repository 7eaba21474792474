package workload

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/container"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A Volume is what a pod's volume holds before any container has run.
type Volume struct {
	Files map[string]container.File
	// Unknown says that it may hold other files too.
	Unknown bool
	// Projected says that the kubelet writes it, and that containers cannot.
	Projected bool
}

// Volume gives the content of one of a pod's volumes. That of nil is unknown.
func (c *Cluster) Volume(pod *kube.Pod, volume *kube.Node) Volume {
	k, v := kubelet{c, pod}, Volume{Files: map[string]container.File{}}
	mode := DefaultMode(volume)
	for _, from := range append([]*kube.Node{volume}, volume.Get("projected", "sources").Items()...) {
		for _, field := range from.Fields() {
			if field.Type == kube.Null {
				continue
			}
			switch field.Key {
			case "configMap":
				v.project(k.open("ConfigMap", field.Get("name")), field, mode)
			case "secret":
				v.project(k.open("Secret", cmp.Or(field.Get("secretName"), field.Get("name"))), field, mode)
			case "downwardAPI":
				v.reserve(field.Get("items").Items()...)
			case "serviceAccountToken", "clusterTrustBundle":
				v.reserve(field)
			case "name", "emptyDir", "projected":
			default:
				v.Unknown = true
			}
		}
	}
	v.Unknown = v.Unknown || volume == nil
	return v
}

// project adds the keys of a store, or those that the items of a source pick.
func (v *Volume) project(s *Store, from, mode *kube.Node) {
	v.Projected = true
	items := from.Get("items").Items()
	if len(items) == 0 {
		for key, file := range s.Files {
			file.NoExec = !isExecutable(mode)
			v.Files[key] = file
		}
		v.Unknown = v.Unknown || s.Open
	}
	for _, item := range items {
		if file, ok := s.file(item.Get("key"), from.Get("optional").True()); ok {
			if name := item.Get("path"); name != nil && name.Value != item.Get("key").String() {
				file.Pos = name.Pos // That is where the file gets its name.
			}
			file.NoExec = !isExecutable(cmp.Or(item.Get("mode"), mode))
			v.Files[path.Clean(item.Get("path").String())] = file
		}
	}
}

// DefaultMode gives the field that sets the permissions of a volume's files, or nil.
func DefaultMode(volume *kube.Node) *kube.Node {
	return cmp.Or(volume.Get("configMap", "defaultMode"), volume.Get("secret", "defaultMode"), volume.Get("projected", "defaultMode"))
}

func isExecutable(mode *kube.Node) bool {
	bits, _ := mode.Int() // The default, 0644, is not.
	return bits&0o111 != 0
}

// reserve adds files whose content is only known at run time.
func (v *Volume) reserve(items ...*kube.Node) {
	v.Projected = true
	for _, item := range items {
		v.Files[path.Clean(item.Get("path").String())] = container.File{Text: source.Text{Data: describe(item)}, Pos: item.Pos, Unknown: true}
	}
}

// Below gives the files at a subPath, by their names in the mount. A file itself is ".".
func (v Volume) Below(subPath string) map[string]container.File {
	if subPath = path.Clean(subPath); subPath == "." {
		return v.Files
	}
	if file, ok := v.Files[subPath]; ok {
		return map[string]container.File{".": file}
	}
	files := map[string]container.File{}
	for name, file := range v.Files {
		if rest, ok := strings.CutPrefix(name, subPath+"/"); ok {
			files[rest] = file
		}
	}
	return files
}

func (k kubelet) mount(c, m *kube.Node, env *environment) container.Mount {
	name := m.Get("name").String()
	volume := k.pod.Spec.Get("volumes").Find("name", name)
	v := k.Volume(k.pod, volume)
	subPath, sure := m.Get("subPath").String(), true
	if expr := m.Get("subPathExpr"); expr != nil {
		subPath, sure = env.expandPublic(expr.Value)
	}
	mount := container.Mount{
		At: container.Word{Text: MountPath(m), Pos: m.Nearest("mountPath")}, Volume: name, SubPath: subPath,
		Files: v.Below(subPath), ReadOnly: v.Projected || m.Get("readOnly").True(),
		Unknown: v.Unknown || !v.Projected && k.othersWrite(c, name),
	}
	if mount.Unknown || !sure {
		mount.Source = describe(volume)
	}
	_, isFile := mount.Files["."]
	switch absent := subPath != "" && len(mount.Files) == 0; {
	case isFile:
		mount.Unknown = false
	case absent && (v.Projected || mount.Unknown || !sure) && dialect.LooksLikeFile(mount.At.Text):
		file := container.File{Text: source.Text{Data: describe(volume) + subPath}, Pos: mount.At.Pos, Unknown: true}
		mount.Files, mount.Unknown = map[string]container.File{".": file}, false
	case absent && (v.Projected || !sure):
		mount.Unknown = true
	}
	return mount
}

// othersWrite reports whether a container that runs beside c can write to a volume.
func (k kubelet) othersWrite(c *kube.Node, volume string) bool {
	return slices.ContainsFunc(Running(k.pod), func(other *kube.Node) bool {
		return other != c && slices.ContainsFunc(other.Get("volumeMounts").Items(), func(m *kube.Node) bool {
			return m.Get("name").String() == volume && !m.Get("readOnly").True()
		})
	})
}

// injected gives the mounts that an admission webhook adds because the pod asks for them.
func (k kubelet) injected() []container.Mount {
	const prefix = "vault.hashicorp.com/"
	annotations := k.pod.Template.Get("metadata", "annotations")
	asked := annotations.Get(prefix + "agent-inject")
	if asked.String() != "true" {
		return nil
	}
	at := container.Word{Text: "/vault/secrets", Pos: asked.Pos}
	if own := annotations.Get(prefix + "secret-volume-path"); own != nil {
		at = container.Word{Text: path.Join("/", own.Value), Pos: own.Pos}
	}
	return []container.Mount{{At: at, Unknown: true}}
}
