// Package project finds the targets of a source tree, and loads and validates each of them.
//
// It needs no configuration: a file is nginx's if it reads like nginx's, whatever its name. A file
// with a syntax error is still found, so that its error is reported. The same tree always gives the
// same targets in the same order, and a target keeps its name while its files are edited.
// docs/reading.md gives the rules.
package project

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/target"
)

// Options narrow and tune Load. The zero value takes every target, for the newest nginx.
type Options struct {
	// Target is a glob, as for path.Match, that the name of a target must match.
	Target  string
	Version catalog.Version
}

// A Project is what was found in one tree.
type Project struct {
	// Targets are those that the options select, in order of name.
	Targets []*target.Target
	FS      fs.FS
	Repo    *source.Repo
	// Known holds the objects of all targets.
	Known *kube.Set
	// KubeVersion is the release of Kubernetes that the targets were rendered for, or empty for the newest known.
	KubeVersion string

	// nginxLike names the files that may be nginx's, and used those that some target reads, selected or not.
	nginxLike []string
	used      map[string]bool
}

// Load finds the targets of a tree. A tree without any is no error, and neither is a fault in a
// target: that is one of its findings.
func Load(ctx context.Context, tree *source.Tree, opts Options) (*Project, error) {
	if _, err := path.Match(opts.Target, ""); err != nil {
		return nil, fmt.Errorf("the target pattern %q is not a valid glob: %w", opts.Target, err)
	}
	units, nginxLike, err := discover(ctx, tree)
	if err != nil {
		return nil, err
	}
	used := map[string]bool{}
	for _, u := range units {
		for _, name := range u.config.Sources {
			used[name] = true
		}
	}
	units = slices.DeleteFunc(units, func(u *unit) bool { return !selects(opts.Target, u.name) })
	slices.SortFunc(units, func(a, b *unit) int { return cmp.Compare(a.name, b.name) })
	targets := make([]*target.Target, len(units))
	err = parallel(ctx, units, func(i int, u *unit) {
		targets[i] = &target.Target{Name: u.name, Kind: target.Nginx, Dir: path.Clean(u.config.Files.Dir), Instances: []*dialect.Instance{dialect.New(u.config, u.findings, opts.Version)}}
	})
	if err != nil {
		return nil, err
	}
	return &Project{Targets: targets, FS: tree.FS, Repo: tree.Repo, nginxLike: nginxLike, used: used}, nil
}

func selects(pattern, name string) bool {
	matched, _ := path.Match(path.Clean(pattern), name) // Load has checked the pattern.
	return pattern == "" || pattern == name || matched
}

// parallel calls do for each item, on all processors. It fails only if ctx ends.
func parallel[T any](ctx context.Context, items []T, do func(int, T)) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, item := range items {
		if ctx.Err() != nil {
			break
		}
		group.Go(func() error {
			do(i, item)
			return nil
		})
	}
	return cmp.Or(group.Wait(), ctx.Err())
}
