package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/cli"
	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/protocol"
)

func reviewCommand() *cobra.Command {
	var asOwner bool
	command := &cobra.Command{
		Use:   "review JOB RATING [COMMENT]",
		Short: "Rate a job that you paid for, from 0 to 1",
		Long: `Publish a rating with the proof that the job was paid for. That makes this pod's
key, the amount and the payment hash public. A later review replaces an earlier one.`,
		Example: `  souk-pod review 5f0c… 0.9 "Quick and right."`,
		Args:    cobra.RangeArgs(2, 3),
		RunE: func(command *cobra.Command, args []string) error {
			var rating client.Rating
			var err error
			if rating.Rating, err = protocol.ParseRating(args[1]); err != nil {
				return cli.WithExitCode(cli.ExitUsage, err)
			}
			if len(args) == 3 {
				rating.Comment = args[2]
			}
			connect := agentClient
			if asOwner {
				connect = ownerClient
			}
			pod, err := connect(command)
			if err != nil {
				return err
			}
			review, err := pod.Review(command.Context(), args[0], rating)
			if err != nil {
				return err
			}
			return cli.Print(command, review, func(out io.Writer) {
				if review.Published {
					fmt.Fprintln(out, "Published.")
				} else {
					fmt.Fprintln(out, `Saved, and not published: buying.reviews is "off", or is "ask" and needs --owner.`)
				}
			})
		},
	}
	command.Flags().BoolVar(&asOwner, "owner", false, `give the passphrase, to publish where buying.reviews is "ask"`)
	return command
}
