package sdk

import (
	"context"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/client"
)

// RelayStatus is the state of one configured relay.
type RelayStatus struct {
	URL       string
	Connected bool
	// Lagging means that it missed its last deadline, and is not waited for until it keeps one.
	Lagging bool
	// Err says why it is not connected or, from Check, why it gave no answer.
	Err error
	// Votes means that it is an anchored indexer that signs ranks with PinnedKey.
	Votes     bool
	PinnedKey string
	// KeyChanged means that it now names another key, whose ranks are ignored.
	KeyChanged bool
	// Waiting counts the events in the outbox that it has yet to take.
	Waiting int
}

// Relays reports what is known of each relay, without asking any.
func (c *Client) Relays() []RelayStatus {
	var statuses []RelayStatus
	for _, r := range c.pool.Relays() {
		connection := r.Status()
		pinned, claimed := c.indexers[r].keys()
		statuses = append(statuses, RelayStatus{
			URL:        r.URL(),
			Connected:  connection.Connected,
			Lagging:    connection.Lagging,
			Err:        connection.Err,
			Votes:      claimed != "" && claimed == pinned,
			PinnedKey:  pinned,
			KeyChanged: claimed != "" && pinned != "" && claimed != pinned,
			Waiting:    len(c.outbox.owed(r.URL())),
		})
	}
	return statuses
}

// Check is Relays after trying each with a query for the pod's own messages,
// which also shows whether the relay lets it sign in.
func (c *Client) Check(ctx context.Context) []RelayStatus {
	answers := c.pool.Ask(ctx, func(ctx context.Context, r *client.Relay, _ func(*nostr.Event)) error {
		c.indexers[r].refresh(ctx)
		probe := c.inboxFilter()
		probe.Limit = 1
		_, err := r.Query(ctx, probe)
		return err
	})
	statuses := c.Relays()
	for i, answer := range answers {
		statuses[i].Err = answer.Err
	}
	return statuses
}

func (c *Client) inboxFilter() nostr.Filter {
	return nostr.Filter{Kinds: []int{protocol.KindGiftWrap}, Tags: nostr.TagMap{"p": {c.pubKey}}}
}
