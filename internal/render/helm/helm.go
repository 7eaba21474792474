// Package helm renders charts with Helm's own engine.
package helm

import (
	"context"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/render/job"
	"github.com/ngxproof/ngxproof/internal/source"
)

// RuleDormant is the rule of a template with nginx config that no values of its chart render.
const RuleDormant = "dormant-nginx-config"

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

// Render gives the objects of helm template.
func Render(context.Context, *source.Repo, job.Spec, job.Env) *job.Result {
	return &job.Result{Failed: &finding.Unknown{Reason: "charts are not rendered yet"}}
}

// Inflate gives the objects that Kustomize gets for an entry of helmCharts.
func Inflate(ctx context.Context, repo *source.Repo, _ Chart, env job.Env) *job.Result {
	return Render(ctx, repo, job.Spec{}, env)
}

// ValuesFiles gives the values files of the chart in dir, other than its values.yaml.
func ValuesFiles(*source.Repo, string) []string { return nil }
