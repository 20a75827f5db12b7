package reputation

import (
	"math/rand/v2"
	"runtime"
	"testing"
)

// BenchmarkMillion has 100,000 providers, 300,000 buyers and 1,000,000 reviews.
func BenchmarkMillion(b *testing.B) {
	w := &world{Rand: rand.New(rand.NewPCG(1, 0))}
	w.stalls, w.shoppers = w.town(100_000, 300_000, 700_000)
	// A busy centre, so that trust reaches most buyers and every pass has work.
	for range 300_000 {
		w.buy(skewed(w, w.shoppers[:60_000]), skewed(w, w.stalls[:200]), w.past())
	}
	w.anchors = w.shoppers[:5]

	b.Run("load and rank", func(b *testing.B) {
		for b.Loop() {
			w.rank()
		}
	})
	before := liveHeap()
	m := w.market()
	r := m.Rank(w.anchors, now)
	held := liveHeap() - before

	b.Run("1000 edits and rank", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			for range 500 {
				review := w.reviews[w.IntN(len(w.reviews))]
				m.Remove(review)
				review.Time--
				m.Add(review)
			}
			m.Rank(w.anchors, now)
		}
		b.ReportMetric(held, "MiB-held")
	})
	b.Run("viewer", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			r.ForViewer(w.shoppers[100])
		}
	})
	b.Run("explain the busiest", func(b *testing.B) {
		for b.Loop() {
			r.Explain(w.stalls[0].key, 20)
		}
	})
}

func liveHeap() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}
