package cluster_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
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

func TestAnyNodeTakesWritesAndEveryNodeServesThem(t *testing.T) {
	w := newWorld(t, natsnet.Options{})
	a, b := w.member(), w.member()
	writer, watcher := a.dial(), b.dial()
	watcher.Subscribe("live", nostr.Filter{})

	largest := review(strings.Repeat("x", 250<<10))
	for _, event := range []*nostr.Event{review("small"), largest} {
		writer.Publish(event)
		require.Len(t, writer.Query(nostr.Filter{IDs: []string{event.ID}}), 1, "a client reads its own write")
		require.Equal(t, event.ID, watcher.Event(watcher.Read()).ID)
	}
	accepted, reason := b.dial().Offer(largest)
	require.True(t, accepted)
	require.Equal(t, string(store.ErrDuplicate), reason)

	passing := alice.Sign(&nostr.Event{Kind: ephemeralKind, CreatedAt: nostr.Now()})
	writer.Publish(passing)
	require.Equal(t, passing.ID, watcher.Event(watcher.Read()).ID)

	eventually(t, func(c *assert.CollectT) { assert.NotEqual(c, a.Signs(), b.Signs(), "one node signs") })
	a.stop()
	eventually(t, func(c *assert.CollectT) { assert.True(c, b.Signs()) })
}

func TestLimitsAndExpiryAreTheSameEverywhere(t *testing.T) {
	w := newWorld(t, natsnet.Options{})
	a := w.alone()
	a.Options.Config.Limits.ListingsPerKey = 2
	c := a.join().dial()
	brief := listing("brief", nostr.Tag{"expiration", fmt.Sprint(nostr.Now() + 3600)})
	c.Publish(listing("lasting"), brief)
	accepted, reason := c.Offer(listing("refused"))
	require.False(t, accepted)
	require.Contains(t, reason, "may keep 2 events")

	a.Options.Now = func() time.Time { return time.Now().Add(2 * time.Hour) }
	c, third := a.join().dial(), listing("third")
	for accepted = false; !accepted; time.Sleep(100 * time.Millisecond) { // until the expired one is swept
		accepted, _ = c.Offer(third)
	}
	late := w.member() // with the default limit, and a clock by which nothing has expired
	require.Equal(t, a.export(), late.export())
	require.Equal(t, 2, strings.Count(late.export(), "\n"))
}

// manage returns a signed NIP-86 call, which can be sent to any node for its error.
func manage(t *testing.T, method, subject string) func(*node) string {
	body := fmt.Appendf(nil, `{"method":%q,"params":[%q]}`, method, subject)
	header, err := protocol.SignHTTPAuth(protocol.HTTPRequest{Method: http.MethodPost, URL: "ws://cluster.test", Body: body}, admin.Secret, time.Now())
	require.NoError(t, err)
	return func(n *node) string {
		request, response := httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(body)), httptest.NewRecorder()
		request.Header.Set("Content-Type", "application/nostr+json+rpc")
		request.Header.Set("Authorization", header)
		n.Relay.ServeHTTP(response, request)
		var answer struct{ Error string }
		require.NoError(t, json.Unmarshal(response.Body.Bytes(), &answer))
		return answer.Error
	}
}

func TestBansReachEveryNodeAndASignatureWorksOnce(t *testing.T) {
	w := newWorld(t, natsnet.Options{})
	a, b := w.member(), w.member()
	a.dial().Publish(review("before"))
	before, ban := a.export(), manage(t, "banpubkey", alice.Public)

	require.Empty(t, ban(b))
	require.Empty(t, b.export())
	awaitSame(t, a, b)
	_, reason := a.dial().Offer(review("during"))
	require.Equal(t, string(store.ErrBanned), reason)

	require.Empty(t, manage(t, "unbanpubkey", alice.Public)(a))
	require.Contains(t, ban(a), "used before")
	require.Equal(t, before, a.export())
	awaitSame(t, a, b)
}

func TestASingleNodesDataFoundsACluster(t *testing.T) {
	w := newWorld(t, natsnet.Options{})
	founder := w.alone()
	founder.dial().Publish(review("from before"))
	founder.join()

	second := w.alone()
	require.ErrorContains(t, second.refusal(), "souk restore")
	second.restoreFrom(founder)
	founder.dial().Publish(review("after the backup"))
	require.Equal(t, 2, strings.Count(second.join().export(), "\n"), "ready means caught up")
	require.Equal(t, founder.export(), second.export())

	stranger := w.alone()
	stranger.dial().Publish(review("its own"))
	require.ErrorContains(t, stranger.refusal(), "founded without this node's data")
	require.Contains(t, stranger.export(), "its own")

	second.options.Self = alice.Public
	require.ErrorContains(t, second.refusal(), "indexer key is not the cluster's")
}

func TestANodeBehindTheRetentionSaysSo(t *testing.T) {
	w := newWorld(t, natsnet.Options{})
	a, absent := w.member(), w.member()
	absent.stop()
	a.dial().Publish(review("aged out"))
	stream, err := w.jetStream().Stream(t.Context(), "souk")
	require.NoError(t, err)
	require.Equal(t, 7*24*time.Hour, stream.CachedInfo().Config.MaxAge)
	require.NoError(t, stream.Purge(t.Context()))
	a.dial().Publish(review("kept"))

	require.ErrorContains(t, absent.refusal(), "fallen behind the stream's retention")
	require.Empty(t, absent.export())
	require.Error(t, absent.Ready())
	require.Equal(t, a.export(), absent.restoreFrom(a).join().export())
}

func TestNodesThatRankDifferentlyWarn(t *testing.T) {
	w := newWorld(t, natsnet.Options{})
	a, b := w.member(), w.alone()
	b.options.Ranking = "other anchors"
	b.join()
	eventually(t, func(c *assert.CollectT) { assert.Contains(c, a.log.String(), "ranks differently") })
}

func TestWithoutNATSWritesAreRefusedAndReadsGoOn(t *testing.T) {
	w := newWorld(t, natsnet.Options{})
	a := w.member()
	a.dial().Publish(review("kept"))
	a.options.WriteTimeout.Duration = time.Second
	c, event := a.join().dial(), review("later")

	w.nats.Kill()
	for reason := ""; reason != string(cluster.ErrUnavailable); {
		_, reason = c.Offer(event)
		require.Contains(t, []store.Refusal{cluster.ErrUnconfirmed, cluster.ErrUnavailable}, store.Refusal(reason))
	}
	require.Len(t, c.Query(nostr.Filter{}), 1)
	require.NoError(t, a.Ready())

	require.NoError(t, a.start(), "an outage does not keep a node from starting")
	c = a.dial()
	require.Len(t, c.Query(nostr.Filter{}), 1)
	require.Error(t, a.Ready(), "it cannot know what it has missed")

	require.NoError(t, w.nats.Start(t.Context()))
	eventually(t, func(c *assert.CollectT) {
		assert.NoError(c, a.Ready())
		a.Relay.Add(t.Context(), event)
		assert.Contains(c, a.export(), "later")
	})
}

func TestANodeNoticesThatNATSHasLostEntries(t *testing.T) {
	w := newWorld(t, natsnet.Options{})
	a, b := w.member(), w.alone()
	w.nats.Kill()
	earlier := t.TempDir()
	require.NoError(t, os.CopyFS(earlier, os.DirFS(w.nats.Dir)))
	require.NoError(t, w.nats.Start(t.Context()))
	a.join().dial().Publish(review("lost by NATS"))
	a.stop()

	w.nats.Kill()
	require.NoError(t, os.RemoveAll(w.nats.Dir))
	require.NoError(t, os.CopyFS(w.nats.Dir, os.DirFS(earlier)))
	require.NoError(t, w.nats.Start(t.Context()))
	b.join().dial().Publish(review("in its place"))
	require.ErrorContains(t, a.refusal(), "NATS has lost entries")
	require.Contains(t, a.export(), "lost by NATS")

	b.stop()
	require.NoError(t, w.jetStream().DeleteStream(t.Context(), "souk"))
	w.member()
	require.ErrorContains(t, b.refusal(), "made anew")
}

func TestAServerThatDoesNotSyncGetsNoWrites(t *testing.T) {
	w := newWorld(t, natsnet.Options{NoSync: true})
	a := w.alone()
	notAMonitor := httptest.NewServer(http.NotFoundHandler())
	defer notAMonitor.Close()
	for monitor, complaint := range map[string]string{w.nats.Monitor: "set sync_interval: always", notAMonitor.URL: "cannot tell whether"} {
		a.options.Monitors = []string{monitor}
		require.NoError(t, a.start())
		eventually(t, func(c *assert.CollectT) { assert.Contains(c, a.log.String(), complaint) })
		accepted, _ := a.dial().Offer(review("unsafe"))
		require.False(t, accepted)
		require.Error(t, a.Ready())
	}
	a.options.AssumeSync = true
	a.join().dial().Publish(review("on trust"))
}
