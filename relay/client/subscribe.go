package client

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nbd-wtf/go-nostr"
	"golang.org/x/sync/errgroup"
)

const (
	rememberedDeliveries = 16384
	// steadyAfter is how long a subscription must last for its backoff to start over.
	steadyAfter = 10 * time.Second
)

// Follow passes each the new events that match filter, until ctx ends or the
// client is closed, reconnecting with backoff. Every time the live subscription
// is open it runs catchUp beside it, to fetch what came before; so nothing falls
// between the two, but an event may come by both. An error from either function
// starts both over.
func (r *Relay) Follow(ctx context.Context, filter nostr.Filter, catchUp func(context.Context) error, each func(*nostr.Event) error) {
	ctx, cancel := r.bind(ctx)
	defer cancel(nil)
	filter.Limit, filter.LimitZero = 1, false // relays disagree on what 0 means
	delays := NewBackoff()
	for failures := 0; ; failures++ {
		started := time.Now()
		err := r.followOnce(ctx, filter, catchUp, each)
		if ctx.Err() != nil {
			return
		}
		if time.Since(started) > steadyAfter {
			delays.Reset()
			failures = 0
		}
		level := slog.LevelDebug
		if failures == 0 {
			level = slog.LevelWarn
		}
		r.options.Logger.Log(ctx, level, "relay subscription interrupted; retrying", "relay", r.url, "error", err)
		if !r.nextConnection().Wait(ctx, delays.NextBackOff()) {
			return
		}
	}
}

func (r *Relay) followOnce(ctx context.Context, filter nostr.Filter, catchUp func(context.Context) error, each func(*nostr.Event) error) error {
	filters := nostr.Filters{filter}
	deliver := func(raw []byte) error {
		if event, ok := r.verifier.accept(raw, filters); ok {
			return each(event)
		}
		return nil
	}

	var live *conn
	var box *mailbox
	opening, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	err := r.do(opening, func(c *conn) (err error) {
		live = c
		box, err = r.subscribe(opening, c, filters, deliver)
		return err
	})
	if err != nil {
		return err
	}
	defer live.end("CLOSE", box)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return catchUp(ctx) })
	group.Go(func() error {
		for {
			if err := readEvents(ctx, box, deliver); err != nil {
				return err
			}
		}
	})
	return group.Wait()
}

// Subscribe passes each the events that match filter on any relay of the pool,
// first those stored and then new ones, until ctx ends or the pool is closed.
// After a lost connection it reads again all that is dated within lookBack of
// now, so backdated events such as gift wraps are not missed.
//
// each is called from several goroutines. It gets an event once, unless very
// many others came in between or it returned an error, after which the event
// is fetched again.
func (p *Pool) Subscribe(ctx context.Context, filter nostr.Filter, lookBack time.Duration, each func(*nostr.Event) error) {
	delivered, _ := lru.New[string, struct{}](rememberedDeliveries)
	once := func(event *nostr.Event) error {
		if known, _ := delivered.ContainsOrAdd(event.ID, struct{}{}); known {
			return nil
		}
		err := each(event)
		if err != nil {
			delivered.Remove(event.ID)
		}
		return err
	}
	var running sync.WaitGroup
	for _, r := range p.relays {
		catchUp := func(ctx context.Context) error {
			stored := filter
			stored.Since = new(nostr.Timestamp(time.Now().Add(-lookBack).Unix()))
			if err := r.Download(ctx, stored, once); !errors.Is(err, ErrIncomplete) {
				return err
			}
			return nil // starting over would not bring the rest
		}
		running.Go(func() { r.Follow(ctx, filter, catchUp, once) })
	}
	running.Wait()
}
