package relay_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
	"github.com/souk-market/souk/relay"
	"github.com/souk-market/souk/relay/relaytest"
	"github.com/souk-market/souk/relay/store"
)

// model is the relay as the NIPs describe it, with no index, cache or cleverness.
type model struct {
	accepted events // everything ever accepted
	now      func() nostr.Timestamp
}

func addressOf(e *nostr.Event) string {
	switch {
	case nostr.IsAddressableKind(e.Kind):
		return fmt.Sprintf("%d:%s:%s", e.Kind, e.PubKey, e.Tags.GetD())
	case nostr.IsReplaceableKind(e.Kind):
		return fmt.Sprintf("%d:%s:", e.Kind, e.PubKey)
	}
	return ""
}

func newestFirst(a, b *nostr.Event) int {
	return cmp.Or(cmp.Compare(b.CreatedAt, a.CreatedAt), cmp.Compare(a.ID, b.ID))
}

func isFor(wrap *nostr.Event, pubkey string) bool {
	return wrap.Kind == protocol.KindGiftWrap && wrap.Tags.FindWithValue("p", pubkey) != nil
}

func (m *model) stands(e *nostr.Event) bool {
	if expiration := e.Tags.Find("expiration"); expiration != nil {
		if at, _ := strconv.Atoi(expiration[1]); nostr.Timestamp(at) <= m.now() {
			return false
		}
	}
	address := addressOf(e)
	return !slices.ContainsFunc(m.accepted, func(other *nostr.Event) bool {
		if other.Kind != protocol.KindDeletion {
			return address != "" && other.Kind == e.Kind && other.PubKey == e.PubKey && addressOf(other) == address && newestFirst(other, e) < 0
		}
		byID := other.Tags.FindWithValue("e", e.ID) != nil && (other.PubKey == e.PubKey || isFor(e, other.PubKey))
		byAddress := address != "" && other.Tags.FindWithValue("a", address) != nil && other.PubKey == e.PubKey && other.CreatedAt >= e.CreatedAt
		return e.Kind != protocol.KindDeletion && (byID || byAddress)
	})
}

func (m *model) stored() events {
	return slices.SortedFunc(slices.Values(slices.DeleteFunc(slices.Clone(m.accepted), func(e *nostr.Event) bool { return !m.stands(e) })), newestFirst)
}

func sees(viewer string, f filter, e *nostr.Event) bool {
	return f.Matches(e) && (e.Kind != protocol.KindGiftWrap || isFor(e, viewer))
}

// query gives each filter's newest matches in turn, each event once.
func query(stored events, viewer string, filters []filter, limited bool) (found events) {
	for _, f := range filters {
		matches := slices.DeleteFunc(slices.Clone(stored), func(e *nostr.Event) bool { return !sees(viewer, f, e) })
		if limited && f.Limit > 0 {
			matches = matches[:min(len(matches), f.Limit)]
		}
		found = append(found, slices.DeleteFunc(matches, func(e *nostr.Event) bool { return slices.Contains(found, e) })...)
	}
	return found
}

// world draws events and filters from few values, so that they often meet.
type world struct {
	*rand.Rand
	keys []protocoltest.Key
	made events
	now  func() nostr.Timestamp
}

func pick[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

func several[T any](w *world, draw func() T) (values []T) {
	for range 1 + w.IntN(3) {
		values = append(values, draw())
	}
	return values
}

func (w *world) pubkey() string { return pick(w, w.keys...).Public }
func (w *world) word() string   { return pick(w, "", "shop", "shop-two", "x") }
func (w *world) date() nostr.Timestamp {
	return 1_700_000_000 + nostr.Timestamp(len(w.made)/10+w.IntN(6))
}
func (w *world) kind() int            { return pick(w, 0, 1059, 7000, 7000, 10050, 31990, 31990, 31990) }
func (w *world) recent() *nostr.Event { return pick(w, w.made[max(0, len(w.made)-30):]...) }

func (w *world) event() *nostr.Event {
	e := &nostr.Event{Kind: w.kind(), CreatedAt: w.date(), Content: strconv.Itoa(len(w.made))}
	e.Tags = several(w, func() tag { return pick(w, tag{"t", w.word()}, tag{"d", w.word()}, tag{"p", w.pubkey()}) })
	switch {
	case e.Kind == protocol.KindGiftWrap:
		e.Tags = append(e.Tags, tag{"p", w.pubkey()})
	case len(w.made) > 0 && w.IntN(6) == 0:
		e.Kind = protocol.KindDeletion
		e.Tags = several(w, func() tag { return pick(w, tag{"e", w.recent().ID}, tag{"a", addressOf(w.recent())}) })
	case w.IntN(8) == 0:
		e.Tags = append(e.Tags, tag{"expiration", fmt.Sprint(int(w.now()) + w.IntN(5))})
	}
	w.made = append(w.made, pick(w, w.keys...).Sign(e))
	return e
}

func (w *world) filter() (f filter) {
	f.Tags = nostr.TagMap{}
	for range w.IntN(4) {
		switch w.IntN(10) {
		case 0:
			f.IDs = several(w, func() string { return w.recent().ID })
		case 1, 2:
			f.Authors = several(w, w.pubkey)
		case 3, 4:
			f.Kinds = append(several(w, w.kind), 5)
		case 5:
			f.Tags["p"] = several(w, w.pubkey)
		case 6, 7:
			f.Tags[pick(w, "t", "d")] = several(w, w.word)
		case 8:
			f.Since = new(w.date() - 5)
		case 9:
			f.Until = new(w.date() - 3)
		}
	}
	f.Limit = pick(w, 0, 1, 2, 3, 8)
	return f
}

func TestTheRelayAgreesWithANaiveModel(t *testing.T) {
	// A cache that holds everything, one that is always evicting, and none.
	for seed, cache := range []relay.Size{1 << 20, 1 << 10, 0} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			checkAgainstModel(t, uint64(seed), cache)
		})
	}
}

func checkAgainstModel(t *testing.T, seed uint64, cache relay.Size) {
	clock := newClock()
	now := func() nostr.Timestamp { return nostr.Timestamp(clock.unix.Load()) }
	w := &world{Rand: rand.New(rand.NewPCG(seed, 1)), now: now}
	for i := range 3 {
		secret := fmt.Sprintf("%064x", i+1)
		public, _ := nostr.GetPublicKey(secret)
		w.keys = append(w.keys, protocoltest.Key{Secret: secret, Public: public})
	}
	m, viewer := &model{now: now}, w.keys[0]
	server := relaytest.Start(t, clock.install, func(o *relay.Options) { o.Config.Storage.Cache = cache })
	ctx := context.Background()

	for _, version := range []string{"one", "one", "two"} {
		follower := newMirror(t, version)
		server.Options.Follower = follower
		server.Restart()
		writer, reader, listener := relaytest.Dial(t, server.URL), relaytest.Dial(t, server.URL), relaytest.Dial(t, server.URL)
		reader.Authenticate(viewer)
		listener.Authenticate(viewer)
		live := map[string][]filter{}

		for step := range 90 {
			e := w.event()
			if w.IntN(8) == 0 {
				e = w.recent()
			}
			stands, isNew := m.stands(e), !slices.Contains(m.accepted, e)
			accepted, reason := writer.Offer(e)
			require.Equal(t, stands, accepted, "%s: %s", reason, e)
			var want, got []string
			if stands && isNew {
				m.accepted = append(m.accepted, e)
				for id, filters := range live {
					if slices.ContainsFunc(filters, func(f filter) bool { return sees(viewer.Public, f, e) }) {
						want = append(want, id)
					}
				}
			}
			for range want {
				message := listener.Read()
				require.Equal(t, e.ID, listener.Event(message).ID)
				got = append(got, message.Text(1))
			}
			require.ElementsMatch(t, want, got)

			stored := m.stored()
			for i := range 3 {
				filters := several(w, w.filter)
				asked := make([]any, len(filters))
				for i, f := range filters {
					asked[i] = f
				}
				c, id := reader, "query"
				if i == 0 {
					c, id = listener, fmt.Sprint(step%6)
					live[id] = filters
				}
				require.Equal(t, ids(query(stored, viewer.Public, filters, true)...), ids(c.Subscribe(id, asked...)...), "%v", filters)
				reader.Send("CLOSE", "query")
				require.Len(t, query(stored, viewer.Public, filters, false), count(t, reader, asked...), "%v", filters)
			}
			if step%10 == 0 {
				clock.advance(time.Second)
			}
		}
		follower.requireHolds(m.stored())

		// A ban hides exactly its events, and lifting it brings back exactly those.
		banned := w.pubkey()
		require.NoError(t, server.Relay.Store().SetRule(ctx, store.BannedKeys, banned, ""))
		rest := slices.DeleteFunc(m.stored(), func(e *nostr.Event) bool { return e.PubKey == banned })
		follower.requireHolds(rest)
		require.Equal(t, ids(query(rest, viewer.Public, []filter{{}}, true)...), ids(reader.Query(everything)...))
		require.NoError(t, server.Relay.Store().ClearRule(ctx, store.BannedKeys, banned))
		follower.requireHolds(m.stored())
	}
}
