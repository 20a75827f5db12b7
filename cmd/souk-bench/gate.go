package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/bench/gatebench"
	"github.com/souk-market/souk/internal/cli"
)

func gateCommand() *cobra.Command {
	var histories []int
	var purchases int
	command := &cobra.Command{
		Use:     "gate",
		Short:   "Time the owner's gate on short and long ledgers",
		Example: "  souk-bench gate --history 100000",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			var results []gatebench.Result
			for _, length := range histories {
				fmt.Fprintf(command.ErrOrStderr(), "Filling a ledger with %d purchases...\n", length)
				result, err := gatebench.Measure(command.Context(), length, purchases)
				if err != nil {
					return err
				}
				results = append(results, result)
			}
			return cli.Print(command, results, gatebench.Table(results).Write)
		},
	}
	command.Flags().IntSliceVar(&histories, "history", []int{1000, 1_000_000}, "purchases already in the ledger")
	command.Flags().IntVar(&purchases, "purchases", 3000, "purchases to time")
	return command
}
