package relay_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay"
	"github.com/souk-market/souk/relay/relaytest"
)

func TestAGiftWrapReachesOnlyItsRecipient(t *testing.T) {
	server, sender := start(t)
	stored := event(carol, protocol.KindGiftWrap, past, tag{"p", alice.Public}, tag{"t", "x"})
	live := event(carol, protocol.KindGiftWrap, past+1, tag{"p", alice.Public}, tag{"t", "x"})
	sender.Publish(stored)
	routes := []any{
		everything,
		filter{IDs: ids(stored, live)},
		filter{Authors: []string{carol.Public}},
		tagged("p", alice.Public),
		tagged("t", "x"),
	}

	anonymous, stranger, author, recipient := relaytest.Dial(t, server.URL), relaytest.Dial(t, server.URL), relaytest.Dial(t, server.URL), relaytest.Dial(t, server.URL)
	stranger.Authenticate(bob)
	author.Authenticate(carol)
	recipient.Authenticate(alice)
	others := []*relaytest.Client{anonymous, stranger, author}
	for _, route := range routes {
		for _, c := range others {
			require.Empty(t, c.Query(route))
			require.Zero(t, count(t, c, route))
			require.Zero(t, count(t, c, kinds(0), route))
			require.Empty(t, reconcile(t, c, route, nil))
		}
		require.Equal(t, ids(stored), ids(recipient.Query(route)...))
		require.Equal(t, 1, count(t, recipient, route))
		require.Equal(t, ids(stored), reconcile(t, recipient, route, nil))
	}

	for _, c := range append(others, recipient) {
		c.Subscribe("live", append(routes, filter{LimitZero: true})...)
	}
	stranger.Subscribe("wraps", filter{Kinds: []int{protocol.KindGiftWrap}, LimitZero: true})
	sender.Publish(live)
	require.Equal(t, live.ID, recipient.Event(recipient.Read()).ID)
	for _, c := range append(others, recipient) {
		requireQuiet(t, c)
	}
}

func TestAskingForGiftWrapsSaysWhatIsMissing(t *testing.T) {
	_, c := start(t)
	inbox := json.RawMessage(`{"kinds":[1059],"#p":["` + alice.Public + `"],"limit":0}`)
	ask := func(prefix string) {
		for _, verb := range []string{"REQ", "COUNT"} {
			c.Send(verb, "s", inbox)
			requirePrefix(t, prefix, c.Expect("CLOSED", "s").Text(2))
		}
		c.Send("NEG-OPEN", "s", inbox, "61")
		requirePrefix(t, prefix, c.Expect("NEG-ERR", "s").Text(2))
	}
	ask("auth-required:")
	c.Authenticate(bob)
	ask("restricted:")
}

func TestASecondKeyDoesNotSignOutTheFirst(t *testing.T) {
	_, c := start(t)
	forAlice, forBob := wrapFor(alice), wrapFor(bob)
	c.Publish(forAlice, forBob, wrapFor(carol))
	c.Authenticate(alice)
	c.Authenticate(bob)
	require.ElementsMatch(t, ids(forAlice, forBob), ids(c.Query(kinds(protocol.KindGiftWrap))...))
}

func TestAnAuthEventMustBeForThisRelayAndConnection(t *testing.T) {
	server, other := start(t, func(o *relay.Options) { o.Config.URL = "wss://relay.example/market" })
	c := relaytest.Dial(t, server.URL, http.Header{"X-Forwarded-Host": {"elsewhere.example"}, "X-Forwarded-Proto": {"https"}})
	try := func(change func(*nostr.Event)) bool {
		e := c.AuthEvent()
		e.Tags[0][1] = "wss://RELAY.example:443/market/"
		alice.Sign(e)
		change(e)
		c.Send("AUTH", e)
		accepted, _ := c.Verdict(e.ID)
		return accepted
	}
	for name, change := range map[string]func(*nostr.Event){
		"the forwarded host": func(e *nostr.Event) { e.Tags[0][1] = "wss://elsewhere.example/market"; alice.Sign(e) },
		"the Host header":    func(e *nostr.Event) { e.Tags[0][1] = server.URL; alice.Sign(e) },
		"another path":       func(e *nostr.Event) { e.Tags[0][1] = "wss://relay.example"; alice.Sign(e) },
		"another challenge":  func(e *nostr.Event) { e.Tags[1][1] = other.Challenge; alice.Sign(e) },
		"no tags":            func(e *nostr.Event) { e.Tags = nostr.Tags{{"relay"}, {"challenge"}}; alice.Sign(e) },
		"another kind":       func(e *nostr.Event) { e.Kind = 1; alice.Sign(e) },
		"old":                func(e *nostr.Event) { e.CreatedAt -= 3600; alice.Sign(e) },
		"future":             func(e *nostr.Event) { e.CreatedAt += 3600; alice.Sign(e) },
		"another signer":     func(e *nostr.Event) { e.PubKey = bob.Public; e.ID = e.GetID() },
		"overlong sig":       func(e *nostr.Event) { e.Sig += strings.Repeat("0", 64) },
	} {
		require.False(t, try(change), name)
	}
	c.Send("REQ", "s", kinds(protocol.KindGiftWrap))
	c.Expect("CLOSED", "s")
	require.True(t, try(func(*nostr.Event) {}))
}

func TestGiftWrapsAreDroppedAfterTheirLifetime(t *testing.T) {
	clock := newClock()
	server, c := start(t, clock.install)
	c.Authenticate(alice)
	requireRefused(t, c, event(bob, protocol.KindGiftWrap, past), "invalid:")
	backdated := event(bob, protocol.KindGiftWrap, nostr.Now()-2*24*3600, tag{"p", alice.Public})
	c.Publish(backdated)
	clock.advance(server.Options.Config.Storage.GiftWrapLifetime.Duration - time.Second)
	require.Len(t, c.Query(everything), 1)
	clock.advance(time.Second)
	require.Empty(t, c.Query(everything))
}

func TestTheRecipientMayDeleteAGiftWrap(t *testing.T) {
	_, c := start(t)
	c.Authenticate(alice)
	wrap := wrapFor(alice)
	c.Publish(wrap, deletion(bob, past, tag{"e", wrap.ID}))
	require.Len(t, c.Query(kinds(protocol.KindGiftWrap)), 1)
	c.Publish(deletion(alice, past, tag{"e", wrap.ID}))
	require.Empty(t, c.Query(kinds(protocol.KindGiftWrap)))
	requireRefused(t, c, wrap, "blocked:")

	// A provider has no such power over the reviews that name it.
	review := feedback(bob, tag{"p", alice.Public})
	c.Publish(review, deletion(alice, past, tag{"e", review.ID}))
	require.Len(t, c.Query(kinds(protocol.KindReview)), 1)
}
