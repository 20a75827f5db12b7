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
	root.AddCommand(gateCommand(), apiCommand(), paymentsCommand(), relayCommand(), rankingCommand(), clusterCommand(), soakCommand())
	os.Exit(cli.Run(root))
}
