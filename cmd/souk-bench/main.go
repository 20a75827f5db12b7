// Command souk-bench measures Souk, on this machine only.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/cli"
)

func main() {
	root := &cobra.Command{
		Use:   "souk-bench",
		Short: "Measure Souk and check its answers",
		Long:  "Measure Souk and check its answers. Load goes to loopback only, and stops by itself.",
	}
	cli.AddJSONFlag(root)
	root.AddCommand(gateCommand())
	root.AddCommand(apiCommand())
	root.AddCommand(paymentsCommand())
	root.AddCommand(relayCommand())
	root.AddCommand(rankingCommand())
	root.AddCommand(clusterCommand())
	root.AddCommand(soakCommand())
	os.Exit(cli.Run(root))
}
