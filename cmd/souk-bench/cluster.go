package main

import (
	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/bench/clusterbench"
	"github.com/souk-market/souk/internal/cli"
)

func clusterCommand() *cobra.Command {
	options := clusterbench.DefaultOptions()
	command := &cobra.Command{
		Use:   "cluster",
		Short: "Measure a cluster's node beside a single one",
		Long: `Measure a cluster's node beside a single one, and what an event costs each part of a cluster.
It runs three nodes and three NATS servers on this machine, and builds nats-server the first time.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			options.Progress = command.ErrOrStderr()
			report, err := clusterbench.Run(command.Context(), options)
			if err != nil {
				return err
			}
			return cli.Print(command, report, report.Write)
		},
	}
	flags := command.Flags()
	flags.IntVar(&options.Events, "events", options.Events, "size of the store")
	flags.DurationVar(&options.Duration, "duration", options.Duration, "time for each query in each round")
	flags.IntVar(&options.Rounds, "rounds", options.Rounds, "how often the two take turns")
	return command
}
