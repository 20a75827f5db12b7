package cluster

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
)

type metrics struct {
	replicas prometheus.Gauge
	writes   prometheus.Histogram
	// complaints keeps an outage from flooding the log.
	complaints *rate.Sometimes
}

func newMetrics(n *Node) metrics {
	factory := promauto.With(n.opts.Metrics)
	gauge := func(name, help string, value func() int64) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) })
	}
	flag := func(name, help string, isSet func() bool) {
		gauge(name, help, func() int64 {
			if isSet() {
				return 1
			}
			return 0
		})
	}
	flag("souk_cluster_writable", "Whether this node can write to its cluster.", func() bool { return n.refusal(0) == nil })
	flag("souk_cluster_signer", "Whether this node signs the cluster's assertions.", n.Signs)
	gauge("souk_cluster_applied_entry", "The last entry of the stream that this node has applied.", func() int64 { return int64(n.applied.Load()) })
	gauge("souk_cluster_lag_entries", "Entries that this node knows of and has not applied.", func() int64 {
		return max(0, int64(n.head.Load())-int64(n.applied.Load()))
	})
	gauge("souk_cluster_nodes", "Nodes heard from lately, this one included.", func() int64 {
		return int64(1 + n.peers.count(func(beat) bool { return true }))
	})
	gauge("souk_cluster_disagreeing_nodes", "Nodes whose network or anchors differ from this one's.", func() int64 {
		return int64(n.peers.count(func(b beat) bool { return b.Ranking != n.opts.Ranking }))
	})
	return metrics{
		replicas: factory.NewGauge(prometheus.GaugeOpts{
			Name: "souk_cluster_current_replicas", Help: "NATS servers that hold the stream and are in touch with its leader.",
		}),
		writes: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "souk_cluster_write_seconds", Help: "Time from an entry's first write until a quorum has synced it.",
			Buckets: prometheus.ExponentialBuckets(0.0005, 4, 9),
		}),
		complaints: &rate.Sometimes{Interval: 10 * time.Second},
	}
}
