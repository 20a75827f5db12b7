package indexer

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	offers, reviews, rankedAt prometheus.Gauge
	assertions, unverified    prometheus.Counter
	work                      *prometheus.HistogramVec
}

// newMetrics registers nothing if registry is nil.
func newMetrics(registry prometheus.Registerer, anchors int) metrics {
	const prefix = "souk_indexer_"
	with := promauto.With(registry)
	gauge := func(name, help string) prometheus.Gauge {
		return with.NewGauge(prometheus.GaugeOpts{Name: prefix + name, Help: help})
	}
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Name: prefix + name, Help: help})
	}
	gauge("anchors", "Anchors of the ranking. With none, nothing is signed.").Set(float64(anchors))
	return metrics{
		offers:     gauge("offers", "Offers in the catalogue."),
		reviews:    gauge("verified_reviews", "Verified reviews in the ranking."),
		rankedAt:   gauge("ranking_timestamp_seconds", "When the ranking being served was made."),
		assertions: counter("assertions_total", "Rank assertions issued, corrected or withdrawn."),
		unverified: counter("unverified_reviews_total", "Reviews whose evidence failed."),
		work: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: prefix + "work_seconds", Help: "Time taken by each kind of work.", Buckets: prometheus.ExponentialBuckets(0.0001, 4, 9),
		}, []string{"work"}),
	}
}

func (m metrics) time(work string, started time.Time) {
	m.work.WithLabelValues(work).Observe(time.Since(started).Seconds())
}
