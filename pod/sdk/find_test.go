package sdk

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
	"github.com/souk-market/souk/relay/client/clienttest"
)

var byHashtag = Query{Tags: []string{"text"}}

// offered signs a listing under a new key.
func offered(l protocol.Listing, age time.Duration) *nostr.Event {
	return protocoltest.NewKey().Sign(l.Event(ago(age)))
}

func find(t testing.TB, c *Client, query Query) (services []string) {
	t.Helper()
	candidates, err := c.Find(t.Context(), query)
	require.NoError(t, err)
	for _, candidate := range candidates {
		services = append(services, candidate.Service)
	}
	return services
}

// FR-6.3.1 and FR-6.3.2, against a relay with neither search nor ranks.
func TestFindFiltersByHashtagTextAndPrice(t *testing.T) {
	relay := clienttest.Start(t, behavior{})
	french := protocol.Listing{Service: "french", Name: "Translator", About: "Into FRANÇAIS", Tags: []string{"text"}, Price: 50 * protocol.Sat}
	event := offered(french, time.Minute)
	relay.Add(event, offered(listing("dear", 51), 2*time.Minute),
		offered(protocol.Listing{Service: "draw", Tags: []string{"image"}, Price: 1}, 3*time.Minute))
	c := openOn(t, relay)

	require.Equal(t, []string{"french", "dear"}, find(t, c, Query{Tags: []string{" #Text"}}))
	require.Equal(t, []string{"french", "dear", "draw"}, find(t, c, Query{Tags: []string{"text", "image"}}))
	require.Equal(t, []string{"french", "draw"}, find(t, c, Query{MaxPrice: 50 * protocol.Sat}))
	require.Equal(t, []string{"french"}, find(t, c, Query{Limit: 1}))
	require.Empty(t, find(t, c, Query{Tags: []string{"audio"}}))

	candidates, err := c.Find(t.Context(), Query{Text: "francais, translat"})
	require.NoError(t, err)
	offer := protocol.Offer{Listing: french, Provider: event.PubKey, PublishedAt: event.CreatedAt.Time()}
	require.Equal(t, []Candidate{{Offer: offer, Rank: protocol.UnreviewedRank}}, candidates)
}

func TestFindRefusesQueriesPastItsLimits(t *testing.T) {
	c := openOn(t, clienttest.Start(t, behavior{}))
	for _, query := range []Query{{Limit: 101}, {Limit: -1}, {MaxPrice: -1}, {Text: strings.Repeat("a ", 33)}, {Text: "?!"}, {Tags: make([]string, 21)}} {
		_, err := c.Find(t.Context(), query)
		require.Error(t, err)
	}
}

// NFR-6: one relay never sends EOSE, one answers at once with nothing, one is
// down, and one has the listing.
func TestFindDoesNotDependOnAnyOneRelay(t *testing.T) {
	relays := startRelays(t, clienttest.Silent, behavior{}, down, behavior{})
	relays[3].Add(offered(listing("upper", 50), 0))
	c := open(t, Options{Relays: urlsOf(relays...), Timeout: 2 * time.Second})
	require.Equal(t, []string{"upper"}, find(t, c, byHashtag))
	require.True(t, c.Relays()[0].Lagging)
}

func TestFindKeepsTheCallersDeadlineAndUsesAnAnswerWithoutEOSE(t *testing.T) {
	event := offered(listing("upper", 50), 0)
	relay := clienttest.Start(t, behavior{Intercept: func(c *clienttest.Conn, m clienttest.Message) bool {
		c.Send("EVENT", m.ID, event)
		return true
	}})
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
	defer cancel()
	candidates, err := openOn(t, relay).Find(ctx, byHashtag)
	require.NoError(t, err)
	require.Len(t, candidates, 1)
}

func TestNoAnswerIsNotAnEmptyMarket(t *testing.T) {
	relay := clienttest.Start(t, down)
	c := openOn(t, relay)
	_, err := c.Find(t.Context(), byHashtag)
	require.ErrorIs(t, err, ErrNoRelay)
	require.ErrorContains(t, err, relay.URL)
	_, err = c.Lookup(t.Context(), protocol.Address{Provider: c.PubKey(), Service: "x"})
	require.ErrorIs(t, err, ErrNoRelay)
}

func TestStaleOfferIsMarkedAndComesAfterLiveOnes(t *testing.T) {
	signer := protocoltest.NewKey()
	relay := clienttest.Start(t, indexing(signer))
	gone := offered(listing("gone", 1), 25*time.Hour)
	relay.Add(gone, ranked(signer, gone, 99, 0), offered(listing("live", 1), 23*time.Hour))

	candidates, err := openOn(t, relay).Find(t.Context(), byHashtag)
	require.NoError(t, err)
	require.Equal(t, []any{"live", false, "gone", true, 99},
		[]any{candidates[0].Service, candidates[0].Stale, candidates[1].Service, candidates[1].Stale, candidates[1].Rank})
}

func TestOnlyMatchIsFoundBehindPagesOfOtherListings(t *testing.T) {
	relay := clienttest.Start(t, behavior{MaxLimit: 60})
	relay.Add(offered(listing("cheap", 1), time.Hour))
	other := protocoltest.NewKey()
	for i := range 200 {
		event := listing(fmt.Sprint(i), 100).Event(ago(time.Duration(i) * time.Second))
		if i%2 == 0 {
			event.Tags = event.Tags[:2] // an ordinary app: hashtags and no price
		}
		relay.Add(other.Sign(event))
	}
	require.Equal(t, []string{"cheap"}, find(t, openOn(t, relay), Query{Tags: []string{"text"}, MaxPrice: protocol.Sat}))
}

func TestFindAsksForRankOrderWhereItIsSupported(t *testing.T) {
	signer := protocoltest.NewKey()
	good := offered(listing("good", 1), time.Hour)
	searching := indexing(signer)
	searching.Info["supported_nips"] = []int{50, 85}
	searching.Intercept = func(c *clienttest.Conn, m clienttest.Message) bool {
		if m.Label != "REQ" || m.Filters[0].Search != "sort:rank text max_price:2" {
			return false
		}
		c.Send("EVENT", m.ID, good)
		c.Send("EOSE", m.ID)
		return true
	}
	relays := startRelays(t, searching, behavior{})
	addToAll(relays, good, ranked(signer, good, 80, 0))
	addToAll(relays, flood(60)...)

	found := find(t, openOn(t, relays...), Query{Text: "TEXT:", MaxPrice: 1500, Limit: 5})
	require.Len(t, found, 5)
	require.Equal(t, "good", found[0])
	for _, request := range relays[1].Received("REQ") {
		require.Empty(t, request.Filters[0].Search)
	}
}

func TestLookupSaysWhyAListingCannotBeBought(t *testing.T) {
	relay := clienttest.Start(t, behavior{})
	event := offered(protocol.Listing{Service: "free"}, 0)
	relay.Add(event)
	_, err := openOn(t, relay).Lookup(t.Context(), protocol.AddressOf(event))
	for _, reason := range []error{ErrNotFound, protocol.ErrNoPrice, protocol.ErrNoHashtag} {
		require.ErrorIs(t, err, reason)
	}
}

func TestExpiredAndFutureDatedListingsAreNoOffers(t *testing.T) {
	relay := clienttest.Start(t, behavior{})
	expired := listing("expired", 1).Event(ago(time.Hour))
	expired.Tags = append(expired.Tags, nostr.Tag{"expiration", fmt.Sprint(ago(time.Minute).Unix())})
	relay.Add(protocoltest.NewKey().Sign(expired), offered(listing("future", 1), -time.Hour), offered(listing("fast clock", 1), -time.Minute))
	require.Equal(t, []string{"fast clock"}, find(t, openOn(t, relay), byHashtag))
}

func TestNamelessListingTakesItsProvidersName(t *testing.T) {
	relay, provider := clienttest.Start(t, behavior{}), protocoltest.NewKey()
	event := listing("upper", 1).Event(ago(0))
	event.Content = ""
	relay.Add(provider.Sign(event), provider.Sign(protocol.Profile{Name: "Shouty"}.Event(ago(0))))
	candidate, err := openOn(t, relay).Lookup(t.Context(), protocol.AddressOf(event))
	require.NoError(t, err)
	require.Equal(t, "Shouty", candidate.Name)
}

func TestLookupIsCachedBrieflyAndUntilForget(t *testing.T) {
	relay, provider, clock := clienttest.Start(t, behavior{}), protocoltest.NewKey(), new(clock)
	c := open(t, Options{Relays: urlsOf(relay), Now: clock.now})
	priceAfterListingAt := func(sats protocol.Msat) protocol.Msat {
		relay.Add(provider.Sign(listing("upper", sats).Event(ago(time.Hour - time.Duration(sats)*time.Minute))))
		candidate, err := c.Lookup(t.Context(), protocol.Address{Provider: provider.Public, Service: "upper"})
		require.NoError(t, err)
		return candidate.Price / protocol.Sat
	}
	require.EqualValues(t, 1, priceAfterListingAt(1))
	require.EqualValues(t, 1, priceAfterListingAt(2))
	c.Forget(provider.Public)
	require.EqualValues(t, 3, priceAfterListingAt(3))
	clock.move(offerLifetime)
	require.EqualValues(t, 4, priceAfterListingAt(4))
}

func TestAWithdrawalNamesItsListingToTheLetter(t *testing.T) {
	relay, provider := clienttest.Start(t, behavior{}), protocoltest.NewKey()
	kept, withdrawn := provider.Sign(listing("upper", 1).Event(ago(time.Hour))), provider.Sign(listing("upper ", 1).Event(ago(time.Hour)))
	relay.Add(kept, withdrawn, provider.Sign(withdrawal(protocol.AddressOf(withdrawn), ago(0))))
	require.Equal(t, []string{"upper"}, find(t, openOn(t, relay), byHashtag))
}
