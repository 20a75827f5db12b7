package pod

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("souk_pod_"+name, help, labels, nil)
}

var (
	readyMetric     = describe("ready", "Whether the Lightning node answers and is synced.")
	liquidityMetric = describe("liquidity_msat", "What the node can send (outgoing) and receive (incoming).", "direction")
	settledMetric   = describe("settled_msat_total", "Paid or earned since the ledger began, without fees.", "direction")
	feesMetric      = describe("fees_msat_total", "Routing fees paid since the ledger began.")
	openMetric      = describe("open_jobs", "Jobs that have not ended.", "direction")
	overdueMetric   = describe("overdue_jobs", "Purchases whose provider is sitting on the payment or the result.")
	waitingMetric   = describe("waiting_jobs", "Purchases that are delayed or waiting for the owner.")
	reservedMetric  = describe("reserved_msat", "Price and fee limit of the payments in flight.")
	availableMetric = describe("budget_available_sats", "The most that one purchase can cost now.")
	stoppedMetric   = describe("stopped", "Whether the pod is frozen, revoked or expired.")
	relayUpMetric   = describe("relay_connected", "Whether the relay is connected.", "relay")
	outboxMetric    = describe("outbox_events", "Events that the relay has yet to take.", "relay")
)

// RegisterMetrics makes the pod report to Prometheus.
func (p *Pod) RegisterMetrics(registry prometheus.Registerer) {
	ended := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "souk_pod_jobs_total", Help: "Jobs that have ended, by their last state and, unless they succeeded, the cause.",
	}, []string{"direction", "state", "cause"})
	ended.WithLabelValues(string(job.Outgoing), string(job.Delivered), "")
	ended.WithLabelValues(string(job.Incoming), string(job.Earned), "")
	durations := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "souk_pod_job_seconds", Help: "How long successful jobs took from the first request.", Buckets: prometheus.ExponentialBuckets(0.1, 2, 12),
	}, []string{"direction"})
	durations.WithLabelValues(string(job.Outgoing))
	durations.WithLabelValues(string(job.Incoming))
	p.Ledger.OnMove(func(j job.Job) {
		if j.State.IsFinal() {
			ended.WithLabelValues(string(j.Direction), string(j.State), string(j.Cause)).Inc()
		}
		if j.State == job.Delivered || j.State == job.Earned {
			durations.WithLabelValues(string(j.Direction)).Observe(j.UpdatedAt.Sub(j.CreatedAt).Seconds())
		}
	})
	registry.MustRegister(ended, durations, collector{p})
}

// collector reads the pod's state at each scrape.
type collector struct{ *Pod }

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(c.ctx, 5*time.Second)
	defer cancel()
	gauge := func(metric *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(metric, prometheus.GaugeValue, value, labels...)
	}
	_, notReady := c.Network()
	gauge(readyMetric, oneIf(notReady == nil))
	if liquidity, err := c.Node.Liquidity(ctx); err == nil {
		gauge(liquidityMetric, float64(liquidity.Outbound), string(job.Outgoing))
		gauge(liquidityMetric, float64(liquidity.Inbound), string(job.Incoming))
	}
	for _, relay := range c.Nostr.Relays() {
		gauge(relayUpMetric, oneIf(relay.Connected), relay.URL)
		gauge(outboxMetric, float64(relay.Waiting), relay.URL)
	}
	if budget, err := c.Gate.Budget(ctx); err == nil {
		gauge(reservedMetric, float64(budget.Reserved))
		gauge(availableMetric, float64(budget.AvailableSats))
		gauge(stoppedMetric, oneIf(budget.Stopped != ""))
	}
	err := c.Ledger.View(ctx, func(tx *ledger.Tx) error {
		var overdue, waiting float64
		for _, direction := range []job.Direction{job.Outgoing, job.Incoming} {
			totals, err := tx.Settled(direction, time.Time{}, time.Time{})
			if err != nil {
				return err
			}
			out <- prometheus.MustNewConstMetric(settledMetric, prometheus.CounterValue, float64(totals.Amount), string(direction))
			if direction == job.Outgoing {
				out <- prometheus.MustNewConstMetric(feesMetric, prometheus.CounterValue, float64(totals.Fees))
			}
			open, err := tx.OpenJobs(direction)
			if err != nil {
				return err
			}
			gauge(openMetric, float64(len(open)), string(direction))
			for _, j := range open {
				overdue, waiting = overdue+oneIf(j.IsOverdue(tx.Now())), waiting+oneIf(j.State.IsWaiting())
			}
		}
		gauge(overdueMetric, overdue)
		gauge(waitingMetric, waiting)
		return nil
	})
	if err != nil {
		out <- prometheus.NewInvalidMetric(openMetric, err)
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
