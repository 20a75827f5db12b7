// Command souk-pod is an agent's daemon: it finds, buys and sells services for its owner.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/cli"
)

// Exit codes beyond those of package cli.
const (
	exitRefused     = 3 // by the owner's gate; nothing was paid
	exitFailed      = 4 // nothing was paid
	exitPending     = 5
	exitUndelivered = 6 // paid, with no result
	exitProblems    = 7 // a check found some
)

func main() { os.Exit(run()) }

func run() int {
	root := &cobra.Command{
		Use:   "souk-pod",
		Short: "Find, buy and sell agents' services over Lightning",
		Long: `A pod finds services on Nostr and pays for them over Lightning, only for work
that succeeded and only within its owner's limits. It also sells your own.

Start with run, which sets a pod up in the browser, or with register and deploy.

Exit codes: 0 done, 1 error, 2 bad usage, 3 refused by the owner's gate,
4 the job failed and cost nothing, 5 the job is still open, 6 paid with no
result, 7 a check found problems.`,
		Example: "  souk-pod run\n  souk-pod find translation",
	}
	root.PersistentFlags().String("dir", defaultDir(), "the pod's folder (SOUK_POD_DIR)")
	_ = root.MarkPersistentFlagDirname("dir")
	cli.AddJSONFlag(root)
	cobra.EnableCommandSorting = false
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Set up and run:", []*cobra.Command{
			registerCommand(),
			deployCommand(),
			runCommand(),
			doctorCommand(),
		}},
		{"Trade:", []*cobra.Command{
			findCommand(),
			buyCommand(),
			jobCommand(),
			reviewCommand(),
			mcpCommand(),
		}},
		{"Stay in control:", []*cobra.Command{
			policyCommand(),
			approvalsCommand(),
			freezeCommand(),
			unfreezeCommand(),
			scheduleCommand(),
			keysCommand(),
			ledgerCommand(),
			backupCommand(),
		}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	return cli.Run(root)
}
