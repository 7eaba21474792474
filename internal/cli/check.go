package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/ngxproof/ngxproof/internal/check"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/source"
)

type checkFlags struct{ base, baseline, writeBaseline string }

func (a *app) checkCommand() *cobra.Command {
	var flags checkFlags
	cmd := &cobra.Command{
		Use:   "check [PATH]",
		Short: "Report what will break, or is a hole",
		Long: `Render each target of a repository, and report every fault in its nginx config, its objects and its
sources, at the line to edit. Each config is also given to the real nginx -t, in a sandbox.
'ngxproof rules' lists what is looked for. A comment "# ngxproof:ignore RULE reason" waives one finding.

Exits 1 if there is an error, and 3 if no target could be checked. Further formats: sarif, junit, github.`,
		Example: `  ngxproof check
  ngxproof check charts/web -f prod.yaml --kube-version 1.33
  ngxproof check --base origin/main --format github
  helm template web ./chart | ngxproof check -`,
		Args:        arguments(0, 1),
		Annotations: formats("sarif", "junit", "github"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.check(cmd.Context(), pathArgument(args), flags)
		},
	}
	cmd.Flags().StringVar(&flags.base, "base", "", "leave out the findings of the merge base of HEAD and this `revision`")
	cmd.Flags().StringVar(&flags.baseline, "baseline", "", "leave out the findings that this `file` records")
	cmd.Flags().StringVar(&flags.writeBaseline, "write-baseline", "", "record all findings in this `file`, and leave them out")
	cmd.MarkFlagsMutuallyExclusive("base", "baseline", "write-baseline")
	return cmd
}

func (a *app) check(ctx context.Context, path string, flags checkFlags) error {
	nginx, err := a.realNginx(ctx)
	if err != nil {
		return err
	}
	opts := check.Options{Nginx: nginx, Store: a.store}
	if path != "-" && flags == (checkFlags{}) && a.store != nil {
		return a.checkUnlessRepeated(ctx, path, opts)
	}
	w, err := a.open(ctx, path)
	if err != nil {
		return err
	}
	defer w.tree.Close()
	result, err := check.Run(ctx, w.Project, opts)
	if err != nil {
		return err
	}
	var old *check.Baseline
	switch {
	case flags.base != "":
		old, err = a.baselineAt(ctx, path, flags.base, opts)
	case flags.baseline != "":
		old, err = readBaseline(flags.baseline)
	case flags.writeBaseline != "":
		old = result.Baseline()
		err = writeBaseline(flags.writeBaseline, old)
	}
	if err != nil {
		return err
	}
	if old != nil {
		result.Forgive(old)
	}
	return a.concludeCheck(result)
}

func (a *app) checkUnlessRepeated(ctx context.Context, path string, opts check.Options) error {
	return a.repeatable(path, opts.Nginx, func(tree *source.Tree) (bool, error) {
		p, err := a.loadTree(ctx, tree, path, false)
		if err != nil {
			return false, err
		}
		if err := a.usable(path, p.Targets); err != nil {
			return false, err
		}
		result, err := check.Run(ctx, p, opts)
		if err != nil {
			return false, err
		}
		return !p.Fleeting && !result.Fleeting, a.concludeCheck(result)
	})
}

func (a *app) concludeCheck(result *check.Report) error {
	a.conclude(check.Count(result.Findings, finding.Error) > 0, result.Inconclusive())
	return a.printer.Check(result)
}

func (a *app) baselineAt(ctx context.Context, path, base string, opts check.Options) (*check.Baseline, error) {
	w, err := a.load(ctx, path, base)
	if err != nil {
		return nil, err
	}
	defer w.tree.Close()
	result, err := check.Run(ctx, w.Project, opts)
	if err = cmp.Or(err, w.tree.Err()); err != nil {
		return nil, err
	}
	return result.Baseline(), nil
}

func readBaseline(file string) (*check.Baseline, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, fmt.Errorf("--baseline: %w", err)
	}
	defer f.Close()
	return check.ReadBaseline(file, f)
}

func writeBaseline(file string, b *check.Baseline) error {
	data, err := b.Marshal()
	if err == nil {
		err = renameio.WriteFile(file, data, 0o644)
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", file, source.Cause(err))
	}
	return nil
}
