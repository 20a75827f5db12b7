package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/cli"
	"github.com/souk-market/souk/pod"
	"github.com/souk-market/souk/pod/daemon"
)

func runCommand() *cobra.Command {
	var verbose bool
	command := &cobra.Command{
		Use:   "run",
		Short: "Run the pod",
		Long: `Run the pod until SIGINT or SIGTERM. It then lets running sales finish, and gives
back every other payment it holds. SIGHUP reloads the services from pod.toml.`,
		Example: "  souk-pod run",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			options := &slog.HandlerOptions{Level: slog.LevelInfo}
			if verbose {
				options.Level = slog.LevelDebug
			}
			var handler slog.Handler = slog.NewTextHandler(command.ErrOrStderr(), options)
			if cli.WantsJSON(command) {
				handler = slog.NewJSONHandler(command.ErrOrStderr(), options)
			}
			return daemon.Run(command.Context(), pod.Options{Dir: podDir(command), Logger: slog.New(handler)})
		},
	}
	command.Flags().BoolVarP(&verbose, "verbose", "v", false, "also log each step of each job")
	return command
}
