package main

import (
	"fmt"
	"io"
	"log/slog"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/cli"
	"github.com/souk-market/souk/pod"
	"github.com/souk-market/souk/pod/daemon"
)

// heapFloor makes collections rarer while the heap is small. A higher GOGC would also multiply a heap full of large results.
const heapFloor = 16 << 20

func runCommand() *cobra.Command {
	var verbose bool
	var welcome daemon.Welcome
	command := &cobra.Command{
		Use:   "run",
		Short: "Run the pod, or set one up in the browser",
		Long: `In a folder with no deployed pod, print a link at which to set one up.

Run the pod until SIGINT or SIGTERM. It then lets running sales finish, and gives
back every other payment it holds. SIGHUP reloads the services from pod.toml.`,
		Example: "  souk-pod run",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			defer runtime.KeepAlive(make([]byte, heapFloor))
			level := slog.LevelInfo
			if verbose {
				level = slog.LevelDebug
			}
			welcome.Invite = func(link string) {
				_ = cli.Print(command, map[string]string{"setup_url": link}, func(out io.Writer) {
					fmt.Fprintf(out, "There is no deployed pod in %s. To set one up, open\n\n    %s\n\n", cli.Line(podDir(command)), link)
				})
			}
			return daemon.Run(command.Context(), pod.Options{Dir: podDir(command), Logger: cli.Logger(command, level)}, welcome)
		},
	}
	command.Flags().BoolVarP(&verbose, "verbose", "v", false, "also log each step of each job")
	command.Flags().StringVar(&welcome.APIListen, "api-listen", "", "where a new pod serves its pages, API and MCP (default 127.0.0.1:7450)")
	return command
}
