package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules"
)

func (a *app) rulesCommand() *cobra.Command {
	return &cobra.Command{
		Use:         "rules [ID]",
		Short:       "List the rules, or explain one",
		Long:        "List the rules of check and plan, or explain one with a bad and a good example. Further format: markdown.",
		Example:     "  ngxproof rules\n  ngxproof rules alias-traversal",
		Args:        arguments(0, 1),
		Annotations: formats("markdown"),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.printer.Rules(rules.Families)
			}
			r, err := rules.Lookup(args[0])
			if err != nil {
				return err
			}
			i := slices.IndexFunc(rules.Families, func(f rule.Family) bool { return slices.Contains(f.Rules, r) })
			return a.printer.Rules([]rule.Family{{Name: rules.Families[i].Name, Rules: []*rule.Rule{r}}})
		},
	}
}
