package sdk

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
	"github.com/souk-market/souk/relay"
	"github.com/souk-market/souk/relay/client/clienttest"
	"github.com/souk-market/souk/relay/relaytest"
)

// These tests are of relays whose limits are lower than Souk's defaults.

func TestNoVoteIsLostToASmallPage(t *testing.T) {
	signer := protocoltest.NewKey()
	small := indexing(signer)
	small.MaxLimit, small.Info["limitation"] = 10, map[string]int{"max_limit": 10}
	indexer := clienttest.Start(t, small)
	for i := range 20 {
		event := offered(listing(fmt.Sprint(i), 1), time.Duration(i)*time.Second)
		indexer.Add(event, ranked(signer, event, 5, 0))
	}
	candidates, err := openOn(t, indexer).Find(t.Context(), byHashtag)
	require.NoError(t, err)
	require.Len(t, candidates, 20)
	for _, candidate := range candidates {
		require.Equal(t, 5, candidate.Rank)
	}
}

func TestFindPagesWhereAShortAnswerProvesNothing(t *testing.T) {
	searchesOtherKinds := on("REQ", func(c *clienttest.Conn, m clienttest.Message) bool {
		if m.Filters[0].Search != "" {
			c.Send("EOSE", m.ID)
		}
		return m.Filters[0].Search != ""
	})
	searchesOtherKinds.Info = map[string]any{"supported_nips": []int{50}}
	for name, b := range map[string]behavior{"an unstated limit": {MaxLimit: 30}, "another's search": searchesOtherKinds} {
		r, other := clienttest.Start(t, b), protocoltest.NewKey()
		r.Add(offered(listing("cheap", 1), time.Hour))
		for i := range 60 {
			r.Add(other.Sign(listing(fmt.Sprint(i), 100).Event(ago(time.Duration(i) * time.Second))))
		}
		require.Equal(t, []string{"cheap"}, find(t, openOn(t, r), Query{MaxPrice: protocol.Sat}), name)
	}
}

func TestAnnounceWithdrawsAnOfferBehindAPageOfItsOwn(t *testing.T) {
	r, provider := clienttest.Start(t, behavior{MaxLimit: 25}), protocoltest.NewKey()
	gone := provider.Sign(listing("gone", 1).Event(ago(time.Hour)))
	r.Add(gone)
	var kept []protocol.Listing
	for i := range 30 {
		kept = append(kept, listing(fmt.Sprint(i), 1))
		r.Add(provider.Sign(kept[i].Event(ago(time.Minute))))
	}
	announce(t, open(t, Options{SecretKey: provider.Secret, Relays: urlsOf(r)}), kept...)
	require.Len(t, r.Events(protocol.KindDeletion), 1)
	require.Equal(t, protocol.AddressOf(gone).String(), r.Events(protocol.KindDeletion)[0].Tags.Find("a")[1])
}

func TestARelayThatTakesOnlySmallMessages(t *testing.T) {
	server := relaytest.Start(t, func(o *relay.Options) { o.Config.Limits.MessageSize = 16 << 10 })
	c := open(t, Options{Relays: []string{server.URL}})
	_, err := c.Publish(t.Context(), &nostr.Event{Kind: protocol.KindReview, Content: strings.Repeat("x", 16<<10)})
	require.ErrorIs(t, err, ErrRefused)

	for i := range 50 {
		provider, nameless := protocoltest.NewKey(), listing(strings.Repeat("x", 50), 1)
		nameless.Name = ""
		require.NoError(t, errors.Join(server.Relay.Add(t.Context(), provider.Sign(nameless.Event(ago(0))), provider.Sign(shop.Event(ago(0))))...), i)
	}
	candidates, err := c.Find(t.Context(), Query{Limit: 50})
	require.NoError(t, err)
	require.Len(t, candidates, 50)
	require.Equal(t, shop.Name, candidates[49].Name, "the second round was answered")
}

func TestAnEventThatARelayHangsUpOnDoesNotBlockTheOutbox(t *testing.T) {
	r := clienttest.Start(t, down)
	c := openOn(t, r)
	for date, content := range []string{"too long", "short"} {
		_, err := c.Publish(t.Context(), &nostr.Event{Kind: protocol.KindReview, CreatedAt: nostr.Timestamp(date + 1), Content: content})
		require.NoError(t, err)
	}
	r.Behave(on("EVENT", func(c *clienttest.Conn, m clienttest.Message) bool {
		if m.Event.Content == "too long" {
			c.Drop()
		}
		return m.Event.Content == "too long"
	}))
	eventually(t, func() bool { return len(r.Events()) == 1 })
}

func TestAnIndexerIsAskedForItsVotesEvenIfTheFirstDialFails(t *testing.T) {
	signer := protocoltest.NewKey()
	r := clienttest.Start(t, indexing(signer))
	c := openOn(t, r)
	c.Check(t.Context())
	r.Behave(down)
	eventually(t, func() bool { return !c.Relays()[0].Connected })
	require.Equal(t, signer.Public, c.indexers[c.pool.Relays()[0]].refresh(t.Context()))
}

// on intercepts the messages with label.
func on(label string, intercept func(*clienttest.Conn, clienttest.Message) bool) behavior {
	return behavior{Intercept: func(c *clienttest.Conn, m clienttest.Message) bool { return m.Label == label && intercept(c, m) }}
}
