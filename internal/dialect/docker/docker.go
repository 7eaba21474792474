// Package docker finds the nginx that a Dockerfile builds, and those of a Compose project.
//
// It builds and runs nothing, and reads neither outside the repository nor the environment of this
// process. What only the deploying machine has, be it a variable or a file, is handed on as unknown.
//
// Compose files are merged here and not by compose-go's loader, which reads the disk by itself and
// forgets every line. Variables and env files are left to that library.
package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/render/job"
	"github.com/ngxproof/ngxproof/internal/source"
)

// The rules of this package's findings, besides job.RuleFailed for a file that Docker refuses.
const (
	// RuleMissingSource is an nginx file that is copied or mounted, and that the repository lacks.
	RuleMissingSource = "missing-docker-source"
	// RuleEarlyVariable is a variable that was meant for nginx or the container's shell, and that Docker replaces first.
	RuleEarlyVariable = "unescaped-docker-variable"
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

// A Result is what a Spec comes to. It is zero if that runs no nginx after all.
type Result struct {
	Instances []*dialect.Instance
	// Findings are the faults of the Dockerfiles and Compose files. Each instance has its own.
	Findings []finding.Finding
	// Failed says why there are no instances, or is nil.
	Failed *finding.Unknown
	// Used names the files that end up in an nginx config, and the Dockerfiles that Compose builds, sorted.
	Used []string
}

// Load reads a Spec. The variables of opts are those of the shell that runs Compose, and the arguments of a build.
func Load(ctx context.Context, repo *source.Repo, spec Spec, opts dialect.Options) Result {
	l := &loader{repo: repo, opts: opts}
	var err error
	if spec.Kind == Compose {
		err = l.loadCompose(ctx, spec)
	} else {
		err = l.loadDockerfile(spec.Files[0])
	}
	if err != nil {
		return failure(err, spec.Files[0])
	}
	slices.Sort(l.result.Used)
	l.result.Used, l.result.Findings = slices.Compact(l.result.Used), finding.Sort(l.result.Findings)
	return l.result
}

// failure blames the source for an error that has a place in it.
func failure(err error, file string) Result {
	fault, ok := errors.AsType[*source.Error](err)
	if !ok {
		return Result{Failed: &finding.Unknown{Reason: err.Error(), Pos: source.Pos{File: file}}}
	}
	return Result{
		Failed:   &finding.Unknown{Reason: fault.Message, Pos: fault.Pos},
		Findings: []finding.Finding{{Rule: job.RuleFailed, Severity: finding.Error, Message: fault.Message, Pos: fault.Pos}},
	}
}

func refusal(at source.Pos, format string, args ...any) error {
	return &source.Error{Pos: at, Message: fmt.Sprintf(format, args...)}
}

// A loader gathers the Result of one Spec.
type loader struct {
	repo   *source.Repo
	opts   dialect.Options
	result Result
	// pending are the findings about the container in hand. They count only if it runs nginx.
	pending []finding.Finding
}

// keep adds an instance, unless it is nil, with what was found on the way to it.
func (l *loader) keep(in *dialect.Instance) {
	pending := l.pending
	if l.pending = nil; in == nil {
		return
	}
	l.result.Instances, l.result.Findings = append(l.result.Instances, in), append(l.result.Findings, pending...)
	for _, input := range in.Container.Inputs {
		if !input.File.Unknown {
			l.result.Used = append(l.result.Used, cmp.Or(input.File.Start.File, input.File.Pos.File))
		}
	}
}
