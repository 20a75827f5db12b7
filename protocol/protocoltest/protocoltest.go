// Package protocoltest makes keys and signed events for tests, demos and benchmarks.
package protocoltest

import (
	"crypto/rand"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/protocol"
)

// Key is a Nostr key pair in hex.
type Key struct{ Secret, Public string }

// NewKey returns a random key.
func NewKey() Key {
	secret := nostr.GeneratePrivateKey()
	public, _ := nostr.GetPublicKey(secret)
	return Key{secret, public}
}

// Sign signs the event and returns it.
func (k Key) Sign(event *nostr.Event) *nostr.Event {
	if err := protocol.Sign(event, k.Secret); err != nil {
		panic(err)
	}
	return event
}

// Sale is a job that a provider says it was paid for. No money is needed to make one up.
type Sale struct {
	Provider, Buyer Key
	Quote           protocol.Quote
	Preimage        protocol.Preimage
}

// NewSale makes up a sale. Change its fields before calling Review to spoil the evidence.
func NewSale(provider, buyer Key, service, network string, amount protocol.Msat, at time.Time) Sale {
	preimage := protocol.NewPreimage()
	return Sale{Provider: provider, Buyer: buyer, Preimage: preimage, Quote: protocol.Quote{
		Listing:     protocol.Address{Provider: provider.Public, Service: service},
		Buyer:       buyer.Public,
		Job:         rand.Text(),
		Amount:      amount,
		PaymentHash: preimage.Hash(),
		Network:     network,
		IssuedAt:    at,
		PayBy:       at.Add(time.Minute),
		Timeout:     25 * time.Second,
	}}
}

// Review returns the buyer's signed review of the sale, dated like its quote.
func (s Sale) Review(rating float64, comment string) *nostr.Event {
	quoteJSON := s.Provider.Sign(s.Quote.Event()).String()
	review := protocol.Review{Quote: s.Quote, QuoteJSON: quoteJSON, Preimage: s.Preimage, Rating: rating, Comment: comment}
	return s.Buyer.Sign(review.Event(s.Quote.IssuedAt))
}
