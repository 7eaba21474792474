package controllers

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A release is an object's order to install a chart.
type release struct {
	owner           *kube.Object
	name, namespace string
	chart           string
	// at is where the chart is named.
	at      source.Pos
	version *kube.Node
	// layers lay the values over each other. That is put off, since few releases are a controller's.
	layers func()
	values *kube.Node
	// unseen are the sources of values that the source does not show.
	unseen []finding.Unknown
	// vague says that those may hold any value.
	vague bool
}

// Releases gives the charts that Flux, Argo CD or k3s install. The source does not show their objects.
func Releases(objects *kube.Set) (all []edge.Release) {
	for _, r := range releases(objects) {
		namespace := r.namespace
		if strings.ContainsAny(namespace, "${") {
			namespace = ""
		}
		reason := fmt.Sprintf("the chart %s is not rendered", cmp.Or(r.chart, r.name))
		all = append(all, edge.Release{Name: r.owner.ID(), Namespace: namespace, Unknown: finding.Unknown{Reason: reason, Pos: r.at}})
	}
	return all
}

func releases(objects *kube.Set) (all []*release) {
	for _, o := range objects.All() {
		switch o.Kind() + "." + o.Group() {
		case "HelmRelease.helm.toolkit.fluxcd.io":
			all = append(all, fluxRelease(objects, o))
		case "Application.argoproj.io":
			all = append(all, argoReleases(o, o.Get("spec"))...)
		case "ApplicationSet.argoproj.io":
			all = append(all, argoReleases(o, o.Get("spec", "template", "spec"))...)
		case "HelmChart.helm.cattle.io":
			all = append(all, k3sRelease(o, objects.Find("HelmChartConfig", o.Namespace(), o.Name())))
		case "HelmChartConfig.helm.cattle.io":
			if objects.Find("HelmChart", o.Namespace(), o.Name()) == nil { // The distribution has the HelmChart.
				all = append(all, k3sRelease(o, nil))
			}
		}
	}
	return all
}

func fluxRelease(objects *kube.Set, o *kube.Object) *release {
	spec := o.Get("spec")
	r := &release{owner: o, name: o.Name(), namespace: o.Namespace(), at: spec.Nearest("chart", "spec", "chart")}
	if target := spec.Get("targetNamespace").String(); target != "" {
		r.name, r.namespace = target+"-"+r.name, target
	}
	r.name = cmp.Or(spec.Get("releaseName").String(), r.name)
	chart := spec.Get("chart", "spec")
	if ref := spec.Get("chartRef"); ref != nil {
		r.at, r.chart = ref.Pos, ref.Get("name").String()
		if from := objects.Find(ref.Get("kind").String(), cmp.Or(ref.Get("namespace").String(), o.Namespace()), r.chart); from != nil {
			chart = from.Get("spec")
		}
	}
	r.chart = baseName(cmp.Or(chart.Get("chart").String(), chart.Get("url").String(), r.chart))
	r.version = cmp.Or(chart.Get("version"), chart.Get("ref", "semver"), chart.Get("ref", "tag"))
	r.layers = func() {
		r.missEach(chart.Get("valuesFiles"), "the values file")
		for _, from := range spec.Get("valuesFrom").Items() {
			r.layerFrom(objects, from)
		}
		r.values = merged(r.values, spec.Get("values"))
		if patches := spec.Get("postRenderers"); isSet(patches) {
			r.note(patches, "a post-renderer")
		}
	}
	return r
}

// layerFrom adds an entry of valuesFrom. A Secret is never read, so that none of it can reach a report.
func (r *release) layerFrom(objects *kube.Set, from *kube.Node) {
	kind, name := from.Get("kind").String(), from.Get("name").String()
	var values *kube.Node
	if cm := objects.Find(kind, r.owner.Namespace(), name); cm != nil && kind == "ConfigMap" {
		values = cm.Get("data", cmp.Or(from.Get("valuesKey").String(), "values.yaml"))
	}
	switch target := from.Get("targetPath").String(); {
	case values == nil && target != "":
		r.note(from, "the value "+target)
	case values == nil:
		r.miss(from, "the "+kind+" "+name)
	case target != "":
		r.values = merged(r.values, nested(target, values))
	default:
		r.layerText(values)
	}
}

func argoReleases(o *kube.Object, spec *kube.Node) (all []*release) {
	sources := spec.Get("sources").Items()
	if len(sources) == 0 {
		sources = []*kube.Node{spec.Get("source")}
	}
	for _, from := range sources {
		chart, helm := from.Get("chart"), from.Get("helm")
		if url := from.Get("repoURL"); chart == nil && strings.HasPrefix(url.String(), "oci://") {
			chart = url
		}
		if chart == nil {
			continue
		}
		r := &release{
			owner: o, name: cmp.Or(helm.Get("releaseName").String(), o.Name()), namespace: spec.Get("destination", "namespace").String(),
			chart: baseName(chart.Value), at: chart.Pos, version: from.Get("targetRevision"),
		}
		r.layers = func() { r.layerArgo(helm) }
		all = append(all, r)
	}
	return all
}

func (r *release) layerArgo(helm *kube.Node) {
	r.missEach(helm.Get("valueFiles"), "the values file")
	if r.values = helm.Get("valuesObject"); r.values == nil {
		r.layerText(helm.Get("values"))
	}
	for _, parameter := range helm.Get("parameters").Items() {
		if value := parameter.Get("value"); value != nil {
			r.values = merged(r.values, nested(parameter.Get("name").String(), value))
		}
	}
}

// k3sRelease reads a HelmChart with the HelmChartConfig that adds to it, or such a config alone.
func k3sRelease(o, config *kube.Object) *release {
	spec := o.Get("spec")
	r := &release{
		owner: o, name: o.Name(), namespace: cmp.Or(spec.Get("targetNamespace").String(), o.Namespace()),
		chart: baseName(cmp.Or(spec.Get("chart").String(), o.Name())), at: spec.Nearest("chart"), version: spec.Get("version"),
	}
	r.layers = func() {
		for _, from := range slices.DeleteFunc([]*kube.Object{o, config}, func(o *kube.Object) bool { return o == nil }) {
			r.layerText(from.Get("spec", "valuesContent"))
			r.values = merged(r.values, from.Get("spec", "values"))
			if secrets := from.Get("spec", "valuesSecrets"); isSet(secrets) {
				r.miss(secrets, "a Secret with values")
			}
		}
		for _, field := range spec.Get("set").Fields() {
			r.values = merged(r.values, nested(field.Key, field))
		}
	}
	return r
}

// layerText adds values that are written as YAML in a string.
func (r *release) layerText(field *kube.Node) {
	documents, faults := kube.Documents(field.Text())
	if len(documents) == 0 && len(faults) > 0 {
		r.miss(field, "the text of "+field.Key+", which is not YAML,")
	}
	for _, values := range documents {
		r.values = merged(r.values, values)
	}
}

// miss notes values that cannot be read.
func (r *release) miss(n *kube.Node, what string) {
	r.vague = true
	r.note(n, what)
}

func (r *release) note(n *kube.Node, what string) {
	r.unseen = append(r.unseen, finding.Unknown{Reason: fmt.Sprintf("%s of %s changes nothing that requests see", what, r.owner.ID()), Pos: n.Pos})
}

func (r *release) missEach(list *kube.Node, what string) {
	for _, item := range list.Items() {
		r.miss(item, what+" "+item.Value)
	}
}

// baseName gives the name of a chart without its repository, which may hold a credential.
func baseName(chart string) string {
	if chart, _, _ = strings.Cut(chart, "?"); chart == "" {
		return ""
	}
	return path.Base(chart[strings.LastIndexByte(chart, '@')+1:])
}
