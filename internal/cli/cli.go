// Package cli gives Souk's programs the same behaviour on the command line:
// signals, errors, exit codes, --json and safe output.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Version is stamped in by the build.
var Version = "dev"

// Exit codes that all programs share. A program's own start at 3.
const (
	ExitFailure = 1
	ExitUsage   = 2
)

type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

// WithExitCode makes Run end with code when a command returns err.
func WithExitCode(code int, err error) error { return exitError{err, code} }

// Run executes the command line and returns the exit code. The command's
// context ends at the first SIGINT or SIGTERM; a second one kills the process.
func Run(root *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	root.Version = Version
	root.SilenceErrors, root.SilenceUsage = true, true
	started := false
	onStart(root, func() { started = true })
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintf(root.ErrOrStderr(), "%s: %s\n", root.Name(), Text(err.Error()))
	if !started {
		fmt.Fprintf(root.ErrOrStderr(), "See '%s --help'.\n", command.CommandPath())
		return ExitUsage
	}
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	return ExitFailure
}

// onStart tells mistakes in the command line, which come before any RunE, from failures of the work.
func onStart(command *cobra.Command, started func()) {
	if run := command.RunE; run != nil {
		command.RunE = func(command *cobra.Command, args []string) error {
			started()
			return run(command, args)
		}
	} else if command.HasParent() && !command.Runnable() {
		// Cobra would answer a mistyped subcommand of a group with help and success.
		command.Args = cobra.NoArgs
		command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	}
	for _, child := range command.Commands() {
		onStart(child, started)
	}
}
