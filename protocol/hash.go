package protocol

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// Hash is the SHA-256 of a Preimage.
type Hash [sha256.Size]byte

// Preimage is the secret that unlocks a Lightning payment.
type Preimage [sha256.Size]byte

// NewPreimage returns a random secret.
func NewPreimage() (preimage Preimage) {
	rand.Read(preimage[:])
	return preimage
}

// Hash returns the hash that the preimage unlocks.
func (p Preimage) Hash() Hash { return sha256.Sum256(p[:]) }

// Hex is deliberately not String, so that a secret is only ever written on purpose.
func (p Preimage) Hex() string { return hex.EncodeToString(p[:]) }

// IsZero reports whether the preimage is unset.
func (p Preimage) IsZero() bool { return p == Preimage{} }

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// IsZero reports whether the hash is unset.
func (h Hash) IsZero() bool { return h == Hash{} }

// ParseHash reads 64 hex digits.
func ParseHash(text string) (Hash, error) { return parseHex32(text, "hash") }

// ParsePreimage reads 64 hex digits.
func ParsePreimage(text string) (Preimage, error) { return parseHex32(text, "preimage") }

func parseHex32(text, what string) (value [32]byte, err error) {
	if len(text) == hex.EncodedLen(len(value)) {
		if _, err := hex.Decode(value[:], []byte(text)); err == nil {
			return value, nil
		}
	}
	return [32]byte{}, fmt.Errorf("the %s is not 64 hex digits", what)
}
