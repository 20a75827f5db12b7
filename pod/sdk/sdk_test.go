package sdk

import (
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
	"github.com/souk-market/souk/relay/client/clienttest"
)

const patience = time.Minute

type (
	behavior  = clienttest.Behavior
	mockRelay = clienttest.Relay
	key       = protocoltest.Key
)

var down = behavior{Down: true}

func startRelays(t testing.TB, behaviors ...behavior) (relays []*mockRelay) {
	for _, b := range behaviors {
		relays = append(relays, clienttest.Start(t, b))
	}
	return relays
}

func urlsOf(relays ...*mockRelay) (urls []string) {
	for _, r := range relays {
		urls = append(urls, r.URL)
	}
	return urls
}

// open fills in a key and a generous timeout where options has none.
func open(t testing.TB, options Options) *Client {
	if options.SecretKey == "" {
		options.SecretKey = NewSecretKey()
	}
	if options.Timeout == 0 {
		options.Timeout = patience
	}
	c, err := New(options)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func openOn(t testing.TB, relays ...*mockRelay) *Client {
	return open(t, Options{Relays: urlsOf(relays...)})
}

func addToAll(relays []*mockRelay, events ...*nostr.Event) {
	for _, r := range relays {
		r.Add(events...)
	}
}

func listing(service string, sats protocol.Msat) protocol.Listing {
	return protocol.Listing{Service: service, Name: service, Tags: []string{"text"}, Price: sats * protocol.Sat}
}

func ago(d time.Duration) time.Time { return time.Now().Add(-d) }

func eventually(t testing.TB, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, 2*time.Millisecond)
}

// clock is the real time, moved by an offset.
type clock struct{ offset atomic.Int64 }

func (c *clock) now() time.Time       { return time.Now().Add(time.Duration(c.offset.Load())) }
func (c *clock) move(d time.Duration) { c.offset.Add(int64(d)) }

func TestNewNamesWhatIsWrongWithoutShowingTheKey(t *testing.T) {
	secret := NewSecretKey()
	for want, options := range map[string]Options{
		"secret key":          {SecretKey: secret + "00", Relays: []string{"ws://127.0.0.1"}},
		"no relay":            {SecretKey: secret},
		"not a relay address": {SecretKey: secret, Relays: []string{"relay.example"}},
	} {
		_, err := New(options)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), secret)
	}
}

func TestLinksNoLightningNodeAndNoDatabase(t *testing.T) {
	dependencies, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(dependencies), "souk/relay/client")
	for _, heavy := range []string{"lightningnetwork", "sqlite", "badger"} {
		require.False(t, strings.Contains(string(dependencies), heavy), heavy)
	}
}

func TestCheckReportsEachRelay(t *testing.T) {
	signer := protocoltest.NewKey()
	relays := startRelays(t, indexing(signer), down)
	c := openOn(t, relays...)
	_, err := c.Publish(t.Context(), &nostr.Event{Kind: protocol.KindReview})
	require.NoError(t, err)

	statuses := c.Check(t.Context())
	require.Equal(t, RelayStatus{URL: relays[0].URL, Connected: true, Votes: true, PinnedKey: signer.Public}, statuses[0])
	require.False(t, statuses[1].Connected)
	require.ErrorContains(t, statuses[1].Err, "502")
	require.Equal(t, 1, statuses[1].Waiting)
}
