// Package mirror copies other relays' public events into a local one, so that
// a new marketplace does not start empty.
//
// Events pass the local relay's own rules, as if published to it. Gift wraps
// are never asked for, and nothing is sent back. Each source is followed live,
// and caught up with on every connection: by negentropy where it offers that,
// by paging otherwise.
package mirror

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"log/slog"
	"sync"

	"github.com/nbd-wtf/go-nostr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/souk-market/souk/internal/netguard"
	"github.com/souk-market/souk/relay/client"
	"github.com/souk-market/souk/relay/store"
)

// Local is the relay that receives the copies.
type Local interface {
	// Add returns for each event nil, a store.Refusal or the store's failure.
	Add(ctx context.Context, events ...*nostr.Event) []error
	// Refs yields the stored events that match, newest first.
	Refs(ctx context.Context, filter nostr.Filter) iter.Seq2[store.Ref, error]
}

// Options wire a Mirror into a program.
type Options struct {
	Config Config
	// Taken are the kinds that the local relay takes.
	Taken   []int
	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

// Mirror follows the configured relays.
type Mirror struct {
	pool    *client.Pool
	sources []*source
}

// New checks the options and returns a mirror that has not connected yet.
func New(local Local, options Options) (*Mirror, error) {
	config, log := options.Config, cmp.Or(options.Logger, slog.Default())
	kinds, err := config.kinds(options.Taken)
	if err := errors.Join(config.Validate(), err); err != nil {
		return nil, err
	}
	dialer := netguard.Dialer{AllowPrivate: true, SOCKSProxy: config.SOCKSProxy} // the operator chose these relays
	pool, err := client.NewPool(config.Relays, client.Options{Dialer: dialer, Logger: log})
	if err != nil {
		return nil, err
	}
	outcomes := promauto.With(options.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "souk_mirror_events_total",
		Help: "Events received from mirrored relays, by what became of them.",
	}, []string{"source", "result"})

	m := &Mirror{pool: pool}
	for _, remote := range pool.Relays() {
		log := log.With("source", remote.URL())
		m.sources = append(m.sources, &source{
			remote: remote, local: local, log: log, filter: nostr.Filter{Kinds: kinds},
			windowSize: windowSize, restFactor: restFactor,
			writer: newWriter(local, log, outcomes.MustCurryWith(prometheus.Labels{"source": remote.URL()})),
		})
	}
	return m, nil
}

// Run mirrors until ctx ends, outlasting any failure of a source or of the disk.
// It does not touch the local relay after it returns.
func (m *Mirror) Run(ctx context.Context) {
	defer m.pool.Close()
	var running sync.WaitGroup
	for _, s := range m.sources {
		running.Go(func() { s.writer.run(ctx) })
		running.Go(func() { s.follow(ctx) })
	}
	running.Wait()
}
