package client

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nbd-wtf/go-nostr"
)

// A lagging relay is given as long again as the others took, within these bounds.
const (
	minGrace = 10 * time.Millisecond
	maxGrace = 250 * time.Millisecond
)

// Pool is a fixed set of relays that are asked together.
//
// A call waits for every relay, up to the timeout: the quickest answer may be a
// lie. But a relay that missed its last deadline is lagging. It is still asked,
// and is waited for again once it answers in time, but until then it gets only
// a short grace after the others, so it costs the timeout once and not each time.
type Pool struct {
	relays []*Relay
}

// NewPool returns a pool of the distinct relays at addresses. It does not connect yet.
func NewPool(addresses []string, options Options) (*Pool, error) {
	options, verifier := options.withDefaults(), newVerifier()
	var relays []*Relay
	for _, address := range addresses {
		r, err := newRelay(address, options, verifier)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(relays, func(other *Relay) bool { return other.url == r.url }) {
			relays = append(relays, r)
		}
	}
	return PoolOf(relays...), nil
}

// PoolOf groups relays that already exist.
func PoolOf(relays ...*Relay) *Pool { return &Pool{relays: relays} }

// Relays returns the pool's relays in the order given.
func (p *Pool) Relays() []*Relay { return slices.Clone(p.relays) }

// Close closes every relay.
func (p *Pool) Close() {
	for _, r := range p.relays {
		r.Close()
	}
}

// Answer is what one relay had said when a pooled call returned.
type Answer struct {
	Relay *Relay
	// Events may be set beside an error: they are those that had arrived.
	Events []*nostr.Event
	Err    error
}

// Query asks every relay for the events that match any of filters.
func (p *Pool) Query(ctx context.Context, filters ...nostr.Filter) []Answer {
	return p.Ask(ctx, func(ctx context.Context, r *Relay, found func(*nostr.Event)) error {
		return r.QueryEach(ctx, filters, found)
	})
}

// Publish sends a signed event to every relay.
func (p *Pool) Publish(ctx context.Context, event *nostr.Event) []Answer {
	return p.Ask(ctx, func(ctx context.Context, r *Relay, _ func(*nostr.Event)) error {
		return r.Publish(ctx, event)
	})
}

// Ask runs ask for every relay at once and returns their answers in the pool's
// order. ask may outlive the call, until its own context ends at the timeout.
func (p *Pool) Ask(ctx context.Context, ask func(ctx context.Context, r *Relay, found func(*nostr.Event)) error) []Answer {
	var mu sync.Mutex
	answers := make([]Answer, len(p.relays))
	finished := make(chan arrival, len(p.relays))
	awaited := 0
	for i, r := range p.relays {
		answers[i] = Answer{Relay: r, Err: ErrNoAnswer}
		prompt := !r.Status().Lagging
		if prompt {
			awaited++
		}
		go func() {
			size := 0
			err := r.timed(ctx, func(ctx context.Context) error {
				return ask(ctx, r, func(event *nostr.Event) {
					mu.Lock()
					defer mu.Unlock()
					if size += Size(event); size <= maxBacklog {
						answers[i].Events = append(answers[i].Events, event)
					}
				})
			})
			mu.Lock()
			if answers[i].Err = err; size > maxBacklog {
				answers[i].Err = ErrFlooded
			}
			mu.Unlock()
			finished <- arrival{awaited: prompt, answered: err == nil}
		}()
	}
	await(ctx, finished, len(p.relays), awaited)

	mu.Lock()
	defer mu.Unlock()
	snapshot := slices.Clone(answers)
	for i := range snapshot {
		snapshot[i].Events = slices.Clip(snapshot[i].Events)
	}
	return snapshot
}

type arrival struct{ awaited, answered bool }

// await returns when all have finished, or a grace after the awaited ones have.
// Those must include an answer and make up half the pool: one quick relay does
// not get to speak for several lagging ones.
func await(ctx context.Context, finished <-chan arrival, all, awaited int) {
	started := time.Now()
	var grace <-chan time.Time
	answered := false
	for count := 1; count <= all; count++ {
		select {
		case one := <-finished:
			if one.awaited {
				awaited--
			}
			answered = answered || one.answered
			if awaited == 0 && answered && 2*count >= all && grace == nil {
				grace = time.After(min(max(time.Since(started), minGrace), maxGrace))
			}
		case <-grace:
			return
		case <-ctx.Done():
			return
		}
	}
}

// timed runs ask under the timeout, apart from the caller's patience, and
// records whether the relay kept to it.
func (r *Relay) timed(ctx context.Context, ask func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), r.options.Timeout, ErrNoAnswer)
	defer cancel()
	err := ask(ctx)

	r.mu.Lock()
	defer r.mu.Unlock()
	r.lagging = ctx.Err() != nil || r.lagging && err != nil
	return err
}

// Size estimates the bytes of memory that an event takes.
func Size(event *nostr.Event) int {
	const perEvent, perTag, perValue = 512, 104, 16
	size := perEvent + len(event.Content)
	for _, tag := range event.Tags {
		size += perTag
		for _, value := range tag {
			size += perValue + len(value)
		}
	}
	return size
}
