package indexer_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/indexer"
	"github.com/souk-market/souk/indexer/indexertest"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
	"github.com/souk-market/souk/relay"
)

type (
	key    = protocoltest.Key
	result = indexer.Result
)

var newKey = protocoltest.NewKey

// market is a relay with one anchor, and a clock that can be put forward.
type market struct {
	*indexertest.Server
	t      *testing.T
	anchor key
	ahead  atomic.Int64
}

func open(t *testing.T, configure ...func(*relay.Options)) *market {
	t.Parallel()
	m := &market{t: t, anchor: newKey()}
	m.Server = indexertest.Start(t, indexer.Config{Anchors: []string{protocol.Npub(m.anchor.Public)}},
		append(configure, func(o *relay.Options) { o.Now = m.now })...)
	return m
}

func (m *market) now() time.Time { return time.Now().Add(time.Duration(m.ahead.Load())) }

func ago(d time.Duration) time.Time { return time.Now().Add(-d) }

func listing(name string, sats protocol.Msat, tags ...string) protocol.Listing {
	return protocol.Listing{Service: strings.ToLower(name), Name: name, Tags: tags, Price: sats * protocol.Sat}
}

// seller returns a new provider with one offer.
func (m *market) seller(name string) key {
	provider := newKey()
	m.Add(provider.Sign(listing(name, 50, "text").Event(ago(time.Minute))))
	return provider
}

func sale(provider, buyer key) protocoltest.Sale {
	return protocoltest.NewSale(provider, buyer, "job", indexertest.Network, 50*protocol.Sat, ago(time.Minute))
}

// rewritten is another review of the same sale, dated later.
func rewritten(s protocoltest.Sale, rating float64, later nostr.Timestamp) *nostr.Event {
	event := s.Review(rating, "")
	event.CreatedAt += later
	return s.Buyer.Sign(event)
}

func deletion(author key, tag, value string) *nostr.Event {
	return author.Sign(&nostr.Event{Kind: protocol.KindDeletion, CreatedAt: nostr.Now(), Tags: nostr.Tags{{tag, value}}})
}

// settle returns once the catalogue reflects everything added before, by following one more review and listing through.
func (m *market) settle() {
	m.t.Helper()
	marker := newKey()
	offer, review := marker.Sign(listing("Marker", 1, "marker").Event(m.now())), sale(marker, newKey())
	published := review.Review(1, "")
	m.Add(offer, published)
	m.Await("the marker", func() bool {
		found := m.find("tag=marker").Results
		return len(found) == 1 && found[0].VerifiedReviews == 1
	})
	m.Add(deletion(marker, "e", offer.ID), deletion(review.Buyer, "e", published.ID))
	m.Await("the marker to go", func() bool {
		status, _ := m.Get("/v1/providers/" + marker.Public)
		return status == 404
	})
}

func (m *market) find(query string) indexer.Page {
	m.t.Helper()
	return indexertest.GetJSON[indexer.Page](m.Server, "/v1/providers?"+query)
}

func (m *market) names(query string) []string {
	m.t.Helper()
	return namesOf(m.find(query))
}

func namesOf(page indexer.Page) (names []string) {
	for _, result := range page.Results {
		names = append(names, result.Name)
	}
	return names
}

func (m *market) explain(provider key) indexer.Provider {
	m.t.Helper()
	return indexertest.GetJSON[indexer.Provider](m.Server, "/v1/providers/"+provider.Public)
}

// requireRank checks the API and the signed assertion, and how they compare with an unreviewed provider's rank.
func (m *market) requireRank(provider key, compare func(require.TestingT, any, any, ...any), reviews int) {
	m.t.Helper()
	m.settle()
	explained := m.explain(provider)
	require.Equal(m.t, reviews, explained.VerifiedReviews)
	compare(m.t, explained.Rank, protocol.UnreviewedRank)
	m.Await("the assertion", func() bool {
		rank, signed := m.Assertions()[provider.Public]
		return rank == m.explain(provider).Rank || (!signed && reviews == 0)
	})
}
