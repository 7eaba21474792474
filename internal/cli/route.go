package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ngxproof/ngxproof/internal/contract"
	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

func (a *app) routeCommand() *cobra.Command {
	var req traffic.Request
	cmd := &cobra.Command{
		Use:   "route [PATH] URL",
		Short: "Explain what nginx does with one request, step by step",
		Long: `Explain what nginx does with one request: who answers, what the backend receives, and each step
that leads there, with its line. The URL is taken as written, dots and escapes too. Nothing is sent.

Exits 1 if nginx would refuse the config, and 3 if the outcome is unknown.`,
		Example: `  ngxproof route https://shop.example/api/x.json
  ngxproof route deploy/nginx http://shop.example/upload -X POST --body-size 2m
  ngxproof route http://shop.example/admin -H 'X-Forwarded-For: 10.0.0.7' --client-ip 203.0.113.9
  ngxproof route http://shop.example/ --given-failure 502`,
		Args: arguments(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			last := len(args) - 1
			req.URL = args[last]
			return a.route(cmd.Context(), pathArgument(args[:last]), req)
		},
	}
	cmd.Flags().SortFlags = false
	requestFlags(cmd.Flags(), &req)
	return cmd
}

func (a *app) route(ctx context.Context, path string, req traffic.Request) error {
	if _, err := req.Wire(); err != nil {
		return err
	}
	w, err := a.open(ctx, path)
	if err != nil {
		return err
	}
	defer w.tree.Close()
	a.warnOfEncoding(w)
	subject, err := contract.Choose(subjectsOf(w.Targets), req)
	if err != nil {
		return err
	}
	if subject.Broken {
		a.exitCode = doesNotHold
		return a.printer.Unroutable(subject.Name, req, w.faults(func(name string) bool { return name == subject.Name }))
	}
	result, err := eval.Run(subject.Model(), req)
	if err != nil {
		return err
	}
	a.conclude(false, len(result.Unknown) > 0)
	return a.printer.Route(subject.Name, req, result)
}
