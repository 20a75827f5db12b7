package relay_test

import (
	"crypto/rand"
	"encoding/json"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
	"github.com/souk-market/souk/relay"
	"github.com/souk-market/souk/relay/relaytest"
)

var alice, bob, carol = protocoltest.NewKey(), protocoltest.NewKey(), protocoltest.NewKey()

// past is a time that tests count on from.
var past = nostr.Now() - 100_000

type (
	tag    = nostr.Tag
	filter = nostr.Filter
	events = []*nostr.Event
)

var everything = json.RawMessage(`{}`)

func event(key protocoltest.Key, kind int, at nostr.Timestamp, tags ...tag) *nostr.Event {
	return key.Sign(&nostr.Event{Kind: kind, CreatedAt: at, Tags: tags, Content: rand.Text()})
}

func feedback(key protocoltest.Key, tags ...tag) *nostr.Event {
	return event(key, protocol.KindReview, past, tags...)
}

func listing(key protocoltest.Key, at nostr.Timestamp, service string, tags ...tag) *nostr.Event {
	return event(key, protocol.KindListing, at, append(tags, tag{"d", service})...)
}

func wrapFor(recipient protocoltest.Key) *nostr.Event {
	return event(protocoltest.NewKey(), protocol.KindGiftWrap, past, tag{"p", recipient.Public})
}

func deletion(key protocoltest.Key, at nostr.Timestamp, tags ...tag) *nostr.Event {
	return event(key, protocol.KindDeletion, at, tags...)
}

func ofSize(key protocoltest.Key, bytes int) *nostr.Event {
	return key.Sign(&nostr.Event{Kind: protocol.KindReview, CreatedAt: past, Content: rand.Text() + strings.Repeat("x", bytes)})
}

func kinds(kinds ...int) filter { return filter{Kinds: kinds} }

func tagged(name string, values ...string) filter { return filter{Tags: nostr.TagMap{name: values}} }

func ids(events ...*nostr.Event) []string {
	ids := []string{}
	for _, event := range events {
		ids = append(ids, event.ID)
	}
	return ids
}

// start runs a relay and connects to it.
func start(t *testing.T, configure ...func(*relay.Options)) (*relaytest.Server, *relaytest.Client) {
	t.Helper()
	server := relaytest.Start(t, configure...)
	return server, relaytest.Dial(t, server.URL)
}

func requireRefused(t *testing.T, c *relaytest.Client, event *nostr.Event, reasonStart string) {
	t.Helper()
	accepted, reason := c.Offer(event)
	require.False(t, accepted, reason)
	requirePrefix(t, reasonStart, reason)
}

func requirePrefix(t *testing.T, prefix, text string) {
	t.Helper()
	require.True(t, strings.HasPrefix(text, prefix), "%q does not start with %q", text, prefix)
}

// requireQuiet shows that nothing else has been sent: a later request's answer is the next message.
func requireQuiet(t *testing.T, c *relaytest.Client) {
	t.Helper()
	require.Empty(t, c.Query(filter{LimitZero: true}))
}

func count(t *testing.T, c *relaytest.Client, filters ...any) int {
	t.Helper()
	c.Send(append([]any{"COUNT", "count"}, filters...)...)
	var answer struct{ Count int }
	require.NoError(t, json.Unmarshal(c.Expect("COUNT", "count")[2], &answer))
	return answer.Count
}

// clock stands still until a test moves it.
type clock struct{ unix atomic.Int64 }

func newClock() *clock {
	c := new(clock)
	c.unix.Store(time.Now().Unix())
	return c
}

func (c *clock) install(options *relay.Options) {
	options.Now = func() time.Time { return time.Unix(c.unix.Load(), 0) }
}

func (c *clock) advance(by time.Duration) { c.unix.Add(int64(by.Seconds())) }
