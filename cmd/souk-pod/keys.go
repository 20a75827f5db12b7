package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/cli"
	"github.com/souk-market/souk/pod/keys"
	"github.com/souk-market/souk/protocol"
)

func keysCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "keys",
		Short:   "Back up, recover and unlock the key; rotate the agent's token",
		Example: "  souk-pod keys backup\n  souk-pod keys rotate-token",
	}
	// Each prints one value on standard output, and any advice on standard error.
	printing := func(name, short, field string, action func(*keys.Vault) (string, error)) *cobra.Command {
		return &cobra.Command{
			Use: name, Short: short, Example: "  souk-pod keys " + name, Args: cobra.NoArgs,
			RunE: withVault(func(command *cobra.Command, vault *keys.Vault, _ []string) error {
				value, err := action(vault)
				return printValue(command, field, value, err)
			}),
		}
	}
	command.AddCommand(
		printing("token", "Print the agent's token", "token", func(v *keys.Vault) (string, error) { return v.AgentToken(), nil }),
		printing("rotate-token", "Revoke the agent's token, and print a new one", "token", (*keys.Vault).RotateAgentToken),
		printing("passphrase", "Change the passphrase", "outcome", func(v *keys.Vault) (string, error) {
			passphrase, err := keys.AskNewPassphrase()
			if err == nil {
				err = v.SetPassphrase(passphrase)
			}
			return "The passphrase is changed.", err
		}),
		printing("export", "Print the secret key as an nsec", "nsec", func(v *keys.Vault) (string, error) { return v.Nsec(), nil }),
		keysBackupCommand(), keysRecoverCommand(), keysUnlockCommand())
	return command
}

func printValue(command *cobra.Command, field, value string, err error) error {
	if err != nil {
		return err
	}
	return cli.Print(command, map[string]string{field: value}, func(out io.Writer) { fmt.Fprintln(out, value) })
}

func keysBackupCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "backup",
		Short:   "Print five shares, of which any three recover the key",
		Example: "  souk-pod keys backup",
		Args:    cobra.NoArgs,
		RunE: withVault(func(command *cobra.Command, vault *keys.Vault, _ []string) error {
			shares, err := vault.Shares()
			if err != nil {
				return err
			}
			command.PrintErrln("Keep each share in a different place. Any three give the key, without the passphrase; two give nothing.")
			return cli.Print(command, map[string][]string{"shares": shares}, func(out io.Writer) { fmt.Fprintln(out, strings.Join(shares, "\n")) })
		}),
	}
}

func keysRecoverCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "recover",
		Short: "Recover the key from three shares or its nsec, under a new passphrase",
		Long: `Read three shares, or the nsec, and then a new passphrase, one a line. In the
pod's own folder everything else is kept, so this also replaces a forgotten
passphrase. In an empty folder, go on with register and deploy.`,
		Example: "  souk-pod keys recover",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			secretKey, err := keys.AskRecovery()
			if err != nil {
				return err
			}
			passphrase, err := keys.AskNewPassphrase()
			if err != nil {
				return err
			}
			vault, err := keys.Restore(podDir(command), secretKey, passphrase)
			if err != nil {
				return err
			}
			command.PrintErrln("The key is recovered:")
			return printValue(command, "npub", protocol.Npub(vault.PubKey()), nil)
		},
	}
}

func keysUnlockCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "unlock keyring|systemd|prompt",
		Short: "Choose how run unlocks the key",
		Long: `Let run start without the passphrase. Either way the pod gets a random unlock
key, which opens this folder but cannot approve or change anything.

  keyring   keep it in the OS keyring
  systemd   print it, for the credential "` + keys.CredentialName + `"; the last one stops working
  prompt    revoke both, so that run asks again`,
		Example: `  souk-pod keys unlock keyring
  souk-pod keys unlock systemd | sudo systemd-creds encrypt --name souk-unlock - /etc/souk/souk-unlock.cred`,
		ValidArgs: []string{string(keys.Keyring), string(keys.Systemd), "prompt"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: withVault(func(command *cobra.Command, vault *keys.Vault, args []string) error {
			switch keeper := keys.Keeper(args[0]); keeper {
			case keys.Systemd:
				unlockKey, err := vault.NewUnlockKey(keeper)
				return printValue(command, "unlock_key", unlockKey, err)
			case keys.Keyring:
				_, err := vault.NewUnlockKey(keeper)
				return printValue(command, "outcome", "The pod will unlock from the OS keyring.", err)
			default:
				return printValue(command, "outcome", "The pod will ask for its passphrase.", vault.RevokeUnlockKeys())
			}
		}),
	}
}
