package sdk

import (
	"slices"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	souk "github.com/souk-market/souk/indexer"
	"github.com/souk-market/souk/indexer/indexertest"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
	"github.com/souk-market/souk/relay/client/clienttest"
)

// reviewedMarket is an older offer that anchor liked, under a flood of newer ones.
func reviewedMarket(anchor key) (liked *nostr.Event, events []*nostr.Event) {
	provider := protocoltest.NewKey()
	offer := listing("liked", 50)
	offer.About = "GPT-4 en français"
	liked = provider.Sign(offer.Event(ago(time.Hour)))
	review := protocoltest.NewSale(provider, anchor, "liked", indexertest.Network, offer.Price, ago(time.Hour)).Review(1, "")
	return liked, append(flood(120), liked, review)
}

// awaitRank returns the rank that a real indexer signs for the author of listing.
func awaitRank(server *indexertest.Server, listing *nostr.Event) (rank int) {
	server.Await("an assertion", func() bool {
		rank = server.Assertions()[listing.PubKey]
		return rank > protocol.UnreviewedRank
	})
	return rank
}

func TestRealIndexersOutvoteALiarAndRankPastAFlood(t *testing.T) {
	anchor, liarKey := protocoltest.NewKey(), protocoltest.NewKey()
	liked, events := reviewedMarket(anchor)
	liar := clienttest.Start(t, indexing(liarKey))
	liar.Add(ranked(liarKey, liked, 0, 0))
	for _, junk := range flood(30) {
		liar.Add(junk, ranked(liarKey, junk, 100, 0))
	}
	options, rank := Options{Relays: []string{liar.URL}}, 0
	for range 2 {
		server := indexertest.Start(t, souk.Config{Anchors: []string{anchor.Public}})
		server.Add(events...)
		server.AwaitMarket(121, 1)
		rank, options.Relays = awaitRank(server, liked), append(options.Relays, server.URL)
	}

	c := open(t, options)
	candidates, err := c.Find(t.Context(), byHashtag)
	require.NoError(t, err)
	require.Equal(t, []any{"liked", rank, true}, []any{candidates[0].Service, candidates[0].Rank, candidates[0].Anchored})
	require.False(t, slices.ContainsFunc(candidates[1:], func(c Candidate) bool { return c.Rank != protocol.UnreviewedRank }))

	require.Equal(t, []string{"liked"}, find(t, c, Query{Text: "gpt4 FRANCAIS", MaxPrice: 50 * protocol.Sat}))
	require.NotContains(t, find(t, c, Query{MaxPrice: 50*protocol.Sat - 1}), "liked")
}

func TestRealIndexerVotesOnceItsOperatorAnchorsIt(t *testing.T) {
	anchor := protocoltest.NewKey()
	liked, events := reviewedMarket(anchor)
	server := indexertest.Start(t, souk.Config{})
	server.Add(events...)
	c := open(t, Options{Relays: []string{server.URL}})
	before, err := c.Lookup(t.Context(), protocol.AddressOf(liked))
	require.NoError(t, err)
	require.False(t, before.Anchored)

	server.Config.Anchors = []string{anchor.Public}
	server.Restart()
	rank := awaitRank(server, liked)
	eventually(t, func() bool { return c.Check(t.Context())[0].Votes })
	c.Forget(liked.PubKey)
	after, err := c.Lookup(t.Context(), protocol.AddressOf(liked))
	require.NoError(t, err)
	require.Equal(t, []any{rank, true}, []any{after.Rank, after.Anchored})
}

// BenchmarkFirstContact times what a first purchase adds to a payment, on three indexers with 10,000 offers.
func BenchmarkFirstContact(b *testing.B) {
	var options Options
	offers, anchors := flood(10_000), []string{protocoltest.NewKey().Public}
	for range 3 {
		server := indexertest.Start(b, souk.Config{Anchors: anchors})
		server.Add(offers...)
		server.AwaitMarket(len(offers), 0)
		options.Relays = append(options.Relays, server.URL)
	}
	seller := open(b, options)
	announce(b, seller, listing("upper", 50))
	serve(b, seller)

	b.Run("find", func(b *testing.B) {
		buyer := open(b, options)
		for b.Loop() {
			require.Len(b, find(b, buyer, byHashtag), defaultLimit)
		}
	})
	b.Run("connect, find and resolve", func(b *testing.B) {
		for b.Loop() {
			buyer := open(b, options)
			find(b, buyer, byHashtag)
			resolve(b, buyer, seller.PubKey())
			buyer.Close()
		}
	})
}
