// Command souk-demo runs a whole market on a private Lightning network.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/cli"
	"github.com/souk-market/souk/internal/demo"
)

func main() {
	var keep bool
	var stateFile string
	root := &cobra.Command{
		Use:   "souk-demo",
		Short: "Run a whole market on a private Lightning network",
		Long: `Start real Lightning nodes, two relays, a buyer and three sellers, all on this
machine and with play money. Trade, review, cheat, and check every outcome.`,
		Example: "  souk-demo --keep --state market.json",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if stateFile != "" && !keep {
				return cli.WithExitCode(cli.ExitUsage, errors.New("--state needs --keep"))
			}
			market, err := demo.Start(command.Context(), command.OutOrStdout(), "")
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, market.Close()) }()
			if err := market.Tell(command.Context()); err != nil || !keep {
				return err
			}
			if stateFile != "" {
				if err := market.State().Save(stateFile); err != nil {
					return err
				}
			}
			fmt.Fprint(command.OutOrStdout(), market.State().Invitation())
			<-command.Context().Done()
			return nil
		},
	}
	root.Flags().BoolVar(&keep, "keep", false, "leave the market running until SIGINT or SIGTERM")
	root.Flags().StringVar(&stateFile, "state", "", "once it is ready, write how to reach it to this file, as JSON")
	os.Exit(cli.Run(root))
}
