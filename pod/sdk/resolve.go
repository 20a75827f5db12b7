package sdk

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/client"
)

const maxEndpointLifetime = 24 * time.Hour

// awaitedReply names the one reply that can end an exchange.
type awaitedReply struct{ provider, nonce string }

type reply struct {
	endpoint protocol.Endpoint
	err      error
}

// Resolve asks provider, by encrypted message, where it takes jobs. The answer
// is kept until it expires or Forget is called, and callers who ask at the same
// time share one exchange. It gives up with [ErrNoReply] after four timeouts.
//
// The provider chose the address: connect to it through a [Dialer].
func (c *Client) Resolve(ctx context.Context, provider string) (protocol.Endpoint, error) {
	if endpoint, ok := c.endpoints.get(provider); ok {
		return endpoint, nil
	}
	if err := checkProvider(provider); err != nil {
		return protocol.Endpoint{}, err
	}
	select {
	case result := <-c.resolving.DoChan(provider, func() (any, error) { return c.exchange(provider) }):
		return result.Val.(protocol.Endpoint), result.Err
	case <-ctx.Done():
		return protocol.Endpoint{}, ctx.Err()
	}
}

// Forget drops what is cached of provider: its endpoint, inbox list and offers.
// Call it when the endpoint fails or the price has changed.
func (c *Client) Forget(provider string) {
	c.endpoints.Remove(provider)
	c.inboxes.Remove(provider)
	for _, address := range c.offers.Keys() {
		if address.Provider == provider {
			c.offers.Remove(address)
		}
	}
}

// exchange runs under the client's own context, so one caller leaving does not fail the others.
func (c *Client) exchange(provider string) (protocol.Endpoint, error) {
	if endpoint, ok := c.endpoints.get(provider); ok {
		return endpoint, nil // another exchange ended just now
	}
	ctx, cancel := context.WithTimeoutCause(c.ctx, c.exchangeTimeout(), ErrNoReply)
	defer cancel()

	request := protocol.NewEndpointRequest()
	replies := make(chan reply, 1)
	c.awaited.Store(awaitedReply{provider, request.Nonce}, replies)
	defer c.awaited.Delete(awaitedReply{provider, request.Nonce})

	own, others := c.route(c.inboxesOf(ctx, provider))
	// Naming its inboxes in the request saves the provider a lookup that its relays may not be able to answer.
	rumor := request.Event(c.now())
	rumor.Tags = append(rumor.Tags, protocol.InboxEvent(c.replyInboxes(ctx, others), c.now()).Tags...)
	c.spawn(func() {
		if err := c.send(ctx, rumor, provider, append(own, others...)); err != nil && ctx.Err() == nil {
			trySend(replies, reply{err: err})
		}
	})

	var outcome reply
	select {
	case outcome = <-replies:
	case <-ctx.Done():
		outcome.err = context.Cause(ctx)
	}
	if outcome.err != nil {
		c.inboxes.Remove(provider) // it may have moved
		return protocol.Endpoint{}, outcome.err
	}
	c.endpoints.put(provider, outcome.endpoint, min(outcome.endpoint.ExpiresAt.Sub(c.now()), maxEndpointLifetime))
	return outcome.endpoint, nil
}

// replyInboxes returns where a reply will be read. A pod whose relays are all
// private cannot be written to by a stranger, so until ctx ends it listens on
// the provider's relays as well.
func (c *Client) replyInboxes(ctx context.Context, providers []*client.Relay) []string {
	inboxes := c.relayURLs()
	if len(providers) == 0 || slices.ContainsFunc(inboxes, func(address string) bool { return mayReach(Dialer{}, address) }) {
		return inboxes
	}
	c.spawn(func() { c.listen(ctx, client.PoolOf(providers...)) })
	for _, r := range providers {
		inboxes = append(inboxes, r.URL())
	}
	return inboxes
}

func (c *Client) receiveReply(rumor *nostr.Event) {
	answer, err := protocol.ParseEndpointReply(rumor)
	if err != nil {
		err = fmt.Errorf("the provider's reply is not usable: %w", err)
	}
	if replies, ok := c.awaited.Load(awaitedReply{rumor.PubKey, answer.Nonce}); ok {
		trySend(replies.(chan reply), reply{answer.Endpoint, err})
	}
}

// trySend sends value unless the channel is full.
func trySend[T any](channel chan<- T, value T) {
	select {
	case channel <- value:
	default:
	}
}
