package kustomize

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// An Outline is what a kustomization names. All its names are those of the Repo, sorted.
type Outline struct {
	File      string
	Component bool
	// Inputs are the local files and folders that it names, and Missing those of them that do not exist.
	Inputs, Missing []string
	// Charts are the local folders of the charts that it inflates.
	Charts []string
}

// Inspect reads the kustomization of a folder without building it, and reports whether there is one.
// Of one that Kustomize would refuse it gives what can be made out.
func Inspect(repo *source.Repo, dir string) (Outline, bool) {
	files := kustomizationFiles(repo, dir)
	if len(files) == 0 {
		return Outline{}, false
	}
	o := Outline{File: files[0]}
	data, _ := read(repo, o.File) // Render reports a file that cannot be read, or is not YAML.
	documents, _ := kube.Documents(source.FileText(o.File, data))
	if len(documents) == 0 {
		return o, true
	}
	k := documents[0]
	o.Component = k.Get("kind").String() == types.ComponentKind
	for _, written := range namedPaths(k) {
		if written == "" || strings.Contains(written, "\n") || isRemote(written) {
			continue
		}
		name := repo.Join(dir, written)
		if o.Inputs = append(o.Inputs, name); !exists(repo, name) {
			o.Missing = append(o.Missing, name)
		}
	}
	for _, chart := range k.Get("helmCharts").Items() {
		home := cmp.Or(k.Get("helmGlobals", "chartHome").String(), types.HelmDefaultHome)
		name, version := chart.Get("name").String(), chart.Get("version").String()
		if version != "" && chart.Get("repo") != nil {
			home = path.Join(home, name+"-"+version)
		}
		if folder := repo.Join(dir, home, name); name != "" && exists(repo, folder) {
			o.Charts = append(o.Charts, folder)
		}
	}
	o.Inputs, o.Missing, o.Charts = sortedSet(o.Inputs), sortedSet(o.Missing), sortedSet(o.Charts)
	return o, true
}

// kustomizationFiles gives the files of a folder that Kustomize takes for its kustomization.
func kustomizationFiles(repo *source.Repo, dir string) (files []string) {
	for _, base := range konfig.RecognizedKustomizationFileNames() {
		if name := repo.Join(dir, base); exists(repo, name) {
			files = append(files, name)
		}
	}
	return files
}

// namedPaths gives the fields of a kustomization that may name a file or a folder, as written.
func namedPaths(k *kube.Node) []string {
	fields := []*kube.Node{k.Get("openapi", "path")}
	for _, key := range []string{
		"resources", "bases", "components", "crds", "configurations", "generators", "transformers", "validators", "patchesStrategicMerge",
	} {
		fields = append(fields, k.Get(key).Items()...)
	}
	for _, entry := range itemsOf(k, "patches", "patchesJson6902", "replacements") {
		fields = append(fields, entry.Get("path"))
	}
	for _, chart := range k.Get("helmCharts").Items() {
		fields = append(append(fields, chart.Get("valuesFile")), chart.Get("additionalValuesFiles").Items()...)
	}
	var paths []string
	for _, generator := range itemsOf(k, "configMapGenerator", "secretGenerator") {
		fields = append(append(fields, generator.Get("env")), generator.Get("envs").Items()...)
		for _, file := range generator.Get("files").Items() {
			_, name := fileSource(file.Value)
			paths = append(paths, name)
		}
	}
	for _, field := range fields {
		paths = append(paths, field.String())
	}
	return paths
}

// fileSource splits an entry of a generator's files, which is "path" or "key=path".
func fileSource(entry string) (key, file string) {
	if key, file, ok := strings.Cut(entry, "="); ok {
		return key, file
	}
	return path.Base(entry), entry
}

// itemsOf gives the items of several lists of a map.
func itemsOf(n *kube.Node, keys ...string) (items []*kube.Node) {
	for _, key := range keys {
		items = append(items, n.Get(key).Items()...)
	}
	return items
}

func exists(repo *source.Repo, name string) bool {
	_, err := fs.Stat(repo, name)
	return err == nil
}

func sortedSet(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
