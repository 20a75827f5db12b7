package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/bench/soak"
	"github.com/souk-market/souk/internal/cli"
)

func soakCommand() *cobra.Command {
	var duration time.Duration
	command := &cobra.Command{
		Use:     "soak",
		Short:   "Run a market under faults, and check that nothing in it grows",
		Example: "  souk-bench soak --duration 10m",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if duration < time.Minute {
				return cli.WithExitCode(cli.ExitUsage, errors.New("--duration must be at least a minute"))
			}
			report, err := soak.Run(command.Context(), duration, command.ErrOrStderr())
			if len(report.Trends) == 0 {
				return err
			}
			return errors.Join(cli.Print(command, report, report.Write), err)
		},
	}
	command.Flags().DurationVar(&duration, "duration", time.Hour, "how long to run")
	return command
}
