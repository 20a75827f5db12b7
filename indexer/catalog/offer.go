// Package catalog finds offers by hashtag, words and price, best first.
//
// A Stock collects offers as they come and go. A Catalog is the stock at one
// moment, in the order of one table of Scores. It never changes, so queries
// take no lock. The package does no I/O and reads no clock.
package catalog

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"

	"github.com/souk-market/souk/protocol"
)

// Key is a provider's public key.
type Key = [32]byte

// Offer is what the catalogue keeps of a listing.
type Offer struct {
	ID        [32]byte // of the event
	Provider  Key
	Service   string
	Name      string
	About     string
	Tags      []string // folded
	Price     protocol.Msat
	Published int64 // Unix seconds
}

// Address names the offer.
func (o *Offer) Address() protocol.Address {
	return protocol.Address{Provider: hex.EncodeToString(o.Provider[:]), Service: o.Service}
}

// lot stands for the address, and breaks ties the same way on every node.
func (o *Offer) lot() uint64 {
	sum := sha256.Sum256(append(o.Provider[:], o.Service...))
	return binary.BigEndian.Uint64(sum[:])
}
