package relay_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay"
	"github.com/souk-market/souk/relay/relaytest"
)

func information(t *testing.T, server *relaytest.Server) (document map[string]any) {
	t.Helper()
	request, err := http.NewRequest(http.MethodGet, server.HTTPURL, nil)
	require.NoError(t, err)
	request.Header.Set("Accept", "text/html;q=0.5, Application/Nostr+JSON; q=0.9")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, "application/nostr+json", response.Header.Get("Content-Type"))
	require.Equal(t, "*", response.Header.Get("Access-Control-Allow-Origin"))
	require.NoError(t, json.NewDecoder(response.Body).Decode(&document))
	return document
}

// dialStatus returns the HTTP status with which a connection is refused, or 101. An open one lasts until the test ends.
func dialStatus(t *testing.T, url, forwardedFor string) int {
	t.Helper()
	socket, response, err := websocket.Dial(context.Background(), url, //nolint:bodyclose // Dial sees to the body
		&websocket.DialOptions{HTTPHeader: http.Header{"X-Forwarded-For": {forwardedFor}}})
	if err == nil {
		t.Cleanup(func() { _ = socket.CloseNow() })
	}
	require.NotNil(t, response, "%v", err)
	return response.StatusCode
}

func TestTheRelayDescribesItselfAndPassesOnOtherRequests(t *testing.T) {
	server, _ := start(t, func(o *relay.Options) {
		o.Self, o.NIPs, o.Info = carol.Public, []int{85, 50}, map[string]any{"souk": map[string]bool{"anchored": true}}
		o.Config.Admins = []string{protocol.Npub(alice.Public)}
		o.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })
	})
	document := information(t, server)
	require.Equal(t, carol.Public, document["self"])
	require.Equal(t, alice.Public, document["pubkey"])
	require.Equal(t, "[1 9 11 40 42 45 50 59 70 77 85 86]", fmt.Sprint(document["supported_nips"]))
	require.Equal(t, map[string]any{"anchored": true}, document["souk"])

	response, err := http.Get(server.HTTPURL + "/v1/providers")
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusTeapot, response.StatusCode)
}

func TestStatedLimitsAreTheRealOnes(t *testing.T) {
	clock := newClock()
	server, c := start(t, clock.install, func(o *relay.Options) {
		limits := &o.Config.Limits
		limits.MessageSize, limits.Tags, limits.Filters, limits.FilterValues, limits.Subscriptions = 2000, 3, 2, 4, 2
		limits.DefaultResults, limits.Results, limits.ListingsPerKey, limits.Connections = 2, 3, 2, 2
		limits.Past.Duration = 48 * time.Hour
	})
	stated := func(name string) int {
		return int(information(t, server)["limitation"].(map[string]any)[name].(float64))
	}
	now := nostr.Timestamp(clock.unix.Load())

	tags := slices.Repeat([]tag{{"t", "x"}}, stated("max_event_tags"))
	c.Publish(feedback(alice, tags...))
	requireRefused(t, c, feedback(alice, append(tags, tag{"one", "more"})...), "invalid:")

	latest, earliest := now+nostr.Timestamp(stated("created_at_upper_limit")), now-nostr.Timestamp(stated("created_at_lower_limit"))
	c.Publish(event(alice, protocol.KindReview, latest), event(alice, protocol.KindReview, earliest))
	requireRefused(t, c, event(alice, protocol.KindReview, latest+1), "invalid:")
	requireRefused(t, c, event(alice, protocol.KindReview, earliest-1), "invalid:")

	require.Equal(t, 2, stated("max_listings_per_key"))
	second := listing(alice, past, "b")
	c.Publish(listing(alice, past, "a"), second, listing(alice, past+1, "a"), listing(bob, past, "c"))
	requireRefused(t, c, listing(alice, past, "c"), "blocked:")
	c.Publish(deletion(alice, past, tag{"e", second.ID}), listing(alice, past, "c"))

	require.Len(t, c.Query(everything), stated("default_limit"))
	require.Len(t, c.Query(filter{Limit: 1 << 40}), stated("max_limit"))

	blocked := func(elements ...any) {
		c.Send(append([]any{"REQ", "over"}, elements...)...)
		requirePrefix(t, "blocked:", c.Expect("CLOSED", "over").Text(2))
	}
	filters := slices.Repeat([]any{kinds(slices.Repeat([]int{3}, stated("max_filter_values"))...)}, stated("max_filters"))
	c.Query(filters...)
	blocked(append(filters, everything)...)
	blocked(kinds(1, 2, 3, 4, 5))
	for i := range stated("max_subscriptions") + 1 {
		c.Subscribe(fmt.Sprint(i%stated("max_subscriptions")), kinds(3))
	}
	blocked(kinds(3))

	require.Equal(t, 2, stated("max_connections"))
	require.Equal(t, http.StatusSwitchingProtocols, dialStatus(t, server.URL, ""))
	require.Equal(t, http.StatusServiceUnavailable, dialStatus(t, server.URL, ""))

	fitting := `["CLOSE","0"]` + strings.Repeat(" ", stated("max_message_length")-len(`["CLOSE","0"]`))
	c.SendText(fitting)
	requireQuiet(t, c)
	c.SendText(fitting + " ")
	require.Contains(t, c.Expect("NOTICE").Text(1), "at most 2000 bytes")
	_, err := c.TryRead()
	require.Equal(t, websocket.StatusMessageTooBig, websocket.CloseStatus(err))
}

func limitedTo(rates relay.RateLimits) func(*relay.Options) {
	return func(o *relay.Options) { o.Config.RateLimits = rates }
}

func TestDefaultRateLimitsLeaveRoomForABusyPod(t *testing.T) {
	clock := newClock()
	_, c := start(t, clock.install, limitedTo(relay.DefaultConfig().RateLimits))
	var burst events
	for range 300 {
		burst = append(burst, feedback(alice))
	}
	c.Publish(burst...)
}

func TestAnAddressIsLimitedBeforeSignaturesAreChecked(t *testing.T) {
	clock := newClock()
	server, c := start(t, clock.install, limitedTo(relay.RateLimits{EventsPerAddress: 1, QueriesPerAddress: 1, EventsPerKey: 100, ConnectionsPerAddress: 9}))
	forged := feedback(alice)
	forged.Sig = feedback(alice).Sig
	for range 5 {
		requireRefused(t, c, forged, "invalid:")
	}
	requireRefused(t, c, forged, "rate-limited:")

	require.NoError(t, c.Socket.Close(websocket.StatusNormalClosure, ""))
	c = relaytest.Dial(t, server.URL, http.Header{"X-Forwarded-For": {"192.0.2.1"}})
	requireRefused(t, c, feedback(bob), "rate-limited:")
	for range 3 { // the two connections counted as well
		c.Query(everything)
	}
	c.Send("REQ", "s", everything)
	requirePrefix(t, "rate-limited:", c.Expect("CLOSED", "s").Text(2))

	clock.advance(time.Second)
	c.Publish(feedback(bob))
}

func TestALargeRequestCountsAsSeveral(t *testing.T) {
	_, c := start(t, newClock().install, limitedTo(relay.RateLimits{EventsPerAddress: 100, QueriesPerAddress: 1, EventsPerKey: 100, ConnectionsPerAddress: 9}))
	c.Publish(feedback(alice))
	wide := tagged("t")
	for i := range 1000 {
		wide.Tags["t"] = append(wide.Tags["t"], fmt.Sprint(i))
	}
	require.Equal(t, 1, count(t, c, everything, wide, wide, wide))
	c.Send("COUNT", "s", everything)
	requirePrefix(t, "rate-limited:", c.Expect("CLOSED", "s").Text(2))
}

func TestOnlyNewVerifiedEventsCountAgainstAKey(t *testing.T) {
	clock := newClock()
	_, c := start(t, clock.install, limitedTo(relay.RateLimits{EventsPerAddress: 100, QueriesPerAddress: 100, EventsPerKey: 1, ConnectionsPerAddress: 9}))
	current, outdated, forged := listing(alice, past+1, "a"), listing(alice, past, "a"), feedback(alice)
	forged.Sig = current.Sig
	c.Publish(current)
	for range 10 {
		c.Publish(current)
		requireRefused(t, c, outdated, "duplicate:")
		requireRefused(t, c, forged, "invalid:")
	}
	c.Publish(feedback(alice), feedback(alice), feedback(alice), feedback(alice))
	requireRefused(t, c, feedback(alice), "rate-limited:")
	c.Publish(feedback(bob))
}

func TestForwardedAddressesAreBelievedOnlyFromNamedProxies(t *testing.T) {
	oneEach := limitedTo(relay.RateLimits{EventsPerAddress: 100, QueriesPerAddress: 100, EventsPerKey: 100, ConnectionsPerAddress: 1})
	direct := relaytest.Start(t, oneEach)
	require.Equal(t, http.StatusSwitchingProtocols, dialStatus(t, direct.URL, "192.0.2.1"))
	require.Equal(t, http.StatusTooManyRequests, dialStatus(t, direct.URL, "192.0.2.2"))

	proxied := relaytest.Start(t, oneEach, func(o *relay.Options) { o.Config.TrustedProxies = []string{"127.0.0.0/8"} })
	for _, forwarded := range []string{"192.0.2.1", "192.0.2.2", "2001:db8::1"} {
		require.Equal(t, http.StatusSwitchingProtocols, dialStatus(t, proxied.URL, forwarded))
	}
	for _, forwarded := range []string{"192.0.2.3, 192.0.2.1", "192.0.2.1, 127.0.0.2", "2001:db8::2"} {
		require.Equal(t, http.StatusTooManyRequests, dialStatus(t, proxied.URL, forwarded), forwarded)
	}
}

func TestASlowReaderIsDroppedAndDelaysNobody(t *testing.T) {
	server, publisher := start(t, func(o *relay.Options) { o.Config.Limits.Backlog = 1 << 20 })
	requireStalledReaderDropped(t, server, publisher)
}

func requireStalledReaderDropped(t *testing.T, server *relaytest.Server, publisher *relaytest.Client) {
	stalled, attentive := relaytest.Dial(t, server.URL), relaytest.Dial(t, server.URL)
	const subscriptions, published = 200, 10 // 100 MB, more than any socket buffers
	for i := range subscriptions {
		stalled.Subscribe(fmt.Sprint(i), everything)
	}
	attentive.Subscribe("s", everything)
	for range published {
		sent := ofSize(alice, 50_000)
		publisher.Publish(sent)
		require.Equal(t, sent.ID, attentive.Event(attentive.Read()).ID)
	}
	for received := 0; ; received++ {
		if _, _, err := stalled.Socket.Read(context.Background()); err != nil {
			break
		}
		require.Less(t, received, subscriptions*published/2)
	}
}

func TestStoredResultsWaitForASlowReader(t *testing.T) {
	_, c := start(t, func(o *relay.Options) { o.Config.Limits.MessageSize, o.Config.Limits.Backlog = 32<<10, 64<<10 })
	for range 40 {
		c.Publish(ofSize(alice, 30_000))
	}
	require.Len(t, c.Query(everything), 40)
}

func TestAFullDiskRefusesWritesAndKeepsServing(t *testing.T) {
	server, c := start(t)
	stored := feedback(alice)
	c.Publish(stored)
	server.Options.Config.Storage.MinFreeDisk = 1 << 62
	server.Restart()
	c = relaytest.Dial(t, server.URL)
	requireRefused(t, c, feedback(alice), "error: the relay's disk is full")
	require.Equal(t, ids(stored), ids(c.Query(everything)...))
}

func TestFragmentsAndPings(t *testing.T) {
	_, c := start(t)
	ctx := context.Background()
	sent := ofSize(alice, 20_000)
	writer, err := c.Socket.Writer(ctx, websocket.MessageText)
	require.NoError(t, err)
	pong := make(chan error, 1)
	go func() { pong <- c.Socket.Ping(ctx) }()
	for part := range slices.Chunk([]byte(`["EVENT",`+sent.String()+`]`), 999) {
		_, err := writer.Write(part)
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	accepted, reason := c.Verdict(sent.ID)
	require.True(t, accepted, reason)
	c.Socket.CloseRead(ctx)
	require.NoError(t, <-pong)
}

func TestShutdownAnswersWhatItStoredAndSaysGoodbye(t *testing.T) {
	server, c := start(t)
	var sent events
	for range 50 {
		sent = append(sent, feedback(alice))
	}
	for _, e := range sent {
		c.Send("EVENT", e)
	}
	c.Verdict(sent[0].ID)
	server.Stop()
	acknowledged := 1
	for {
		m, err := c.TryRead()
		if err != nil {
			require.Equal(t, websocket.StatusGoingAway, websocket.CloseStatus(err), "%v", err)
			break
		}
		if string(m[2]) == "true" {
			acknowledged++
		}
	}
	server.Restart()
	require.Equal(t, acknowledged, count(t, relaytest.Dial(t, server.URL), everything))
}

func TestSlowReadersAreDroppedOnceTheyHoldTooMuchTogether(t *testing.T) {
	server, publisher := start(t, func(o *relay.Options) { o.Config.Limits.Backlog, o.Config.Limits.TotalBacklog = 1<<30, 1<<20 })
	requireStalledReaderDropped(t, server, publisher)
}

func TestLargeSubscriptionsShareALimit(t *testing.T) {
	server, _ := start(t, func(o *relay.Options) { o.Config.Limits.FilterValues, o.Config.Limits.TotalFilterValues = 1000, 1500 })
	stored, large := feedback(alice), kinds(slices.Repeat([]int{protocol.KindReview}, 1000)...)
	first, second := relaytest.Dial(t, server.URL), relaytest.Dial(t, server.URL)
	first.Publish(stored)
	first.Subscribe("large", large)
	require.Len(t, second.Subscribe("large", large), 1, "stored results are still served")
	requirePrefix(t, "rate-limited:", second.Expect("CLOSED", "large").Text(2))
	second.Subscribe("small", kinds(slices.Repeat([]int{3}, 100)...))

	first.Send("CLOSE", "large")
	requireQuiet(t, first)
	second.Subscribe("large", large)
	requireQuiet(t, second)
}

func TestWebsocketsAreServedAtOnePathOnly(t *testing.T) {
	server := relaytest.Start(t, func(o *relay.Options) { o.Config.URL += "/market" })
	for path, status := range map[string]int{"": 101, "/market": 101, "/market/": 101, "/other": 404} { // a proxy may strip the path
		require.Equal(t, status, dialStatus(t, server.URL+path, ""), path)
	}
}

func TestALimitOnAgeLeavesRoomForAGiftWrapsFalseDate(t *testing.T) {
	_, c := start(t, func(o *relay.Options) { o.Config.Limits.Past.Duration = time.Hour })
	backdated := nostr.Timestamp(time.Now().Add(-protocol.MaxBackdating).Unix())
	c.Publish(event(alice, protocol.KindGiftWrap, backdated, tag{"p", bob.Public}))
	requireRefused(t, c, event(alice, protocol.KindGiftWrap, backdated-7200, tag{"p", bob.Public}), "invalid:")
	requireRefused(t, c, event(alice, protocol.KindReview, backdated), "invalid:")
}

func TestAddTakesNoEventThatCouldNotBePublishedOrImported(t *testing.T) {
	server, _ := start(t)
	require.ErrorContains(t, server.Relay.Add(t.Context(), ofSize(alice, 256<<10))[0], "at most 262144 bytes")
}
