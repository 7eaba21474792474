package cli

import (
	"github.com/spf13/cobra"

	"github.com/ngxproof/ngxproof/internal/config"
)

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of ngxproof.yaml",
		Args:  arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			_, err := a.stdout.Write(config.Schema)
			return err
		},
	}
}
