package main

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/cli"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/keys"
	"github.com/souk-market/souk/pod/sdk"
	"github.com/souk-market/souk/pod/setup"
	"github.com/souk-market/souk/protocol"
)

func registerCommand() *cobra.Command {
	settings := config.Default()
	var service config.Service
	command := &cobra.Command{
		Use:   "register --name NAME [--service ID --tag TAG --price AMOUNT (--url URL | -- COMMAND...)]",
		Short: "Make the pod's key, and publish its profile and listing",
		Long: `Make the pod's key, store it under a new passphrase, show it once, and publish
the pod's profile and listing. Without --service the pod only buys.`,
		Example: `  souk-pod register --name scout --relay wss://relay.example.com
  souk-pod register --name shouter --service upper --tag text --price 50 -- tr a-z A-Z`,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 0 && command.ArgsLenAtDash() != 0 {
				return cli.WithExitCode(cli.ExitUsage, errors.New("put -- before the service's command"))
			}
			if service.About = settings.About; len(args) > 0 {
				service.SetCommand(args)
			}
			if service.ID != "" || service.URL != "" || len(args) > 0 {
				settings.Services = []config.Service{service}
			}
			return register(command, settings)
		},
	}
	flags := command.Flags()
	flags.StringVar(&settings.Name, "name", "", "the pod's public name")
	flags.StringVar(&settings.About, "about", "", "what it does, in a sentence")
	flags.StringArrayVar(&settings.Relays, "relay", settings.Relays, "a relay to use; repeat it, since three are safer than one")
	flags.StringVar(&settings.APIListen, "api-listen", settings.APIListen, "the loopback address of the dashboard, API and MCP")
	flags.BoolVar(&settings.Peers.AllowPrivate, "allow-private-addresses", false, "reach providers on this machine or a private network")
	flags.StringVar(&service.ID, "service", "", "the id of a service to sell")
	flags.StringSliceVar(&service.Tags, "tag", nil, "a hashtag by which buyers find it")
	flags.Var(&service.Price, "price", `its price for one job, such as 50 or "1,000 sats"`)
	flags.StringVar(&service.URL, "url", "", "the agent that does its jobs, unless a command follows --")
	flags.StringVar(&settings.Selling.Listen, "listen", settings.Selling.Listen, "where jobs arrive")
	flags.StringVar(&settings.Selling.PublicURL, "public-url", "", "how buyers reach that address")
	_ = command.MarkFlagRequired("name")
	command.MarkFlagsRequiredTogether("service", "tag", "price")
	return command
}

type relayOutcome struct {
	Relay     string `json:"relay"`
	Published bool   `json:"published"`
	Problem   string `json:"problem,omitempty"`
}

func register(command *cobra.Command, settings config.Config) error {
	dir := podDir(command)
	if setup.IsRegistered(dir) {
		return fmt.Errorf("%s: %w; edit %s to change the pod, or name another folder with --dir", dir, keys.ErrKeyExists, config.FileName)
	}
	if err := setup.Check(dir, settings); err != nil {
		return err
	}
	ask := keys.AskNewPassphrase
	if keys.Exists(dir) {
		ask = func() (string, error) { return keys.AskPassphrase("Passphrase of the recovered key: ") }
	}
	passphrase, err := ask()
	if err != nil {
		return err
	}
	vault, err := setup.Create(dir, settings, passphrase)
	if err != nil {
		return err
	}
	// The key is shown whatever the relays say.
	delivery, announceErr := setup.Announce(command.Context(), dir, vault)
	registered := struct {
		PubKey    string         `json:"pubkey"`
		Npub      string         `json:"npub"`
		Nsec      string         `json:"nsec"`
		Addresses []string       `json:"addresses,omitempty"`
		Relays    []relayOutcome `json:"relays"`
	}{PubKey: vault.PubKey(), Npub: protocol.Npub(vault.PubKey()), Nsec: vault.Nsec(), Relays: outcomesOf(delivery)}
	for _, service := range settings.Services {
		registered.Addresses = append(registered.Addresses, protocol.Address{Provider: vault.PubKey(), Service: service.ID}.String())
	}
	return errors.Join(announceErr, cli.Print(command, registered, func(out io.Writer) {
		fmt.Fprintf(out, "Public key  %s\nSecret key  %s\n\n", registered.Npub, registered.Nsec)
		fmt.Fprint(out, "Save the secret key now. It is the pod's identity and reputation.\n\n")
		for _, address := range registered.Addresses {
			fmt.Fprintln(out, "Selling", address)
		}
		for _, outcome := range registered.Relays {
			if outcome.Published {
				fmt.Fprintln(out, "Published to", outcome.Relay)
			} else {
				fmt.Fprintf(out, "Not yet published to %s: %s\n", outcome.Relay, cli.Line(outcome.Problem))
			}
		}
		if len(settings.Relays) < 3 {
			fmt.Fprintf(out, "Add relays to %s: with three, no single one can hide or promote a provider.\n", filepath.Join(dir, config.FileName))
		}
		fmt.Fprintln(out, "\nNext, connect a Lightning node with `souk-pod deploy`.")
	}))
}

func outcomesOf(delivery sdk.Delivery) (outcomes []relayOutcome) {
	for _, outcome := range delivery {
		described := relayOutcome{Relay: outcome.Relay, Published: outcome.Err == nil}
		if outcome.Err != nil {
			described.Problem = outcome.Err.Error()
		}
		outcomes = append(outcomes, described)
	}
	return outcomes
}
