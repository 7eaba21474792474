package helm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io/fs"
	"slices"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/render/helm/fetch"
	"github.com/ngxproof/ngxproof/internal/render/helm/gotpl"
	"github.com/ngxproof/ngxproof/internal/render/helm/values"
	"github.com/ngxproof/ngxproof/internal/render/job"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A Chart is an entry of a kustomization's helmCharts. Its files and folders are names in the Repo.
type Chart struct {
	// At is the entry.
	At source.Pos
	// Home is the folder of local charts: helmGlobals.chartHome, or else "charts" beside the kustomization.
	Home                   string
	Name, Version, Repo    string
	ReleaseName, Namespace string
	NameTemplate           string
	ValuesFile             string
	AdditionalValuesFiles  []string
	// ValuesInline is the field as written, and ValuesMerge one of "merge", "override" (the default) and "replace".
	ValuesInline                             *kube.Node
	ValuesMerge                              string
	IncludeCRDs, SkipHooks, SkipTests, Devel bool
	APIVersions                              []string
	KubeVersion                              string
}

// Inflate gives the objects that Kustomize gets for an entry of helmCharts.
func Inflate(ctx context.Context, repo *source.Repo, c Chart, env job.Env) *job.Result {
	r := newRun(repo, job.Spec{
		Dir: repo.Join(c.Home, c.Name), Release: cmp.Or(c.ReleaseName, c.NameTemplate), Namespace: c.Namespace, KubeVersion: c.KubeVersion,
	}, env)
	if c.Repo != "" && c.Version != "" {
		r.spec.Dir = repo.Join(c.Home, c.Name+"-"+c.Version, c.Name)
	}
	r.apiVersions, r.skipHooks, r.skipTests = c.APIVersions, c.SkipHooks, c.SkipTests
	var err error
	if r.chart, err = r.loadEntry(ctx, c); err == nil {
		err = r.readEntryValues(c)
	}
	if err == nil {
		err = r.render(ctx)
	}
	for _, o := range r.result.Objects {
		o.DefaultNamespace = "" // Kustomize prints the objects, and whoever applies them chooses.
	}
	if c.IncludeCRDs {
		r.result.Objects, r.result.Definitions = slices.Concat(r.result.Definitions, r.result.Objects), nil
	}
	return r.finish(err)
}

func (r *run) loadEntry(ctx context.Context, c Chart) (*chart.Chart, error) {
	_, absent := fs.Stat(r.repo, r.spec.Dir)
	switch {
	case strings.Contains(r.spec.Release, "{{"):
		return nil, undecided(c.At, "nameTemplate computes the release's name, which is not followed")
	case absent == nil && c.Repo != "":
		return r.loadFolder(r.spec.Dir, gotpl.Vendored)
	case absent == nil:
		return r.loadFolder(r.spec.Dir, ownChart)
	case c.Repo == "":
		return nil, fault(job.RuleFailed, c.At, "there is no chart at %s, and the entry names no repo", r.spec.Dir)
	}
	ref := fetch.Ref{Repository: c.Repo, Name: c.Name, Version: c.Version}
	if !ref.Exact() {
		r.result.Findings = append(r.result.Findings, finding.Finding{
			Rule: RuleUnpinned, Severity: finding.Warning, Pos: c.At, Fix: "give one exact version",
			Message: "the chart " + c.Name + " has no exact version, so each build takes the newest release, unreviewed",
		})
	}
	if c.Devel && c.Version == "" {
		ref.Version = ">0.0.0-0"
	}
	loaded, err := r.download(ctx, ref, c.At)
	if err != nil {
		return nil, undecided(c.At, "the chart %s is missing: %v", c.Name, err)
	}
	return loaded, nil
}

// readEntryValues merges valuesInline with valuesFile, which defaults to the chart's own, as valuesMerge says.
func (r *run) readEntryValues(c Chart) error {
	inline := len(c.ValuesInline.Fields()) > 0
	if !slices.Contains([]string{"", "merge", "override", "replace"}, c.ValuesMerge) {
		return fault(job.RuleFailed, c.At, "valuesMerge is %q, but must be merge, override or replace", c.ValuesMerge)
	}
	if inline && c.ValuesMerge == "merge" {
		if r.readInline(c.ValuesInline); c.ValuesFile == "" {
			r.overrides = loader.MergeMaps(r.overrides, r.chart.Values)
		}
	}
	if c.ValuesFile != "" && (!inline || c.ValuesMerge != "replace") {
		if err := r.readValuesFile(job.Values{Name: c.ValuesFile}); err != nil {
			return err
		}
	}
	if inline && c.ValuesMerge != "merge" {
		r.readInline(c.ValuesInline)
	}
	for _, name := range c.AdditionalValuesFiles {
		if err := r.readValuesFile(job.Values{Name: name}); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) readInline(inline *kube.Node) {
	written, _ := fs.ReadFile(r.repo, inline.Pos.File) // It adds only the spelling of numbers.
	layer, _ := values.Parse(values.Override, inline.Pos.File, written)
	layer.Documents = []*kube.Node{inline}
	data, _ := json.Marshal(inline.Plain()) // Helm reads numbers from text, as floats. JSON lacks only .nan and .inf.
	loaded, _ := loader.LoadValues(bytes.NewReader(data))
	r.overrides, r.layers = loader.MergeMaps(r.overrides, loaded), append(r.layers, layer)
}
