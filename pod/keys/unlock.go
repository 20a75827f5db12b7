package keys

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/zalando/go-keyring"

	"github.com/souk-market/souk/internal/durable"
)

// CredentialName is the systemd credential that holds an unlock key.
const CredentialName = "souk-unlock"

const keyringService = "souk-pod"

// Keeper is where an unlock key is kept. Each has a key of its own.
type Keeper string

// The keepers of unlock keys.
const (
	Keyring Keeper = "keyring"
	Systemd Keeper = "systemd"
)

func unlockPath(dir string, keeper Keeper) string {
	return filepath.Join(dir, "keys", string(keeper)+".unlock")
}

// Unlock opens the vault for a pod that is starting: with its systemd
// credential, else with its entry in the OS keyring, else by asking.
func Unlock(dir string) (*Vault, error) {
	file, err := readKeyFile(dir)
	if err != nil {
		return nil, err
	}
	if credentials := os.Getenv("CREDENTIALS_DIRECTORY"); credentials != "" {
		unlockKey, err := os.ReadFile(filepath.Join(credentials, CredentialName))
		if err == nil {
			return openWith(dir, Systemd, string(unlockKey))
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("read the systemd credential: %w", err)
		}
	}
	var keyringErr error
	if _, err := os.Stat(unlockPath(dir, Keyring)); err == nil {
		vault, err := openWithKeyring(dir, file.PubKey)
		if err == nil {
			return vault, nil
		}
		keyringErr = err // a locked keyring leaves the prompt
	}
	passphrase, err := AskPassphrase("Passphrase: ")
	if err != nil {
		return nil, errors.Join(keyringErr, fmt.Errorf("%w; to start without one, see `souk-pod keys unlock --help`", err))
	}
	return Open(dir, passphrase)
}

func openWithKeyring(dir, pubKey string) (*Vault, error) {
	unlockKey, err := keyring.Get(keyringService, pubKey)
	if err != nil {
		return nil, fmt.Errorf("read the OS keyring: %w", err)
	}
	return openWith(dir, Keyring, unlockKey)
}

func openWith(dir string, keeper Keeper, unlockKey string) (*Vault, error) {
	secretKey, err := readSealed(sha256.Sum256([]byte(strings.TrimSpace(unlockKey))), unlockPath(dir, keeper))
	if err != nil {
		return nil, fmt.Errorf("the %[1]s entry is not this pod's unlock key, which is not its passphrase; "+
			"make one with `souk-pod keys unlock %[1]s` (%[2]w)", keeper, err)
	}
	vault, err := newVault(dir, string(secretKey))
	if err != nil {
		return nil, err
	}
	return vault, vault.ensureAgentToken()
}

// NewUnlockKey returns a random key that opens this folder, and revokes the
// keeper's last one. For the keyring it also stores it there. The key is
// useless without the folder, and does not pass for the owner's passphrase.
func (v *Vault) NewUnlockKey(keeper Keeper) (string, error) {
	unlockKey := "souk-unlock-" + rand.Text() + rand.Text()
	if keeper == Keyring {
		if err := keyring.Set(keyringService, v.pubKey, unlockKey); err != nil {
			return "", fmt.Errorf("write to the OS keyring: %w; on a server, use `souk-pod keys unlock systemd`", err)
		}
	}
	if err := durable.Replace(unlockPath(v.dir, keeper), seal(sha256.Sum256([]byte(unlockKey)), []byte(v.SecretKey()))); err != nil {
		return "", fmt.Errorf("save the unlock file: %w", err)
	}
	return unlockKey, nil
}

// RevokeUnlockKeys makes the pod ask for its passphrase again when it starts.
func (v *Vault) RevokeUnlockKeys() error {
	for _, keeper := range []Keeper{Systemd, Keyring} {
		switch err := os.Remove(unlockPath(v.dir, keeper)); {
		case err == nil && keeper == Keyring:
			_ = keyring.Delete(keyringService, v.pubKey) // the entry opens nothing any more
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return err
		}
	}
	return nil
}
