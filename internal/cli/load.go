package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/ngxproof/ngxproof/internal/check"
	"github.com/ngxproof/ngxproof/internal/contract"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/project"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/target"
)

// A workspace is an open tree with its targets.
type workspace struct {
	tree *source.Tree
	*project.Project
}

// pathArgument gives the PATH of a command that has at most one.
func pathArgument(args []string) string {
	if len(args) == 0 {
		return "."
	}
	return args[0]
}

// load opens a path, as it is or at the merge base with a revision. It may hold no target.
func (a *app) load(ctx context.Context, path, base string) (w workspace, err error) {
	switch {
	case path == "-":
		return w, errors.New("'-' reads Kubernetes manifests from standard input, which is not supported yet: give a folder or a file")
	case base != "":
		w.tree, err = source.AtMergeBase(ctx, path, base, a.offline)
	default:
		w.tree, err = source.Open(path)
	}
	if err != nil {
		return w, err
	}
	if w.Project, err = project.Load(ctx, w.tree, a.project); err != nil {
		return workspace{}, errors.Join(err, w.tree.Close())
	}
	return w, nil
}

// open is load for a command that has nothing to do without a target.
func (a *app) open(ctx context.Context, path string) (workspace, error) {
	w, err := a.load(ctx, path, "")
	if err == nil && len(w.Targets) == 0 {
		return workspace{}, errors.Join(a.noTargets(path), w.tree.Close())
	}
	return w, err
}

func (a *app) noTargets(where string) error {
	if a.project.Target != "" {
		return fmt.Errorf("--target %q matches no target in %s; 'ngxproof check --format json' lists them", a.project.Target, where)
	}
	return fmt.Errorf("found no nginx configuration in %s", where)
}

func subjectsOf(targets []*target.Target) []*contract.Subject {
	subjects := make([]*contract.Subject, len(targets))
	for i, t := range targets {
		subjects[i] = contract.NewSubject(t.Name, t.Instances[0].Config, t.Instances[0].Version, t.Instances[0].Broken())
	}
	return subjects
}

// warnOfEncoding names the files that nginx accepts, but reads otherwise than an editor shows them.
// Without that, the answers of route and test would make no sense.
func (a *app) warnOfEncoding(w workspace) {
	for _, t := range w.Targets {
		for _, f := range t.AllFindings() {
			if f.Rule == syntax.RuleEncoding && !t.Instances[0].Broken() {
				a.warn(fmt.Sprintf("%s: %s", f.Pos, f.Message))
			}
		}
	}
}

// faults gives the findings of those broken targets that were asked something.
func (w workspace) faults(asked func(name string) bool) []check.Finding {
	return check.Findings(w.FS, slices.DeleteFunc(slices.Clone(w.Targets), func(t *target.Target) bool {
		return !t.Instances[0].Broken() || !asked(t.Name)
	}))
}

func readContracts(file string) ([]*contract.Contract, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return contract.Read(file, f)
}
