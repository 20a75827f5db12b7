// Package sdk is all of a pod's Nostr traffic: it announces services, finds and
// ranks those of others, and exchanges endpoints by encrypted message.
//
// It works against any relays and depends on no single one. Everything read is
// verified, the newest version wins, and ranks are the lower median of the
// indexers' votes, so one lying relay of three can neither promote a provider
// nor hide one. It needs no Lightning node and no database.
package sdk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"golang.org/x/sync/singleflight"

	"github.com/souk-market/souk/internal/netguard"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/client"
)

var (
	// ErrNoRelay means that none of the relays answered.
	ErrNoRelay = errors.New("no relay answered")
	// ErrNotFound means that no relay that answered has the offer.
	ErrNotFound = errors.New("no such offer")
	// ErrNoReply means that a provider did not say where it takes jobs.
	ErrNoReply = errors.New("the provider did not answer; it may be offline, or sell only to buyers it knows")
	// ErrClosed is returned once Close has been called.
	ErrClosed = client.ErrClosed
)

// Dialer guards connections to addresses that peers supply. Its zero value
// reaches the public internet only. Dial a resolved endpoint through it too.
type Dialer = netguard.Dialer

// Options configures a Client. SecretKey and Relays are required.
type Options struct {
	// SecretKey is the pod's Nostr key, in hex.
	SecretKey string
	// Relays are where the pod publishes, searches and reads its messages.
	// The owner chose them, so they may be on private addresses.
	Relays []string
	// Store keeps what must survive a restart. Nil keeps it in memory.
	Store Store
	// Peers guards connections to other pods' inbox relays. Its proxy also serves Relays.
	Peers Dialer
	// Timeout is how long a relay has to answer. The default is 3 s.
	Timeout time.Duration
	// Now is the clock. The default is time.Now.
	Now func() time.Time
	// Logger never sees a key or an endpoint. Nil logs nothing.
	Logger *slog.Logger
}

// Client is one pod's presence on Nostr. It is safe for concurrent use.
type Client struct {
	secretKey, pubKey string
	store             Store
	timeout           time.Duration
	now               func() time.Time
	log               *slog.Logger

	pool      *client.Pool
	peers     *peerRelays
	indexers  map[*client.Relay]*indexer
	outbox    *outbox
	announced announced

	offers    *cache[protocol.Address, Candidate]
	inboxes   *cache[string, []string]
	endpoints *cache[string, protocol.Endpoint]
	lastVotes *cache[ballot, int]

	resolving singleflight.Group
	awaited   sync.Map // awaitedReply to chan reply
	requests  chan endpointRequest

	ctx   context.Context
	stop  context.CancelCauseFunc
	mu    sync.Mutex // orders new tasks before Close
	tasks sync.WaitGroup
}

// NewSecretKey returns a fresh key for Options.SecretKey.
func NewSecretKey() string { return nostr.GeneratePrivateKey() }

// New returns a client that connects in the background, listens for messages
// and sends whatever an earlier run left in the outbox.
func New(options Options) (*Client, error) {
	var probe nostr.Event
	if err := protocol.Sign(&probe, options.SecretKey); err != nil {
		return nil, err
	}
	if len(options.Relays) == 0 {
		return nil, errors.New("no relay is configured; name at least one, such as ws://127.0.0.1:7447")
	}
	if options.Store == nil {
		options.Store = newMemoryStore()
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	c := &Client{
		secretKey: options.SecretKey,
		pubKey:    probe.PubKey,
		store:     options.Store,
		timeout:   cmp.Or(options.Timeout, client.DefaultTimeout),
		now:       options.Now,
		log:       cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		indexers:  map[*client.Relay]*indexer{},
		offers:    newCache[protocol.Address, Candidate](512, options.Now),
		inboxes:   newCache[string, []string](1024, options.Now),
		endpoints: newCache[string, protocol.Endpoint](1024, options.Now),
		lastVotes: newCache[ballot, int](16384, options.Now),
		requests:  make(chan endpointRequest, requestQueueLength),
	}
	c.ctx, c.stop = context.WithCancelCause(context.Background())
	if err := c.start(options); err != nil {
		c.stop(err)
		return nil, err
	}
	return c, nil
}

func (c *Client) start(options Options) (err error) {
	connection := client.Options{Dialer: options.Peers, Sign: c.sign, Timeout: c.timeout}
	c.peers = newPeerRelays(connection)
	connection.Dialer.AllowPrivate, connection.Logger = true, c.log
	if c.pool, err = client.NewPool(options.Relays, connection); err != nil {
		return err
	}
	for _, r := range c.pool.Relays() {
		if c.indexers[r], err = loadIndexer(c.ctx, c.store, r); err != nil {
			return err
		}
	}
	if c.outbox, err = loadOutbox(c.ctx, c.store, c.pool, c.log); err != nil {
		return err
	}

	c.spawn(func() { c.listen(c.ctx, c.pool) })
	for _, r := range c.pool.Relays() {
		c.spawn(func() { c.outbox.drain(r, c.timeout) })
		c.spawn(func() { _, _ = r.CachedInfo(c.ctx) })
	}
	return nil
}

// Close disconnects and ends every call in progress. Undelivered events stay in the Store.
func (c *Client) Close() {
	c.mu.Lock()
	c.stop(ErrClosed)
	c.mu.Unlock()
	c.pool.Close()
	c.peers.close()
	c.tasks.Wait()
	c.outbox.waiting() // lets a write in progress end, so that the caller can close the Store
}

// PubKey returns the pod's public key, in hex.
func (c *Client) PubKey() string { return c.pubKey }

func (c *Client) sign(event *nostr.Event) error { return protocol.Sign(event, c.secretKey) }

// spawn runs task in the background, unless the client is closed. Close waits for it.
func (c *Client) spawn(task func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() == nil {
		c.tasks.Go(task)
	}
}

// heard returns nil if any relay answered, even in part, and otherwise says what each did.
func heard(answers []client.Answer) error {
	var causes []error
	for _, answer := range answers {
		if answer.Err == nil || len(answer.Events) > 0 {
			return nil
		}
		causes = append(causes, fmt.Errorf("%s: %w", answer.Relay.URL(), answer.Err))
	}
	return fmt.Errorf("%w: %w", ErrNoRelay, errors.Join(causes...))
}
