package project

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/render/helm"
	"github.com/ngxproof/ngxproof/internal/render/job"
)

func isChartFile(name string) bool { return path.Base(name) == "Chart.yaml" }

func isChart(fsys fs.FS, dir string) bool { return exists(fsys, path.Join(dir, "Chart.yaml")) }

// takeCharts makes a target of each chart with its defaults, and one for each of its values files. It
// gives the files that belong to no chart, and those aside in one: in a folder that is none of Helm's.
func (s *survey) takeCharts(files []string, overlays overlays) (outside, aside []string) {
	charts, values := map[string]bool{}, map[string]bool{}
	for _, name := range files {
		if isChartFile(name) {
			charts[path.Dir(name)] = true
		}
	}
	inflated := overlays.charts()
	for dir := range charts {
		// A subchart is rendered with its parent, and the chart of a kustomization with that.
		if parent := path.Dir(dir); path.Base(parent) == "charts" && charts[path.Dir(parent)] || inflated[dir] {
			continue
		}
		s.recipes = append(s.recipes, chartRecipe(dir, Chart{}))
		for _, name := range helm.ValuesFiles(s.tree.Repo, dir) {
			values[name] = true
			s.recipes = append(s.recipes, chartRecipe(dir, Chart{Values: []job.Values{{Name: name}}}))
		}
	}
	for _, name := range files {
		switch folders := foldersInCharts(name, charts); {
		case values[name]:
		case folders == nil:
			outside = append(outside, name)
		case !slices.ContainsFunc(folders, func(folder string) bool { return slices.Contains(chartFolders, folder) }):
			aside = append(aside, name)
		}
	}
	return outside, aside
}

// chartFolders are those in which a chart keeps its own YAML. The empty one is the chart's top.
var chartFolders = []string{"", "templates", "charts", "crds", "files", "ci", "test", "tests", "examples"}

// foldersInCharts gives, for each chart around a file, the folder of that chart in which the file lies.
func foldersInCharts(name string, charts map[string]bool) (folders []string) {
	for dir, folder := path.Dir(name), ""; ; dir, folder = path.Dir(dir), path.Base(dir) {
		if charts[dir] {
			folders = append(folders, folder)
		}
		if dir == "." {
			return folders
		}
	}
}

// chartRecipe names a release "charts/web:values-prod.yaml", with a "+" before each further file.
func chartRecipe(dir string, chart Chart) *recipe {
	r := renderRecipe(dir, job.Spec{
		Kind: job.Helm, Dir: dir, Values: chart.Values, Set: chart.Set, Guessed: true,
		Release: chart.Release, Namespace: chart.Namespace, PostRenderer: chart.PostRenderer,
	})
	separator := ":"
	for _, values := range chart.Values {
		r.name += separator + strings.TrimPrefix(values.Name, dir+"/")
		separator = "+"
	}
	return r
}
