package protocol

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/nbd-wtf/go-nostr"
)

// MaxQuoteSize limits a quote's JSON, which every review carries.
const MaxQuoteSize = 2048

// Networks lists the Bitcoin networks that a quote can name.
var Networks = []string{"mainnet", "testnet", "signet", "regtest", "simnet"}

// Quote is a provider's signed statement of what one job costs one buyer.
type Quote struct {
	Listing     Address
	Buyer       string
	Job         string
	Amount      Msat
	PaymentHash Hash
	ProofHash   Hash // only when the buyer holds the payment's preimage
	Network     string
	IssuedAt    time.Time
	PayBy       time.Time
	Timeout     time.Duration // for the work, once the payment is held
}

// Evidence is the hash whose preimage the buyer learns only by paying.
func (q Quote) Evidence() Hash {
	if q.ProofHash.IsZero() {
		return q.PaymentHash
	}
	return q.ProofHash
}

// Event builds the kind 21990 event, for the provider to sign.
func (q Quote) Event() *nostr.Event {
	tags := nostr.Tags{
		{"p", q.Buyer},
		{"a", q.Listing.String()},
		{"job", q.Job},
		{"amount", strconv.FormatInt(int64(q.Amount), 10)},
		{"payment_hash", q.PaymentHash.String()},
		{"network", q.Network},
		{"pay_by", strconv.FormatInt(q.PayBy.Unix(), 10)},
		{"timeout", strconv.FormatInt(int64((q.Timeout+time.Second-1)/time.Second), 10)},
	}
	if !q.ProofHash.IsZero() {
		tags = append(tags, nostr.Tag{"proof_hash", q.ProofHash.String()})
	}
	return &nostr.Event{Kind: KindQuote, CreatedAt: timestamp(q.IssuedAt), Tags: tags}
}

// VerifyQuote reads a quote's JSON and checks all that the quote alone can show.
// Buyers run it before paying, so that they never pay for a job they cannot review.
func VerifyQuote(quoteJSON, network string) (Quote, error) {
	if len(quoteJSON) > MaxQuoteSize {
		return Quote{}, fmt.Errorf("it is longer than %d bytes", MaxQuoteSize)
	}
	var event nostr.Event
	if err := event.UnmarshalJSON([]byte(quoteJSON)); err != nil {
		return Quote{}, errors.New("it is not a Nostr event")
	}
	quote, err := parseQuote(&event)
	switch {
	case err != nil:
		return Quote{}, err
	case quote.Listing.Provider != event.PubKey:
		return Quote{}, errors.New("its author does not own the listing it names")
	case quote.Buyer == event.PubKey:
		return Quote{}, errors.New("its buyer is the provider itself")
	case quote.Network != network:
		return Quote{}, fmt.Errorf("it is for the network %.20q, not %s", quote.Network, network)
	}
	if err := CheckEvent(&event); err != nil {
		return Quote{}, err
	}
	return quote, nil
}

func parseQuote(event *nostr.Event) (Quote, error) {
	if err := wantKind(event, KindQuote); err != nil {
		return Quote{}, err
	}
	tags := &tagReader{tags: event.Tags}
	for _, tag := range event.Tags {
		if len(tag) > 0 {
			tags.optional(tag[0]) // not even an unknown tag may repeat
		}
	}
	quote := Quote{
		Listing:     readTag(tags, "a", exactAddress),
		Buyer:       readTag(tags, "p", exactPubKey),
		Job:         tags.text("job"),
		Amount:      Msat(tags.number("amount", 1, int64(MaxAmount))),
		PaymentHash: readTag(tags, "payment_hash", ParseHash),
		Network:     tags.text("network"),
		IssuedAt:    event.CreatedAt.Time(),
		PayBy:       time.Unix(tags.number("pay_by", 0, math.MaxUint32), 0),
		Timeout:     time.Duration(tags.number("timeout", 0, math.MaxUint32)) * time.Second,
	}
	if _, found := tags.optional("proof_hash"); found {
		if quote.ProofHash = readTag(tags, "proof_hash", ParseHash); quote.ProofHash.IsZero() {
			tags.fail(`the "proof_hash" tag is all zeros`)
		}
	}
	return quote, tags.err
}
