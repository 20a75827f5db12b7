package reputation

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// anyWorld ranges from empty, through young and thinly anchored, to well anchored.
func anyWorld(t *rapid.T) *world {
	w := &world{Rand: rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))}
	w.stalls, w.shoppers = w.town(
		rapid.SampledFrom([]int{1, 3, 10, 40}).Draw(t, "providers"), 40, rapid.SampledFrom([]int{0, 20, 200, 1500}).Draw(t, "jobs"))
	w.anchors = w.newKeys(rapid.IntRange(1, 3).Draw(t, "anchors"))
	for range rapid.SampledFrom([]int{0, 1, 2, 4, 20, 60}).Draw(t, "anchors' jobs") {
		w.buy(skewed(w, w.anchors), skewed(w, w.stalls), w.past())
	}
	return w
}

// anyReview is among the given keys, and runs to every extreme.
func anyReview(keys []Key) *rapid.Generator[Review] {
	return rapid.Custom(func(t *rapid.T) Review {
		return Review{
			Buyer:    rapid.SampledFrom(keys).Draw(t, "buyer"),
			Provider: rapid.SampledFrom(keys).Draw(t, "provider"),
			Rating:   rapid.OneOf(rapid.Float64Range(0, 1), rapid.SampledFrom([]float64{0.5, 0.9, 1})).Draw(t, "rating"),
			Amount:   rapid.Int64Range(1, math.MaxInt64).Draw(t, "amount"),
			Time:     now.Unix() - rapid.Int64Range(-2*hour, now.Unix()).Draw(t, "age"),
		}
	})
}

func TestNewKeysReviewingEachOtherChangeNoScore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := anyWorld(t)
		want := scoresOf(w.rank())
		w.town(rapid.IntRange(1, 100).Draw(t, "fake providers"), 50, rapid.IntRange(0, 2000).Draw(t, "fake jobs"))
		w.reviews = append(w.reviews, rapid.SliceOf(anyReview(w.newKeys(20))).Draw(t, "ring")...)
		got := scoresOf(w.rank())
		for provider, score := range got {
			if _, real := want[provider]; !real {
				require.Equal(t, unreviewed, score.Value)
				delete(got, provider)
			}
		}
		require.Equal(t, want, got)
	})
}

func TestOrderOfArrivalChangesNoBit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := anyWorld(t)
		if rapid.Bool().Draw(t, "unanchored") {
			w.anchors = nil
		}
		want := scoresOf(w.rank())
		w.Shuffle(len(w.reviews), func(i, j int) { w.reviews[i], w.reviews[j] = w.reviews[j], w.reviews[i] })
		slices.Reverse(w.anchors)
		w.anchors = append(w.anchors, w.anchors...)
		require.Equal(t, want, scoresOf(w.rank()))
	})
}

// A market that was edited and ranked all along must agree with one built from scratch.
func TestEditsAndCachesLeaveNoTrace(t *testing.T) {
	keys := new(world).newKeys(6)
	rapid.Check(t, func(t *rapid.T) {
		pool := rapid.SampledFrom(rapid.SliceOfN(anyReview(keys), 1, 40).Draw(t, "reviews"))
		anchors := keys[:rapid.IntRange(0, 2).Draw(t, "anchors")]
		var m Market
		present, made := map[Review]bool{}, map[*Ranking]Explanation{}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				for _, r := range rapid.SliceOf(pool).Draw(t, "added") {
					m.Add(r)
					present[r] = true
				}
			},
			"remove": func(t *rapid.T) {
				r := pool.Draw(t, "removed")
				m.Remove(r)
				delete(present, r)
			},
			"rank": func(t *rapid.T) {
				asOf := now.Add(time.Duration(rapid.IntRange(-hour, 3*hour).Draw(t, "offset")) * time.Second)
				fresh := record{reviews: slices.Collect(maps.Keys(present))}
				r := m.Rank(anchors, asOf)
				require.Equal(t, scoresOf(fresh.market().Rank(anchors, asOf)), scoresOf(r))
				made[r] = r.Explain(keys[2], 100)
			},
		})
		for r, then := range made {
			require.Equal(t, then, r.Explain(keys[2], 100), "a ranking must never change")
		}
	})
}

func TestScoresStayInRangeOnExtremeReviews(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := anyWorld(t)
		keys := slices.Concat(w.anchors, w.shoppers[:3], []Key{w.stalls[0].key, skewed(w, w.stalls).key})
		w.reviews = append(w.reviews, rapid.SliceOfN(anyReview(keys), 10, 80).Draw(t, "extremes")...)
		for _, s := range w.rank().All() {
			require.True(t, s.Value >= 0 && s.Value <= 1 && s.Expected >= 0 && s.Expected <= 1, "%+v", s)
		}
	})
}

func TestImpossibleReviewsAreIgnored(t *testing.T) {
	anchor, seller := key("anchor"), key("seller")
	r := record{anchors: []Key{anchor}}
	r.review(anchor, anchor, 1, 50, 0)
	r.review(anchor, seller, 1, 0, 0)
	r.review(anchor, seller, 1, 50, 1e6)
	for _, rating := range []float64{-0.1, 1.1, math.NaN(), math.Inf(1)} {
		r.review(anchor, seller, rating, 50, 0)
	}
	require.Empty(t, scoresOf(r.rank()))
}

func TestAReviewCountsFromItsOwnSecond(t *testing.T) {
	var m Market
	anchors, seller := []Key{key("anchor")}, key("seller")
	m.Add(Review{Buyer: anchors[0], Provider: seller, Rating: 1, Amount: sat, Time: now.Unix() + 10})
	for _, c := range []struct{ second, reviews int }{{9, 0}, {10, 1}, {9, 0}} {
		require.Equal(t, c.reviews, m.Rank(anchors, now.Add(time.Duration(c.second)*time.Second)).Score(seller).Reviews)
	}
}

func TestRemovedBuyersAreForgotten(t *testing.T) {
	w := newWorld(1)
	m := w.market()
	for _, r := range w.reviews[1:] {
		m.Remove(r)
	}
	require.Len(t, m.Rank(nil, now).buyers, 1)
}

func TestRankingWhileTheMarketChanges(t *testing.T) {
	w := newWorld(1)
	var m Market
	var work sync.WaitGroup
	for part := range slices.Chunk(w.reviews, 2000) {
		work.Go(func() {
			for _, r := range part {
				m.Remove(r)
				m.Add(r)
			}
			m.Rank(w.anchors, now).ForViewer(w.shoppers[0]).Explain(w.stalls[0].key, 5)
		})
	}
	work.Wait()
	require.Equal(t, scoresOf(w.rank()), scoresOf(m.Rank(w.anchors, now)))
}

// Audits recompute scores on other machines, so this must pass on every CPU.
// A change that alters the digest needs a new Version.
func TestScoresOfThisVersionAreFixed(t *testing.T) {
	var r record
	random := rand.New(rand.NewPCG(1, 1))
	for range 6000 {
		provider := random.IntN(1 + random.IntN(80))
		rating := float64(max(random.IntN(101), 100-provider*random.IntN(2))) / 100
		r.review(key("buyer", random.IntN(1+random.IntN(900))), key(provider), rating, 1+random.Int64N(200), float64(random.IntN(400)))
	}
	r.review(key("new"), key(1), 1, 50, 0)
	r.review(key("new"), key(2), 1, 50, 0)
	m, digest := r.market(), sha256.New()
	for _, anchors := range [][]Key{nil, {key("new")}, {key("buyer", 0), key("buyer", 1)}} {
		for _, s := range m.Rank(anchors, now).All() {
			require.NoError(t, binary.Write(digest, binary.BigEndian, []float64{s.Value, s.Expected}))
		}
	}
	_, err := fmt.Fprint(digest, Parameters())
	require.NoError(t, err)
	require.Equal(t, "1 af399705b547ff26", fmt.Sprintf("%s %.8x", Version, digest.Sum(nil)))
}
