package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/keys"
	"github.com/souk-market/souk/pod/ledger"
)

type runner = func(*cobra.Command, []string) error

func defaultDir() string {
	home, _ := os.UserHomeDir()
	return cmp.Or(os.Getenv("SOUK_POD_DIR"), filepath.Join(home, ".souk-pod"))
}

func podDir(command *cobra.Command) string {
	dir, _ := command.Flags().GetString("dir")
	return dir
}

// agentClient has the agent's rights. With SOUK_POD_TOKEN it needs no access to the pod's folder.
func agentClient(command *cobra.Command) (*client.Client, error) {
	if token := os.Getenv("SOUK_POD_TOKEN"); token != "" {
		return client.New(cmp.Or(os.Getenv("SOUK_POD_URL"), client.DefaultURL), token), nil
	}
	settings, err := config.Load(podDir(command))
	if err != nil {
		return nil, err
	}
	token, err := keys.ReadAgentToken(podDir(command))
	if err != nil {
		return nil, fmt.Errorf("%w; the pod writes it when it starts, or set SOUK_POD_TOKEN", err)
	}
	return client.New("http://"+settings.APIListen, token), nil
}

// ownerClient asks for the passphrase.
func ownerClient(command *cobra.Command) (*client.Client, error) {
	settings, err := config.Load(podDir(command))
	if err != nil {
		return nil, err
	}
	passphrase, err := keys.AskPassphrase("Passphrase: ")
	if err != nil {
		return nil, err
	}
	credential, err := keys.OwnerCredential(podDir(command), passphrase)
	return client.New("http://"+settings.APIListen, credential), err
}

// ownerVault asks for the passphrase.
func ownerVault(command *cobra.Command) (*keys.Vault, error) {
	if _, err := keys.PubKey(podDir(command)); err != nil {
		return nil, err
	}
	passphrase, err := keys.AskPassphrase("Passphrase: ")
	if err != nil {
		return nil, err
	}
	return keys.Open(podDir(command), passphrase)
}

// withVault runs a command that takes the passphrase.
func withVault(action func(*cobra.Command, *keys.Vault, []string) error) runner {
	return func(command *cobra.Command, args []string) error {
		vault, err := ownerVault(command)
		if err != nil {
			return err
		}
		return action(command, vault, args)
	}
}

// withLedger runs a command that works whether or not the pod runs, and whatever state its settings are in.
func withLedger(action func(*cobra.Command, *ledger.Ledger, []string) error) runner {
	return func(command *cobra.Command, args []string) error {
		if _, err := keys.PubKey(podDir(command)); err != nil {
			return err
		}
		book, err := ledger.Open(filepath.Join(podDir(command), ledger.FileName), ledger.Options{})
		if err != nil {
			return err
		}
		defer book.Close()
		return action(command, book, args)
	}
}
