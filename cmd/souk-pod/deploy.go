package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/cli"
	"github.com/souk-market/souk/pod/lnd"
	"github.com/souk-market/souk/pod/setup"
)

func deployCommand() *cobra.Command {
	var address, cert, macaroon, connectFile, instructions string
	usualAddress, usualCert, usualMacaroon := setup.UsualNode()
	command := &cobra.Command{
		Use:   "deploy",
		Short: "Connect the pod to its Lightning node, and instruct its agent",
		Long: `Test lnd's credentials and store them encrypted. From an admin macaroon the pod
bakes one that can only make and take Lightning payments, and keeps that alone.`,
		Example: `  souk-pod deploy
  souk-pod deploy --lnd node.example.com:10009 --lnd-cert tls.cert --lnd-macaroon admin.macaroon
  souk-pod deploy --lndconnect uri.txt --instructions "Answer in French."`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			deployment, err := readDeployment(address, cert, macaroon, connectFile)
			if err != nil {
				return err
			}
			deployment.Instructions = instructions
			vault, err := ownerVault(command)
			if err != nil {
				return err
			}
			info, err := setup.Deploy(command.Context(), podDir(command), vault, deployment)
			if err != nil {
				return err
			}
			return cli.Print(command, map[string]any{"node": info.PubKey, "network": info.Network, "synced": info.Synced}, func(out io.Writer) {
				fmt.Fprintf(out, "Connected to %s on %s.\n", info.PubKey, info.Network)
				if !info.Synced {
					fmt.Fprintln(out, "It is still catching up with the chain; the pod takes jobs once it has.")
				}
				fmt.Fprintln(out, "\nNext, start the pod with `souk-pod run`.")
			})
		},
	}
	flags := command.Flags()
	flags.StringVar(&address, "lnd", usualAddress, "lnd's gRPC address")
	flags.StringVar(&cert, "lnd-cert", usualCert, `lnd's certificate; "" if a public authority signed it`)
	flags.StringVar(&macaroon, "lnd-macaroon", usualMacaroon, "lnd's macaroon")
	flags.StringVar(&connectFile, "lndconnect", "", "a file holding an lndconnect:// URI, in place of the three above")
	flags.StringVar(&instructions, "instructions", "", "operating instructions for the agent")
	for _, other := range []string{"lnd", "lnd-cert", "lnd-macaroon"} {
		command.MarkFlagsMutuallyExclusive("lndconnect", other)
	}
	return command
}

func readDeployment(address, cert, macaroon, connectFile string) (setup.Deployment, error) {
	if connectFile == "" {
		return setup.ReadCredentials(address, cert, macaroon)
	}
	uri, err := os.ReadFile(connectFile)
	if err != nil {
		// The error would repeat a URI that was given in place of a file.
		return setup.Deployment{}, errors.New("--lndconnect must name a file that holds the URI, which is too secret for a command line")
	}
	credentials, err := lnd.ParseConnectURI(string(uri))
	return setup.Deployment{Credentials: credentials, Files: []string{connectFile}}, err
}
