package sdk

import (
	"fmt"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
	"github.com/souk-market/souk/relay/client/clienttest"
)

// indexing describes an anchored indexer that signs with signer.
func indexing(signer key) behavior {
	return behavior{Info: map[string]any{"self": signer.Public, "supported_nips": []int{85}, "souk": map[string]bool{"anchored": true}}}
}

func ranked(signer key, listing *nostr.Event, rank int, age time.Duration) *nostr.Event {
	return signer.Sign(protocol.Assertion{Provider: listing.PubKey, Rank: rank}.Event(ago(age)))
}

// flood makes brand-new, cheap offers, each under a key of its own.
func flood(count int) (events []*nostr.Event) {
	for i := range count {
		events = append(events, offered(listing(fmt.Sprint("junk", i), 1), 0))
	}
	return events
}

// market has two honest indexers, and a third relay that starts out empty.
type market struct {
	honest                 []*mockRelay
	liar                   *mockRelay
	honestKeys             []key
	liarKey, goodKey       key
	good, newcomer, rotten *nostr.Event
}

func newMarket(t *testing.T) *market {
	m := &market{honestKeys: []key{protocoltest.NewKey(), protocoltest.NewKey()}, liarKey: protocoltest.NewKey(), goodKey: protocoltest.NewKey()}
	m.honest = startRelays(t, indexing(m.honestKeys[0]), indexing(m.honestKeys[1]))
	m.liar = clienttest.Start(t, indexing(m.liarKey))
	m.good = m.goodKey.Sign(listing("good", 50).Event(ago(time.Hour)))
	m.newcomer, m.rotten = offered(listing("newcomer", 50), time.Hour), offered(listing("rotten", 50), time.Hour)
	for i, r := range m.honest {
		r.Add(m.good, m.newcomer, m.rotten, ranked(m.honestKeys[i], m.good, 80, time.Hour), ranked(m.honestKeys[i], m.rotten, 5, time.Hour))
	}
	return m
}

func standings(t *testing.T, c *Client) (lines []string) {
	t.Helper()
	candidates, err := c.Find(t.Context(), Query{Tags: []string{"text"}, Limit: 3})
	require.NoError(t, err)
	for _, candidate := range candidates {
		lines = append(lines, fmt.Sprintf("%s %d %d", candidate.Service, candidate.Rank, candidate.Price.Sats()))
		require.False(t, candidate.Stale)
	}
	return lines
}

func TestOneLyingRelayOfThreeCanNeitherPromoteNorHide(t *testing.T) {
	// A listing that its provider has since replaced, or withdrawn, at the honest relays.
	outdated := func(m *market, update func(protocol.Address) *nostr.Event) {
		provider := protocoltest.NewKey()
		old := provider.Sign(listing("outdated", 1).Event(ago(2 * time.Hour)))
		m.liar.Add(old)
		addToAll(m.honest, provider.Sign(update(protocol.AddressOf(old))))
		for i, r := range m.honest {
			r.Add(ranked(m.honestKeys[i], old, 90, 0))
		}
	}
	withdrawn := func(address protocol.Address) *nostr.Event { return withdrawal(address, ago(time.Hour)) }

	for name, lie := range map[string]func(*market){
		"withholding everything": func(*market) {},
		"going down":             func(m *market) { m.liar.Behave(down) },
		"saying it is no indexer": func(m *market) {
			m.liar.Behave(behavior{})
			m.liar.Add(m.rotten)
		},
		"voting upside down": func(m *market) {
			m.liar.Add(m.rotten, ranked(m.liarKey, m.rotten, 100, 0), ranked(m.liarKey, m.newcomer, 100, 0), ranked(m.liarKey, m.good, 0, 0))
		},
		"voting under many keys": func(m *market) {
			for range 5 {
				m.liar.Add(ranked(protocoltest.NewKey(), m.rotten, 100, 0))
			}
		},
		"forging an honest indexer's vote": func(m *market) {
			forged := ranked(m.liarKey, m.rotten, 100, 0)
			forged.PubKey = m.honestKeys[0].Public
			forged.ID = forged.GetID()
			m.liar.Behave(indexing(m.honestKeys[0]))
			m.liar.Add(forged)
		},
		"replaying an honest indexer's old votes under its key": func(m *market) {
			m.liar.Behave(indexing(m.honestKeys[0]))
			m.liar.Add(ranked(m.honestKeys[0], m.rotten, 100, 2*time.Hour), ranked(m.honestKeys[0], m.good, 0, 2*time.Hour))
		},
		"flooding with offers that it ranks first": func(m *market) {
			for _, junk := range flood(150) {
				m.liar.Add(junk, ranked(m.liarKey, junk, 100, 0))
			}
		},
		"serving an old listing that is cheaper and stale": func(m *market) {
			m.liar.Add(m.goodKey.Sign(listing("good", 1).Event(ago(48 * time.Hour))))
		},
		"serving a listing that has moved to another hashtag": func(m *market) {
			outdated(m, func(protocol.Address) *nostr.Event {
				return protocol.Listing{Service: "outdated", Tags: []string{"image"}, Price: 1}.Event(ago(time.Hour))
			})
		},
		"serving a withdrawn listing": func(m *market) { outdated(m, withdrawn) },
		"burying the withdrawal under an accomplice's": func(m *market) {
			outdated(m, withdrawn)
			accomplice := protocoltest.NewKey()
			decoy := accomplice.Sign(listing("decoy", 1).Event(ago(time.Hour)))
			m.liar.Add(decoy)
			for i := range batchLimit {
				addToAll(m.honest, accomplice.Sign(withdrawal(protocol.AddressOf(decoy), ago(time.Duration(i)*time.Second))))
			}
		},
		"nominating an accomplice with more data than an answer may hold": func(m *market) {
			accomplice := protocoltest.NewKey()
			decoy := accomplice.Sign(listing("decoy", 1).Event(ago(time.Hour)))
			m.liar.Add(decoy)
			addToAll(m.honest, accomplice.Sign(withdrawal(protocol.AddressOf(decoy), ago(0))))
			for i := range 9 {
				bulky := withdrawal(protocol.AddressOf(decoy), ago(time.Duration(i+1)*time.Second))
				bulky.Tags = append(bulky.Tags, make(nostr.Tags, 20_000)...)
				addToAll(m.honest, accomplice.Sign(bulky))
			}
		},
		"withdrawing another's listing": func(m *market) {
			junk := m.liarKey.Sign(listing("junk", 1).Event(ago(0)))
			deletion := withdrawal(protocol.AddressOf(m.good), ago(0))
			deletion.Tags = append(deletion.Tags, nostr.Tag{"a", protocol.AddressOf(junk).String()})
			m.liar.Add(junk, m.liarKey.Sign(deletion))
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMarket(t)
			lie(m)
			c := openOn(t, m.liar, m.honest[0], m.honest[1])
			got := standings(t, c)
			require.Equal(t, []string{"good 80 50", "newcomer 21 50"}, got[:2])
			// Anyone may list, and is then unreviewed: that is all that a relay's own offers get.
			require.Regexp(t, `^(rotten 5 50|junk\d+ 21 1)$`, got[2])

			rotten, err := c.Lookup(t.Context(), protocol.AddressOf(m.rotten))
			require.NoError(t, err)
			require.Equal(t, 5, rotten.Rank)
		})
	}
}

func TestOneLiarOfTwoCannotPromoteEvenWhileTheOtherIsDown(t *testing.T) {
	m, store := newMarket(t), newMemoryStore()
	m.liar.Add(m.good, m.rotten, ranked(m.liarKey, m.good, 90, 0), ranked(m.liarKey, m.rotten, 100, 0))
	options := Options{Relays: urlsOf(m.liar, m.honest[0]), Store: store}
	c := open(t, options)
	require.Equal(t, []string{"good 80 50", "newcomer 21 50", "rotten 5 50"}, standings(t, c))

	m.honest[0].Behave(down)
	require.Equal(t, []string{"good 80 50", "rotten 5 50"}, standings(t, c), "its last votes stand")
	require.Equal(t, []string{"rotten 21 50", "good 21 50"}, standings(t, open(t, options)), "after a restart, it votes unreviewed")
}

func TestUnanchoredIndexerHasNoVote(t *testing.T) {
	m := newMarket(t)
	unanchored := indexing(m.liarKey)
	unanchored.Info["souk"] = map[string]bool{"anchored": false}
	m.liar.Behave(unanchored)
	m.liar.Add(m.good, ranked(m.liarKey, m.good, 1, 0))

	alone, err := openOn(t, m.liar).Lookup(t.Context(), protocol.AddressOf(m.good))
	require.NoError(t, err)
	require.Equal(t, []any{protocol.UnreviewedRank, false}, []any{alone.Rank, alone.Anchored})
	beside, err := openOn(t, m.liar, m.honest[0]).Lookup(t.Context(), protocol.AddressOf(m.good))
	require.NoError(t, err)
	require.Equal(t, []any{80, true}, []any{beside.Rank, beside.Anchored})
}

func TestClusterHasOneVote(t *testing.T) {
	m := newMarket(t)
	nodes := startRelays(t, indexing(m.liarKey), indexing(m.liarKey))
	addToAll(nodes, ranked(m.liarKey, m.rotten, 100, 0))
	rotten, err := openOn(t, nodes[0], nodes[1], m.honest[0]).Lookup(t.Context(), protocol.AddressOf(m.rotten))
	require.NoError(t, err)
	require.Equal(t, 5, rotten.Rank)
}

func TestIndexerKeyIsPinned(t *testing.T) {
	m := newMarket(t)
	options := Options{Relays: urlsOf(m.honest[0]), Store: newMemoryStore()}
	require.True(t, open(t, options).Check(t.Context())[0].Votes)

	m.honest[0].Behave(indexing(m.liarKey))
	m.honest[0].Add(ranked(m.liarKey, m.newcomer, 100, 0))
	c := open(t, options)
	newcomer, err := c.Lookup(t.Context(), protocol.AddressOf(m.newcomer))
	require.NoError(t, err)
	require.Equal(t, []any{protocol.UnreviewedRank, false}, []any{newcomer.Rank, newcomer.Anchored})
	require.True(t, c.Relays()[0].KeyChanged)
}
