package docker

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/kube"
)

// merge gives what Compose makes of a field in two files. It changes neither.
func (p *project) merge(base, over *kube.Node) *kube.Node {
	switch tag := p.tags[over.At()]; {
	case over == nil:
		return base
	case tag == "!reset" && over.Key != "":
		return nil
	case base == nil, tag != "" && over.Key != "", base.Type != over.Type && over.Type != kube.Null:
		return over
	case over.Is(kube.Null) && len(base.Children) > 0:
		return base
	}
	merged := *over
	switch {
	case over.Is(kube.Map):
		merged.Children = slices.Clone(base.Children)
		index := map[string]int{}
		for i, field := range base.Children {
			index[field.Key] = i
		}
		for _, field := range over.Children {
			if i, ok := index[field.Key]; ok {
				merged.Children[i] = p.merge(base.Children[i], field)
			} else {
				merged.Children = append(merged.Children, p.merge(nil, field))
			}
		}
		merged.Children = slices.DeleteFunc(merged.Children, func(n *kube.Node) bool { return n == nil })
	case over.Is(kube.List) && !slices.Contains([]string{"command", "entrypoint", "test"}, over.Key):
		merged.Children = slices.Concat(base.Children, over.Children) // Of two mounts at one path, the later counts.
	}
	return &merged
}

// lengthen respells the short forms of a file, so that they can be merged, and resolves its paths.
func (p *project) lengthen(file *kube.Node, dir string) {
	resolve := func(n *kube.Node) {
		if n.Is(kube.String) {
			n.Value = p.resolve(dir, n.Value)
		}
	}
	for _, item := range slices.Concat(file.Get("configs").Fields(), file.Get("secrets").Fields()) {
		resolve(item.Get("file"))
	}
	for _, service := range file.Get("services").Fields() {
		for _, field := range service.Fields() {
			lengthenField(field)
		}
		if build := service.Get("build"); build != nil {
			toMap(build.Get("args"))
			resolve(build.Get("context"))
		}
		resolve(service.Get("extends", "file"))
		for _, item := range service.Get("env_file").Items() {
			resolve(item.Get("path"))
		}
		for _, item := range service.Get("volumes").Items() {
			if item.Get("type").String() == "bind" {
				resolve(item.Get("source"))
			}
		}
	}
}

func lengthenField(field *kube.Node) {
	switch field.Key {
	case "environment", "networks", "depends_on":
		toMap(field)
	case "build":
		wrap(field, "context")
	case "tmpfs":
		toList(field)
	case "env_file":
		toList(field)
		for _, item := range field.Items() {
			wrap(item, "path")
		}
	case "configs", "secrets":
		for _, item := range field.Items() {
			wrap(item, "source")
		}
	case "volumes":
		for _, item := range field.Items() {
			lengthenMount(item)
		}
	}
}

// lengthenMount reads "[source:]target[:options]".
func lengthenMount(item *kube.Node) {
	if !item.Is(kube.String) {
		return
	}
	parts := strings.Split(item.Value, ":")
	if len(parts) > 2 && len(parts[0]) == 1 && strings.IndexAny(parts[1], `\/`) == 0 && path.IsAbs(parts[2]) { // A drive of Windows.
		parts = append([]string{parts[0] + ":" + parts[1]}, parts[2:]...)
	} else if len(parts) == 1 {
		parts = []string{"", parts[0]}
	}
	kind, readOnly := "volume", "false"
	if strings.IndexAny(parts[0], "./~") == 0 || strings.Contains(parts[0], ":") || isUnknown(parts[0]) {
		kind = "bind"
	}
	if len(parts) > 2 && slices.Contains(strings.Split(parts[2], ","), "ro") {
		readOnly = "true"
	}
	item.Type, item.Value = kube.Map, ""
	for pair := range slices.Chunk([]string{"type", kind, "source", parts[0], "target", parts[1], "read_only", readOnly}, 2) {
		item.Children = append(item.Children, &kube.Node{Key: pair[0], Type: kube.String, Value: pair[1], Pos: item.Pos})
	}
}

// wrap turns a string into a mapping that has it under a key.
func wrap(n *kube.Node, key string) {
	if n.Is(kube.String) {
		*n = kube.Node{Key: n.Key, Type: kube.Map, Pos: n.Pos, Children: []*kube.Node{{Key: key, Type: kube.String, Value: n.Value, Pos: n.Pos}}}
	}
}

func toList(n *kube.Node) {
	if n.Is(kube.String) {
		*n = kube.Node{Key: n.Key, Type: kube.List, Pos: n.Pos, Children: []*kube.Node{{Type: kube.String, Value: n.Value, Pos: n.Pos}}}
	}
}

// toMap turns a list of "NAME=value" into a mapping. A name alone is null.
func toMap(n *kube.Node) {
	if !n.Is(kube.List) {
		return
	}
	n.Type = kube.Map
	for _, item := range n.Children {
		var assigns bool
		if item.Key, item.Value, assigns = strings.Cut(item.Value, "="); !assigns {
			item.Type = kube.Null
		}
	}
}

// asList gives the items of a field that is one string or a list of them.
func asList(n *kube.Node) []*kube.Node {
	if n.Is(kube.String) {
		return []*kube.Node{n}
	}
	return n.Items()
}

// isOn reads a switch, which a variable makes a string of.
func isOn(n *kube.Node) bool {
	return slices.Contains([]string{"true", "yes", "y", "on"}, strings.ToLower(n.String()))
}

// dockerfileOf gives the build context of a service and its Dockerfile. dir is the folder of the project.
func (p *project) dockerfileOf(build *kube.Node, dir string) (context, dockerfile string) {
	context = cmp.Or(build.Get("context").String(), dir)
	return context, p.resolve(context, cmp.Or(build.Get("dockerfile").String(), "Dockerfile"))
}
