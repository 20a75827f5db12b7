package relay_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fiatjaf/khatru/policies"
	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay"
	"github.com/souk-market/souk/relay/relaytest"
	"github.com/souk-market/souk/relay/store"
)

func TestAnEventComesBackAsItWasSent(t *testing.T) {
	server, c := start(t)
	sent := alice.Sign(&nostr.Event{
		Kind: protocol.KindReview, CreatedAt: past,
		Tags:    nostr.Tags{{"t", "<&>\u2028"}, {"bare"}, {}, {"e", "", "third"}},
		Content: "\x00\x1f\x7f\"\\/\n\té😀" + strings.Repeat("past 64 KiB ", 10_000),
	})
	c.Publish(sent)
	accepted, reason := c.Offer(sent)
	require.True(t, accepted)
	requirePrefix(t, "duplicate:", reason)

	server.Restart()
	got := relaytest.Dial(t, server.URL).Query(everything)
	require.Len(t, got, 1)
	require.NoError(t, protocol.CheckEvent(got[0]))
	require.Equal(t, sent.String(), got[0].String())
}

func TestMalformedEventsAreRefused(t *testing.T) {
	_, c := start(t)
	good := feedback(alice)
	for name, change := range map[string][2]string{
		"overlong sig":       {good.Sig, good.Sig + "00"},
		"short sig":          {good.Sig, "00"},
		"wrong sig":          {good.Sig, feedback(alice).Sig},
		"upper-case sig":     {good.Sig, strings.ToUpper(good.Sig)},
		"overlong pubkey":    {good.PubKey, good.PubKey + "00"},
		"changed content":    {good.Content, "other"},
		"missing field":      {`"tags":[],`, ``},
		"repeated field":     {`"tags":[],`, `"tags":[],"tags":[],`},
		"null in a tag":      {`"tags":[]`, `"tags":[[null]]`},
		"kind as text":       {`"kind":7000`, `"kind":"7000"`},
		"kind with fraction": {`"kind":7000`, `"kind":7000.5`},
		"kind too large":     {`"kind":7000`, `"kind":72536`},
		"negative date":      {`"created_at":`, `"created_at":-`},
		"broken UTF-8":       {good.Content, "\xff"},
	} {
		text := strings.Replace(good.String(), change[0], change[1], 1)
		require.NotEqual(t, good.String(), text, name)
		c.SendText(`["EVENT",` + text + `]`)
		accepted, reason := c.Verdict(good.ID)
		require.False(t, accepted, name)
		requirePrefix(t, "invalid:", reason)
	}
	require.Empty(t, c.Query(everything))

	// None of them stands in the way of the real one, and an unsigned field is not passed on.
	c.SendText(`["EVENT",{"extra":{"a":[1]},` + good.String()[1:] + `]`)
	accepted, _ := c.Verdict(good.ID)
	require.True(t, accepted)
	c.Send("REQ", "all", everything)
	require.NotContains(t, c.Expect("EVENT").String(), "extra")
}

func TestNonsenseGetsANoticeAndTheConnectionLives(t *testing.T) {
	_, c := start(t)
	for _, text := range []string{
		``, `{}`, `[]`, `[1]`, `["HELLO"]`, `["EVENT"]`, `["EVENT",null]`, `["REQ"]`, `["REQ",7,{}]`, `["CLOSE"]`,
		`["CLOSE","a"]x`, `["NEG-OPEN",`, `"",`, strings.Repeat("[", 100_000),
		`["EVENT",{"x":` + strings.Repeat("[", 100_000),
	} {
		c.SendText(text)
		requirePrefix(t, "invalid:", c.Expect("NOTICE").Text(1))
	}
	c.Publish(feedback(alice))
}

func TestOnlyChosenKindsAreTaken(t *testing.T) {
	_, c := start(t, func(o *relay.Options) {
		o.Self = carol.Public
		o.Config.Kinds = append(o.Config.Kinds, protocol.KindRelayAuth, protocol.KindAssertion)
	})
	for _, kind := range []int{0, 3, 5, 1059, 7000, 10002, 10050, 31990} {
		c.Publish(event(alice, kind, past, tag{"p", bob.Public}))
	}
	requireRefused(t, c, event(alice, 1, past), "blocked:")
	requireRefused(t, c, event(alice, protocol.KindQuote, past), "blocked:")
	requireRefused(t, c, alice.Sign(c.AuthEvent()), "invalid:")
	requireRefused(t, c, event(alice, protocol.KindAssertion, past), "restricted:")
	c.Publish(event(carol, protocol.KindAssertion, past))
}

func TestEphemeralEventsAreOnlyPassedOn(t *testing.T) {
	server, c := start(t, func(o *relay.Options) { o.Config.Kinds = []int{20001} })
	listener := relaytest.Dial(t, server.URL)
	listener.Subscribe("live", kinds(20001))
	sent := event(alice, 20001, past)
	c.Publish(sent)
	require.Equal(t, sent.ID, listener.Event(listener.Read()).ID)
	require.Empty(t, c.Query(everything))

	requireRefused(t, c, event(alice, 20001, past, tag{"expiration", "1"}), "invalid: this event has expired")
	requireQuiet(t, listener)
}

func TestTheIndexerMayWithdrawItsRanksWhateverTheKinds(t *testing.T) {
	_, c := start(t, func(o *relay.Options) { o.Self, o.Config.Kinds = carol.Public, []int{protocol.KindListing} })
	c.Publish(deletion(carol, past))
	requireRefused(t, c, deletion(alice, past), "blocked:")
}

func TestReplacement(t *testing.T) {
	server, c := start(t)
	long := strings.Repeat("long", 100)
	others := events{listing(alice, past, "shop-two"), listing(alice, past, "sho"), listing(bob, past, "shop"), listing(alice, past, long+"er")}
	c.Publish(others...)

	old, current := listing(alice, past, "shop"), listing(alice, past+1, "shop")
	longName := listing(alice, past+1, long)
	// A bare d tag, an empty one and none at all are one address.
	unnamed := event(alice, protocol.KindListing, past+2)
	c.Publish(old, current, listing(alice, past, long), longName,
		event(alice, protocol.KindListing, past, tag{"d"}), listing(alice, past+1, ""), unnamed)
	want := ids(append(others, current, longName, unnamed)...)
	require.ElementsMatch(t, want, ids(c.Query(everything)...))

	server.Restart()
	c = relaytest.Dial(t, server.URL)
	requireRefused(t, c, old, "duplicate:")
	require.ElementsMatch(t, want, ids(c.Query(everything)...))
}

func TestTheLowestIDWinsATie(t *testing.T) {
	_, c := start(t)
	versions := events{event(alice, 0, past), event(alice, 0, past), event(alice, 0, past)}
	slices.SortFunc(versions, func(a, b *nostr.Event) int { return strings.Compare(a.ID, b.ID) })
	c.Publish(versions[1], versions[0])
	requireRefused(t, c, versions[2], "duplicate:")
	require.Equal(t, ids(versions[0]), ids(c.Query(kinds(0))...))
}

func TestConcurrentWritesNeitherConflictNorDouble(t *testing.T) {
	server, reader := start(t)
	var sent events
	for i := range 20 {
		sent = append(sent, listing(alice, past+nostr.Timestamp(i), "shop"), feedback(bob))
	}
	writers := make([]*relaytest.Client, 4)
	for i := range writers {
		writers[i] = relaytest.Dial(t, server.URL)
	}
	for _, e := range sent {
		for _, writer := range writers {
			writer.Send("EVENT", e)
		}
		require.LessOrEqual(t, count(t, reader, kinds(protocol.KindListing)), 1)
	}
	for _, e := range sent {
		firsts := 0
		for _, writer := range writers {
			if _, reason := writer.Verdict(e.ID); reason == "" {
				firsts++
			} else {
				requirePrefix(t, "duplicate:", reason)
			}
		}
		require.Equal(t, 1, firsts)
	}
	require.Equal(t, ids(sent[38]), ids(reader.Query(kinds(protocol.KindListing))...))
	require.Len(t, reader.Query(kinds(protocol.KindReview)), 20)
}

func TestDeletion(t *testing.T) {
	server, c := start(t)
	address := "31990:" + alice.Public + ":shop"
	review, unseen, shop := feedback(alice), feedback(alice), listing(alice, past, "shop")

	// A stranger can neither remove an event nor bar it ahead of time.
	c.Publish(review, deletion(bob, past+9, tag{"e", review.ID}, tag{"e", shop.ID}, tag{"a", address}), shop)
	require.Len(t, c.Query(filter{Authors: []string{alice.Public}}), 2)

	request := deletion(alice, past+5, tag{"e", review.ID}, tag{"e", unseen.ID}, tag{"a", address}, tag{"e"}, tag{"a", "junk"})
	undo := deletion(alice, past+6, tag{"e", request.ID})
	c.Publish(request, undo)

	server.Restart()
	c = relaytest.Dial(t, server.URL)
	for _, gone := range (events{review, unseen, shop, listing(alice, past+5, "shop")}) {
		requireRefused(t, c, gone, "blocked:")
		require.ErrorIs(t, server.Relay.Add(context.Background(), gone)[0], store.ErrDeleted)
	}
	require.Equal(t, ids(undo, request), ids(c.Query(filter{Authors: []string{alice.Public}})...))
	c.Publish(listing(alice, past+6, "shop"))
}

func TestDeletingAListingDoesNotBringBackAnOlderOne(t *testing.T) {
	_, c := start(t)
	old, current := listing(alice, past, "shop"), listing(alice, past+1, "shop")
	c.Publish(old, current, deletion(alice, past+2, tag{"e", current.ID}))
	requireRefused(t, c, old, "duplicate:")
}

func TestARefusedDeletionDeletesNothing(t *testing.T) {
	_, c := start(t, func(o *relay.Options) { o.Policies = []relay.Policy{policies.PreventLargeTags(64)} })
	review := feedback(alice)
	c.Publish(review)
	requireRefused(t, c, deletion(alice, past, tag{"e", review.ID}, tag{"t", strings.Repeat("x", 65)}), "blocked:")
	require.Equal(t, ids(review), ids(c.Query(everything)...))
}

func TestExpiration(t *testing.T) {
	clock := newClock()
	server, c := start(t, clock.install)
	in := func(seconds int64) tag { return tag{"expiration", strconv.FormatInt(clock.unix.Load()+seconds, 10)} }
	requireRefused(t, c, feedback(alice, in(0)), "invalid:")
	requireRefused(t, c, feedback(alice, tag{"expiration", "soon"}), "invalid:")
	brief, lasting := listing(alice, past, "brief", in(10)), listing(alice, past, "lasting", in(20))
	c.Publish(brief, lasting)
	require.Len(t, c.Query(kinds(protocol.KindListing)), 2)

	clock.advance(10 * time.Second)
	require.Equal(t, ids(lasting), ids(c.Query(kinds(protocol.KindListing))...))
	require.Empty(t, c.Query(filter{IDs: ids(brief)}))
	require.Equal(t, 1, count(t, c, everything))

	// What expires after a restart is swept from the disk too.
	server.Restart()
	clock.advance(10 * time.Second)
	require.Eventually(t, func() bool {
		view := server.Relay.Store().View()
		defer view.Close()
		return view.Scan(context.Background(), func(r store.Record) error { return fmt.Errorf("%x is stored", r.ID()) }) == nil
	}, time.Minute, 20*time.Millisecond)
}

func TestProtectedEventsComeOnlyFromTheirAuthor(t *testing.T) {
	server, c := start(t)
	protected := feedback(alice, tag{"-"})
	requireRefused(t, c, protected, "auth-required:")
	c.Authenticate(bob)
	requireRefused(t, c, protected, "restricted:")
	require.Error(t, server.Relay.Add(context.Background(), protected)[0], "a mirror is not the author")
	c.Authenticate(alice)
	c.Publish(protected)
}

func TestAddAndReadInProcess(t *testing.T) {
	server, _ := start(t)
	ctx := context.Background()
	old, current, review, wrap, forged := listing(alice, past, "a"), listing(alice, past+1, "a"), feedback(bob), wrapFor(bob), feedback(bob)
	forged.Content = "changed"
	errs := server.Relay.Add(ctx, current, old, review, review, wrap, forged)
	require.Equal(t, []error{nil, store.ErrSuperseded, nil, store.ErrDuplicate, nil}, errs[:5])
	require.ErrorIs(t, errs[1], store.ErrDuplicate)
	require.ErrorContains(t, errs[5], "invalid:")

	var read events
	for e, err := range server.Relay.Events(ctx, filter{}) {
		require.NoError(t, err)
		read = append(read, e)
	}
	require.Equal(t, ids(current, review), ids(read...))

	var refs []string
	for ref, err := range server.Relay.Refs(ctx, filter{}) {
		require.NoError(t, err)
		refs = append(refs, fmt.Sprintf("%x", ref.ID))
	}
	require.Equal(t, ids(current, review), refs)

	read, err := server.Relay.EventsByID(ctx, rawIDs(review, wrap, old, current))
	require.NoError(t, err)
	require.Equal(t, ids(review, current), ids(read...))
}

func rawIDs(events ...*nostr.Event) (raw [][32]byte) {
	for _, event := range events {
		id, _ := store.ParseID(event.ID)
		raw = append(raw, id)
	}
	return raw
}
