package relay

import (
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"github.com/souk-market/souk/relay/store"
)

type metrics struct {
	accepted    prometheus.Counter
	events      map[string]prometheus.Counter
	queries     prometheus.Histogram
	slowReaders prometheus.Counter
	// faults keeps a failing disk from flooding the log.
	faults rate.Sometimes
}

func newMetrics(r *Relay) *metrics {
	factory := promauto.With(r.opts.Metrics)
	gauge := func(name, help string, value func() float64) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value)
	}
	gauge("souk_relay_connections", "Open websocket connections.", func() float64 { return float64(r.gate.open()) })
	gauge("souk_relay_subscriptions", "Open subscriptions.", func() float64 { return float64(r.hub.subscriptions()) })
	gauge("souk_relay_backlog_bytes", "Bytes that wait for clients to take them.", func() float64 { return float64(r.backlogs.total.Load()) })
	gauge("souk_relay_store_bytes", "Size of the journal and the index.", func() float64 { return float64(r.store.DiskBytes()) })

	events := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "souk_relay_events_total", Help: "Events received, by result: accepted, or the prefix of the refusal.",
	}, []string{"result"})
	m := &metrics{
		accepted: events.WithLabelValues("accepted"),
		events:   map[string]prometheus.Counter{},
		queries: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "souk_relay_query_seconds", Help: "Time from REQ or COUNT to its last stored result.",
			Buckets: prometheus.ExponentialBuckets(0.0001, 4, 9),
		}),
		slowReaders: factory.NewCounter(prometheus.CounterOpts{
			Name: "souk_relay_slow_readers_total", Help: "Connections dropped for falling too far behind.",
		}),
		faults: rate.Sometimes{Interval: 10 * time.Second},
	}
	for _, prefix := range []string{"duplicate", "invalid", "blocked", "restricted", "auth-required", "rate-limited", "error"} {
		m.events[prefix] = events.WithLabelValues(prefix)
	}
	return m
}

func (m *metrics) countEvent(err error) {
	if err == nil {
		m.accepted.Inc()
		return
	}
	refusal, _ := errors.AsType[store.Refusal](err)
	counter := m.events[refusal.Prefix()]
	if counter == nil {
		counter = m.events["error"]
	}
	counter.Inc()
}

func (m *metrics) timeQuery(start time.Time) { m.queries.Observe(time.Since(start).Seconds()) }
