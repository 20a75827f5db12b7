package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/bench/paymentsbench"
	"github.com/souk-market/souk/internal/cli"
)

func paymentsCommand() *cobra.Command {
	var options paymentsbench.Options
	command := &cobra.Command{
		Use:     "payments",
		Short:   "Time purchases beside bare hold-invoice payments, on real lnd",
		Example: "  souk-bench payments --history 1000 --bursts 1",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if min(options.History, options.Singles, options.Firsts, options.Bursts, options.BurstSize) < 1 {
				return cli.WithExitCode(cli.ExitUsage, errors.New("every count must be at least 1"))
			}
			options.Progress = func(doing string) { fmt.Fprintf(command.ErrOrStderr(), "%s...\n", doing) }
			result, err := paymentsbench.Measure(command.Context(), options)
			if err != nil {
				return err
			}
			return cli.Print(command, result, func(out io.Writer) {
				for _, table := range result.Tables() {
					table.Write(out)
				}
			})
		},
	}
	flags := command.Flags()
	flags.IntVar(&options.History, "history", 1_000_000, "rows in each of the long ledgers")
	flags.IntVar(&options.Singles, "singles", 30, "payments of each kind to time one at a time")
	flags.IntVar(&options.Firsts, "firsts", 9, "new pods whose first purchase is timed")
	flags.IntVar(&options.Bursts, "bursts", 9, "runs of each kind with 32 payments at a time")
	flags.IntVar(&options.BurstSize, "burst-size", 256, "payments in each of those runs")
	return command
}
