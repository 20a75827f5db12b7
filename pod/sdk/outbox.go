package sdk

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/internal/bell"
	"github.com/souk-market/souk/relay/client"
)

const outboxVersion = 1

// outboxEntry is the stored form of an event that some relay has yet to take.
type outboxEntry struct {
	Version int          `json:"version"`
	Event   *nostr.Event `json:"event"`
	// Done names the relays that took or finally refused it. The rest of the
	// configured ones are owed it, so a relay that is removed holds nothing up.
	Done []string `json:"done,omitempty"`
	// untried names the relays at which the first attempt has not ended.
	untried map[string]bool
}

// OutboxEntry is what a Store keeps of a signed event that no relay has yet. A caller
// that saves it with its own state, before Publish, loses the event in no crash.
func OutboxEntry(event *nostr.Event) []byte {
	data, _ := json.Marshal(outboxEntry{Version: outboxVersion, Event: event}) // plain data
	return data
}

// outbox keeps each event until every relay has taken or finally refused it.
type outbox struct {
	ctx   context.Context
	store Store
	log   *slog.Logger
	wake  map[string]bell.Bell // by relay; rung when it is owed something

	mu      sync.Mutex // held across writes to the store, to keep them in order
	entries map[string]*outboxEntry
}

func loadOutbox(ctx context.Context, store Store, pool *client.Pool, log *slog.Logger) (*outbox, error) {
	o := &outbox{ctx: ctx, store: store, log: log, wake: map[string]bell.Bell{}, entries: map[string]*outboxEntry{}}
	for _, r := range pool.Relays() {
		o.wake[r.URL()] = bell.New()
	}
	stored, err := store.ListOutbox(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the outbox: %w", err)
	}
	for id, data := range stored {
		entry := new(outboxEntry)
		if json.Unmarshal(data, entry) != nil || entry.Version != outboxVersion || entry.Event == nil {
			log.Warn("an outbox entry is damaged or from a later release; it is kept but not sent", "event", id)
			continue
		}
		if o.entries[id] = entry; o.delivered(entry) {
			o.remove(id)
		}
	}
	return o, nil
}

// add stores event, in place of any older version of it that is still waiting.
func (o *outbox) add(ctx context.Context, event *nostr.Event) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ctx.Err() != nil {
		return ErrClosed
	}
	entry := &outboxEntry{Version: outboxVersion, Event: event, untried: map[string]bool{}}
	for relay := range o.wake {
		entry.untried[relay] = true
	}
	if err := o.put(ctx, entry); err != nil {
		return fmt.Errorf("save the event in the outbox: %w", err)
	}
	o.entries[event.ID] = entry
	if nostr.IsReplaceableKind(event.Kind) || nostr.IsAddressableKind(event.Kind) {
		for id, other := range o.entries {
			if other.Event.CreatedAt < event.CreatedAt && slotOf(other.Event) == slotOf(event) {
				o.remove(id)
			}
		}
	}
	return nil
}

// record notes how one attempt to send an event to a relay ended.
func (o *outbox) record(id, relay string, outcome error) {
	if client.IsFinal(outcome) {
		o.log.Warn("a relay refused an event", "relay", relay, "event", id, "error", outcome)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	entry := o.entries[id]
	if entry == nil || slices.Contains(entry.Done, relay) {
		return
	}
	delete(entry.untried, relay)
	if isPending(outcome) {
		o.wake[relay].Ring()
	} else if entry.Done = append(entry.Done, relay); o.delivered(entry) {
		o.remove(id)
	}
}

func isPending(outcome error) bool { return outcome != nil && !client.IsFinal(outcome) }

// saveProgress spares the relays that have an event from getting it again after a restart.
func (o *outbox) saveProgress(id string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if entry := o.entries[id]; entry != nil && len(entry.Done) > 0 && o.ctx.Err() == nil {
		o.warnIfFailed(o.put(o.ctx, entry))
	}
}

func (o *outbox) put(ctx context.Context, entry *outboxEntry) error {
	data, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	return o.store.PutOutbox(ctx, entry.Event.ID, data)
}

func (o *outbox) remove(id string) {
	delete(o.entries, id)
	if o.ctx.Err() == nil {
		o.warnIfFailed(o.store.DeleteOutbox(o.ctx, id))
	}
}

func (o *outbox) warnIfFailed(err error) {
	if err != nil && o.ctx.Err() == nil {
		o.log.Warn("could not update the outbox; an event may be sent twice", "error", err)
	}
}

func (o *outbox) delivered(entry *outboxEntry) bool {
	for relay := range o.wake {
		if !slices.Contains(entry.Done, relay) {
			return false
		}
	}
	return true
}

// owed returns the events that are to be sent to relay again, oldest first.
func (o *outbox) owed(relay string) (events []*nostr.Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, entry := range o.entries {
		if !slices.Contains(entry.Done, relay) && !entry.untried[relay] {
			events = append(events, entry.Event)
		}
	}
	slices.SortFunc(events, func(a, b *nostr.Event) int {
		return cmp.Or(cmp.Compare(a.CreatedAt, b.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	return events
}

// waiting returns every event in the outbox, once no write to the store is in progress.
func (o *outbox) waiting() []*nostr.Event { return o.owed("") }

// drain keeps sending r what it is owed, until the client is closed.
func (o *outbox) drain(r *client.Relay, timeout time.Duration) {
	delays := client.NewBackoff()
	// Each round starts after the events that failed in the last, so that none can block the rest.
	for start := 0; ; {
		failed := o.sendOwed(r, timeout, start)
		if start += failed; failed == 0 {
			start = 0
			delays.Reset()
			select {
			case <-o.wake[r.URL()]:
			case <-o.ctx.Done():
				return
			}
		}
		if !bell.Sleep(o.ctx, delays.NextBackOff()) {
			return
		}
	}
}

// sendOwed goes round what r is owed from a start, and returns how many attempts failed.
func (o *outbox) sendOwed(r *client.Relay, timeout time.Duration, start int) (failed int) {
	const maxRefusals = 10 // a rate limit must not be hammered
	owed := o.owed(r.URL())
	for i := range owed {
		event := owed[(start+i)%len(owed)]
		ctx, cancel := context.WithTimeout(o.ctx, timeout)
		err := r.Publish(ctx, event)
		cancel()
		if !isPending(err) {
			o.record(event.ID, r.URL(), err)
			o.saveProgress(event.ID)
		} else if failed++; failed == maxRefusals || !errors.As(err, new(*client.Refusal)) {
			break
		}
	}
	return failed
}
