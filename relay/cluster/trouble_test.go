package cluster_test

import (
	"fmt"
	"io"
	"math"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/internal/natsnet"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/cluster"
	"github.com/souk-market/souk/relay/store"
)

// clock is the real time, moved by an offset.
type clock struct{ offset, readings atomic.Int64 }

func (c *clock) now() time.Time {
	c.readings.Add(1)
	return time.Now().Add(time.Duration(c.offset.Load()))
}

func (c *clock) set(d time.Duration) { c.offset.Store(int64(d)) }

// awaitReason offers new events until one gets this answer, which is empty for success.
func (n *node) awaitReason(want store.Refusal) {
	n.t.Helper()
	c, deadline := n.dial(), time.Now().Add(patience)
	for i := 0; ; i++ {
		_, reason := c.Offer(review(fmt.Sprint(want, deadline, i)))
		if reason == string(want) {
			return
		}
		require.True(n.t, time.Now().Before(deadline), "the answer is still %q", reason)
		time.Sleep(50 * time.Millisecond)
	}
}

func TestANodeWithAWrongClockRefusesWritesAndKeepsFollowing(t *testing.T) {
	w, clock := newWorld(t, natsnet.Options{}), new(clock)
	a, skewed := w.member(), w.alone()
	skewed.options.Now = clock.now
	skewed.join()
	for _, skew := range []time.Duration{2 * time.Minute, -2 * time.Minute} {
		clock.set(skew)
		skewed.awaitReason(cluster.ErrUnsafe)
		require.Contains(t, skewed.log.String(), "set both by NTP")
		require.False(t, skewed.Signs())
		a.dial().Publish(review(skew.String()))
		awaitSame(t, a, skewed)

		clock.set(0)
		skewed.awaitReason("")
	}
}

// brake is a follower that holds up each listing while it is locked.
type brake struct{ sync.RWMutex }

func (b *brake) Digest(event *nostr.Event) []byte {
	if event.Kind == protocol.KindListing {
		b.RLock()
		defer b.RUnlock()
	}
	return nil
}
func (*brake) DigestVersion() string    { return "" }
func (*brake) Added([32]byte, []byte)   {}
func (*brake) Removed([32]byte, []byte) {}

func TestANodeFarBehindIsNotReadyUntilItHasCaughtUp(t *testing.T) {
	w, clock, brake := newWorld(t, natsnet.Options{}), new(clock), new(brake)
	a, slow := w.member(), w.alone()
	slow.options.Now, slow.Options.Follower = clock.now, brake
	slow.join()

	brake.Lock()
	release := sync.OnceFunc(brake.Unlock)
	defer release()
	a.dial().Publish(listing("not yet applied"))
	before := clock.readings.Load()
	eventually(t, func(c *assert.CollectT) {
		assert.Greater(c, clock.readings.Load(), before+5, "a whole probe has seen the entry")
	})
	clock.set(31 * time.Second)
	eventually(t, func(c *assert.CollectT) { assert.ErrorContains(c, slow.Ready(), "is at entry 0 of 1") })
	slow.awaitReason(cluster.ErrCatchingUp)
	require.Empty(t, slow.export())

	release()
	eventually(t, func(c *assert.CollectT) { assert.NoError(c, slow.Ready()) })
	require.Equal(t, a.export(), slow.export())
	slow.awaitReason("")
}

func TestANodeWithAFullDiskSkipsNothingAndResumes(t *testing.T) {
	w := newWorld(t, natsnet.Options{})
	a, full := w.member(), w.alone()
	var free atomic.Uint64
	full.Options.Config.Storage.MinFreeDisk, full.Options.FreeDisk = 1000, func(string) uint64 { return free.Load() }
	full.join()
	a.dial().Publish(review("while it was full"), listing("too"))
	eventually(t, func(c *assert.CollectT) { assert.ErrorContains(c, full.Ready(), "disk is full") })
	full.awaitReason(store.ErrDiskFull)
	require.Empty(t, manage(t, "banevent", strings.Repeat("0", 64))(a))
	require.Empty(t, full.export())

	free.Store(math.MaxInt)
	full.awaitReason("")
	require.NoError(t, full.Ready())
	awaitSame(t, a, full)
	require.Len(t, full.Relay.Store().Rules(store.BannedEvents), 1)
}

func TestAFullStreamRefusesWritesAtOnce(t *testing.T) {
	w := newWorld(t, natsnet.Options{})
	c := w.member().dial()
	c.Publish(review("first"))
	allow := func(entries int64) {
		stream, err := w.jetStream().Stream(t.Context(), "souk")
		require.NoError(t, err)
		config := stream.CachedInfo().Config
		config.MaxMsgs = entries
		_, err = w.jetStream().UpdateStream(t.Context(), config)
		require.NoError(t, err)
	}
	allow(1)
	second := review("second")
	_, reason := c.Offer(second)
	require.Equal(t, string(cluster.ErrFull), reason)
	allow(-1)
	c.Publish(second)
}

func TestANodeStopsIfNATSEndsItsConnectionForGood(t *testing.T) {
	w := newWorld(t, natsnet.Options{})
	a := w.alone()
	hangUp := make(chan struct{})
	a.options.Servers = []string{"nats://" + proxy(t, w.nats.Address, func(node io.Writer, server io.Reader) {
		go func() { <-hangUp; _, _ = io.WriteString(node, "-ERR 'Maximum Payload Violation'\r\n") }()
		_, _ = io.Copy(node, server)
	})}
	a.join()
	close(hangUp)
	eventually(t, func(c *assert.CollectT) { assert.ErrorContains(c, a.Ready(), "has left") })
	require.ErrorContains(t, a.Wait(t.Context()), "Maximum Payload Violation")
}

func TestANodeCatchesUpOverASlowLink(t *testing.T) {
	w := newWorld(t, natsnet.Options{})
	a, far := w.member(), w.alone()
	c := a.dial()
	for i := range 32 {
		c.Publish(review(fmt.Sprint(i, strings.Repeat("x", 250<<10))))
	}
	far.options.Servers = []string{"nats://" + proxy(t, w.nats.Address, func(node io.Writer, server io.Reader) {
		_, _ = io.Copy(slowWriter{node}, server)
	})}
	require.Len(t, far.join().export(), len(a.export()))
}

// slowWriter passes 20 Mbit/s, at which 32 full entries take longer than one request may.
type slowWriter struct{ io.Writer }

func (w slowWriter) Write(p []byte) (int, error) {
	time.Sleep(time.Duration(len(p)) * 400 * time.Nanosecond)
	return w.Writer.Write(p)
}

// proxy returns an address that leads to a server, whose side of each connection carry passes on.
func proxy(t *testing.T, address string, carry func(node io.Writer, server io.Reader)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for node, err := listener.Accept(); err == nil; node, err = listener.Accept() {
			go func() {
				defer node.Close()
				if server, err := net.Dial("tcp", address); err == nil {
					go func() { _, _ = io.Copy(server, node); server.Close() }()
					carry(node, server)
				}
			}()
		}
	}()
	return listener.Addr().String()
}
