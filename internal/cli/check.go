package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ngxproof/ngxproof/internal/check"
	"github.com/ngxproof/ngxproof/internal/finding"
)

func (a *app) checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check [PATH]",
		Short: "Report what nginx would refuse",
		Long: `Report what nginx would refuse in a repository, a folder or one file: every fault in one run,
each with its file and line. Nothing is started, no name is resolved and no certificate is needed.

Exits 1 if there is an error, and 3 if no target could be checked.`,
		Example: `  ngxproof check
  ngxproof check deploy/nginx --nginx-version 1.24.0
  ngxproof check conf.d/shop.conf --format json`,
		Args: arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.check(cmd.Context(), pathArgument(args)) },
	}
}

func (a *app) check(ctx context.Context, path string) error {
	w, err := a.open(ctx, path)
	if err != nil {
		return err
	}
	defer w.tree.Close()
	result := check.Run(w.FS, w.Targets)
	a.conclude(check.Count(result.Findings, finding.Error) > 0, result.Inconclusive())
	return a.printer.Check(result)
}
