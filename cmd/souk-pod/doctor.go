package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/cli"
	"github.com/souk-market/souk/pod"
	"github.com/souk-market/souk/pod/daemon"
	"github.com/souk-market/souk/pod/keys"
	"github.com/souk-market/souk/relay/client"
)

func doctorCommand() *cobra.Command {
	var trust string
	command := &cobra.Command{
		Use:     "doctor",
		Short:   "Say what is wrong, and how to mend it",
		Long:    "Examine the ledger, the node and its liquidity, the macaroon, the relays, the agents and the pod's address.",
		Example: "  souk-pod doctor",
		Args:    cobra.NoArgs,
		RunE: withVault(func(command *cobra.Command, vault *keys.Vault, _ []string) error {
			p, closeAll, err := daemon.Open(command.Context(), pod.Options{Dir: podDir(command), Vault: vault})
			if err != nil {
				return err
			}
			defer closeAll()
			if trust != "" {
				relay, err := client.NormalizeURL(trust)
				if err == nil {
					err = p.Ledger.Unpin(command.Context(), relay)
				}
				if err != nil {
					return fmt.Errorf("forget the key of %s: %w", trust, err)
				}
				fmt.Fprintln(command.ErrOrStderr(), "The relay's old key is forgotten. Restart the pod for the new one to count.")
				return nil
			}
			return printFindings(command, p.Doctor(command.Context()))
		}),
	}
	command.Flags().StringVar(&trust, "trust-new-key", "", "believe the ranks of a relay whose key has changed")
	return command
}

func printFindings(command *cobra.Command, findings []pod.Finding) error {
	err := cli.Print(command, findings, func(out io.Writer) {
		var rows [][]string
		for _, finding := range findings {
			rows = append(rows, []string{string(finding.Health), finding.Part, finding.Detail})
			if finding.Remedy != "" {
				rows = append(rows, []string{"", "", "→ " + finding.Remedy})
			}
		}
		cli.Table(out, rows)
	})
	if err == nil && slices.ContainsFunc(findings, func(f pod.Finding) bool { return f.Health == pod.Broken }) {
		return cli.WithExitCode(exitProblems, errors.New("the pod cannot do all its work"))
	}
	return err
}
