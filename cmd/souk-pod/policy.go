package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/cli"
	"github.com/souk-market/souk/pod/api"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/policy/rules"
	"github.com/souk-market/souk/protocol"
)

func policyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "policy",
		Short: "See and change what the agent may spend",
		Long: `See and change the limits, the Cedar policy and the agent's tier. Changes take
the passphrase. All but check also work while the pod is stopped.`,
		Example: `  souk-pod policy
  souk-pod policy set per_job=500 per_day=5k
  souk-pod policy template working-hours`,
		Args: cobra.NoArgs,
		RunE: looking(showStatus),
	}
	command.AddCommand(&cobra.Command{
		Use:     "show",
		Short:   "Print the limits and the policy as a file to edit",
		Example: "  souk-pod policy show > policy.toml",
		Args:    cobra.NoArgs,
		RunE:    looking(showRules),
	}, policySetCommand(), policyApplyCommand(), policyTemplateCommand(), policyDraftCommand(), policyCheckCommand(), &cobra.Command{
		Use:     "schema",
		Short:   "Print what a Cedar policy can refer to",
		Example: "  souk-pod policy schema",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return cli.Print(command, rules.Schema, func(out io.Writer) { fmt.Fprint(out, rules.Schema) })
		},
	}, policyTierCommand(), &cobra.Command{
		Use:     "heartbeat",
		Short:   "Keep the dead man's switch from freezing the pod",
		Example: "  souk-pod policy heartbeat",
		Args:    cobra.NoArgs,
		RunE:    asOwner(thenStatus(func(ctx context.Context, c *controls, _ []string) error { return c.Heartbeat(ctx, rules.ByOwner) })),
	}, &cobra.Command{
		Use:     "revoke",
		Short:   "Freeze the pod and revoke the agent's token",
		Example: "  souk-pod policy revoke",
		Args:    cobra.NoArgs,
		RunE:    asOwner(thenStatus(func(ctx context.Context, c *controls, _ []string) error { return c.Revoke(ctx, c.vault) })),
	})
	return command
}

func showRules(ctx context.Context, c *controls, _ []string) error {
	settings, err := c.Settings(ctx)
	if err != nil {
		return err
	}
	if settings.Problem != "" {
		c.command.PrintErrln("These rules deny everything:", cli.Line(settings.Problem))
	}
	return cli.Print(c.command, settings, func(out io.Writer) { fmt.Fprint(out, cli.Text(settings.Rules.TOML())) })
}

func policyTierCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "tier [LEVEL]",
		Short:   "List the tiers, or move the agent to one",
		Long:    "List the tiers, or move the agent to one. The limits follow unless you have changed either of them.",
		Example: "  souk-pod policy tier 1",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cli.Print(command, rules.Tiers, printTiers)
			}
			level, err := strconv.Atoi(args[0])
			if err != nil {
				return cli.WithExitCode(cli.ExitUsage, fmt.Errorf("a tier is a number from 0 to %d", len(rules.Tiers)-1))
			}
			return asOwner(thenStatus(func(ctx context.Context, c *controls, _ []string) error { return c.SetTier(ctx, level) }))(command, args)
		},
	}
}

func printTiers(out io.Writer) {
	rows := [][]string{{"TIER", "TRUST", "WAITS FROM RISK", "ASKS FROM RISK", "A JOB", "A DAY"}}
	for _, t := range rules.Tiers {
		rows = append(rows, []string{
			fmt.Sprint(t.Level, " ", t.Name), strconv.Itoa(t.MinTrust), strconv.Itoa(t.DelayFrom), strconv.Itoa(t.AskFrom), t.PerJob.String(), t.PerDay.String(),
		})
	}
	cli.Table(out, rows)
}

func policyCheckCommand() *cobra.Command {
	var question api.Question
	var maxPrice protocol.Amount
	command := &cobra.Command{
		Use:     "check ADDRESS [INPUT]",
		Short:   "Explain what the gate would do with a purchase, without paying",
		Example: "  souk-pod policy check 31990:npub1…:upper --route",
		Args:    cobra.RangeArgs(1, 2),
		RunE: func(command *cobra.Command, args []string) error {
			pod, err := ownerClient(command)
			if err != nil {
				return err
			}
			if err := setInput(&question.Order, command.InOrStdin(), args[1:]); err != nil {
				return err
			}
			question.Address, question.MaxPriceSats = args[0], new(maxPrice.Sats())
			var answer api.Answer
			if err := pod.Do(command.Context(), http.MethodPost, "/v1/policy/check", question, &answer); err != nil {
				return err
			}
			if err := cli.Print(command, answer, func(out io.Writer) { printAnswer(out, answer) }); err != nil || answer.Verdict != job.Deny {
				return err
			}
			return cli.WithExitCode(exitRefused, fmt.Errorf("the gate would refuse it: %s", answer.Reasons[0]))
		},
	}
	flags := command.Flags()
	flags.BoolVar(&question.Route, "route", false, "also ask the provider for an invoice, left unpaid, and estimate route and fee")
	flags.StringVar(&question.Origin, "as", rules.ByAgent, "who would buy: agent, owner or schedule")
	flags.StringVar(&question.ContentType, "type", "", "the input's content type")
	flags.Var(&maxPrice, "max-price", "the price to assume for a plain L402 URL")
	return command
}

func printAnswer(out io.Writer, answer api.Answer) {
	rows := append(intentRows(answer.Intent), []string{"Verdict", string(answer.Verdict)})
	for _, reason := range answer.Reasons {
		rows = append(rows, []string{"Because", reason})
	}
	if answer.Risk != nil {
		for _, factor := range answer.Risk.Factors {
			rows = append(rows, []string{"Risk: " + factor.Name, fmt.Sprintf("%d × %d%%: %s", factor.Score, factor.Weight, factor.Why)})
		}
	}
	if route := answer.Route; route != nil {
		rows = append(rows, []string{"Route", fmt.Sprintf("%d hops, a fee of %s, a time lock of %d blocks", route.Hops, route.Fee, route.TimeLock)})
	} else if answer.RouteProblem != "" {
		rows = append(rows, []string{"No route", answer.RouteProblem})
	}
	cli.Table(out, rows)
}
