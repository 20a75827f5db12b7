package sdk

import (
	"context"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/client"
)

const (
	// maxPeerInboxes is how many relays that the owner did not choose one peer can have dialled.
	maxPeerInboxes = 3
	// maxPeerRelays is how many such connections stay open in all.
	maxPeerRelays = 64

	maxListedInboxes = 16
	maxInboxURL      = 256
	inboxLifetime    = 5 * time.Minute
)

// peerRelays holds the guarded connections to relays that peers named.
type peerRelays struct {
	options client.Options

	mu     sync.Mutex
	open   *simplelru.LRU[string, *client.Relay]
	closed bool
}

func newPeerRelays(options client.Options) *peerRelays {
	open, _ := simplelru.NewLRU(maxPeerRelays, func(_ string, r *client.Relay) { r.Close() })
	return &peerRelays{options: options, open: open}
}

// get returns the relay at a normalized address, or nil if it is plainly out of bounds.
func (p *peerRelays) get(address string) *client.Relay {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r, ok := p.open.Get(address); ok {
		return r
	}
	if p.closed || !mayReach(p.options.Dialer, address) {
		return nil
	}
	r, err := client.New(address, p.options)
	if err == nil {
		p.open.Add(address, r)
	}
	return r
}

func (p *peerRelays) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.open.Purge()
}

// mayReach is a first look, without name resolution. The dialer has the last word.
func mayReach(dialer Dialer, address string) bool {
	parsed, err := url.Parse(address)
	if err != nil {
		return false
	}
	host := parsed.Hostname()
	if host == "localhost" {
		host = "127.0.0.1"
	}
	return dialer.CheckHost(host) == nil
}

// route returns where to leave a message for a peer with these inboxes: those
// among the pod's own relays, and a few others. With neither, the pod's own
// relays are the best guess.
func (c *Client) route(inboxes []string) (own, others []*client.Relay) {
	configured := c.pool.Relays()
	for _, address := range inboxes {
		if i := slices.IndexFunc(configured, func(r *client.Relay) bool { return r.URL() == address }); i >= 0 {
			own = append(own, configured[i])
		} else if len(others) < maxPeerInboxes {
			if r := c.peers.get(address); r != nil {
				others = append(others, r)
			}
		}
	}
	if len(own)+len(others) == 0 {
		return configured, nil
	}
	return own, others
}

// inboxesIn returns the distinct, well-formed relay addresses that an event lists.
func inboxesIn(event *nostr.Event) (inboxes []string) {
	listed := protocol.ParseInbox(event)
	for _, address := range listed[:min(len(listed), maxListedInboxes)] {
		if address, err := client.NormalizeURL(address); err == nil && len(address) <= maxInboxURL && !slices.Contains(inboxes, address) {
			inboxes = append(inboxes, address)
		}
	}
	return inboxes
}

// inboxesOf returns the relays on which peer reads its messages, if it has said.
func (c *Client) inboxesOf(ctx context.Context, peer string) []string {
	if inboxes, ok := c.inboxes.get(peer); ok {
		return inboxes
	}
	answers := c.pool.Query(ctx, nostr.Filter{Kinds: []int{protocol.KindInboxList}, Authors: []string{peer}, Limit: 1})
	return c.rememberInbox(newVersions(c.now(), answers), peer)
}

func (c *Client) rememberInbox(said *versions, peer string) []string {
	list := said.current(slot{kind: protocol.KindInboxList, author: peer})
	if list == nil {
		return nil
	}
	inboxes := inboxesIn(list)
	c.inboxes.put(peer, inboxes, inboxLifetime)
	return inboxes
}
