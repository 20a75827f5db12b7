package relay_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay"
	"github.com/souk-market/souk/relay/relaytest"
)

func TestFilters(t *testing.T) {
	_, c := start(t)
	long := strings.Repeat("v", 300)
	rare := event(alice, protocol.KindReview, past-1, tag{"t", "rare"}, tag{"p", bob.Public}, tag{"r", ""}, tag{"r", long})
	page := events{}
	for range 20 {
		page = append(page, feedback(alice, tag{"t", "rarely"}, tag{"p", carol.Public}, tag{"r", long + "v"}))
	}
	c.Publish(append(page, rare)...)

	for _, f := range []string{
		`{"#t":["rare"],"limit":5}`, // older than a page of others, and a prefix of their tag
		`{"#r":[""]}`,
		`{"#r":["` + long + `"]}`,
		`{"kinds":[7000],"#p":["` + bob.Public + `"],"limit":1}`,
		`{"authors":["` + alice.Public + `"],"#t":["rare"],"limit":1}`,
		`{"ids":["` + rare.ID + `","` + page[0].ID + `"],"#t":["rare"]}`,
		fmt.Sprintf(`{"since":%d,"until":%[1]d,"search":null}`, past-1),
	} {
		require.Equal(t, ids(rare), ids(c.Query(json.RawMessage(f))...), f)
	}
	for _, f := range []string{
		`{"ids":["` + rare.ID + `"],"kinds":[0]}`, `{"#T":["rare"]}`, `{"ids":[]}`, `{"kinds":[]}`, `{"#t":[]}`, `{"limit":0}`, `{"until":0}`,
	} {
		require.Empty(t, c.Query(json.RawMessage(f)), f)
	}

	tied := slices.Sorted(slices.Values(ids(page...)))
	require.Equal(t, tied[:7], ids(c.Query(filter{Limit: 7})...))
	require.Len(t, c.Query(tagged("t", "rare", "rarely"), tagged("p", bob.Public)), 21, "an event that matches twice comes once")
	require.Equal(t, 21, count(t, c, filter{Limit: 1}, tagged("t", "rare")))
}

func TestBadFiltersAreClosedWithAReason(t *testing.T) {
	_, c := start(t)
	for f, prefix := range map[string]string{
		`{"ids":["abcd"]}`:  "invalid:",
		`{"#p":["npub1"]}`:  "invalid:",
		`{"kinds":7000}`:    "invalid:",
		`{"limit":-1}`:      "invalid:",
		`[]`:                "invalid:",
		`{"#job":["1"]}`:    "unsupported:",
		`{"author":["a"]}`:  "unsupported:",
		`{"search":"text"}`: "unsupported:",
	} {
		c.SendText(`["REQ","s",` + f + `]`)
		requirePrefix(t, prefix, c.Expect("CLOSED", "s").Text(2))
	}
	for _, id := range []string{"", strings.Repeat("x", 65)} {
		c.Send("REQ", id, everything)
		requirePrefix(t, "invalid:", c.Expect("CLOSED", id).Text(2))
	}
}

func TestSubscriptionIDsStayText(t *testing.T) {
	_, c := start(t)
	c.Publish(feedback(alice))
	require.Len(t, c.Subscribe(`a"],["NOTICE","\`+"\n"+strings.Repeat("é", 40), everything), 1)
}

func TestMessagesTakeEffectInOrder(t *testing.T) {
	_, c := start(t)
	var sent events
	for i := range 50 {
		e := listing(alice, past+nostr.Timestamp(i), "shop")
		sent = append(sent, e)
		c.Send("EVENT", e)
		c.Send("REQ", "s", everything)
		c.Send("CLOSE", "s")
	}
	for _, e := range sent {
		accepted, _ := c.Verdict(e.ID)
		require.True(t, accepted)
		require.Equal(t, e.ID, c.Event(c.Read()).ID)
		c.Expect("EOSE", "s")
	}
	requireQuiet(t, c)
}

func TestAReusedIDReplacesTheSubscription(t *testing.T) {
	server, publisher := start(t)
	c := relaytest.Dial(t, server.URL)
	c.Subscribe("s", tagged("t", "first"))
	c.Subscribe("s", tagged("t", "second"))
	second := feedback(alice, tag{"t", "second"})
	publisher.Publish(feedback(alice, tag{"t", "first"}), second)
	require.Equal(t, second.ID, c.Event(c.Read()).ID)

	// Nothing outlives a CLOSED: neither the earlier filters nor the good ones sent with a bad one.
	c.Send("REQ", "s", tagged("t", "first"), kinds(protocol.KindGiftWrap))
	c.Expect("CLOSED", "s")
	publisher.Publish(feedback(alice, tag{"t", "first"}), feedback(alice, tag{"t", "second"}))
	requireQuiet(t, c)
}

func TestNoEventIsMissedOrDoubledBetweenStoredAndLive(t *testing.T) {
	const total, subscriptions = 300, 30
	server, publisher := start(t)
	c := relaytest.Dial(t, server.URL)
	var sent events
	for i := range total {
		sent = append(sent, listing(alice, past, fmt.Sprint(i)))
	}
	for i, e := range sent {
		publisher.Send("EVENT", e)
		if i%(total/subscriptions) == 0 {
			publisher.Verdict(sent[i/(total/subscriptions)].ID) // keeps the requests among the commits
			c.Send("REQ", fmt.Sprint(i), kinds(protocol.KindListing))
		}
	}
	got := map[string][]string{}
	for range subscriptions * (total + 1) {
		if m := c.Read(); m.Text(0) != "EOSE" {
			got[m.Text(1)] = append(got[m.Text(1)], c.Event(m).ID)
		}
	}
	requireQuiet(t, c)
	want := slices.Sorted(slices.Values(ids(sent...)))
	for _, received := range got {
		require.Equal(t, want, slices.Sorted(slices.Values(received)))
	}
}

func TestSearchResultsComeInRankOrder(t *testing.T) {
	best, second, third := listing(alice, past, "a", tag{"t", "x"}), listing(alice, past+2, "b", tag{"t", "x"}), listing(alice, past+1, "c", tag{"t", "x"})
	offTopic, missing := listing(alice, past, "d"), listing(alice, past, "e", tag{"t", "x"})
	wrap := event(alice, protocol.KindGiftWrap, past, tag{"p", bob.Public}, tag{"t", "x"})
	_, c := start(t, func(o *relay.Options) {
		o.Search = func(_ context.Context, f nostr.Filter) (iter.Seq[[32]byte], error) {
			if f.Search != "sort:rank" {
				return nil, errors.New("invalid: no such order")
			}
			return slices.Values(rawIDs(wrap, best, missing, offTopic, second, third)), nil
		}
	})
	c.Publish(best, second, third, offTopic, wrap)
	require.Equal(t, ids(best, second), ids(c.Subscribe("s", filter{Search: "sort:rank", Tags: nostr.TagMap{"t": {"x"}}, Limit: 2})...))
	c.Publish(missing)
	requireQuiet(t, c)

	c.Send("REQ", "s", filter{Search: "other"})
	c.Expect("CLOSED", "s", "invalid: no such order")
}
