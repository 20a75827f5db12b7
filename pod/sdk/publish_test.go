package sdk

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/client/clienttest"
)

var shop = protocol.Profile{Name: "shop"}

// refusing refuses each event for which reason returns some text.
func refusing(reason func(*nostr.Event) string) behavior {
	return behavior{Intercept: func(c *clienttest.Conn, m clienttest.Message) bool {
		if m.Label != "EVENT" {
			return false
		}
		text := reason(m.Event)
		if text != "" {
			c.Send("OK", m.Event.ID, false, text)
		}
		return text != ""
	}}
}

func outboxOf(t *testing.T, store Store) map[string][]byte {
	entries, err := store.ListOutbox(t.Context())
	require.NoError(t, err)
	return entries
}

func announce(t testing.TB, c *Client, listings ...protocol.Listing) Delivery {
	t.Helper()
	delivery, err := c.Announce(t.Context(), shop, listings)
	require.NoError(t, err)
	return delivery
}

// FR-6.1.2, FR-6.1.3 and NFR-6.
func TestAnnouncePublishesProfileListingAndInboxToEveryRelay(t *testing.T) {
	relays := startRelays(t, behavior{}, behavior{})
	c := openOn(t, relays...)
	require.Equal(t, 2, announce(t, c, listing("upper", 50)).Accepted())
	for _, r := range relays {
		require.Len(t, r.Events(), 3)
		require.Equal(t, shop, protocol.ParseProfile(r.Events(0)[0]))
		require.Equal(t, urlsOf(relays...), protocol.ParseInbox(r.Events(10050)[0]))
		offer, err := protocol.ParseOffer(r.Events(31990)[0])
		require.NoError(t, err)
		require.Equal(t, []any{listing("upper", 50), c.PubKey()}, []any{offer.Listing, offer.Provider})
	}
}

func TestAnnounceLeavesOtherSoftwaresListingsAlone(t *testing.T) {
	relay := clienttest.Start(t, behavior{})
	c := openOn(t, relay)
	_, err := c.Publish(t.Context(), &nostr.Event{Kind: protocol.KindListing, Tags: nostr.Tags{{"d", "my-app"}, {"t", "video"}}})
	require.NoError(t, err)
	announce(t, c)
	require.Empty(t, relay.Events(protocol.KindDeletion))
}

func TestAnnounceTellsTheProviderWhyAListingIsNoOffer(t *testing.T) {
	relay := clienttest.Start(t, behavior{})
	c := openOn(t, relay)
	for want, listings := range map[string][]protocol.Listing{
		"no price":     {listing("a", 0)},
		"no hashtag":   {{Service: "a", Price: 1}},
		"of its own":   {listing("a", 1), listing("a", 2)},
		"above 64 KiB": {{Service: "a", About: strings.Repeat("x", maxEventSize)}},
		"is not JSON":  {{Service: "a", Price: 1, Tags: []string{"t"}, InputSchema: []byte("{")}},
	} {
		_, err := c.Announce(t.Context(), shop, listings)
		require.ErrorContains(t, err, want)
	}
	require.Empty(t, relay.Events())
}

func TestOutboxRetriesUntilEachRelayTakesOrFinallyRefuses(t *testing.T) {
	var tries atomic.Int32
	relays := startRelays(t, behavior{}, down,
		refusing(func(*nostr.Event) string { return "blocked: no" }),
		refusing(func(*nostr.Event) string {
			if tries.Add(1) < 3 {
				return "rate-limited: wait"
			}
			return ""
		}))
	store := newMemoryStore()
	c := open(t, Options{Relays: urlsOf(relays...), Store: store})
	event := &nostr.Event{Kind: protocol.KindReview, Content: "good"}
	delivery, err := c.Publish(t.Context(), event)
	require.NoError(t, err)
	require.NoError(t, protocol.CheckEvent(event))
	require.Equal(t, 1, delivery.Accepted())
	require.Equal(t, []bool{false, true, false, true}, []bool{delivery[0].Pending, delivery[1].Pending, delivery[2].Pending, delivery[3].Pending})
	require.Len(t, outboxOf(t, store), 1)

	event.Content = "changed by the caller afterwards"
	relays[1].Behave(behavior{})
	eventually(t, func() bool { return len(outboxOf(t, store)) == 0 })
	require.Equal(t, "good", relays[1].Events()[0].Content)
	require.Len(t, relays[3].Events(), 1)
	require.Len(t, relays[2].Received("EVENT"), 1)
}

func TestOutboxSurvivesARestartAndKeepsOnlyTheLatestVersions(t *testing.T) {
	relays := startRelays(t, behavior{}, down)
	options := Options{SecretKey: NewSecretKey(), Relays: urlsOf(relays...), Store: newMemoryStore()}
	c := open(t, options)
	for price := range protocol.Msat(4) {
		announce(t, c, listing("upper", price+1))
	}
	c.Close()
	require.Len(t, outboxOf(t, options.Store), 3)

	relays[1].Behave(behavior{})
	open(t, options)
	eventually(t, func() bool { return len(outboxOf(t, options.Store)) == 0 })
	require.Len(t, relays[1].Events(), 3)
	require.Equal(t, "4", relays[1].Events(protocol.KindListing)[0].Tags.Find("price")[1])
	require.Len(t, relays[0].Events(), 4*3, "nothing is sent twice")
}

func TestOutboxReadsItsFirstFormatAndKeepsWhatItCannotRead(t *testing.T) {
	relay, store := clienttest.Start(t, behavior{}), newMemoryStore()
	event := offered(listing("upper", 1), 0)
	store.outbox[event.ID] = []byte(`{"version":1,"event":` + event.String() + `,"done":["wss://removed.example"]}`)
	store.outbox["later"] = []byte(`{"version":2}`)
	open(t, Options{Relays: urlsOf(relay), Store: store})
	eventually(t, func() bool { return len(outboxOf(t, store)) == 1 })
	require.Contains(t, outboxOf(t, store), "later")
	require.Equal(t, []*nostr.Event{event}, relay.Events())
}

func TestOneTroubledEventDoesNotBlockTheOutbox(t *testing.T) {
	relay := clienttest.Start(t, down)
	c := openOn(t, relay)
	for date, content := range []string{"error: always", ""} {
		_, err := c.Publish(t.Context(), &nostr.Event{Kind: protocol.KindReview, CreatedAt: nostr.Timestamp(date + 1), Content: content})
		require.NoError(t, err)
	}
	relay.Behave(refusing(func(event *nostr.Event) string { return event.Content }))
	eventually(t, func() bool { return len(relay.Events()) == 1 })
}

type fullStore struct{ Store }

func (fullStore) PutOutbox(context.Context, string, []byte) error { return errors.New("disk full") }

func TestPublishFailsWhenTheEventWillNeverGoOut(t *testing.T) {
	relay := clienttest.Start(t, refusing(func(*nostr.Event) string { return "blocked: members only" }))
	_, err := open(t, Options{Relays: urlsOf(relay), Store: fullStore{newMemoryStore()}}).Publish(t.Context(), &nostr.Event{})
	require.ErrorContains(t, err, "disk full")

	c := openOn(t, relay)
	altered := offered(listing("upper", 1), 0)
	altered.Content = "altered"
	_, err = c.Publish(t.Context(), altered)
	require.ErrorIs(t, err, protocol.ErrWrongID)
	require.Empty(t, relay.Received("EVENT"))

	_, err = c.Announce(t.Context(), shop, nil)
	require.ErrorIs(t, err, ErrRefused)
	require.ErrorContains(t, err, "members only")

	c.Close()
	_, err = c.Publish(t.Context(), &nostr.Event{})
	require.ErrorIs(t, err, ErrClosed)
}

func TestARelayThatKeepsAWithdrawnOfferGetsTheSameWithdrawalAgain(t *testing.T) {
	relay := clienttest.Start(t, behavior{})
	c := openOn(t, relay)
	announce(t, c, listing("upper", 1))
	announce(t, c)
	announce(t, c)
	withdrawals := relay.Events(protocol.KindDeletion)
	require.Len(t, withdrawals, 2)
	require.Equal(t, withdrawals[0].ID, withdrawals[1].ID)

	announce(t, c, listing("upper", 2))
	announce(t, c)
	require.Empty(t, find(t, c, byHashtag), "an offer that came back needs a later one")
}
