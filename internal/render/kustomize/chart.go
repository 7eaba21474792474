package kustomize

import (
	"cmp"
	"path"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/render/helm"
	"github.com/ngxproof/ngxproof/internal/source"
)

// inflateCharts takes the place of Kustomize's generator for helmCharts, which would run helm.
func (l *layer) inflateCharts(m resmap.ResMap) {
	home := cmp.Or(l.k.HelmGlobals, &types.HelmGlobals{}).ChartHome
	for i, chart := range l.k.HelmCharts {
		for above := l; above != nil; above = above.parent {
			chart.Namespace = cmp.Or(chart.Namespace, above.k.Namespace)
		}
		named := entry(l.written, i, "helmCharts", "helmChartInflationGenerator")
		l.try(named.Pos, func() error { return l.inflate(m, chart, home, named) })
	}
	l.k.HelmCharts = nil
}

func (l *layer) runChartPlugin(m resmap.ResMap, config []byte, named *kube.Node) error {
	var plugin struct {
		types.HelmGlobals
		types.HelmChart
	}
	if err := yaml.Unmarshal(config, &plugin); err != nil {
		return err
	}
	// The record's tree is a mirror, which has lost the types of the values.
	typed := clone(named)
	if plugin.ValuesInline != nil {
		values, err := fromJSON(asYAML(plugin.ValuesInline))
		if err != nil {
			return err
		}
		edit{}.place(values, named.Get("valuesInline"), nil, named.Pos)
		put(typed, "/valuesInline", values, false)
	}
	return l.inflate(m, plugin.HelmChart, plugin.ChartHome, typed)
}

// inflate renders a chart. Its objects reach Kustomize as a component, which is added when a generator's would be.
func (l *layer) inflate(m resmap.ResMap, chart types.HelmChart, home string, named *kube.Node) error {
	result := helm.Inflate(l.ctx, l.repo, l.helmChart(chart, home, named), l.env)
	if !l.isLocal() {
		result.Findings, result.Used, result.Dormant, result.Gaps = nil, nil, nil, nil
		for _, o := range result.Objects {
			o.Walk(func(n *kube.Node) { n.Pos, n.Start, n.Lines = l.via, source.Pos{}, nil })
		}
	}
	l.absorb(result)
	if result.Failed != nil && finding.HasError(result.Findings) {
		return &refusal{Finding: finding.Finding{Pos: result.Failed.Pos, Message: result.Failed.Reason}, fatal: true, certain: true}
	} else if result.Failed != nil {
		l.gap(named.Pos, "the build goes without the chart %q: %s", chart.Name, result.Failed.Reason)
		return nil
	}
	component := l.madeUp()
	file := path.Join(component, "objects.yaml")
	l.inflated = append(l.inflated, "./"+component)
	l.serve(path.Join(l.root, component), konfig.DefaultKustomizationFileName(), types.Kustomization{
		TypeMeta: types.TypeMeta{APIVersion: types.ComponentVersion, Kind: types.ComponentKind}, Resources: []string{"./" + path.Base(file)},
	})
	return l.addRendered(m, file, result.Objects, true)
}

func (l *layer) helmChart(c types.HelmChart, home string, named *kube.Node) helm.Chart {
	chart := helm.Chart{
		At: named.Pos, Home: l.resolve(cmp.Or(home, types.HelmDefaultHome)), Name: c.Name, Version: c.Version, Repo: c.Repo,
		ReleaseName: c.ReleaseName, Namespace: c.Namespace, NameTemplate: c.NameTemplate,
		ValuesInline: cmp.Or(named.Get("valuesInline"), named.Get("valuesLocal")), ValuesMerge: c.ValuesMerge,
		IncludeCRDs: c.IncludeCRDs, SkipHooks: c.SkipHooks, SkipTests: c.SkipTests, Devel: c.Devel,
		APIVersions: c.ApiVersions, KubeVersion: c.KubeVersion,
	}
	for i, file := range append([]string{c.ValuesFile}, c.AdditionalValuesFiles...) {
		switch {
		case file == "":
		case isURL(file):
			l.gap(named.Pos, "the chart %q is rendered without the values at %s", c.Name, redactURL(file))
		case !l.obtain(&file, named.Pos):
		case i == 0:
			chart.ValuesFile = l.resolve(file)
		default:
			chart.AdditionalValuesFiles = append(chart.AdditionalValuesFiles, l.resolve(file))
		}
	}
	return chart
}

// addPiped adds the chart of a PostRender to the resources, and gives the path of its file.
func (l *layer) addPiped(m resmap.ResMap, at source.Pos) string {
	file, objects := l.madeUp(), l.piped.Objects
	l.piped = nil
	l.try(at, func() error { return l.addRendered(m, file, objects, false) })
	return "./" + file
}

// addRendered serves the objects of a chart as a file, and adds them to m with the origins that they have.
// Kustomize leaves the namespaces of those that it has inflated as the chart set them.
func (l *layer) addRendered(m resmap.ResMap, file string, objects []*kube.Object, inflated bool) error {
	var data []byte
	documents := make([]*kube.Node, len(objects))
	for i, o := range objects {
		if documents[i] = o.Node; inflated {
			documents[i] = clone(o.Node)
			put(documents[i], "/metadata/annotations", &kube.Node{Type: kube.Map, Pos: o.Nearest("metadata", "annotations"), Children: append(
				slices.Clone(o.Get("metadata", "annotations").Fields()), &kube.Node{Key: konfig.HelmGeneratedAnnotation, Type: kube.String, Value: "true"},
			)}, false)
		}
		data = append(append(data, asYAML(documents[i].Plain())...), "\n---\n"...)
	}
	l.served.files[path.Join(l.root, file)] = data
	before := m.Size()
	err := l.addObjects(m, data, documents)
	for _, res := range m.Resources()[before:] {
		l.records[res].defaultNamespace = objects[0].DefaultNamespace
	}
	return err
}
