package mirror

import (
	"context"
	"errors"
	"log/slog"

	"github.com/cenkalti/backoff/v5"
	"github.com/nbd-wtf/go-nostr"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"github.com/souk-market/souk/relay/client"
	"github.com/souk-market/souk/relay/store"
)

const (
	batchLength = 512
	queueBytes  = 16 << 20
)

// writer hands events to the local relay in batches, so that many share one sync to disk.
type writer struct {
	local    Local
	log      *slog.Logger
	outcomes *prometheus.CounterVec
	queue    chan *nostr.Event
	room     *semaphore.Weighted
}

func newWriter(local Local, log *slog.Logger, outcomes *prometheus.CounterVec) *writer {
	return &writer{local, log, outcomes, make(chan *nostr.Event, batchLength), semaphore.NewWeighted(queueBytes)}
}

func weight(event *nostr.Event) int64 { return int64(min(client.Size(event), queueBytes)) }

// enqueue waits while the queue is full, which slows the download to the disk's pace.
func (w *writer) enqueue(ctx context.Context, event *nostr.Event) error {
	if err := w.room.Acquire(ctx, weight(event)); err != nil {
		return err
	}
	select {
	case w.queue <- event:
		return nil
	case <-ctx.Done():
		w.room.Release(weight(event))
		return ctx.Err()
	}
}

func (w *writer) run(ctx context.Context) {
	for {
		var batch []*nostr.Event
		select {
		case event := <-w.queue:
			batch = append(batch, event)
		case <-ctx.Done():
			return
		}
		for len(w.queue) > 0 && len(batch) < batchLength {
			batch = append(batch, <-w.queue)
		}
		w.store(ctx, batch)
	}
}

// store keeps offering the events that failed through no fault of their own, as on a full disk.
func (w *writer) store(ctx context.Context, batch []*nostr.Event) {
	warned := false
	_, _ = backoff.Retry(ctx, func() (_ struct{}, failure error) {
		var again []*nostr.Event
		for i, err := range w.local.Add(ctx, batch...) {
			if result, settled := resultOf(err); settled {
				w.outcomes.WithLabelValues(result).Inc()
				w.room.Release(weight(batch[i]))
			} else {
				again, failure = append(again, batch[i]), err
			}
		}
		if batch = again; failure != nil && !warned && ctx.Err() == nil {
			warned = true
			w.log.Warn("the mirror is paused until the relay can store events again", "error", failure)
		}
		return struct{}{}, failure
	}, backoff.WithBackOff(client.NewBackoff()), backoff.WithMaxElapsedTime(0))
}

func resultOf(err error) (result string, settled bool) {
	refusal, refused := errors.AsType[store.Refusal](err)
	switch {
	case err == nil:
		return "stored", true
	case errors.Is(err, store.ErrDuplicate):
		return "duplicate", true
	}
	return "refused", refused && refusal.Prefix() != "error"
}
