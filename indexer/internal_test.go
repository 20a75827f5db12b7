package indexer

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/souk-market/souk/indexer/catalog"
	"github.com/souk-market/souk/internal/bell"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
	"github.com/souk-market/souk/reputation"
)

func TestTheTallyCountsTheNewestOfWhatIsThere(t *testing.T) {
	buyer, provider := catalog.Key{1}, catalog.Key{2}
	rapid.Check(t, func(t *rapid.T) {
		var counter tally
		there := map[byte]evidenced{}
		for _, n := range rapid.SliceOf(rapid.ByteMax(11)).Draw(t, "toggled") {
			review := evidenced{
				Review:  reputation.Review{ID: [32]byte{n}, Buyer: buyer, Provider: provider, Rating: 1, Amount: int64(n) + 1},
				payment: payment{n % 2}, written: int64(n % 3),
			}
			if _, held := there[n]; held {
				delete(there, n)
				counter.remove(review)
			} else {
				there[n] = review
				counter.add(review)
			}
		}

		newest := map[payment]evidenced{}
		for _, n := range slices.Sorted(maps.Keys(there)) {
			if held, ok := newest[there[n].payment]; !ok || there[n].written > held.written {
				newest[there[n].payment] = there[n]
			}
		}
		var want, got [][32]byte
		for _, review := range newest {
			want = append(want, review.ID)
		}
		for _, opinion := range counter.market.Rank([]catalog.Key{buyer}, time.Unix(10, 0)).Explain(provider, 20).Counted.Listed {
			for _, review := range opinion.Latest {
				got = append(got, review.ID)
			}
		}
		require.ElementsMatch(t, want, got)
	})
}

func TestCostlyRequestsGetHalfACoreAndTheRestAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := newTurnstile()
		var served, refusedAtOnce atomic.Int32
		var crowd sync.WaitGroup
		started := time.Now()
		for range 100 {
			crowd.Go(func() {
				err := gate.pass(t.Context(), func() { time.Sleep(time.Second); served.Add(1) })
				if err != nil && time.Since(started) == 0 {
					refusedAtOnce.Add(1)
				}
			})
		}
		crowd.Wait()
		require.EqualValues(t, 3, served.Load(), "at 0, 2 and 4 seconds")
		require.EqualValues(t, 100-longestQueue, refusedAtOnce.Load())
		require.NoError(t, gate.pass(t.Context(), func() {}))
	})
}

func TestALoopRestsInProportionToItsWork(t *testing.T) {
	for cost, period := range map[time.Duration]time.Duration{
		0:                     5 * time.Millisecond,
		10 * time.Millisecond: 210 * time.Millisecond,
		time.Second:           2 * time.Second,
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			wake := bell.New()
			var starts []time.Time
			repeat(ctx, wake, 3*time.Second, func() pause {
				if starts = append(starts, time.Now()); len(starts) == 2 {
					stop()
				}
				wake.Ring()
				time.Sleep(cost)
				return pause{most: time.Hour}
			})
			require.Equal(t, period, starts[1].Sub(starts[0]))
		})
	}
}

func newIndexer(t testing.TB) *Indexer {
	x, err := New(Options{Config: Config{Network: "simnet"}, SecretKey: nostr.GeneratePrivateKey()})
	require.NoError(t, err)
	return x
}

func TestNothingIsAnsweredBeforeTheFirstRanking(t *testing.T) {
	x := newIndexer(t)
	require.False(t, x.IsReady())
	_, err := x.Find(t.Context(), Request{})
	require.ErrorIs(t, err, ErrNotReady)
	_, err = x.Search(t.Context(), nostr.Filter{Search: "sort:rank", Limit: 1})
	require.ErrorIs(t, err, ErrNotReady)
}

func TestScoresSpanSeveralPages(t *testing.T) {
	x := newIndexer(t)
	const providers = ScoresPerPage + 10
	for n := range providers {
		x.tally.market.Add(reputation.Review{Buyer: catalog.Key{1}, Provider: catalog.Key{2, byte(n), byte(n >> 8)}, Rating: 1, Amount: 1})
	}
	x.Refresh()
	first, err := x.Scores("")
	require.NoError(t, err)
	second, err := x.Scores(first.NextCursor)
	require.NoError(t, err)
	require.Empty(t, second.NextCursor)
	require.Len(t, slices.Compact(append(first.Scores, second.Scores...)), providers)
}

func TestOldTablesMakeRoom(t *testing.T) {
	cache := newTableCache()
	const fit = cacheSlots / tableOverhead
	for id := range uint64(fit + 1) {
		cache.put(&catalog.Scores{ID: id})
	}
	_, oldest := cache.get(0)
	_, next := cache.get(1)
	require.Equal(t, [2]bool{false, true}, [2]bool{oldest, next})
}

func FuzzAnyEventCanComeAndGo(f *testing.F) {
	key, now := protocoltest.NewKey(), time.Unix(1_700_000_000, 0)
	f.Add(protocoltest.NewSale(key, protocoltest.NewKey(), "job", "simnet", 1000, now).Review(1, "").String(), "", "")
	f.Add(key.Sign(protocol.Listing{Service: "job", Name: "Café 翻訳", Tags: []string{"text"}, Price: 1}.Event(now)).String(), "cafe 翻", cursor{}.String())
	f.Add(key.Sign(protocol.Profile{Name: "Name"}.Event(now)).String(), "\xff", "AA")
	f.Add(key.Sign(protocol.Assertion{Provider: key.Public, Rank: 50}.Event(now)).String(), "", "")
	f.Fuzz(func(t *testing.T, text, words, from string) {
		x := newIndexer(t)
		var event nostr.Event
		if event.UnmarshalJSON([]byte(text)) != nil {
			return
		}
		digest := x.Digest(&event)
		if digest == nil {
			return
		}
		x.Added([32]byte{1}, digest)
		x.Refresh()
		if _, err := x.Find(t.Context(), Request{Text: words, Cursor: from}); err != nil {
			require.ErrorAs(t, err, new(InputError))
		}
		x.Removed([32]byte{1}, digest)
		x.Refresh()
		market, err := x.Market()
		require.NoError(t, err)
		require.Zero(t, market.Offers+market.VerifiedReviews)
	})
}

func TestOnlyCorrectionsOfOnePointAreRationed(t *testing.T) {
	now, anchor := time.Unix(1_800_000_000, 0), catalog.Key{1}
	s, err := newSigner(nostr.GeneratePrivateKey(), func() time.Time { return now })
	require.NoError(t, err)
	var market reputation.Market
	for n := range byte(3) {
		market.Add(reputation.Review{Buyer: anchor, Provider: catalog.Key{2, n}, Rating: 1, Amount: 1000, Time: now.Unix()})
	}
	ranking := market.Rank([]catalog.Key{anchor}, now)
	for n := range byte(3) { // right, off by one, and off by two
		s.stored(s.key, catalog.Key{2, n}, asserted{ranking.Score(catalog.Key{2, n}).Rank() - int(n), 1})
	}
	s.nudges.AllowN(now, NudgeBurst)

	events, complete, err := s.events(ranking)
	require.NoError(t, err)
	require.False(t, complete)
	require.Len(t, events, 1)
	require.Equal(t, toHex(catalog.Key{2, 2}), events[0].Tags.GetD())

	now = now.Add(time.Second)
	events, complete, err = s.events(ranking)
	require.NoError(t, err)
	require.True(t, complete)
	require.Len(t, events, 2)
}
