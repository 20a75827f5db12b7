package sdk

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/nbd-wtf/go-nostr"
	"golang.org/x/time/rate"

	"github.com/souk-market/souk/protocol"
)

const (
	requestQueueLength = 4096
	// One requester is answered at this rate a second, and ignored past it.
	requesterRate, requesterBurst = 20, 100
	// All together are answered at this rate; the rest wait in the queue.
	replyRate, replyBurst = 200, 400
	maxRequesters         = 4096

	defaultEndpointLifetime = time.Hour
)

// endpointRequest is a request that has been opened and waits for an answer.
type endpointRequest struct {
	id, requester, nonce string
	date                 time.Time
	inboxes              []string
}

// receiveRequest queues a request, also before ServeEndpoint has been called.
func (c *Client) receiveRequest(rumor *nostr.Event) {
	request, err := protocol.ParseEndpointRequest(rumor)
	if err == nil && c.isTimely(rumor.CreatedAt.Time()) {
		trySend(c.requests, endpointRequest{rumor.ID, rumor.PubKey, request.Nonce, rumor.CreatedAt.Time(), inboxesIn(rumor)})
	}
}

func (c *Client) isTimely(date time.Time) bool { return c.now().Sub(date).Abs() < messageLifetime }

// ServeEndpoint answers endpoint requests, those that came while the pod was
// down included, until ctx ends, and then returns nil.
//
// It calls answer once for each request, one at a time, with the requester's
// proven public key. If answer returns false, nothing is sent. An endpoint
// without an expiry is given an hour.
func (c *Client) ServeEndpoint(ctx context.Context, answer func(requester string) (protocol.Endpoint, bool)) error {
	overall := rate.NewLimiter(replyRate, replyBurst)
	allowances, _ := simplelru.NewLRU[string, *rate.Limiter](maxRequesters, nil)
	for ctx.Err() == nil {
		var request endpointRequest
		select {
		case request = <-c.requests:
		case <-c.ctx.Done():
			return ErrClosed
		case <-ctx.Done():
			return nil
		}

		allowance, ok := allowances.Get(request.requester)
		if !ok {
			allowance = rate.NewLimiter(requesterRate, requesterBurst)
			allowances.Add(request.requester, allowance)
		}
		// Only new requests are charged: a restart replays an hour of answered ones.
		if allowance.TokensAt(c.now()) < 1 || !c.isNew(ctx, request) {
			continue
		}
		allowance.AllowN(c.now(), 1)
		if overall.Wait(ctx) != nil {
			continue
		}
		if endpoint, willing := answer(request.requester); willing {
			if err := protocol.CheckEndpointURL(endpoint.URL); err != nil {
				return fmt.Errorf("serve the endpoint: %w", err)
			}
			c.spawn(func() { c.reply(request, endpoint) })
		}
	}
	return nil
}

func (c *Client) isNew(ctx context.Context, request endpointRequest) bool {
	if !c.isTimely(request.date) {
		return false
	}
	first, err := c.store.MarkSeen(ctx, request.id, request.date.Add(messageLifetime))
	if err != nil && ctx.Err() == nil {
		c.log.Error("could not record an endpoint request, so it is not answered", "error", err)
	}
	return first && err == nil
}

func (c *Client) reply(request endpointRequest, endpoint protocol.Endpoint) {
	ctx, cancel := context.WithTimeout(c.ctx, c.exchangeTimeout())
	defer cancel()
	if endpoint.ExpiresAt.IsZero() {
		endpoint.ExpiresAt = c.now().Add(defaultEndpointLifetime)
	}
	if len(request.inboxes) == 0 {
		request.inboxes = c.inboxesOf(ctx, request.requester)
	}
	own, others := c.route(request.inboxes)
	rumor := protocol.EndpointReply{Endpoint: endpoint, Nonce: request.nonce}.Event(c.now())
	if err := c.send(ctx, rumor, request.requester, append(own, others...)); err != nil && c.ctx.Err() == nil {
		c.log.Info("could not answer an endpoint request", "requester", request.requester, "error", err)
	}
}
