package sdk

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/client"
)

// ErrRefused means that every relay has refused an event for good.
var ErrRefused = errors.New("every relay refused the event")

// Delivery is the outcome of a first attempt at each relay, in the configured order.
type Delivery []Outcome

// Outcome is what one relay did.
type Outcome struct {
	Relay string
	// Err is nil if the relay has confirmed that it stored the event.
	Err error
	// Pending means that the outbox will try again.
	Pending bool
}

// Accepted counts the relays that have confirmed.
func (d Delivery) Accepted() (count int) {
	for _, outcome := range d {
		if outcome.Err == nil {
			count++
		}
	}
	return count
}

// Err names each relay that has not confirmed, and why. It is nil if all have.
func (d Delivery) Err() error {
	var failures []error
	for _, outcome := range d {
		if outcome.Err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", outcome.Relay, outcome.Err))
		}
	}
	return errors.Join(failures...)
}

// Publish sends event to every relay, first dating and signing it in place if it
// is unsigned, and returns after one attempt. The event stays in the outbox
// until each relay has taken or finally refused it, so relays being down is no
// error: an error means that the event will not be published.
func (c *Client) Publish(ctx context.Context, event *nostr.Event) (Delivery, error) {
	signed, err := c.signedCopy(event)
	if err != nil {
		return nil, err
	}
	if err := c.outbox.add(ctx, signed); err != nil {
		return nil, err
	}
	answers := c.pool.Ask(ctx, func(ctx context.Context, r *client.Relay, _ func(*nostr.Event)) error {
		err := r.Publish(ctx, signed)
		c.outbox.record(signed.ID, r.URL(), err)
		return err
	})
	c.outbox.saveProgress(signed.ID)

	delivery := deliveryOf(answers)
	if delivery.refused() {
		return delivery, fmt.Errorf("%w: %w", ErrRefused, delivery.Err())
	}
	return delivery, nil
}

func deliveryOf(answers []client.Answer) Delivery {
	delivery := make(Delivery, len(answers))
	for i, answer := range answers {
		delivery[i] = Outcome{Relay: answer.Relay.URL(), Err: answer.Err, Pending: isPending(answer.Err)}
	}
	return delivery
}

func (d Delivery) refused() bool {
	return !slices.ContainsFunc(d, func(o Outcome) bool { return o.Err == nil || o.Pending })
}

// signedCopy returns an event that the caller cannot change while it waits in the outbox.
func (c *Client) signedCopy(event *nostr.Event) (*nostr.Event, error) {
	if event.Sig == "" {
		if event.CreatedAt == 0 {
			event.CreatedAt = nostr.Timestamp(c.now().Unix())
		}
		if err := c.sign(event); err != nil {
			return nil, err
		}
	}
	// Through JSON, as relays will see it: that mends invalid UTF-8, and the id with it is wrong.
	signed := new(nostr.Event)
	if err := signed.UnmarshalJSON([]byte(event.String())); err != nil {
		return nil, err
	}
	if err := protocol.CheckEvent(signed); err != nil {
		return nil, fmt.Errorf("the event was changed after signing, or its text is not UTF-8: %w", err)
	}
	return signed, nil
}
