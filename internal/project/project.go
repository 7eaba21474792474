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

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// Options narrow and tune Load. The zero value takes every target, for the newest nginx.
type Options struct {
	// Target is a glob, as for path.Match, that the name of a target must match.
	Target  string
	Version catalog.Version
}

// A Target is one thing that gets deployed.
type Target struct {
	// Name is the folder of an nginx.conf or of a group of fragments, and otherwise the file.
	Name, Kind string
	Config     *syntax.Config
	Version    catalog.Version
	// Findings are those of reading and of validation, sorted.
	Findings []finding.Finding
}

// Broken reports whether nginx would refuse the target.
func (t *Target) Broken() bool { return finding.HasError(t.Findings) }

// A Project is what was found in one tree.
type Project struct {
	// Targets are those that the options select, in order of name.
	Targets []*Target
	FS      fs.FS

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
	version := cmp.Or(opts.Version, catalog.Newest)
	targets := make([]*Target, len(units))
	err = parallel(ctx, units, func(i int, u *unit) {
		targets[i] = &Target{Name: u.name, Kind: "nginx", Config: u.config, Version: version, Findings: u.judge(version)}
	})
	if err != nil {
		return nil, err
	}
	return &Project{Targets: targets, FS: tree.FS, nginxLike: nginxLike, used: used}, nil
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
