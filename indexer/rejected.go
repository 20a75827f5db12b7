package indexer

import (
	"context"
	"errors"
	"strings"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/protocol"
)

// The indexer remembers nothing of events that mean nothing to it, so spam
// costs it no memory. To say why, it reads this many of them again.
const eventsReread = 100

// Rejected is a review that is not counted as verified.
type Rejected struct {
	ID     string `json:"id"`
	Author string `json:"author"`
	Time   int64  `json:"time"`
	Why    string `json:"why"`
}

// NotOffer is a listing that cannot be bought.
type NotOffer struct {
	Address string   `json:"address"`
	Name    string   `json:"name"`
	Reasons []string `json:"reasons" nullable:"false"`
}

func (x *Indexer) addRejected(ctx context.Context, provider *Provider) error {
	filter := nostr.Filter{Kinds: []int{protocol.KindReview}, Tags: nostr.TagMap{"p": {provider.PubKey}}, Limit: eventsReread}
	seen := map[payment]bool{}
	for event, err := range x.relay.Events(ctx, filter) { // newest first
		if err != nil {
			return err
		}
		stored, err := x.relay.Digest(fromHex(event.ID))
		if err != nil {
			return err
		}
		var why string
		switch review, counts := x.reviewIn(stored); {
		case !counts:
			// Other software's event is no attempt at a review.
			if _, err := protocol.VerifyReview(event, x.network); err != nil && !errors.Is(err, protocol.ErrNotReview) {
				why = err.Error()
			}
		case seen[review.payment]:
			why = "its author wrote a newer review of the same payment"
		default:
			seen[review.payment] = true
			if review.Time > x.now().Unix() {
				why = "its quote is dated in the future"
			}
		}
		if why != "" {
			provider.Rejected = append(provider.Rejected, Rejected{event.ID, event.PubKey, int64(event.CreatedAt), why})
		}
	}
	return nil
}

// reviewIn spares a review that has a digest from being verified again.
func (x *Indexer) reviewIn(stored digest) (_ evidenced, ours bool) {
	if len(stored) == 0 || stored.next(1)[0] != reviewDigest {
		return evidenced{}, false
	}
	return decodeReview([32]byte{}, &stored, x.network)
}

func (x *Indexer) addNotOffers(ctx context.Context, provider *Provider) error {
	filter := nostr.Filter{Kinds: []int{protocol.KindListing}, Authors: []string{provider.PubKey}, Limit: eventsReread}
	for event, err := range x.relay.Events(ctx, filter) {
		if err != nil {
			return err
		}
		if listing, reasons := protocol.ParseOffer(event); reasons != nil {
			provider.NotOffers = append(provider.NotOffers, NotOffer{
				Address: listing.Address().String(), Name: clip(listing.Name, longestName), Reasons: strings.Split(reasons.Error(), "\n"),
			})
		}
	}
	return nil
}
