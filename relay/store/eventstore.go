package store

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/fiatjaf/eventstore"
	"github.com/nbd-wtf/go-nostr"
)

// Events yields the events that match, decoded, from one snapshot.
func (s *Store) Events(ctx context.Context, filter nostr.Filter, access Access) iter.Seq2[*nostr.Event, error] {
	return func(yield func(*nostr.Event, error) bool) {
		view := s.CopyingView()
		defer view.Close()
		if err := view.Query(ctx, Compile(filter), access, func(r Record) bool { return yield(r.Event()) }); err != nil {
			yield(nil, err)
		}
	}
}

// EventStore presents the store to eventstore's wrappers and tools, which see every event.
func (s *Store) EventStore() eventstore.Store { return eventStore{s} }

type eventStore struct{ store *Store }

func (eventStore) Init() error { return nil }

func (e eventStore) Close() {
	if err := e.store.Close(); err != nil {
		e.store.opts.Logger.Error("closing the store failed", "error", err)
	}
}

// QueryEvents holds a snapshot until the channel is drained or the context ends.
func (e eventStore) QueryEvents(ctx context.Context, filter nostr.Filter) (chan *nostr.Event, error) {
	events := make(chan *nostr.Event)
	go func() {
		defer close(events)
		for event, err := range e.store.Events(ctx, filter, Operator) {
			if err != nil {
				if ctx.Err() == nil {
					e.store.opts.Logger.Error("a query failed", "error", err)
				}
				return
			}
			select {
			case events <- event:
			case <-ctx.Done():
				return
			}
		}
	}()
	return events, nil
}

func (e eventStore) CountEvents(ctx context.Context, filter nostr.Filter) (int64, error) {
	view := e.store.View()
	defer view.Close()
	return view.Count(ctx, []nostr.Filter{filter}, Operator)
}

func (e eventStore) SaveEvent(ctx context.Context, event *nostr.Event) error {
	p, err := e.store.Prepare(event)
	if err = cmp.Or(err, ctx.Err()); err == nil {
		result := make(chan error, 1)
		e.store.Submit(p, func(err error) { result <- err })
		err = <-result
	}
	if errors.Is(err, ErrDuplicate) {
		return eventstore.ErrDupEvent
	}
	return err
}

// ReplaceEvent, like eventstore's own backends, takes a stale version for success.
func (e eventStore) ReplaceEvent(ctx context.Context, event *nostr.Event) error {
	if err := e.SaveEvent(ctx, event); !errors.Is(err, eventstore.ErrDupEvent) {
		return err
	}
	return nil
}

func (e eventStore) DeleteEvent(ctx context.Context, event *nostr.Event) error {
	if e.store.opts.Log != nil {
		return errors.New("a replica deletes an event only for a deletion request or a ban")
	}
	id, _ := ParseID(event.ID)
	return e.store.run(ctx, func(b *batch) error {
		b.removeID(id)
		return nil
	})
}
