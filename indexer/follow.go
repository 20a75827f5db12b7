package indexer

import (
	"errors"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/protocol"
)

// DigestVersion names the form of the digests. They depend on no setting, so
// those stored by an import serve an indexer on any network.
func (x *Indexer) DigestVersion() string { return digestFormat }

// Digest returns what the indexer needs to remember of an event, or nil if the
// event means nothing to it. This is where evidence is verified.
func (x *Indexer) Digest(event *nostr.Event) []byte {
	switch event.Kind {
	case protocol.KindReview:
		review, err := protocol.VerifyReview(event, quotedNetwork(event))
		if err == nil {
			return encodeReview(review, int64(event.CreatedAt))
		}
		if !errors.Is(err, protocol.ErrNotReview) {
			x.metrics.unverified.Inc()
		}
	case protocol.KindListing:
		if offer, err := protocol.ParseOffer(event); err == nil {
			return encodeOffer(offer)
		}
	case protocol.KindProfile:
		if protocol.ParseProfile(event).Name != "" {
			return encodeProfile(event.PubKey)
		}
	case protocol.KindAssertion:
		if assertion, err := protocol.ParseAssertion(event); err == nil {
			return encodeAssertion(event.PubKey, assertion, int64(event.CreatedAt))
		}
	}
	return nil
}

// quotedNetwork returns the network that a review's quote claims, unchecked.
func quotedNetwork(review *nostr.Event) string {
	var quote nostr.Event
	if tag := review.Tags.Find("quote"); tag != nil && len(tag[1]) <= protocol.MaxQuoteSize && quote.UnmarshalJSON([]byte(tag[1])) == nil {
		if network := quote.Tags.Find("network"); network != nil {
			return network[1]
		}
	}
	return ""
}

// Added takes note of a stored event.
func (x *Indexer) Added(id [32]byte, stored []byte) {
	switch d := digest(stored); d.next(1)[0] {
	case reviewDigest:
		if review, ours := decodeReview(id, &d, x.network); ours {
			x.expect(review.Time)
			x.reviews.post(func() { x.tally.add(review) })
		}
	case offerDigest:
		offer := decodeOffer(id, &d)
		x.offers.post(func() { x.stock.Put(offer) })
	case profileDigest:
		author := d.nextKey()
		x.offers.post(func() { x.stock.ProfileChanged(author) })
	case assertionDigest:
		x.signer.stored(decodeAssertion(&d))
	}
}

// Removed takes note of an event that was deleted, replaced, banned or has expired.
func (x *Indexer) Removed(id [32]byte, stored []byte) {
	switch d := digest(stored); d.next(1)[0] {
	case reviewDigest:
		if review, ours := decodeReview(id, &d, x.network); ours {
			x.reviews.post(func() { x.tally.remove(review) })
		}
	case offerDigest:
		offer := decodeOffer(id, &d)
		x.offers.post(func() { x.stock.Drop(offer) })
	case profileDigest:
		author := d.nextKey()
		x.offers.post(func() { x.stock.ProfileChanged(author) })
	case assertionDigest:
		x.signer.gone(decodeAssertion(&d))
	}
}

// expect makes a review count on time when its provider's clock is a little fast.
func (x *Indexer) expect(quoted int64) {
	if quoted > x.dueUntil.Load() && time.Unix(quoted, 0).Before(x.now().Add(rankingLife)) {
		x.dueUntil.Store(quoted)
	}
}
