package keys

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/scrypt"
	"golang.org/x/text/unicode/norm"
)

const (
	credentialPrefix = "souk-owner-"
	credentialLength = len(credentialPrefix) + 64
	// Typed passphrases take turns, and a wrong one holds the turn this long.
	wrongGuessPause = 50 * time.Millisecond
	maxWaitingTurns = 512
)

// ownerCheck throttles guesses at the passphrase.
type ownerCheck struct {
	turn    chan struct{}
	waiting atomic.Int32
	// known spares a second scrypt once the passphrase has been seen.
	known atomic.Pointer[knownPassphrase]
}

type knownPassphrase struct {
	salt   string // changes with the passphrase
	digest []byte
}

func newOwnerCheck() *ownerCheck { return &ownerCheck{turn: make(chan struct{}, 1)} }

// OwnerCredential turns a passphrase into what the owner's commands send to
// the pod in its place. The caller pays for the scrypt, and needs the salt in
// dir, so the pod can check a credential at once however many guesses are
// queued. A wrong passphrase gives a credential that the pod refuses.
func OwnerCredential(dir, passphrase string) (string, error) {
	file, err := readKeyFile(dir)
	if err != nil {
		return "", err
	}
	return file.credential(passphrase), nil
}

// CheckPassphrase reports whether text is the owner's passphrase, or its
// OwnerCredential. Wrong passphrases are answered at 20 a second in all, in
// order of arrival; a credential never waits behind them.
func (v *Vault) CheckPassphrase(text string) bool {
	if strings.HasPrefix(text, credentialPrefix) && len(text) == credentialLength {
		file, err := readKeyFile(v.dir)
		return err == nil && hmac.Equal(v.verifier(text), file.OwnerVerifier)
	}
	defer v.owner.waiting.Add(-1)
	if v.owner.waiting.Add(1) > maxWaitingTurns || text == "" {
		return false
	}
	v.owner.turn <- struct{}{}
	defer func() { <-v.owner.turn }()
	right := v.isPassphrase(text)
	if !right {
		time.Sleep(wrongGuessPause)
	}
	return right
}

func (v *Vault) isPassphrase(text string) bool {
	file, err := readKeyFile(v.dir)
	if err != nil {
		return false
	}
	if known := v.owner.known.Load(); known != nil && known.salt == file.OwnerSalt {
		return hmac.Equal(v.verifier(text), known.digest)
	}
	if !hmac.Equal(v.verifier(file.credential(text)), file.OwnerVerifier) {
		return false
	}
	v.rememberPassphrase(file, text)
	return true
}

func (v *Vault) rememberPassphrase(file keyFile, passphrase string) {
	v.owner.known.Store(&knownPassphrase{salt: file.OwnerSalt, digest: v.verifier(passphrase)})
}

func (v *Vault) verifier(text string) []byte {
	key := v.Derive("owner")
	mac := hmac.New(sha256.New, key[:])
	mac.Write([]byte(norm.NFKC.String(text)))
	return mac.Sum(nil)
}

// credential normalizes as NIP-49 does, so that the same passphrases pass both.
func (f keyFile) credential(passphrase string) string {
	scryptTurn.Lock()
	defer scryptTurn.Unlock()
	key, _ := scrypt.Key([]byte(norm.NFKC.String(passphrase)), []byte(f.OwnerSalt), 1<<f.OwnerLogN, 8, 1, 32) // the cost was checked
	return credentialPrefix + hex.EncodeToString(key)
}
