package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/bench/apibench"
	"github.com/souk-market/souk/internal/cli"
	"github.com/souk-market/souk/internal/livemarket"
)

func apiCommand() *cobra.Command {
	var options apibench.Options
	command := &cobra.Command{
		Use:     "api",
		Short:   "Time a pod's pages, API calls and MCP tools on a long ledger",
		Example: "  souk-bench api --history 100000",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if options.Rounds < 1 || options.Rounds > 50 {
				return cli.WithExitCode(cli.ExitUsage, errors.New("--rounds must be from 1 to 50, as each leaves purchases and schedules behind"))
			}
			options.Progress = command.ErrOrStderr()
			market, err := livemarket.Start(command.Context(), livemarket.Options{})
			if err != nil {
				return err
			}
			defer market.Close()
			results, err := apibench.Measure(command.Context(), market, options)
			if err != nil {
				return err
			}
			return cli.Print(command, results, apibench.Table(options, results).Write)
		},
	}
	command.Flags().IntVar(&options.History, "history", 1_000_000, "purchases already in the ledger")
	command.Flags().IntVar(&options.Rounds, "rounds", 20, "times to make each call")
	return command
}
