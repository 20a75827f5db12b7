package main

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/cli"
	"github.com/souk-market/souk/pod"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/setup"
)

func ledgerShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show JOB",
		Short:   "Show everything that was recorded of a job",
		Example: "  souk-pod ledger show 5f0c…",
		Args:    cobra.ExactArgs(1),
		RunE: withLedger(func(command *cobra.Command, book *ledger.Ledger, args []string) error {
			entry, err := book.Entry(command.Context(), args[0])
			if err != nil {
				return err
			}
			return cli.Print(command, entry, func(out io.Writer) {
				var rows [][]string
				for _, record := range entry.Timeline {
					rows = append(rows, []string{record.At.Local().Format(time.DateTime + ".000"), record.Kind, string(record.Detail)})
				}
				cli.Table(out, rows)
			})
		}),
	}
}

func ledgerVerifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "verify",
		Short:   "Check the hash chain, and compare every job with lnd",
		Example: "  souk-pod ledger verify",
		Args:    cobra.NoArgs,
		RunE: withLedger(func(command *cobra.Command, book *ledger.Ledger, _ []string) error {
			vault, err := ownerVault(command)
			if err != nil {
				return err
			}
			node, _, err := setup.Connect(vault)
			if err != nil {
				return err
			}
			defer node.Close()
			bar := cli.Progress(command, "comparing jobs with lnd", -1)
			audit, err := book.Verify(command.Context(), node, func(jobs int64) { _ = bar.Set64(jobs) })
			if err := errors.Join(err, bar.Finish()); err != nil {
				return err
			}
			return printAudit(command, audit)
		}),
	}
}

func printAudit(command *cobra.Command, audit ledger.Audit) error {
	err := cli.Print(command, audit, func(out io.Writer) {
		for _, problem := range audit.Problems {
			fmt.Fprintln(out, cli.Line(problem))
		}
		fmt.Fprintf(out, "Checked %d records and %d jobs, of which %d are still open.\nThe newest hash is %s.\n", audit.Records, audit.Jobs, audit.Open, audit.Head)
	})
	if err == nil && len(audit.Problems) > 0 {
		return cli.WithExitCode(exitProblems, errors.New("the ledger is not right"))
	}
	return err
}

func backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup NEW-FOLDER",
		Short: "Copy the ledger, the settings and the encrypted keys",
		Long: `Copy the pod, running or not, to a new folder. To restore it, put that folder in
place of the pod's, or name it with --dir. lnd needs a backup of its own.`,
		Example: "  souk-pod backup /mnt/safe/pod-2027-01-31",
		Args:    cobra.ExactArgs(1),
		RunE: withLedger(func(command *cobra.Command, book *ledger.Ledger, args []string) error {
			if err := pod.Backup(command.Context(), book, podDir(command), args[0]); err != nil {
				return err
			}
			return cli.Print(command, map[string]string{"backup": args[0]}, func(out io.Writer) { fmt.Fprintln(out, "Backed up to", args[0]) })
		}),
	}
}
