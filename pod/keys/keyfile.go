package keys

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/btcsuite/btcd/btcutil/bech32"
	"github.com/nbd-wtf/go-nostr/nip49"
)

// ScryptLogN is the cost of new passphrases: 64 MiB at 16. Only tests lower it.
var ScryptLogN uint8 = 16

// Lengths of a passphrase, in characters.
const (
	MinPassphrase = 8
	MaxPassphrase = 256
)

const (
	formatVersion = 1
	maxScryptLogN = 20 // 1 GiB; a damaged file must not ask for more
)

// scryptTurn keeps the process to one scrypt's worth of memory.
var scryptTurn sync.Mutex

// keyFile is keys/key.json.
type keyFile struct {
	Version   int    `json:"version"`
	PubKey    string `json:"pubkey"`
	Ncryptsec string `json:"ncryptsec"`
	// The owner's credential is scrypt of the passphrase with this salt and cost.
	OwnerSalt     string `json:"owner_salt"`
	OwnerLogN     uint8  `json:"owner_log_n"`
	OwnerVerifier []byte `json:"owner_verifier"`
}

func keyPath(dir string) string { return filepath.Join(dir, "keys", "key.json") }

func readKeyFile(dir string) (keyFile, error) {
	path := keyPath(dir)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return keyFile{}, fmt.Errorf("%s: %w", dir, ErrNoKey)
	} else if err != nil {
		return keyFile{}, fmt.Errorf("read the key: %w", err)
	}
	var file keyFile
	err = json.Unmarshal(data, &file)
	if file.Version > formatVersion {
		return keyFile{}, errNewer(path)
	}
	if err != nil || !file.wellFormed() {
		return keyFile{}, fmt.Errorf("%s is damaged; restore it from a backup, or move it away and run `souk-pod keys recover`", path)
	}
	return file, nil
}

// wellFormed also guards nip49, which slices its input without checking the length.
func (f keyFile) wellFormed() bool {
	const nip49Size, nip49Version = 91, 2
	_, words, err := bech32.DecodeNoLimit(f.Ncryptsec)
	if err != nil {
		return false
	}
	data, err := bech32.ConvertBits(words, 5, 8, false)
	sane := func(logN uint8) bool { return logN >= 1 && logN <= maxScryptLogN }
	return err == nil && len(data) == nip49Size && data[0] == nip49Version && sane(data[1]) &&
		f.Version == formatVersion && sane(f.OwnerLogN)
}

func (f keyFile) decrypt(passphrase string) (secretKey string, err error) {
	scryptTurn.Lock()
	defer scryptTurn.Unlock()
	if secretKey, err = nip49.Decrypt(f.Ncryptsec, passphrase); err != nil {
		return "", ErrWrongPassphrase
	}
	return secretKey, nil
}

func (v *Vault) writeKeyFile(passphrase string, write func(path string, data []byte) error) error {
	if err := CheckNewPassphrase(passphrase); err != nil {
		return err
	}
	scryptTurn.Lock()
	ncryptsec, err := nip49.Encrypt(v.SecretKey(), passphrase, ScryptLogN, nip49.ClientDoesNotTrackThisData)
	scryptTurn.Unlock()
	if err != nil {
		return fmt.Errorf("encrypt the key: %w", err)
	}
	file := keyFile{Version: formatVersion, PubKey: v.pubKey, Ncryptsec: ncryptsec, OwnerSalt: rand.Text(), OwnerLogN: ScryptLogN}
	file.OwnerVerifier = v.verifier(file.credential(passphrase))
	data, err := json.MarshalIndent(file, "", "  ")
	if err != nil {
		return err
	}
	if err := write(keyPath(v.dir), append(data, '\n')); err != nil {
		return fmt.Errorf("save the key: %w", err)
	}
	v.rememberPassphrase(file, passphrase)
	return nil
}

// CheckNewPassphrase says why a passphrase cannot be chosen, or returns nil.
func CheckNewPassphrase(passphrase string) error {
	switch length := utf8.RuneCountInString(passphrase); {
	case length < MinPassphrase || length > MaxPassphrase:
		return fmt.Errorf("a passphrase has %d to %d characters; four random words make a good one", MinPassphrase, MaxPassphrase)
	case !utf8.ValidString(passphrase) || strings.ContainsFunc(passphrase, unicode.IsControl):
		return errors.New("the passphrase holds a character that cannot be typed at a prompt")
	}
	return nil
}

func errNewer(path string) error {
	return fmt.Errorf("%s was written by a newer souk-pod; upgrade to open it", path)
}
