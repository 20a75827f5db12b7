package reputation

import (
	"cmp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnExplanationReads(t *testing.T) {
	anchor, seller := key("anchor"), key("seller")
	r := record{anchors: []Key{anchor}}
	r.review(anchor, seller, 1, 1500, 0)
	r.review(anchor, seller, 0.6, 500, 0)
	r.review(anchor, seller, 0, 9, -1)
	for i := range 1200 {
		r.review(key(i), seller, 1, 1e6, float64(i))
	}
	x := r.rank().Explain(seller, 2)
	require.Equal(t, []string{
		"2 reviews by 1 buyer carried weight, for jobs of 500 to 1,500 sats.",
		"The weighted average rating is 0.90 out of 1.",
		"The score is that average, with a margin for doubt that shrinks as reviews come in.",
		"The ranking passed over 1,200 verified reviews by 1,200 buyers without standing, since a provider can pay itself from any number of keys.",
		"It leaves out 1 review dated after it was made.",
	}, x.Summary)
	require.Equal(t, Group{1, 2, []Opinion{{
		Buyer: anchor, Rating: 0.9, Weight: 6, Share: 1, Reviews: 2,
		Reason: ReasonAnchor, Why: "This buyer is an anchor: the ranking trusts it outright.",
		Latest: []WeighedReview{{r.reviews[0], 4.5}, {r.reviews[1], 1.5}},
	}}}, x.Counted)
	require.Len(t, x.PassedOver.Listed, 2)
	for i, o := range x.PassedOver.Listed {
		require.Equal(t, key(i), o.Buyer)
		require.Equal(t, "Only anchors count until they have liked two providers.", o.Why)
	}
}

func TestExplanationsAddUpToTheScores(t *testing.T) {
	w := newWorld(1)
	slander(5, 0)(w)
	r, reasons := w.rank(), map[Reason]bool{}
	for provider, score := range r.All() {
		x := r.Explain(provider, len(w.reviews))
		require.Equal(t, score, x.Score)
		require.Equal(t, score.Reviews, x.Counted.Reviews+x.PassedOver.Reviews)
		var all tally
		var shares float64
		for _, o := range slices.Concat(x.Counted.Listed, x.PassedOver.Listed) {
			for _, review := range o.Latest {
				all.add(review.Weight, review.Rating)
			}
			shares += o.Share
			reasons[o.Reason] = true
		}
		require.InDelta(t, 1, shares, 1e-9)
		if x.Bound == BoundEvidence {
			require.InDelta(t, score.Value, cautious(all), 1e-9)
		}
		require.True(t, slices.IsSortedFunc(x.Counted.Listed, func(a, b Opinion) int { return cmp.Compare(b.Weight, a.Weight) }))
		for i, o := range r.Explain(provider, 3).Counted.Listed {
			require.Equal(t, x.Counted.Listed[i].Buyer, o.Buyer)
		}
	}
	require.Equal(t, map[Reason]bool{ReasonAnchor: true, ReasonStanding: true, ReasonDissent: true, ReasonNoStanding: true}, reasons)
	require.Empty(t, r.Explain(w.stalls[0].key, -1).Counted.Listed)
}

func TestPriceRangesAreInSats(t *testing.T) {
	require.Equal(t, "1 sat", priceRange(1000, 1000))
	require.Equal(t, "50 sats", priceRange(50_000, 50_000))
	require.Equal(t, "0.001 to 12,345.678 sats", priceRange(1, 12_345_678))
}
