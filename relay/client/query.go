package client

import (
	"cmp"
	"context"
	"slices"

	"github.com/nbd-wtf/go-nostr"
)

// defaultLimit is how many events Query takes for a filter that sets no limit.
const defaultLimit = 5000

// Query returns the stored events that match any of filters, in the relay's
// order and no more than their limits add up to. With an error it also returns
// those that had arrived.
func (r *Relay) Query(ctx context.Context, filters ...nostr.Filter) ([]*nostr.Event, error) {
	var events []*nostr.Event
	err := r.QueryEach(ctx, filters, func(event *nostr.Event) { events = append(events, event) })
	return events, err
}

// QueryEach is Query for a caller that wants the events as they arrive.
func (r *Relay) QueryEach(ctx context.Context, filters nostr.Filters, each func(*nostr.Event)) error {
	release, err := acquire(ctx, r.queries)
	if err != nil {
		return err
	}
	defer release()

	room, bytes := 0, 0
	for _, filter := range filters {
		room += cmp.Or(filter.Limit, defaultLimit)
	}
	seen := map[string]bool{}
	return r.do(ctx, func(c *conn) error {
		box, err := r.subscribe(ctx, c, filters, func(raw []byte) error {
			if bytes += len(raw) + messageOverhead; bytes > maxBacklog {
				return ErrFlooded
			}
			if len(seen) == room {
				return nil
			}
			if event, ok := r.verifier.accept(raw, filters); ok && !seen[event.ID] {
				seen[event.ID] = true
				bytes += max(0, Size(event)-len(raw)) // many small tags take far more room parsed
				each(event)
			}
			return nil
		})
		if err == nil {
			c.end("CLOSE", box)
		}
		return err
	})
}

// subscribe sends a REQ and passes the stored events to each. Unless it fails,
// it returns the mailbox of the live subscription, which the caller must end.
func (r *Relay) subscribe(ctx context.Context, c *conn, filters nostr.Filters, each func(raw []byte) error) (*mailbox, error) {
	// Some relays do not ask a stranger to sign in; they just leave its gift wraps out.
	private := r.options.Sign != nil && slices.ContainsFunc(filters, asksForGiftWraps)
	_, signedIn := c.auth.current()

	id := c.newSubscriptionID()
	request := []any{"REQ", id}
	for _, filter := range filters {
		request = append(request, filter)
	}
	box, err := c.request(ctx, id, request...)
	if err != nil {
		return nil, err
	}
	err = readEvents(ctx, box, each)
	if challenge, _ := c.auth.current(); err == nil && private && !signedIn && challenge != "" {
		err = newRefusal("auth-required: gift wraps go only to their recipient")
	}
	if err != nil {
		c.end("CLOSE", box)
		return nil, err
	}
	return box, nil
}

func asksForGiftWraps(filter nostr.Filter) bool {
	return slices.Contains(filter.Kinds, nostr.KindGiftWrap)
}

// readEvents passes events to each up to the next EOSE.
func readEvents(ctx context.Context, box *mailbox, each func(raw []byte) error) error {
	for {
		m, err := box.take(ctx)
		if err != nil {
			return err
		}
		switch m.label {
		case "EVENT":
			if err := each(m.event); err != nil {
				return err
			}
		case "EOSE":
			return nil
		case "CLOSED":
			return newRefusal(m.text)
		}
	}
}
