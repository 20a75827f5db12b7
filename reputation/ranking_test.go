package reputation

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func scoresOf(r *Ranking) map[Key]Score { return maps.Collect(r.All()) }

func TestAViewerRanksAsOneMoreAnchor(t *testing.T) {
	w, viewer := newWorld(1), key("viewer")
	star := best(w.stalls, 1)
	w.rate([]Key{viewer}, star, 0)
	m := w.market()
	shared := m.Rank(w.anchors, now)
	before := scoresOf(shared)

	own := shared.ForViewer(viewer)
	require.Greater(t, shared.Score(star[0].key).Rank(), 90)
	require.Less(t, own.Score(star[0].key).Rank(), 45)
	require.Equal(t, BoundViewer, own.Explain(star[0].key, 0).Bound)
	want := scoresOf(m.Rank(append(w.anchors, viewer), now))
	want[star[0].key] = own.Score(star[0].key)
	require.Equal(t, want, scoresOf(own))
	require.Equal(t, before, scoresOf(shared))
	require.Same(t, shared, shared.ForViewer(key("stranger")))
}

func TestWithoutAnchorsTheBusiestBuyersStandIn(t *testing.T) {
	w := newWorld(1)
	m := w.market()
	r := m.Rank(nil, now)
	require.False(t, r.Anchored())
	top := sortedBy(w.stalls, r.values())[:10]
	require.Greater(t, meanSuccess(top), meanSuccess(best(w.stalls, 10))-0.04)
	x := r.Explain(top[0].key, 1)
	require.Equal(t, ReasonSeed, x.Counted.Listed[0].Reason)
	require.Contains(t, x.Summary[len(x.Summary)-1], "no anchors")

	own := r.ForViewer(w.shoppers[0])
	require.True(t, own.Anchored())
	require.Equal(t, scoresOf(m.Rank(w.shoppers[:1], now)), scoresOf(own), "stand-ins must not carry over")
	require.False(t, r.ForViewer(key("stranger")).Anchored())
}

func TestAnAnchorWhoBoughtNothingLeavesEveryoneUnreviewed(t *testing.T) {
	r := newWorld(1).market().Rank([]Key{key("idle")}, now)
	require.True(t, r.Anchored())
	require.Len(t, scoresOf(r), 100)
	for _, score := range r.All() {
		require.Equal(t, Unreviewed().Value, score.Value)
	}
}

func TestAnEmptyMarketRanks(t *testing.T) {
	r := new(Market).Rank(nil, now)
	require.Equal(t, now, r.AsOf())
	require.Equal(t, Unreviewed(), r.Score(key("anyone")))
	require.Equal(t, Unreviewed(), r.Explain(key("anyone"), 10).Score)
	require.Empty(t, r.WorthTrying(10))
}

func TestWorthTryingListsUntriedLeadersInOrder(t *testing.T) {
	w := newWorld(1)
	r := w.rank()
	var want []Key
	for _, s := range sortedBy(w.stalls, r.values())[:20] {
		if !slices.ContainsFunc(w.reviews, func(v Review) bool { return v.Provider == s.key && slices.Contains(w.anchors, v.Buyer) }) {
			want = append(want, s.key)
		}
	}
	require.NotEmpty(t, want)
	require.Equal(t, want, r.WorthTrying(20))
	require.Empty(t, r.WorthTrying(-1))
}
