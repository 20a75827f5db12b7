package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nbd-wtf/go-nostr"
)

const (
	pageSize     = 500
	pageTimeout  = 30 * time.Second
	pageAttempts = 8
)

// Download passes each every stored event that matches filter, once, newest
// first by second, and ignores the filter's limit. It stops at the first error
// from each. If it returns [ErrIncomplete], it has still passed on all the rest.
func (r *Relay) Download(ctx context.Context, filter nostr.Filter, each func(*nostr.Event) error) error {
	filter.Limit, filter.LimitZero = pageSize, false
	var incomplete error
	var passed map[string]bool // the events of the second filter.Until that each has had
	for {
		page, flooded, err := r.page(ctx, filter)
		if err != nil {
			return err
		}
		if len(page) == 0 {
			return incomplete
		}
		slices.SortStableFunc(page, func(a, b *nostr.Event) int { return cmp.Compare(b.CreatedAt, a.CreatedAt) })
		for _, event := range page {
			if !passed[event.ID] {
				if err := each(event); err != nil {
					return err
				}
			}
		}

		// The page may have been cut within its oldest second, so ask for that one again.
		oldest := page[len(page)-1].CreatedAt
		if filter.Until == nil || *filter.Until != oldest {
			passed = map[string]bool{}
		}
		for _, event := range page {
			if event.CreatedAt == oldest {
				passed[event.ID] = true
			}
		}
		filter.Until = &oldest
		if page[0].CreatedAt != oldest {
			continue
		}

		// The page was all from one second: asking again would get no further.
		if err := r.finishSecond(ctx, filter, len(page), flooded, passed, each); errors.Is(err, ErrIncomplete) {
			incomplete = err
		} else if err != nil {
			return err
		}
		if !hasEarlier(filter) {
			return incomplete
		}
		filter.Until = new(oldest - 1)
	}
}

// hasEarlier reports whether filter covers any second before its Until.
func hasEarlier(filter nostr.Filter) bool {
	return *filter.Until > 0 && (filter.Since == nil || *filter.Since < *filter.Until)
}

// finishSecond passes on the rest of the second filter.Until, from which the
// relay has just sent a page of count events and nothing else.
func (r *Relay) finishSecond(ctx context.Context, filter nostr.Filter, count int, flooded bool, passed map[string]bool, each func(*nostr.Event) error) error {
	if count == 1 && !flooded {
		return nil
	}
	info, second := r.awaitInfo(ctx), *filter.Until
	if !flooded && !info.MayBeCut(count, pageSize) {
		return nil
	}
	if info.Supports(77) {
		var have []Item
		for id := range passed {
			have = append(have, Item{Timestamp: second, ID: id})
		}
		within := filter
		within.Since = &second
		if err := r.Sync(ctx, within, have, each); !errors.As(err, new(*Refusal)) {
			return err
		}
	}

	full := flooded || count >= info.PageSize(pageSize)
	if !full && hasEarlier(filter) {
		// A relay that kept older events off the page had no room left on it.
		filter.Until, filter.Limit = new(second-1), 1
		older, _, err := r.page(ctx, filter)
		if err != nil {
			return err
		}
		full = len(older) > 0
	}
	if full {
		return fmt.Errorf("%w (created_at %d)", ErrIncomplete, second)
	}
	return nil
}

// page is Query with patience for rate limits and lost connections. Large events flood it, and it is then cut short.
func (r *Relay) page(ctx context.Context, filter nostr.Filter) (events []*nostr.Event, flooded bool, err error) {
	events, err = backoff.Retry(ctx, func() ([]*nostr.Event, error) {
		ctx, cancel := context.WithTimeout(ctx, pageTimeout)
		defer cancel()
		events, err := r.Query(ctx, filter)
		switch {
		case errors.Is(err, ErrFlooded) && len(events) > 0:
			flooded = true
			return events, nil
		case IsFinal(err), refusedAs(err, "auth-required"), errors.Is(err, ErrClosed), r.neverConnected():
			return nil, backoff.Permanent(err)
		}
		return events, err
	}, backoff.WithBackOff(NewBackoff()), backoff.WithMaxTries(pageAttempts))
	return events, flooded, err
}

// NewBackoff returns the delays between tries at a relay: 100 ms, doubling to 10 s.
func NewBackoff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{
		InitialInterval:     100 * time.Millisecond,
		RandomizationFactor: 0.5,
		Multiplier:          2,
		MaxInterval:         10 * time.Second,
	}
}
