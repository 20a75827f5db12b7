package audit

import (
	"context"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/protocol"
)

// findDropped reports the verified reviews that only other relays have, unless their authors deleted them.
func (r *recomputed) findDropped(ctx context.Context, audited *source, options Options, report *Report) error {
	type lacked struct {
		event  *nostr.Event
		review protocol.Review
		relay  string
	}
	missing := map[string]lacked{}
	sources := []*source{audited}
	for _, address := range options.Also {
		other, err := dial(address, options.Progress)
		if err != nil {
			return err
		}
		defer other.close()
		sources = append(sources, other)
		err = other.download(ctx, nostr.Filter{Kinds: []int{protocol.KindReview}}, func(event *nostr.Event) {
			if r.reviews[idOf(event)] {
				return
			}
			if review, err := protocol.VerifyReview(event, report.Network); err == nil {
				missing[event.ID] = lacked{event, review, other.URL()}
			}
		})
		if err != nil {
			return err
		}
	}
	if len(missing) == 0 {
		return nil
	}
	for _, relay := range sources {
		err := relay.download(ctx, nostr.Filter{Kinds: []int{protocol.KindDeletion}}, func(deletion *nostr.Event) {
			for tag := range deletion.Tags.FindAll("e") {
				if m, ok := missing[tag[1]]; ok && m.event.PubKey == deletion.PubKey {
					delete(missing, tag[1])
				}
			}
		})
		if err != nil {
			return err
		}
	}

	without := r.ranking
	for _, m := range missing {
		r.add(m.event, r.indexer.Digest(m.event))
	}
	if err := r.rank(ctx); err != nil {
		return err
	}
	for id, m := range missing {
		provider := m.review.Quote.Listing.Provider
		report.differs(Dropped, id, "%s has this review of %s, rated %v; with all the missing reviews its rank is %d, without them %d",
			m.relay, provider, m.review.Rating, r.rankOf(provider), without.rankOf(provider))
	}
	return nil
}
