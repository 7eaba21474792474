// Package kustomize builds kustomizations.
package kustomize

import (
	"context"
	"io/fs"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/render/job"
	"github.com/ngxproof/ngxproof/internal/source"
)

// Render builds the kustomization in spec.Dir.
func Render(_ context.Context, _ *source.Repo, spec job.Spec, _ job.Env) *job.Result {
	return &job.Result{Fleeting: true, Failed: &finding.Unknown{Reason: "kustomizations are not built yet", Pos: source.Pos{File: spec.Dir}}}
}

// PostRender builds the kustomization in dir on the objects of a chart.
func PostRender(ctx context.Context, repo *source.Repo, dir string, _ *job.Result, env job.Env) *job.Result {
	return Render(ctx, repo, job.Spec{Dir: dir}, env)
}

// Tainted is always false: a build forgets the schema that it loaded.
func Tainted() bool { return false }

func read(repo *source.Repo, name string) ([]byte, error) { return fs.ReadFile(repo, name) }

func isRemote(s string) bool { return strings.Contains(s, "://") }
