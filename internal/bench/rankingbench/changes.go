package rankingbench

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"golang.org/x/sync/errgroup"

	"github.com/souk-market/souk/indexer"
	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
)

const (
	// One event in ten renews a listing, and the rest are new reviews.
	ingestPerSecond = 500
	ingestTick      = 20 * time.Millisecond
	pollEvery       = 20 * time.Millisecond
	floodingClients = 32
)

// signAhead makes the events for one phase, so that signing takes no time from it.
func (r *run) signAhead() []*nostr.Event {
	events := make([]*nostr.Event, int(r.Duration.Seconds()*ingestPerSecond))
	for i := range events {
		if r.signed++; i%10 == 0 {
			events[i] = r.market.listing(r.signed/10%r.Offers, time.Now().Add(time.Duration(r.signed/10/r.Offers)*time.Second))
		} else {
			events[i] = r.market.review(r.Reviews+r.signed, time.Now(), time.Minute)
		}
	}
	return events
}

// ingest publishes events at an even pace, and returns how many a second were acknowledged.
func (r *run) ingest(ctx context.Context, events []*nostr.Event) (float64, error) {
	publishing, ctx := errgroup.WithContext(ctx)
	publishing.SetLimit(ingestPerSecond / 2)
	started := time.Now()
	for i, event := range events {
		due := (time.Duration(i) * time.Second / ingestPerSecond).Truncate(ingestTick)
		time.Sleep(time.Until(started.Add(due)))
		publishing.Go(func() error { return r.relay.Publish(ctx, event) })
	}
	err := publishing.Wait()
	return float64(len(events)) / time.Since(started).Seconds(), err
}

func (r *run) find(ctx context.Context, query string) (page indexer.Page, err error) {
	answer, err := bench.Get(ctx, "http://"+r.souk.Address+"/v1/providers?"+query)
	if err == nil {
		err = json.Unmarshal(answer, &page)
	}
	return page, err
}

// publishAndAwait publishes an event, and returns when the one offer with a hashtag shows it.
func (r *run) publishAndAwait(ctx context.Context, event *nostr.Event, tag string, shows func(indexer.Result) bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := r.relay.Publish(ctx, event); err != nil {
		return err
	}
	for ; ; time.Sleep(pollEvery) {
		if page, err := r.find(ctx, "tag="+tag); err != nil || (len(page.Results) == 1 && shows(page.Results[0])) {
			return err
		}
	}
}

func (r *run) listNewProvider(ctx context.Context) (protocoltest.Key, error) {
	provider := protocoltest.NewKey()
	listing := protocol.Listing{Service: "probe", Tags: []string{provider.Public}, Price: protocol.Sat}
	return provider, r.publishAndAwait(ctx, provider.Sign(listing.Event(time.Now())), provider.Public, func(indexer.Result) bool { return true })
}

// Each probe starts just after the one before has shown, which is the worst
// moment: it then waits for a whole turn of the indexer.

func (r *run) probeListings(ctx context.Context) (bench.Timing, error) {
	return bench.Run(ctx, bench.Load{Duration: r.Duration}, func(ctx context.Context, _, _ int) error {
		_, err := r.listNewProvider(ctx)
		return err
	})
}

func (r *run) probeReviews(ctx context.Context) (bench.Timing, error) {
	provider, err := r.listNewProvider(ctx)
	if err != nil {
		return bench.Timing{}, err
	}
	return bench.Run(ctx, bench.Load{Duration: r.Duration}, func(ctx context.Context, _, n int) error {
		sale := protocoltest.NewSale(provider, r.market.buyer(0), "probe", network, protocol.Sat, time.Now())
		return r.publishAndAwait(ctx, sale.Review(1, ""), provider.Public, func(found indexer.Result) bool { return found.VerifiedReviews > n })
	})
}

// askAsNewViewer asks as a buyer with many reviews, who has not asked before.
func (r *run) askAsNewViewer(ctx context.Context) error {
	viewer := r.market.buyer(anchors + int(r.viewers.Add(1))%(r.market.buyers-anchors))
	page, err := r.find(ctx, "viewer="+viewer.Public)
	if err == nil && len(page.Results) == 0 {
		err = fmt.Errorf("the viewer %s got no results", viewer.Public)
	}
	return err
}

// probeViewers brings a new viewer a second after the last was answered.
func (r *run) probeViewers(ctx context.Context) (bench.Timing, error) {
	var samples []time.Duration
	for started := time.Now(); time.Since(started) < r.Duration; time.Sleep(time.Second) {
		asked := time.Now()
		if err := r.askAsNewViewer(ctx); err != nil {
			return bench.Timing{}, err
		}
		samples = append(samples, time.Since(asked))
	}
	return bench.Summarize(samples, r.Duration), nil
}

// floodViewers asks for new viewers' rankings from many clients. The server may turn them away.
func (r *run) floodViewers(ctx context.Context) (bench.Timing, error) {
	return bench.Run(ctx, bench.Load{Workers: floodingClients, Duration: r.Duration}, func(ctx context.Context, _, _ int) error {
		if err := r.askAsNewViewer(ctx); err != nil && !strings.Contains(err.Error(), indexer.ErrBusy.Error()) {
			return err
		}
		return nil
	})
}
