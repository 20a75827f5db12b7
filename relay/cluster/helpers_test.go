package cluster_test

import (
	"bytes"
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/internal/child"
	"github.com/souk-market/souk/internal/natsnet"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
	"github.com/souk-market/souk/relay"
	"github.com/souk-market/souk/relay/cluster"
	"github.com/souk-market/souk/relay/relaytest"
)

// These tests use one real NATS server. `make test-cluster` uses three, and breaks them.

const (
	patience      = 2 * time.Minute
	ephemeralKind = 20001
)

var alice, admin, self = protocoltest.NewKey(), protocoltest.NewKey(), protocoltest.NewKey()

type world struct {
	t    *testing.T
	nats *natsnet.Server
}

func newWorld(t *testing.T, options natsnet.Options) *world {
	t.Parallel()
	group, err := child.NewGroup("", "souk-cluster")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, group.Close()) })
	options.Servers = 1
	network, err := natsnet.Start(t.Context(), group, options)
	require.NoError(t, err)
	return &world{t, network.Servers[0]}
}

func (w *world) jetStream() jetstream.JetStream {
	conn, err := nats.Connect("nats://"+w.nats.Address, nats.Timeout(patience))
	require.NoError(w.t, err)
	w.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(patience))
	require.NoError(w.t, err)
	return js
}

// node is a relay that is stopped, alone, or in the cluster.
type node struct {
	*relaytest.Server
	*cluster.Node
	t       *testing.T
	options cluster.Options
	log     logBook
}

type logBook struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// alone starts a relay that has not joined.
func (w *world) alone() *node {
	n := &node{t: w.t, options: cluster.Options{Config: cluster.DefaultConfig(), Self: self.Public}}
	n.options.Servers, n.options.Monitors = []string{"nats://" + w.nats.Address}, []string{w.nats.Monitor}
	n.options.Replicas, n.options.WriteTimeout.Duration = 1, time.Minute
	n.options.Logger = slog.New(slog.NewTextHandler(&n.log, nil))
	n.Server = relaytest.Start(w.t, func(o *relay.Options) {
		o.Self, o.Config.Admins, o.Config.Kinds = self.Public, []string{admin.Public}, append(o.Config.Kinds, ephemeralKind)
		o.Config.URL = "ws://cluster.test"
	})
	w.t.Cleanup(n.stop)
	return n
}

func (w *world) member() *node { return w.alone().join() }

func (n *node) stop() {
	if n.Stop(); n.Node != nil {
		n.Close()
	}
}

func (n *node) start() error {
	n.stop()
	n.Node = cluster.New(n.options)
	n.Options.Cluster = n.Node
	n.Restart()
	return n.Start(n.Relay)
}

func (n *node) join() *node {
	n.t.Helper()
	require.NoError(n.t, n.start())
	eventually(n.t, func(c *assert.CollectT) { assert.NoError(c, n.Ready(), n.log.String()) })
	return n
}

// refusal starts the node and returns why it stops.
func (n *node) refusal() error {
	if err := n.start(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(n.t.Context(), patience)
	defer cancel()
	return n.Wait(ctx)
}

// restoreFrom gives the node a new directory, made from another's backup.
func (n *node) restoreFrom(other *node) *node {
	n.stop()
	var backup bytes.Buffer
	require.NoError(n.t, other.Relay.Backup(n.t.Context(), &backup))
	n.Options.Dir = n.t.TempDir()
	require.NoError(n.t, relay.Restore(n.t.Context(), &backup, n.Options.Dir))
	return n
}

func (n *node) dial() *relaytest.Client { return relaytest.Dial(n.t, n.URL) }

func (n *node) export() string {
	var lines bytes.Buffer
	require.NoError(n.t, n.Relay.Export(n.t.Context(), &lines, nostr.Filter{}))
	return lines.String()
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, patience, 20*time.Millisecond)
}

func awaitSame(t *testing.T, a, b *node) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) { assert.Equal(c, a.export(), b.export()) })
}

func review(text string) *nostr.Event {
	return alice.Sign(&nostr.Event{Kind: protocol.KindReview, CreatedAt: nostr.Now(), Content: text})
}

func listing(name string, tags ...nostr.Tag) *nostr.Event {
	return alice.Sign(&nostr.Event{Kind: protocol.KindListing, CreatedAt: nostr.Now(), Tags: append(tags, nostr.Tag{"d", name})})
}
