package plan

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/container"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// rootsOf gives the folders that a config serves, each up to its first variable.
func rootsOf(in *dialect.Instance) (roots []string) {
	for d := range syntax.Walk(in.Config.Directives) {
		if root, _, _ := strings.Cut(d.Word(0), "$"); (d.Name == "root" || d.Name == "alias") && path.IsAbs(root) {
			roots = append(roots, root)
		}
	}
	slices.Sort(roots)
	return slices.Compact(roots)
}

// addContent adds the steps and mounts that fill each folder which nginx serves. What the files hold does not count.
func addContent(all map[string]container.Word, in *dialect.Instance) {
	spec := in.Container.Spec
	for _, root := range rootsOf(in) {
		root = strings.TrimSuffix(path.Clean(root), "/") + "/"
		what := "what is copied or mounted to " + root
		if _, done := all[what]; done {
			continue
		}
		meets := func(name string) bool { return strings.HasPrefix(name+"/", root) || strings.HasPrefix(root, name+"/") }
		for _, layer := range spec.Layers {
			if slices.ContainsFunc(slices.AppendSeq(slices.Clone(layer.Unknown), maps.Keys(layer.Files)), meets) {
				all[what] = container.Word{Text: all[what].Text + "\n" + layer.Source, Pos: layer.Pos}
			}
		}
		for _, mount := range spec.Mounts {
			if meets(path.Clean(mount.At.Text)) {
				all[what] = container.Word{Text: all[what].Text + "\n" + mount.Source + ":" + mount.At.Text, Pos: mount.At.Pos}
			}
		}
	}
}

// doubtServed reports a change to what a pod mounts below a root or an alias: the model knows which file
// answers a request, but not what is in it.
func (p *pair) doubtServed() {
	was, is := p.instances[before], p.instances[after]
	if p.broken || was == nil || is == nil || was.Pod == nil || is.Pod == nil {
		return
	}
	olds, news := served(was), served(is)
	for _, name := range slices.Sorted(maps.Keys(news)) {
		if old, stays := olds[name]; stays && old.Text != news[name].Text {
			p.doubt(news[name].Pos, "what nginx serves from %s changes, and the content of files is not compared", name)
			return
		}
	}
}

// served gives the mounts and mounted files that nginx may answer with, by path, each with a text that stands for its content.
func served(in *dialect.Instance) map[string]container.Word {
	roots := rootsOf(in)
	isServed := func(name string) bool {
		return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(name, root) || strings.HasPrefix(root, name+"/") }) &&
			!slices.ContainsFunc(in.Container.Inputs, func(input container.Input) bool { return input.Path == name })
	}
	all := map[string]container.Word{}
	for _, m := range in.Container.Spec.Mounts {
		if (m.Unknown || len(m.Files) == 0) && isServed(m.At.Text) {
			all[m.At.Text] = container.Word{Text: fmt.Sprint(m.Source, m.SubPath, writers(in.Container.Spec, m.Volume)), Pos: m.At.Pos}
		}
		for name, file := range m.Files {
			if name = path.Join(m.At.Text, name); isServed(name) {
				all[name] = container.Word{Text: file.Data, Pos: cmp.Or(file.Pos, m.At.Pos)}
			}
		}
	}
	return all
}

// writers gives the images and commands of the init containers that can fill a volume.
func writers(spec container.Spec, volume string) (words []string) {
	for _, init := range spec.Init {
		if slices.ContainsFunc(init.Mounts, func(m container.Mount) bool { return m.Volume == volume && !m.ReadOnly }) {
			for _, w := range slices.Concat([]container.Word{init.Image}, init.Entrypoint, init.Args) {
				words = append(words, w.Text)
			}
		}
	}
	return words
}
