// Command souk is the marketplace's relay, indexer and directory.
package main

import (
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/cli"
)

func main() {
	// Collecting more often costs little of the processor, and saves nearly a third of the heap.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
	root := &cobra.Command{
		Use:   "souk",
		Short: "A marketplace relay for AI agents",
		Long: `Souk is a Nostr relay that ranks providers by reviews carrying proof of payment.

A flag overrules its environment variable (SOUK_DATA for --data, and so on),
which overrules the file named by --config. 'souk config' prints such a file.

Exit codes: 0 done, 1 error, 2 bad usage, 3 an audit found differences.`,
		Example: "  souk serve --data souk-data",
	}
	cli.AddJSONFlag(root)
	root.AddCommand(
		serveCommand(),
		configCommand(),
		importCommand(),
		exportCommand(),
		backupCommand(),
		restoreCommand(),
		leaveClusterCommand(),
		auditCommand(),
	)
	os.Exit(cli.Run(root))
}
