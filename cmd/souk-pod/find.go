package main

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/cli"
	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/protocol"
)

func findCommand() *cobra.Command {
	var search client.Search
	var maxPrice protocol.Amount
	command := &cobra.Command{
		Use:   "find [HASHTAG...]",
		Short: "Find services, best first",
		Example: `  souk-pod find translation
  souk-pod find --text "french to english" --max-price 100`,
		RunE: func(command *cobra.Command, args []string) error {
			pod, err := agentClient(command)
			if err != nil {
				return err
			}
			search.Tags, search.MaxPriceSats = args, maxPrice.Sats()
			found, err := pod.Find(command.Context(), search)
			if err != nil {
				return err
			}
			return cli.Print(command, client.Services{Results: found}, func(out io.Writer) { printServices(out, found) })
		},
	}
	command.Flags().StringVar(&search.Text, "text", "", "words that must all appear")
	command.Flags().Var(&maxPrice, "max-price", "leave out dearer services")
	command.Flags().IntVar(&search.Limit, "limit", 20, "the most to show, up to 100")
	return command
}

func printServices(out io.Writer, found []client.Service) {
	if len(found) == 0 {
		fmt.Fprintln(out, "No service matches. Try another hashtag, or none.")
		return
	}
	rows := [][]string{{"RANK", "PRICE", "NAME", "HASHTAGS", "ADDRESS", "NOTE"}}
	for _, service := range found {
		note := service.Demoted
		if service.Stale {
			note = cmp.Or(note, "stale: the provider may be gone")
		}
		rows = append(rows, []string{
			strconv.Itoa(service.Rank), service.Price.String(), fmt.Sprintf("%.30s", service.Name),
			fmt.Sprintf("%.30s", strings.Join(service.Tags, " ")), service.Address, note,
		})
	}
	cli.Table(out, rows)
	if !found[0].Anchored {
		fmt.Fprintln(out, "\nNone of the relays has an anchored ranking, so these ranks say nothing.")
	}
}
