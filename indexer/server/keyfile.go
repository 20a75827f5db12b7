package server

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/nbd-wtf/go-nostr"
	"github.com/nbd-wtf/go-nostr/nip19"

	"github.com/souk-market/souk/protocol"
)

// KeyFile is the name of the indexer's key within the data directory.
const KeyFile = "indexer.key"

// ReadKey returns the secret key in a file, which holds it in hex or as an nsec.
func ReadKey(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("read the indexer's key: %w", err)
	}
	key := strings.ToLower(strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff")))
	if prefix, value, err := nip19.Decode(key); err == nil && prefix == "nsec" {
		key, _ = value.(string)
	}
	if !protocol.IsHex(key, 32) {
		return "", fmt.Errorf("%s does not hold a secret key in hex or as an nsec; restore it from a backup, "+
			"since pods have pinned that key, or delete it to get a new one", path)
	}
	return key, nil
}

// OwnKey returns the secret key kept in a data directory, and makes one if there is none.
func OwnKey(dir string) (string, error) {
	path := filepath.Join(dir, KeyFile)
	key, err := ReadKey(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	key = nostr.GeneratePrivateKey()
	if err := errors.Join(os.MkdirAll(dir, 0o700), renameio.WriteFile(path, []byte(key+"\n"), 0o600)); err != nil {
		return "", fmt.Errorf("save the indexer's new key: %w", err)
	}
	return key, nil
}
