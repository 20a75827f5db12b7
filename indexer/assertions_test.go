package indexer_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/internal/netguard"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/client"
	"github.com/souk-market/souk/relay/relaytest"
)

func (m *market) assertionOf(provider key) *nostr.Event {
	m.t.Helper()
	found := relaytest.Dial(m.t, m.URL).Query(nostr.Filter{Kinds: []int{protocol.KindAssertion}, Tags: nostr.TagMap{"d": {provider.Public}}})
	require.Len(m.t, found, 1)
	return found[0]
}

// saysAnchored reads the NIP-11 document as a pod does.
func (m *market) saysAnchored() bool {
	m.t.Helper()
	relay, err := client.New(m.URL, client.Options{Dialer: netguard.Dialer{AllowPrivate: true}})
	require.NoError(m.t, err)
	defer relay.Close()
	info, err := relay.Info(m.t.Context())
	require.NoError(m.t, err)
	require.Equal(m.t, m.Key.Public, info.Self)
	require.True(m.t, info.Supports(50) && info.Supports(85))
	var document struct{ Souk struct{ Anchored *bool } }
	require.NoError(m.t, json.Unmarshal(info.Raw, &document))
	return *document.Souk.Anchored
}

func TestAnAssertionIsReissuedOnlyWhenItsRankChanges(t *testing.T) {
	m := open(t)
	// Only an anchor's review moves this rank, and without one no passing hour can.
	steady, moving := m.seller("Steady"), m.seller("Moving")
	m.Add(sale(steady, newKey()).Review(1, ""))
	m.requireRank(steady, require.Equal, 1)
	first := m.assertionOf(steady)
	require.Equal(t, m.Key.Public, first.PubKey)
	require.NoError(t, protocol.CheckEvent(first))

	m.Add(sale(steady, newKey()).Review(1, ""))
	m.Restart()
	m.Add(sale(moving, m.anchor).Review(1, ""))
	m.requireRank(moving, require.Greater, 1)
	require.Equal(t, first.ID, m.assertionOf(steady).ID)
}

func TestAssertionsFollowQuickChanges(t *testing.T) {
	m := open(t)
	provider := m.seller("Seller")
	paid := sale(provider, m.anchor)
	for i := range 6 {
		m.Add(rewritten(paid, float64(i%2), nostr.Timestamp(i)))
		m.Await("the new rank", func() bool {
			rank, signed := m.Assertions()[provider.Public]
			return signed && (rank > protocol.UnreviewedRank) == (i%2 == 1)
		})
	}
	require.WithinDuration(t, time.Now(), m.assertionOf(provider).CreatedAt.Time(), time.Minute)
}

func TestAnUnanchoredIndexerSignsNothingAndWithdrawsWhatItSigned(t *testing.T) {
	m := open(t)
	provider := m.seller("Seller")
	m.Add(sale(provider, m.anchor).Review(1, ""))
	m.requireRank(provider, require.Greater, 1)
	require.True(t, m.saysAnchored())
	require.True(t, m.find("").Anchored)

	anchors := m.Config.Anchors
	m.Config.Anchors = nil
	m.Restart()
	m.Await("the withdrawal", func() bool { return len(m.Assertions()) == 0 })
	require.False(t, m.saysAnchored())
	require.False(t, m.find("").Anchored)
	require.False(t, m.explain(provider).Anchored)

	m.Add(sale(m.seller("Another"), m.anchor).Review(1, ""))
	require.True(t, m.find("viewer="+m.anchor.Public).Anchored)
	m.settle()
	require.Empty(t, m.Assertions(), "neither an unanchored ranking nor a viewer's is signed")

	m.Config.Anchors = anchors
	m.Restart()
	m.requireRank(provider, require.Greater, 1)
}

func TestAnotherAnchorCorrectsTheAssertions(t *testing.T) {
	m := open(t)
	provider, critic := m.seller("Seller"), newKey()
	m.Add(sale(provider, m.anchor).Review(1, ""), sale(provider, critic).Review(0, ""))
	m.requireRank(provider, require.Greater, 2)

	m.Config.Anchors = []string{critic.Public}
	m.Restart()
	m.requireRank(provider, require.Less, 2)
}
