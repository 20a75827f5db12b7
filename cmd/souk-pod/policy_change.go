package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/cli"
	"github.com/souk-market/souk/pod/keys"
	"github.com/souk-market/souk/pod/policy/draft"
	"github.com/souk-market/souk/pod/policy/rules"
)

// rewrite makes new rules from the present ones.
type rewrite func(ctx context.Context, present rules.Rules, args []string) (rules.Rules, error)

// changing shows what a rewrite would do, asks unless confirmed says not to, and applies it with the passphrase.
func changing(command *cobra.Command, confirmed *bool, change rewrite) *cobra.Command {
	dryRun := command.Flags().Bool("dry-run", false, "only show what would change")
	command.RunE = looking(func(ctx context.Context, c *controls, args []string) error {
		present, err := c.Settings(ctx)
		if err != nil {
			return err
		}
		next, err := change(ctx, present.Rules, args)
		if err != nil {
			return err
		}
		preview, err := c.Preview(ctx, next)
		if err != nil {
			return err
		}
		if err := cli.Print(command, preview, func(out io.Writer) { printPreview(out, preview) }); err != nil || *dryRun || preview.Diff == "" {
			return err
		}
		if !*confirmed && !agrees(command) {
			return errors.New("not confirmed, so nothing was changed")
		}
		if _, err := ownerVault(command); err != nil {
			return fmt.Errorf("%w, so nothing was changed", err)
		}
		if err := c.SetRules(ctx, next, present.Revision); err != nil {
			return err
		}
		command.PrintErrln("The new rules are in force.")
		return nil
	})
	return command
}

func agrees(command *cobra.Command) bool {
	command.PrintErr("Apply these rules? [y/N] ")
	answer, _ := keys.ReadLine(os.Stdin)
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}

func printPreview(out io.Writer, preview rules.Preview) {
	if preview.Diff == "" {
		fmt.Fprintln(out, "That changes nothing.")
		return
	}
	fmt.Fprintln(out, cli.Text(preview.Diff))
	rows := [][]string{{"EXAMPLE", "BEFORE", "AFTER", "WHY"}}
	for _, example := range preview.Examples {
		rows = append(rows, []string{example.Purchase, string(example.Before), string(example.After), example.Reason})
	}
	cli.Table(out, rows)
	fmt.Fprintln(out)
}

func yesFlag(command *cobra.Command) *bool {
	return command.Flags().BoolP("yes", "y", false, "do not ask for confirmation")
}

func policySetCommand() *cobra.Command {
	return changing(&cobra.Command{
		Use:   "set NAME=VALUE...",
		Short: "Change limits and other settings",
		Long: `Change some settings. An empty value removes one, and a list takes commas.

  per_job, per_day, lifetime, ask_above    amounts, routing fees included
  per_window, window                       an amount, and a span such as 1h
  allow_providers, deny_providers          keys
  allow_hashtags, deny_hashtags            hashtags
  expires                                  a date, such as 2030-01-31
  time_zone, hours                         such as Europe/Paris, "mon-fri 09:00-18:00"
  heartbeat, heartbeat_from                a span such as 30m; agent or owner
  webhook                                  a URL that is told when you are needed`,
		Example: `  souk-pod policy set per_job=500 per_day=5k deny_hashtags=gambling,adult
  souk-pod policy set lifetime=`,
		Args: cobra.MinimumNArgs(1),
	}, new(true), func(_ context.Context, present rules.Rules, args []string) (rules.Rules, error) {
		return present.Assign(args)
	})
}

func policyApplyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "apply FILE",
		Short: "Replace the rules with a file's",
		Long: `Replace the policy with a *.cedar file, or all the rules with a TOML file as
"policy show" prints it. A setting that it leaves out becomes a new pod's,
except the policy, which stays.`,
		Example: "  souk-pod policy apply policy.toml\n  souk-pod policy apply rules.cedar --dry-run",
		Args:    cobra.ExactArgs(1),
	}
	return changing(command, yesFlag(command), func(_ context.Context, present rules.Rules, args []string) (rules.Rules, error) {
		return present.Load(args[0])
	})
}

func policyTemplateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "template NAME",
		Short:   "Replace the policy with a ready-made one",
		Long:    "Replace the policy with a ready-made one, and keep the limits.\n",
		Example: "  souk-pod policy template working-hours",
		Args:    cobra.ExactArgs(1),
	}
	for _, template := range rules.Templates() {
		command.Long += fmt.Sprintf("\n  %-16s%s", template.Name, template.Summary)
		command.ValidArgs = append(command.ValidArgs, template.Name)
	}
	return changing(command, yesFlag(command), func(_ context.Context, present rules.Rules, args []string) (_ rules.Rules, err error) {
		present.Cedar, err = rules.Template(args[0])
		return present, err
	})
}

func policyDraftCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   `draft "WORDS"`,
		Short: "Have a language model write the rules from your words",
		Long: `Have a language model write the limits and the policy from your words. They are
validated and shown, and applied only if you confirm. This needs a key in
ANTHROPIC_API_KEY. ANTHROPIC_BASE_URL names another server.`,
		Example: `  souk-pod policy draft "Only translations, up to 200 sats each. Nothing at weekends."`,
		Args:    cobra.MinimumNArgs(1),
	}
	name := command.Flags().String("model", draft.DefaultModel, "the model to ask")
	return changing(command, new(false), func(ctx context.Context, present rules.Rules, args []string) (rules.Rules, error) {
		model := draft.Model{Name: *name, APIKey: os.Getenv("ANTHROPIC_API_KEY"), BaseURL: os.Getenv("ANTHROPIC_BASE_URL")}
		command.PrintErrf("Asking %s…\n", model.Name)
		written, err := draft.Write(ctx, model, draft.Request{Words: strings.Join(args, " "), Present: present, Now: time.Now()})
		if err == nil {
			command.PrintErrf("The model says: %s\n\n", cli.Line(written.Explanation))
		}
		return written.Rules, err
	})
}
