package project

import (
	"context"
	"maps"
	"path"
	"slices"

	"github.com/ngxproof/ngxproof/internal/parallel"
	"github.com/ngxproof/ngxproof/internal/render/job"
	"github.com/ngxproof/ngxproof/internal/render/kustomize"
	"github.com/ngxproof/ngxproof/internal/source"
)

// overlays holds the kustomizations of a tree, by folder.
type overlays map[string]kustomize.Outline

func isKustomization(name string) bool {
	base := path.Base(name)
	return base == "kustomization.yaml" || base == "kustomization.yml" || base == "Kustomization"
}

func inspectOverlays(ctx context.Context, repo *source.Repo, files []string) (overlays, error) {
	var dirs []string
	for _, name := range files {
		if isKustomization(name) && !isChartTemplate(repo, name) {
			dirs = append(dirs, path.Dir(name))
		}
	}
	outlines, err := parallel.Map(ctx, dirs, func(dir string) kustomize.Outline {
		outline, _ := kustomize.Inspect(repo, dir)
		return outline
	})
	all := overlays{}
	for i, outline := range outlines {
		all[dirs[i]] = outline // One that cannot be read is a target too, whose build says why.
	}
	return all, err
}

func isChartTemplate(repo *source.Repo, name string) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if path.Base(dir) == "templates" && isChart(repo, path.Dir(dir)) {
			return true
		}
	}
	return false
}

// charts gives the folders of the local charts that the kustomizations inflate.
func (o overlays) charts() map[string]bool {
	dirs := map[string]bool{}
	for _, outline := range o {
		for _, dir := range outline.Charts {
			dirs[dir] = true
		}
	}
	return dirs
}

// takeOverlays makes a target of each kustomization that no other builds on. It gives the files that
// none of them names.
func (s *survey) takeOverlays(all overlays, files []string) []string {
	named := map[string]bool{}
	for _, outline := range all {
		for _, name := range outline.Inputs {
			named[name] = true
		}
	}
	reached := map[string]bool{}
	var reach func(dir string)
	reach = func(dir string) {
		if outline, ok := all[dir]; ok && !reached[dir] {
			reached[dir] = true
			for _, name := range outline.Inputs {
				reach(name)
			}
		}
	}
	// What the first round does not reach is in a cycle. One of them has to report that.
	for _, isNamed := range []bool{false, true} {
		for _, dir := range slices.Sorted(maps.Keys(all)) {
			if named[dir] == isNamed && !reached[dir] && !all[dir].Component {
				s.recipes = append(s.recipes, renderRecipe(dir, job.Spec{Kind: job.Kustomize, Dir: dir}))
				reach(dir)
			}
		}
	}
	return slices.DeleteFunc(files, func(name string) bool { return named[name] })
}

// folders gives the folders whose YAML is Kustomize's: what they hold besides is a patch or an orphan.
func (o overlays) folders() map[string]bool {
	dirs := map[string]bool{}
	for dir, outline := range o {
		dirs[dir], dirs[path.Join(dir, "patches")] = true, true
		for _, name := range outline.Inputs {
			if isYAML(name) && isBelow(name, dir) {
				dirs[path.Dir(name)] = true
			}
		}
	}
	return dirs
}
