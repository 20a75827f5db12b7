package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/cli"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/policy/rules"
	"github.com/souk-market/souk/protocol"
)

// ledgerFlags are a ledger.Filter as it is typed.
type ledgerFlags struct {
	direction, status, counterparty, since, until string
}

func ledgerCommand() *cobra.Command {
	var typed ledgerFlags
	var limit int
	var asCSV bool
	command := &cobra.Command{
		Use:   "ledger",
		Short: "List, export and verify purchases and sales",
		Long:  "List jobs, newest first. The pod need not be running.",
		Example: `  souk-pod ledger --status pending
  souk-pod ledger --direction incoming --since 2027-01-01 --csv > sales.csv`,
		Args: cobra.NoArgs,
		RunE: withLedger(func(command *cobra.Command, book *ledger.Ledger, _ []string) error {
			filter, err := typed.parse()
			if err != nil {
				return cli.WithExitCode(cli.ExitUsage, err)
			}
			write := writeTable
			if asCSV {
				write = ledger.WriteCSV
			} else if cli.WantsJSON(command) {
				write = ledger.WriteJSON
			} else if limit == 0 {
				limit = 50
			}
			out := bufio.NewWriter(command.OutOrStdout())
			return errors.Join(write(out, firstOf(book.All(command.Context(), filter), limit), book.Now()), out.Flush())
		}),
	}
	flags := command.Flags()
	flags.StringVar(&typed.direction, "direction", "", "outgoing (purchases) or incoming (sales)")
	flags.StringVar(&typed.status, "status", "", "pending, settled, cancelled or expired")
	for flag, choices := range map[string][]string{"direction": {"outgoing", "incoming"}, "status": {"pending", "settled", "cancelled", "expired"}} {
		_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
	}
	flags.StringVar(&typed.counterparty, "counterparty", "", "a key, in hex or as an npub")
	flags.StringVar(&typed.since, "since", "", "from this day (2027-01-31) or moment (\"2027-01-31 18:00\", or RFC 3339)")
	flags.StringVar(&typed.until, "until", "", "before this day or moment")
	flags.IntVar(&limit, "limit", 0, "the most to list (default: 50, or all when exporting)")
	flags.BoolVar(&asCSV, "csv", false, "export for a spreadsheet")
	command.AddCommand(ledgerShowCommand(), ledgerVerifyCommand())
	return command
}

func (typed ledgerFlags) parse() (filter ledger.Filter, err error) {
	filter.Direction, filter.Status = job.Direction(strings.ToLower(typed.direction)), job.Status(strings.ToLower(typed.status))
	if !slices.Contains([]job.Direction{"", job.Outgoing, job.Incoming}, filter.Direction) {
		return filter, fmt.Errorf("--direction is %q, but must be outgoing or incoming", typed.direction)
	}
	if filter.Status != "" && !slices.Contains(job.Statuses, filter.Status) {
		return filter, fmt.Errorf("--status is %q, but must be one of %v", typed.status, job.Statuses)
	}
	if typed.counterparty != "" {
		if filter.Counterparty, err = protocol.ParsePubKey(typed.counterparty); err != nil {
			return filter, err
		}
	}
	if filter.Since, err = rules.ParseMoment(typed.since, time.Local); err != nil {
		return filter, err
	}
	filter.Until, err = rules.ParseMoment(typed.until, time.Local)
	return filter, err
}

// firstOf yields at most limit jobs, or all if limit is not positive.
func firstOf(jobs iter.Seq2[job.Job, error], limit int) iter.Seq2[job.Job, error] {
	return func(yield func(job.Job, error) bool) {
		count := 0
		for j, err := range jobs {
			if count++; !yield(j, err) || count == limit {
				return
			}
		}
	}
}

func writeTable(out io.Writer, jobs iter.Seq2[job.Job, error], now time.Time) error {
	rows := [][]string{{"WHEN", "JOB", "WAY", "STATUS", "AMOUNT", "FEE", "SERVICE", "WITH", "NOTE"}}
	for j, err := range jobs {
		if err != nil {
			return err
		}
		service, with, note := j.Target, "-", j.Reason
		if address, err := protocol.ParseAddress(j.Target); err == nil {
			service = address.Service
		}
		if j.Counterparty != "" {
			with = protocol.Npub(j.Counterparty)[:14] + "…"
		}
		if j.IsOverdue(now) {
			note = "overdue: still " + string(j.State)
		} else if note == "" && !j.State.IsFinal() {
			note = string(j.State)
		}
		rows = append(rows, []string{
			j.CreatedAt.Local().Format(time.DateTime), j.ID, string(j.Direction), string(j.State.Status()),
			j.Amount.String(), j.Fee.String(), fmt.Sprintf("%.40s", service), with, note,
		})
	}
	tableOr(out, rows, "No jobs.")
	return nil
}
