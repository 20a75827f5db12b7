// Package keys keeps a pod's secrets in its folder, encrypted at rest.
//
// The Nostr key is the root. It is stored as NIP-49 under the owner's
// passphrase, and every other secret is sealed under a key derived from it, so
// recovering the Nostr key recovers them all. Opening the vault is not the
// same as being its owner: an unattended pod opens it with an unlock key,
// which CheckPassphrase does not accept.
package keys

import (
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"

	"github.com/nbd-wtf/go-nostr"
	"github.com/nbd-wtf/go-nostr/nip19"

	"github.com/souk-market/souk/internal/durable"
)

var (
	ErrWrongPassphrase = errors.New("wrong passphrase")
	ErrNoKey           = errors.New("there is no key yet; make one with `souk-pod register`")
	ErrKeyExists       = errors.New("there is a key already, and a key is never overwritten")
	ErrNoSecret        = errors.New("no such secret")
)

// Vault is an open pod folder. It is safe for concurrent use, and it sees what
// other processes change, such as a new passphrase or agent token.
type Vault struct {
	dir    string
	pubKey string
	// A closure, because fmt walks into the unexported fields of an enclosing
	// struct without asking Format, but cannot see what a function holds.
	secretKey func() []byte
	owner     *ownerCheck
}

// Exists reports whether dir holds a key.
func Exists(dir string) bool {
	_, err := os.Lstat(keyPath(dir))
	return !errors.Is(err, fs.ErrNotExist)
}

// Create makes a new Nostr key in dir, or returns ErrKeyExists.
func Create(dir, passphrase string) (*Vault, error) {
	return create(dir, nostr.GeneratePrivateKey(), passphrase)
}

func create(dir, secretKey, passphrase string) (*Vault, error) {
	if Exists(dir) {
		return nil, fmt.Errorf("%s: %w", dir, ErrKeyExists)
	}
	vault, err := newVault(dir, secretKey)
	if err != nil {
		return nil, err
	}
	if err := vault.writeKeyFile(passphrase, durable.Create); errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s: %w", dir, ErrKeyExists)
	} else if err != nil {
		return nil, err
	}
	return vault, vault.ensureAgentToken()
}

// Open decrypts the key in dir, or returns ErrWrongPassphrase or ErrNoKey.
func Open(dir, passphrase string) (*Vault, error) {
	file, err := readKeyFile(dir)
	if err != nil {
		return nil, err
	}
	secretKey, err := file.decrypt(passphrase)
	if err != nil {
		return nil, err
	}
	vault, err := newVault(dir, secretKey)
	if err != nil {
		return nil, err
	}
	vault.rememberPassphrase(file, passphrase)
	return vault, vault.ensureAgentToken()
}

// Restore puts a recovered key (hex) in dir under a new passphrase. If dir
// holds the same key, its other secrets are kept; another key is left alone.
func Restore(dir, secretKey, passphrase string) (*Vault, error) {
	if !Exists(dir) {
		return create(dir, secretKey, passphrase)
	}
	vault, err := newVault(dir, secretKey)
	if err != nil {
		return nil, err
	}
	switch file, err := readKeyFile(dir); {
	case err != nil:
		return nil, err
	case file.PubKey != vault.pubKey:
		return nil, fmt.Errorf("%s belongs to another key; recover into an empty folder: %w", dir, ErrKeyExists)
	}
	if err := vault.SetPassphrase(passphrase); err != nil {
		return nil, err
	}
	return vault, vault.ensureAgentToken()
}

// PubKey reads the public key (hex) in dir without opening the vault.
func PubKey(dir string) (string, error) {
	file, err := readKeyFile(dir)
	return file.PubKey, err
}

func newVault(dir, secretKey string) (*Vault, error) {
	raw, err := hex.DecodeString(secretKey)
	if err != nil || len(raw) != 32 {
		return nil, errors.New("the secret key is not 64 hex digits")
	}
	pubKey, err := nostr.GetPublicKey(secretKey)
	if err != nil {
		return nil, fmt.Errorf("derive the public key: %w", err)
	}
	return &Vault{dir: dir, pubKey: pubKey, secretKey: func() []byte { return raw }, owner: newOwnerCheck()}, nil
}

// SecretKey returns the Nostr secret key in hex.
func (v *Vault) SecretKey() string { return hex.EncodeToString(v.secretKey()) }

// PubKey returns the Nostr public key in hex.
func (v *Vault) PubKey() string { return v.pubKey }

// Nsec returns the secret key as NIP-19 writes it.
func (v *Vault) Nsec() string {
	nsec, _ := nip19.EncodePrivateKey(v.SecretKey()) // fails only on bad hex
	return nsec
}

// Derive returns a key that is the same for the same Nostr key and purpose,
// and says nothing about either the Nostr key or other purposes.
func (v *Vault) Derive(purpose string) [32]byte {
	key, _ := hkdf.Key(sha256.New, v.secretKey(), []byte("souk-pod/1"), purpose, 32) // fails only on a long output
	return [32]byte(key)
}

// SetPassphrase replaces the owner's passphrase, at once also for a running pod.
func (v *Vault) SetPassphrase(passphrase string) error {
	return v.writeKeyFile(passphrase, durable.Replace)
}

// Format shows only the public key, whatever the verb.
func (v Vault) Format(state fmt.State, _ rune) { fmt.Fprintf(state, "vault(%s)", v.pubKey) }

// LogValue shows only the public key.
func (v Vault) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(v)) }
