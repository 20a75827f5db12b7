package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/bench/relaybench"
	"github.com/souk-market/souk/internal/cli"
)

func relayCommand() *cobra.Command {
	options := relaybench.DefaultOptions()
	command := &cobra.Command{
		Use:   "relay [RELAY...]",
		Short: "Measure relays side by side",
		Long: `Measure relays side by side, and check their replies.

A RELAY is souk or khatru, which are started for the run, or one that runs on
this machine: [NAME=]ws://127.0.0.1:PORT[,pid=N]. Its pid adds memory and CPU
figures. It is filled with made-up events, so use a throwaway store.
Without arguments, souk runs beside khatru. The exit code is 1 if the first
relay fails a check.`,
		Example: `  souk-bench relay souk --events 100000 --workloads listings --duration 2s --data /tmp/stores
  souk-bench relay souk strfry=ws://127.0.0.1:7777,pid=4242`,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) > 0 {
				options.Targets = nil
			}
			for _, arg := range args {
				target, err := relaybench.ParseTarget(arg)
				if err != nil {
					return err
				}
				options.Targets = append(options.Targets, target)
				if target.URL != "" && !command.Flags().Changed("events") {
					options.Sizes = options.Sizes[:1]
				}
			}
			return nil
		},
		RunE: func(command *cobra.Command, _ []string) error {
			options.Progress = command.ErrOrStderr()
			report, err := relaybench.Run(command.Context(), options)
			if len(report) == 0 {
				return err
			}
			return errors.Join(cli.Print(command, report, report.Write), err, report.Err(options.Targets[0].Name))
		},
	}
	flags := command.Flags()
	flags.IntSliceVar(&options.Sizes, "events", options.Sizes, "sizes of the store")
	flags.StringSliceVar(&options.Workloads, "workloads", options.Workloads, "what to run once the events are stored")
	flags.DurationVar(&options.Duration, "duration", options.Duration, "time for each workload")
	flags.IntVar(&options.Batch, "batch", options.Batch, "most events that one workload adds")
	flags.IntVar(&options.Connections, "connections", options.Connections, "busy connections")
	flags.IntVar(&options.Subscriptions, "subscriptions", options.Subscriptions, "subscriptions in fanout")
	flags.IntVar(&options.Idle, "idle", options.Idle, "idle connections in connections")
	flags.StringVar(&options.Data, "data", "", "keep the stores in this `directory`, so that the next run skips ingest")
	return command
}
