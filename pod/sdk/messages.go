package sdk

import (
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/client"
)

const (
	// messageLifetime is how far a request's date may be from now, for
	// outages and wrong clocks together. By then nobody waits for the answer.
	messageLifetime = time.Hour
	sendAttempts    = 5
)

// exchangeTimeout allows for a request and a reply, and an inbox lookup before each.
func (c *Client) exchangeTimeout() time.Duration { return 4 * c.timeout }

// send encrypts a message to recipient and returns once some relay has it.
// Messages skip the outbox: one that is late is of no use, and the asker repeats it.
func (c *Client) send(ctx context.Context, rumor *nostr.Event, recipient string, relays []*client.Relay) error {
	wrap, err := protocol.Wrap(rumor, c.secretKey, recipient)
	if err != nil {
		return err
	}
	_, err = backoff.Retry(ctx, func() (Delivery, error) {
		delivery := deliveryOf(client.PoolOf(relays...).Publish(ctx, wrap))
		if delivery.Accepted() > 0 {
			return delivery, nil
		}
		err := fmt.Errorf("no inbox relay took the message: %w", delivery.Err())
		if delivery.refused() {
			err = backoff.Permanent(err)
		}
		return delivery, err
	}, backoff.WithBackOff(client.NewBackoff()), backoff.WithMaxTries(sendAttempts))
	return err
}

// listen reads the pod's messages on the relays of pool, until ctx ends.
func (c *Client) listen(ctx context.Context, pool *client.Pool) {
	pool.Subscribe(ctx, c.inboxFilter(), protocol.MaxBackdating+messageLifetime, func(wrap *nostr.Event) error {
		rumor, err := protocol.Unwrap(wrap, c.secretKey)
		if err != nil {
			c.log.Debug("ignored a message that cannot be opened", "event", wrap.ID)
			return nil //nolint:nilerr // Anyone can send junk; it must not restart the subscription.
		}
		switch rumor.Kind {
		case protocol.KindEndpointRequest:
			c.receiveRequest(rumor)
		case protocol.KindEndpointReply:
			c.receiveReply(rumor)
		}
		return nil
	})
}
