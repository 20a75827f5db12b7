package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/cli"
	"github.com/souk-market/souk/pod/keys"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/policy"
	"github.com/souk-market/souk/pod/policy/rules"
	"github.com/souk-market/souk/pod/schedule"
)

// controls are the gate and the schedules, opened from the ledger and not
// through the API. So they work when the pod is stopped, swamped by its agent
// or unable to start, and a running pod obeys from its next decision.
type controls struct {
	*policy.Gate
	schedules *schedule.Scheduler
	vault     *keys.Vault // only for the owner
	command   *cobra.Command
}

type controlAction func(ctx context.Context, c *controls, args []string) error

// looking runs an action that shows something or only makes the pod stricter.
func looking(action controlAction) runner {
	return withLedger(func(command *cobra.Command, book *ledger.Ledger, args []string) error {
		gate, err := policy.Open(command.Context(), book, policy.Options{})
		if err != nil {
			return err
		}
		return action(command.Context(), &controls{Gate: gate, schedules: schedule.New(book, nil), command: command}, args)
	})
}

// asOwner runs an action that takes the passphrase.
func asOwner(action controlAction) runner {
	return looking(func(ctx context.Context, c *controls, args []string) (err error) {
		if c.vault, err = ownerVault(c.command); err != nil {
			return err
		}
		return action(ctx, c, args)
	})
}

// thenStatus follows a change with where the gate stands.
func thenStatus(change controlAction) controlAction {
	return func(ctx context.Context, c *controls, args []string) error {
		if err := change(ctx, c, args); err != nil {
			return err
		}
		return showStatus(ctx, c, nil)
	}
}

func showStatus(ctx context.Context, c *controls, _ []string) error {
	budget, err := c.Budget(ctx)
	if err != nil {
		return err
	}
	return cli.Print(c.command, budget, func(out io.Writer) {
		var rows [][]string
		add := func(shown bool, name, format string, values ...any) {
			if shown {
				rows = append(rows, []string{name, fmt.Sprintf(format, values...)})
			}
		}
		if frozen := budget.Frozen; frozen != nil {
			add(true, "Frozen", "%s", strings.TrimSuffix(fmt.Sprintf("by the %s at %s: %s", frozen.By, localTime(frozen.At), frozen.Reason), ": "))
		} else {
			add(budget.Stopped != "", "Stopped", "%s", budget.Stopped)
		}
		add(true, "A job", "up to %s", budget.PerJob)
		for _, limit := range budget.Caps {
			add(true, strings.ToUpper(limit.Span[:1])+limit.Span[1:], "%s left of %s", limit.Left(), limit.Limit)
		}
		add(budget.Reserved > 0, "Reserved", "%s in payments that have not ended", budget.Reserved)
		add(!budget.Expires.IsZero(), "Expires", "%s", localTime(budget.Expires))
		add(!budget.HeartbeatDue.IsZero(), "Heartbeat", "due by %s", localTime(budget.HeartbeatDue))
		add(true, "Tier", "%d (%s), with a trust of %d", budget.Tier.Level, budget.Tier.Name, budget.Trust)
		cli.Table(out, rows)
		if budget.Proposal != nil {
			fmt.Fprintf(out, "\n%s\nTo grant it: souk-pod policy tier %d\n", budget.Proposal.Summary, budget.Proposal.Tier.Level)
		}
	})
}

func localTime(moment time.Time) string {
	if moment.IsZero() {
		return "-"
	}
	return moment.Local().Format(time.DateTime)
}

func freezeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "freeze [REASON]",
		Short: "Stop all purchases now",
		Long: `Stop all purchases, and reject those that are waiting. Payments in flight still
resolve, and sales go on. Freezing takes no passphrase; unfreezing does.`,
		Example: `  souk-pod freeze "odd purchases"`,
		RunE: looking(thenStatus(func(ctx context.Context, c *controls, args []string) error {
			return c.Freeze(ctx, rules.ByOwner, strings.Join(args, " "))
		})),
	}
}

func unfreezeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "unfreeze",
		Short:   "Let purchases through again",
		Example: "  souk-pod unfreeze",
		Args:    cobra.NoArgs,
		RunE:    asOwner(thenStatus(func(ctx context.Context, c *controls, _ []string) error { return c.Unfreeze(ctx) })),
	}
}
