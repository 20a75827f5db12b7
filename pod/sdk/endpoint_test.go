package sdk

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
	"github.com/souk-market/souk/relay/client/clienttest"
)

var secretPlace = protocol.Endpoint{
	URL:       "https://secret-place.example:8443",
	Pin:       strings.Repeat("ab", 32),
	ExpiresAt: time.Unix(time.Now().Add(2*time.Hour).Unix(), 0),
}

// counter records who has asked a seller for its endpoint.
type counter struct {
	mu         sync.Mutex
	requesters []string
}

func (c *counter) answer(requester string) (protocol.Endpoint, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requesters = append(c.requesters, requester)
	return secretPlace, true
}

func (c *counter) asked() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.requesters)
}

func serveWith(t testing.TB, seller *Client, answer func(string) (protocol.Endpoint, bool)) {
	var serving sync.WaitGroup
	serving.Go(func() { _ = seller.ServeEndpoint(t.Context(), answer) })
	t.Cleanup(serving.Wait)
}

func serve(t testing.TB, seller *Client) *counter {
	requests := new(counter)
	serveWith(t, seller, requests.answer)
	return requests
}

func resolve(t testing.TB, buyer *Client, provider string) {
	t.Helper()
	endpoint, err := buyer.Resolve(t.Context(), provider)
	require.NoError(t, err)
	require.Equal(t, secretPlace, endpoint)
}

func wrapped(t *testing.T, rumor *nostr.Event, from key, to string) *nostr.Event {
	wrap, err := protocol.Wrap(rumor, from.Secret, to)
	require.NoError(t, err)
	return wrap
}

func requestFrom(t *testing.T, from key, to string, age time.Duration) *nostr.Event {
	return wrapped(t, protocol.NewEndpointRequest().Event(ago(age)), from, to)
}

// FR-6.4.1, FR-6.4.2, NFR-1 and NFR-3; and NFR-6, with one relay down and one silent.
func TestEndpointTravelsOnlyEncrypted(t *testing.T) {
	relays := startRelays(t, behavior{}, down, behavior{})
	var log bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	seller := open(t, Options{Relays: urlsOf(relays...), Logger: logger})
	buyer := open(t, Options{Relays: urlsOf(relays...), Logger: logger})
	announce(t, seller, listing("upper", 50))
	requests := serve(t, seller)
	find(t, buyer, byHashtag)

	relays[2].Behave(clienttest.Silent)
	resolve(t, buyer, seller.PubKey())
	require.Equal(t, []string{buyer.PubKey()}, requests.asked())

	seller.Close()
	buyer.Close()
	public := log.String()
	for _, event := range relays[0].Events() {
		public += event.String()
	}
	for _, secret := range []string{"secret-place", secretPlace.Pin, seller.secretKey, buyer.secretKey} {
		require.NotContains(t, public, secret)
	}
	wraps := relays[0].Events(protocol.KindGiftWrap)
	require.Len(t, wraps, 2)
	require.NotContains(t, wraps[0].String(), buyer.PubKey(), "the relay does not see who asks whom")
}

func TestResolveSharesOneExchangeAndCachesUntilExpiryOrForget(t *testing.T) {
	relay, clock := clienttest.Start(t, behavior{}), new(clock)
	options := Options{Relays: urlsOf(relay), Now: clock.now}
	seller, buyer := open(t, options), open(t, options)
	requests := serve(t, seller)

	var callers errgroup.Group
	for range 32 {
		callers.Go(func() error {
			_, err := buyer.Resolve(t.Context(), seller.PubKey())
			return err
		})
	}
	require.NoError(t, callers.Wait())
	clock.move(time.Hour)
	resolve(t, buyer, seller.PubKey())
	require.Len(t, requests.asked(), 1)

	buyer.Forget(seller.PubKey())
	resolve(t, buyer, seller.PubKey())
	require.Len(t, requests.asked(), 2)

	clock.move(time.Hour)
	resolve(t, buyer, seller.PubKey())
	require.Len(t, requests.asked(), 3)
}

func TestPeerWithAWrongClockIsStillHeard(t *testing.T) {
	relay := clienttest.Start(t, behavior{})
	for _, skew := range []time.Duration{-10 * time.Second, 10 * time.Second, -20 * time.Minute} {
		right, wrong := openOn(t, relay), open(t, Options{Relays: urlsOf(relay), Now: func() time.Time { return ago(-skew) }})
		serve(t, right)
		serve(t, wrong)
		resolve(t, wrong, right.PubKey())
		resolve(t, right, wrong.PubKey())
	}
}

func TestRequestIsHandledOnceAcrossRelaysReconnectsAndRestarts(t *testing.T) {
	relays, sellerKey := startRelays(t, behavior{}, behavior{}), protocoltest.NewKey()
	options := Options{SecretKey: sellerKey.Secret, Relays: urlsOf(relays...), Store: newMemoryStore()}
	var requests counter
	var want []string
	ask := func(relays ...*mockRelay) {
		buyer := protocoltest.NewKey()
		want = append(want, buyer.Public)
		addToAll(relays, requestFrom(t, buyer, sellerKey.Public, 0))
	}
	expect := func() {
		eventually(t, func() bool { return len(requests.asked()) >= len(want) })
		require.ElementsMatch(t, want, requests.asked())
	}

	ask(relays...) // before the pod has started
	relays[0].Add(requestFrom(t, protocoltest.NewKey(), sellerKey.Public, 2*time.Hour))
	seller := open(t, options)
	serveWith(t, seller, requests.answer)
	expect()

	relays[0].Behave(down)
	ask(relays[0])
	relays[0].Behave(behavior{})
	expect()

	seller.Close()
	ask(relays...)
	serveWith(t, open(t, options), requests.answer)
	expect()
	ask(relays[1])
	expect()
}

func TestOneRequesterCannotStarveTheOthers(t *testing.T) {
	relay, pest, frozen := clienttest.Start(t, behavior{}), protocoltest.NewKey(), time.Now()
	seller := open(t, Options{Relays: urlsOf(relay), Now: func() time.Time { return frozen }})
	for range 3 * requesterBurst {
		rumor := protocol.NewEndpointRequest().Event(frozen)
		rumor.PubKey = pest.Public
		rumor.ID = rumor.GetID()
		seller.receiveRequest(rumor)
	}
	var requests counter
	serveWith(t, seller, func(requester string) (protocol.Endpoint, bool) {
		endpoint, _ := requests.answer(requester)
		return endpoint, requester != pest.Public
	})
	resolve(t, openOn(t, relay), seller.PubKey())
	require.Len(t, requests.asked(), requesterBurst+1)
	require.Len(t, relay.Events(protocol.KindGiftWrap), 2, "whom the seller declines gets no message")
}

func TestResolveTakesOnlyTheProvidersReplyToItsOwnRequest(t *testing.T) {
	relay, provider := clienttest.Start(t, behavior{}), protocoltest.NewKey()
	buyer := openOn(t, relay)
	got := make(chan protocol.Endpoint)
	go func() {
		endpoint, _ := buyer.Resolve(t.Context(), provider.Public)
		got <- endpoint
	}()
	eventually(t, func() bool { return len(relay.Events()) == 1 })
	rumor, err := protocol.Unwrap(relay.Events()[0], provider.Secret)
	require.NoError(t, err)
	request, err := protocol.ParseEndpointRequest(rumor)
	require.NoError(t, err)

	send := func(from key, nonce string, endpoint protocol.Endpoint) {
		relay.Add(wrapped(t, protocol.EndpointReply{Endpoint: endpoint, Nonce: nonce}.Event(ago(0)), from, buyer.PubKey()))
	}
	elsewhere := protocol.Endpoint{URL: "https://elsewhere.example", ExpiresAt: secretPlace.ExpiresAt}
	relay.Add(provider.Sign(&nostr.Event{Kind: protocol.KindGiftWrap, CreatedAt: nostr.Now(), Tags: nostr.Tags{{"p", buyer.PubKey()}}, Content: "junk"}))
	send(protocoltest.NewKey(), request.Nonce, elsewhere)
	send(provider, "an old nonce", elsewhere)
	send(provider, request.Nonce, secretPlace)
	require.Equal(t, secretPlace, <-got)
}

func TestResolveSaysWhyItFailed(t *testing.T) {
	gone := protocoltest.NewKey().Public
	_, err := open(t, Options{Relays: urlsOf(clienttest.Start(t, clienttest.Silent)), Timeout: 20 * time.Millisecond}).Resolve(t.Context(), gone)
	require.ErrorIs(t, err, ErrNoReply)

	c := openOn(t, clienttest.Start(t, refusing(func(*nostr.Event) string { return "blocked: no messages here" })))
	_, err = c.Resolve(t.Context(), gone)
	require.ErrorContains(t, err, "no messages here")
	_, err = c.Resolve(t.Context(), "npub1")
	require.ErrorContains(t, err, "not a public key")

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = openOn(t, clienttest.Start(t, clienttest.Silent)).Resolve(cancelled, gone)
	require.ErrorIs(t, err, context.Canceled)
}

func TestMessagesGoToThePeersOwnInboxes(t *testing.T) {
	relays := startRelays(t, behavior{}, behavior{})
	sellers, buyers := relays[0], relays[1]
	seller := open(t, Options{Relays: urlsOf(sellers)}) // it will not dial the buyer's private relay
	announce(t, seller)
	buyers.Add(sellers.Events()...) // as a mirror would
	serve(t, seller)

	resolve(t, open(t, Options{Relays: urlsOf(buyers), Peers: Dialer{AllowPrivate: true}}), seller.PubKey())
	require.Len(t, sellers.Events(protocol.KindGiftWrap), 2)
	require.Empty(t, buyers.Events(protocol.KindGiftWrap))
}

func TestPeerCanHaveOnlyAFewRelaysDialledAndNoPrivateOneByDefault(t *testing.T) {
	for _, allowPrivate := range []bool{false, true} {
		home, buyer := clienttest.Start(t, behavior{}), protocoltest.NewKey()
		named := startRelays(t, make([]behavior, maxPeerInboxes+2)...)
		list := append([]string{"not a URL", named[0].URL + "/"}, urlsOf(append(named, home)...)...)
		home.Add(buyer.Sign(protocol.InboxEvent(list, ago(0))))
		seller := open(t, Options{Relays: urlsOf(home), Peers: Dialer{AllowPrivate: allowPrivate}})
		serve(t, seller)

		home.Add(requestFrom(t, buyer, seller.PubKey(), 0))
		eventually(t, func() bool { return len(home.Events(protocol.KindGiftWrap)) == 2 })
		for i, r := range named {
			if allowPrivate && i < maxPeerInboxes {
				eventually(t, func() bool { return len(r.Events()) == 1 })
			} else {
				require.Zero(t, r.Connections())
			}
		}
	}
}
