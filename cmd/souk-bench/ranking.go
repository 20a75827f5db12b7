package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/bench/rankingbench"
	"github.com/souk-market/souk/internal/cli"
)

func rankingCommand() *cobra.Command {
	var options rankingbench.Options
	command := &cobra.Command{
		Use:   "ranking",
		Short: "Measure ranked discovery on a large market",
		Long: `Measure queries, freshness, restart and memory of souk serve on a made-up market, while
events keep arriving. The first run at a size signs and imports the market, and caches it.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			options.Log = command.ErrOrStderr()
			result, err := rankingbench.Run(command.Context(), options)
			if err != nil {
				return err
			}
			return cli.Print(command, result, result.Write)
		},
	}
	command.Flags().IntVar(&options.Offers, "offers", 100_000, "how many offers the market has")
	command.Flags().IntVar(&options.Reviews, "reviews", 1_000_000, "how many verified reviews it has")
	command.Flags().DurationVar(&options.Duration, "duration", 10*time.Second, "how long each of the three loads runs")
	command.Flags().BoolVar(&options.Commands, "commands", false, "also time export, import, backup, restore and audit, which takes minutes")
	return command
}
