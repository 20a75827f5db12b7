package audit

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/indexer"
	"github.com/souk-market/souk/protocol"
)

// A ranking need not cover the events of its last moments.
const grace = 10 * time.Second

// recomputed is the auditor's own indexer, fed with the relay's events.
type recomputed struct {
	ranking
	indexer   *indexer.Indexer
	reviews   map[protocol.Hash]bool // the ids of the verified ones
	recent    map[string]bool        // addresses of listings that the ranking need not cover
	tooRecent int
}

func recompute(ctx context.Context, relay *source, claimed *claims) (*recomputed, error) {
	asOf := time.Unix(claimed.market.AsOf, 0)
	x, err := indexer.New(indexer.Options{
		Config:    indexer.Config{Network: claimed.market.Network, Anchors: claimed.market.Anchors},
		SecretKey: nostr.GeneratePrivateKey(), // It signs nothing.
		Now:       func() time.Time { return asOf },
	})
	if err != nil {
		return nil, fmt.Errorf("the relay's settings: %w", err)
	}
	own := &recomputed{indexer: x, reviews: map[protocol.Hash]bool{}, recent: map[string]bool{}}
	latest, err := own.addAll(ctx, relay, asOf)
	if err != nil {
		return nil, err
	}
	if err := own.rank(ctx); err != nil {
		return nil, err
	}
	if own.forgive(latest, claimed); own.tooRecent > 0 {
		err = own.rank(ctx)
	}
	return own, err
}

// addAll verifies evidence on every core while the download goes on. It returns the latest reviews, newest first.
func (r *recomputed) addAll(ctx context.Context, relay *source, asOf time.Time) (latest []*nostr.Event, err error) {
	const queued = 1000
	events := make(chan *nostr.Event, queued)
	var adding sync.Mutex
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for event := range events {
				digest, isRecent := r.indexer.Digest(event), event.CreatedAt.Time().After(asOf.Add(-grace))
				adding.Lock()
				switch r.add(event, digest); {
				case isRecent && event.Kind == protocol.KindListing:
					r.recent[protocol.AddressOf(event).String()] = true
				case isRecent && digest != nil:
					latest = append(latest, event)
				}
				adding.Unlock()
			}
		})
	}
	err = relay.download(ctx, nostr.Filter{Kinds: []int{protocol.KindReview, protocol.KindListing}}, func(event *nostr.Event) { events <- event })
	close(events)
	workers.Wait()
	slices.SortFunc(latest, func(a, b *nostr.Event) int {
		return cmp.Or(cmp.Compare(b.CreatedAt, a.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	return latest, err
}

func idOf(event *nostr.Event) protocol.Hash {
	id, _ := protocol.ParseHash(event.ID) // The client has checked it.
	return id
}

func (r *recomputed) add(event *nostr.Event, digest []byte) {
	if digest == nil {
		return
	}
	r.indexer.Added(idOf(event), digest)
	if event.Kind == protocol.KindReview {
		r.reviews[idOf(event)] = true
	}
}

// forgive takes out a provider's latest reviews, as far as the relay has not counted them yet.
func (r *recomputed) forgive(latest []*nostr.Event, claimed *claims) {
	forgiven := map[string]int{}
	for _, event := range latest {
		review, err := protocol.VerifyReview(event, r.indexer.Network())
		if err != nil {
			continue // It is for another network.
		}
		provider := review.Quote.Listing.Provider
		uncounted := r.scores[provider].VerifiedReviews - claimed.scores[provider].VerifiedReviews
		if forgiven[provider] < uncounted && review.Quote.IssuedAt.Unix() <= claimed.market.AsOf {
			r.indexer.Removed(idOf(event), r.indexer.Digest(event))
			forgiven[provider]++
			r.tooRecent++
		}
	}
}

func (r *recomputed) rank(ctx context.Context) (err error) {
	r.indexer.Refresh()
	r.ranking, err = readRanking("", r.indexer.Scores, func(cursor string) (indexer.Page, error) {
		return r.indexer.Find(ctx, indexer.Request{Limit: indexer.MaxLimit, Cursor: cursor})
	})
	return err
}
