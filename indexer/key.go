package indexer

import (
	"encoding/hex"

	"github.com/souk-market/souk/indexer/catalog"
	"github.com/souk-market/souk/protocol"
)

// ParseKey reads a public key in hex or as an npub.
func ParseKey(text string) (catalog.Key, error) {
	key, err := protocol.ParsePubKey(text)
	return fromHex(key), err
}

// fromHex reads a key or an id. Anything malformed becomes zeros, which name nothing.
func fromHex(text string) [32]byte {
	value, _ := protocol.ParseHash(text)
	return value
}

func toHex(value [32]byte) string { return hex.EncodeToString(value[:]) }
