package mirror

import (
	"context"
	"encoding/hex"
	"errors"
	"log/slog"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/internal/bell"
	"github.com/souk-market/souk/relay/client"
)

const (
	// windowSize is how many local events are reconciled at once, which bounds memory at any store size.
	windowSize = 100_000
	// After a full pass the next waits restFactor times as long as it took, so
	// that a flapping connection does not keep both relays reading everything.
	restFactor = 20
	// recentMargin widens the quick pass made meanwhile, for slow clocks and outboxes.
	recentMargin = time.Hour
	// A source may hang up on a sync for a limit that it does not state, so every so many unfinished passes one is paged.
	pageEvery = 4
)

// source follows one relay.
type source struct {
	remote *client.Relay
	local  Local
	writer *writer
	filter nostr.Filter
	log    *slog.Logger

	windowSize int
	restFactor time.Duration

	lastFullPass, nextFullPass time.Time
	unfinished                 int // passes in a row
}

func (s *source) follow(ctx context.Context) {
	s.remote.Follow(ctx, s.filter, s.catchUp, func(event *nostr.Event) error { return s.writer.enqueue(ctx, event) })
}

// catchUp always ends with a full pass, because an event published during an outage may bear any date.
func (s *source) catchUp(ctx context.Context) error {
	if time.Now().Before(s.nextFullPass) {
		recent := s.filter
		recent.Since = new(nostr.Timestamp(s.lastFullPass.Add(-recentMargin).Unix()))
		if _, err := s.pass(ctx, recent); err != nil {
			return err
		}
		if !bell.Sleep(ctx, time.Until(s.nextFullPass)) {
			return ctx.Err()
		}
	}
	started := time.Now()
	fetched, err := s.pass(ctx, s.filter)
	if err != nil {
		return err
	}
	took := time.Since(started)
	s.lastFullPass, s.nextFullPass = started, time.Now().Add(s.restFactor*took)
	s.log.Info("mirror caught up", "fetched", fetched, "took", took.Round(time.Millisecond))
	return nil
}

// pass fetches what the source has of filter and the local relay may lack.
func (s *source) pass(ctx context.Context, filter nostr.Filter) (fetched int, err error) {
	take := func(event *nostr.Event) error {
		fetched++
		return s.writer.enqueue(ctx, event)
	}
	s.unfinished++
	if info, _ := s.remote.Info(ctx); info.Supports(77) && s.unfinished%pageEvery != 0 {
		err = s.reconcile(ctx, filter, take)
	} else {
		err = s.page(ctx, filter, take)
	}
	if err == nil {
		s.unfinished = 0
	}
	return fetched, err
}

func (s *source) page(ctx context.Context, filter nostr.Filter, take func(*nostr.Event) error) error {
	err := s.remote.Download(ctx, filter, take)
	if errors.Is(err, client.ErrIncomplete) {
		s.log.Warn("some events cannot be mirrored; export and import them instead", "error", err)
		return nil
	}
	return err
}

// reconcile works back through time, one window of local events after another.
func (s *source) reconcile(ctx context.Context, filter nostr.Filter, take func(*nostr.Event) error) error {
	for {
		have, more, err := s.newestLocal(ctx, filter)
		if err != nil {
			return err
		}
		window := filter
		if more {
			window.Since = new(have[len(have)-1].Timestamp)
		}
		if err := s.remote.Sync(ctx, window, have, take); err != nil {
			if ctx.Err() != nil || !s.remote.Status().Connected {
				return err
			}
			s.log.Info("the source would not reconcile, so it is paged through", "error", err)
			if err := s.page(ctx, window, take); err != nil {
				return err
			}
		}
		if !more {
			return nil
		}
		filter.Until = new(*window.Since - 1)
	}
}

// newestLocal returns a window's worth of local events in whole seconds, and whether older ones remain.
func (s *source) newestLocal(ctx context.Context, filter nostr.Filter) (have []client.Item, more bool, err error) {
	for ref, err := range s.local.Refs(ctx, filter) {
		if err != nil {
			return nil, false, err
		}
		if len(have) >= s.windowSize && ref.CreatedAt != have[len(have)-1].Timestamp {
			return have, true, nil
		}
		have = append(have, client.Item{Timestamp: ref.CreatedAt, ID: hex.EncodeToString(ref.ID[:])})
	}
	return have, false, nil
}
