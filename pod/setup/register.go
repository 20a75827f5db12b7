// Package setup takes a folder from nothing to a pod that can run: Create
// gives it an identity, and Deploy a Lightning node.
package setup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/keys"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/sdk"
)

// Create checks and saves a new pod's settings, and makes its key unless one was recovered.
// The caller shows the key to the owner before doing anything that can fail.
func Create(dir string, settings config.Config, passphrase string) (*keys.Vault, error) {
	if IsRegistered(dir) {
		return nil, fmt.Errorf("%s: %w", dir, keys.ErrKeyExists)
	}
	if err := errors.Join(Check(dir, settings), keys.CheckNewPassphrase(passphrase)); err != nil {
		return nil, err
	}
	if keys.Exists(dir) {
		vault, err := keys.Open(dir, passphrase)
		if err != nil {
			return nil, fmt.Errorf("open the recovered key: %w", err)
		}
		return vault, settings.Save(dir)
	}
	if err := settings.Save(dir); err != nil {
		return nil, err
	}
	return keys.Create(dir, passphrase)
}

// Check says why a pod in dir could not run on settings.
func Check(dir string, settings config.Config) error {
	if err := settings.Check(); err != nil {
		return err
	}
	_, err := settings.BuildServices(dir)
	return err
}

// IsRegistered reports whether dir has both a key and settings. A key recovered into an empty folder has none.
func IsRegistered(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, config.FileName))
	return keys.Exists(dir) && !errors.Is(err, fs.ErrNotExist)
}

// Announce publishes the pod's profile, inbox list and listings. A relay that is down gets them once the pod runs.
func Announce(ctx context.Context, dir string, vault *keys.Vault) (sdk.Delivery, error) {
	settings, err := config.Load(dir)
	if err != nil {
		return nil, err
	}
	book, err := ledger.Open(filepath.Join(dir, ledger.FileName), ledger.Options{})
	if err != nil {
		return nil, err
	}
	defer book.Close()
	client, err := sdk.New(sdk.Options{SecretKey: vault.SecretKey(), Relays: settings.Relays, Store: book, Peers: settings.Peers.Dialer()})
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return client.Announce(ctx, settings.Profile(), settings.Listings())
}
