package mirror

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	dto "github.com/prometheus/client_model/go"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
	"github.com/souk-market/souk/relay"
	"github.com/souk-market/souk/relay/client/clienttest"
	"github.com/souk-market/souk/relay/relaytest"
	"github.com/souk-market/souk/relay/store"
)

var author = protocoltest.NewKey()

// reviews makes count events from long ago, perSecond to a second.
func reviews(label string, count, perSecond int) (events []*nostr.Event) {
	for i := range count {
		date := nostr.Timestamp(1_700_000_000 + i/perSecond)
		events = append(events, author.Sign(&nostr.Event{Kind: protocol.KindReview, CreatedAt: date, Content: fmt.Sprint(label, i)}))
	}
	return events
}

func add(t testing.TB, server *relaytest.Server, events ...*nostr.Event) {
	t.Helper()
	for _, err := range server.Relay.Add(t.Context(), events...) {
		require.NoError(t, err)
	}
}

func prepare(t testing.TB, local Local, sources ...string) *Mirror {
	m, err := New(local, Options{Config: Config{Relays: sources}, Taken: relay.DefaultConfig().Kinds, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	for _, s := range m.sources {
		s.restFactor = 0
	}
	return m
}

func run(t testing.TB, m *Mirror) *Mirror {
	var running sync.WaitGroup
	running.Go(func() { m.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return m
}

func (m *Mirror) counted(result string) int {
	var metric dto.Metric
	_ = m.sources[0].writer.outcomes.WithLabelValues(result).Write(&metric)
	return int(metric.GetCounter().GetValue())
}

func eventually(t testing.TB, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, 5*time.Millisecond)
}

// expect waits until server holds exactly these events.
func expect(t *testing.T, server *relaytest.Server, events ...[]*nostr.Event) {
	t.Helper()
	var want []string
	for _, event := range slices.Concat(events...) {
		want = append(want, event.ID)
	}
	slices.Sort(want)
	eventually(t, func() bool {
		var got []string
		for ref, err := range server.Relay.Refs(t.Context(), nostr.Filter{}) {
			if err != nil {
				return false
			}
			got = append(got, fmt.Sprintf("%x", ref.ID))
		}
		slices.Sort(got)
		return slices.Equal(want, got)
	})
}

func TestNegentropyFetchesOnlyWhatIsMissingThenFollowsLive(t *testing.T) {
	source, local := relaytest.Start(t), relaytest.Start(t)
	shared, missing, own := reviews("shared", 300, 7), reviews("missing", 200, 3), reviews("own", 20, 1)
	add(t, source, slices.Concat(shared, missing)...)
	add(t, local, slices.Concat(shared, own)...)

	m := prepare(t, local.Relay, source.URL)
	m.sources[0].windowSize = 50
	run(t, m)
	expect(t, local, shared, missing, own)

	live := reviews("live", 3, 1)
	add(t, source, live...)
	expect(t, local, shared, missing, own, live)
	eventually(t, func() bool { return m.counted("stored") == len(missing)+len(live) })
	require.LessOrEqual(t, m.counted("duplicate"), len(live)+1, "only what the live subscription brings can come twice")
	expect(t, source, shared, missing, live)
}

func TestPagesThroughASourceThatWillNotReconcile(t *testing.T) {
	declining := relaytest.Start(t, func(o *relay.Options) { o.Config.Limits.SyncEvents, o.Config.Limits.Results = 40, 25 })
	plain := clienttest.Start(t, clienttest.Behavior{MaxLimit: 25})
	first, second := reviews("first", 200, 30), reviews("second", 100, 7)
	add(t, declining, first...)
	plain.Add(second...)

	local := relaytest.Start(t)
	run(t, prepare(t, local.Relay, declining.URL, plain.URL))
	expect(t, local, first, second)
	require.Empty(t, plain.Received("NEG-OPEN"))
}

func TestBackdatedEventsFromAnOutageArrive(t *testing.T) {
	source, local := relaytest.Start(t), relaytest.Start(t)
	before, during := reviews("before", 5, 1), reviews("during", 5, 1)
	add(t, source, before...)
	run(t, prepare(t, local.Relay, source.URL))
	expect(t, local, before)

	source.Stop()
	offline := relaytest.Start(t, func(o *relay.Options) { o.Dir = source.Options.Dir })
	add(t, offline, during...)
	offline.Stop()
	source.Restart()
	expect(t, local, before, during)
}

func TestRecentEventsDoNotWaitForTheNextFullPass(t *testing.T) {
	source, local := clienttest.Start(t, clienttest.Behavior{}), relaytest.Start(t)
	recent := []*nostr.Event{author.Sign(protocol.Profile{Name: "new"}.Event(time.Now()))}
	source.Add(append(reviews("old", 3, 1), recent...)...)
	m := prepare(t, local.Relay, source.URL)
	m.sources[0].lastFullPass, m.sources[0].nextFullPass = time.Now(), time.Now().Add(time.Hour)
	run(t, m)
	expect(t, local, recent)
}

func TestTwoRelaysMayMirrorEachOther(t *testing.T) {
	left, right := relaytest.Start(t), relaytest.Start(t)
	run(t, prepare(t, left.Relay, right.URL))
	run(t, prepare(t, right.Relay, left.URL))
	first, second := reviews("left", 30, 2), reviews("right", 30, 2)
	add(t, left, first...)
	add(t, right, second...)
	expect(t, left, first, second)
	expect(t, right, first, second)
}

func TestLocalRulesDecideAndGiftWrapsStayBehind(t *testing.T) {
	now, banned := time.Now(), protocoltest.NewKey()
	listing := func(service string, price protocol.Msat, age time.Duration) *nostr.Event {
		return author.Sign(protocol.Listing{Service: service, Price: price}.Event(now.Add(-age)))
	}
	wrap, err := protocol.Wrap(protocol.NewEndpointRequest().Event(now), author.Secret, banned.Public)
	require.NoError(t, err)
	forged := *listing("forged", 1, 0)
	forged.Sig = wrap.Sig
	kept := []*nostr.Event{
		listing("updated", 2, 0),
		author.Sign(&nostr.Event{Kind: protocol.KindDeletion, CreatedAt: nostr.Now(), Tags: nostr.Tags{{"a", "31990:" + author.Public + ":withdrawn"}}}),
	}
	refused := []*nostr.Event{
		listing("withdrawn", 1, time.Hour),
		listing("future", 1, -24*time.Hour),
		banned.Sign(protocol.Profile{Name: "banned"}.Event(now)),
		author.Sign(&nostr.Event{Kind: protocol.KindReview, CreatedAt: nostr.Now(), Tags: nostr.Tags{{"-"}}}),
	}
	neverOffered := []*nostr.Event{wrap, &forged, author.Sign(&nostr.Event{Kind: 1}), author.Sign(protocol.Assertion{Provider: banned.Public}.Event(now))}

	// This source answers every request with all it has, wanted or not.
	source := clienttest.Start(t, clienttest.Behavior{Intercept: func(c *clienttest.Conn, m clienttest.Message) bool {
		if m.Label == "REQ" && m.Filters[0].Limit == 1 {
			for _, event := range slices.Concat(neverOffered, kept, refused, []*nostr.Event{listing("updated", 1, time.Hour)}) {
				c.Send("EVENT", m.ID, event)
			}
		}
		return false
	}})
	local := relaytest.Start(t)
	require.NoError(t, local.Relay.Store().SetRule(t.Context(), store.BannedKeys, banned.Public, ""))
	m := run(t, prepare(t, local.Relay, source.URL))

	eventually(t, func() bool { return m.counted("duplicate") == 1 })
	require.Equal(t, []int{len(kept), len(refused)}, []int{m.counted("stored"), m.counted("refused")})
	expect(t, local, kept)
	for _, request := range source.Received("REQ") {
		require.NotContains(t, request.Filters[0].Kinds, protocol.KindGiftWrap)
	}
}

// fullDisk refuses its first batches.
type fullDisk struct {
	*relay.Relay
	batches atomic.Int32
}

func (d *fullDisk) Add(ctx context.Context, events ...*nostr.Event) []error {
	if d.batches.Add(1) <= 2 {
		return slices.Repeat([]error{store.ErrDiskFull}, len(events))
	}
	return d.Relay.Add(ctx, events...)
}

func TestFullDiskPausesTheMirrorAndLosesNothing(t *testing.T) {
	source, local, events := relaytest.Start(t), relaytest.Start(t), reviews("x", 50, 5)
	add(t, source, events...)
	run(t, prepare(t, &fullDisk{Relay: local.Relay}, source.URL))
	expect(t, local, events)
}

func TestBadSettingsAreNamed(t *testing.T) {
	for want, config := range map[string]Config{
		"mirror.relays":           {Relays: []string{"relay.example"}},
		"mirror.kinds: kind 1059": {Kinds: []int{1059}},
		"mirror.socks_proxy":      {SOCKSProxy: "socks5://127.0.0.1:9050"},
		"takes no kind":           {Relays: []string{"ws://127.0.0.1"}},
	} {
		_, err := New(nil, Options{Config: config, Taken: []int{1059}})
		require.ErrorContains(t, err, want)
	}
}

func BenchmarkFirstCopy(b *testing.B) {
	const count = 50_000
	source := relaytest.Start(b)
	for batch := range slices.Chunk(reviews(fmt.Sprintf("%1000s", ""), count, 10), 1000) {
		add(b, source, batch...)
	}
	for b.Loop() {
		m := run(b, prepare(b, relaytest.Start(b).Relay, source.URL))
		eventually(b, func() bool { return m.counted("stored") == count })
	}
	b.ReportMetric(float64(count*b.N)/b.Elapsed().Seconds(), "events/s")
}

func TestASourceThatTakesOnlySmallMessages(t *testing.T) {
	source, local := relaytest.Start(t, func(o *relay.Options) { o.Config.Limits.MessageSize = 16 << 10 }), relaytest.Start(t)
	shared, missing := reviews("shared", 1000, 1), reviews("missing", 1000, 1)
	add(t, source, slices.Concat(shared, missing)...)
	add(t, local, shared...)
	m := run(t, prepare(t, local.Relay, source.URL))
	expect(t, local, shared, missing)
	require.LessOrEqual(t, m.counted("duplicate"), 1, "it was not paged through")
}

func TestPagesThroughASourceThatHangsUpOnEverySync(t *testing.T) {
	source := clienttest.Start(t, clienttest.Behavior{
		Info: map[string]any{"supported_nips": []int{77}},
		Intercept: func(c *clienttest.Conn, m clienttest.Message) bool {
			if m.Label == "NEG-OPEN" {
				c.Drop()
			}
			return false
		},
	})
	events, local := reviews("old", 5, 1), relaytest.Start(t)
	source.Add(events...)
	run(t, prepare(t, local.Relay, source.URL))
	expect(t, local, events)
}
