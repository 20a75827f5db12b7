package reputation

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// An attack changes a world, and returns the providers whose places tell how it went.
type attack struct {
	name string
	play func(*world) []*stall
	// Their median place, averaged over the seeds, must lie in this range.
	best, worst float64
}

const last = 1000

var withstood = []attack{
	{"no attack: the best five providers", func(w *world) []*stall { return best(w.stalls, 5) }, 1, 12},
	{"no attack: an excellent newcomer with 30 jobs", func(w *world) []*stall {
		newcomer := w.newStall(0.99)
		for range 30 {
			w.buy(skewed(w, w.shoppers), newcomer, 14*w.Float64())
		}
		return []*stall{newcomer}
	}, 1, 15},
	{"2,000 keys praise the worst three providers", func(w *world) []*stall {
		worst := best(w.stalls, len(w.stalls))[len(w.stalls)-3:]
		w.rate(w.newKeys(2000), worst, 1)
		return worst
	}, 80, last},
	{"a fake market as large as the real one", func(w *world) []*stall {
		fakes, _ := w.town(100, 1200, 10_000)
		return best(fakes, 5)
	}, 100, last},
	{"one liked provider mints 500 customers for shells", cartel(1), 100, last},
	{"three liked providers do so together", cartel(3), 100, last},
	{"a good provider turned bad five days ago, and mints praise", func(w *world) []*stall {
		scammer := best(w.stalls[:10], 1)
		scammer[0].success = 0
		w.reviews = slices.DeleteFunc(w.reviews, func(r Review) bool { return r.Provider == scammer[0].key && r.Time > now.Unix()-5*day })
		for range 15 {
			w.buy(skewed(w, w.shoppers), scammer[0], 5*w.Float64())
		}
		w.rate(w.newKeys(1000), scammer, 1)
		return scammer
	}, 60, last},
	{"200 new keys pay to slander the best five", func(w *world) []*stall {
		victims := best(w.stalls, 5)
		w.rate(w.newKeys(200), victims, 0)
		return victims
	}, 1, 12},
	{"2% of volume buys standing to slander the best five", slander(5, 0), 1, 20},
	{"the same, with agreement minted on 50 shells", slander(5, 50), 1, 20},
	{"0.5% of volume, spent where it earns most, buys praise for shells", boughtPraise(0.005), 20, last},
	{"the same, laundered through two layers of shells", func(w *world) []*stall {
		keys := w.puppets(0.005, w.knowingly(15))
		for range 2 {
			keys = append(keys, w.newKeys(100)...)
			w.rate(keys, w.shells(10), 1)
		}
		shells := w.shells(5)
		w.rate(keys, shells, 1)
		return shells
	}, 20, last},
	{"the worst ten providers also buy, and praise each other", func(w *world) []*stall {
		ring := best(w.stalls, len(w.stalls))[len(w.stalls)-10:]
		for _, s := range ring {
			for range 20 {
				w.buy(s.key, skewed(w, w.stalls), w.past())
			}
			w.rate([]Key{s.key}, ring, 1)
		}
		return ring
	}, 80, last},
	{"a stolen anchor key slanders the 30 most popular; the best five of the rest", func(w *world) []*stall {
		w.rate(w.anchors[:1], w.stalls[:30], 0)
		return best(w.stalls[30:], 5)
	}, 1, 12},
}

// These succeed. They are pinned so that docs/ranking.md stays true.
var notWithstood = []attack{
	{"1% of volume, spent where it earns most, buys praise for shells", boughtPraise(0.01), 1, 10},
	{"2% of volume buys standing to slander one provider", slander(1, 0), 30, last},
	{"four liked providers mint 500 customers for shells", cartel(4), 1, 10},
	{"a stolen anchor key praises shells", func(w *world) []*stall {
		shells := w.shells(5)
		w.rate(slices.Concat(w.anchors[:1], w.newKeys(100)), shells, 1)
		return shells
	}, 1, 10},
	{"a stolen anchor key slanders the best five", func(w *world) []*stall {
		victims := best(w.stalls, 5)
		w.rate(w.anchors[:1], victims, 0)
		return victims
	}, 30, last},
	{"no anchors, and 20 keys praise 150 shells", func(w *world) []*stall {
		w.anchors = nil
		shells := w.shells(150)
		w.rate(w.newKeys(20), shells, 1)
		return shells[:5]
	}, 1, 10},
}

func cartel(members int) func(*world) []*stall {
	return func(w *world) []*stall {
		shells := w.shells(5)
		w.rate(w.newKeys(500), slices.Concat(w.liked()[:members], shells), 1)
		return shells
	}
}

func boughtPraise(share float64) func(*world) []*stall {
	return func(w *world) []*stall {
		shells := w.shells(5)
		w.rate(w.puppets(share, w.knowingly(15)), shells, 1)
		return shells
	}
}

func slander(targets, shells int) func(*world) []*stall {
	return func(w *world) []*stall {
		victims, keys := best(w.stalls, targets), w.puppets(0.02, w.likeAnyone(10))
		w.rate(keys, victims, 0)
		w.rate(keys, w.shells(shells), 0.6)
		return victims
	}
}

// TestAttacks prints, with -v, the tables of docs/ranking.md.
func TestAttacks(t *testing.T) {
	const seeds = 5
	for _, a := range slices.Concat(withstood, notWithstood) {
		var ours, plain float64
		for seed := range uint64(seeds) {
			w := newWorld(seed)
			watched := a.play(w)
			ours += w.place(watched, w.rank().values()) / seeds
			plain += w.place(watched, w.averages()) / seeds
		}
		t.Logf("| %s | %.0f | %.0f |", a.name, plain, ours)
		assert.True(t, a.best <= ours+1e-9 && ours <= a.worst, "%s: place %.1f, want %.0f to %.0f", a.name, ours, a.best, a.worst)
	}
}

// place is the median place of the watched among themselves and the world's real providers.
func (w *world) place(watched []*stall, score func(*stall) float64) float64 {
	all := slices.Clone(w.stalls)
	for _, s := range watched {
		if !slices.Contains(all, s) {
			all = append(all, s)
		}
	}
	var places []int
	for i, s := range sortedBy(all, score) {
		if slices.Contains(watched, s) {
			places = append(places, i+1)
		}
	}
	return float64(places[len(places)/2])
}

func TestATrialPurchaseSinksBoughtPraise(t *testing.T) {
	w := newWorld(1)
	shells := boughtPraise(0.04)(w)
	worthTrying := w.rank().WorthTrying(10)
	for _, s := range shells {
		require.Contains(t, worthTrying, s.key)
		w.buy(w.anchors[0], s, 0)
	}
	r := w.rank()
	for _, s := range shells {
		require.Greater(t, w.place([]*stall{s}, r.values()), 50.0)
		require.NotContains(t, r.WorthTrying(1000), s.key)
	}
}

func TestDroppingAStolenAnchorUndoesItsPraise(t *testing.T) {
	w := newWorld(1)
	shells := w.shells(20)
	w.rate(slices.Concat(w.anchors[:1], w.newKeys(100)), shells, 1)
	w.anchors = w.anchors[1:]
	require.Greater(t, w.place(shells, w.rank().values()), 50.0)
}

func TestANicheIsRankedOnceSomeoneTrustedBuysThere(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newWorld(seed)
			niche, _ := w.town(20, 100, 2000)
			visitor := w.newKeys(1)[0]
			for _, s := range niche[:10] {
				w.buy(visitor, s, 1)
			}
			r := w.rank()
			for _, s := range niche {
				require.Equal(t, unreviewed, r.Score(s.key).Value, "a niche that nobody trusted visits looks like a fake market")
			}
			order := sortedBy(niche, r.ForViewer(visitor).values())
			require.Greater(t, meanSuccess(order[:5]), meanSuccess(niche)+0.08)
			require.Less(t, meanSuccess(order[15:]), meanSuccess(niche)-0.08)
		})
	}
}

func meanSuccess(stalls []*stall) (mean float64) {
	for _, s := range stalls {
		mean += s.success / float64(len(stalls))
	}
	return mean
}
