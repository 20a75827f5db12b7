package client

import (
	"errors"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nbd-wtf/go-nostr"
	"github.com/nbd-wtf/go-nostr/nip77/negentropy"
	"github.com/nbd-wtf/go-nostr/nip77/negentropy/storage/vector"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/relay/client/clienttest"
)

// notes makes perSecond[i] events dated i.
func notes(perSecond ...int) (events []*nostr.Event) {
	for second, count := range perSecond {
		for i := range count {
			events = append(events, note(nostr.Timestamp(second), i))
		}
	}
	return events
}

func download(t *testing.T, b behavior, filter nostr.Filter, events []*nostr.Event) ([]string, error) {
	server := clienttest.Start(t, b)
	server.Add(events...)
	var got inbox
	err := connect(t, server.URL).Download(t.Context(), filter, got.add)
	return got.ids, err
}

func TestDownloadGetsEverythingOnceWhereverPagesCutTies(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		limit := 2 + random.IntN(10)
		perSecond := make([]int, random.IntN(12))
		for i := range perSecond {
			perSecond[i] = random.IntN(limit + 1)
		}
		events := notes(perSecond...)
		got, err := download(t, behavior{MaxLimit: limit}, reviews, events)
		require.NoError(t, err, "seed %d", seed)
		require.ElementsMatch(t, idsOf(events...), got, "seed %d", seed)
	}
}

func TestDownloadKeepsWithinSinceAndUntil(t *testing.T) {
	events := notes(2, 2, 2, 2, 2)
	got, err := download(t, behavior{MaxLimit: 3}, nostr.Filter{Since: new(nostr.Timestamp(1)), Until: new(nostr.Timestamp(3)), Limit: 1}, events)
	require.NoError(t, err)
	require.ElementsMatch(t, idsOf(events[2:8]...), got)
}

func TestDownloadSaysWhenASecondOverflowsThePage(t *testing.T) {
	got, err := download(t, behavior{MaxLimit: 25}, reviews, notes(3, 30, 3))
	require.ErrorIs(t, err, ErrIncomplete)
	require.Len(t, got, 3+25+3)

	stated := map[string]any{"limitation": map[string]int{"max_limit": 5}}
	_, err = download(t, behavior{MaxLimit: 5, Info: stated}, reviews, notes(30))
	require.ErrorIs(t, err, ErrIncomplete)

	got, err = download(t, behavior{MaxLimit: 40}, reviews, notes(30))
	require.NoError(t, err)
	require.Len(t, got, 30)
}

func TestDownloadWaitsOutARateLimitButNotARefusal(t *testing.T) {
	var requests atomic.Int32
	got, err := download(t, behavior{Intercept: func(c *peerConn, m request) bool {
		if m.Label != "REQ" || requests.Add(1) != 1 {
			return false
		}
		c.Send("CLOSED", m.ID, "rate-limited: slow down")
		return true
	}}, reviews, notes(2, 2))
	require.NoError(t, err)
	require.Len(t, got, 4)

	_, err = download(t, on("REQ", func(c *peerConn, m request) { c.Send("CLOSED", m.ID, "blocked: no") }), reviews, nil)
	require.True(t, IsFinal(err))
}

func TestDownloadStopsAtTheCallersError(t *testing.T) {
	server := clienttest.Start(t, behavior{})
	server.Add(notes(2, 2)...)
	full := errors.New("full")
	require.Equal(t, full, connect(t, server.URL).Download(t.Context(), reviews, func(*nostr.Event) error { return full }))
}

// Messages on which the negentropy library would panic or allocate without bound.
var badNegentropy = []string{"", "6", "zz", "61000002ffffffff7f", "6100ffffffffffffffffff7f", "6100000100", "61000002" + "01" + strings.Repeat("a", 62)}

func TestSyncRefusesMalformedNegentropy(t *testing.T) {
	for _, reply := range badNegentropy {
		server := clienttest.Start(t, on("NEG-OPEN", func(c *peerConn, m request) { c.Send("NEG-MSG", m.ID, reply) }))
		require.ErrorIs(t, connect(t, server.URL).Sync(t.Context(), reviews, nil, nil), errMalformedNegentropy, reply)
	}
}

func TestSyncReadsBothSpellingsOfARefusal(t *testing.T) {
	for _, label := range []string{"NEG-ERR", "NEG-ERROR"} {
		server := clienttest.Start(t, on("NEG-OPEN", func(c *peerConn, m request) { c.Send(label, m.ID, "blocked: too big", 1000) }))
		require.Equal(t, &Refusal{Reason: "blocked: too big"}, connect(t, server.URL).Sync(t.Context(), reviews, nil, nil))
	}
}

func FuzzNegentropyReply(f *testing.F) {
	local := vector.New()
	for _, event := range notes(20, 20, 20) {
		local.Insert(event.CreatedAt, event.ID)
	}
	local.Seal()
	f.Add(negentropy.New(local, 0).Start())
	for _, reply := range badNegentropy {
		f.Add(reply)
	}
	f.Fuzz(func(t *testing.T, reply string) {
		session := negentropy.New(local, negentropyFrameSize)
		session.Start()
		_, missing, _ := step(session, reply)
		require.LessOrEqual(t, len(missing)*64, len(reply))
	})
}

func FuzzRelayMessage(f *testing.F) {
	genuine := note(1, "x")
	f.Add([]byte(`["EVENT","1",` + genuine.String() + `]`))
	f.Add([]byte(`["OK","1",false,"blocked: no"]`))
	f.Add([]byte(`["NEG-MSG","",`))
	v := newVerifier()
	f.Fuzz(func(t *testing.T, frame []byte) {
		if m, err := parseMessage(frame); err == nil {
			if event, ok := v.accept(m.event, nostr.Filters{{}}); ok {
				valid, _ := event.CheckSignature()
				require.True(t, valid && event.CheckID())
			}
		}
	})
}

func TestDownloadSaysWhenASecondIsMoreThanItCanHold(t *testing.T) {
	var events []*nostr.Event
	for i := range 10 {
		events = append(events, author.Sign(&nostr.Event{Kind: 7000, Content: strings.Repeat("x", i), Tags: make(nostr.Tags, 20_000)}))
	}
	_, err := download(t, behavior{}, reviews, events)
	require.ErrorIs(t, err, ErrIncomplete)
}
