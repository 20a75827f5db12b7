package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/cli"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/policy"
	"github.com/souk-market/souk/protocol"
)

func approvalsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "approvals",
		Short:   "List, approve and reject purchases that are waiting",
		Example: "  souk-pod approvals\n  souk-pod approvals approve 5f0c…",
		Args:    cobra.NoArgs,
		RunE:    looking(listApprovals),
	}
	command.AddCommand(&cobra.Command{
		Use:     "approve JOB",
		Short:   "Approve one purchase, exactly as it is listed",
		Example: "  souk-pod approvals approve 5f0c…",
		Args:    cobra.ExactArgs(1),
		RunE: asOwner(func(ctx context.Context, c *controls, args []string) error {
			return c.report(args[0], "approved", c.Approve(ctx, args[0]))
		}),
	}, &cobra.Command{
		Use:     "reject JOB [REASON]",
		Short:   "Reject one purchase; the agent reads the reason",
		Example: `  souk-pod approvals reject 5f0c… "too dear"`,
		Args:    cobra.MinimumNArgs(1),
		RunE: asOwner(func(ctx context.Context, c *controls, args []string) error {
			return c.report(args[0], "rejected", c.Reject(ctx, args[0], strings.Join(args[1:], " ")))
		}),
	})
	return command
}

func (c *controls) report(jobID, outcome string, err error) error {
	if err != nil {
		return err
	}
	return cli.Print(c.command, map[string]string{"job_id": jobID, "outcome": outcome}, func(out io.Writer) {
		fmt.Fprintf(out, "Job %s is %s.\n", jobID, outcome)
	})
}

func listApprovals(ctx context.Context, c *controls, _ []string) error {
	waiting, err := c.Approvals(ctx)
	if err != nil {
		return err
	}
	return cli.Print(c.command, waiting, func(out io.Writer) {
		if len(waiting) == 0 {
			fmt.Fprintln(out, "Nothing is waiting.")
		}
		for _, approval := range waiting {
			cli.Table(out, approvalRows(approval))
			fmt.Fprintln(out)
		}
	})
}

func approvalRows(approval policy.Approval) [][]string {
	fate := "Lapses"
	if approval.State == job.Delayed {
		fate = "Runs"
	}
	rows := append([][]string{{"Job", approval.JobID}}, intentRows(approval.Intent)...)
	return append(rows, []string{"Input", approval.Input}, []string{"Why", approval.Reason}, []string{fate, localTime(approval.Until)})
}

func intentRows(intent job.Intent) [][]string {
	rows := [][]string{{"Asked by", intent.Origin}, {"Price", fmt.Sprintf("%s, and up to %s in fees", intent.Price, intent.FeeLimit)}}
	address, err := protocol.ParseAddress(intent.Target)
	if err != nil {
		return append(rows, []string{"URL", intent.Target})
	}
	standing := "no anchored reputation"
	if intent.Anchored {
		standing = fmt.Sprintf("reputation %d", intent.Rank)
	}
	return append(rows,
		[]string{"Service", fmt.Sprintf("%.80s #%.200s", address.Service, strings.Join(intent.Tags, " #"))},
		[]string{"Provider", fmt.Sprintf("%s (%s)", protocol.Npub(address.Provider), standing)})
}
