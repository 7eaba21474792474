// Package docker finds the nginx that a Dockerfile builds, and those of a Compose project.
package docker

import (
	"context"

	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A Kind says what the files of a Spec are.
type Kind string

// The kinds, which are spelt as those of a target.
const (
	Dockerfile Kind = "dockerfile"
	Compose    Kind = "compose"
)

// A Spec says what to load. Its files are names in a source.Repo.
type Spec struct {
	Name string
	Kind Kind
	// Files are the Dockerfile, or the Compose files in the order of -f.
	Files []string
	// EnvFile takes the place of the .env beside the first Compose file.
	EnvFile string
}

// A Result is what a Spec comes to.
type Result struct {
	Instances []*dialect.Instance
	// Findings are the faults of the Dockerfiles and Compose files. Each instance has its own.
	Findings []finding.Finding
	// Failed says why there are no instances, or is nil.
	Failed *finding.Unknown
	// Used names the files that end up in an nginx config, and the Dockerfiles that Compose builds, sorted.
	Used []string
}

// Find gives the Dockerfiles and Compose projects among the files of a tree that may run nginx.
func Find(repo *source.Repo, files []string) []Spec { return nil }

// Load reads a Spec. The variables of opts are those of the shell that runs Compose, and the arguments of a build.
func Load(ctx context.Context, repo *source.Repo, spec Spec, opts dialect.Options) Result {
	return Result{}
}
