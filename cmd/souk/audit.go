package main

import (
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/souk-market/souk/indexer/audit"
	"github.com/souk-market/souk/internal/cli"
	"github.com/souk-market/souk/protocol"
)

const (
	exitDiffers = 3
	// Text output lists this many differences of each kind. JSON has them all.
	differencesShown = 20
)

func auditCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "audit RELAY",
		Short: "Check a relay's ranking against its public events",
		Long: `Download a relay's listings and reviews, verify their evidence, recompute the ranking from
the anchors that the relay publishes, and report any difference from its scores, catalogue,
search order and signed ranks. The exit code is 3 if there is one.`,
		Example: "  souk audit wss://relay.example.com --also wss://other.example.org",
		Args:    cobra.ExactArgs(1),
	}
	also := command.Flags().StringSlice("also", nil, "find reviews that the relay at `URL` has and RELAY lacks; repeatable")
	command.RunE = func(command *cobra.Command, args []string) error {
		bar := progress(command, "Checking events", -1)
		progressbar.OptionShowBytes(false)(bar)
		report, err := audit.Run(command.Context(), audit.Options{Relay: args[0], Also: *also, Progress: func() { _ = bar.Add(1) }})
		bar.Close()
		if err != nil {
			return err
		}
		if err := cli.Print(command, report, func(out io.Writer) { describeAudit(out, report) }); err != nil {
			return err
		}
		if found := len(report.Differences); found > 0 {
			return cli.WithExitCode(exitDiffers, fmt.Errorf("the audit found %s", english.Plural(found, "difference", "")))
		}
		return nil
	}
	return command
}

func describeAudit(out io.Writer, report *audit.Report) {
	count := func(n int) string { return humanize.Comma(int64(n)) }
	rows := [][]string{
		{"Relay", report.Relay},
		{"Ranked", time.Unix(report.AsOf, 0).UTC().Format(time.RFC3339) + " on " + report.Network},
		{"Offers", count(report.Offers)},
		{"Verified reviews", count(report.Reviews) + " of " + english.Plural(report.Providers, "provider", "")},
		{"Signed ranks", count(report.Assertions)},
	}
	if report.TooRecent > 0 {
		rows = append(rows, []string{"Too recent to rank", english.Plural(report.TooRecent, "review", "")})
	}
	for _, anchor := range report.Anchors {
		rows = append(rows, []string{"Anchor", protocol.Npub(anchor)})
	}
	if len(report.Anchors) == 0 {
		rows = append(rows, []string{"Anchor", "none: the ranking is unanchored, so fake reviews can decide it"})
	}
	cli.Table(out, rows)

	if len(report.Differences) == 0 {
		fmt.Fprintln(out, "\nNo differences: the ranking follows from the relay's events.")
	}
	listed := map[audit.Kind]int{}
	for _, d := range report.Differences {
		if listed[d.Kind]++; listed[d.Kind] <= differencesShown {
			fmt.Fprintf(out, "\n%s %s\n  %s\n", d.Kind, cli.Line(d.Subject), cli.Line(d.Detail))
		} else if listed[d.Kind] == differencesShown+1 {
			fmt.Fprintf(out, "\nThere are more of the kind %q; --json lists them all.\n", d.Kind)
		}
	}
}
