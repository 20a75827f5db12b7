// Package cluster makes several relays one, with a NATS JetStream stream as their shared log.
//
// A node appends every change to the stream and applies the stream, in order, to its own store.
// It answers a write once a quorum of NATS servers has synced it and the node has applied it.
// What an entry does depends only on the entries before it, so all stores end the same.
// Reads never wait for NATS. A node that cannot follow the stream without a gap stops and says why.
package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nbd-wtf/go-nostr"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/souk-market/souk/internal/bell"
	"github.com/souk-market/souk/relay/store"
)

// Options wire a Node into a program.
type Options struct {
	Config
	// Self is the indexer's public key, which all nodes must share.
	Self string
	// Ranking sums up the settings that decide the ranking. Nodes that differ in it are reported.
	Ranking string
	Logger  *slog.Logger
	Metrics prometheus.Registerer
	// Now is the clock that is compared with NATS's, and by which the node is behind.
	Now func() time.Time
}

// Relay is all that a Node asks of the relay that was opened with it.
type Relay interface {
	Store() *store.Store
	Announce(*nostr.Event) error
}

// Node is one relay's part in a cluster. Its methods are safe for concurrent use.
type Node struct {
	opts    Options
	log     *slog.Logger
	metrics metrics
	id      [8]byte // of this run

	relay Relay
	store *store.Store
	conn  *nats.Conn
	js    jetstream.JetStream
	// joined is closed once stream and logID are set.
	joined chan struct{}
	stream jetstream.Stream
	logID  string

	health   health
	peers    peers
	outbox   outbox
	monitors *monitors

	head, applied atomic.Uint64 // the last entry known to exist, and the last in the store
	headMoved     bell.Bell
	window        int // only the follower uses it
	// doubt is set when NATS may have lost or changed entries, until the store's last one is found there again.
	doubt atomic.Bool

	life  context.Context // its cause is why the node stopped
	stop  context.CancelCauseFunc
	tasks sync.WaitGroup
}

// New returns a node that refuses writes until it is started. Give it to relay.Open, then call Start.
func New(opts Options) *Node {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	n := &Node{opts: opts, log: cmp.Or(opts.Logger, slog.Default()), joined: make(chan struct{}), headMoved: bell.New(), window: 1}
	_, _ = rand.Read(n.id[:]) // it never fails
	n.life, n.stop = context.WithCancelCause(context.Background())
	n.health.settled = make(chan struct{})
	n.peers = peers{heard: map[string]heard{}}
	n.outbox = newOutbox()
	n.doubt.Store(true)
	n.metrics = newMetrics(n)
	return n
}

// Start makes a first attempt to join, and goes on in the background. It fails for what retrying cannot
// cure, such as wrong credentials or a store that does not fit the stream, and not for an outage.
func (n *Node) Start(relay Relay) error {
	n.relay, n.store = relay, relay.Store()
	place, err := n.store.Place()
	if err == nil {
		n.applied.Store(place.Entry)
		err = n.connect()
	}
	if err != nil {
		return err
	}
	n.probe()
	if err := context.Cause(n.life); err != nil {
		return err
	}
	n.tasks.Go(func() { n.every(probeInterval, n.probe) })
	n.tasks.Go(func() { n.every(beatInterval, n.beat) })
	n.tasks.Go(func() { n.every(expiryInterval, n.outbox.expire) })
	n.tasks.Go(func() { n.onceJoined(n.follow) })
	n.tasks.Go(n.send)
	return nil
}

// AwaitFirstCatchUp returns once the node has caught up, or has found that for now it cannot.
func (n *Node) AwaitFirstCatchUp(ctx context.Context) {
	select {
	case <-n.health.settled:
	case <-n.life.Done():
	case <-ctx.Done():
	}
}

// Wait returns why the node has stopped for good, or ctx's error.
func (n *Node) Wait(ctx context.Context) error {
	select {
	case <-n.life.Done():
		return context.Cause(n.life)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close leaves the cluster until the next start. Close the relay first, so that its last writes are answered.
func (n *Node) Close() {
	n.stop(store.ErrClosed)
	n.tasks.Wait()
	if n.conn != nil {
		n.conn.Close()
	}
}

// fatal is a failure that no retry can cure.
type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

func fatalf(format string, args ...any) error { return fatal{fmt.Errorf(format, args...)} }

// stopIfFatal reports whether the node has stopped, now or before.
func (n *Node) stopIfFatal(err error) bool {
	if _, is := errors.AsType[fatal](err); is || errors.Is(err, store.ErrClosed) {
		n.stop(err)
	}
	return n.life.Err() != nil
}

func (n *Node) every(interval time.Duration, work func()) {
	for n.sleep(interval) {
		work()
	}
}

// sleep reports whether the node still runs.
func (n *Node) sleep(d time.Duration) bool { return bell.Sleep(n.life, d) }

func (n *Node) onceJoined(work func()) {
	select {
	case <-n.joined:
		work()
	case <-n.life.Done():
	}
}

func (n *Node) subject(last string) string { return "souk." + n.opts.Name + "." + last }
