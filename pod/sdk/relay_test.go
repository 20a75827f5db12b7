package sdk

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay"
	"github.com/souk-market/souk/relay/relaytest"
)

func rateLimited(options *relay.Options) { options.Config.RateLimits.Disabled = false }

// FR-6.1.3, FR-6.3.1, FR-6.4.1 and NFR-6, on Souk's own relay.
func TestMarketGoesOnThroughOutagesOfRealRelays(t *testing.T) {
	first, second := relaytest.Start(t, rateLimited), relaytest.Start(t, rateLimited)
	options := Options{Relays: []string{first.URL, second.URL}}
	seller, buyer := open(t, options), open(t, options)
	requests := serve(t, seller)
	purchase := func(service string) {
		t.Helper()
		require.Equal(t, []string{service}, find(t, buyer, byHashtag))
		buyer.Forget(seller.PubKey())
		resolve(t, buyer, seller.PubKey())
	}
	require.NoError(t, announce(t, seller, listing("upper", 50)).Err())
	purchase("upper")

	first.Stop()
	require.Equal(t, 1, announce(t, seller, listing("lower", 50)).Accepted())
	purchase("lower")

	first.Restart()
	eventually(t, func() bool { return seller.Relays()[0].Waiting == 0 && buyer.Relays()[0].Connected })
	second.Stop()
	purchase("lower")
	require.Len(t, requests.asked(), 3)
}

// FR-6.1.3: a listing can be updated, withdrawn and brought back, also within one second and across restarts.
func TestEachAnnouncementReplacesTheLast(t *testing.T) {
	server := relaytest.Start(t)
	options := Options{SecretKey: NewSecretKey(), Relays: []string{server.URL}}
	buyer := open(t, Options{Relays: options.Relays})
	for _, listings := range [][]protocol.Listing{
		{listing("shop", 1), listing("shop-two", 1)},
		{listing("shop", 2), listing("shop-two", 1)},
		{listing("shop-two", 3)},
		{},
		{listing("shop", 1)},
	} {
		seller := open(t, options)
		require.NoError(t, announce(t, seller, listings...).Err())
		seller.Close()

		candidates, err := buyer.Find(t.Context(), byHashtag)
		require.NoError(t, err)
		var found []protocol.Listing
		for _, candidate := range candidates {
			found = append(found, candidate.Listing)
		}
		require.ElementsMatch(t, listings, found)
	}
}
