package client

import (
	"context"

	"github.com/nbd-wtf/go-nostr"
)

// Publish sends a signed event and returns nil only when the relay says that it
// has it. A "no" is a [*Refusal]; after any other error the outcome is unknown.
func (r *Relay) Publish(ctx context.Context, event *nostr.Event) error {
	err := r.do(ctx, func(c *conn) error { return c.submit(ctx, "EVENT", event) })
	if refusedAs(err, "duplicate") {
		return nil
	}
	return err
}

func (c *conn) submit(ctx context.Context, label string, event *nostr.Event) error {
	box, err := c.request(ctx, event.ID, label, event)
	if err != nil {
		return err
	}
	defer c.release(box)
	for {
		switch m, err := box.take(ctx); {
		case err != nil:
			return err
		case m.label == "OK" && m.accepted:
			return nil
		case m.label == "OK":
			return newRefusal(m.text)
		}
	}
}
