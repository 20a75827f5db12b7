package reputation

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// youngWorld has 3 to 10 sellers, of which one anchor liked the first few.
func youngWorld(t *rapid.T) (w *world, liked []*stall) {
	w = &world{Rand: rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))}
	w.stalls, w.shoppers = w.town(rapid.IntRange(3, 10).Draw(t, "sellers"), 30, rapid.IntRange(0, 300).Draw(t, "jobs"))
	w.anchors = w.newKeys(1)
	liked = w.stalls[:rapid.IntRange(1, len(w.stalls)).Draw(t, "liked")]
	w.rate(w.anchors, liked, rapid.SampledFrom([]float64{0.6, 0.8, 1}).Draw(t, "rating"))
	return w, liked
}

func TestShellsMintedByALikedSellerGetNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, liked := youngWorld(t)
		before := maps.Collect(w.rank().All())
		cheat, shells := *rapid.SampledFrom(liked).Draw(t, "cheat"), w.shells(10)
		cheat.price = rapid.Int64Range(1, 1e9).Draw(t, "minted price")
		w.rate(w.newKeys(200), append(shells, &cheat), 1)
		r := w.rank()
		for _, s := range shells {
			require.Equal(t, unreviewed, r.Score(s.key).Value)
		}
		for provider, score := range before {
			require.Equal(t, score.Value, r.Score(provider).Value)
		}
	})
}

func TestShellsStayBelowLikedSellers(t *testing.T) {
	for name, attack := range map[string]struct{ keys, shells, sats int }{
		"however many shells":        {40, 40, 0},
		"with token payments":        {200, 20, 1},
		"with 100 full-price buyers": {100, 4, 50},
	} {
		t.Run(name, func(t *testing.T) {
			rapid.Check(t, func(t *rapid.T) {
				w, liked := youngWorld(t)
				keys, shells := w.newKeys(attack.keys), w.shells(attack.shells)
				w.rate(keys, slices.Concat(shells, liked[:1]), 1)
				for _, s := range liked[1:] {
					w.rate(keys, []*stall{{key: s.key, price: int64(attack.sats)}}, 0.9)
				}
				r := w.rank()
				top := sortedBy(shells, r.values())[0]
				for _, s := range liked {
					// Its real customers may have sunk it below any unknown.
					if score := r.Score(s.key); score.Rank() > Unreviewed().Rank() {
						require.Less(t, r.Score(top.key).Value, score.Value)
					}
				}
			})
		})
	}
}

func TestOneAnchorOrdersThreeSellers(t *testing.T) {
	anchor, good, bad, untried := key("anchor"), key("good"), key("bad"), key("untried")
	r := record{anchors: []Key{anchor}}
	ranks := func() []int {
		ranking := r.rank()
		return []int{ranking.Score(good).Rank(), ranking.Score(untried).Rank(), ranking.Score(bad).Rank()}
	}
	require.Equal(t, []int{21, 21, 21}, ranks())
	r.review(anchor, good, 1, 50, 0)
	r.review(anchor, bad, 0, 50, 0)
	require.Equal(t, []int{89, 21, 3}, ranks())
	r.review(anchor, good, 1, 50, 0)
	require.Equal(t, []int{94, 21, 3}, ranks())

	for i := range 500 {
		for j, seller := range []Key{good, bad, untried} {
			r.review(key(i), seller, float64(min(j, 1)), 1e6, 0)
		}
	}
	require.Equal(t, []int{94, 21, 3}, ranks())
}

func TestCustomersCountInAYoungMarket(t *testing.T) {
	anchor, a, b, better, worse := key("anchor"), key("a"), key("b"), key("better"), key("worse")
	r := record{anchors: []Key{anchor}}
	for i := range 21 {
		buyer := key(i)
		if i == 0 {
			buyer = anchor
		} else {
			r.review(buyer, better, 1, 50, 0)
			r.review(buyer, worse, 0.1, 50, 0)
		}
		r.review(buyer, a, 0.9, 50, 0)
		r.review(buyer, b, 0.9, 50, 0)
	}
	ranking := r.rank()
	require.Equal(t, BoundYoung, ranking.Explain(better, 0).Bound)
	require.Less(t, ranking.Score(better).Value, ranking.Score(a).Value)
	require.Greater(t, ranking.Score(better).Rank(), 40)
	require.Less(t, ranking.Score(worse).Value, unreviewed)
	require.Equal(t, []Key{better}, ranking.WorthTrying(10))
}

func TestAFewLikedProvidersOpenALargeMarket(t *testing.T) {
	for likes := 1; likes <= 3; likes++ {
		w := newWorld(uint64(likes))
		w.anchors = w.newKeys(1)
		w.rate(w.anchors, w.stalls[:likes], 1)
		r := w.rank()
		others := sortedBy(w.stalls[likes:], r.values())
		require.Greater(t, meanSuccess(others[:10]), meanSuccess(best(others, 10))-0.04)
		if likes == 1 {
			require.Equal(t, BoundHearsay, r.Explain(others[0].key, 0).Bound)
			require.Equal(t, Unreviewed().Rank(), r.Score(others[0].key).Rank())
			require.Equal(t, Unreviewed().Rank(), r.Score(others[len(others)-1].key).Rank())
			require.Empty(t, r.WorthTrying(10), "hearsay must not steer an anchor's purchases")
		} else {
			require.Greater(t, r.Score(others[0].key).Rank(), 85)
		}
	}
}
