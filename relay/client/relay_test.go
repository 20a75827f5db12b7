package client

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/internal/netguard"
	"github.com/souk-market/souk/protocol/protocoltest"
	"github.com/souk-market/souk/relay/client/clienttest"
)

const patience = time.Minute

var (
	author  = protocoltest.NewKey()
	reviews = nostr.Filter{Kinds: []int{7000}}
)

type (
	behavior = clienttest.Behavior
	peerConn = clienttest.Conn
	request  = clienttest.Message
)

func note(date nostr.Timestamp, content any) *nostr.Event {
	return author.Sign(&nostr.Event{Kind: 7000, CreatedAt: date, Content: fmt.Sprint(content)})
}

func testOptions() Options {
	return Options{
		Dialer:  netguard.Dialer{AllowPrivate: true},
		Timeout: patience,
		Sign:    func(event *nostr.Event) error { author.Sign(event); return nil },
	}
}

func connect(t testing.TB, url string) *Relay {
	r, err := New(url, testOptions())
	require.NoError(t, err)
	t.Cleanup(r.Close)
	return r
}

// on intercepts the messages with label.
func on(label string, handle func(*peerConn, request)) behavior {
	return behavior{Intercept: func(c *peerConn, m request) bool {
		if m.Label == label {
			handle(c, m)
		}
		return m.Label == label
	}}
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, 2*time.Millisecond)
}

func idsOf(events ...*nostr.Event) (ids []string) {
	for _, event := range events {
		ids = append(ids, event.ID)
	}
	return ids
}

func TestOneConnectionServesConcurrentCalls(t *testing.T) {
	server := clienttest.Start(t, behavior{})
	r := connect(t, server.URL)
	var calls sync.WaitGroup
	var found atomic.Int32
	for i := range 50 {
		calls.Go(func() {
			event := note(1, i/2) // each is published twice at once
			if r.Publish(t.Context(), event) == nil {
				events, _ := r.Query(t.Context(), nostr.Filter{IDs: []string{event.ID}})
				found.Add(int32(len(events)))
			}
		})
	}
	calls.Wait()
	require.EqualValues(t, 50, found.Load())
	require.Equal(t, 1, server.Connections())
	eventually(t, func() bool { return len(server.Received("CLOSE")) == 50 })
}

func TestPublishFailsWhenTheSocketDropsBeforeOK(t *testing.T) {
	server := clienttest.Start(t, on("EVENT", func(c *peerConn, _ request) { c.Drop() }))
	err := connect(t, server.URL).Publish(t.Context(), note(1, "x"))
	require.ErrorContains(t, err, "connection lost")
	require.False(t, IsFinal(err))
}

func TestPublishTellsFinalRefusalsFromPassingOnes(t *testing.T) {
	server := clienttest.Start(t, on("EVENT", func(c *peerConn, m request) { c.Send("OK", m.Event.ID, false, m.Event.Content) }))
	r := connect(t, server.URL)
	for reason, final := range map[string]bool{"blocked: no": true, "invalid: \x1b[2J": true, "rate-limited: slow": false, "error: disk full": false} {
		err := r.Publish(t.Context(), note(1, reason))
		require.Equal(t, &Refusal{Reason: reason}, err)
		require.Equal(t, final, IsFinal(err), reason)
		require.NotContains(t, err.Error(), "\x1b")
	}
	require.NoError(t, r.Publish(t.Context(), note(1, "duplicate: have it")))
}

func TestQueryDropsWhateverIsMalformedForgedOrUnasked(t *testing.T) {
	good := note(5, "good")
	spoil := func(change func(*nostr.Event)) *nostr.Event {
		spoiled := *good
		change(&spoiled)
		return &spoiled
	}
	server := clienttest.Start(t, on("REQ", func(c *peerConn, m request) {
		for _, frame := range []string{
			``, `[`, `[]`, `null`, `{}`, `["EVENT"]`, `["EVENT",ID]`, `["EVENT",ID,null]`, `["EVENT",ID,7]`, `["EVENT",ID,{}]`,
			`["EVENT",ID,{"id":"a","kind":7000,"tags":[null,[],[1]]}]`, `["OK",ID]`, `["NEG-MSG",ID,"",`, `["NEG-MSG","",`, `["AUTH",{}]`,
			`["EVENT",ID,` + strings.Repeat("[", 100_000),
		} {
			c.SendRaw(strings.ReplaceAll(frame, "ID", `"`+m.ID+`"`))
		}
		for _, event := range []*nostr.Event{
			spoil(func(e *nostr.Event) { e.Content = "changed, under the good id" }),
			spoil(func(e *nostr.Event) { e.ID = strings.Repeat("0", 64) }),
			spoil(func(e *nostr.Event) { e.Sig = strings.Repeat("1", 128) }),
			spoil(func(e *nostr.Event) { e.Sig += "00" }),
			spoil(func(e *nostr.Event) { e.Sig = strings.ToUpper(e.Sig) }),
			spoil(func(e *nostr.Event) { e.PubKey += "00"; e.ID = e.GetID() }),
			author.Sign(&nostr.Event{Kind: 1}),
			good, good,
		} {
			c.Send("EVENT", m.ID, event)
		}
		c.Send("EOSE", m.ID, []string{"finish"})
	}))
	events, err := connect(t, server.URL).Query(t.Context(), reviews)
	require.NoError(t, err)
	require.Equal(t, []*nostr.Event{good}, events)
}

func TestQueryHoldsNoMoreThanItAskedFor(t *testing.T) {
	server := clienttest.Start(t, on("REQ", func(c *peerConn, m request) {
		for i := range 30 {
			c.Send("EVENT", m.ID, note(1, i))
		}
		c.Send("EOSE", m.ID)
	}))
	events, err := connect(t, server.URL).Query(t.Context(), nostr.Filter{Limit: 10})
	require.NoError(t, err)
	require.Len(t, events, 10)
}

func TestEndlessAnswerIsCutOff(t *testing.T) {
	server := clienttest.Start(t, on("REQ", func(c *peerConn, m request) {
		frame := `["EVENT","` + m.ID + `","` + strings.Repeat("x", 1<<20) + `"]`
		for range maxBacklog>>20 + 1 {
			c.SendRaw(frame)
		}
	}))
	_, err := connect(t, server.URL).Query(t.Context(), reviews)
	require.ErrorIs(t, err, ErrFlooded)
}

func TestMailboxThatNobodyEmptiesIsBounded(t *testing.T) {
	box := &mailbox{arrived: make(chan struct{}, 1)}
	for range 2 * maxBacklog / messageOverhead {
		box.put(message{})
	}
	require.Len(t, box.messages, maxBacklog/messageOverhead)
	require.ErrorIs(t, box.err, ErrFlooded)
}

func TestOversizedFrameDropsTheConnection(t *testing.T) {
	server := clienttest.Start(t, on("REQ", func(c *peerConn, _ request) { c.SendRaw(strings.Repeat(" ", maxFrameSize+1)) }))
	_, err := connect(t, server.URL).Query(t.Context(), reviews)
	require.ErrorContains(t, err, "connection lost")
}

func TestSignsInOnlyWhenAsked(t *testing.T) {
	server := clienttest.Start(t, behavior{Challenge: `a "quoted" one`, Intercept: func(c *peerConn, m request) bool {
		if m.Label != "EVENT" || c.SignedIn {
			return false
		}
		c.Send("OK", m.Event.ID, false, "auth-required: members only")
		return true
	}})
	r := connect(t, server.URL)
	_, err := r.Query(t.Context(), reviews)
	require.NoError(t, err)
	require.Empty(t, server.Received("AUTH"))

	require.NoError(t, r.Publish(t.Context(), note(1, "x")))
	answers := server.Received("AUTH")
	require.Len(t, answers, 1)
	require.Equal(t, nostr.Tags{{"relay", server.URL}, {"challenge", `a "quoted" one`}}, answers[0].Event.Tags)
}

func TestSignsInForGiftWrapsWhetherRefusedOrLeftOut(t *testing.T) {
	for _, label := range []string{"CLOSED", "EOSE"} {
		server := clienttest.Start(t, behavior{Challenge: "c", Intercept: func(c *peerConn, m request) bool {
			if m.Label != "REQ" || c.SignedIn {
				return false
			}
			c.Send(label, m.ID, "auth-required: who are you?")
			return true
		}})
		server.Add(author.Sign(&nostr.Event{Kind: nostr.KindGiftWrap}))
		events, err := connect(t, server.URL).Query(t.Context(), nostr.Filter{Kinds: []int{nostr.KindGiftWrap}})
		require.NoError(t, err, label)
		require.Len(t, events, 1, label)
	}
}

func TestCallerGivingUpLeavesTheConnectionToOthers(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	server := clienttest.Start(t, on("REQ", func(*peerConn, request) { cancel() }))
	r := connect(t, server.URL)
	_, err := r.Query(ctx, reviews)
	require.ErrorIs(t, err, context.Canceled)
	require.NoError(t, r.Publish(t.Context(), note(1, "x")))
	require.Equal(t, 1, server.Connections())
}

func TestConnectionThatDiedUnnoticedIsReplacedWithinTheCall(t *testing.T) {
	var dropped atomic.Bool
	server := clienttest.Start(t, behavior{Intercept: func(c *peerConn, _ request) bool {
		if dropped.Swap(true) {
			return false
		}
		c.Drop()
		return true
	}})
	r := connect(t, server.URL)
	require.NoError(t, r.Connect(t.Context()))
	require.NoError(t, r.Publish(t.Context(), note(1, "x")))
	require.Equal(t, 2, server.Connections())
}

func TestPingFindsAHungRelay(t *testing.T) {
	server := clienttest.Start(t, on("EVENT", func(*peerConn, request) { <-t.Context().Done() }))
	options := testOptions()
	options.PingInterval = 50 * time.Millisecond
	r, err := New(server.URL, options)
	require.NoError(t, err)
	defer r.Close()
	require.ErrorContains(t, r.Publish(t.Context(), note(1, "x")), "connection lost")
}

func TestCloseEndsCallsInProgress(t *testing.T) {
	var r atomic.Pointer[Relay]
	server := clienttest.Start(t, on("REQ", func(*peerConn, request) { r.Load().Close() }))
	r.Store(connect(t, server.URL))
	_, err := r.Load().Query(t.Context(), reviews)
	require.ErrorIs(t, err, ErrClosed)
}

func TestGuardAppliesToWebsocketAndInfo(t *testing.T) {
	server := clienttest.Start(t, behavior{Info: map[string]any{}})
	r, err := New(server.URL, Options{})
	require.NoError(t, err)
	defer r.Close()
	require.ErrorIs(t, r.Connect(t.Context()), netguard.ErrForbidden)
	_, err = r.Info(t.Context())
	require.ErrorIs(t, err, netguard.ErrForbidden)
}

func TestInfoIsFetchedAgainAfterAReconnect(t *testing.T) {
	server := clienttest.Start(t, behavior{Info: map[string]any{"self": "first", "supported_nips": []any{1, "50"}}})
	r := connect(t, server.URL)
	require.NoError(t, r.Connect(t.Context()))
	info, err := r.CachedInfo(t.Context())
	require.NoError(t, err)
	require.Equal(t, []bool{true, true, false}, []bool{info.Supports(1), info.Supports(50), info.Supports(85)})

	server.Behave(behavior{Down: true})
	eventually(t, func() bool { return !r.Status().Connected })
	server.Behave(behavior{Info: map[string]any{"self": "second"}})
	info, _ = r.CachedInfo(t.Context())
	require.Equal(t, "first", info.Self)
	require.NoError(t, r.Connect(t.Context()))
	info, _ = r.CachedInfo(t.Context())
	require.Equal(t, "second", info.Self)
}

func TestNormalizeURL(t *testing.T) {
	for typed, want := range map[string]string{
		" WSS://Relay.Example:443/ ": "wss://relay.example",
		"http://127.0.0.1:7447":      "ws://127.0.0.1:7447",
		"ws://[::1]:80/Path/#x":      "ws://[::1]/Path",
		"relay.example":              "",
		"file:///etc/hosts":          "",
		"wss://user:pw@example":      "",
	} {
		got, err := NormalizeURL(typed)
		require.Equal(t, want, got, typed)
		require.Equal(t, want == "", err != nil, typed)
	}
}

func TestReasonsAsStrfryWordsThem(t *testing.T) {
	server := clienttest.Start(t, behavior{Intercept: func(c *peerConn, m request) bool {
		if m.Label != "REQ" || c.SignedIn {
			return false
		}
		c.Send("AUTH", "c")
		c.Send("CLOSED", m.ID, "ERROR: auth-required: requested filter requires authentication")
		return true
	}})
	_, err := connect(t, server.URL).Query(t.Context(), nostr.Filter{Kinds: []int{nostr.KindGiftWrap}})
	require.NoError(t, err)
	require.True(t, IsFinal(newRefusal("ERROR: bad req: filter item too large")))
	require.False(t, IsFinal(newRefusal("Write error: MDB_MAP_FULL")))
}

func TestAnEventMayHaveFieldsThatWeDoNotKnow(t *testing.T) {
	event := note(1, "x")
	server := clienttest.Start(t, on("REQ", func(c *peerConn, m request) {
		c.SendRaw(`["EVENT","` + m.ID + `",{"seen":[1],` + event.String()[1:] + `]`)
		c.Send("EOSE", m.ID)
	}))
	events, err := connect(t, server.URL).Query(t.Context(), reviews)
	require.NoError(t, err)
	require.Equal(t, []*nostr.Event{event}, events)
}

func TestAMessageAboveTheStatedLimitIsNotSent(t *testing.T) {
	server := clienttest.Start(t, behavior{Info: map[string]any{"name": 7, "limitation": map[string]int{"max_message_length": 16384}}})
	r := connect(t, server.URL)
	fitting := 16384 - len(`["EVENT",`+note(1, "").String()+`]`)
	require.NoError(t, r.Publish(t.Context(), note(1, strings.Repeat("x", fitting))))
	err := r.Publish(t.Context(), note(1, strings.Repeat("x", fitting+1)))
	require.True(t, IsFinal(err))
	require.ErrorContains(t, err, "at most 16384 bytes")
	require.Len(t, server.Received("EVENT"), 1)
}
