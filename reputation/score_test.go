package reputation

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCheapPraiseDoesNotCoverDearFraud(t *testing.T) {
	for name, buyer := range map[string]func(w *world, job int) Key{
		"one anchor":     func(w *world, _ int) Key { return w.anchors[0] },
		"several":        func(w *world, job int) Key { return w.anchors[job/100+job%2*2] },
		"ordinary users": func(w *world, job int) Key { return w.shoppers[job] },
	} {
		t.Run(name, func(t *testing.T) {
			w, thief := newWorld(1), key("thief")
			for job := range 100 {
				w.review(buyer(w, job), thief, 1, 1, float64(job%30))
			}
			require.Greater(t, w.rank().Score(thief).Rank(), 90)
			for job := 100; job < 105; job++ {
				w.review(buyer(w, job), thief, 0, 1000, 20)
			}
			score := w.rank().Score(thief)
			require.Less(t, score.Rank(), 35)
			require.Less(t, score.Expected, 0.5)

			w.review(w.shoppers[200], thief, 1, 1e9, 0)
			require.Less(t, w.rank().Score(thief).Rank(), 60, "a huge minted job must offset one theft at most")
		})
	}
}

func TestEachBoundDecidesSomeScore(t *testing.T) {
	provider := key("provider")
	crowd := func(w *world, buyers []Key, rating float64, sats int64, daysAgo float64) {
		for _, b := range buyers {
			w.review(b, provider, rating, sats, daysAgo)
		}
	}
	for _, c := range []struct {
		name      string
		play      func(*world)
		bound     Bound
		low, high int
	}{
		{"praise without standing", func(w *world) { crowd(w, w.newKeys(50), 1, 50, 0) }, BoundUnreviewed, 21, 21},
		{"much praise", func(w *world) { crowd(w, w.shoppers[:50], 0.9, 50, 0) }, BoundEvidence, 88, 90},
		{"little praise", func(w *world) { crowd(w, w.shoppers[100:103], 1, 50, 0) }, BoundBacking, 30, 70},
		{"cheap complaints against an anchor's praise", func(w *world) {
			crowd(w, w.anchors[:1], 1, 50, 0)
			crowd(w, w.puppets(0.001, w.knowingly(7)), 0, 1, 0)
		}, BoundShielded, 65, 89},
		{"turned bad", func(w *world) {
			crowd(w, w.shoppers[:100], 1, 50, 60)
			crowd(w, w.shoppers[100:120], 0, 50, 0)
		}, BoundRecent, 0, 35},
		{"turned bad, then lay low", func(w *world) {
			crowd(w, w.shoppers[:100], 1, 50, 160)
			crowd(w, w.shoppers[100:120], 0, 50, 100)
		}, BoundRecent, 0, 35},
		{"one bad job yesterday", func(w *world) {
			crowd(w, w.shoppers[1:100], 1, 50, 60)
			crowd(w, w.shoppers[:1], 0.2, 50, 1)
		}, BoundEvidence, 95, 100},
		{"failed at dear jobs", func(w *world) {
			crowd(w, w.shoppers[:100], 1, 1, 0)
			crowd(w, w.shoppers[100:105], 0, 1000, 0)
		}, BoundMoney, 0, 35},
		{"failed an anchor", func(w *world) {
			crowd(w, w.shoppers[:100], 1, 50, 0)
			crowd(w, w.anchors[:1], 0, 50, 0)
		}, BoundAnchors, 40, 40},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(1)
			c.play(w)
			x := w.rank().Explain(provider, 0)
			require.Equal(t, c.bound, x.Bound)
			require.GreaterOrEqual(t, x.Score.Rank(), c.low)
			require.LessOrEqual(t, x.Score.Rank(), c.high)
			require.Contains(t, x.Summary, boundSentences[c.bound])
			require.False(t, slices.Contains(x.Summary, ""))
		})
	}
}

func TestOldReviewsFade(t *testing.T) {
	anchor, mended, lapsed := key("anchor"), key("mended"), key("lapsed")
	r := record{anchors: []Key{anchor}}
	r.review(anchor, mended, 0, 50, 2*halfLifeDays)
	r.review(anchor, mended, 1, 50, 0)
	r.review(anchor, lapsed, 1, 50, 20_000)
	ranking := r.rank()
	opinion := ranking.Explain(mended, 1).Counted.Listed[0]
	require.Equal(t, 0.8, opinion.Rating)
	require.Equal(t, anchorVoice*1.25, opinion.Weight)
	require.Equal(t, Unreviewed().Rank(), ranking.Score(lapsed).Rank())
}

func TestPaidComplaintsWithoutStandingLowerOnlyExpectations(t *testing.T) {
	w := newWorld(1)
	victim := best(w.stalls, 1)
	before := w.rank().Score(victim[0].key)
	w.rate(w.newKeys(500), victim, 0)
	after := w.rank().Score(victim[0].key)
	require.Equal(t, before.Value, after.Value)
	require.Less(t, after.Expected, before.Expected)
	require.Greater(t, after.Expected, before.Expected-0.1)
}
