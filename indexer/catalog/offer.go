// Package catalog finds offers by hashtag, words and price, best first.
//
// A Stock collects offers as they come and go. A Catalog is the stock at one
// moment, indexed in the order of one table of Scores. It never changes, so
// queries take no lock. The package does no I/O and reads no clock.
package catalog

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/souk-market/souk/internal/words"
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

// entry is an offer prepared for searching.
type entry struct {
	Offer
	seller uint32 // the provider's number in the roster
	lot    uint64
	text   string // as words.OfferText gives it
	terms  []term
	// dropped is the number of the change that took it out of stock, or zero.
	dropped atomic.Uint64
}

func newEntry(offer Offer, lot uint64, seller uint32) *entry {
	e := &entry{Offer: offer, seller: seller, lot: lot}
	e.text = words.OfferText(protocol.Listing{Service: offer.Service, Name: offer.Name, About: offer.About, Tags: offer.Tags})

	terms := append(make([]term, 0, 64), providerTerm(offer.Provider))
	for _, tag := range offer.Tags {
		terms = append(terms, tagTerm(tag))
	}
	for word := range strings.FieldsSeq(e.text) {
		terms = append(terms, wordTerm(word))
	}
	slices.Sort(terms)
	e.terms = slices.Clone(slices.Compact(terms))
	return e
}
